/* How a source or a live table *stands*: each key's row after all of its stored events, whether
 * they are loaded or not. Keys are walked in order, and nothing is written meanwhile. */
#ifndef SYNC_STANDING_H
#define SYNC_STANDING_H

#include "catalog/store.h"

struct standing;

/* The last day of which the source has lost events; DW_DAY_NONE if it has them all. */
dw_day standing_sealed(const struct txn *txn, const struct relation *relation);

struct standing *standing_open(const struct txn *txn, const struct relation *relation);
void standing_close(struct standing *standing);

struct standing_row {
    struct key key;
    /* In the relation's layout. A cell is CELL_ABSENT if its value went with a pruned day. */
    const struct cell *cells;
    bool in_all; /* no table of the source lacks the key, as one that was added after a prune may */
};

/* The next key that has a row. False at the end, and on a failure. */
bool standing_next(struct standing *standing, struct standing_row *row);

#endif
