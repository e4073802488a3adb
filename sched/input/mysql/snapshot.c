/* A snapshot, and the exact place in the log that it stands at.
 *
 * A transaction is in the log a moment before it can be seen, so asking for the log's end just
 * before or after the snapshot begins loses rows. MariaDB tells a snapshot's own place. On MySQL a
 * second connection locks the tables while the snapshot begins and the end is asked for: no change
 * of them is then between the two states.
 *
 * 1. Writers queue behind that lock, and behind the request for it, for less than a second.
 * 2. The catalog is the same before the snapshot begins, after it has, and after a table is read,
 *    since the catalog itself is not part of a snapshot.
 * 3. A table is locked against DDL only while it is read, and the reading gives way: see watch.h.
 */
#include "input/mysql/server.h"
#include "input/upstream/watch.h"

#include <mysqld_error.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

enum {
    LOCK_WAIT_MS = 400,
    TRIAL_WAIT_MS = 300,
    RETRY_PAUSE_MS = 600,
    PAUSE_STEP_MS = 50,
    TRIES_SECONDS = 60
};

enum attempt { ATTEMPT_FAILED, ATTEMPT_DONE, ATTEMPT_BLOCKED, ATTEMPT_CHANGED };

static void add_table_name(struct buffer *sql, const struct table *table)
{
    add_name(sql, table->name.database);
    buffer_text(sql, ".");
    add_name(sql, table->name.table);
}

/* The server's own limit counts in whole seconds, and for each table anew. */
static bool give_up_if_slow(struct server *self, dw_error *err)
{
    struct pollfd answer = {.fd = self->sockets[ROLE_BRIEF], .events = POLLIN};
    char kill[48];
    snprintf(kill, sizeof kill, "KILL QUERY %lu", mysql_thread_id(self->connections[ROLE_BRIEF]));
    return poll(&answer, 1, LOCK_WAIT_MS) > 0 || run(self, ROLE_CONTROL, err, kill);
}

/* The short wait_timeout ends the lock even if this process is frozen while it holds it. */
static enum attempt lock_tables(struct server *self, const struct catalog *catalog, dw_error *err)
{
    struct buffer sql = {0};
    for (size_t i = 0; i < catalog->count; i++) {
        buffer_text(&sql, i ? ", " : "LOCK TABLES ");
        add_table_name(&sql, catalog->tables[i]);
        buffer_text(&sql, " READ");
    }
    const char *text = buffer_string(&sql);
    bool sent = (!sql.failed || fail_memory(err)) &&
                run(self, ROLE_BRIEF, err, "SET lock_wait_timeout = 1, wait_timeout = 1") &&
                (mysql_send_query(self->connections[ROLE_BRIEF], text, sql.size) == 0 ||
                 fail_server(self, ROLE_BRIEF, err));
    buffer_free(&sql);
    if (!sent || !give_up_if_slow(self, err))
        return ATTEMPT_FAILED;
    if (mysql_read_query_result(self->connections[ROLE_BRIEF]) == 0)
        return ATTEMPT_DONE;
    unsigned error = mysql_errno(self->connections[ROLE_BRIEF]);
    if (error == ER_QUERY_INTERRUPTED || error == ER_LOCK_WAIT_TIMEOUT || error == ER_LOCK_DEADLOCK)
        return ATTEMPT_BLOCKED;
    if (error == ER_NO_SUCH_TABLE)
        return ATTEMPT_CHANGED;
    fail_server(self, ROLE_BRIEF, err);
    explain_denial(self, "SELECT, LOCK TABLES", self->url.database, err);
    return ATTEMPT_FAILED;
}

static bool begin(struct server *self, struct snapshot *snapshot, dw_error *err)
{
    return run(self, ROLE_SNAPSHOT, err, "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY") &&
           read_clock(self, &snapshot->time, err);
}

static enum attempt begin_on_mysql(struct server *self, struct snapshot *snapshot,
                                   struct position *position, dw_error *err)
{
    bool locks = snapshot->catalog.count > 0;
    enum attempt attempt = locks ? lock_tables(self, &snapshot->catalog, err) : ATTEMPT_DONE;
    if (attempt == ATTEMPT_DONE &&
        !(begin(self, snapshot, err) && find_log_end(self, position, err)))
        attempt = ATTEMPT_FAILED;
    dw_error lost; /* only an answer to UNLOCK shows that the lock has held until here */
    if (attempt == ATTEMPT_DONE && locks && !run(self, ROLE_BRIEF, &lost, "UNLOCK TABLES"))
        attempt = ATTEMPT_BLOCKED;
    server_disconnect(self, ROLE_BRIEF);
    return attempt;
}

