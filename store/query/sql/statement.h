/* One SQL statement inside the caller's transaction, as typed rows. Failures go to the
 * transaction's error; a mistake in the statement, or in what it computes, is DW_USAGE. */
#ifndef QUERY_SQL_STATEMENT_H
#define QUERY_SQL_STATEMENT_H

#include "catalog/store.h"

struct statement_options {
    const char *sql;
    const dw_parameter *parameters;
    size_t parameter_count;
    bool timestamps_as_text; /* as dw_query gives them */
};

/* What the caller may read of a statement. */
struct statement {
    size_t width;
    const char **names; /* no two are equal */
    dw_column *columns; /* as dw_rows_column gives them */
    dw_value *values;   /* of the current row */
};

/* Prepares the statement and binds its parameters, which it copies. NULL on failure. The
 * transaction is not written to until the statement is closed. */
struct statement *statement_open(struct txn *txn, const struct statement_options *options);
void statement_close(struct statement *statement); /* accepts NULL */

/* For txn_read's `prepare`: asks for the parts that the statement may read. */
void statement_ask(const struct statement *statement);

/* False at the end, or on failure; do not call it again then. */
bool statement_next(struct statement *statement);

#endif
