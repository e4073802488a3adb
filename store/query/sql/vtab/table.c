/* Declares relations to SQLite, and tells a result's type from what was declared. */
#include <stdlib.h>

#include "query/sql/vtab/cursor.h"
#include "query/sql/vtab/index.h"

/* SQLite repeats a bare column's declared type in a result, and takes the column's affinity from
 * the words INT, REAL and TEXT in it. A live table's column has neither. */
static const char *const DECLARED[] = {
    [DW_INT] = "INTEGER",    [DW_FLOAT] = "REAL", [DW_BOOL] = "BOOL INTEGER",
    [DW_DATE] = "DATE TEXT", [DW_TEXT] = "TEXT",  [DW_TIMESTAMP] = "TIMESTAMP TEXT"};
#define DECLARED_DECIMAL "DECIMAL"

static void declare_type(sqlite3_str *text, const struct type *type)
{
    if (type->id == DW_DECIMAL)
        sqlite3_str_appendf(text, DECLARED_DECIMAL "%s(%d,%d)", type->scale ? " REAL" : "",
                            type->precision, type->scale);
    else if (type->id != DW_JSON)
        sqlite3_str_appendall(text, DECLARED[type->id]);
}

dw_column vtab_declared_type(const char *declared)
{
    if (!declared)
        return (dw_column){0};
    for (size_t type = 0; type < COUNT_OF(DECLARED); type++)
        if (DECLARED[type] && strcmp(declared, DECLARED[type]) == 0)
            return (dw_column){.type = (dw_type)type};
    if (!bytes_start(bytes_text(declared), bytes_text(DECLARED_DECIMAL)))
        return (dw_column){0};
    char *comma = NULL;
    int precision = (int)strtol(strchr(declared, '(') + 1, &comma, 10);
    return (dw_column){DW_DECIMAL, precision, (int)strtol(comma + 1, NULL, 10)};
}

static int declare_columns(sqlite3 *db, const struct relation *relation)
{
    sqlite3_str *text = sqlite3_str_new(db);
    sqlite3_str_appendall(text, "CREATE TABLE x(\"(as of)\" TEXT HIDDEN");
    for (size_t i = 0; i < shown_width(relation); i++) {
        enum shown shown = shown_role(relation, i);
        struct type added = {.id = shown == SHOWN_OP     ? DW_TEXT
                                   : shown == SHOWN_TIME ? DW_TIMESTAMP
                                                         : DW_DATE};
        sqlite3_str_appendf(text, ", \"%w\" ", shown_name(relation, i));
        declare_type(text, shown == SHOWN_COLUMN ? &relation->columns[i].type : &added);
    }
    sqlite3_str_appendall(text, ")");
    char *sql = sqlite3_str_finish(text);
    int code = sql ? sqlite3_declare_vtab(db, sql) : SQLITE_NOMEM;
    sqlite3_free(sql);
    return code;
}

/* The one argument is the relation's index in the schema. */
static int table_connect(sqlite3 *db, void *context, int count, const char *const *arguments,
                         sqlite3_vtab **vtab, char **message)
{
    struct vtab_set *set = context;
    const struct relation *relation =
        &set->txn->schema->relations[strtoul(arguments[count - 1], NULL, 10)];
    int code = declare_columns(db, relation);
    if (code != SQLITE_OK) {
        *message = sqlite3_mprintf("%s: %s", relation->name, sqlite3_errmsg(db));
        return code;
    }
    struct vtab *table = alloc(set->txn->err, 1, sizeof *table);
    if (!table)
        return SQLITE_NOMEM;
    *table = (struct vtab){
        .next = set->tables, .set = set, .relation = relation, .partitions.err = set->txn->err};
    if (set->txn->kv) /* a definition is checked without a store */
        kv_days(set->txn->kv, relation->name, EVERY_DAY.from, EVERY_DAY.through,
                &table->partitions);
    set->tables = table;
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
    struct vtab *table = (struct vtab *)vtab;
    struct vtab **link = &table->set->tables;
    while (*link != table)
        link = &(*link)->next;
    *link = table->next;
    indexes_free(table);
    buf_free(&table->partitions);
    free(table);
    return SQLITE_OK;
}

int vtabs_register(struct vtab_set *set, sqlite3 *db)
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
    return sqlite3_create_module(db, "dw", &module, set);
}

int vtab_declare(struct vtab_set *set, sqlite3 *db, const struct relation *relation)
{
    /* A name is letters, digits and '_', after "live." if it is in that schema. */
    const char *dot = strchr(relation->name, '.');
    char *sql = sqlite3_mprintf("CREATE VIRTUAL TABLE %s.\"%w\" USING dw(%d)",
                                dot ? "live" : "main", dot ? dot + 1 : relation->name,
                                (int)(relation - set->txn->schema->relations));
    int code = sql ? sqlite3_exec(db, sql, NULL, NULL, NULL) : SQLITE_NOMEM;
    sqlite3_free(sql);
    return code;
}
