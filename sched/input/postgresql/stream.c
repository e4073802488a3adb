/* The replication connection: its start, its keepalives, and what the server is told. */
#include "input/postgresql/server.h"
#include "input/postgresql/value.h"

#include <stdio.h>

/* The slot or the publication is gone; the slot is invalid; a file of the log is gone. */
static const char *const GAPS[] = {"42704", "55000", "58P01"};

enum {
    DATA_HEADER_BYTES = 1 + 8 + 8 + 8, /* 'w', two places in the log, and the server's clock */
    MESSAGES_AT_ONCE = 256,
    PING_MS = 5000,
    SILENCE_MS = 60000,
    GOODBYE_MS = 1000
};

static bool note_gap(struct pg_server *self)
{
    for (size_t i = 0; i < sizeof GAPS / sizeof *GAPS; i++)
        self->link.gap |= pg_failed_with(self, PG_STREAM, GAPS[i]);
    return false;
}

/* ---- Telling the server ---- */

/* `stored` is the place before which the server may drop its log, or 0 to say nothing of that. */
static bool queue_status(struct pg_server *self, log_mark stored, bool wants_reply)
{
    uint64_t places[] = {htobe64(self->heard > stored ? self->heard : stored), htobe64(stored), 0,
                         htobe64((uint64_t)(wall_clock() - PG_EPOCH))};
    char message[1 + sizeof places + 1] = {'r'};
    memcpy(message + 1, places, sizeof places);
    message[sizeof message - 1] = (char)wants_reply;
    return PQputCopyData(self->connections[PG_STREAM], message, sizeof message) == 1;
}

/* A stored place is taken back in the same write. While the last status has none, the server cannot
 * take this reader for a synchronous standby, whom commits wait for, and its shutdown does not wait
 * for the store's next commit. */
static bool send_status(struct pg_server *self, log_mark stored, bool wants_reply, dw_error *err)
{
    return ((!stored || queue_status(self, stored, false)) && queue_status(self, 0, wants_reply) &&
            PQflush(self->connections[PG_STREAM]) == 0) ||
           pg_fail(self, PG_STREAM, NULL, err);
}

bool pg_acknowledge(struct pg_server *self, log_mark stored, dw_error *err)
{
    return send_status(self, stored, false, err);
}

/* ---- Starting and stopping ---- */

/* Once the server has answered the end of the stream, it has read the last status. */
void pg_stop(struct pg_server *self)
{
    PGconn *connection = self->connections[PG_STREAM];
    bool open = self->streaming && PQputCopyEnd(connection, NULL) == 1 && PQflush(connection) == 0;
    for (uint64_t end = steady_ms() + GOODBYE_MS; open && steady_ms() < end;) {
        char *message = NULL;
        int size = PQgetCopyData(connection, &message, true);
        PQfreemem(message);
        open = size > 0 || (size == 0 && pg_wait(self, PG_STREAM, &(dw_error){0}));
    }
    pg_disconnect(self, PG_STREAM);
    pgoutput_free(&self->log);
    PQfreemem(self->waiting);
    self->waiting = NULL;
    self->streaming = false;
}

bool pg_start(struct pg_server *self, const char *position, struct sink *sink, dw_error *err)
{
    char lsn[LSN_TEXT_BYTES];
    pg_stop(self);
    if (!pg_check_slot(self, position, &self->passed, err))
        return false;
    self->log = (struct pgoutput){sink, self->link.database, .delivered = self->passed};
    self->heard = self->silent_ms = 0;
    self->streaming = pg_run(self, PG_STREAM, err,
                             "START_REPLICATION SLOT # LOGICAL @ (proto_version '1', "
                             "publication_names ?)",
                             self->setup->slot, lsn_format(self->passed, lsn), self->setup->slot);
    return self->streaming || note_gap(self);
}

/* ---- Reading ---- */

static void pass(struct pg_server *self, log_mark mark)
{
    self->passed = mark > self->passed ? mark : self->passed;
}

