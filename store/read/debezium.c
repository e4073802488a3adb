/* Debezium and Flink CDC: {"before":{...},"after":{...},"source":{...},"op":"u","ts_ms":...}, bare
 * or as "payload" beside "schema". */
#include <ctype.h>

#include "read/format.h"

enum { BEFORE, AFTER, SOURCE, OP, TS_MS, SCHEMA, PAYLOAD, STATUS, FLAT_OP, FLAT_DELETED, MEMBERS };

static const struct bytes members[MEMBERS] = {
    NAME("before"), NAME("after"),   NAME("source"), NAME("op"),   NAME("ts_ms"),
    NAME("schema"), NAME("payload"), NAME("status"), NAME("__op"), NAME("__deleted"),
};

enum {
    SOURCE_TS_MS,
    DB,
    TABLE,
    FILE_NAME,
    POS,
    ROW,
    SERVER_ID,
    SOURCE_SCHEMA,
    LSN,
    TX_ID,
    CHANGE_LSN,
    SCN,
    SOURCE_MEMBERS
};

static const struct bytes source_members[SOURCE_MEMBERS] = {
    NAME("ts_ms"),     NAME("db"),     NAME("table"), NAME("file"), NAME("pos"),        NAME("row"),
    NAME("server_id"), NAME("schema"), NAME("lsn"),   NAME("txId"), NAME("change_lsn"), NAME("scn"),
};

static const struct {
    const char *name;
    enum op op;
} ops[] = {
    {"r", OP_INSERT}, {"c", OP_INSERT},   {"u", OP_UPDATE},
    {"d", OP_DELETE}, {"t", OP_TRUNCATE}, {"m", OP_IGNORED},
};

/* A heartbeat, a change of schema (Flink CDC's is a `historyRecord`), or the start or end of a
 * transaction. */
static bool is_notice(const struct json *payload, struct json *const *found)
{
    if (found[SOURCE])
        return json_member(payload, "ddl") || json_member(payload, "tableChanges") ||
               json_member(payload, "historyRecord");
    if (found[TS_MS] && payload->span == 2)
        return true;
    return found[STATUS] && json_member(payload, "event_count");
}

/* MySQL. Flink CDC's snapshot rows have the file "", and so no position. In a compressed
 * transaction all events have one `pos`, and `row` starts again for each. */
static void read_binlog_position(struct event *event, struct json *const *source)
{
    uint64_t row = 0;
    struct position *position = &event->position;
    if (!event_binlog(event, source[FILE_NAME]->text, source[SERVER_ID]))
        return;
    if (!node_count(source[POS], &position->offset)) {
        event->doubt = source[POS] ? DOUBT_NO_OFFSET : DOUBT_NONE;
        *position = (struct position){0};
        return;
    }
    position->known = event->row_restarts = true;
    event->numbered = node_count(source[ROW], &row) && row < ROW_LAST;
    position->row = event->numbered ? (uint32_t)row : 0;
}

/* SQL Server's `00000030:00000100:0001`: a virtual log file, a block and a slot, in hex. */
static bool read_change_lsn(struct bytes text, struct position *position)
{
    uint64_t parts[3] = {0};
    size_t part = 0;
    for (size_t i = 0; i < text.size; i++) {
        int byte = text.data[i] | 0x20;
        if (byte == ':' && part < 2)
            part++;
        else if (isxdigit(byte) && parts[part] <= UINT32_MAX >> 4)
            parts[part] = parts[part] << 4 | (unsigned)(byte > '9' ? byte - 'a' + 10 : byte - '0');
        else
            return false;
    }
    if (part == 2)
        *position = (struct position){true, (uint32_t)parts[0], parts[1] << 32 | parts[2], 0};
    return part == 2;
}

