/* A live row or a route keeps no events, only a *watermark*: the place of its newest event, and the
 * stated times and identities of its last minute's. That is enough to order a new event, and to
 * know a replay: an older one than those is refused for its age.
 *
 *   watermark:  the newest event's own time (7 bytes), its place, then the key suffix
 *               (event/record.h) of each recent event, in order */
#ifndef EVENT_WATERMARK_H
#define EVENT_WATERMARK_H

#include "event/record.h"

/* Starts as `{.recent.err = err}`; free `recent`. */
struct watermark {
    bool known;
    dw_instant own_time;
    struct place place;
    struct buf recent;
};

/* Empty bytes give a watermark that knows no event. False if they are no watermark. */
bool watermark_decode(struct watermark *watermark, struct bytes bytes);
void watermark_encode(const struct watermark *watermark, struct buf *out);

/* Whether an event that has just arrived comes after the watermark's newest. */
bool watermark_is_before(const struct watermark *watermark, const struct place *place,
                         struct calendar *calendar);

/* If the event is no replay and comes after the watermark's newest, makes it the newest. */
bool watermark_admit(struct watermark *watermark, const struct record *event,
                     struct calendar *calendar);

#endif
