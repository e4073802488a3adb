/* dw_query: a statement's result as rows. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/day.h"
#include "base/request.h"
#include "query/sql/statement.h"
#include "row/rows.h"

/* SQLite's values have lost their column's type; this is what is known of it. A value that does not
 * fit it is shown as it is, so a type changes how a value looks, never what it is. */
struct result {
    dw_type type; /* DW_DECIMAL, DW_DATE, DW_BOOL, or DW_NULL for any other */
    int scale;
    struct room room;
};

struct query {
    dw_rows rows;
    struct session session;
    struct tokens tokens;        /* until the statement is prepared */
    const struct schema *schema; /* that the statement was prepared for */
    sqlite3_stmt *statement;
    struct result *results;
    struct arena arena;
    bool ahead; /* the current row has not been handed out yet */
    bool done;
};

/* ---- Values ---- */

static dw_value decimal_value(struct result *result, struct decimal decimal)
{
    struct bytes text = decimal_print(decimal, result->scale, &result->room);
    return (dw_value){.type = DW_DECIMAL, .text = (const char *)text.data, .size = text.size};
}

static dw_value integer_result(struct result *result, int64_t integer)
{
    if (result->type == DW_DECIMAL)
        return decimal_value(result, (struct decimal){integer, 0});
    bool truth = result->type == DW_BOOL && (integer == 0 || integer == 1);
    return (dw_value){.type = truth ? DW_BOOL : DW_INT, .integer = integer};
}

static dw_value real_result(struct query *query, size_t column, double real)
{
    struct result *result = &query->results[column];
    struct exact *exact = &query->session.exact;
    struct decimal decimal;
    if (result->type == DW_DECIMAL ? exact_decimal(exact, real, &decimal)
                                   : exact_wide(exact, real, &decimal))
        return decimal_value(result, decimal);
    if (isinf(real))
        err_set(exact->err, DW_USAGE, "SQL: the column '%s' has a number too large for a float",
                query->rows.names[column]);
    return (dw_value){.type = DW_FLOAT, .real = real};
}

static dw_value text_result(const struct result *result, struct bytes text)
{
    dw_day day = result->type == DW_DATE ? day_of_text(text) : DW_DAY_NONE;
    if (day)
        return (dw_value){.type = DW_DATE, .integer = day};
    return (dw_value){.type = DW_TEXT, .text = (const char *)text.data, .size = text.size};
}

static dw_value result_value(struct query *query, size_t column)
{
    dw_error *err = &query->rows.err;
    struct sql_value value =
        value_of_argument(sqlite3_column_value(query->statement, (int)column), err);
    if (value.type == SQLITE_INTEGER)
        return integer_result(&query->results[column], value.integer);
    if (value.type == SQLITE_FLOAT)
        return real_result(query, column, value.real);
    if (value.type == SQLITE_TEXT && utf8_valid(value.text))
        return text_result(&query->results[column], value.text);
    if (value.type != SQLITE_NULL)
        err_set(err, DW_USAGE, "SQL: the column '%s' has bytes that are no text: put it in hex()",
                query->rows.names[column]);
    return (dw_value){.type = DW_NULL};
}

static bool query_next(dw_rows *rows)
{
    struct query *query = (struct query *)rows;
    if (query->ahead || query->done) {
        query->ahead = false;
        return !query->done;
    }
    int code = sqlite3_step(query->statement);
    if (code != SQLITE_ROW && code != SQLITE_DONE)
        statement_fail(&query->session, code);
    for (size_t i = 0; code == SQLITE_ROW && i < rows->width; i++)
        rows->values[i] = result_value(query, i);
    query->done = code != SQLITE_ROW || failed(&rows->err);
    return !query->done;
}

/* ---- Columns ---- */

static void take_declared(struct result *result, const char *declared)
{
    if (!declared)
        return;
    if (strncmp(declared, DECLARED_DECIMAL, strlen(DECLARED_DECIMAL)) == 0) {
        result->type = DW_DECIMAL;
        result->scale = (int)strtol(declared + strcspn(declared, "0123456789"), NULL, 10);
    } else if (strcmp(declared, DECLARED_DATE) == 0) {
        result->type = DW_DATE;
    }
}

static void find_types(struct query *query)
{
    struct buf text = {.err = &query->rows.err};
    sqlite3_stmt *bare = NULL;
    /* Cut down, a statement may make no sense. Its sums are then not padded to their scale. */
    if (tokens_unwrap(&query->tokens, &text) &&
        sqlite3_prepare_v2(query->session.db, (char *)text.data, -1, &bare, NULL) == SQLITE_NOMEM)
        err_memory(text.err);
    for (size_t i = 0; i < query->rows.width; i++) {
        const char *declared = sqlite3_column_decltype(query->statement, (int)i);
        if (declared && strcmp(declared, DECLARED_BOOL) == 0)
            query->results[i].type = DW_BOOL;
        if (!declared && bare)
            declared = sqlite3_column_decltype(bare, (int)i);
        take_declared(&query->results[i], declared);
    }
    sqlite3_finalize(bare);
    buf_free(&text);
}

