/* Backup and compact, which are one copy through cursors into a new data file.
 *
 * 1. The copy is made in a subfolder, and takes its name only when it is whole and synced. So a
 *    run that is killed leaves a subfolder that nothing reads, and that the next run removes.
 * 2. Whoever uses that subfolder holds the lock on its parent.
 * 3. The original's structure is checked first, and each checksum on the way, so damage is never
 *    copied as sound data. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/folder.h"
#include "care/parts.h"
#include "row/rows.h"

#define DRAFT "unfinished-copy"

/* What one transaction of the copy holds in memory. */
enum { SLICE_BYTES = 64 << 20, SLICE_PARTS = 500, ENTRY_OVERHEAD_BYTES = 16 };

/* In the order in which they take their places. The lock file is replaced too, so that a process
 * that is still dying cannot pass the old file's transaction number on to the new one. */
static const char *const store_files[] = {"lock.mdb", "data.mdb"};

struct copy {
    dw_store *store;
    const char *folder; /* where the copy is to be */
    bool replaces;      /* that is the store's own folder */
    dw_error *err;
    int folder_fd;
    struct buf path;
    struct stat original;
    struct meter meter;
    uint64_t bytes;

    struct kv *draft;
    struct kv_txn *slice;
    size_t slice_bytes, slice_parts;
};

static const char *path_in(struct copy *copy, const char *folder, const char *name)
{
    copy->path.size = 0;
    buf_printf(&copy->path, "%s/%s", folder, name);
    return buf_string(&copy->path);
}

static bool next_slice(struct copy *copy)
{
    kv_commit(copy->slice);
    copy->slice = kv_write(copy->draft, NULL, NULL, copy->err);
    copy->slice_bytes = copy->slice_parts = 0;
    return copy->slice != NULL;
}

static void copy_part(struct copy *copy, struct kv_part *from, uint64_t recorded)
{
    struct kv_cursor *cursor = kv_cursor(from);
    struct kv_part *to = NULL;
    copy->slice_parts++;
    for (struct kv_entry entry; kv_next(cursor, &entry); meter_step(&copy->meter)) {
        if (copy->slice_bytes > SLICE_BYTES || copy->slice_parts > SLICE_PARTS) {
            if (!next_slice(copy))
                break;
            to = NULL;
        }
        if (!to)
            to = kv_part(copy->slice, kv_name(from));
        kv_put(to, entry.key, entry.value);
        copy->slice_bytes += entry.key.size + entry.value.size + ENTRY_OVERHEAD_BYTES;
    }
    kv_cursor_close(cursor);
    if (to)
        kv_keep_revision(to, from);
    if (!failed(copy->err) && (to ? kv_count(to) : 0) != recorded)
        kv_damaged(from, "its entries are not as many as the directory says");
}

static void write_draft(struct copy *copy)
{
    struct txn txn;
    if (!parts_read(&txn, copy->store, &copy->meter.total, copy->err))
        return;
    const char *path = path_in(copy, copy->folder, DRAFT);
    copy->draft = kv_open(path, KV_CREATE, copy->err);
    if (copy->draft && next_slice(copy)) {
        catalog_make_parts(copy->slice);
        char name[KV_NAME_BYTES_MAX] = "";
        for (uint64_t recorded; kv_next_part(txn.kv, name, &recorded);) {
            copy_part(copy, kv_part(txn.kv, name), recorded);
            if (copy->slice_parts == SLICE_PARTS)
                kv_release_parts(txn.kv);
        }
        kv_commit(copy->slice);
    }
    kv_close(copy->draft);
    txn_abort(&txn);
}

/* A store that is replaced must stay its owner's. A backup may lie where owners cannot be set,
 * and its owner may write it even if the original is write-protected. */
static void take_ownership(struct copy *copy, int fd, const struct stat *model)
{
    bool kept = fchown(fd, model->st_uid, model->st_gid) == 0;
    kept = fchmod(fd, (model->st_mode & 07777) | (copy->replaces ? 0 : S_IWUSR)) == 0 && kept;
    if (!kept && copy->replaces)
        err_system(copy->err, errno, "cannot give the new file the old one's owner and mode");
}

static void finish_file(struct copy *copy, int draft_fd, const char *name)
{
    int fd = openat(draft_fd, name, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd >= 0)
        take_ownership(copy, fd, &copy->original);
    if (fd < 0 || fsync(fd) != 0 || fstat(fd, &status) != 0)
        err_system(copy->err, errno, "cannot sync the new %s", name);
    else
        copy->bytes = (uint64_t)status.st_size; /* the data file is the last */
    if (fd >= 0)
        close(fd);
}

static void publish(struct copy *copy, int draft_fd)
{
    for (size_t i = 0; i < COUNT_OF(store_files) && !failed(copy->err); i++)
        finish_file(copy, draft_fd, store_files[i]);
    for (size_t i = 0; i < COUNT_OF(store_files) && !failed(copy->err); i++)
        if (renameat(draft_fd, store_files[i], copy->folder_fd, store_files[i]) != 0)
            err_system(copy->err, errno, "cannot move the new %s into place", store_files[i]);
    if (!failed(copy->err) && fsync(copy->folder_fd) != 0)
        err_system(copy->err, errno, "cannot sync %s", copy->folder);
}

