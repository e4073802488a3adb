/* `#catalog` has "reads/<table>" for each view and SQL table: the names, counted, of the relations
 * that its statement reads. They are found when the definition is given, so that opening a store
 * compiles no SQL. */
#include <stdio.h>

#include "catalog/catalog.h"

static const char *entry_name(const struct relation *table, char name[KV_NAME_BYTES_MAX])
{
    snprintf(name, KV_NAME_BYTES_MAX, "reads/%s", table->name);
    return name;
}

void catalog_put_reads(struct kv_txn *kv, const struct relation *table)
{
    char name[KV_NAME_BYTES_MAX];
    struct buf names = {.err = kv_error(kv)};
    for (size_t i = 0; i < table->read_count; i++)
        buf_counted(&names, bytes_text(table->reads[i]->name));
    if (table->sql)
        catalog_put(kv, entry_name(table, name), buf_view(&names));
    buf_free(&names);
}

void catalog_remove_reads(struct kv_txn *kv, const struct relation *table)
{
    char name[KV_NAME_BYTES_MAX];
    kv_delete(kv_side(kv, SIDE_CATALOG, NULL), bytes_text(entry_name(table, name)));
}

static bool load_reads(struct kv_txn *kv, struct schema *schema, struct relation *table)
{
    char name[KV_NAME_BYTES_MAX];
    struct unpack in = unpack_of(catalog_get(kv, entry_name(table, name)));
    /* Each name takes two bytes at least. */
    table->reads = arena_alloc(&schema->arena, in.left / 2 + 1, sizeof(struct relation *));
    while (in.left && table->reads) {
        struct bytes read = take_counted(&in);
        snprintf(name, sizeof name, "%.*s", BYTES_ARGS(read));
        const struct relation *found = in.bad ? NULL : schema_find(schema, name);
        if (!found)
            return false;
        table->reads[table->read_count++] = found;
    }
    return true;
}

void catalog_load_reads(struct kv_txn *kv, struct schema *schema)
{
    bool any = false, sound = true;
    for (size_t i = 0; i < schema->relation_count && sound; i++) {
        any |= schema->relations[i].sql != NULL;
        sound = !schema->relations[i].sql || load_reads(kv, schema, &schema->relations[i]);
    }
    if (any && (!sound || schema_order(schema)))
        catalog_damaged(kv, "a list of what a statement reads");
}