static bool is_among(const char *name, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(names[i], name) == 0)
            return true;
    return false;
}

/* A JSON object cannot have two members `id`: the second is `id:1`, as in SQLite's subqueries. */
static void find_names(struct query *query, const char **names)
{
    struct buf name = {.err = &query->rows.err};
    for (size_t i = 0; i < query->rows.width && !failed(name.err); i++) {
        const char *given = sqlite3_column_name(query->statement, (int)i);
        if (!given) {
            err_memory(name.err);
            break;
        }
        name.size = 0;
        buf_bytes(&name, bytes_text(given));
        for (size_t n = 1; is_among(buf_string(&name), names, i) && !failed(name.err); n++) {
            name.size = 0;
            buf_printf(&name, "%s:%zu", given, n);
        }
        names[i] = arena_string(&query->arena, buf_view(&name));
    }
    buf_free(&name);
}

static void describe(struct query *query)
{
    size_t width = (size_t)sqlite3_column_count(query->statement);
    const char **names = (const char **)arena_alloc(&query->arena, width, sizeof *names);
    query->rows.width = width;
    query->rows.names = names;
    query->rows.values = arena_alloc(&query->arena, width, sizeof *query->rows.values);
    query->results = arena_alloc(&query->arena, width, sizeof *query->results);
    if (failed(&query->rows.err))
        return;
    find_names(query, names);
    find_types(query);
    for (size_t i = 0; i < query->tokens.count; i++) {
        const struct token *token = &query->tokens.items[i];
        if (token->kind == TOKEN_NUMBER || token->kind == TOKEN_STRING)
            exact_literal(&query->session.exact, token->text);
    }
}

/* ---- The statement's life ---- */

static void unprepare(struct query *query)
{
    sqlite3_finalize(query->statement);
    exact_free(&query->session.exact);
    sqlite3_close(query->session.db);
    schema_release(query->schema);
    arena_free(&query->arena);
    query->statement = NULL;
    query->session.db = NULL;
    query->schema = NULL;
}

/* Only planning tells which partitions are read, so the statement is prepared here. If this is
 * called again, the statement is kept unless the definition has changed in between. */
static void prepare(struct txn *txn, void *context)
{
    struct query *query = context;
    if (!query->schema || query->schema != txn->schema) {
        unprepare(query);
        query->statement = statement_prepare(&query->session, &query->tokens);
        if (query->statement)
            describe(query);
        if (failed(txn->err))
            return;
        query->schema = schema_retain(txn->schema);
    }
    for (const struct sql_table *table = query->session.tables; table; table = table->next)
        if (table->wanted.from <= table->wanted.through)
            scan_ask(txn, table->relation, table->wanted.from, table->wanted.through);
}

static void query_close(dw_rows *rows)
{
    struct query *query = (struct query *)rows;
    unprepare(query);
    txn_abort(&query->session.txn);
    free(query);
}

dw_status dw_query(dw_store *store, const char *sql, dw_rows **rows, dw_error *err)
{
    return dw_query_with(store, &(dw_query_request){sizeof(dw_query_request), .sql = sql}, rows,
                         err);
}

dw_status dw_query_with(dw_store *store, const dw_query_request *given, dw_rows **rows,
                        dw_error *err)
{
    err_clear(err);
    *rows = NULL;
    dw_query_request request;
    if (!REQUEST_READ(&request, given, err))
        return err->code;
    const char *sql = request.sql;
    struct query *query = alloc(err, 1, sizeof *query);
    if (!query)
        return err->code;
    dw_error *own = &query->rows.err;
    query->rows.next = query_next;
    query->rows.close = query_close;
    query->session.err = query->session.exact.err = query->arena.err = own;

    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (strncmp(sql, byte_order_mark, strlen(byte_order_mark)) == 0)
        sql += strlen(byte_order_mark);
    if (!utf8_valid(bytes_text(sql)))
        err_set(own, DW_USAGE, "the SQL statement is not UTF-8");
    struct buf token_room = {.err = own};
    query->tokens = tokens_of(sql, &token_room);
    /* Most failures come before the first row: run that far, so that they come before any output.
     */
    if (!failed(own) && txn_read(&query->session.txn, store, prepare, query, own))
        query->ahead = query_next(&query->rows);
    buf_free(&token_room);

    if (err_copy(err, own))
        *rows = &query->rows;
    else
        query_close(&query->rows);
    return err->code;
}
