/* Changes to routes, by an event or by a command, and their list. */
#include "catalog/route.h"

#include <stdio.h>
#include <strings.h>

#include "catalog/catalog.h"
#include "catalog/ledger.h"
#include "catalog/route_record.h"
#include "row/rows.h"

enum { EXTRAS_MAX = 100 };

#define DEFAULT_KEY "id"

static const char *const own_names[] = {"source_table", "sink_table", "sink_columns", "sink_pk",
                                        "deletes"};

static bool check_unambiguous(const struct txn *txn, const struct relation *live, dw_error *why)
{
    SCHEMA_EACH (other, txn->schema) {
        if (strcasecmp(other->name, live->name) == 0 && strcmp(other->name, live->name) != 0)
            return err_set(why, DW_DATA, "sink_table: %s differs from %s only in case", live->name,
                           other->name);
    }
    return true;
}

/* Stored rows are filed under the old key, so only an empty table can have another. */
static bool change_key(const struct txn *txn, const struct relation *live, struct bytes old_key,
                       dw_error *why)
{
    if (kv_first_day(txn->kv, live->name, DAY_FIRST) != DW_DAY_NONE)
        return err_set(why, DW_DATA,
                       "sink_pk: %s has rows with the key %.*s; route to a new sink_table instead",
                       live->name, BYTES_ARGS(old_key));
    kv_empty_family(txn->kv, live->name);
    return true;
}

/* Checks the route and stores it with its lists tidied. A fault of the route's fails `why`. */
static bool set_route(struct txn *txn, struct bytes sink, struct route route, dw_error *why)
{
    struct arena arena = {.err = why};
    struct buf columns = {.err = why}, key = {.err = why};
    struct relation live;
    struct route old;
    if (route_compile(sink, &route, &live, &arena) && check_unambiguous(txn, &live, why)) {
        route_join_columns(&live, &columns);
        route_join_key(&live, &key);
        route.columns = buf_view(&columns);
        route.key = buf_view(&key);
        if (!slots_suffice(txn->kv, &live))
            err_set(why, DW_DATA, "sink_columns: over the limit of %d, with those that %s once had",
                    DW_COLUMNS_MAX, live.name);
        if (!failed(why) && route_get(txn->kv, sink, &old) && !bytes_equal(old.key, route.key))
            change_key(txn, &live, old.key, why);
    }
    if (!failed(why)) {
        route_save(txn->kv, sink, &route);
        slots_save(txn->kv, &live);
        txn_schema_changed(txn);
    }
    buf_free(&columns);
    buf_free(&key);
    arena_free(&arena);
    if (why->code == DW_STORE)
        err_copy(txn->err, why);
    return !failed(why) && !failed(txn->err);
}

/* Replaces `*text` if the row has the member; NULL is empty. */
static void take_member(const struct json *row, const char *name, struct bytes *text, dw_error *why)
{
    const struct json *member = json_member(row, name);
    if (!member || member->meaning == MEANING_ABSENT)
        return;
    if (member->type == JSON_ARRAY || member->type == JSON_OBJECT)
        err_set(why, DW_DATA, "%s must be text", name);
    *text = member->type == JSON_NULL ? bytes_text("") : route_trim(member->text);
}

static struct bytes key_of(const struct json *row, struct bytes old, dw_error *why)
{
    struct bytes key = {0}, other = {0};
    take_member(row, "sink_pk", &key, why);
    take_member(row, "sink_row_key", &other, why);
    if (key.size || other.size)
        return key.size ? key : other;
    return key.data || other.data || !old.size ? bytes_text(DEFAULT_KEY) : old;
}

static bool is_extra(const struct json *member)
{
    for (size_t i = 0; i < COUNT_OF(own_names); i++) {
        if (bytes_are(member->name, own_names[i]))
            return false;
    }
    return !bytes_are(member->name, "sink_row_key") && member->meaning != MEANING_ABSENT &&
           member->name.size && !memchr(member->name.data, '\0', member->name.size);
}

