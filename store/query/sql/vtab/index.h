/* A hash index in memory, for a join on a column outside the key. It holds references to rows, and
 * lives as long as the statement. */
#ifndef QUERY_SQL_VTAB_INDEX_H
#define QUERY_SQL_VTAB_INDEX_H

#include "query/sql/vtab/plan.h"

struct index_walk {
    const struct row_index *index;
    uint32_t hash;
    uint32_t next;
};

/* Starts on the rows of the range whose column may equal `range->joined`. False if the range is to
 * be scanned instead, as it is the first time: an index pays only from the second. */
bool index_start(struct vtab *table, size_t column, const struct range *range,
                 struct index_walk *walk);

bool index_next(struct index_walk *walk, struct row_ref *row);

void indexes_free(struct vtab *table);

#endif
