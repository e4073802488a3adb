/* What the files behind binlog.h share. */
#ifndef MYSQL_EVENT_H
#define MYSQL_EVENT_H

#include "input/mysql/binlog.h"

enum event_type {
    EVENT_QUERY = 2,
    EVENT_STOP = 3,
    EVENT_ROTATE = 4,
    EVENT_INTVAR = 5,
    EVENT_APPEND_BLOCK = 9,
    EVENT_DELETE_FILE = 11,
    EVENT_RAND = 13,
    EVENT_USER_VAR = 14,
    EVENT_FORMAT_DESCRIPTION = 15,
    EVENT_XID = 16,
    EVENT_BEGIN_LOAD_QUERY = 17,
    EVENT_EXECUTE_LOAD_QUERY = 18,
    EVENT_TABLE_MAP = 19,
    EVENT_ROWS_V1 = 23, /* each kind of rows event is three: insert, update, delete */
    EVENT_INCIDENT = 26,
    EVENT_HEARTBEAT = 27,
    EVENT_ROWS_QUERY = 29,
    EVENT_ROWS = 30,
    EVENT_GTID = 33,
    EVENT_ANONYMOUS_GTID = 34,
    EVENT_PREVIOUS_GTIDS = 35,
    EVENT_TRANSACTION_CONTEXT = 36,
    EVENT_VIEW_CHANGE = 37,
    EVENT_XA_PREPARE = 38,
    EVENT_PARTIAL_UPDATE_ROWS = 39,
    EVENT_TRANSACTION_PAYLOAD = 40,
    EVENT_TAGGED_GTID = 42,
    /* MariaDB's own */
    EVENT_ANNOTATE_ROWS = 160,
    EVENT_CHECKPOINT = 161,
    EVENT_MARIADB_GTID = 162,
    EVENT_GTID_LIST = 163,
    EVENT_START_ENCRYPTION = 164,
    EVENT_COMPRESSED_QUERY = 165,
    EVENT_COMPRESSED_ROWS_V1 = 166,
    EVENT_COMPRESSED_ROWS = 169
};

struct event {
    uint32_t seconds; /* when its statement began, in Unix time */
    enum event_type type;
    uint32_t server, size;
    uint32_t end; /* the low bits of the offset after it; 0 if the server does not say */
    uint16_t flags;
    struct cursor body; /* without the checksum */
};

/* Each sets `gap` and fails. */
bool event_stop(struct binlog *log, const struct event *event, const char *why, dw_error *err);
bool event_malformed(struct binlog *log, const struct event *event, dw_error *err);

/* The time of the commit that this event stands for. */
dw_instant group_time(const struct binlog *log, const struct event *event);

/* Call it after the sink has taken the group's end. */
bool group_end(struct binlog *log, dw_error *err);

/* In query.c: events that hold SQL, or an XA transaction's name. */
bool take_query(struct binlog *log, struct event *event, dw_error *err);
bool take_xa_prepare(struct binlog *log, struct event *event, dw_error *err);

/* In mapped.c: the tables that TABLE_MAP events have named, and their rows. */
bool take_table_map(struct binlog *log, struct event *event, dw_error *err);
bool is_rows_event(enum event_type type);
bool take_rows(struct binlog *log, struct event *event, dw_error *err);
void forget_tables(struct binlog *log);

#endif