static void copy_store(struct copy *copy)
{
    if (stat(path_in(copy, copy->store->folder, "data.mdb"), &copy->original) != 0)
        err_system(copy->err, errno, "cannot read %s/data.mdb", copy->store->folder);
    if (!store_check(copy->store, copy->err))
        return;
    int draft_fd = -1;
    folder_remove(copy->folder_fd, DRAFT);
    if (mkdirat(copy->folder_fd, DRAFT, 0700) == 0)
        draft_fd = openat(copy->folder_fd, DRAFT, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (draft_fd < 0) {
        err_system(copy->err, errno, "cannot make %s/" DRAFT, copy->folder);
        return;
    }
    /* So that the owner can clear it away if root's run is killed; if not root, there is no need.
     */
    (void)!fchown(draft_fd, copy->original.st_uid, copy->original.st_gid);
    write_draft(copy);
    publish(copy, draft_fd);
    close(draft_fd);
    folder_remove(copy->folder_fd, DRAFT);
}

static struct copy copy_start(dw_store *store, const char *task, const char *folder, dw_error *err)
{
    return (struct copy){.store = store,
                         .folder = folder,
                         .err = err,
                         .folder_fd = -1,
                         .path = {.err = err},
                         .meter = {store, err, .task = task}};
}

static bool open_folder(struct copy *copy)
{
    copy->folder_fd = open(copy->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (copy->folder_fd < 0 && errno == ENOTDIR)
        return err_set(copy->err, DW_USAGE, "%s is not a folder", copy->folder);
    return copy->folder_fd >= 0 || err_system(copy->err, errno, "cannot open %s", copy->folder);
}

static void copy_end(struct copy *copy)
{
    if (copy->folder_fd >= 0)
        close(copy->folder_fd);
    buf_free(&copy->path);
}

/* ---- Backup ---- */

/* A new folder is as private as the store's, and is itself synced. */
static void settle_new_folder(struct copy *copy)
{
    struct stat model;
    if (stat(copy->store->folder, &model) == 0)
        take_ownership(copy, copy->folder_fd, &model);
    if (!folder_sync_parent(copy->folder_fd))
        err_system(copy->err, errno, "cannot sync the folder that holds %s", copy->folder);
}

static bool claim_folder(struct copy *copy)
{
    bool made = mkdir(copy->folder, 0700) == 0;
    if (!made && (errno == ENOENT || errno == ENOTDIR))
        return err_set(copy->err, DW_USAGE, "there is no folder to make %s in", copy->folder);
    if (!made && errno != EEXIST)
        return err_system(copy->err, errno, "cannot make %s", copy->folder);
    if (!open_folder(copy))
        return false;
    int refusal = flock(copy->folder_fd, LOCK_EX | LOCK_NB) == 0 ? 0 : errno;
    if (faccessat(copy->folder_fd, "data.mdb", F_OK, 0) == 0)
        return err_set(copy->err, DW_USAGE, "%s holds a store already; name a new folder",
                       copy->folder);
    if (refusal == EWOULDBLOCK)
        return err_store(copy->err, DW_CAUSE_BUSY, "another backup is writing to %s", copy->folder);
    if (refusal)
        return err_system(copy->err, refusal, "cannot lock %s", copy->folder);
    if (made)
        settle_new_folder(copy);
    return !failed(copy->err);
}

dw_status dw_backup(dw_store *store, const char *folder, dw_rows **report, dw_error *err)
{
    static const char *const names[] = {"folder", "entries", "bytes"};
    err_clear(err);
    struct copy copy = copy_start(store, "backup", folder, err);
    if (claim_folder(&copy))
        copy_store(&copy);
    copy_end(&copy);

    struct list *list = list_new(names, COUNT_OF(names), err);
    list_text(list, folder);
    list_int(list, copy.meter.done);
    list_int(list, copy.bytes);
    return list_deliver(list, report, err);
}

/* ---- Compact ---- */

dw_status dw_compact(const char *folder, const dw_options *options, dw_rows **report, dw_error *err)
{
    static const char *const names[] = {"entries", "bytes_before", "bytes_after"};
    err_clear(err);
    dw_store *store = store_open(folder, KV_ALONE, options, err);
    struct copy copy = copy_start(store, "compact", folder, err);
    copy.replaces = true;
    if (store && open_folder(&copy))
        copy_store(&copy);
    copy_end(&copy);
    dw_close(store);

    struct list *list = list_new(names, COUNT_OF(names), err);
    list_int(list, copy.meter.done);
    list_int(list, (uint64_t)copy.original.st_size);
    list_int(list, copy.bytes);
    return list_deliver(list, report, err);
}
