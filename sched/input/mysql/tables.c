/* The server's catalog. */
#include "input/mysql/server.h"

#include <mysqld_error.h>
#include <stdlib.h>

#define OF_TABLE " WHERE table_schema = ? AND table_name = ?"

/* ---- Columns and keys ---- */

static bool read_columns(struct server *self, struct table *table, dw_error *err)
{
    enum { PLACE, NAME, TYPE, CHARSET, GENERATED_AS };
    MYSQL_RES *rows =
        ask(self, ROLE_CONTROL, err,
            "SELECT ordinal_position, column_name, column_type, character_set_name, "
            "generation_expression FROM information_schema.columns" OF_TABLE " ORDER BY 1",
            table->name.database, table->name.table);
    bool ok = rows;
    for (MYSQL_ROW row; ok && (row = mysql_fetch_row(rows));) {
        struct table_column column = {
            .name = row[NAME],
            .sql_type = row[TYPE],
            .detail = same_text(row[GENERATED_AS], "ROW END") ? DETAIL_ROW_END : row[CHARSET],
            .utc = strncmp(row[TYPE], "timestamp", strlen("timestamp")) == 0};
        ok = table_add_column(table, &column, err);
        if (ok && strtoull(row[PLACE], NULL, 10) != table->column_count)
            ok = table_keep(table, "the account may not SELECT all of its columns",
                            &table->unusable, err);
    }
    mysql_free_result(rows);
    return ok;
}

/* A period's end is part of each key of a system-versioned table, and the same in all of its
 * current rows. */
static void add_to_key(struct table *table, const char *name, unsigned *places)
{
    for (size_t i = 0; i < table->column_count; i++) {
        struct table_column *column = &table->columns[i];
        if (strcmp(column->name, name) == 0 && !same_text(column->detail, DETAIL_ROW_END))
            column->key_place = ++*places;
    }
}

static bool read_key(struct server *self, struct table *table, dw_error *err)
{
    struct buffer index = {0};
    const struct table_name *name = &table->name;
    MYSQL_RES *rows = NULL;
    if (ask_value(self, ROLE_CONTROL, &index, err,
                  "SELECT index_name FROM information_schema.statistics" OF_TABLE
                  " AND non_unique = 0 GROUP BY index_name "
                  "HAVING MAX(nullable = 'YES' OR column_name IS NULL) = 0 "
                  "ORDER BY index_name = 'PRIMARY' DESC, COUNT(*), index_name LIMIT 1",
                  name->database, name->table))
        rows = ask(self, ROLE_CONTROL, err,
                   "SELECT column_name FROM information_schema.statistics" OF_TABLE
                   " AND index_name = ? ORDER BY seq_in_index",
                   name->database, name->table, buffer_string(&index));
    buffer_free(&index);
    if (!rows)
        return false;
    unsigned places = 0;
    for (MYSQL_ROW row; (row = mysql_fetch_row(rows));)
        add_to_key(table, row[0] ? row[0] : "", &places);
    mysql_free_result(rows);
    return true;
}

static bool read_kind_and_size(struct server *self, struct table *table, dw_error *err)
{
    MYSQL_RES *rows = ask(self, ROLE_CONTROL, err,
                          "SELECT table_type, table_rows FROM information_schema.tables" OF_TABLE,
                          table->name.database, table->name.table);
    if (!rows)
        return false;
    MYSQL_ROW row = mysql_fetch_row(rows);
    table->rows = row && row[1] ? strtoull(row[1], NULL, 10) : 0;
    bool versioned = row && same_text(row[0], "SYSTEM VERSIONED");
    mysql_free_result(rows);
    return table_keep(table, versioned ? DETAIL_VERSIONED : NULL, &table->detail, err);
}

bool describe_table(struct server *self, const struct table_name *name, struct catalog *catalog,
                    dw_error *err)
{
    struct table *table = table_new(name, err);
    bool ok = table && read_columns(self, table, err) && read_key(self, table, err) &&
              read_kind_and_size(self, table, err);
    if (ok && table->column_count)
        return catalog_add(catalog, table, err);
    table_free(table);
    return ok;
}

