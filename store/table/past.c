#include "table/past.h"

#include <stdlib.h>

#include "base/day.h"
#include "table/stored.h"

#define MARK bytes_text("\xff")

bool past_version(struct table *table, struct bytes key, dw_day horizon, struct version *version)
{
    if (version->start > horizon)
        return false;
    if (!relation_is_versioned(table->relation) || version->dt < horizon)
        return true;
    version->dt = DW_DAY_OPEN;
    table_restore_untracked(table, key, horizon, version);
    return true;
}

bool past_survives_seal(const struct relation *table)
{
    bool all_tracked = true;
    for (size_t i = 0; table->source && i < table->column_count; i++)
        all_tracked &= table->columns[i].tracked;
    return all_tracked && table_kind(table)->keeps_sealed_days;
}

/* ---- Departures ---- */

struct departure {
    struct bytes key;
    dw_day dt;
};

static struct kv_part *left_part(const struct txn *txn, const struct relation *table)
{
    return kv_side(txn->kv, SIDE_LEFT, table->name);
}

static bool is_listed(struct kv_part *left)
{
    struct bytes value;
    return kv_get(left, MARK, &value);
}

static void put_departure(struct kv_part *left, struct bytes key, dw_day dt)
{
    struct key room;
    key_set(&room, key);
    put_fixed(room.bytes + room.size, (uint64_t)dt, DAY_BYTES);
    kv_put(left, bytes_of(room.bytes, room.size + DAY_BYTES), (struct bytes){0});
}

void past_note_departure(struct table *table, struct bytes key, dw_day dt)
{
    struct kv_part *left = left_part(table->txn, table->relation);
    if (is_listed(left))
        put_departure(left, key, dt);
}

static dw_day partition_of_image(const struct kv_entry *entry)
{
    struct unpack in = unpack_of(entry->value);
    return (dw_day)take_varint(&in);
}

void past_list_departures(const struct txn *txn, const struct relation *relation)
{
    if (!relation->complete_count || is_listed(left_part(txn, relation)))
        return;
    struct kv_part *left = left_part(txn, relation);
    struct table table;
    table_open(&table, txn, relation);
    struct kv_cursor *cursor = kv_cursor(table.before);
    for (struct kv_entry entry; kv_next(cursor, &entry);) {
        struct bytes key;
        struct version after;
        dw_day day = split_dated_key(entry.key, &key), dt = partition_of_image(&entry);
        if (dt != DW_DAY_OPEN && (!table_as_stood(&table, key, day, &after) || after.dt != dt))
            put_departure(left, key, dt);
    }
    kv_cursor_close(cursor);
    kv_put(left, MARK, (struct bytes){0});
}

static int by_partition_then_key(const void *left, const void *right)
{
    const struct departure *a = left, *b = right;
    return a->dt != b->dt ? a->dt - b->dt : bytes_compare(a->key, b->key);
}

static void gather_departures(struct past_walk *walk)
{
    struct kv_part *left = left_part(walk->table->txn, walk->table->relation);
    bool listed = is_listed(left);
    struct kv_cursor *cursor = kv_cursor(listed ? left : walk->table->before);
    struct kv_entry entry;
    for (bool found = kv_seek(cursor, walk->from, &entry);
         found && !key_is_beyond(entry.key, walk->through); found = kv_next(cursor, &entry)) {
        struct departure departure;
        departure.dt = split_dated_key(entry.key, &departure.key);
        if (!listed)
            departure.dt = departure.dt > walk->horizon ? partition_of_image(&entry) : DW_DAY_NONE;
        if (departure.dt > walk->dt && departure.dt <= walk->dt_through)
            buf_add(&walk->departures, &departure, sizeof departure);
    }
    kv_cursor_close(cursor);
    if (walk->departures.size)
        qsort(walk->departures.data, BUF_COUNT(&walk->departures, struct departure),
              sizeof(struct departure), by_partition_then_key);
}

/* ---- The walk ---- */

void past_start(struct past_walk *walk)
{
    /* A version that ends on the horizon or later was still open. */
    bool versioned = relation_is_versioned(walk->table->relation);
    dw_day last = versioned ? walk->horizon - 1 : DAY_LAST;
    walk->dt_through = walk->dt_through < last ? walk->dt_through : last;
    walk->departures.err = walk->table->txn->err;
    walk->departures.size = walk->taken = 0;
    walk->has_entry = false;
    if (!versioned && walk->dt < walk->dt_through)
        gather_departures(walk);
}

static const struct departure *next_departure(const struct past_walk *walk)
{
    return walk->taken < BUF_COUNT(&walk->departures, struct departure)
               ? &BUF_ITEMS(&walk->departures, struct departure)[walk->taken]
               : NULL;
}

static bool enter_partition(struct past_walk *walk)
{
    struct kv_txn *kv = walk->table->txn->kv;
    const char *name = walk->table->relation->name;
    const struct departure *departure = next_departure(walk);
    if (walk->dt >= walk->dt_through)
        return false;
    dw_day dt =
        day_earliest(kv_first_day(kv, name, walk->dt + 1), departure ? departure->dt : DW_DAY_NONE);
    if (dt == DW_DAY_NONE || dt > walk->dt_through)
        return false;
    if (walk->cursor)
        kv_cursor_close(walk->cursor);
    walk->dt = dt;
    walk->part = kv_partition(kv, name, dt);
    walk->cursor = kv_cursor(walk->part);
    walk->has_entry = kv_seek(walk->cursor, walk->from, &walk->entry);
    return true;
}

/* The next key that the partition has, or that has left it. */
static bool next_key(struct past_walk *walk, struct bytes *key, bool *stored)
{
    const struct departure *departure = next_departure(walk);
    bool departed = departure && departure->dt == walk->dt;
    *stored = walk->has_entry && !key_is_beyond(walk->entry.key, walk->through) &&
              (!departed || bytes_compare(walk->entry.key, departure->key) <= 0);
    if (!*stored && !departed)
        return false;
    *key = *stored ? walk->entry.key : departure->key;
    while ((departure = next_departure(walk)) && departure->dt == walk->dt &&
           bytes_equal(departure->key, *key))
        walk->taken++;
    return true;
}

bool past_next(struct past_walk *walk, struct bytes *key, struct version *version)
{
    while (!failed(walk->table->txn->err)) {
        bool stored = false;
        if (!next_key(walk, key, &stored)) {
            if (!enter_partition(walk))
                return false;
            continue;
        }
        bool unchanged = stored &&
                         version_decode(walk->part, walk->dt, walk->entry.value, version) &&
                         version->start <= walk->horizon;
        if (stored)
            walk->has_entry = kv_next(walk->cursor, &walk->entry);
        if (unchanged ||
            (table_as_stood(walk->table, *key, walk->horizon, version) && version->dt == walk->dt))
            return true;
    }
    return false;
}

void past_close(struct past_walk *walk)
{
    if (walk->cursor)
        kv_cursor_close(walk->cursor);
    buf_free(&walk->departures);
}
