#include "table/levels.h"

struct kv_part *levels_find(struct table *table, struct bytes key, struct bytes *value)
{
    for (size_t i = 0; table_level(table, i); i++)
        if (kv_get(table_level(table, i), key, value))
            return table_level(table, i);
    return NULL;
}

struct kv_part *levels_choose(struct table *table, struct bytes key)
{
    struct kv_entry above;
    bool scatters = table->new_level && kv_first_from(table->present, key, &above);
    return table_level(table, scatters ? table->new_level : 0);
}

bool levels_first_from(struct table *table, struct bytes from, struct key *key)
{
    struct bytes least = {0};
    struct kv_entry entry;
    for (size_t i = 0; table_level(table, i); i++)
        if (kv_first_from(table_level(table, i), from, &entry) &&
            (!least.size || bytes_compare(entry.key, least) < 0))
            least = entry.key;
    key_set(key, least);
    return least.size;
}

uint64_t levels_count(struct table *table)
{
    uint64_t count = 0;
    for (size_t i = 0; table_level(table, i); i++)
        count += kv_count(table_level(table, i));
    return count;
}