/* ---- Cascades. MariaDB shows a reader no referential_constraints, so SHOW CREATE TABLE is read.
 */

/* After REFERENCES: `parent` (`a`, `b`) ON DELETE SET NULL ON UPDATE CASCADE */
static bool read_foreign_key(struct table *table, const char *database, struct scanner *scanner,
                             dw_error *err)
{
    struct qualified_name parent, column;
    if (!scanner_take_name(scanner, &parent) || !scanner_take(scanner, "("))
        return true;
    struct cascade cascade = {{*parent.database ? parent.database : database, NULL, parent.name},
                              column.name,
                              false,
                              false};
    struct scanner columns = *scanner;
    while (!scanner_take(scanner, ")") && scanner_next(scanner))
        continue;
    while (scanner_take(scanner, "ON")) {
        bool *changes = scanner_is(scanner, "DELETE") ? &cascade.on_delete : &cascade.on_update;
        scanner_next(scanner);
        *changes = scanner_is(scanner, "CASCADE SET");
        while (scanner_take(scanner, "CASCADE SET NULL DEFAULT RESTRICT NO ACTION"))
            continue;
    }
    bool ok = true;
    while (ok && (cascade.on_delete || cascade.on_update) && scanner_take_name(&columns, &column)) {
        ok = table_add_cascade(table, &cascade, err);
        scanner_take(&columns, ",");
    }
    return ok;
}

/* Adds to `table` the cascades into `child`. One that is gone or hidden has none. */
static bool read_cascades_into(struct server *self, struct table *table, struct table_name child,
                               dw_error *err)
{
    dw_error failure;
    MYSQL_RES *rows =
        ask(self, ROLE_CONTROL, &failure, "SHOW CREATE TABLE #.#", child.database, child.table);
    if (!rows && self->error != ER_NO_SUCH_TABLE && self->error != ER_TABLEACCESS_DENIED_ERROR &&
        self->error != ER_BAD_DB_ERROR) {
        *err = failure;
        return false;
    }
    MYSQL_ROW row = rows ? mysql_fetch_row(rows) : NULL;
    struct scanner scanner = {
        .in = cursor_of(row ? span_of(row[1], mysql_fetch_lengths(rows)[1]) : span_text(""))};
    bool ok = true;
    while (ok && scanner_next(&scanner)) {
        if (scanner_take(&scanner, "REFERENCES"))
            ok = read_foreign_key(table, child.database, &scanner, err);
    }
    mysql_free_result(rows);
    return ok;
}

/* A cascade can run on through a parent, so those into every ancestor count too. */
static bool read_cascades(struct server *self, struct table *table, dw_error *err)
{
    bool ok = read_cascades_into(self, table, table->name, err);
    for (size_t i = 0; ok && i < table->cascade_count; i++) {
        struct table_name parent = table->cascades[i].parent;
        bool read = table_name_compare(&parent, &table->name) == 0;
        for (size_t earlier = 0; earlier < i; earlier++)
            read |= table_name_compare(&parent, &table->cascades[earlier].parent) == 0;
        ok = read || read_cascades_into(self, table, parent, err);
    }
    return ok;
}

bool read_catalog(struct server *self, const struct table_filter *filter, struct catalog *catalog,
                  dw_error *err)
{
    MYSQL_RES *rows =
        ask(self, ROLE_CONTROL, err,
            "SELECT table_schema, table_name FROM information_schema.tables WHERE "
            "table_type IN ('BASE TABLE', 'SYSTEM VERSIONED') AND table_schema NOT IN "
            "('mysql', 'sys', 'information_schema', 'performance_schema') "
            "ORDER BY CAST(table_schema AS BINARY), CAST(table_name AS BINARY)");
    bool ok = rows;
    for (MYSQL_ROW row; ok && (row = mysql_fetch_row(rows));) {
        struct table_name name = {row[0], NULL, row[1]};
        size_t count = catalog->count;
        ok = !filter->wants(filter->context, &name) || describe_table(self, &name, catalog, err);
        if (ok && catalog->count > count && !self->logs_cascades)
            ok = read_cascades(self, catalog->tables[count], err);
    }
    mysql_free_result(rows);
    return ok;
}
