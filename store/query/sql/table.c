/* Relations as SQLite's virtual tables. Nothing is copied: a cursor walks the store's own pages,
 * takes a row apart when the first of its columns is asked for, and converts only those. */
#include <stdlib.h>

#include "catalog/state.h"
#include "query/sql/index.h"

struct cursor {
    sqlite3_vtab_cursor base;
    struct sql_table *table;
    struct scan *scan;
    struct range range;
    struct index_walk walk; /* used in place of the scan if it has an index */
    dw_day as_of;
    bool done;
    struct row_ref row;
    struct decoded *view; /* of the row, in `memory`; NULL until it is needed */
    void *memory;
    /* The row's column that was asked for last, or -1: SQLite asks again for each mention. */
    int column;
    struct sql_value value;
    struct room room;
};

/* ---- Tables ---- */

static void declare_type(sqlite3_str *text, const struct type *type)
{
    static const char *const names[] = {
        [DW_INT] = "INTEGER", [DW_FLOAT] = "REAL",       [DW_BOOL] = DECLARED_BOOL,
        [DW_TEXT] = "TEXT",   [DW_DATE] = DECLARED_DATE, [DW_TIMESTAMP] = "TEXT",
        [DW_JSON] = ""};
    if (type->id == DW_DECIMAL)
        sqlite3_str_appendf(text, DECLARED_DECIMAL "%s(%d)", type->scale ? " REAL" : "",
                            type->scale);
    else
        sqlite3_str_appendall(text, names[type->id]);
}

static int declare_columns(sqlite3 *db, const struct relation *relation)
{
    sqlite3_str *text = sqlite3_str_new(db);
    sqlite3_str_appendall(text, "CREATE TABLE x(");
    for (size_t i = 0; i < shown_width(relation); i++) {
        enum shown shown = shown_role(relation, i);
        struct type added = {.id = shown == SHOWN_OP || shown == SHOWN_TIME ? DW_TEXT : DW_DATE};
        sqlite3_str_appendf(text, "\"%w\" ", shown_name(relation, i));
        declare_type(text, shown == SHOWN_COLUMN ? &relation->columns[i].type : &added);
        sqlite3_str_appendall(text, ", ");
    }
    sqlite3_str_appendall(text, "\"(as of)\" TEXT HIDDEN)");
    char *sql = sqlite3_str_finish(text);
    int code = sql ? sqlite3_declare_vtab(db, sql) : SQLITE_NOMEM;
    sqlite3_free(sql);
    return code;
}

/* The one argument is the relation's index in the schema. */
static int table_connect(sqlite3 *db, void *context, int count, const char *const *arguments,
                         sqlite3_vtab **vtab, char **message)
{
    struct session *session = context;
    const struct relation *relation =
        &session->txn.schema->relations[strtoul(arguments[count - 1], NULL, 10)];
    int code = declare_columns(db, relation);
    if (code != SQLITE_OK) {
        *message = sqlite3_mprintf("%s: %s", relation->name, sqlite3_errmsg(db));
        return code;
    }
    struct sql_table *table = alloc(session->err, 1, sizeof *table);
    if (!table)
        return SQLITE_NOMEM;
    *table = (struct sql_table){.next = session->tables,
                                .session = session,
                                .relation = relation,
                                .partitions.err = session->err,
                                .wanted = {DW_DAY_OPEN, DW_DAY_NONE}};
    kv_days(session->txn.kv, relation->name, EVERY_DAY.from, EVERY_DAY.through, &table->partitions);
    session->tables = table;
    *vtab = &table->base;
    return SQLITE_OK;
}

/* A function of its own: were it table_connect, SQLite would offer the module itself as a table. */
static int table_create(sqlite3 *db, void *context, int count, const char *const *arguments,
                        sqlite3_vtab **vtab, char **message)
{
    return count == 4 ? table_connect(db, context, count, arguments, vtab, message) : SQLITE_MISUSE;
}

static int table_disconnect(sqlite3_vtab *vtab)
{
    struct sql_table *table = (struct sql_table *)vtab;
    struct sql_table **link = &table->session->tables;
    while (*link != table)
        link = &(*link)->next;
    *link = table->next;
    indexes_free(table);
    buf_free(&table->partitions);
    free(table);
    return SQLITE_OK;
}

/* Warns when the table is first read, and again if a day that is not loaded is asked for later. */
static void warn(struct sql_table *table, dw_day as_of)
{
    const struct txn *txn = &table->session->txn;
    if (!table->warned)
        table->loaded_through = state_get(txn, table->relation).loaded_through;
    bool early = as_of > table->loaded_through;
    if (!table->warned || (early && !table->warned_early))
        scan_warn(txn, table->relation, as_of);
    table->warned = true;
    table->warned_early |= early;
}

/* ---- Cursors ---- */

static int cursor_close(sqlite3_vtab_cursor *base)
{
    struct cursor *cursor = (struct cursor *)base;
    scan_close(cursor->scan);
    free(cursor->memory);
    free(cursor);
    return SQLITE_OK;
}

