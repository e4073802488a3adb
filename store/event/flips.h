/* A *flip* is a change that is made again after it was undone: a→b, b→a, a→b. Where lines have no
 * transaction or position to tell the third from a replay of the first, their key's last change
 * tells it. A line that has come before is a new event if
 *
 * 1. the key has had another change since, at the same position and no later in time, and
 * 2. that change left the row as this one says it found it, if it says.
 *
 * A replay of all three within one input can pass for more flips. That costs space and no row,
 * since the last change is then stored last. */
#ifndef EVENT_FLIPS_H
#define EVENT_FLIPS_H

#include "event/event.h"

/* One input's last seconds. Starts as `{.table.err = err}`; free `table`. */
struct flips {
    struct buf table; /* a hash table of keys, and of the lines of keys that changed twice */
    size_t used;
    struct position position; /* of the last line */
    dw_instant time;
};

/* Hashes of a row before and after a change. `before` is 0 if any row will do. */
struct images {
    uint64_t before, after;
};

/* The image of a row that does not exist. */
enum { NO_ROW_IMAGE = 1 };

/* Notes a line that changes the row with the hash `key`, and returns its number among identical
 * lines: `number`, which is what its transaction says, or a higher one if it is a flip. */
uint64_t flips_number(struct flips *flips, const struct event *event, uint64_t key,
                      uint64_t identity, const struct images *images, uint64_t number);

/* For an input that is resumed: what is known of its last second. */
void flips_encode(const struct flips *flips, struct buf *out);
void flips_take(struct flips *flips, struct unpack *in);

#endif
