/* One key, one day: merges the folded row into the table's row. A step reads the looked-up tables
 * and writes nothing, so a load, a restatement and a lookup to the second all take the same ones.
 */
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
    bool mirrors; /* it is a zipper whose rows are laid out just as its source's are */
    struct cell *old_cells, *cells;
    struct key_room key_room;
    struct looked_up *lookups;
    /* The looked-up row after `day`; by default, as the store has it. */
    bool (*look)(struct stepper *stepper, struct looked_up *in, dw_day day, struct version *row);
    struct buf rows[2]; /* used in turn, so that one step's row can be the next one's `current` */
    size_t turn;
};

/* Free it whatever this returns. */
bool stepper_init(struct stepper *stepper, struct table *table);
void stepper_free(struct stepper *stepper);

/* Takes the step from `current` (or NULL): with the fold's row if `folded`, else only by trying a
 * snapshot's missed lookups again. Returns whether the row changes; `*next` is then `room`, or NULL
 * if the row is deleted. */
bool step_take(struct stepper *stepper, struct bytes key, dw_day day, bool folded,
               const struct version *current, struct version *room, const struct version **next);

/* Stores a step's result. */
void step_write(struct stepper *stepper, struct bytes key, dw_day day,
                const struct version *current, const struct version *next);

#endif
