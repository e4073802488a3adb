/* One SQL statement inside the caller's transaction, as typed rows. Failures go to the
 * transaction's error; a mistake in the statement, or in what it computes, is DW_USAGE. */
#ifndef QUERY_SQL_STATEMENT_H
#define QUERY_SQL_STATEMENT_H

#include "catalog/store.h"

struct statement_options {
    const char *sql;
    const dw_parameter *parameters;
    size_t parameter_count;
    dw_day as_of; /* it sees the store as it stood after loading this day, which is `:day` */
    bool refuse_mask;
    const struct relation *table; /* the view or SQL table whose own statement it is, or NULL */
    struct buf *reads;            /* to run a SQL table's day: takes each struct read */
    bool timestamps_as_text;      /* as dw_query gives them */
};

/* What the caller may read of a statement. */
struct statement {
    size_t width;
    const char **names;                  /* no two are equal */
    dw_column *columns;                  /* as dw_rows_column gives them */
    dw_value *values;                    /* of the current row */
    const struct relation *const *reads; /* what it names, itself or through views */
    size_t read_count;
};

/* Prepares the statement and binds its parameters, which must live until the first statement_next
 * returns. NULL on failure. The transaction is not written to until the statement is closed. */
struct statement *statement_open(struct txn *txn, const struct statement_options *options);
void statement_close(struct statement *statement); /* accepts NULL */

/* The statement that gives a view's rows: those columns, or all if `count` is 0. */
struct statement *statement_open_view(struct txn *txn, const struct relation *view,
                                      const char *const *columns, size_t count, dw_day as_of);

/* False at the end, or on failure; do not call it again then. */
bool statement_next(struct statement *statement);

#endif
