/* Asking the server for its log, and handing each event to the decoder.
 *
 * A position is resumed by its file and offset if this server wrote that file and still has it.
 * Otherwise it is resumed by its GTIDs, if the server has every one of them. All else is a gap. */
#include "input/mysql/server.h"

#include <mysqld_error.h>
#include <stdlib.h>

enum { COMMAND_DUMP = 18, COMMAND_DUMP_GTIDS = 30, FIRST_OFFSET = 4 };

/* A client that names a checksum is sent events as they are in the file. With NONE, the ROTATE that
 * comes before the first file's head has no checksum. Heartbeats are in nanoseconds. */
static const char REPLICA_SESSION[] =
    "SET @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE', "
    "@master_heartbeat_period = 100000000, @source_heartbeat_period = 100000000, "
    "@mariadb_slave_capability = 4";

/* The server evicts a replica when another comes with its id. People choose low ones. */
static void add_replica_id(struct buffer *body)
{
    uint32_t id;
    arc4random_buf(&id, sizeof id);
    buffer_number(body, id | UINT32_C(1) << 31, 4);
}

/* libmariadb has no documented call that sends a command as it is. The tests pin this one. */
static bool send_command(struct server *self, enum role role, int command, struct buffer *body,
                         dw_error *err)
{
    bool ok = (!body->failed || fail_memory(err)) && run(self, role, err, REPLICA_SESSION);
    MYSQL *mysql = self->connections[role];
    ok = ok && (mysql->methods->db_command(mysql, (enum enum_server_command)command,
                                           (const char *)body->data, body->size, true, NULL) == 0 ||
                fail_server(self, role, err));
    buffer_free(body);
    return ok;
}

/* With no file, the server starts at its oldest; or at the GTIDs that a MariaDB session has set. */
static bool request_file(struct server *self, enum role role, const char *file, uint64_t offset,
                         dw_error *err)
{
    struct buffer body = {0};
    buffer_number(&body, offset, 4);
    buffer_number(&body, 0, 2);
    add_replica_id(&body);
    buffer_text(&body, file);
    return send_command(self, role, COMMAND_DUMP, &body, err);
}

static bool request_mysql_gtids(struct server *self, const struct gtid_set *gtids, dw_error *err)
{
    enum { THROUGH_GTIDS = 4 };
    struct buffer body = {0}, set = {0};
    gtids_encode(gtids, &set);
    buffer_number(&body, THROUGH_GTIDS, 2);
    add_replica_id(&body);
    buffer_number(&body, 0, 4); /* the size of a file's name */
    buffer_number(&body, FIRST_OFFSET, 8);
    buffer_number(&body, set.size, 4);
    buffer_add(&body, buffer_span(&set));
    body.failed |= set.failed;
    buffer_free(&set);
    return send_command(self, ROLE_STREAM, COMMAND_DUMP_GTIDS, &body, err);
}

/* The event lives until the connection's next read. */
static bool receive(struct server *self, enum role role, struct span *event, dw_error *err)
{
    MYSQL *mysql = self->connections[role];
    unsigned long size = mysql_net_read_packet(mysql);
    if (size != packet_error && size > 0 && mysql->net.read_pos[0] == 0) {
        *event = span_of(mysql->net.read_pos + 1, size - 1);
        return true;
    }
    fail_server(self, role, err);
    self->link.gap = role == ROLE_STREAM && self->error == ER_MASTER_FATAL_ERROR_READING_BINLOG;
    return explain_denial(self, "REPLICATION SLAVE", NULL, err);
}

bool find_creation(struct server *self, struct position *position, dw_error *err)
{
    struct binlog head = {0}; /* a ROTATE and the format's description, which need no sink */
    bool ok = request_file(self, ROLE_BRIEF, position->file, FIRST_OFFSET, err);
    for (int events = 0; ok && events < 2; events++) {
        struct span event = {0};
        ok = receive(self, ROLE_BRIEF, &event, err) &&
             (binlog_is_beyond(&head, event, 0) || binlog_take(&head, event, err));
    }
    position->created = head.position.created;
    binlog_free(&head);
    server_disconnect(self, ROLE_BRIEF);
    return ok;
}

/* ---- Resuming ---- */

static bool fail_gap(struct server *self, const char *why, dw_error *err)
{
    const struct position *position = &self->log.position;
    self->link.gap = true;
    return fail(err, DW_STORE, "the log cannot be continued from %s:%llu: %s",
                *position->file ? position->file : "GTIDs", (unsigned long long)position->offset,
                why);
}

enum whereabouts { FILE_KEPT, FILE_PURGED, FILE_NEVER_WRITTEN };

static bool find_file(struct server *self, const char *file, enum whereabouts *found, dw_error *err)
{
    MYSQL_RES *rows = ask(self, ROLE_CONTROL, err, "SHOW BINARY LOGS");
    if (!rows)
        return explain_denial(self, "REPLICATION CLIENT", NULL, err);
    MYSQL_ROW row = mysql_fetch_row(rows);
    *found = row && mark_of(row[0], 0) > mark_of(file, 0) ? FILE_PURGED : FILE_NEVER_WRITTEN;
    for (; row; row = mysql_fetch_row(rows))
        *found = strcmp(row[0], file) == 0 ? FILE_KEPT : *found;
    mysql_free_result(rows);
    return true;
}

/* MariaDB passes over a domain that it has never heard of. It checks the rest itself. */
static bool knows_domains(const struct gtid_set *wanted, const char *text)
{
    struct gtid_set known = {0};
    size_t matches = 0;
    gtids_add_text(&known, text);
    for (size_t i = 0; i < wanted->count; i++) {
        for (size_t j = 0; j < known.count; j++)
            matches +=
                !wanted->ranges[i].first && wanted->ranges[i].domain == known.ranges[j].domain;
    }
    free(known.ranges);
    return matches == wanted->count;
}

