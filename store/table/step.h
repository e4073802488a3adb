/* A step takes one key of a table through one day: it merges the row that the day's events fold to
 * into the row that the key had, and makes its lookups.
 *
 *   miss   a lookup that found no row; it is made again on each later step until it finds one
 *
 * 1. A step reads the looked-up tables and writes nothing, so a load, a restatement, `get --at` and
 *    `verify --deep` all take the same ones.
 * 2. A step that changes no value, no miss and no partition has no result: a replay is no change.
 * 3. A result starts on the step's day, unless only untracked columns differ. */
#ifndef TABLE_STEP_H
#define TABLE_STEP_H

#include "table/fold.h"
#include "table/table.h"

/* A looked-up table. */
struct looked_up {
    struct table table;
    struct cell *cells;
    struct key key;
    struct key_room key_room;
    struct buf room; /* for `look` */
};

struct stepper {
    struct table *table;
    struct fold fold;
    bool mirrors; /* an event's row can be stored as it is: the table has the same slots and no more
                   */
    struct cell *old_cells, *cells;
    struct key_room key_room;
    struct looked_up *lookups;
    /* Finds the row of `in->key` as it stood after `day`; by default, in the store. */
    bool (*look)(struct stepper *stepper, struct looked_up *in, dw_day day, struct version *row);
    struct buf rows[2]; /* used in turn, so that one step's row can be the next one's `current` */
    size_t last_row;    /* which of them the last step used */
};

/* Free it whatever this returns. */
bool stepper_init(struct stepper *stepper, struct table *table);
void stepper_free(struct stepper *stepper);

/* Takes the step from `current` (or NULL): with the fold's row if `folded`, else only by trying a
 * snapshot's missed lookups again. Returns whether the row changes; `*next` is then `room`, or NULL
 * if the row is deleted. */
bool step_take(struct stepper *stepper, struct bytes key, dw_day day, bool folded,
               const struct version *current, struct version *room, const struct version **next);

/* In place of step_write, for a step whose events left `current` as it was. It notes the step's
 * lookups, since a late change to what they found would change the row. */
void step_keep(struct stepper *stepper, struct bytes key, dw_day day,
               const struct version *current);

/* Stores a step's result. */
void step_write(struct stepper *stepper, struct bytes key, dw_day day,
                const struct version *current, const struct version *next);

#endif
