/* The one order of a key's events. The load, live tables, `get --at`, and the history and scan of a
 * source all ask here. docs/concepts.md gives the same rules to users.
 *
 * Definitions. An event *states* a time, and is stored at the time that it *takes*, which may be
 * later. Its *place* is that time, with what it has of a log position and a Kafka offset. A
 * *reading* is a row of a snapshot. An event *follows* a stored one if it is known to come after it
 * although it states an earlier time: MySQL stamps a change when its statement begins, which may
 * then wait for a lock.
 *
 * 1. An event that follows another takes its time. So the order of days is that of times, and only
 *    one day's events need ever be sorted.
 * 2. Positions order two events only if both are of one log (event/logs.h). Format 1's events count
 *    as one log, whose order holds on a day only if all of the key's events have a position.
 * 3. A reading has no position. A change that comes after it from the same input follows it.
 * 4. Otherwise time decides, and then arrival.
 * 5. A plain row follows nothing, nothing follows it, and it comes before changes of its instant.
 */
#ifndef EVENT_ORDER_H
#define EVENT_ORDER_H

#include "base/calendar.h"
#include "base/day.h"
#include "event/event.h"

/* How much older an event can be than one that it follows: by the log, or by arrival alone. */
#define FOLLOW_LOGGED DAY_MICROS
#define FOLLOW_ARRIVED (60 * SECOND)

struct place {
    dw_instant time; /* the time that it took */
    struct position position;
    uint32_t log;       /* of the position; 0 in format 1 */
    uint32_t partition; /* a hash of its Kafka topic and partition; 0 if it has none */
    uint64_t offset;    /* in that partition */
    /* Names the snapshot of one input: on its readings, and on changes that came from that input
     * after them and state an earlier time. Else 0. */
    uint16_t snapshot;
    bool reading;
    bool plain;
    bool exact_order; /* it follows nothing, since its input has the times in order already */
};

/* As much of an event's position as orders it. */
struct position event_position(const struct event *event);

int position_compare(const struct position *a, const struct position *b);

/* Whether both have one position in one log. */
bool place_shares_position(const struct place *a, const struct place *b);

/* Above 0 if `a` is later than `b` in one log, or else in one Kafka partition; below 0 if it is
 * earlier; 0 if neither says. */
int place_log_order(const struct place *a, const struct place *b);

/* Whether `late`, which arrived after `stored`, follows it; and whether it does so by rule 3. */
bool place_follows(const struct place *late, const struct place *stored);
bool place_follows_reading(const struct place *late, const struct place *stored);

/* Whether positions put `late` on one side of `stored`, and their times put it so far on the other
 * that the log may have started again between them unseen. */
bool place_doubts_log(const struct place *late, const struct place *stored);

/* For a row that keeps only its newest event: whether `late`, which has just arrived, comes after
 * it. `newest_own` is the time that the newest one had before it followed any. */
bool place_supersedes(const struct place *late, const struct place *newest, dw_instant newest_own,
                      struct calendar *calendar);

struct record;

/* Whether `other`, an event of the old key or a mark, comes before `change`, which gives the row a
 * new key and is not stored yet. The delete that belongs to the change does not. */
bool record_precedes_key_change(const struct record *other, const struct record *change);

/* Sorts one key's events of one day. `spare` is for the sort's own use. */
void order_records(struct record *events, size_t count, struct buf *spare);

#endif
