/* An entry has only a key: a hash of the looked-up table's name (2 bytes), the looked-up key with
 * its length before it, and the asker's key. A long looked-up key is cut and ends in its hash, so
 * that both fit one LMDB key. */
#include "table/lookup_index.h"

#include "base/hash.h"

enum { NAME_HASH_BYTES = 2, LOOKED_UP_BYTES_MAX = 64, PROGRESS_ENTRIES = 1 << 16 };

struct lookup_index_key {
    size_t size;
    uint8_t bytes[KV_KEY_BYTES_MAX];
};

_Static_assert(NAME_HASH_BYTES + 1 + LOOKED_UP_BYTES_MAX + KEY_BYTES_MAX + 1 <= KV_KEY_BYTES_MAX,
               "two keys must fit one of LMDB's");

static struct kv_part *lookup_index_part(const struct table *snapshot)
{
    return kv_side(snapshot->txn->kv, SIDE_LOOKUP_INDEX, snapshot->relation->name);
}

/* Returns the entry's key; `room->size` is that of the part before the asker. */
static struct bytes entry_key(const struct relation *zipper, struct bytes key, struct bytes asker,
                              struct lookup_index_key *room)
{
    uint8_t *out = put_fixed(room->bytes, hash_bytes(bytes_text(zipper->name), 0), NAME_HASH_BYTES);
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

/* Whether every lookup was noted already. */
static bool check_notes(struct table *snapshot, struct bytes key, const struct cell *cells,
                        bool add)
{
    const struct relation *relation = snapshot->relation;
    bool noted = true;
    for (size_t i = 0; i < relation->lookup_count; i++) {
        struct key wanted;
        struct lookup_index_key room;
        struct bytes value;
        if (!lookup_key(&relation->lookups[i], cells, &wanted))
            continue;
        struct kv_part *part = lookup_index_part(snapshot);
        struct bytes entry = entry_key(relation->lookups[i].table, key_view(&wanted), key, &room);
        if (kv_get(part, entry, &value))
            continue;
        noted = false;
        if (add)
            kv_put(part, entry, (struct bytes){0});
    }
    return noted;
}

void lookup_index_note(struct table *snapshot, struct bytes key, const struct cell *cells)
{
    check_notes(snapshot, key, cells, true);
}

bool lookup_index_has(struct table *snapshot, struct bytes key, const struct cell *cells)
{
    return check_notes(snapshot, key, cells, false);
}

static bool next_in(struct kv_part *part, const struct relation *zipper, struct bytes key,
                    struct key *asker)
{
    struct lookup_index_key room;
    struct kv_entry entry;
    struct bytes after = entry_key(zipper, key, key_view(asker), &room);
    room.bytes[after.size++] = 0;
    if (!kv_first_from(part, after, &entry) ||
        !bytes_start(entry.key, bytes_of(room.bytes, room.size)))
        return false;
    key_set(asker, bytes_of(entry.key.data + room.size, entry.key.size - room.size));
    return bytes_compare(entry.key, after) >= 0 || kv_damaged(part, "its keys are out of order");
}

bool lookup_index_next(struct table *snapshot, const struct relation *zipper, struct bytes key,
                       struct key *asker)
{
    return next_in(lookup_index_part(snapshot), zipper, key, asker);
}

void lookup_index_make_stale(const struct txn *txn, const struct relation *zipper, struct bytes key,
                             dw_day day)
{
    SCHEMA_EACH (snapshot, txn->schema) {
        if (!relation_looks_up(snapshot, zipper))
            continue;
        struct kv_part *part = kv_side(txn->kv, SIDE_LOOKUP_INDEX, snapshot->name);
        struct key asker;
        key_clear(&asker);
        if (!next_in(part, zipper, key, &asker))
            continue;
        struct state state = state_get(txn, snapshot);
        dw_day known = state.stale_keys_from;
        do
            stale_key(txn, snapshot, &state, key_view(&asker), day);
        while (next_in(part, zipper, key, &asker));
        if (state.stale_keys_from != known)
            state_put(txn, snapshot, &state);
    }
}

void lookup_index_erase(struct table *snapshot, struct bytes key)
{
    struct kv_cursor *cursor = kv_cursor(lookup_index_part(snapshot));
    uint64_t total = kv_count(lookup_index_part(snapshot));
    uint64_t done = 0;
    for (struct kv_entry entry; kv_next(cursor, &entry);) {
        if (++done % PROGRESS_ENTRIES == 0)
            store_progress(snapshot->txn->store, "forget", "entries", done, total);
        struct unpack in = unpack_of(entry.key);
        take_bytes(&in, NAME_HASH_BYTES);
        take_counted(&in);
        if (bytes_equal(take_rest(&in), key))
            kv_cursor_delete(cursor);
    }
    kv_cursor_close(cursor);
}
