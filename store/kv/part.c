/* From a part's name to its handle. A store may have millions of parts, and opening a handle costs
 * more with each one that is open, so a transaction takes handles away from parts as it goes.
 * Nobody outside kv/ notices: a part is attached again when it is next used.
 *
 * 1. A part that was written keeps its handle to the end, since LMDB's commit needs it. So do one
 *    that has a cursor open, and the directory, whose own cursor is used for walks.
 * 2. Any other part is a *newcomer* the first two times that it is attached, and is detached
 *    KV_NEWCOMERS newcomers later. So a walk over all partitions has only a few handles open, even
 *    if an index leads to each of them once more.
 * 3. A part that is attached more often is a *regular*, and stays. After REGULARS_MAX of those, a
 *    *sweep* detaches them all. */
#include <assert.h>

#include "base/day.h"
#include "base/hash.h"
#include "kv/internal.h"

enum {
    NEWCOMER_VISITS = 2,
    REGULARS_MAX = 8192 /* more than a table and its source have in ten years */
};

/* ---- Attaching ---- */

static void close_own_cursor(struct kv_part *part)
{
    if (part->own.mdb)
        mdb_cursor_close(part->own.mdb);
    part->own = (struct kv_cursor){.part = part};
}

static void detach(struct kv_part *part)
{
    assert(!part->written && !part->cursors);
    close_own_cursor(part);
    if (part->handle)
        handle_drop(part->txn->view, part->handle);
    part->handle = NULL;
}

static bool detach_if_free(struct named *item)
{
    struct kv_part *part = (struct kv_part *)item;
    if (part && !part->written && !part->cursors && strcmp(item->name, KV_DIRECTORY) != 0)
        detach(part);
    return false;
}

static bool attach(struct kv_part *part, bool create)
{
    struct kv_txn *txn = part->txn;
    if (part->visits < NEWCOMER_VISITS) {
        struct kv_part **place = &txn->newcomers[txn->next_newcomer++ % KV_NEWCOMERS];
        detach_if_free((struct named *)*place);
        *place = part;
        part->visits++;
    } else if (++txn->regulars == REGULARS_MAX) {
        names_remove(&txn->parts, detach_if_free);
        txn->regulars = 0;
    }
    part->handle = handle_take(txn, &part->named, create);
    return part->handle && !failed(txn->err);
}

COLD_PATH bool part_attach(struct kv_part *part)
{
    return part->handle || attach(part, false);
}

COLD_PATH bool part_begin_writing(struct kv_part *part)
{
    assert(part->txn->writable && !part->written);
    if (!part->handle && !attach(part, true))
        return false;
    part->exists = part->written = true;
    part->revision = part->txn->revision;
    part->txn->written_parts++;
    if (part->discarded)
        discard_finish(part);
    return !failed(part->txn->err);
}

static bool release_part(struct named *item)
{
    struct kv_part *part = (struct kv_part *)item;
    if (part->written)
        close_own_cursor(part);
    else
        detach(part);
    return true;
}

void parts_free(struct kv_txn *txn)
{
    names_remove(&txn->parts, release_part);
    memset(txn->newcomers, 0, sizeof txn->newcomers);
    txn->regulars = 0;
}

void kv_release_parts(struct kv_txn *txn)
{
    assert(!txn->writable);
    if (!txn->cursors)
        parts_free(txn);
}

/* ---- Finding ---- */

bool part_exists(struct kv_txn *txn, const char *name)
{
    MDB_val key = val_of(bytes_text(name));
    MDB_val record;
    int result = mdb_get(txn->view->mdb, txn->view->names, &key, &record);
    return result != MDB_NOTFOUND && kv_ok(txn->kv, result, "read", txn->err);
}

/* Finds out whether the part exists in this commit. LMDB's record of a sub-database has no
 * checksum, so it is compared with the directory's, which has. */
static void look_for(struct kv_part *part)
{
    struct kv_txn *txn = part->txn;
    const char *name = part->named.name;
    part->exists = part_exists(txn, name);
    uint64_t count = kv_count(part);
    uint64_t listed = directory_covers(name) ? directory_count(txn, name) : count;
    part->discarded = count && !listed && discard_has(txn, name);
    if (count != listed && !part->discarded)
        kv_damaged(part, "it does not have as many entries as were stored");
    if (part->discarded || failed(txn->err))
        part->exists = false;
    if (!part->exists && !failed(txn->err))
        part->absent_in = txn->commit + 1;
}

struct kv_part *part_known(struct kv_txn *txn, const char *name)
{
    return (struct kv_part *)names_find(&txn->parts, name, hash_bytes(bytes_text(name), 0));
}

__attribute__((noinline)) static struct kv_part *find_part(struct kv_txn *txn, const char *name,
                                                           const char *end)
{
    if (failed(txn->err))
        return txn->no_part;
    uint64_t hash = hash_bytes(bytes_of(name, (size_t)(end - name)), 0);
    struct kv_part *part = (struct kv_part *)names_find(&txn->parts, name, hash);
    if (!part) {
        size_t size = sizeof *part + (txn->writable ? KV_KEY_BYTES_MAX : 0);
        part = (struct kv_part *)names_add(&txn->parts, name, hash, size);
        if (!part) {
            err_memory(txn->err);
            return txn->no_part;
        }
        part->txn = txn;
        part->own.part = part;
    }
    if (!part->exists && part->absent_in != txn->commit + 1)
        look_for(part);
    return part;
}

struct kv_part *kv_part(struct kv_txn *txn, const char *name)
{
    return find_part(txn, name, name + strlen(name));
}

/* Names are checked against DW_NAME_BYTES_MAX where they are given; this only keeps to the room. */
static char *add_name(char *out, const char *name)
{
    return mempcpy(out, name, strnlen(name, DW_NAME_BYTES_MAX + 16));
}

struct kv_part *kv_partition(struct kv_txn *txn, const char *family, dw_day day)
{
    char name[KV_NAME_BYTES_MAX];
    char *end = add_name(name, family);
    *end++ = '/';
    end = day_print(end, day);
    *end = '\0';
    return find_part(txn, name, end);
}

struct kv_part *kv_side(struct kv_txn *txn, const char *kind, const char *owner)
{
    char name[KV_NAME_BYTES_MAX];
    name[0] = '#';
    char *end = stpcpy(name + 1, kind);
    if (owner) {
        *end++ = '/';
        end = add_name(end, owner);
        *end = '\0';
    }
    return find_part(txn, name, end);
}

const char *kv_name(const struct kv_part *part)
{
    return part->named.name;
}

uint64_t kv_count(struct kv_part *part)
{
    struct kv_txn *txn = part->txn;
    MDB_stat stat;
    if (!part->exists || failed(txn->err) || (!part->handle && !part_attach(part)) ||
        !kv_ok(txn->kv, mdb_stat(txn->view->mdb, part->handle->dbi, &stat), "read", txn->err))
        return 0;
    return stat.ms_entries;
}

bool kv_damaged(struct kv_part *part, const char *what)
{
    return err_damage(part->txn->err, "%s: %s is damaged: %s", part->txn->kv->folder,
                      part->named.name, what);
}
