/* An entry has only a key: in `#found` the day (3 bytes); then a hash of the looked-up table's name
 * (2 bytes), the looked-up key with its length before it, and the asker's key. A long looked-up key
 * is cut and ends in its hash, so that both fit one LMDB key. */
#include "table/lookup_index.h"

#include "base/day.h"
#include "base/hash.h"

enum {
    NAME_HASH_BYTES = 2,
    LOOKED_UP_BYTES_MAX = 64,
    PROGRESS_ENTRIES = 1 << 16,
    SEEKS_PER_ROW = 16,  /* so many seeks cost as much as loading a row again */
    SEEKS_FREE = 1 << 16 /* so few are quick, however small the snapshot is */
};

struct lookup_index_key {
    size_t size;
    uint8_t bytes[KV_KEY_BYTES_MAX];
};

_Static_assert(DAY_BYTES + NAME_HASH_BYTES + 1 + LOOKED_UP_BYTES_MAX + KEY_BYTES_MAX + 1 <=
                   KV_KEY_BYTES_MAX,
               "two keys must fit one of LMDB's");

/* Here and below, DW_DAY_NONE stands for the entries that have no day. */
static struct kv_part *part_of(const struct txn *txn, const struct relation *snapshot, dw_day day)
{
    return kv_side(txn->kv, day ? SIDE_FOUND : SIDE_ASKED, snapshot->name);
}

/* Returns the entry's key; `room->size` is that of the part before the asker. */
static struct bytes entry_key(dw_day day, const struct relation *zipper, struct bytes key,
                              struct bytes asker, struct lookup_index_key *room)
{
    uint8_t *out = day ? put_fixed(room->bytes, (uint64_t)day, DAY_BYTES) : room->bytes;
    out = put_fixed(out, hash_bytes(bytes_text(zipper->name), 0), NAME_HASH_BYTES);
    *out++ = (uint8_t)(key.size < LOOKED_UP_BYTES_MAX ? key.size : LOOKED_UP_BYTES_MAX);
    if (key.size < LOOKED_UP_BYTES_MAX)
        out = mempcpy(out, key.data, key.size);
    else
        out = put_fixed(mempcpy(out, key.data, LOOKED_UP_BYTES_MAX - 8), hash_bytes(key, 0), 8);
    room->size = (size_t)(out - room->bytes);
    if (asker.size)
        memcpy(out, asker.data, asker.size);
    return bytes_of(room->bytes, room->size + asker.size);
}

static dw_day day_of_entry(const struct kv_entry *entry)
{
    struct unpack in = unpack_of(entry->key);
    return (dw_day)take_fixed(&in, DAY_BYTES);
}

bool lookup_key(const struct lookup *lookup, const struct cell *cells, struct key *key)
{
    key_clear(key);
    for (size_t k = 0; k < lookup->table->key_count; k++) {
        const struct cell *cell = &cells[lookup->on[k]->slot];
        if (cell->state != CELL_VALUE || !key_add(key, &lookup->table->key[k]->type, cell))
            return false;
    }
    return true;
}

/* Whether the entry was there already. */
static bool find_entry(struct table *snapshot, dw_day day, const struct relation *zipper,
                       struct bytes wanted, struct bytes asker, bool add)
{
    struct lookup_index_key room;
    struct bytes value;
    struct kv_part *part = part_of(snapshot->txn, snapshot->relation, day);
    struct bytes entry = entry_key(day, zipper, wanted, asker, &room);
    bool found = kv_get(part, entry, &value);
    if (add && !found)
        kv_put(part, entry, (struct bytes){0});
    return found;
}

void lookup_index_note(struct table *snapshot, struct bytes key, const struct cell *cells,
                       uint32_t missed, dw_day day)
{
    struct key wanted;
    for (size_t i = 0; i < snapshot->relation->lookup_count; i++) {
        const struct lookup *lookup = &snapshot->relation->lookups[i];
        bool hit = !(missed >> i & 1);
        if ((day || !hit) && lookup_key(lookup, cells, &wanted))
            find_entry(snapshot, hit ? day : DW_DAY_NONE, lookup->table, key_view(&wanted), key,
                       true);
    }
}

