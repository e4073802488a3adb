/* dw_query: a statement in a read transaction of its own, as dw_rows. */
#include <stdlib.h>

#include "base/request.h"
#include "query/sql/statement.h"
#include "row/rows.h"

struct query {
    dw_rows rows;
    struct txn txn;
    const struct statement_options *options; /* until the statement is open */
    struct statement *statement;
    bool ahead; /* the current row has not been handed out yet */
    bool done;
};

static bool query_next(dw_rows *rows)
{
    struct query *query = (struct query *)rows;
    if (!query->ahead && !query->done)
        query->done = !statement_next(query->statement);
    query->ahead = false;
    return !query->done && !store_cancelled(query->txn.store, &rows->err);
}

static dw_column query_column(const dw_rows *rows, size_t column)
{
    return ((const struct query *)rows)->statement->columns[column];
}

static void query_close(dw_rows *rows)
{
    struct query *query = (struct query *)rows;
    statement_close(query->statement);
    txn_abort(&query->txn);
    free(query);
}

/* Only planning tells which partitions are read, so the statement is prepared here. */
static void prepare(struct txn *txn, void *context)
{
    struct query *query = context;
    statement_close(query->statement);
    query->statement = statement_open(txn, query->options);
    if (query->statement)
        statement_ask(query->statement);
    if (failed(txn->err)) {
        statement_close(query->statement);
        query->statement = NULL;
    }
}

static dw_status query_open(dw_store *store, struct statement_options options, dw_rows **rows,
                            dw_error *err)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (!options.sql)
        options.sql = "";
    if (strncmp(options.sql, byte_order_mark, strlen(byte_order_mark)) == 0)
        options.sql += strlen(byte_order_mark);
    if (!utf8_valid(bytes_text(options.sql)))
        err_set(err, DW_USAGE, "the SQL statement is not UTF-8");
    struct query *query = failed(err) ? NULL : alloc(err, 1, sizeof *query);
    if (!query)
        return err->code;
    query->rows.next = query_next;
    query->rows.column = query_column;
    query->rows.close = query_close;
    query->options = &options;
    if (txn_read(&query->txn, store, prepare, query, &query->rows.err)) {
        query->rows.width = query->statement->width;
        query->rows.names = query->statement->names;
        query->rows.values = query->statement->values;
        /* Most failures come before the first row: run that far, so that they precede any output.
         */
        query->ahead = query_next(&query->rows);
    }
    query->options = NULL;
    if (err_copy(err, &query->rows.err))
        *rows = &query->rows;
    else
        query_close(&query->rows);
    return err->code;
}

dw_status dw_query(dw_store *store, const char *sql, dw_rows **rows, dw_error *err)
{
    err_clear(err);
    *rows = NULL;
    return query_open(store, (struct statement_options){.sql = sql, .timestamps_as_text = true},
                      rows, err);
}

dw_status dw_query_with(dw_store *store, const dw_query_request *given, dw_rows **rows,
                        dw_error *err)
{
    err_clear(err);
    *rows = NULL;
    dw_query_request request;
    if (!REQUEST_READ(&request, given, err))
        return err->code;
    struct statement_options options = {.sql = request.sql,
                                        .parameters = request.parameters,
                                        .parameter_count = request.parameter_count};
    return query_open(store, options, rows, err);
}