/* MySQL would send a stranger all that it has. */
static bool check_gtids(struct server *self, const char *gtids, dw_error *err)
{
    const struct gtid_set *wanted = &self->log.position.gtids;
    struct buffer answer = {0};
    bool ok = true, has_all = false;
    if (self->dialect.mariadb) {
        ok = ask_value(self, ROLE_CONTROL, &answer, err,
                       "SELECT CONCAT(@@gtid_slave_pos, ',', @@gtid_binlog_pos)");
        has_all = knows_domains(wanted, buffer_string(&answer));
    } else if (wanted->ranges[0].first) {
        ok = ask_value(self, ROLE_CONTROL, &answer, err,
                       "SELECT GTID_SUBSET(?, @@global.gtid_executed)", gtids);
        has_all = *buffer_string(&answer) == '1';
    }
    buffer_free(&answer);
    return ok && (has_all || fail_gap(self,
                                      "this server lacks transactions that the store has, so it is "
                                      "another one, or a replica that is behind",
                                      err));
}

static bool resume_by_gtids(struct server *self, dw_error *err)
{
    struct position *position = &self->log.position, end = {0};
    struct buffer text = {0};
    gtids_print(&position->gtids, &text);
    const char *gtids = buffer_string(&text);
    bool ok = (*gtids || fail_memory(err)) && check_gtids(self, gtids, err) &&
              find_log_end(self, &end, err);
    self->log.by_gtids_to = mark_of(end.file, end.offset);
    position_free(&end);
    position->file[0] = '\0';
    position->offset = position->created = 0;
    if (self->dialect.mariadb)
        ok = ok &&
             run(self, ROLE_STREAM, err,
                 "SET @slave_connect_state = ?, @slave_gtid_strict_mode = 1", gtids) &&
             request_file(self, ROLE_STREAM, "", FIRST_OFFSET, err);
    else
        ok = ok && request_mysql_gtids(self, &position->gtids, err);
    buffer_free(&text);
    return ok;
}

/* The command has only 32 bits for the offset. A file passes that by one huge transaction. */
static bool resume_by_file(struct server *self, dw_error *err)
{
    const struct position *position = &self->log.position;
    self->log.delivered = mark_of(position->file, position->offset);
    self->log.skip_to = position->offset > UINT32_MAX ? self->log.delivered : 0;
    return request_file(self, ROLE_STREAM, position->file,
                        self->log.skip_to ? FIRST_OFFSET : position->offset, err);
}

static bool resume(struct server *self, dw_error *err)
{
    const struct position *position = &self->log.position;
    bool same_server = *position->file && strcmp(position->server, self->name) == 0;
    enum whereabouts found = FILE_PURGED;
    if (same_server && !find_file(self, position->file, &found, err))
        return false;
    if (found == FILE_KEPT)
        return resume_by_file(self, err);
    if (found == FILE_NEVER_WRITTEN)
        return fail_gap(self, "the server has not written that file, so its log was reset", err);
    if (position->anonymous || !position->gtids.count || !self->has_gtids)
        return fail_gap(self,
                        same_server ? "the server has purged that file"
                                    : "this is another server, and there are no GTIDs to go by",
                        err);
    return resume_by_gtids(self, err);
}

bool start_stream(struct server *self, const char *position, struct sink *sink, dw_error *err)
{
    struct binlog *log = &self->log;
    server_disconnect(self, ROLE_STREAM);
    binlog_free(log);
    self->waiting = span_of(NULL, 0);
    log->sink = sink;
    log->dialect = &self->dialect;
    if (position && !position_parse(&log->position, position))
        return fail_gap(self, "the stored position is not one of MySQL or MariaDB", err);
    bool ok = position ? resume(self, err) : request_file(self, ROLE_STREAM, "", FIRST_OFFSET, err);
    if (ok)
        memcpy(log->position.server, self->name, sizeof self->name);
    return ok;
}

/* ---- Reading ---- */

static log_mark stream_mark(const struct binlog *log)
{
    return mark_of(log->position.file, log->position.offset);
}

/* Before a file's head is read, the server has not yet agreed to the position. */
static bool is_at(const struct binlog *log, log_mark goal)
{
    return !log->group.open && log->began && stream_mark(log) >= goal;
}

enum stream read_stream(struct server *self, log_mark goal, dw_error *err)
{
    struct binlog *log = &self->log;
    if (goal != MARK_NEVER && is_at(log, goal))
        return STREAM_AT_GOAL;
    if (!self->waiting.data && !receive(self, ROLE_STREAM, &self->waiting, err))
        return STREAM_FAILED;
    struct span event = self->waiting;
    if (!log->group.open && binlog_is_beyond(log, event, goal))
        return STREAM_AT_GOAL;
    self->waiting = span_of(NULL, 0);
    if (binlog_take(log, event, err))
        return binlog_is_heartbeat(event) ? STREAM_IDLE : STREAM_MORE;
    self->link.gap |= log->gap;
    return STREAM_FAILED;
}

const char *stream_position(struct server *self)
{
    struct position position = self->log.position;
    if (stream_mark(&self->log) < self->log.by_gtids_to) {
        position.file[0] = '\0';
        position.offset = position.created = 0;
    }
    position_print(&position, &self->position_text);
    const char *text = buffer_string(&self->position_text);
    return *text ? text : NULL;
}
