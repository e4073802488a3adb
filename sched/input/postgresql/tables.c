/* The server's catalog. It is read by one statement, which locks none of the user's tables. */
#include "input/postgresql/server.h"
#include "input/postgresql/value.h"

#include <stdio.h>
#include <stdlib.h>

/* The tables, or with a name just that one; each with its partitions, to any depth; and their
 * unique indexes that can be a key. A deferrable one cannot, since the log has its rows while they
 * collide, and the log has no generated columns. */
static const char MEMBERS[] =
    "WITH RECURSIVE roots AS (SELECT c.*, nspname FROM pg_class c "
    " JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind IN ('r', 'p') "
    " AND NOT relispartition AND nspname !~ '^pg_' AND nspname <> 'information_schema' "
    " AND (? = '' OR nspname = ? AND relname = ?)), "
    "members (root, oid, attached) AS (SELECT oid, oid, '' FROM roots UNION ALL "
    " SELECT root, inhrelid, i.xmin::text "
    " FROM members JOIN pg_inherits i ON inhparent = members.oid "
    " JOIN pg_class c ON c.oid = inhrelid WHERE relispartition), "
    "uniques AS (SELECT indrelid, indexrelid, indisprimary, indisreplident, "
    "  array_agg(attname ORDER BY place) AS names "
    " FROM members JOIN pg_index ON indrelid = members.oid "
    " CROSS JOIN unnest(indkey) WITH ORDINALITY AS k (number, place) "
    " LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = number "
    " WHERE indisunique AND indimmediate AND indisvalid AND indpred IS NULL "
    " AND place <= indnkeyatts GROUP BY 1, 2, 3, 4 "
    " HAVING bool_and(coalesce(attnotnull AND attgenerated = '', false))), "
    "keys AS (SELECT DISTINCT ON (oid) oid, names, indisprimary FROM roots "
    " JOIN uniques ON indrelid = oid "
    " ORDER BY oid, indisreplident AND relkind = 'r' DESC, indisprimary DESC, indexrelid), ";

/* The server refuses to update a published table unless its replica identity, the columns by which
 * the log names an old row, is set. So each member needs one that has the key, and a partitioned
 * table a primary key, which partitions yet to be made will inherit.
 *
 * The stamp changes with whatever may change rows, or hide changes, without a word in the log: the
 * files, the partitions and when they were attached, the name (which rewrites the row type), the
 * labels of an enum, and the table's place in the publication. */
static const char FACTS[] =
    "facts AS (SELECT root, sum(greatest(reltuples, 0)) FILTER (WHERE relkind = 'r')::int8 AS "
    "rows, "
    "  string_agg(concat_ws(':', c.oid, relfilenode, attached), ' ' ORDER BY c.oid) AS files, "
    "  concat(' ', string_agg(c.oid::text, ' ' ORDER BY c.oid), ' ') AS oids, "
    "  bool_or(relpersistence <> 'p' OR relkind = 'f') AS unlogged, "
    "  bool_or(relreplident = 'f') AS whole, "
    "  min(c.oid::regclass::text) FILTER (WHERE relkind = 'r' AND relreplident <> 'f' "
    "   AND u.names IS NULL) AS nameless "
    " FROM members JOIN pg_class c USING (oid) LEFT JOIN keys ON keys.oid = root "
    " LEFT JOIN uniques u ON indrelid = c.oid AND u.names = keys.names AND CASE relreplident "
    "  WHEN 'd' THEN u.indisprimary WHEN 'i' THEN indisreplident END GROUP BY root), "
    "tables AS MATERIALIZED (SELECT r.oid, nspname, relname, relkind, oids, rows, names, "
    " md5(concat_ws(' ', files, (SELECT xmin FROM pg_type WHERE oid = reltype), "
    "  (SELECT string_agg(enumlabel, ' ' ORDER BY e.oid) FROM pg_attribute "
    "   JOIN pg_type t ON t.oid = atttypid JOIN pg_enum e ON enumtypid IN (t.oid, typelem, "
    "   typbasetype) WHERE attrelid = r.oid), p.oid, p.xmin, "
    "  (SELECT oid FROM pg_publication_rel WHERE prpubid = p.oid AND prrelid = r.oid), "
    "  (SELECT oid FROM pg_publication_namespace "
    "   WHERE pnpubid = p.oid AND pnnspid = relnamespace))) AS stamp, "
    " CASE WHEN NOT has_schema_privilege(relnamespace, 'USAGE') "
    "  THEN format('the role may not use its schema: GRANT USAGE ON SCHEMA %I TO %I;', "
    "   nspname, current_user) "
    " WHEN NOT has_table_privilege(r.oid, 'SELECT') THEN format('the role may not read it: "
    "GRANT SELECT ON %s TO %I;', r.oid::regclass, current_user) "
    " WHEN row_security_active(r.oid) THEN format('row security would hide rows from the role: "
    "ALTER ROLE %I BYPASSRLS;', current_user) "
    " WHEN unlogged THEN 'it is unlogged, or has a partition that is unlogged or foreign' "
    " WHEN relkind = 'p' AND indisprimary IS NOT TRUE "
    "  THEN 'it is partitioned, and has no primary key that can be its replica identity' "
    " WHEN nameless IS NOT NULL THEN format('it has no replica identity, and the server refuses "
    "its updates while any publication has it; add a primary key that is not deferrable, or, if "
    "the source has a unique key: ALTER TABLE %s REPLICA IDENTITY FULL;', nameless) "
    " WHEN whole AND current_setting('server_version_num')::int >= 180000 AND EXISTS "
    "  (SELECT FROM pg_attribute WHERE attrelid = r.oid AND attgenerated <> '') "
    "  THEN 'its replica identity is FULL, and has a generated column' END AS unusable "
    " FROM roots r JOIN facts ON root = r.oid LEFT JOIN keys USING (oid) "
    " LEFT JOIN pg_publication p ON pubname = ?) "
    "SELECT nspname, relname, CASE relkind WHEN 'p' THEN oids END, rows, stamp, unusable, "
    " attname, format_type(atttypid, atttypmod), atttypid, atttypmod, attnum, "
    " array_position(names, attname), attgenerated <> '' "
    "FROM tables JOIN pg_attribute ON attrelid = oid AND attnum > 0 AND NOT attisdropped "
    "ORDER BY nspname, relname, attnum";

