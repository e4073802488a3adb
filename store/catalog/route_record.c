#include "catalog/route_record.h"

#include <strings.h>

#include "catalog/catalog.h"
#include "catalog/names.h"

enum { ROUTE_ACTIVE = 1, ROUTE_APPLIES_DELETES = 2, QUOTED_BYTES_MAX = 200 };

bool route_decode(struct kv_part *routes, struct bytes value, struct route *route)
{
    struct unpack in = unpack_of(value);
    uint64_t flags = take_varint(&in);
    route->active = flags & ROUTE_ACTIVE;
    route->apply_deletes = flags & ROUTE_APPLIES_DELETES;
    route->source_table = take_counted(&in);
    route->columns = take_counted(&in);
    route->key = take_counted(&in);
    route->extras = bytes_of(in.at, in.left);
    while (in.left && !in.bad) {
        take_counted(&in);
        take_counted(&in);
    }
    return !in.bad || kv_damaged(routes, "a route");
}

bool route_get(struct kv_txn *kv, struct bytes sink, struct route *route)
{
    struct kv_part *routes = kv_side(kv, SIDE_ROUTES, NULL);
    struct bytes value;
    if (!table_name_fault(sink) && kv_get(routes, sink, &value) &&
        route_decode(routes, value, route))
        return true;
    *route = (struct route){0};
    return false;
}

void route_save(struct kv_txn *kv, struct bytes sink, const struct route *route)
{
    struct buf value = {.err = kv_error(kv)};
    buf_varint(&value, (route->active ? ROUTE_ACTIVE : 0U) |
                           (route->apply_deletes ? ROUTE_APPLIES_DELETES : 0U));
    buf_counted(&value, route->source_table);
    buf_counted(&value, route->columns);
    buf_counted(&value, route->key);
    buf_bytes(&value, route->extras);
    kv_put(kv_side(kv, SIDE_ROUTES, NULL), sink, buf_view(&value));
    buf_free(&value);
}

static bool is_blank(uint8_t byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

struct bytes route_trim(struct bytes text)
{
    while (text.size && is_blank(text.data[0]))
        text = bytes_of(text.data + 1, text.size - 1);
    while (text.size && is_blank(text.data[text.size - 1]))
        text.size--;
    return text;
}

/* The next name of a comma-separated list, passing over empty ones. */
static bool take_name(struct unpack *list, struct bytes *name)
{
    while (list->left) {
        const uint8_t *comma = memchr(list->at, ',', list->left);
        *name = route_trim(take_bytes(list, comma ? (size_t)(comma - list->at) : list->left));
        take_bytes(list, comma != NULL);
        if (name->size)
            return true;
    }
    return false;
}

/* Fails if there is a `fault`. */
static bool check_name(const char *member, struct bytes name, const char *fault, dw_error *why)
{
    if (!fault)
        return true;
    if (!name.size)
        return err_set(why, DW_DATA, "the route has no %s", member);
    if (name.size > QUOTED_BYTES_MAX)
        name.size = QUOTED_BYTES_MAX;
    return err_set(why, DW_DATA, "%s: \"%.*s\" %s", member, BYTES_ARGS(name), fault);
}

static const char *column_fault(const struct relation *live, struct bytes name)
{
    for (size_t i = 0; i < live->column_count; i++) {
        const char *other = live->columns[i].name;
        if (strlen(other) == name.size && !strncasecmp(other, (const char *)name.data, name.size))
            return "is listed twice";
    }
    return column_name_fault(name);
}

static bool compile_columns(struct bytes text, struct relation *live, struct arena *arena)
{
    struct bytes name;
    size_t count = 0;
    for (struct unpack list = unpack_of(text); take_name(&list, &name);)
        count++;
    if (!count)
        return err_set(arena->err, DW_DATA, "the route has no sink_columns");
    if (count > DW_COLUMNS_MAX)
        return err_set(arena->err, DW_DATA, "sink_columns: %zu columns are over the limit of %d",
                       count, DW_COLUMNS_MAX);
    live->columns = arena_alloc(arena, count, sizeof(struct column));
    for (struct unpack list = unpack_of(text); !failed(arena->err) && take_name(&list, &name);) {
        check_name("sink_columns", name, column_fault(live, name), arena->err);
        struct column *column = &live->columns[live->column_count++];
        column->from = column->name = arena_string(arena, name);
        column->type.id = DW_JSON;
    }
    return !failed(arena->err);
}

static bool compile_key(struct bytes text, struct relation *live, dw_error *why)
{
    struct bytes name;
    for (struct unpack list = unpack_of(text); take_name(&list, &name);) {
        struct column *column = live->columns, *end = column + live->column_count;
        while (column < end && !bytes_are(name, column->name))
            column++;
        if (column == end || column->in_key)
            return check_name("sink_pk", name,
                              column == end ? "is not in sink_columns" : "is listed twice", why);
        if (live->key_count == DW_KEY_COLUMNS_MAX)
            return err_set(why, DW_DATA, "sink_pk: the key is over the limit of %d columns",
                           DW_KEY_COLUMNS_MAX);
        column->in_key = true;
        live->key[live->key_count++] = column;
    }
    return live->key_count || err_set(why, DW_DATA, "sink_pk names no column");
}

bool route_compile(struct bytes sink, const struct route *route, struct relation *live,
                   struct arena *arena)
{
    static const char prefix[] = "live.";
    dw_error *why = arena->err;
    *live = (struct relation){.kind = KIND_LIVE, .apply_deletes = route->apply_deletes};
    if (!check_name("sink_table", sink, table_name_fault(sink), why) ||
        !check_name("source_table", route->source_table, upstream_name_fault(route->source_table),
                    why))
        return false;
    char *name = arena_alloc(arena, sizeof prefix + sink.size, 1);
    if (name)
        memcpy(stpcpy(name, prefix), sink.data, sink.size);
    live->name = name;
    upstream_set(live, route->source_table, arena);
    return compile_columns(route->columns, live, arena) && compile_key(route->key, live, why);
}

void route_join_columns(const struct relation *live, struct buf *out)
{
    for (size_t i = 0; i < live->column_count; i++)
        buf_printf(out, "%s%s", i ? "," : "", live->columns[i].name);
}

void route_join_key(const struct relation *live, struct buf *out)
{
    for (size_t i = 0; i < live->key_count; i++)
        buf_printf(out, "%s%s", i ? "," : "", live->key[i]->name);
}

void routes_load(struct kv_txn *kv, struct schema *schema, size_t count)
{
    struct kv_part *routes = kv_side(kv, SIDE_ROUTES, NULL);
    struct kv_cursor *cursor = kv_cursor(routes);
    struct route route;
    for (struct kv_entry entry;
         count-- && kv_next(cursor, &entry) && route_decode(routes, entry.value, &route);) {
        struct relation *live = &schema->relations[schema->relation_count];
        if (!route_compile(entry.key, &route, live, &schema->arena)) {
            err_recast(kv_error(kv), DW_CAUSE_DAMAGE);
            break;
        }
        for (size_t i = 0; i < live->column_count; i++)
            live->columns[i].live_mask =
                schema_live_mask(schema, live->from_table, live->columns[i].name);
        if (!route.active)
            live->from_database = live->from_table = NULL;
        schema->relation_count++;
    }
    kv_cursor_close(cursor);
}
