/* Hash indexes in memory, for joins. They hold references to rows, and live as long as the
 * statement. An index is by one of two things:
 *
 * 1. A column outside the key. Without it each visit would scan, so the second visit builds it.
 * 2. The first columns of the key, or all. It only saves seeks, so it is built once those have cost
 *    about as much as it will. */
#ifndef QUERY_SQL_VTAB_INDEX_H
#define QUERY_SQL_VTAB_INDEX_H

#include "query/sql/vtab/plan.h"

struct index_walk {
    const struct row_index *index;
    uint32_t hash;
    uint32_t next;
    struct bytes key; /* that each row's key must start with */
    dw_day as_of;     /* that each version must cover, or DW_DAY_NONE */
};

/* Starts on the rows that the range may have, and others of other days. `column` is the one that
 * must equal `range->joined`, if there is that. False if the range is to be scanned instead. */
bool index_start(struct vtab *table, size_t column, const struct range *range,
                 struct index_walk *walk);

bool index_next(struct index_walk *walk, struct row_ref *row);

void indexes_free(struct vtab *table);

#endif