bool lookup_index_has(struct table *snapshot, struct bytes key, const struct cell *cells,
                      uint32_t missed, dw_day day)
{
    struct key wanted;
    for (size_t i = 0; i < snapshot->relation->lookup_count; i++) {
        const struct lookup *lookup = &snapshot->relation->lookups[i];
        bool hit = !(missed >> i & 1);
        if ((hit && !day) || !lookup_key(lookup, cells, &wanted))
            continue;
        if (!(hit && find_entry(snapshot, day, lookup->table, key_view(&wanted), key, false)) &&
            !find_entry(snapshot, DW_DAY_NONE, lookup->table, key_view(&wanted), key, false))
            return false;
    }
    return true;
}

/* Goes on to the day's next asker. Where there is none, `*entry` is the entry that follows, and
 * its key is empty at the end of the part. */
static bool next_in(struct kv_part *part, dw_day day, const struct relation *zipper,
                    struct bytes key, struct key *asker, struct kv_entry *entry)
{
    struct lookup_index_key room;
    struct bytes after = entry_key(day, zipper, key, key_view(asker), &room);
    room.bytes[after.size++] = 0;
    if (!kv_first_from(part, after, entry))
        entry->key.size = 0;
    if (!bytes_start(entry->key, bytes_of(room.bytes, room.size)))
        return false;
    key_set(asker, bytes_of(entry->key.data + room.size, entry->key.size - room.size));
    return bytes_compare(entry->key, after) >= 0 || kv_damaged(part, "its keys are out of order");
}

bool lookup_index_next(struct table *snapshot, const struct relation *zipper, struct bytes key,
                       struct key *asker)
{
    struct kv_entry entry = {0};
    return next_in(part_of(snapshot->txn, snapshot->relation, DW_DAY_NONE), DW_DAY_NONE, zipper,
                   key, asker, &entry);
}

bool lookup_index_make_stale(const struct txn *txn, const struct relation *snapshot,
                             const struct relation *zipper, struct bytes key, dw_day from,
                             dw_day through, uint64_t *seeks)
{
    struct kv_part *asked = part_of(txn, snapshot, DW_DAY_NONE);
    struct kv_part *found = part_of(txn, snapshot, from);
    struct state was = state_get(txn, snapshot), state = was;
    struct kv_entry entry = {0};
    struct key asker;
    bool any = *seeks > SEEKS_FREE + SEEKS_PER_ROW * kv_count(found);
    if (any)
        stale_all(&state, from);
    if (state.stale_all_from && state.stale_all_from <= from)
        through = DW_DAY_NONE;
    for (key_clear(&asker); next_in(asked, DW_DAY_NONE, zipper, key, &asker, &entry); any = true)
        stale_key(txn, snapshot, &state, key_view(&asker), from);
    for (dw_day day = from; day <= through; ++*seeks) {
        for (key_clear(&asker); next_in(found, day, zipper, key, &asker, &entry); any = true)
            stale_key(txn, snapshot, &state, key_view(&asker), day);
        if (!entry.key.size || failed(txn->err))
            break;
        day = day_of_entry(&entry) > day ? day_of_entry(&entry) : day + 1;
    }
    if (state.stale_keys_from != was.stale_keys_from || state.stale_all_from != was.stale_all_from)
        state_put(txn, snapshot, &state);
    return any || !through;
}

void lookup_index_seal(const struct txn *txn, const struct relation *snapshot, dw_day through)
{
    struct kv_cursor *cursor = kv_cursor(part_of(txn, snapshot, through));
    for (struct kv_entry entry; kv_next(cursor, &entry) && day_of_entry(&entry) <= through;)
        kv_cursor_delete(cursor);
    kv_cursor_close(cursor);
}

static void erase_in(struct table *snapshot, dw_day day, struct bytes key)
{
    struct kv_part *part = part_of(snapshot->txn, snapshot->relation, day);
    struct kv_cursor *cursor = kv_cursor(part);
    uint64_t total = kv_count(part);
    uint64_t done = 0;
    for (struct kv_entry entry; kv_next(cursor, &entry);) {
        if (++done % PROGRESS_ENTRIES == 0)
            store_progress(snapshot->txn->store, "forget", "entries", done, total);
        struct unpack in = unpack_of(entry.key);
        take_bytes(&in, NAME_HASH_BYTES + (day ? DAY_BYTES : 0));
        take_counted(&in);
        if (bytes_equal(take_rest(&in), key))
            kv_cursor_delete(cursor);
    }
    kv_cursor_close(cursor);
}

void lookup_index_erase(struct table *snapshot, struct bytes key)
{
    erase_in(snapshot, DW_DAY_NONE, key);
    erase_in(snapshot, DAY_FIRST, key);
}
