#include "event/partitions.h"

#include "event/record.h"

dw_day source_next_day(const struct txn *txn, const struct relation *source, dw_day from)
{
    uint8_t day[DAY_BYTES];
    struct kv_entry mark;
    put_fixed(day, (uint64_t)from, DAY_BYTES);
    bool marked = kv_first_from(kv_side(txn->kv, SIDE_MARKS, source->name),
                                bytes_of(day, DAY_BYTES), &mark) &&
                  mark.key.size >= DAY_BYTES;
    return day_earliest(kv_first_day(txn->kv, source->name, from),
                        marked ? (dw_day)get_fixed(mark.key.data, DAY_BYTES) : DW_DAY_NONE);
}

static uint64_t erase_prefix(struct kv_part *part, struct bytes prefix)
{
    uint64_t count = 0;
    struct kv_cursor *cursor = kv_cursor(part);
    struct kv_entry entry;
    for (; kv_seek(cursor, prefix, &entry) && bytes_start(entry.key, prefix); count++)
        kv_cursor_delete(cursor);
    kv_cursor_close(cursor);
    return count;
}

uint64_t source_erase_key(const struct txn *txn, const struct relation *source, struct bytes key)
{
    uint64_t count = 0;
    uint64_t days = 0;
    for (dw_day day = DW_DAY_NONE; (day = kv_first_day(txn->kv, source->name, day + 1));) {
        count += erase_prefix(kv_partition(txn->kv, source->name, day), key);
        store_progress(txn->store, "forget", "days", ++days, 0);
    }
    erase_prefix(kv_side(txn->kv, SIDE_MOVED, source->name), key);
    return count;
}

/* Removes the entries whose key, or else whose value, starts with a day through `day`. */
static void prune_side(struct kv_part *part, bool by_key, dw_day day)
{
    struct kv_cursor *cursor = kv_cursor(part);
    for (struct kv_entry entry; kv_next(cursor, &entry);) {
        struct unpack in = unpack_of(by_key ? entry.key : entry.value);
        if ((dw_day)take_fixed(&in, DAY_BYTES) <= day)
            kv_cursor_delete(cursor);
    }
    kv_cursor_close(cursor);
}

uint64_t source_prune(const struct txn *txn, const struct relation *source, dw_day day)
{
    uint64_t count = kv_empty_days(txn->kv, source->name, day);
    if (count)
        store_progress(txn->store, "prune", "events", count, 0);
    prune_side(kv_side(txn->kv, SIDE_MARKS, source->name), true, day);
    prune_side(kv_side(txn->kv, SIDE_DUMPS, source->name), true, day);
    prune_side(kv_side(txn->kv, SIDE_MOVED, source->name), false, day);
    return count;
}
