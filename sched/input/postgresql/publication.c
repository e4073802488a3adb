/* The publication. The store changes only one that it has made; for any other it names the
 * statement that an administrator can run. Nothing here takes a lock that a write waits for. */
#include "input/postgresql/server.h"

#include <stdio.h>

#define NOT_PERMITTED "42501"
#define OPTIONS "publish_via_partition_root = true"

enum { LIST_BYTES_MAX = 700 }; /* of tables, in one message */

/* Whether the publication exists, and if it leaves some changes out, what mends that. */
static const char PUBLICATION[] =
    "SELECT CASE WHEN NOT (pubinsert AND pubupdate AND pubdelete AND pubtruncate) "
    " THEN 'publish = ''insert, update, delete, truncate''' "
    "WHEN NOT pubviaroot AND EXISTS (SELECT FROM pg_class WHERE relkind = 'p') THEN '" OPTIONS "' "
    "WHEN to_jsonb(p) ->> 'pubgencols' <> 'n' THEN 'publish_generated_columns = none' END "
    "FROM pg_publication p WHERE pubname = ?";

/* A table's name for a statement; whether it is published; and whether only in part. */
static const char MEMBERSHIP[] =
    "SELECT c.oid::regclass, puballtables OR r.oid IS NOT NULL OR EXISTS (SELECT "
    " FROM pg_publication_namespace WHERE pnpubid = p.oid AND pnnspid = n.oid), "
    " prqual IS NOT NULL OR prattrs IS NOT NULL "
    "FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace "
    "LEFT JOIN pg_publication p ON pubname = ? "
    "LEFT JOIN pg_publication_rel r ON prpubid = p.oid AND prrelid = c.oid "
    "WHERE nspname = ? AND relname = ?";

/* The tables that only an administrator can publish. */
struct wanting {
    struct buffer list;
    bool more; /* than the list has room for: those have been told one by one */
};

static void add_wanting(struct pg_server *self, struct wanting *wanting, const char *table)
{
    if (wanting->list.size < LIST_BYTES_MAX - strlen(table)) {
        buffer_format(&wanting->list, "%sONLY %s", wanting->list.size ? ", " : "", table);
        return;
    }
    char statement[512];
    snprintf(statement, sizeof statement, "ALTER PUBLICATION %s ADD TABLE ONLY %s;",
             self->setup->slot, table);
    self->setup->notice(self->setup, statement);
    wanting->more = true;
}

static bool fail_wanting(struct pg_server *self, struct wanting *wanting, bool exists,
                         dw_error *err)
{
    const char *list = buffer_string(&wanting->list);
    const char *more = wanting->more ? " (and then the statements above)" : "";
    if (exists)
        return fail(err, DW_USAGE,
                    "the publication lacks tables that dwctl may not add; an administrator "
                    "can%s: ALTER PUBLICATION %s ADD TABLE %s;",
                    more, self->setup->slot, list);
    return fail(err, DW_USAGE,
                "the role may not make the publication; an administrator can%s: "
                "CREATE PUBLICATION %s%s%s WITH (" OPTIONS ");",
                more, self->setup->slot, *list ? " FOR TABLE " : "", list);
}

/* `*exists` stays false if the role may not make it. */
static bool find_or_make(struct pg_server *self, bool *exists, dw_error *err)
{
    const char *name = self->setup->slot;
    PGresult *rows = pg_ask(self, PG_CONTROL, err, PUBLICATION, name);
    *exists = rows && PQntuples(rows) == 1;
    bool ok = rows && (!*exists || PQgetisnull(rows, 0, 0) ||
                       fail(err, DW_USAGE,
                            "the publication does not send the changes as dwctl needs them: "
                            "ALTER PUBLICATION %s SET (%s);",
                            name, PQgetvalue(rows, 0, 0)));
    PQclear(rows);
    if (!ok || *exists || !pg_own(self, "publication", true, err))
        return ok && *exists;
    *exists = pg_run(self, PG_CONTROL, err, "CREATE PUBLICATION # WITH (" OPTIONS ")", name);
    if (*exists || !*self->states[PG_CONTROL]) /* with no answer, it may have been made */
        return *exists;
    return pg_own(self, "publication", false, err) &&
           pg_failed_with(self, PG_CONTROL, NOT_PERMITTED);
}

