/* Reading and writing entries. A stored value is the caller's, then its checksum.
 *
 * 1. No entry is handed out before its checksum is checked, and no key is called missing before
 *    those of its neighbours are.
 * 2. In a write transaction, a part's *bound* is a key that none of its keys is above. Work that
 *    arrives in key order thus finds nothing above the bound without a search, and is appended.
 * 3. Every write puts its part on the transaction's `unlisted` list, for the directory. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"
#include "kv/internal.h"

/* From this many writes on, a transaction is worth a writeback thread. */
enum { WRITEBACK_WRITES = 2048 };

HOT_PATH static uint32_t checksum(const struct kv_part *part, struct bytes key, struct bytes value)
{
    return (uint32_t)hash_bytes(value, hash_bytes(key, part->named.hash));
}

static bool part_ok(struct kv_part *part, int result, const char *doing)
{
    return result == MDB_SUCCESS || kv_ok(part->txn->kv, result, doing, part->txn->err);
}

/* LMDB's cursor, or NULL if the part is empty or the transaction has failed. */
static MDB_cursor *ready(struct kv_cursor *cursor)
{
    struct kv_part *part = cursor->part;
    struct kv_txn *txn = part->txn;
    if (!part->exists || failed(txn->err))
        return NULL;
    if (cursor->use != txn->use) {
        if (!part->handle && !part_attach(part))
            return NULL;
        int result = cursor->mdb ? mdb_cursor_renew(txn->view->mdb, cursor->mdb)
                                 : mdb_cursor_open(txn->view->mdb, part->handle->dbi, &cursor->mdb);
        if (!part_ok(part, result, "read"))
            return NULL;
        cursor->use = txn->use;
        cursor->at.size = cursor->walked = 0;
    }
    return cursor->mdb;
}

COLD_PATH static bool wrong_checksum(struct kv_part *part, struct bytes key)
{
    char what[128];
    int used = snprintf(what, sizeof what, "wrong checksum at the key x'");
    for (size_t i = 0; i < key.size && i < 32; i++)
        used += snprintf(what + used, 3, "%02x", key.data[i]);
    snprintf(what + used, 2, "'");
    return kv_damaged(part, what);
}

static bool fetch(struct kv_cursor *cursor, MDB_cursor_op how, struct bytes to,
                  struct kv_entry *entry)
{
    MDB_cursor *mdb = ready(cursor);
    MDB_val key = val_of(to);
    MDB_val value;
    int result = mdb ? mdb_cursor_get(mdb, &key, &value, how) : MDB_NOTFOUND;
    if (result == MDB_NOTFOUND || !part_ok(cursor->part, result, "read"))
        return false;
    if (key.mv_size > KV_KEY_BYTES_MAX || value.mv_size < KV_CHECKSUM_BYTES)
        return kv_damaged(cursor->part, "an entry has an impossible size");
    entry->key = bytes_of_val(key);
    entry->value = bytes_of(value.mv_data, value.mv_size - KV_CHECKSUM_BYTES);
    uint64_t stored = get_fixed(entry->value.data + entry->value.size, KV_CHECKSUM_BYTES);
    return stored == checksum(cursor->part, entry->key, entry->value) ||
           wrong_checksum(cursor->part, entry->key);
}

/* A damaged page can hide or repeat entries whose checksums are right. So a reader's walk must
 * ascend and, if it goes from end to end, meet as many as the part has. */
static bool move(struct kv_cursor *cursor, MDB_cursor_op how, struct bytes to,
                 struct kv_entry *entry)
{
    struct kv_part *part = cursor->part;
    bool found = fetch(cursor, how, to, entry);
    if (part->txn->writable)
        return found;
    struct bytes before = cursor->at;
    uint64_t walked = how == MDB_FIRST ? 0 : how == MDB_NEXT ? cursor->walked : KV_JUMPED;
    cursor->at = found ? entry->key : (struct bytes){0};
    cursor->walked = found && walked != KV_JUMPED ? walked + 1 : KV_JUMPED;
    if (!found && walked != KV_JUMPED && walked != kv_count(part))
        return kv_damaged(part, "it does not have as many entries as were stored");
    if (found && how == MDB_NEXT && bytes_compare(before, entry->key) >= 0)
        return kv_damaged(part, "its keys are out of order");
    return found;
}

/* A damaged key leads a search astray, but only to a place beside itself: so before anyone is told
 * that a key is not there, the checksums on both sides of the gap are checked. This checks the
 * lower side, once a search has stopped at the upper one or found none. */
