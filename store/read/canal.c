/* Canal's flat JSON: {"data":[{...}],"old":[{...}],"database":"d","table":"t","type":"UPDATE",
 *                     "isDdl":false,"es":1717257599000} */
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
    {"INSERT", OP_INSERT},
    {"UPDATE", OP_UPDATE},
    {"DELETE", OP_DELETE},
    {"QUERY", OP_IGNORED}, /* the statement behind the rows, where the binlog has it */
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
    if (event->op == OP_IGNORED)
        return true;

    event_names(decoding, found[DATABASE], found[TABLE]);
    event_time(decoding, found[ES], 1000, "\"es\" is missing, or is no time in milliseconds");
    if (decoding->problem || !holds_objects(found[DATA]))
        return reject(decoding, "\"data\" is not an array of one or more objects");
    event->in_transaction = true;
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
