#include "catalog/schema.h"

#include <stdlib.h>

struct schema *schema_new(dw_error *err)
{
    struct schema *schema = alloc(err, 1, sizeof *schema);
    if (schema) {
        atomic_init(&schema->references, 1);
        schema->arena.err = schema->zones.err = err;
    }
    return schema;
}

const struct schema *schema_retain(const struct schema *schema)
{
    atomic_fetch_add_explicit(&((struct schema *)schema)->references, 1, memory_order_relaxed);
    return schema;
}

void schema_release(const struct schema *schema)
{
    struct schema *owned = (struct schema *)schema;
    if (!owned || atomic_fetch_sub(&owned->references, 1) != 1)
        return;
    for (size_t i = 0; i < BUF_COUNT(&owned->zones, struct zone *); i++)
        zone_close(BUF_ITEMS(&owned->zones, struct zone *)[i]);
    buf_free(&owned->zones);
    arena_free(&owned->arena);
    free(owned);
}

const struct relation *schema_find(const struct schema *schema, const char *name)
{
    SCHEMA_EACH (relation, schema) {
        if (strcmp(relation->name, name) == 0)
            return relation;
    }
    return NULL;
}

/* A sink's name without its "live." is the likeliest slip, however short it is. */
static const char *closest_name(const struct schema *schema, const char *name, dw_error *err)
{
    struct buf names = {.err = err};
    const char *closest = NULL;
    SCHEMA_EACH (relation, schema) {
        buf_add(&names, &relation->name, sizeof relation->name);
        if (relation->kind == KIND_LIVE && strcmp(strchr(relation->name, '.') + 1, name) == 0)
            closest = relation->name;
    }
    if (!closest)
        closest =
            dw_suggest(name, BUF_ITEMS(&names, const char *), BUF_COUNT(&names, const char *));
    buf_free(&names);
    return closest;
}

const struct relation *schema_require(const struct schema *schema, const char *name, dw_error *err)
{
    if (!name) {
        err_set(err, DW_USAGE, "no table is named");
        return NULL;
    }
    const struct relation *relation = schema_find(schema, name);
    if (relation)
        return relation;
    const char *closest = closest_name(schema, name, err);
    if (closest)
        err_set(err, DW_USAGE, "unknown table \"%.200s\"; did you mean \"%s\"?", name, closest);
    else
        err_set(err, DW_USAGE, worded("unknown table \"%.200s\""), name);
    return NULL;
}

const struct column *relation_column(const struct relation *relation, const char *name)
{
    for (size_t i = 0; i < relation->column_count; i++) {
        if (strcmp(relation->columns[i].name, name) == 0)
            return &relation->columns[i];
    }
    return NULL;
}

bool relation_looks_up(const struct relation *snapshot, const struct relation *zipper)
{
    for (size_t i = 0; i < snapshot->lookup_count; i++) {
        if (snapshot->lookups[i].table == zipper)
            return true;
    }
    return false;
}
