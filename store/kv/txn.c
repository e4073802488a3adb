/* Transactions. A plain read transaction is reset and kept with its parts and cursors, so that a
 * lookup allocates nothing; an opener is made anew, since only a commit publishes its handles. */
#include <stdlib.h>

#include "kv/internal.h"

/* A long-lived process meets new partitions every day; past this many it forgets them all. */
enum { HANDLES_KEPT = 16384 };

dw_error *kv_error(const struct kv_txn *txn)
{
    return txn->err;
}

uint64_t kv_snapshot(const struct kv_txn *txn)
{
    return mdb_txn_id(txn->mdb);
}

static bool release_part(struct named *item, void *context)
{
    struct kv_part *part = (struct kv_part *)item;
    (void)context;
    if (part->own.mdb)
        mdb_cursor_close(part->own.mdb);
    return true;
}

static void close_cursors(struct kv_txn *txn)
{
    while (txn->cursors)
        kv_cursor_close(txn->cursors);
}

static void destroy(struct kv_txn *txn)
{
    names_remove(&txn->parts, release_part, NULL);
    if (txn->mdb)
        mdb_txn_abort(txn->mdb);
    free(txn);
}

void txns_free_idle(struct kv *kv)
{
    for (struct kv_txn *txn; (txn = kv->idle);) {
        kv->idle = txn->next_idle;
        destroy(txn);
    }
}

static struct kv_txn *create(struct kv *kv, dw_error *err)
{
    struct kv_txn *txn = alloc(err, 1, sizeof *txn + sizeof *txn->no_part);
    if (txn) {
        txn->kv = kv;
        txn->no_part = (struct kv_part *)(txn + 1);
        txn->no_part->txn = txn;
        txn->no_part->own.part = txn->no_cursor.part = txn->no_part;
    }
    return txn;
}

/* Counts a transaction out; `reusable` is kept for the next reader. */
static void leave(struct kv *kv, struct kv_txn *reusable)
{
    pthread_mutex_lock(&kv->mutex);
    if (reusable) {
        reusable->next_idle = kv->idle;
        kv->idle = reusable;
    }
    if (--kv->active == 0 && kv->handles.count > HANDLES_KEPT) {
        txns_free_idle(kv);
        handles_close_partitions(kv);
    }
    pthread_mutex_unlock(&kv->mutex);
}

static int begin_lmdb(struct kv_txn *txn)
{
    if (txn->mdb)
        return mdb_txn_renew(txn->mdb);
    /* A reader that was killed holds its slot, and every page freed since, until this check. */
    MDB_env *env = txn->kv->env;
    if (txn->writable)
        mdb_reader_check(env, NULL);
    int result = mdb_txn_begin(env, NULL, txn->writable ? 0 : MDB_RDONLY, &txn->mdb);
    if (result == MDB_READERS_FULL && mdb_reader_check(env, NULL) == MDB_SUCCESS)
        result = mdb_txn_begin(env, NULL, MDB_RDONLY, &txn->mdb);
    return result;
}

static struct kv_txn *begin(struct kv *kv, bool opener, bool writable, dw_error *err)
{
    if (opener)
        pthread_mutex_lock(&kv->opening);
    pthread_mutex_lock(&kv->mutex);
    kv->active++;
    uint64_t published = kv->published;
    struct kv_txn *txn = opener ? NULL : kv->idle;
    if (txn)
        kv->idle = txn->next_idle;
    pthread_mutex_unlock(&kv->mutex);

    if (txn || (txn = create(kv, err))) {
        txn->err = err;
        txn->opener = opener;
        txn->writable = writable;
        txn->published = published;
        txn->wants_handles = false;
        txn->use++;
        if (kv_ok(kv, begin_lmdb(txn), "begin a transaction", err))
            return txn;
        destroy(txn);
    }
    leave(kv, NULL);
    if (opener)
        pthread_mutex_unlock(&kv->opening);
    return NULL;
}

static bool end_opener(struct kv_txn *txn, bool commit)
{
    struct kv *kv = txn->kv;
    bool writable = txn->writable;
    names_remove(&txn->parts, release_part, NULL);
    if (commit)
        commit = kv_ok(kv, mdb_txn_commit(txn->mdb), "commit", txn->err);
    else
        mdb_txn_abort(txn->mdb);
    writeback_stop(&txn->writeback);
    if (txn->opened) {
        pthread_mutex_lock(&kv->mutex);
        handles_settle(kv, commit);
        pthread_mutex_unlock(&kv->mutex);
    }
    free(txn);
    leave(kv, NULL);
    pthread_mutex_unlock(&kv->opening);
    if (writable)
        write_lock_release(kv);
    return commit;
}

static bool end(struct kv_txn *txn, bool commit)
{
    close_cursors(txn);
    if (txn->opener)
        return end_opener(txn, commit);
    mdb_txn_reset(txn->mdb);
    leave(txn->kv, txn);
    return commit;
}

bool kv_commit(struct kv_txn *txn)
{
    if (!txn)
        return false;
    directory_update(txn);
    return end(txn, !failed(txn->err));
}

void kv_abort(struct kv_txn *txn)
{
    if (txn)
        end(txn, false);
}

struct kv_txn *kv_write(struct kv *kv, void (*waiting)(void *context), void *context, dw_error *err)
{
    if (failed(err) || !write_lock_take(kv, waiting, context, err))
        return NULL;
    struct kv_txn *txn = begin(kv, true, true, err);
    if (!txn)
        write_lock_release(kv);
    return txn;
}

/* Runs `prepare` for the handles that it opens, whatever else it finds. */
static void publish_handles(struct kv *kv, void (*prepare)(struct kv_txn *txn, void *context),
                            void *context, dw_error *err)
{
    struct kv_txn *txn = begin(kv, true, false, err);
    if (!txn)
        return;
    prepare(txn, context);
    if (err->code != DW_STORE)
        err_clear(err);
    end(txn, !failed(err));
}

struct kv_txn *kv_read(struct kv *kv, void (*prepare)(struct kv_txn *txn, void *context),
                       void *context, dw_error *err)
{
    struct kv_txn *txn = failed(err) ? NULL : begin(kv, false, false, err);
    while (txn && prepare) {
        txn->preparing = true;
        prepare(txn, context);
        txn->preparing = false;
        if (!failed(err))
            break;
        if (!txn->wants_handles) {
            end(txn, false);
            return NULL;
        }
        /* Its snapshot is let go, but it still counts: no handle is closed before the next try. */
        close_cursors(txn);
        mdb_txn_reset(txn->mdb);
        err_clear(err);
        publish_handles(kv, prepare, context, err);
        struct kv_txn *next = failed(err) ? NULL : begin(kv, false, false, err);
        leave(kv, txn);
        txn = next;
    }
    return txn;
}
