/* LMDB's transactions and handles.
 *
 * The handles of an environment are common to its transactions. Only one of them may open any, the
 * others see a new one only if they begin later, and closing one that another uses is fatal. So
 * each reader opens the data file again, as a read-only environment of its own, outside LMDB's lock
 * file. Writers cannot see a transaction there, and would reuse its pages. It is therefore covered
 * by a *pin*: a transaction in the main environment that reads nothing.
 *
 * 1. The pin begins before the reader's own transaction and ends after it. So its commit is no
 *    newer, and LMDB reuses no page of that commit or of any later one.
 * 2. The main environment's handles are the writer's alone, and none outlives its transaction.
 * 3. A handle is open for as long as it has users. A reader's outlive its transaction, which LMDB
 *    allows only if the one that opened them commits. */
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kv/internal.h"

enum { MAP_SLACK_BYTES = 16 << 20, PID_TRIES = 100, PID_PAUSE_MICROS = 10000 };

static bool find_names(struct view *view, const struct kv *kv, dw_error *err)
{
    return kv_ok(kv, mdb_dbi_open(view->mdb, NULL, 0, &view->names), "read", err);
}

/* ---- Readers ---- */

/* Only a little more than the file, since a process may have many readers. */
static int size_map(const struct view *view, const struct kv *kv)
{
    struct stat file;
    if (fstat(kv->presence_fd, &file) != 0)
        return errno;
    size_t bytes = (size_t)file.st_size + (size_t)file.st_size / 16 + MAP_SLACK_BYTES;
    return mdb_env_set_mapsize(view->env, bytes & ~(size_t)0xffff);
}

static bool open_environment(struct view *view, const struct kv *kv, dw_error *err)
{
    int fd = -1;
    int result = mdb_env_create(&view->env);
    if (!result)
        result = mdb_env_set_maxdbs(view->env, KV_READER_HANDLES_MAX);
    if (!result)
        result = size_map(view, kv);
    if (!result)
        result = mdb_env_open(view->env, kv->data_path,
                              MDB_RDONLY | MDB_NOLOCK | MDB_NOSUBDIR | MDB_NOTLS, 0);
    if (!result)
        result = mdb_env_get_fd(view->env, &fd);
    if (!result && fcntl(fd, F_SETFD, FD_CLOEXEC) != 0)
        result = errno;
    return kv_ok(kv, result, "open the store", err) && presence_check_file(kv, fd, err);
}

static int begin_or_renew(MDB_env *env, MDB_txn **txn)
{
    return *txn ? mdb_txn_renew(*txn) : mdb_txn_begin(env, NULL, MDB_RDONLY, txn);
}

/* LMDB marks a process as alive by a lock at the offset of its pid, and says EAGAIN if another has
 * that: one with the same pid in another container. A short command soon leaves. */
static bool begin_pin(struct view *view, const struct kv *kv, dw_error *err)
{
    int result = begin_or_renew(kv->env, &view->pin);
    if (result == MDB_READERS_FULL && mdb_reader_check(kv->env, NULL) == MDB_SUCCESS)
        result = begin_or_renew(kv->env, &view->pin);
    for (int try = 0; result == EAGAIN && try < PID_TRIES; try++) {
        usleep(PID_PAUSE_MICROS);
        result = begin_or_renew(kv->env, &view->pin);
    }
    if (result == EAGAIN)
        return err_store(err, DW_CAUSE_BUSY,
                         "%s is open in another container by a process with the same pid, %d, and "
                         "LMDB tells processes apart by that; run both in one PID namespace",
                         kv->folder, getpid());
    return kv_ok(kv, result, "begin a transaction", err);
}

static int begin_own(struct view *view, const struct kv *kv)
{
    int result = begin_or_renew(view->env, &view->mdb);
    while (result == MDB_MAP_RESIZED && !(result = size_map(view, kv)))
        result = begin_or_renew(view->env, &view->mdb);
    return result;
}

