/* A snapshot comes with the making of a slot, and stands exactly where that slot's log begins.
 *
 * 1. A table is locked only while it is read, and the reading gives way to DDL: see watch.h.
 * 2. A table that was rewritten after the snapshot began reads as empty, with no error. So each is
 *    compared with the catalog before its lock is let go. */
#include "input/postgresql/server.h"
#include "input/postgresql/value.h"
#include "input/upstream/watch.h"

#include <stdio.h>
#include <stdlib.h>

#define NO_SUCH_TABLE "42P01"
#define NO_SUCH_COLUMN "42703"

/* The publication must be older than the slot, and have each table before the snapshot begins. */
bool pg_snapshot(struct pg_server *self, const struct table_filter *filter, bool anew,
                 struct snapshot *snapshot, dw_error *err)
{
    struct catalog wanted = {0};
    if (anew)
        pg_name_strays(self);
    bool ok = (!anew || pg_free_slot_name(self, err)) &&
              pg_catalog(self, PG_CONTROL, filter, &wanted, err) &&
              pg_publish(self, &wanted, err) && pg_make_slot(self, anew, &snapshot->mark, err);
    catalog_clear(&wanted);
    self->unscanned = ok && anew ? SIZE_MAX : 0;
    if (!ok || !pg_clock(self, &snapshot->time, err) ||
        !pg_catalog(self, PG_SNAPSHOT, filter, &snapshot->catalog, err)) {
        pg_end_snapshot(self);
        return false;
    }
    self->unscanned = anew ? snapshot->catalog.count : 0;
    snapshot->position = pg_position(self, snapshot->mark, self->snapshot_position);
    return true;
}

/* A slot whose first reading has failed would only hold the server's log. The store cannot commit
 * at this point, so the slot stays in its record. */
void pg_end_snapshot(struct pg_server *self)
{
    pg_disconnect(self, PG_SNAPSHOT);
    if (self->unscanned)
        pg_run(self, PG_CONTROL, &(dw_error){0}, "SELECT pg_drop_replication_slot(?)",
               self->setup->slot);
    self->unscanned = 0;
}

/* ---- Giving way ---- */

/* It has PG_CONTROL. */
struct pg_watch {
    struct watch watch;
    struct pg_server *server;
    char reader[16]; /* the id of the server's process for the snapshot */
};

static const char GIVE_WAY[] =
    "SELECT pg_terminate_backend(?) FROM pg_locks WHERE NOT granted AND locktype = 'relation' "
    "AND waitstart < clock_timestamp() - interval '0.4 s' "
    "AND ?::int = ANY (pg_blocking_pids(pid)) LIMIT 1";

static bool give_way(struct watch *watch)
{
    const struct pg_watch *self = OWNER_OF(watch, struct pg_watch, watch);
    PGresult *rows =
        pg_ask(self->server, PG_CONTROL, &(dw_error){0}, GIVE_WAY, self->reader, self->reader);
    bool ended = PQntuples(rows) == 1;
    PQclear(rows);
    return ended;
}

/* ---- Reading a table ---- */

/* A plain COPY leaves out the tables that inherit from this one, as the publication does. */
static bool begin_copy(struct pg_server *self, const struct table *table, dw_error *err)
{
    struct buffer columns = {0};
    for (size_t i = 0; i < table->column_count; i++) {
        buffer_text(&columns, i ? ", " : "");
        pg_quote(&columns, self->connections[PG_SNAPSHOT], '#', table->columns[i].name);
    }
    const char *list = buffer_string(&columns), *schema = table->name.schema;
    bool ok = columns.failed  ? fail_memory(err)
              : table->detail ? pg_run(self, PG_SNAPSHOT, err, "COPY (SELECT @ FROM #.#) TO STDOUT",
                                       list, schema, table->name.table)
                              : pg_run(self, PG_SNAPSHOT, err, "COPY #.# (@) TO STDOUT", schema,
                                       table->name.table, list);
    buffer_free(&columns);
    return ok;
}

static bool copy_rows(struct pg_server *self, const struct table *table, row_taker *taker,
                      void *context, dw_error *err)
{
    size_t count = table->column_count;
    uint32_t *oids = calloc(count, sizeof *oids);
    dw_value *values = calloc(count, sizeof *values);
    bool ok = oids && values;
    for (size_t i = 0; ok && i < count; i++)
        oids[i] = pg_column_oid(&table->columns[i]);
    ok = ok ? begin_copy(self, table, err) : fail_memory(err);
    for (int size = 0; ok && size >= 0;) {
        char *line = NULL;
        size = PQgetCopyData(self->connections[PG_SNAPSHOT], &line, true);
        if (size == 0)
            ok = pg_wait(self, PG_SNAPSHOT, err);
        else if (size > 0)
            ok = pg_copied_row(oids, count, line, (size_t)size, values)
                     ? taker(context, values)
                     : fail(err, DW_STORE, "the server sent a malformed row of %s.%s",
                            table->name.schema, table->name.table);
        PQfreemem(line);
    }
    free(oids);
    free(values);
    return ok && pg_done(pg_result(self, PG_SNAPSHOT, err));
}

static bool fail_overtaken(struct pg_server *self, const struct table *table, dw_error *err)
{
    self->link.overtaken = true;
    return fail(err, DW_STORE, "DDL on %s.%s came before its reading was done; try again",
                table->name.schema, table->name.table);
}

bool pg_scan(struct pg_server *self, const struct table *table, row_taker *taker, void *context,
             dw_error *err)
{
    struct pg_watch guard = {.watch.give_way = give_way, .server = self};
    snprintf(guard.reader, sizeof guard.reader, "%d", PQbackendPID(self->connections[PG_SNAPSHOT]));
    if (!pg_run(self, PG_SNAPSHOT, err, "SAVEPOINT reading") || !watch_start(&guard.watch, err))
        return false;
    bool copied = copy_rows(self, table, taker, context, err), unchanged = false;
    watch_stop(&guard.watch);
    if (guard.watch.gave_way || pg_failed_with(self, PG_SNAPSHOT, NO_SUCH_TABLE) ||
        pg_failed_with(self, PG_SNAPSHOT, NO_SUCH_COLUMN))
        return fail_overtaken(self, table, err);
    if (!copied || !pg_is_unchanged(self, table, &unchanged, err) ||
        !(unchanged || fail_overtaken(self, table, err)) ||
        !pg_run(self, PG_SNAPSHOT, err, "ROLLBACK TO reading; RELEASE reading"))
        return false;
    self->unscanned -= self->unscanned > 0;
    return true;
}