static bool publish_table(struct pg_server *self, const struct table_name *table,
                          struct wanting *wanting, dw_error *err)
{
    const char *name = self->setup->slot;
    PGresult *rows = pg_ask(self, PG_CONTROL, err, MEMBERSHIP, name, table->schema, table->table);
    if (!rows || PQntuples(rows) == 0)
        return pg_done(rows);
    const char *quoted = PQgetvalue(rows, 0, 0);
    bool ok = true, published = pg_true(rows, 0, 1);
    if (pg_true(rows, 0, 2)) {
        ok = fail(err, DW_USAGE,
                  "the publication has only some rows or columns of %s: ALTER PUBLICATION %s DROP "
                  "TABLE ONLY %s; ALTER PUBLICATION %s ADD TABLE ONLY %s;",
                  quoted, name, quoted, name, quoted);
    } else if (!published && pg_owns(self, "publication")) {
        published =
            pg_run(self, PG_CONTROL, err, "ALTER PUBLICATION # ADD TABLE ONLY @", name, quoted);
        ok = published || pg_failed_with(self, PG_CONTROL, NOT_PERMITTED);
    }
    if (ok && !published)
        add_wanting(self, wanting, quoted);
    PQclear(rows);
    return ok;
}

bool pg_publish(struct pg_server *self, const struct catalog *tables, dw_error *err)
{
    struct wanting wanting = {0};
    bool exists = false;
    bool ok = find_or_make(self, &exists, err);
    for (size_t i = 0; ok && i < tables->count; i++) {
        const struct table *table = tables->tables[i];
        ok = table->unusable ? fail(err, DW_USAGE, "%s.%s cannot be read: %s", table->name.schema,
                                    table->name.table, table->unusable)
                             : publish_table(self, &table->name, &wanting, err);
    }
    if (ok && (!exists || wanting.list.size))
        ok = fail_wanting(self, &wanting, exists, err);
    buffer_free(&wanting.list);
    return ok;
}

/* A table that has lost its replica identity cannot be updated while it is published. */
bool pg_unpublish_others(struct pg_server *self, const struct catalog *tables, dw_error *err)
{
    if (!pg_owns(self, "publication"))
        return true;
    PGresult *rows =
        pg_ask(self, PG_CONTROL, err,
               "SELECT nspname, relname FROM pg_publication p JOIN pg_publication_rel ON prpubid = "
               "p.oid JOIN pg_class c ON c.oid = prrelid JOIN pg_namespace n ON n.oid = "
               "relnamespace WHERE pubname = ? AND pg_has_role(pubowner, 'USAGE')",
               self->setup->slot);
    bool ok = rows != NULL;
    for (int row = 0; ok && row < PQntuples(rows); row++) {
        struct table_name name = {self->link.database, PQgetvalue(rows, row, 0),
                                  PQgetvalue(rows, row, 1)};
        const struct table *table = catalog_find(tables, &name);
        if (!table || table->unusable)
            ok = pg_run(self, PG_CONTROL, err, "ALTER PUBLICATION # DROP TABLE ONLY #.#",
                        self->setup->slot, name.schema, name.table);
    }
    PQclear(rows);
    return ok;
}

bool pg_drop_publication(struct pg_server *self, dw_error *err)
{
    return !pg_owns(self, "publication") ||
           (pg_run(self, PG_CONTROL, err, "DROP PUBLICATION IF EXISTS #", self->setup->slot) &&
            pg_own(self, "publication", false, err));
}
