/* Converts rows from one definition of a relation to a later one that has widened some columns. */
#ifndef CATALOG_WIDENING_H
#define CATALOG_WIDENING_H

#include "catalog/schema.h"

struct widening {
    const struct layout *old, *new;
    struct buf columns; /* the ones to convert */
    struct cell *cells;
    struct buf row;
};

/* Both relations have their slots, by which columns are matched. Returns whether any row can need
 * converting. Free the widening either way. */
bool widening_init(struct widening *widening, const struct relation *old,
                   const struct relation *new, dw_error *err);
void widening_free(struct widening *widening);

/* Replaces `*row` with the converted one, which lives until the next call. False if it is no row of
 * the old relation, or memory ran out. */
bool widening_row(struct widening *widening, struct bytes *row);

#endif