static bool check_gap(struct kv_cursor *cursor, bool has_upper)
{
    struct kv_entry lower = {0};
    return move(cursor, has_upper ? MDB_PREV : MDB_LAST, (struct bytes){0}, &lower);
}

static bool search(struct kv_cursor *cursor, struct bytes key, struct kv_entry *entry)
{
    bool found = move(cursor, MDB_SET_RANGE, key, entry);
    if (cursor->part->txn->writable || (found && bytes_equal(entry->key, key)))
        return found;
    bool has_lower = check_gap(cursor, found);
    return found && move(cursor, has_lower ? MDB_NEXT : MDB_FIRST, key, entry);
}

static void set_bound(struct kv_part *part, struct bytes key)
{
    part->bounded = true;
    part->bound_size = key.size;
    put_bytes(part->bound, key);
}

/* Whether the key is known to be above all that the part has. */
static bool above_all(struct kv_part *part, struct bytes key)
{
    if (!part->exists)
        return true;
    if (!part->txn->writable)
        return false;
    if (!part->bounded) {
        struct kv_entry last = {0};
        set_bound(part, kv_last(part, &last) ? last.key : (struct bytes){0});
    }
    return bytes_compare(key, bytes_of(part->bound, part->bound_size)) > 0;
}

/* Lookups in key order often go from page to page. A search inside a page waits for memory at each
 * of its steps, so then the next page is fetched whole, ahead of its search. */
static void fetch_page_ahead(struct kv_cursor *cursor, const struct kv_entry *found)
{
    uintptr_t size = cursor->part->txn->kv->page_bytes;
    uintptr_t page = (uintptr_t)found->key.data & ~(size - 1), last = cursor->page;
    cursor->page = page;
    for (uintptr_t at = 0; page > last && page - last <= 2 * size && at < size;
         at += CACHE_LINE_BYTES)
        __builtin_prefetch((const void *)(page + size + at));
}

bool kv_get(struct kv_part *part, struct bytes key, struct bytes *value)
{
    struct kv_entry entry = {0};
    if (above_all(part, key) || key.size == 0)
        return false;
    bool found = move(&part->own, MDB_SET_RANGE, key, &entry);
    if (!found || !bytes_equal(entry.key, key)) {
        check_gap(&part->own, found);
        return false;
    }
    fetch_page_ahead(&part->own, &entry);
    *value = entry.value;
    return true;
}

bool kv_get_surely(struct kv_part *part, struct bytes key, struct bytes *value)
{
    bool found = kv_get(part, key, value);
    if (found || part->counted || !part->exists)
        return found;
    uint64_t count = 0;
    struct kv_entry entry;
    while (move(&part->own, count ? MDB_NEXT : MDB_FIRST, (struct bytes){0}, &entry))
        count++;
    part->counted = count == kv_count(part);
    if (!part->counted)
        kv_damaged(part, "it does not have as many entries as were stored");
    return false;
}

bool kv_first_from(struct kv_part *part, struct bytes key, struct kv_entry *entry)
{
    return kv_seek(&part->own, key, entry);
}

bool kv_last(struct kv_part *part, struct kv_entry *entry)
{
    return move(&part->own, MDB_LAST, (struct bytes){0}, entry);
}

bool kv_seek(struct kv_cursor *cursor, struct bytes key, struct kv_entry *entry)
{
    return !above_all(cursor->part, key) &&
           (key.size ? search(cursor, key, entry) : move(cursor, MDB_FIRST, key, entry));
}

/* A part that was written in order lies in the file in order, but a page is filled from its end:
 * the processor does not foresee that, so the same place of the next page is fetched ahead. */
HOT_PATH bool kv_next(struct kv_cursor *cursor, struct kv_entry *entry)
{
    if (!move(cursor, MDB_NEXT, (struct bytes){0}, entry))
        return false;
    uintptr_t ahead = (uintptr_t)entry->key.data + cursor->part->txn->kv->page_bytes;
    __builtin_prefetch((const void *)ahead);
    __builtin_prefetch((const void *)(ahead + CACHE_LINE_BYTES));
    return true;
}

/* ---- Writes ---- */