enum field {
    SCHEMA,
    TABLE,
    PARTITIONS,
    ROWS,
    STAMP,
    UNUSABLE,
    COLUMN,
    SQL_TYPE,
    TYPE_OID,
    TYPE_MODIFIER,
    COLUMN_NUMBER,
    KEY_PLACE,
    IS_GENERATED
};

static const char *text_or_null(const PGresult *rows, int row, enum field field)
{
    return PQgetisnull(rows, row, field) ? NULL : PQgetvalue(rows, row, field);
}

static int64_t number_in(const PGresult *rows, int row, enum field field)
{
    return strtoll(PQgetvalue(rows, row, field), NULL, 10);
}

static struct table *add_table(struct catalog *catalog, const struct table_name *name,
                               const PGresult *rows, int row, dw_error *err)
{
    struct table *table = table_new(name, err);
    if (!table || !catalog_add(catalog, table, err))
        return NULL;
    table->rows = (uint64_t)number_in(rows, row, ROWS);
    bool kept = table_keep(table, text_or_null(rows, row, PARTITIONS), &table->detail, err) &&
                table_keep(table, text_or_null(rows, row, STAMP), &table->stamp, err) &&
                table_keep(table, text_or_null(rows, row, UNUSABLE), &table->unusable, err);
    return kept ? table : NULL;
}

/* A column that was dropped and added again has another number. */
static bool add_column(struct table *table, const PGresult *rows, int row, dw_error *err)
{
    struct pg_type type = {(uint32_t)number_in(rows, row, TYPE_OID),
                           (int32_t)number_in(rows, row, TYPE_MODIFIER)};
    char detail[32], room[DW_TYPE_TEXT_BYTES];
    snprintf(detail, sizeof detail, "%u %s", type.oid, PQgetvalue(rows, row, COLUMN_NUMBER));
    struct table_column column = {.name = PQgetvalue(rows, row, COLUMN),
                                  .sql_type = PQgetvalue(rows, row, SQL_TYPE),
                                  .detail = detail,
                                  .key_place = (unsigned)number_in(rows, row, KEY_PLACE)};
    pg_describe(type, &column, room);
    return table_add_column(table, &column, err);
}

uint32_t pg_column_oid(const struct table_column *column)
{
    return (uint32_t)strtoul(column->detail, NULL, 10);
}

static void tell_generated(struct pg_server *self, const struct table *table, const char *column)
{
    char message[512];
    snprintf(message, sizeof message, "%s.%s.%s is not read: the log has no generated columns",
             table->name.schema, table->name.table, column);
    self->setup->notice(self->setup, message);
}

/* It takes one table, by its name, or else those that the filter wants. */
static bool read_tables(struct pg_server *self, enum pg_role role, const struct table_name *only,
                        const struct table_filter *filter, struct catalog *catalog, dw_error *err)
{
    struct buffer sql = {0};
    buffer_format(&sql, "%s%s", MEMBERS, FACTS);
    const char *sought = only ? only->table : "";
    PGresult *rows = *buffer_string(&sql) || fail_memory(err)
                         ? pg_ask(self, role, err, buffer_string(&sql), sought,
                                  only ? only->schema : "", sought, self->setup->slot)
                         : NULL;
    buffer_free(&sql);
    bool ok = rows != NULL;
    struct table *table = NULL;
    struct table_name last = {self->link.database, "", ""};
    for (int row = 0; ok && row < PQntuples(rows); row++) {
        struct table_name name = {last.database, PQgetvalue(rows, row, SCHEMA),
                                  PQgetvalue(rows, row, TABLE)};
        if (table_name_compare(&name, &last) != 0) {
            bool wanted = !filter || filter->wants(filter->context, &name);
            table = wanted ? add_table(catalog, &name, rows, row, err) : NULL;
            ok = table || !wanted;
            last = name;
        }
        if (table && !pg_true(rows, row, IS_GENERATED))
            ok = add_column(table, rows, row, err);
        else if (table && role == PG_SNAPSHOT) /* once for each reading */
            tell_generated(self, table, PQgetvalue(rows, row, COLUMN));
    }
    PQclear(rows);
    return ok;
}

bool pg_catalog(struct pg_server *self, enum pg_role role, const struct table_filter *filter,
                struct catalog *catalog, dw_error *err)
{
    return read_tables(self, role, NULL, filter, catalog, err);
}

bool pg_is_unchanged(struct pg_server *self, const struct table *table, bool *unchanged,
                     dw_error *err)
{
    struct catalog now = {0};
    bool ok = read_tables(self, PG_CONTROL, &table->name, NULL, &now, err);
    *unchanged = ok && now.count == 1 && table_is_same(table, now.tables[0]);
    catalog_clear(&now);
    return ok;
}