/* It says how far the server has read its log, also where that has nothing for the store. */
static bool read_keepalive(struct pg_server *self, struct cursor *in, dw_error *err)
{
    self->heard = take_network(in, 8);
    take(in, 8); /* the server's clock */
    if (!self->log.in_transaction)
        pass(self, self->heard);
    return !take_network(in, 1) || send_status(self, 0, false, err);
}

/* Takes the message that is waiting, unless it begins a transaction that ends after the goal. */
static bool read_waiting(struct pg_server *self, log_mark goal, bool *has_data, dw_error *err)
{
    struct cursor in = cursor_of(span_of(self->waiting, self->waiting_size));
    uint64_t kind = take_network(&in, 1);
    bool ok = true;
    if (kind == 'k') {
        ok = read_keepalive(self, &in, err);
    } else {
        take(&in, DATA_HEADER_BYTES - 1);
        struct span data = take_all(&in);
        if (pgoutput_commit_ahead(data) >= goal) {
            pass(self, goal);
            return true;
        }
        ok = pgoutput_read(&self->log, (uint8_t *)data.data, kind == 'w' ? data.size : 0, err);
        self->link.gap = self->log.unreadable;
        pass(self, self->log.delivered);
        *has_data = true;
    }
    PQfreemem(self->waiting);
    self->waiting = NULL;
    return ok;
}

/* A server that sifts a large transaction answers nothing meanwhile. One that waits for us does. */
static bool check_silence(struct pg_server *self, dw_error *err)
{
    char sender[16];
    snprintf(sender, sizeof sender, "%d", PQbackendPID(self->connections[PG_STREAM]));
    PGresult *rows = pg_ask(self, PG_CONTROL, err,
                            "SELECT FROM pg_stat_activity WHERE pid = ? "
                            "AND wait_event_type IS DISTINCT FROM 'Client'",
                            sender);
    bool busy = PQntuples(rows) == 1;
    self->silent_ms = 0;
    return pg_done(rows) && (busy || fail(err, DW_STORE, "the log has been silent for %d seconds",
                                          SILENCE_MS / 1000));
}

static bool note_idle(struct pg_server *self, log_mark goal, dw_error *err)
{
    self->silent_ms += PG_WAIT_MS;
    if (self->silent_ms >= SILENCE_MS)
        return check_silence(self, err);
    bool pings = self->silent_ms % PING_MS == 0 ||
                 (goal != MARK_NEVER && self->silent_ms == 2 * (uint64_t)PG_WAIT_MS);
    return !pings || send_status(self, 0, true, err);
}

/* Leaves a message waiting, if a whole one has come. */
static bool receive(struct pg_server *self, dw_error *err)
{
    int size = PQgetCopyData(self->connections[PG_STREAM], &self->waiting, true);
    if (size > 0) {
        self->waiting_size = (size_t)size;
        self->silent_ms = 0;
    }
    if (size >= 0)
        return true;
    self->streaming = false;
    if (pg_done(pg_result(self, PG_STREAM, err)))
        return fail(err, DW_STORE, "the server ended the stream");
    return note_gap(self);
}

enum stream pg_read(struct pg_server *self, log_mark goal, dw_error *err)
{
    bool has_data = false;
    uint64_t idle_at = 0;
    for (size_t count = 0;; count++) {
        if (!self->log.in_transaction && self->passed >= goal)
            return STREAM_AT_GOAL;
        if (has_data && (!self->log.in_transaction || count >= MESSAGES_AT_ONCE))
            return STREAM_MORE;
        if (!self->waiting && !receive(self, err))
            return STREAM_FAILED;
        if (self->waiting) {
            if (!read_waiting(self, goal, &has_data, err))
                return STREAM_FAILED;
            continue;
        }
        if (has_data)
            return STREAM_MORE;
        if (idle_at && steady_ms() >= idle_at)
            return note_idle(self, goal, err) ? STREAM_IDLE : STREAM_FAILED;
        idle_at = idle_at ? idle_at : steady_ms() + PG_WAIT_MS;
        if (!pg_wait(self, PG_STREAM, err))
            return STREAM_FAILED;
    }
}