static void note_write(struct kv_part *part)
{
    struct kv_txn *txn = part->txn;
    assert(part->written);
    if (!part->unlisted) {
        part->unlisted = true;
        part->next_unlisted = txn->unlisted;
        txn->unlisted = part;
    }
    if (++txn->writes == WRITEBACK_WRITES)
        writeback_start(&txn->writeback, txn->kv);
    else if (txn->writes % WRITEBACK_WRITES == 0)
        atomic_store_explicit(&txn->writeback.appended_bytes, txn->appended_bytes,
                              memory_order_relaxed);
}

/* MDB_APPEND leaves full pages, but walks down from the root each time; a plain put stays on the
 * cursor's page, but splits it less well. So an append says so only when the page looks full. Nodes
 * fill a page from its end, which shows when a new one has begun. A wrong guess only costs time. */
enum { PAGE_HEADER_BYTES = 16, NODE_HEADER_BYTES = 8, NODE_OFFSET_BYTES = 2 };

static size_t node_bytes(struct bytes key, size_t value_size)
{
    return ((NODE_HEADER_BYTES + key.size + value_size + 1) & ~(size_t)1) + NODE_OFFSET_BYTES;
}

static void note_append(struct kv_part *part, struct bytes key, const MDB_val *value)
{
    size_t size = node_bytes(key, value->mv_size);
    uintptr_t node = (uintptr_t)value->mv_data - key.size;
    if (node + size - NODE_OFFSET_BYTES != part->last_node)
        part->page_room = part->last_node ? part->txn->kv->page_bytes - PAGE_HEADER_BYTES : 0;
    part->page_room -= size < part->page_room ? size : part->page_room;
    part->last_node = node;
    part->txn->appended_bytes += size;
    set_bound(part, key);
}

void kv_put(struct kv_part *part, struct bytes key, struct bytes value)
{
    kv_put_pair(part, key, (struct bytes){0}, value);
}

void kv_put_pair(struct kv_part *part, struct bytes key, struct bytes head, struct bytes tail)
{
    if (failed(part->txn->err) || (!part->written && !part_begin_writing(part)))
        return;
    bool append = above_all(part, key);
    MDB_cursor *mdb = ready(&part->own);
    MDB_val mdb_key = val_of(key);
    MDB_val room = {.mv_size = head.size + tail.size + KV_CHECKSUM_BYTES};
    unsigned flags =
        MDB_RESERVE | (append && node_bytes(key, room.mv_size) > part->page_room ? MDB_APPEND : 0);
    if (!mdb || !part_ok(part, mdb_cursor_put(mdb, &mdb_key, &room, flags), "write"))
        return;
    uint8_t *end = put_bytes(put_bytes(room.mv_data, head), tail);
    put_fixed(end, checksum(part, key, bytes_of(room.mv_data, head.size + tail.size)),
              KV_CHECKSUM_BYTES);
    if (append)
        note_append(part, key, &room);
    note_write(part);
}

void kv_cursor_delete(struct kv_cursor *cursor)
{
    struct kv_part *part = cursor->part;
    MDB_cursor *mdb = ready(cursor);
    if (mdb && (part->written || part_begin_writing(part)) &&
        part_ok(part, mdb_cursor_del(mdb, 0), "write"))
        note_write(part);
}

bool kv_delete(struct kv_part *part, struct bytes key)
{
    struct bytes value;
    if (!kv_get(part, key, &value))
        return false;
    kv_cursor_delete(&part->own);
    return true;
}

void kv_empty(struct kv_part *part)
{
    if (kv_count(part) == 0 || (!part->written && !part_begin_writing(part)) ||
        !part_ok(part, mdb_drop(part->txn->view->mdb, part->handle->dbi, 0), "write"))
        return;
    set_bound(part, (struct bytes){0});
    note_write(part);
}

/* ---- Cursors ---- */

struct kv_cursor *kv_cursor(struct kv_part *part)
{
    struct kv_txn *txn = part->txn;
    struct kv_cursor *cursor = alloc(txn->err, 1, sizeof *cursor);
    if (!cursor)
        return &txn->no_cursor;
    *cursor = (struct kv_cursor){.part = part, .next = txn->cursors, .link = &txn->cursors};
    if (cursor->next)
        cursor->next->link = &cursor->next;
    txn->cursors = cursor;
    part->cursors++;
    return cursor;
}

void kv_cursor_close(struct kv_cursor *cursor)
{
    if (!cursor || !cursor->link)
        return;
    *cursor->link = cursor->next;
    if (cursor->next)
        cursor->next->link = cursor->link;
    if (cursor->mdb)
        mdb_cursor_close(cursor->mdb);
    cursor->part->cursors--;
    free(cursor);
}
