/* Debezium and Flink CDC: {"before":{...},"after":{...},"source":{...},"op":"u","ts_ms":...}, bare
 * or as "payload" beside "schema". */
#include "read/format.h"

enum { BEFORE, AFTER, SOURCE, OP, TS_MS, SCHEMA, PAYLOAD, MEMBERS };

static const struct bytes members[MEMBERS] = {
    NAME("before"), NAME("after"),  NAME("source"),  NAME("op"),
    NAME("ts_ms"),  NAME("schema"), NAME("payload"),
};

enum { SOURCE_TS_MS, DB, TABLE, FILE_NAME, POS, ROW, LSN, TX_ID, SOURCE_MEMBERS };

static const struct bytes source_members[SOURCE_MEMBERS] = {
    NAME("ts_ms"), NAME("db"),  NAME("table"), NAME("file"),
    NAME("pos"),   NAME("row"), NAME("lsn"),   NAME("txId"),
};

static const struct {
    const char *name;
    enum op op;
} ops[] = {
    {"r", OP_INSERT}, {"c", OP_INSERT},   {"u", OP_UPDATE},
    {"d", OP_DELETE}, {"t", OP_TRUNCATE}, {"m", OP_IGNORED},
};

/* A heartbeat, a change of schema, or the start or end of a transaction. */
static bool is_notice(const struct json *payload, struct json *const *found)
{
    if (found[SOURCE])
        return json_member(payload, "ddl") || json_member(payload, "tableChanges");
    if (found[TS_MS] && payload->span == 2)
        return true;
    return json_member(payload, "status") && json_member(payload, "event_count");
}

/* Flink CDC's snapshot rows have the file "", and so no position. */
static void read_place(struct event *event, struct json *const *source)
{
    struct position position = {0};
    uint64_t row = 0;
    if (source[FILE_NAME]) {
        position.known = binlog_number(source[FILE_NAME]->text, &position.file) &&
                         node_count(source[POS], &position.offset);
        event->numbered = position.known && node_count(source[ROW], &row) && row < ROW_LAST;
        position.row = event->numbered ? (uint32_t)row : 0;
    } else {
        position.known = node_count(source[LSN], &position.offset) && position.offset;
        event->numbered = position.known; /* no key changes twice at one LSN */
    }
    if (position.known)
        event->position = position;
    event->in_transaction = node_count(source[TX_ID], &event->transaction);
}

static void read_source(struct decoding *decoding, struct json *const *found)
{
    struct json *source[SOURCE_MEMBERS] = {0};
    pick_members(found[SOURCE], source_members, SOURCE_MEMBERS, source);
    event_names(decoding, source[DB], source[TABLE]);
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
    if (!found[OP] && (json_member(payload, "__op") || json_member(payload, "__deleted")))
        return reject(decoding, "a flattened Debezium event: turn off ExtractNewRecordState");
    if (!found[OP] || !(found[SOURCE] || found[AFTER] || found[BEFORE]))
        return false;
    size_t op = 0;
    while (op < COUNT_OF(ops) && !bytes_are(found[OP]->text, ops[op].name))
        op++;
    if (op == COUNT_OF(ops))
        return reject(decoding, "Debezium's \"op\" is not r, c, u, d, t or m");
    event->op = ops[op].op;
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