bool view_begin_read(struct view *view, const struct kv *kv, dw_error *err)
{
    if (!begin_pin(view, kv, err) || (!view->env && !open_environment(view, kv, err)))
        return false;
    int result = begin_own(view, kv);
    /* The pin gets a commit only once its meta page is whole. A newer one may have been read while
     * it was being copied in, so that is read again. */
    for (size_t whole = mdb_txn_id(view->pin); !result && mdb_txn_id(view->mdb) > whole;) {
        whole = mdb_txn_id(view->mdb);
        mdb_txn_reset(view->mdb);
        result = begin_own(view, kv);
    }
    return kv_ok(kv, result, "begin a transaction", err) && find_names(view, kv, err);
}

void view_end_read(struct view *view)
{
    if (view->opened) {
        mdb_txn_commit(view->mdb); /* which cannot fail for a reader */
        view->mdb = NULL;
        view->opened = false;
    } else {
        mdb_txn_reset(view->mdb);
    }
    mdb_txn_reset(view->pin);
}

void view_unpin(struct view *view)
{
    if (view->pin)
        mdb_txn_abort(view->pin);
    view->pin = NULL;
}

static bool any_handle(struct named *item)
{
    (void)item;
    return true;
}

void view_close_read(struct view *view)
{
    assert(view->handles.count == 0);
    names_remove(&view->handles, any_handle);
    if (view->mdb)
        mdb_txn_abort(view->mdb);
    if (view->env)
        mdb_env_close(view->env);
    view_unpin(view);
}

/* ---- The writer ---- */

bool view_begin_write(struct view *view, const struct kv *kv, dw_error *err)
{
    /* A reader that was killed holds its slot, and every page freed since, until this check. */
    mdb_reader_check(kv->env, NULL);
    view->env = kv->env;
    return kv_ok(kv, mdb_txn_begin(kv->env, NULL, 0, &view->mdb), "begin a transaction", err) &&
           find_names(view, kv, err);
}

int view_end_write(struct view *view, bool commit)
{
    int result = MDB_SUCCESS;
    if (commit)
        result = mdb_txn_commit(view->mdb);
    else if (view->mdb)
        mdb_txn_abort(view->mdb);
    for (size_t i = 0; i < view->handles.bucket_count; i++)
        for (const struct named *item = view->handles.buckets[i]; item; item = item->next)
            mdb_dbi_close(view->env, ((const struct handle *)item)->dbi);
    names_remove(&view->handles, any_handle);
    return result;
}

/* ---- Handles ---- */

/* LMDB's own order, so its tools read the store; but most keys differ before this calls memcmp. */
static int compare_keys(const MDB_val *a, const MDB_val *b)
{
    return bytes_compare(bytes_of_val(*a), bytes_of_val(*b));
}

static struct handle *open_handle(struct kv_txn *txn, const struct named *name, bool create)
{
    struct view *view = txn->view;
    struct handle *handle =
        (struct handle *)names_add(&view->handles, name->name, name->hash, sizeof *handle);
    if (!handle) {
        err_memory(txn->err);
        return NULL;
    }
    int result = mdb_dbi_open(view->mdb, name->name, create ? MDB_CREATE : 0, &handle->dbi);
    view->opened = true;
    if (!result)
        result = mdb_set_compare(view->mdb, handle->dbi, compare_keys);
    if (kv_ok(txn->kv, result, "open a partition", txn->err))
        return handle;
    names_delete(&view->handles, &handle->named);
    return NULL;
}

struct handle *handle_take(struct kv_txn *txn, const struct named *name, bool create)
{
    struct view *view = txn->view;
    MDB_stat stat;
    pthread_mutex_lock(&view->mutex);
    struct handle *handle = (struct handle *)names_find(&view->handles, name->name, name->hash);
    /* LMDB updates a handle from an earlier transaction at its first use. With that done here,
     * threads that share the view only read it. */
    if (handle)
        kv_ok(txn->kv, mdb_stat(view->mdb, handle->dbi, &stat), "read", txn->err);
    else
        handle = open_handle(txn, name, create);
    if (handle)
        handle->users++;
    pthread_mutex_unlock(&view->mutex);
    return handle;
}

void handle_drop(struct view *view, struct handle *handle)
{
    pthread_mutex_lock(&view->mutex);
    assert(handle->users > 0);
    if (--handle->users == 0) {
        mdb_dbi_close(view->env, handle->dbi);
        names_delete(&view->handles, &handle->named);
    }
    pthread_mutex_unlock(&view->mutex);
}
