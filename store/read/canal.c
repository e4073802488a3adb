/* Canal's flat JSON: {"data":[{...}],"old":[{...}],"database":"d","table":"t","type":"UPDATE",
 *                     "isDdl":false,"es":1717257599000} */
#include <strings.h>

#include "read/format.h"

enum { DATA, DATABASE, ES, IS_DDL, SQL_TYPES, OLD, KEYS, TABLE, TYPE, MEMBERS };

static const struct bytes members[MEMBERS] = {
    NAME("data"), NAME("database"), NAME("es"),    NAME("isDdl"), NAME("mysqlType"),
    NAME("old"),  NAME("pkNames"),  NAME("table"), NAME("type"),
};

static const struct {
    const char *name;
    enum op op;
} types[] = {
    {"INSERT", OP_INSERT},      {"UPDATE", OP_UPDATE},      {"DELETE", OP_DELETE},
    {"QUERY", OP_IGNORED}, /* the statement behind the rows, where the binlog has it */
    {"XACOMMIT", OP_IGNORED},   {"XAROLLBACK", OP_IGNORED}, {"GTID", OP_IGNORED},
    {"MHEARTBEAT", OP_IGNORED},
};

static bool is_within(const struct json *array, const struct json *element)
{
    return array && element < array + array->span;
}

/* `old[i]` goes with `data[i]`. */
static void next_row(struct decoding *decoding)
{
    struct event *event = &decoding->event;
    event->data = decoding->row;
    decoding->row += decoding->row->span;
    event->old = NULL;
    if (is_within(decoding->olds, decoding->old)) {
        event->old = node_is(decoding->old, JSON_OBJECT) ? decoding->old : NULL;
        decoding->old += decoding->old->span;
    }
    decoding->next = is_within(decoding->rows, decoding->row) ? next_row : NULL;
}

static bool holds_objects(const struct json *array)
{
    if (!node_is(array, JSON_ARRAY) || array->span == 1)
        return false;
    JSON_EACH (element, array) {
        if (element->type != JSON_OBJECT)
            return false;
    }
    return true;
}

/* The statement from its first word on, without the spaces and comments before that. */
static struct bytes skip_comments(struct bytes sql)
{
    struct unpack in = unpack_of(sql);
    while (in.left) {
        const char *closer = bytes_start(bytes_of(in.at, in.left), bytes_text("/*")) ? "*/"
                             : *in.at == '#' || *in.at == '-'                        ? "\n"
                                                                                     : "";
        if (!*closer && *in.at > ' ')
            break;
        const uint8_t *end = memmem(in.at + 1, in.left - 1, closer, strlen(closer));
        take_bytes(&in, end ? (size_t)(end - in.at) + strlen(closer) : in.left);
    }
    return take_rest(&in);
}

static bool changes_rows(struct bytes sql)
{
    static const char *const verbs[] = {"insert", "update", "delete", "replace", "load data"};
    sql = skip_comments(sql);
    for (size_t i = 0; i < COUNT_OF(verbs); i++)
        if (sql.size >= strlen(verbs[i]) &&
            strncasecmp((const char *)sql.data, verbs[i], strlen(verbs[i])) == 0)
            return true;
    return false;
}

static enum doubt doubt_of(const struct json *root, struct bytes type)
{
    const struct json *sql = json_member(root, "sql");
    if (bytes_are(type, "QUERY") && sql && changes_rows(sql->text))
        return DOUBT_STATEMENT;
    if (bytes_are(type, "TRUNCATE"))
        return DOUBT_TRUNCATE;
    return bytes_are(type, "XAROLLBACK") ? DOUBT_XA_ROLLBACK : DOUBT_NONE;
}

bool canal_read(struct decoding *decoding, struct json *root)
{
    struct json *found[MEMBERS] = {0};
    pick_members(root, members, MEMBERS, found);
    if (!found[TYPE] || (!found[IS_DDL] && !found[ES]))
        return false;

    struct event *event = &decoding->event;
    size_t type = 0;
    while (type < COUNT_OF(types) && !bytes_are(found[TYPE]->text, types[type].name))
        type++;
    if (type == COUNT_OF(types) && !node_true(found[IS_DDL]))
        return reject(decoding, "Canal's \"type\" is not INSERT, UPDATE or DELETE");
    event->op = node_true(found[IS_DDL]) ? OP_IGNORED : types[type].op;
    if (event->op == OP_IGNORED) {
        event->doubt = doubt_of(root, found[TYPE]->text);
        return true;
    }

    event_names(decoding, found[DATABASE], found[TABLE]);
    event_time(decoding, found[ES], 1000, "\"es\" is missing, or is no time in milliseconds");
    if (decoding->problem || !holds_objects(found[DATA]))
        return reject(decoding, "\"data\" is not an array of one or more objects");
    /* No line names its transaction, so neighbours with one time stand for it. */
    event->in_transaction = event->may_flip = true;
    event->transaction = (uint64_t)event->time / 1000;
    event->key_names = found[KEYS];
    event->sql_types = found[SQL_TYPES];
    event->all_strings = true;
    decoding->rows = found[DATA];
    decoding->row = found[DATA] + 1;
    decoding->olds = event->op == OP_UPDATE && node_is(found[OLD], JSON_ARRAY) ? found[OLD] : NULL;
    decoding->old = decoding->olds ? decoding->olds + 1 : NULL;
    next_row(decoding);
    return true;
}