static bool begin_on_mariadb(struct server *self, struct snapshot *snapshot,
                             struct position *position, dw_error *err)
{
    MYSQL_RES *rows = begin(self, snapshot, err)
                          ? ask(self, ROLE_SNAPSHOT, err, "SHOW STATUS LIKE 'binlog_snapshot_%'")
                          : NULL;
    if (!rows)
        return false;
    for (MYSQL_ROW row; (row = mysql_fetch_row(rows));) {
        if (strcasecmp(row[0], "binlog_snapshot_file") == 0)
            snprintf(position->file, sizeof position->file, "%s", row[1]);
        if (strcasecmp(row[0], "binlog_snapshot_position") == 0)
            position->offset = strtoull(row[1], NULL, 10);
    }
    mysql_free_result(rows);
    return *position->file || fail(err, DW_STORE, "the server does not tell a snapshot's position");
}

/* The server reads its file up to there for this. */
static bool find_mariadb_gtids(struct server *self, struct position *position, dw_error *err)
{
    char offset[24];
    snprintf(offset, sizeof offset, "%llu", (unsigned long long)position->offset);
    struct buffer gtids = {0};
    bool ok =
        ask_value(self, ROLE_SNAPSHOT, &gtids, err, "SELECT BINLOG_GTID_POS(?, ?)", position->file,
                  offset) &&
        (gtids_add_text(&position->gtids, buffer_string(&gtids)) ||
         fail(err, DW_STORE, "cannot read the server's GTIDs, %.200s", buffer_string(&gtids)));
    buffer_free(&gtids);
    return ok;
}

static enum attempt compare_catalog(struct server *self, const struct table_filter *filter,
                                    const struct catalog *before, dw_error *err)
{
    struct catalog after = {0};
    bool ok = read_catalog(self, filter, &after, err), same = after.count == before->count;
    for (size_t i = 0; ok && same && i < after.count; i++)
        same = table_name_compare(&before->tables[i]->name, &after.tables[i]->name) == 0 &&
               table_is_same(before->tables[i], after.tables[i]);
    catalog_clear(&after);
    return !ok ? ATTEMPT_FAILED : same ? ATTEMPT_DONE : ATTEMPT_CHANGED;
}

