#include "table/recent.h"

/* `#recent` holds up to this part of the rows. Nearly all of it is rewritten each day, while the
 * smaller it is, the fewer rows a sweep brings to each page; the sum is least about here. */
enum { SHARE = 20 };

static const struct bytes SWEEP_KEY = {(const uint8_t *)"k", 1};

static struct kv_part *sweep_part(const struct table *table)
{
    return kv_side(table->txn->kv, SIDE_SWEEP, table->relation->name);
}

void recent_plan(struct table *table, uint64_t changes)
{
    table->defers = table->recent && changes <= kv_count(table->open) / SHARE;
}

void recent_sweep(struct table *table)
{
    table->defers = false;
    uint64_t allowed = kv_count(table->open) / SHARE;
    uint64_t count = table->recent ? kv_count(table->recent) : 0;
    if (count <= allowed)
        return;
    struct kv_cursor *cursor = kv_cursor(table->recent);
    struct kv_entry entry;
    struct key key;
    struct bytes start = {0};
    kv_get(sweep_part(table), SWEEP_KEY, &start);
    key_set(&key, start);
    for (; count > allowed &&
           (kv_seek(cursor, key_view(&key), &entry) || kv_seek(cursor, (struct bytes){0}, &entry));
         count--) {
        key_set(&key, entry.key);
        table->kept.size = 0;
        buf_bytes(&table->kept, entry.value);
        kv_cursor_delete(cursor);
        kv_put(table->open, key_view(&key), buf_view(&table->kept));
    }
    kv_cursor_close(cursor);
    kv_put(sweep_part(table), SWEEP_KEY, key_view(&key));
}

void recent_forget(struct table *table, struct bytes key)
{
    struct bytes start;
    if (kv_get(sweep_part(table), SWEEP_KEY, &start) && bytes_equal(start, key))
        kv_delete(sweep_part(table), SWEEP_KEY);
}