static bool find_extra(struct bytes extras, struct bytes name, struct bytes *value)
{
    for (struct unpack in = unpack_of(extras); in.left && !in.bad;) {
        bool found = bytes_equal(take_counted(&in), name);
        *value = take_counted(&in);
        if (found)
            return true;
    }
    return false;
}

/* The row's other members, then those of `old` that it does not have. */
static void merge_extras(const struct json *row, struct bytes old, struct buf *out)
{
    struct buf text = {.err = out->err};
    struct bytes ignored;
    size_t count = 0;
    JSON_EACH (member, row) {
        if (!is_extra(member) || count++ > EXTRAS_MAX)
            continue;
        text.size = 0;
        if (member->type == JSON_ARRAY || member->type == JSON_OBJECT)
            json_write(&text, member);
        else if (member->type != JSON_NULL)
            buf_bytes(&text, member->text);
        buf_counted(out, member->name);
        buf_counted(out, buf_view(&text));
    }
    for (struct unpack in = unpack_of(old); in.left && !in.bad;) {
        struct bytes name = take_counted(&in), value = take_counted(&in);
        if (!find_extra(buf_view(out), name, &ignored)) {
            buf_counted(out, name);
            buf_counted(out, value);
            count++;
        }
    }
    if (count > EXTRAS_MAX)
        err_set(out->err, DW_DATA, "the route is over the limit of %d other columns", EXTRAS_MAX);
    buf_free(&text);
}

bool route_put(struct txn *txn, struct bytes sink, const struct json *row, dw_error *why)
{
    struct route route;
    if (!route_get(txn->kv, sink, &route) || !route.active)
        route = (struct route){.active = true};
    /* What stays is copied, since the record is written over. */
    struct arena arena = {.err = why};
    struct buf extras = {.err = why};
    route.source_table.data = (uint8_t *)arena_string(&arena, route.source_table);
    merge_extras(row, route.extras, &extras);
    route.extras = buf_view(&extras);
    take_member(row, "source_table", &route.source_table, why);
    take_member(row, "sink_columns", &route.columns, why);
    route.key = key_of(row, route.key, why);
    bool put = !failed(why) && set_route(txn, sink, route, why);
    if (why->code == DW_STORE)
        err_copy(txn->err, why);
    buf_free(&extras);
    arena_free(&arena);
    return put;
}

bool route_remove(struct txn *txn, struct bytes sink)
{
    struct route route;
    if (!route_get(txn->kv, sink, &route) || !route.active)
        return false;
    route.active = false;
    route_save(txn->kv, sink, &route);
    char live[DW_NAME_BYTES_MAX + sizeof "live."];
    snprintf(live, sizeof live, "live.%.*s", BYTES_ARGS(sink));
    kv_empty(kv_side(txn->kv, SIDE_READ, live)); /* it misses changes from here on */
    txn_schema_changed(txn);
    return true;
}

static dw_status commit_change(struct txn *txn, struct run *run, const char *verb, const char *sink)
{
    snprintf(run->detail, sizeof run->detail, "%s %s", verb, sink);
    run->outcome = RUN_DONE;
    run_put(txn, run);
    txn_commit(txn);
    return txn->err->code;
}

static struct bytes argument(const char *text)
{
    return route_trim(bytes_text(text ? text : ""));
}

dw_status dw_route_add(dw_store *store, const dw_route *route, dw_error *err)
{
    err_clear(err);
    struct run run = run_start(store, "route", DW_DAY_NONE);
    struct txn txn;
    if (!txn_write(&txn, store, err))
        return err->code;
    const char *sink = route->sink_table ? route->sink_table : "";
    struct route wanted = {.active = true,
                           .apply_deletes = route->apply_deletes,
                           .source_table = argument(route->source_table),
                           .columns = argument(route->sink_columns),
                           .key = argument(route->sink_pk ? route->sink_pk : DEFAULT_KEY)};
    dw_error why;
    err_clear(&why);
    if (!set_route(&txn, bytes_text(sink), wanted, &why))
        err_set(err, DW_USAGE, "%s", why.message);
    return commit_change(&txn, &run, "add", sink);
}

