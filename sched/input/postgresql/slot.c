/* The slot, positions in it, and the record of what the store has made on the server. */
#include "input/postgresql/server.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define TOO_MANY "53400"
#define WAITED_TOO_LONG "55P03"

enum { RELEASE_WAIT_MS = 10000, RELEASE_PAUSE_MICROS = 50000, OWNED_BYTES = 256 };

/* ---- Positions ---- */

log_mark lsn_parse(const char *text)
{
    char *end;
    log_mark high = strtoull(text, &end, 16);
    return *end == '/' ? high << 32 | strtoull(end + 1, NULL, 16) : 0;
}

char *lsn_format(log_mark mark, char text[LSN_TEXT_BYTES])
{
    snprintf(text, LSN_TEXT_BYTES, "%" PRIX32 "/%" PRIX32, (uint32_t)(mark >> 32), (uint32_t)mark);
    return text;
}

const char *pg_position(const struct pg_server *self, log_mark mark, char text[POSITION_BYTES])
{
    char lsn[LSN_TEXT_BYTES];
    snprintf(text, POSITION_BYTES, "%s %s", lsn_format(mark, lsn), self->system);
    return text;
}

/* ---- What the store owns: a line for each thing, which says on what server it is ---- */

static const char *owned_line(const struct pg_server *self, const char *thing,
                              char line[OWNED_BYTES])
{
    snprintf(line, OWNED_BYTES, "the %s %s in %s of the server %s\n", thing, self->setup->slot,
             self->link.database, self->system);
    return line;
}

bool pg_owns(const struct pg_server *self, const char *thing)
{
    char line[OWNED_BYTES];
    return strstr(self->setup->owned, owned_line(self, thing, line));
}

bool pg_own(struct pg_server *self, const char *thing, bool owned, dw_error *err)
{
    char line[OWNED_BYTES];
    const char *all = self->setup->owned, *found = strstr(all, owned_line(self, thing, line));
    if (owned == (found != NULL))
        return true;
    struct buffer text = {0};
    if (found)
        buffer_format(&text, "%.*s%s", (int)(found - all), all, found + strlen(line));
    else
        buffer_format(&text, "%s%s", all, line);
    const char *now = buffer_string(&text);
    bool ok = text.failed ? fail_memory(err) : self->setup->own(self->setup, now, err);
    buffer_free(&text);
    return ok;
}

void pg_name_strays(struct pg_server *self)
{
    char slot[OWNED_BYTES], publication[OWNED_BYTES], message[2 * OWNED_BYTES];
    owned_line(self, "slot", slot);
    owned_line(self, "publication", publication);
    for (const char *line = self->setup->owned; *line; line += *line == '\n') {
        size_t size = strcspn(line, "\n");
        snprintf(message, sizeof message,
                 "the upstream no longer leads to %.*s: if that still exists and no other store "
                 "reads it, drop it yourself",
                 (int)size, line);
        if (strncmp(line, slot, size + 1) != 0 && strncmp(line, publication, size + 1) != 0)
            self->setup->notice(self->setup, message);
        line += size;
    }
}

/* ---- The slot ---- */

enum slot_field { CONFIRMED, IS_LOST, IS_ACTIVE, IS_HERE };

/* The server takes a moment to see that a slot's last reader has gone. */
static PGresult *find_slot(struct pg_server *self, dw_error *err)
{
    for (uint64_t end = steady_ms() + RELEASE_WAIT_MS;; usleep(RELEASE_PAUSE_MICROS)) {
        PGresult *rows = pg_ask(self, PG_CONTROL, err,
                                "SELECT confirmed_flush_lsn, wal_status = 'lost', active, "
                                "database = current_database() AND plugin = 'pgoutput' "
                                "FROM pg_replication_slots WHERE slot_name = ?",
                                self->setup->slot);
        if (!rows || PQntuples(rows) == 0 || !pg_true(rows, 0, IS_ACTIVE) ||
            !pg_owns(self, "slot") || steady_ms() > end)
            return rows;
        PQclear(rows);
    }
}

bool pg_drop_slot(struct pg_server *self, dw_error *err)
{
    if (!pg_owns(self, "slot"))
        return true;
    PGresult *rows = find_slot(self, err);
    bool exists = rows && PQntuples(rows) == 1 && pg_true(rows, 0, IS_HERE);
    return pg_done(rows) &&
           (!exists || pg_run(self, PG_CONTROL, err, "SELECT pg_drop_replication_slot(?)",
                              self->setup->slot)) &&
           pg_own(self, "slot", false, err);
}

