/* What the producers of a relation's rows have in common: from row_ref to dw_rows. */
#ifndef QUERY_ANSWER_H
#define QUERY_ANSWER_H

#include "query/shown.h"
#include "row/rows.h"

/* A producer's struct starts with this one. */
struct answer {
    dw_rows rows;
    const struct schema *schema; /* retained */
    const struct relation *relation;
    size_t *picked; /* the shown column at each place; NULL for all, in their order */
    void *decoded;
};

/* Allocates a producer of `size` bytes, which the caller initialises from `rows.next` and
 * `rows.close` on, together with its names, values and decoded. NULL if memory runs out. */
void *answer_new(const struct schema *schema, const struct relation *relation, size_t size,
                 dw_error *err);
void answer_free(dw_rows *rows);

/* Keeps only these columns, in this order. False (DW_USAGE) for an unknown or a repeated one. */
bool answer_pick(struct answer *answer, const char *const *names, size_t count, dw_error *err);

/* Makes `row` the current one. */
bool answer_show(struct answer *answer, const struct row_ref *row);

/* As rows_split's `expand`, for references that are a struct row_ref. */
bool answer_expand(const dw_rows *rows, const void *reference, dw_value *values, void *scratch,
                   dw_error *err);

#endif
