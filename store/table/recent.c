#include "table/recent.h"

/* `#recent` holds up to this part of the rows. Nearly all of it is rewritten each day, while the
 * smaller it is, the fewer rows a sweep brings to each page; the sum is least about here. */
enum { SHARE = 20, LEVEL_BITS = 3 };

/* Of `#sweep`: for `#recent`, and then for each level. */
static const uint8_t SWEEP_KEYS[TABLE_LEVELS] = {'k', '1', '2', '3'};

static struct kv_part *sweep_part(const struct table *table)
{
    return kv_side(table->txn->kv, SIDE_SWEEP, table->relation->name);
}

static uint64_t level_share(struct table *table, size_t level)
{
    return kv_count(table->present) >> (LEVEL_BITS * level);
}

void recent_plan(struct table *table, uint64_t changes)
{
    table->defers = table->recent && changes <= kv_count(table->open) / SHARE;
    for (size_t i = 1; table_level(table, i) && changes <= level_share(table, i); i++)
        table->new_level = i;
}

static void sweep(struct table *table, struct kv_part *from, uint64_t allowed, struct kv_part *into,
                  const uint8_t *name)
{
    uint64_t count = kv_count(from);
    if (count <= allowed)
        return;
    struct kv_cursor *cursor = kv_cursor(from);
    struct kv_entry entry;
    struct key key;
    struct bytes start = {0};
    kv_get(sweep_part(table), bytes_of(name, 1), &start);
    key_set(&key, start);
    for (; count > allowed &&
           (kv_seek(cursor, key_view(&key), &entry) || kv_seek(cursor, (struct bytes){0}, &entry));
         count--) {
        key_set(&key, entry.key);
        table->kept.size = 0;
        buf_bytes(&table->kept, entry.value);
        kv_cursor_delete(cursor);
        kv_put(into, key_view(&key), buf_view(&table->kept));
    }
    kv_cursor_close(cursor);
    kv_put(sweep_part(table), bytes_of(name, 1), key_view(&key));
}

void recent_sweep(struct table *table)
{
    table->defers = false;
    table->new_level = 0;
    if (table->recent)
        sweep(table, table->recent, kv_count(table->open) / SHARE, table->open, SWEEP_KEYS);
    for (size_t i = TABLE_LEVELS - 1; i > 0 && table_level(table, i); i--)
        sweep(table, table_level(table, i), level_share(table, i), table_level(table, i - 1),
              &SWEEP_KEYS[i]);
}

void recent_forget(struct table *table, struct bytes key)
{
    struct bytes start;
    for (size_t i = 0; i < TABLE_LEVELS; i++)
        if (kv_get(sweep_part(table), bytes_of(&SWEEP_KEYS[i], 1), &start) &&
            bytes_equal(start, key))
            kv_delete(sweep_part(table), bytes_of(&SWEEP_KEYS[i], 1));
}