bool pg_free_slot_name(struct pg_server *self, dw_error *err)
{
    PGresult *rows = pg_drop_slot(self, err) ? find_slot(self, err) : NULL;
    bool taken = PQntuples(rows) == 1;
    return pg_done(rows) &&
           (!taken || fail(err, DW_USAGE,
                           "the server has a slot %s, which this store did not make; give the "
                           "upstream another \"slot\" or, if nothing reads that one any more: "
                           "SELECT pg_drop_replication_slot('%s');",
                           self->setup->slot, self->setup->slot));
}

/* The making waits for open transactions. The stream stands still meanwhile, and the server's log
 * piles up, so only the first slot waits without end. */
bool pg_make_slot(struct pg_server *self, bool lasting, log_mark *mark, dw_error *err)
{
    if ((lasting && !pg_run(self, PG_SNAPSHOT, err, "SET lock_timeout = 0")) ||
        !pg_run(self, PG_SNAPSHOT, err, "BEGIN READ ONLY ISOLATION LEVEL REPEATABLE READ") ||
        (lasting && !pg_own(self, "slot", true, err)))
        return false;
    char passing[32];
    snprintf(passing, sizeof passing, "dwctl_reading_%d",
             PQbackendPID(self->connections[PG_SNAPSHOT]));
    PGresult *rows =
        pg_ask(self, PG_SNAPSHOT, err, "CREATE_REPLICATION_SLOT # @ LOGICAL pgoutput USE_SNAPSHOT",
               lasting ? self->setup->slot : passing, lasting ? "" : "TEMPORARY");
    if (rows)
        *mark = lsn_parse(PQgetvalue(rows, 0, PQfnumber(rows, "consistent_point")));
    else if (pg_failed_with(self, PG_SNAPSHOT, TOO_MANY))
        fail(err, DW_USAGE,
             "the server has no free slot; drop one that nothing reads, or raise "
             "max_replication_slots and restart it");
    else if (pg_failed_with(self, PG_SNAPSHOT, WAITED_TOO_LONG))
        fail(err, DW_STORE,
             "a table cannot be read again while a transaction that has written stays open; see "
             "pg_stat_activity and pg_prepared_xacts");
    if (!rows && lasting && *self->states[PG_SNAPSHOT]) /* one of that name may be another's */
        pg_own(self, "slot", false, &(dw_error){0});
    return pg_done(rows);
}

/* NULL if nothing is in the way. Asked to start before a slot's confirmed place, the server would
 * skip ahead without a word. */
static const char *obstacle(const struct pg_server *self, const PGresult *slot, log_mark mark)
{
    if (PQntuples(slot) == 0)
        return "is gone, and with it the changes since the last sync";
    if (!pg_owns(self, "slot") || !pg_true(slot, 0, IS_HERE))
        return "was not made by this store";
    if (pg_true(slot, 0, IS_LOST))
        return "is lost: the server dropped its log at max_slot_wal_keep_size";
    log_mark confirmed = lsn_parse(PQgetvalue(slot, 0, CONFIRMED));
    if (confirmed > mark || !confirmed)
        return "is ahead of the store, which may be a restored copy";
    return NULL;
}

bool pg_check_slot(struct pg_server *self, const char *position, log_mark *mark, dw_error *err)
{
    char here[POSITION_BYTES];
    *mark = lsn_parse(position);
    if (strcmp(position, pg_position(self, *mark, here)) != 0) {
        self->link.gap = true;
        return fail(err, DW_STORE, "the server is not the one whose log the store has followed");
    }
    PGresult *slot = find_slot(self, err);
    PGresult *more = slot ? pg_ask(self, PG_CONTROL, err,
                                   "SELECT pg_current_wal_insert_lsn(), EXISTS (SELECT FROM "
                                   "pg_publication WHERE pubname = ?)",
                                   self->setup->slot)
                          : NULL;
    const char *why = more ? obstacle(self, slot, *mark) : NULL;
    if (more && !why && lsn_parse(PQgetvalue(more, 0, 0)) < *mark)
        why = "has less log than the store has read: the server may be a restored copy";
    if (more && !why && !pg_true(more, 0, 1))
        why = "has lost its publication";
    PQclear(slot);
    self->link.gap = why != NULL;
    return pg_done(more) && (!why || fail(err, DW_STORE, "the slot %s %s", self->setup->slot, why));
}