static int cursor_open(sqlite3_vtab *vtab, sqlite3_vtab_cursor **base)
{
    struct sql_table *table = (struct sql_table *)vtab;
    dw_error *err = table->session->err;
    struct cursor *cursor = alloc(err, 1, sizeof *cursor);
    if (!cursor)
        return SQLITE_NOMEM;
    cursor->table = table;
    cursor->scan = scan_open(&table->session->txn, table->relation);
    cursor->memory = alloc(err, 1, decoded_size(table->relation));
    if (failed(err)) {
        cursor_close(&cursor->base);
        return SQLITE_ERROR;
    }
    *base = &cursor->base;
    return SQLITE_OK;
}

static int cursor_next(sqlite3_vtab_cursor *base)
{
    struct cursor *cursor = (struct cursor *)base;
    struct row_ref *row = &cursor->row;
    struct days start = cursor->range.start;
    bool zipper = cursor->table->relation->kind == KIND_ZIPPER;
    cursor->view = NULL;
    cursor->column = -1;
    do
        cursor->done =
            !(cursor->walk.index ? index_next(&cursor->walk, row) : scan_next(cursor->scan, row));
    while (!cursor->done && zipper && (row->start < start.from || row->start > start.through));
    return session_code(cursor->table->session);
}

static int cursor_filter(sqlite3_vtab_cursor *base, int column, const char *plan, int count,
                         sqlite3_value **arguments)
{
    (void)count;
    struct cursor *cursor = (struct cursor *)base;
    struct sql_table *table = cursor->table;
    struct range *range = &cursor->range;
    range_of(table, plan, arguments, range);
    cursor->as_of = range->scan.as_of;
    cursor->walk.index = NULL;
    cursor->done = true;
    if (!failed(table->session->err))
        warn(table, cursor->as_of);
    if (range->empty || failed(table->session->err))
        return session_code(table->session);

    /* `day BETWEEN start_date AND end_date` names one version, which has a quicker way to it. */
    if (range->scan.exact && !range->scan.as_of && range->start.through == range->scan.dt_from &&
        table->relation->kind == KIND_ZIPPER)
        range->scan.as_of = range->scan.dt_from;
    if (!range->joined || !index_start(table, (size_t)column, range, &cursor->walk))
        scan_start(cursor->scan, &range->scan);
    return cursor_next(base);
}

static int cursor_eof(sqlite3_vtab_cursor *base)
{
    return ((struct cursor *)base)->done;
}

static dw_value day_value(dw_day day)
{
    return (dw_value){.type = day ? DW_DATE : DW_NULL, .integer = day};
}

static dw_value column_value(struct cursor *cursor, size_t column)
{
    const struct relation *relation = cursor->table->relation;
    const struct txn *txn = &cursor->table->session->txn;
    if (column == shown_width(relation))
        return day_value(cursor->as_of);
    enum shown shown = shown_role(relation, column);
    if (shown == SHOWN_START || shown == SHOWN_END || shown == SHOWN_DT)
        return day_value(shown == SHOWN_START ? cursor->row.start : cursor->row.dt);
    if (!cursor->view)
        cursor->view = decoded_of(cursor->memory, txn->schema, relation, &cursor->row, txn->err);
    dw_value value = {0};
    if (cursor->view)
        decoded_value(cursor->view, column, &value);
    return value;
}

static int cursor_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int column)
{
    struct cursor *cursor = (struct cursor *)base;
    struct session *session = cursor->table->session;
    if (column != cursor->column) {
        dw_value stored = column_value(cursor, (size_t)column);
        cursor->value = value_for_sql(&session->exact, &stored, &cursor->room);
        cursor->value.lasting =
            (uintptr_t)cursor->value.text.data - (uintptr_t)cursor->row.row.data <
            cursor->row.row.size;
        cursor->column = column;
    }
    value_return(context, &cursor->value);
    return session_code(session);
}

/* SQLite tells rows apart by this in an OR and in a RIGHT JOIN. A stored row does not move while it
 * is read, so its address serves. */
static int cursor_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid)
{
    const struct row_ref *row = &((struct cursor *)base)->row;
    *rowid = (sqlite3_int64)(uintptr_t)row->row.data;
    return SQLITE_OK;
}

int tables_register(struct session *session)
{
    static const sqlite3_module module = {.xCreate = table_create,
                                          .xConnect = table_connect,
                                          .xBestIndex = plan_choose,
                                          .xDisconnect = table_disconnect,
                                          .xDestroy = table_disconnect,
                                          .xOpen = cursor_open,
                                          .xClose = cursor_close,
                                          .xFilter = cursor_filter,
                                          .xNext = cursor_next,
                                          .xEof = cursor_eof,
                                          .xColumn = cursor_column,
                                          .xRowid = cursor_rowid};
    return sqlite3_create_module(session->db, "dw", &module, session);
}

int table_declare(struct session *session, const struct relation *relation)
{
    /* A name is letters, digits and '_', after "live." if it is in that schema. */
    const char *dot = strchr(relation->name, '.');
    char *sql = sqlite3_mprintf("CREATE VIRTUAL TABLE %s.\"%w\" USING dw(%d)",
                                dot ? "live" : "main", dot ? dot + 1 : relation->name,
                                (int)(relation - session->txn.schema->relations));
    int code = sql ? sqlite3_exec(session->db, sql, NULL, NULL, NULL) : SQLITE_NOMEM;
    sqlite3_free(sql);
    return code;
}
