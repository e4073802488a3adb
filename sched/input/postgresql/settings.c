/* What the server is, whether it is set up to be read, and where its log ends. */
#include "input/postgresql/server.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { VERSION_MIN = 150000, FLUSH_WAIT_MS = 700, FLUSH_PAUSE_MICROS = 5000 };

bool pg_learn(struct pg_server *self, dw_error *err)
{
    PGresult *rows = pg_choose_tls(self, err)
                         ? pg_ask(self, PG_CONTROL, err,
                                  "SELECT current_database(), system_identifier "
                                  "FROM pg_control_system()")
                         : NULL;
    if (!rows)
        return false;
    buffer_text(&self->database, PQgetvalue(rows, 0, 0));
    self->link.database = buffer_string(&self->database);
    snprintf(self->system, sizeof self->system, "%s", PQgetvalue(rows, 0, 1));
    PQclear(rows);
    int version = PQserverVersion(self->connections[PG_CONTROL]);
    if (version < VERSION_MIN)
        return fail(err, DW_USAGE, "the server is PostgreSQL %d; dwctl reads %d and later",
                    version / 10000, VERSION_MIN / 10000);
    return !self->database.failed || fail_memory(err);
}

/* Amazon RDS grants replication through a role. */
static const char FAULT[] =
    "SELECT CASE WHEN pg_is_in_recovery() THEN 'the server is a standby: name its primary' "
    "WHEN current_setting('wal_level') <> 'logical' THEN format('wal_level is %s; restart the "
    "server after: ALTER SYSTEM SET wal_level = logical;', current_setting('wal_level')) "
    "WHEN current_setting('max_wal_senders')::int < 2 THEN 'max_wal_senders is below 2; restart "
    "the server after: ALTER SYSTEM SET max_wal_senders = 10;' "
    "WHEN current_setting('max_replication_slots')::int < 2 THEN 'max_replication_slots is below "
    "2; restart the server after: ALTER SYSTEM SET max_replication_slots = 10;' "
    "WHEN NOT EXISTS (SELECT FROM pg_roles WHERE rolname = current_user AND (rolreplication OR "
    "rolsuper) OR rolname = 'rds_replication' AND pg_has_role(oid, 'USAGE')) THEN format('the "
    "role may not read the log: ALTER ROLE %I REPLICATION;', current_user) END, "
    "current_setting('max_slot_wal_keep_size') = '-1'";

bool pg_check(struct pg_server *self, bool first, dw_error *err)
{
    PGresult *rows = pg_ask(self, PG_CONTROL, err, FAULT);
    bool ok =
        rows && (PQgetisnull(rows, 0, 0) || fail(err, DW_USAGE, "%s", PQgetvalue(rows, 0, 0)));
    if (ok && first && pg_true(rows, 0, 1))
        self->setup->notice(
            self->setup,
            "max_slot_wal_keep_size is unlimited, so the server keeps all its log while this "
            "store is not synced, until its disk is full; to set a limit: ALTER SYSTEM SET "
            "max_slot_wal_keep_size = '20GB'; SELECT pg_reload_conf();");
    if (ok && first && self->unverified)
        self->setup->notice(self->setup, "the connection is encrypted, but the server is not "
                                         "verified: add sslrootcert=FILE to the URL");
    PQclear(rows);
    return ok;
}

/* Only flushed log is sent, and a commit under synchronous_commit = off is flushed a little later.
 * Taking a transaction id adds an empty commit, which has the server flush all before it, so that
 * the flushed log also does not end within a record. */
static bool await_flush(struct pg_server *self, log_mark written, log_mark *flushed, dw_error *err)
{
    const char *sql = "SELECT pg_current_wal_flush_lsn(), pg_current_xact_id()";
    for (uint64_t end = steady_ms() + FLUSH_WAIT_MS; *flushed < written && steady_ms() < end;) {
        usleep(FLUSH_PAUSE_MICROS);
        PGresult *rows = pg_ask(self, PG_CONTROL, err, sql);
        if (!rows)
            return false;
        *flushed = lsn_parse(PQgetvalue(rows, 0, 0));
        PQclear(rows);
        sql = "SELECT pg_current_wal_flush_lsn()";
    }
    return true;
}

bool pg_probe(struct pg_server *self, struct probe *probe, dw_error *err)
{
    PGresult *rows = pg_ask(self, PG_CONTROL, err,
                            "SELECT pg_current_wal_insert_lsn(), pg_current_wal_flush_lsn(), "
                            "(SELECT greatest(pg_current_wal_lsn() - restart_lsn, 0) "
                            "FROM pg_replication_slots WHERE slot_name = ?)",
                            pg_owns(self, "slot") ? self->setup->slot : "");
    if (!rows)
        return false;
    log_mark written = lsn_parse(PQgetvalue(rows, 0, 0));
    *probe = (struct probe){.end = lsn_parse(PQgetvalue(rows, 0, 1)),
                            .held_bytes = strtoull(PQgetvalue(rows, 0, 2), NULL, 10)};
    PQclear(rows);
    return await_flush(self, written, &probe->end, err) && pg_clock(self, &probe->now, err);
}

bool pg_clock(struct pg_server *self, dw_instant *now, dw_error *err)
{
    PGresult *rows = pg_ask(self, PG_CONTROL, err,
                            "SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::int8");
    if (rows)
        *now = strtoll(PQgetvalue(rows, 0, 0), NULL, 10);
    return pg_done(rows);
}
