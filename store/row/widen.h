/* Widening: a change of a column's type that loses nothing. */
#ifndef ROW_WIDEN_H
#define ROW_WIDEN_H

#include "row/value.h"

/* Whether a column of the type `old` may become `new`, which it always may if they are equal. */
bool type_widens(const struct type *old, const struct type *new, bool in_key);

/* Whether stored cells must be converted for that. A decimal that stays one needs none. */
static inline bool type_converts(const struct type *old, const struct type *new)
{
    return old->id != new->id;
}

/* Converts a cell that has a value, to just what its printed text would give in the new type. The
 * result lies in `rooms`. False if the cell is no value of the old type. */
bool cell_widen(const struct type *old, const struct type *new, struct cell *cell,
                struct room rooms[2]);

#endif
