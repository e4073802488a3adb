/* Transactions. A read transaction that ends is kept, with its view, parts and cursors, and begun
 * again for the next reader, so that a lookup opens and allocates nothing. That is sound because a
 * sub-database is never dropped: a part that existed in one commit exists in every later one. */
#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/random.h>

#include "kv/internal.h"

/* What a long-lived process keeps: it meets new partitions every day. */
enum { IDLE_MAX = 32, IDLE_PARTS_MAX = 16384 };

dw_error *kv_error(const struct kv_txn *txn)
{
    return txn->err;
}

static struct kv_txn *create(struct kv *kv, dw_error *err)
{
    struct kv_txn *txn = alloc(err, 1, sizeof *txn + sizeof *txn->no_part);
    if (txn) {
        txn->kv = kv;
        txn->err = err;
        txn->use = 1;
        txn->view = &txn->own_view;
        txn->own_view.mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
        txn->no_part = (struct kv_part *)(txn + 1);
        txn->no_part->txn = txn;
        txn->no_part->own.part = txn->no_cursor.part = txn->no_part;
    }
    return txn;
}

static void close_cursors(struct kv_txn *txn)
{
    while (txn->cursors)
        kv_cursor_close(txn->cursors);
}

/* ---- Reading ---- */

static void free_reader(struct kv_txn *txn)
{
    parts_free(txn);
    view_close_read(&txn->own_view);
    free(txn);
}

static struct kv_txn *take_idle(struct kv *kv)
{
    pthread_mutex_lock(&kv->mutex);
    struct kv_txn *txn = kv->idle;
    if (txn) {
        kv->idle = txn->next_idle;
        kv->idle_count--;
    }
    pthread_mutex_unlock(&kv->mutex);
    return txn;
}

static bool keep_idle(struct kv_txn *txn)
{
    struct kv *kv = txn->kv;
    pthread_mutex_lock(&kv->mutex);
    bool kept = kv->idle_count < IDLE_MAX;
    if (kept) {
        txn->next_idle = kv->idle;
        kv->idle = txn;
        kv->idle_count++;
    }
    pthread_mutex_unlock(&kv->mutex);
    return kept;
}

void txns_free_idle(struct kv *kv)
{
    for (struct kv_txn *txn; (txn = take_idle(kv));)
        free_reader(txn);
}

void kv_close_at_exit(struct kv *kv)
{
    pthread_mutex_lock(&kv->mutex);
    for (struct kv_txn *txn = kv->idle; txn; txn = txn->next_idle)
        view_unpin(txn->view);
    pthread_mutex_unlock(&kv->mutex);
}

static void end_read(struct kv_txn *txn)
{
    close_cursors(txn);
    if (txn->view == &txn->own_view && txn->parts.count <= IDLE_PARTS_MAX) {
        view_end_read(txn->view);
        if (keep_idle(txn))
            return;
    }
    free_reader(txn);
}

struct kv_txn *kv_read(struct kv *kv, void (*prepare)(struct kv_txn *txn, void *context),
                       void *context, dw_error *err)
{
    struct kv_txn *txn = failed(err) ? NULL : take_idle(kv);
    if (!txn && (failed(err) || !(txn = create(kv, err))))
        return NULL;
    txn->err = err;
    txn->use++;
    if (!view_begin_read(txn->view, kv, err)) {
        free_reader(txn);
        return NULL;
    }
    uint64_t previous = txn->commit;
    txn->commit = mdb_txn_id(txn->view->mdb);
    if (txn->parts.count && txn->commit != previous && discard_pending(txn))
        parts_free(txn); /* it may know one of those as it was */
    if (prepare && !failed(err))
        prepare(txn, context);
    if (!failed(err))
        return txn;
    end_read(txn);
    return NULL;
}

struct kv_txn *kv_read_same(const struct kv_txn *base, dw_error *err)
{
    assert(!base->writable);
    struct kv_txn *txn = failed(err) ? NULL : create(base->kv, err);
    if (txn) {
        txn->view = base->view;
        txn->commit = base->commit;
    }
    return txn;
}

/* ---- Writing: these run under the write lock ---- */

static bool end_write(struct kv_txn *txn, bool commit)
{
    close_cursors(txn);
    parts_free(txn);
    bool committed =
        kv_ok(txn->kv, view_end_write(txn->view, commit), "commit", txn->err) && commit;
    writeback_stop(&txn->writeback);
    if (txn->holds_folder)
        presence_release_folder(txn->kv);
    free(txn);
    return committed;
}

static struct kv_txn *begin_write(struct kv *kv, dw_error *err)
{
    struct kv_txn *txn = create(kv, err);
    if (!txn)
        return NULL;
    txn->writable = true;
    if (getrandom(&txn->revision, sizeof txn->revision, 0) != sizeof txn->revision)
        err_system(err, errno, "cannot get a random number");
    txn->revision |= 1;
    if (failed(err) || !view_begin_write(txn->view, kv, err)) {
        end_write(txn, false);
        return NULL;
    }
    txn->commit = mdb_txn_id(txn->view->mdb);
    return txn;
}

/* A failure here is not the caller's, whose commit stands. The next commit tries again. */
static void finish_discarding(struct kv *kv)
{
    dw_error err;
    err_clear(&err);
    for (bool pending = true; pending && !failed(&err);) {
        struct kv_txn *txn = begin_write(kv, &err);
        if (!txn)
            return;
        discard_finish_some(txn);
        pending = discard_pending(txn);
        end_write(txn, !failed(&err));
    }
}

/* ---- Either ---- */

struct kv_txn *kv_write(struct kv *kv, void (*waiting)(void *context), void *context, dw_error *err)
{
    if (failed(err) || !presence_may_write(kv, err) || !write_lock_take(kv, waiting, context, err))
        return NULL;
    struct kv_txn *txn = begin_write(kv, err);
    if (!txn)
        write_lock_release(kv);
    return txn;
}

bool kv_commit(struct kv_txn *txn)
{
    if (!txn)
        return false;
    assert(txn->writable);
    struct kv *kv = txn->kv;
    directory_update(txn);
    bool discarded = discard_pending(txn);
    bool committed = end_write(txn, !failed(txn->err));
    if (committed && discarded)
        finish_discarding(kv);
    write_lock_release(kv);
    return committed;
}

void kv_abort(struct kv_txn *txn)
{
    if (txn && txn->writable) {
        struct kv *kv = txn->kv;
        end_write(txn, false);
        write_lock_release(kv);
    } else if (txn) {
        end_read(txn);
    }
}
