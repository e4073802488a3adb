/* A statement as dw_rows. */
#include "query/sql/query.h"

#include <stdlib.h>

#include "base/day.h"
#include "base/request.h"
#include "query/sql/statement.h"
#include "row/rows.h"

struct query {
    dw_rows rows;
    struct txn txn;
    bool owns_txn; /* its error is then that of the rows */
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
    store_cancelled(query->txn.store, query->txn.err);
    return (query->owns_txn ? !failed(&rows->err) : err_copy(&rows->err, query->txn.err)) &&
           !query->done;
}

static dw_column query_column(const dw_rows *rows, size_t column)
{
    return ((const struct query *)rows)->statement->columns[column];
}

static void query_close(dw_rows *rows)
{
    struct query *query = (struct query *)rows;
    statement_close(query->statement);
    if (query->owns_txn)
        txn_abort(&query->txn);
    free(query);
}

/* Most failures come before the first row: this runs that far, so that they precede any output.
 * NULL, with the query closed, on failure. */
static dw_rows *query_start(struct query *query, dw_error *err)
{
    dw_rows *rows = &query->rows;
    rows->next = query_next;
    rows->column = query_column;
    rows->close = query_close;
    if (query->statement) {
        rows->width = query->statement->width;
        rows->names = query->statement->names;
        rows->values = query->statement->values;
        query->ahead = query_next(rows);
    }
    if (err_copy(err, &rows->err) && query->statement)
        return rows;
    query_close(rows);
    return NULL;
}

/* NULL on failure. */
static struct query *query_begin(dw_store *store, dw_error *err)
{
    struct query *query = failed(err) ? NULL : alloc(err, 1, sizeof *query);
    if (!query)
        return NULL;
    query->owns_txn = txn_read(&query->txn, store, NULL, NULL, &query->rows.err);
    if (query->owns_txn)
        return query;
    err_copy(err, &query->rows.err);
    free(query);
    return NULL;
}

dw_rows *view_rows(const struct txn *txn, const struct relation *view, dw_day as_of)
{
    struct query *query = alloc(txn->err, 1, sizeof *query);
    if (!query)
        return NULL;
    query->txn = *txn;
    query->statement = statement_open_view(&query->txn, view, NULL, 0, as_of);
    return query_start(query, txn->err);
}

dw_status view_scan(dw_store *store, const dw_scan_request *request, dw_rows **rows, dw_error *err)
{
    if (request->partition || request->from.count || request->through.count)
        err_set(err, DW_USAGE, "\"%s\" is a view, which has no partitions and no key",
                request->table);
    struct query *query = query_begin(store, err);
    if (!query)
        return err->code;
    const struct relation *view = schema_require(query->txn.schema, request->table, query->txn.err);
    if (view)
        query->statement = statement_open_view(&query->txn, view, request->columns,
                                               request->column_count, request->as_of);
    *rows = query_start(query, err);
    return err->code;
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
    if (options.as_of < DW_DAY_NONE || options.as_of > DW_DAY_OPEN)
        err_set(err, DW_USAGE, "%d is not a dw_day", options.as_of);
    struct query *query = query_begin(store, err);
    if (query) {
        query->statement = statement_open(&query->txn, &options);
        *rows = query_start(query, err);
    }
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
                                        .parameter_count = request.parameter_count,
                                        .as_of = request.as_of,
                                        .refuse_mask = request.refuse_mask};
    return query_open(store, options, rows, err);
}
