/* Maxwell: {"database":"d","table":"t","type":"update","ts":1717257599,"xid":7,"commit":true,
 *           "data":{...},"old":{...}} */
#include "base/day.h"
#include "read/format.h"

enum {
    DATABASE,
    TABLE,
    TYPE,
    TS,
    DATA,
    XID,
    COMMIT,
    OLD,
    XOFFSET,
    POSITION,
    SERVER,
    KEYS,
    MEMBERS
};

static const struct bytes members[MEMBERS] = {
    NAME("database"), NAME("table"),    NAME("type"),      NAME("ts"),
    NAME("data"),     NAME("xid"),      NAME("commit"),    NAME("old"),
    NAME("xoffset"),  NAME("position"), NAME("server_id"), NAME("primary_key_columns"),
};

static const struct {
    struct bytes name;
    enum op op;
    bool bootstrap;
} types[] = {
    {NAME("insert"), OP_INSERT, false},
    {NAME("update"), OP_UPDATE, false},
    {NAME("bootstrap-insert"), OP_INSERT, true},
    {NAME("delete"), OP_DELETE, false},
    {NAME("bootstrap-start"), OP_BOOTSTRAP_START, false},
    {NAME("bootstrap-complete"), OP_BOOTSTRAP_COMPLETE, false},
    {NAME("table-create"), OP_IGNORED, false},
    {NAME("table-alter"), OP_IGNORED, false},
    {NAME("table-drop"), OP_IGNORED, false},
    {NAME("database-create"), OP_IGNORED, false},
    {NAME("database-alter"), OP_IGNORED, false},
    {NAME("database-drop"), OP_IGNORED, false},
    {NAME("heartbeat"), OP_IGNORED, false},
};

/* `mysql-bin.000003:154`. Maxwell finds where an event starts by taking its length from where it
 * ends. MariaDB 11.4 says that is at 0, so the offset can be negative. */
static bool read_position(struct event *event, struct bytes text, const struct json *server_id)
{
    const uint8_t *colon = text.size ? memrchr(text.data, ':', text.size) : NULL;
    if (!colon)
        return false;
    size_t size = (size_t)(colon - text.data);
    int64_t offset = 0;
    if (!event_binlog(event, bytes_of(text.data, size), server_id) ||
        !int_of_text(bytes_of(colon + 1, text.size - size - 1), &offset))
        return false;
    event->position.known = offset >= 0;
    event->position.offset = (uint64_t)offset;
    event->doubt = offset < 0 ? DOUBT_NO_OFFSET : DOUBT_NONE;
    return true;
}

static void read_place(struct decoding *decoding, struct json *const *found)
{
    struct event *event = &decoding->event;
    uint64_t row = 0;
    event->in_transaction = node_count(found[XID], &event->transaction);
    /* Changes that were held back during a bootstrap have lost their `xid`. */
    event->may_flip = !event->in_transaction && !event->bootstrap;
    event->commit = node_true(found[COMMIT]);
    event->numbered = node_count(found[XOFFSET], &row) && row < ROW_LAST;
    event->position.row = event->commit ? ROW_LAST : event->numbered ? (uint32_t)row : 0;
    if (found[POSITION] && !read_position(event, found[POSITION]->text, found[SERVER]))
        reject(decoding, "\"position\" is not a binlog's name and an offset");
}

bool maxwell_read(struct decoding *decoding, struct json *root)
{
    struct json *found[MEMBERS] = {0};
    pick_members(root, members, MEMBERS, found);
    size_t type = found[TYPE] ? 0 : COUNT_OF(types);
    while (type < COUNT_OF(types) && !bytes_equal(found[TYPE]->text, types[type].name))
        type++;
    if (type == COUNT_OF(types))
        return false;

    struct event *event = &decoding->event;
    event->op = types[type].op;
    if (event->op == OP_IGNORED)
        return true;
    event->reading = event->bootstrap = types[type].bootstrap;
    event_names(decoding, found[DATABASE], found[TABLE]);
    event_time(decoding, found[TS], SECOND, "\"ts\" is missing, or is no time in whole seconds");
    if (event->op == OP_BOOTSTRAP_START || event->op == OP_BOOTSTRAP_COMPLETE)
        return true;

    read_place(decoding, found);
    if (!node_is(found[DATA], JSON_OBJECT))
        return reject(decoding, "\"data\" is missing, or is not an object");
    event->data = found[DATA];
    event->old = event->op == OP_UPDATE && node_is(found[OLD], JSON_OBJECT) ? found[OLD] : NULL;
    event->old_implies_null = true;
    event->key_names = found[KEYS];
    return true;
}
