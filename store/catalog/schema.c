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

/* After a mismatch only the last star need take one more byte: earlier ones gain nothing by it. */
bool pattern_matches(struct bytes pattern, struct bytes text)
{
    size_t p = 0, t = 0, after_star = 0, star_took = 0;
    while (t < text.size) {
        if (p < pattern.size && pattern.data[p] == '*') {
            after_star = ++p;
            star_took = t;
        } else if (p < pattern.size && pattern.data[p] == text.data[t]) {
            p++;
            t++;
        } else if (after_star) {
            p = after_star;
            t = ++star_took;
        } else {
            return false;
        }
    }
    while (p < pattern.size && pattern.data[p] == '*')
        p++;
    return p == pattern.size;
}

bool relation_takes(const struct relation *relation, const char *database, const char *table)
{
    if (!relation->from_table ||
        !pattern_matches(bytes_text(relation->from_table), bytes_text(table)))
        return false;
    return !database || !relation->from_database ||
           pattern_matches(bytes_text(relation->from_database), bytes_text(database));
}

bool schema_routes_from(const struct schema *schema, const char *database, const char *table)
{
    for (size_t i = 0; i < schema->routes_from_count; i++) {
        const char *name = schema->routes_from[i], *dot = strchr(name, '.');
        if (dot && database &&
            !pattern_matches(bytes_of(name, (size_t)(dot - name)), bytes_text(database)))
            continue;
        if (pattern_matches(bytes_text(dot ? dot + 1 : name), bytes_text(table)))
            return true;
    }
    return false;
}

enum mask schema_live_mask(const struct schema *schema, const char *table, const char *name)
{
    enum mask mask = MASK_NONE;
    SCHEMA_EACH (source, schema) {
        if (source->kind != KIND_SOURCE)
            break;
        if (!relation_takes(source, NULL, table))
            continue;
        for (size_t i = 0; i < source->column_count; i++) {
            const struct column *column = &source->columns[i];
            if (column->type.mask > mask &&
                (strcmp(name, column->from) == 0 || strcmp(name, column->name) == 0))
                mask = column->type.mask;
        }
    }
    return mask;
}

bool relation_looks_up(const struct relation *snapshot, const struct relation *zipper)
{
    for (size_t i = 0; i < snapshot->lookup_count; i++) {
        if (snapshot->lookups[i].table == zipper)
            return true;
    }
    return false;
}