static void fail_no_route(const struct txn *txn, const char *sink)
{
    struct buf sinks = {.err = txn->err};
    const char *closest = NULL;
    SCHEMA_EACH (live, txn->schema) {
        if (live->kind != KIND_LIVE || !live->from_table)
            continue;
        const char *name = strchr(live->name, '.') + 1;
        buf_add(&sinks, &name, sizeof name);
        if (strcmp(live->name, sink) == 0)
            closest = name;
    }
    if (!closest)
        closest =
            dw_suggest(sink, BUF_ITEMS(&sinks, const char *), BUF_COUNT(&sinks, const char *));
    if (closest)
        err_set(txn->err, DW_USAGE, "there is no route to \"%.200s\"; did you mean \"%s\"?", sink,
                closest);
    else
        err_set(txn->err, DW_USAGE, "there is no route to \"%.200s\"", sink);
    buf_free(&sinks);
}

dw_status dw_route_remove(dw_store *store, const char *sink_table, dw_error *err)
{
    err_clear(err);
    struct run run = run_start(store, "route", DW_DAY_NONE);
    struct txn txn;
    if (!txn_write(&txn, store, err))
        return err->code;
    if (!route_remove(&txn, bytes_text(sink_table)))
        fail_no_route(&txn, sink_table);
    return commit_change(&txn, &run, "rm", sink_table);
}

static bool next_active(struct kv_part *routes, struct kv_cursor *cursor, struct bytes *sink,
                        struct route *route)
{
    for (struct kv_entry entry;
         kv_next(cursor, &entry) && route_decode(routes, entry.value, route);) {
        *sink = entry.key;
        if (route->active)
            return true;
    }
    return false;
}

static void add_name(struct buf *names, struct bytes name, struct arena *arena)
{
    size_t count = BUF_COUNT(names, const char *);
    for (size_t i = 0; i < count; i++) {
        if (bytes_are(name, BUF_ITEMS(names, const char *)[i]))
            return;
    }
    const char *copy = count < DW_COLUMNS_MAX ? arena_string(arena, name) : NULL;
    if (copy)
        buf_add(names, &copy, sizeof copy);
}

/* The columns of the list: a route's own, then every extra that some route has. */
static void gather_names(struct kv_part *routes, struct buf *names, struct arena *arena)
{
    struct bytes sink;
    struct route route;
    buf_add(names, own_names, sizeof own_names);
    for (struct kv_cursor *cursor = kv_cursor(routes);
         next_active(routes, cursor, &sink, &route);) {
        for (struct unpack in = unpack_of(route.extras); in.left; take_counted(&in))
            add_name(names, take_counted(&in), arena);
    }
}

static struct list *list_routes(struct kv_part *routes, const char *const *names, size_t width,
                                dw_error *err)
{
    struct list *list = list_new(names, width, err);
    struct bytes sink, value;
    struct route route;
    for (struct kv_cursor *cursor = kv_cursor(routes);
         next_active(routes, cursor, &sink, &route);) {
        list_bytes(list, route.source_table);
        list_bytes(list, sink);
        list_bytes(list, route.columns);
        list_bytes(list, route.key);
        list_text(list, route.apply_deletes ? "apply" : "ignore");
        for (size_t i = COUNT_OF(own_names); i < width; i++) {
            if (find_extra(route.extras, bytes_text(names[i]), &value) && value.size)
                list_bytes(list, value);
            else
                list_null(list);
        }
    }
    return list;
}

dw_status dw_routes(dw_store *store, dw_rows **rows, dw_error *err)
{
    err_clear(err);
    struct list *list = NULL;
    struct txn txn;
    if (txn_read(&txn, store, NULL, NULL, err)) {
        struct kv_part *routes = kv_side(txn.kv, SIDE_ROUTES, NULL);
        struct arena arena = {.err = err};
        struct buf names = {.err = err};
        gather_names(routes, &names, &arena);
        list = list_routes(routes, BUF_ITEMS(&names, const char *), BUF_COUNT(&names, const char *),
                           err);
        buf_free(&names);
        arena_free(&arena);
    }
    txn_abort(&txn);
    return list_deliver(list, rows, err);
}