static enum attempt try_snapshot(struct server *self, const struct table_filter *filter,
                                 struct snapshot *snapshot, struct position *position,
                                 dw_error *err)
{
    catalog_clear(&snapshot->catalog);
    position_free(position);
    if (!read_catalog(self, filter, &snapshot->catalog, err) ||
        !run(self, ROLE_SNAPSHOT, err, "ROLLBACK") ||
        !run(self, ROLE_SNAPSHOT, err, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ"))
        return ATTEMPT_FAILED;
    enum attempt attempt = !self->dialect.mariadb ? begin_on_mysql(self, snapshot, position, err)
                           : begin_on_mariadb(self, snapshot, position, err) ? ATTEMPT_DONE
                                                                             : ATTEMPT_FAILED;
    return attempt == ATTEMPT_DONE ? compare_catalog(self, filter, &snapshot->catalog, err)
                                   : attempt;
}

static enum attempt keep_trying(struct server *self, const struct table_filter *filter,
                                struct snapshot *snapshot, struct position *position, dw_error *err)
{
    uint64_t deadline = steady_ms() + TRIES_SECONDS * 1000;
    for (;;) {
        enum attempt attempt = try_snapshot(self, filter, snapshot, position, err);
        if (attempt <= ATTEMPT_DONE || steady_ms() > deadline)
            return attempt;
        for (int ms = 0; attempt == ATTEMPT_BLOCKED && ms < RETRY_PAUSE_MS && !self->cancelled;
             ms += PAUSE_STEP_MS)
            poll(NULL, 0, PAUSE_STEP_MS);
    }
}

static bool complete_position(struct server *self, struct position *position, dw_error *err)
{
    memcpy(position->server, self->name, sizeof position->server);
    position->anonymous = !self->has_gtids;
    if ((self->dialect.mariadb && !find_mariadb_gtids(self, position, err)) ||
        !find_creation(self, position, err))
        return false;
    position_print(position, &self->snapshot_position);
    return *buffer_string(&self->snapshot_position) || fail_memory(err);
}

bool open_snapshot(struct server *self, const struct table_filter *filter,
                   struct snapshot *snapshot, dw_error *err)
{
    struct position position = {0};
    enum attempt attempt = keep_trying(self, filter, snapshot, &position, err);
    if (attempt == ATTEMPT_BLOCKED)
        fail(err, DW_STORE,
             "for %d s the tables could not be locked for a moment, which a snapshot needs: a "
             "transaction that has written to one stays open, or is prepared (see XA RECOVER)",
             TRIES_SECONDS);
    if (attempt == ATTEMPT_CHANGED)
        fail(err, DW_STORE, "for %d s DDL has kept changing the tables", TRIES_SECONDS);
    bool ok = attempt == ATTEMPT_DONE && complete_position(self, &position, err) &&
              run(self, ROLE_SNAPSHOT, err, "SAVEPOINT unread");
    snapshot->mark = mark_of(position.file, position.offset);
    snapshot->position = buffer_string(&self->snapshot_position);
    position_free(&position);
    if (!ok)
        server_disconnect(self, ROLE_SNAPSHOT);
    return ok;
}

/* ---- Giving way ---- */

/* It has ROLE_WATCH and ROLE_CONTROL, and touches nothing else of the link. */
struct mysql_watch {
    struct watch watch;
    const struct server *server;
    unsigned long reader; /* the id of the snapshot's session */
    struct buffer trial;  /* a SELECT of no row from the table */
};

/* False if the connection has failed. */
static bool find_wait(MYSQL *control, unsigned long session, bool *waits)
{
    char sql[128];
    snprintf(sql, sizeof sql,
             "SELECT 1 FROM information_schema.processlist "
             "WHERE id = %lu AND state LIKE 'Waiting for table%%'",
             session);
    MYSQL_RES *rows = mysql_query(control, sql) == 0 ? mysql_store_result(control) : NULL;
    *waits = rows && mysql_num_rows(rows);
    mysql_free_result(rows);
    return mysql_errno(control) == 0;
}

/* The account sees only its own sessions, but a new SELECT queues behind whatever waits. */
static bool give_way(struct watch *watch)
{
    const struct mysql_watch *self = OWNER_OF(watch, struct mysql_watch, watch);
    MYSQL *trial = self->server->connections[ROLE_WATCH];
    MYSQL *control = self->server->connections[ROLE_CONTROL];
    struct pollfd answer = {.fd = self->server->sockets[ROLE_WATCH], .events = POLLIN};
    bool waits = false;
    if (mysql_send_query(trial, (const char *)self->trial.data, self->trial.size) != 0)
        return false;
    while (!waits && poll(&answer, 1, TRIAL_WAIT_MS) <= 0) {
        if (!find_wait(control, mysql_thread_id(trial), &waits))
            return false;
    }
    if (!waits) {
        if (mysql_read_query_result(trial) == 0)
            mysql_free_result(mysql_store_result(trial));
        return false;
    }
    char kill[48];
    snprintf(kill, sizeof kill, "KILL CONNECTION %lu", self->reader);
    return mysql_query(control, kill) == 0;
}

/* NOW() keeps the trial out of the query cache. */
static bool begin_watch(struct server *self, const struct table *table, struct mysql_watch *guard,
                        dw_error *err)
{
    buffer_text(&guard->trial, "SELECT NOW() FROM ");
    add_table_name(&guard->trial, table);
    buffer_text(&guard->trial, " LIMIT 0");
    guard->reader = mysql_thread_id(self->connections[ROLE_SNAPSHOT]);
    return (!guard->trial.failed || fail_memory(err)) && server_connection(self, ROLE_WATCH, err) &&
           server_connection(self, ROLE_CONTROL, err) && watch_start(&guard->watch, err);
}

/* ---- Reading a table ---- */

struct scanned_column {
    struct column column;
    struct buffer room;
};

/* SELECT * would leave out invisible columns, which the log has. */
static MYSQL_RES *select_rows(struct server *self, const struct table *table,
                              struct scanned_column *columns, dw_error *err)
{
    struct buffer sql = {0};
    for (size_t i = 0; i < table->column_count; i++) {
        column_from_catalog(&columns[i].column, table->columns[i].sql_type);
        buffer_text(&sql, i ? ", " : "SELECT ");
        add_name(&sql, table->columns[i].name);
        buffer_text(&sql, column_selection(&columns[i].column));
    }
    buffer_text(&sql, " FROM ");
    add_table_name(&sql, table);
    MYSQL *mysql = self->connections[ROLE_SNAPSHOT];
    const char *text = buffer_string(&sql);
    MYSQL_RES *rows = NULL;
    if (sql.failed)
        fail_memory(err);
    else if (mysql_real_query(mysql, text, sql.size) || !(rows = mysql_use_result(mysql)))
        fail_server(self, ROLE_SNAPSHOT, err);
    buffer_free(&sql);
    return rows;
}

static bool parse_row(MYSQL_RES *rows, MYSQL_ROW row, struct scanned_column *columns,
                      dw_value *values, dw_error *err)
{
    const unsigned long *sizes = mysql_fetch_lengths(rows);
    for (size_t i = 0, count = mysql_num_fields(rows); i < count; i++) {
        values[i] = (dw_value){.type = DW_NULL};
        if (row[i])
            column_parse(&columns[i].column, span_of(row[i], sizes[i]), &columns[i].room,
                         &values[i]);
        if (columns[i].room.failed)
            return fail_memory(err);
    }
    return true;
}

static bool fail_waited_for(struct server *self, const struct table *table, dw_error *err)
{
    self->link.overtaken = true;
    return fail(err, DW_STORE,
                "the reading of %s.%s gave way to DDL, a lock, or a write to a table that is not "
                "InnoDB: try again",
                table->name.database, table->name.table);
}

/* An error can also come in place of a row, and then looks like the end. */
static bool deliver_rows(struct server *self, const struct table *table, row_taker *taker,
                         void *context, dw_error *err)
{
    struct scanned_column *columns = calloc(table->column_count, sizeof *columns);
    dw_value *values = calloc(table->column_count, sizeof *values);
    MYSQL_RES *rows = columns && values ? select_rows(self, table, columns, err) : NULL;
    if (!columns || !values)
        fail_memory(err);
    struct mysql_watch guard = {.watch.give_way = give_way, .server = self};
    bool watched = rows && begin_watch(self, table, &guard, err), ok = watched;
    for (MYSQL_ROW row; ok && (row = mysql_fetch_row(rows));)
        ok = parse_row(rows, row, columns, values, err) && taker(context, values);
    if (watched)
        watch_stop(&guard.watch);
    buffer_free(&guard.trial);
    if (guard.watch.gave_way)
        ok = fail_waited_for(self, table, err);
    ok = ok &&
         (!mysql_errno(self->connections[ROLE_SNAPSHOT]) || fail_server(self, ROLE_SNAPSHOT, err));
    if (!ok) /* or freeing the rows would read them all */
        shutdown(self->sockets[ROLE_SNAPSHOT], SHUT_RDWR);
    mysql_free_result(rows);
    for (size_t i = 0; columns && i < table->column_count; i++)
        buffer_free(&columns[i].room);
    free(columns);
    free(values);
    return ok;
}

static bool fail_overtaken(struct server *self, const struct table *table, dw_error *err)
{
    self->link.overtaken = true;
    return fail(err, DW_STORE, "DDL has changed %s.%s since the snapshot began: try again",
                table->name.database, table->name.table);
}

/* A table cannot be altered from its SELECT until the rollback, which lets go of it. */
bool scan_snapshot(struct server *self, const struct table *table, row_taker *taker, void *context,
                   dw_error *err)
{
    self->error = 0;
    if (!deliver_rows(self, table, taker, context, err)) {
        if (self->error == ER_TABLE_DEF_CHANGED || self->error == ER_NO_SUCH_TABLE ||
            self->error == ER_BAD_FIELD_ERROR)
            return fail_overtaken(self, table, err);
        return explain_denial(self, "SELECT", table->name.database, err);
    }
    struct catalog after = {0};
    bool ok = describe_table(self, &table->name, &after, err) &&
              ((after.count && table_is_same(table, after.tables[0])) ||
               fail_overtaken(self, table, err));
    catalog_clear(&after);
    return ok && run(self, ROLE_SNAPSHOT, err, "ROLLBACK TO SAVEPOINT unread");
}