static void read_place(struct event *event, struct json *const *source)
{
    struct position *position = &event->position;
    uint64_t number = 0;
    bool is_unique = false; /* no key changes twice at the position */
    if (source[FILE_NAME]) {
        read_binlog_position(event, source);
    } else if (node_count(source[LSN], &number) && number) { /* PostgreSQL */
        *position = (struct position){.known = true, .offset = number};
        event->log.file = number >> 32; /* the part of an LSN before its slash */
        is_unique = event->numbered = true;
    } else if (source[CHANGE_LSN] && read_change_lsn(source[CHANGE_LSN]->text, position)) {
        is_unique = event->position_is_salt = true;
    } else if (node_count(source[SCN], &number) && number) { /* Oracle */
        *position = (struct position){.known = true, .offset = number};
        event->position_is_salt = event->row_restarts = true;
    }
    /* A snapshot's position is not stored, and so could not be taken off its identity again. Its
     * rows are salted with an empty one, or an insert of the same row would pass for a replay. */
    if (event->reading && (event->position_is_salt || !position->known)) {
        *position = (struct position){0};
        event->position_is_salt = true;
    }
    event->in_transaction = node_count(source[TX_ID], &event->transaction);
    event->may_flip = !is_unique && !event->reading;
    event->splits_key_change = position->known && !event->reading;
}

static void read_source(struct decoding *decoding, struct json *const *found)
{
    struct json *source[SOURCE_MEMBERS] = {0};
    pick_members(found[SOURCE], source_members, SOURCE_MEMBERS, source);
    event_names(decoding, source[DB], source[TABLE]);
    if (node_is(source[SOURCE_SCHEMA], JSON_STRING))
        decoding->event.schema = source[SOURCE_SCHEMA]->text;
    bool snapshot = source[SOURCE_TS_MS] && bytes_are(source[SOURCE_TS_MS]->text, "0");
    event_time(decoding, snapshot ? found[TS_MS] : source[SOURCE_TS_MS], 1000,
               "\"ts_ms\" is missing, or is no time in milliseconds");
    read_place(&decoding->event, source);
}

static bool read_rows(struct decoding *decoding, const struct json *schema,
                      struct json *const *found)
{
    struct event *event = &decoding->event;
    struct json *data = found[event->op == OP_DELETE ? BEFORE : AFTER];
    if (!node_is(data, JSON_OBJECT))
        return reject(decoding,
                      event->op == OP_DELETE
                          ? "the delete has no \"before\": see the table's REPLICA IDENTITY"
                          : "\"after\" is missing, or is not an object");
    debezium_explain(decoding, schema, data);
    event->data = data;
    if (event->op == OP_UPDATE && node_is(found[BEFORE], JSON_OBJECT)) {
        debezium_explain(decoding, schema, found[BEFORE]);
        event->old = found[BEFORE];
    }
    return true;
}

static bool read_payload(struct decoding *decoding, const struct json *schema,
                         const struct json *payload, struct json *const *found)
{
    struct event *event = &decoding->event;
    if (!found[OP] && is_notice(payload, found)) {
        event->op = OP_IGNORED;
        return true;
    }
    if (!found[OP] && (found[FLAT_OP] || found[FLAT_DELETED]))
        return reject(decoding, "a flattened Debezium event: turn off ExtractNewRecordState");
    if (!found[OP] || !(found[SOURCE] || found[AFTER] || found[BEFORE]))
        return false;
    size_t op = 0;
    while (op < COUNT_OF(ops) && !bytes_are(found[OP]->text, ops[op].name))
        op++;
    if (op == COUNT_OF(ops))
        return reject(decoding, "Debezium's \"op\" is not r, c, u, d, t or m");
    event->op = ops[op].op;
    event->reading = bytes_are(found[OP]->text, "r");
    if (event->op == OP_IGNORED)
        return true;
    if (!node_is(found[SOURCE], JSON_OBJECT))
        return reject(decoding, "the event has no \"source\" to name its table and its time");
    read_source(decoding, found);
    return event->op == OP_TRUNCATE || read_rows(decoding, schema, found);
}

bool debezium_read(struct decoding *decoding, struct json *root)
{
    struct json *outer[MEMBERS] = {0}, *inner[MEMBERS] = {0};
    pick_members(root, members, MEMBERS, outer);
    if (node_is(outer[PAYLOAD], JSON_OBJECT)) {
        pick_members(outer[PAYLOAD], members, MEMBERS, inner);
        return read_payload(decoding, outer[SCHEMA], outer[PAYLOAD], inner);
    }
    if (!outer[OP] && node_is(json_member(root, "payload"), JSON_NULL)) {
        decoding->event.op = OP_IGNORED; /* a tombstone */
        return true;
    }
    return read_payload(decoding, NULL, root, outer);
}
