/* Who has the store open. Two flocks tell, and the system gives both up when a process dies:
 *
 *   the folder      shared while a process opens the store; held exclusively, it keeps every
 *                   newcomer waiting. Release 1.0.0 keeps its share until it closes the store.
 *   the data file   shared until the store is closed. Release 1.0.0 does not take it.
 *
 * 1. The data file's lock is taken only under the folder's. So with both held exclusively, as
 *    KV_ALONE does, nobody else has the store open or can open it.
 * 2. With the folder's held exclusively, no process of 1.0.0 has the store open or can open it,
 *    while those of later releases carry on.
 * 3. The `compact` of 1.0.0 therefore cannot see later releases, and may replace the data file
 *    under them. It refuses a store of a later format, so only format 1 needs kv_check_in_place.
 *
 * LMDB lists its readers in its lock file, so that writers spare their pages. A process that cannot
 * write that file is an *unlisted reader*. It takes a read lock (fcntl) on the data file instead.
 *
 * 4. No write begins while there is an unlisted reader, and none is let in while any other process
 *    has the lock file open. Each side takes its own lock before it looks for the other's.
 * 5. That would shut the owner of a working store out, so it is only for a write-protected one. */
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/thread.h"
#include "kv/internal.h"

/* Long enough for others to finish opening the store. */
enum { PATIENCE_MS = 1500, POLL_MICROS = 1000 };

static bool lock(const struct kv *kv, int fd, dw_error *err)
{
    while (flock(fd, kv->mode == KV_ALONE ? LOCK_EX | LOCK_NB : LOCK_SH) != 0) {
        if (errno == EWOULDBLOCK)
            return err_store(err, DW_CAUSE_BUSY,
                             "%s is in use: stop the daemon and other commands first", kv->folder);
        if (errno != EINTR)
            return err_system(err, errno, "cannot lock %s", kv->folder);
    }
    return true;
}

bool presence_enter(struct kv *kv, dw_error *err)
{
    if (!lock(kv, kv->folder_fd, err))
        return false;
    int flags = O_RDONLY | O_CLOEXEC | (kv->mode == KV_CREATE ? O_CREAT : 0);
    kv->presence_fd = openat(kv->folder_fd, KV_DATA_FILE, flags, KV_FILE_MODE);
    if (kv->presence_fd < 0)
        return err_system(err, errno, "cannot open %s/" KV_DATA_FILE, kv->folder);
    return lock(kv, kv->presence_fd, err);
}

void presence_release_folder(const struct kv *kv)
{
    if (kv->mode != KV_ALONE)
        flock(kv->folder_fd, LOCK_UN);
}

/* ---- Lock files ---- */

/* It must be as open to others as the data file, or one command by root would lock the owner out.
 * The owner may have put a link in its place, so only a file with no other name is given away. */
static void match_data_file(const struct kv *kv, int fd, const char *name)
{
    struct stat data, file, named;
    if (fstat(kv->presence_fd, &data) != 0 || fstat(fd, &file) != 0 ||
        fstatat(kv->folder_fd, name, &named, AT_SYMLINK_NOFOLLOW) != 0 ||
        named.st_ino != file.st_ino || !S_ISREG(named.st_mode) || file.st_nlink != 1 ||
        file.st_uid != geteuid())
        return;
    /* Only root may give it to another user; a member of the group may still set that. */
    if ((file.st_uid != data.st_uid || file.st_gid != data.st_gid) &&
        fchown(fd, data.st_uid, data.st_gid) != 0 && fchown(fd, (uid_t)-1, data.st_gid) != 0)
        return;
    if (data.st_mode & ~file.st_mode & KV_FILE_MODE)
        fchmod(fd, (file.st_mode & ACCESSPERMS) | (data.st_mode & KV_FILE_MODE));
}

int presence_open_lock(const struct kv *kv, const char *name, int access_mode)
{
    int flags = access_mode | O_CLOEXEC | (kv->unwritable ? 0 : O_CREAT);
    int fd = openat(kv->folder_fd, name, flags, KV_FILE_MODE);
    if (fd >= 0)
        match_data_file(kv, fd, name);
    return fd;
}

/* ---- Unlisted readers ---- */

/* Whether another open file has an fcntl lock on the first byte, or that cannot be told. */
static bool is_locked(int fd)
{
    struct flock probe = {.l_type = F_WRLCK, .l_len = 1};
    return fcntl(fd, F_OFD_GETLK, &probe) != 0 || probe.l_type != F_UNLCK;
}

static bool anyone_may_write(const struct kv *kv, const char *name)
{
    struct stat status;
    if (fstatat(kv->folder_fd, name, &status, 0) != 0 && fstat(kv->folder_fd, &status) != 0)
        return true;
    return status.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH);
}

/* LMDB holds a lock on the first byte of its lock file for as long as it has the store open. */
static bool may_be_open_elsewhere(const struct kv *kv)
{
    int fd = openat(kv->folder_fd, KV_LOCK_FILE, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno != ENOENT;
    bool locked = is_locked(fd);
    close(fd);
    return locked;
}

bool presence_read_unlisted(const struct kv *kv, int refusal, dw_error *err)
{
    if (kv->mode != KV_SHARED)
        return err_system(err, refusal, "cannot write to the store in %s", kv->folder);
    if (refusal == EACCES && anyone_may_write(kv, KV_DATA_FILE) &&
        anyone_may_write(kv, KV_LOCK_FILE))
        return err_system(err, refusal,
                          "cannot read %s safely, since its owner may be writing to it: a reader "
                          "needs to write " KV_LOCK_FILE ", unless the store is write-protected",
                          kv->folder);
    if (fcntl(kv->presence_fd, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK, .l_len = 1}) != 0)
        return err_system(err, errno, "cannot lock %s/" KV_DATA_FILE, kv->folder);
    if (may_be_open_elsewhere(kv))
        return err_store(err, DW_CAUSE_BUSY,
                         "cannot read %s safely: another process may be writing to it, and this "
                         "one cannot write " KV_LOCK_FILE " to say that it reads; read a backup",
                         kv->folder);
    return true;
}

bool presence_may_write(const struct kv *kv, dw_error *err)
{
    if (kv->unwritable)
        return err_system(err, kv->unwritable, "cannot write to the store in %s", kv->folder);
    if (is_locked(kv->presence_fd))
        return err_store(err, DW_CAUSE_BUSY,
                         "cannot write to the store in %s: another process is reading it as a "
                         "write-protected one",
                         kv->folder);
    return true;
}

/* ---- Release 1.0.0 ---- */

static bool check_same_file(const struct kv *kv, const struct stat *found, dw_error *err)
{
    struct stat locked;
    if (fstat(kv->presence_fd, &locked) != 0)
        return err_system(err, errno, "cannot find %s/" KV_DATA_FILE, kv->folder);
    if (locked.st_dev != found->st_dev || locked.st_ino != found->st_ino)
        return err_store(err, DW_CAUSE_IO,
                         "%s/" KV_DATA_FILE " was replaced while this process had it open, as "
                         "release 1.0.0 does when it compacts a store; start the process again",
                         kv->folder);
    return !failed(err);
}

bool presence_check_file(const struct kv *kv, int fd, dw_error *err)
{
    struct stat found;
    if (fstat(fd, &found) != 0)
        return err_system(err, errno, "cannot find %s/" KV_DATA_FILE, kv->folder);
    return check_same_file(kv, &found, err);
}

bool kv_check_in_place(struct kv_txn *txn)
{
    struct stat found;
    if (fstatat(txn->kv->folder_fd, KV_DATA_FILE, &found, 0) != 0)
        return err_system(txn->err, errno, "cannot find %s/" KV_DATA_FILE, txn->kv->folder);
    return check_same_file(txn->kv, &found, txn->err);
}

bool kv_exclude_first_release(struct kv_txn *txn)
{
    const struct kv *kv = txn->kv;
    assert(txn->writable);
    struct timespec deadline = thread_deadline(PATIENCE_MS);
    while (flock(kv->folder_fd, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK && errno != EINTR)
            return err_system(txn->err, errno, "cannot lock %s", kv->folder);
        if (thread_past(&deadline))
            return err_store(
                txn->err, DW_CAUSE_BUSY,
                "a process of dwctl 1.0.0 has it open, and would not notice the change; "
                "stop that daemon, command or program, and try again");
        usleep(POLL_MICROS);
    }
    txn->holds_folder = true;
    return kv_check_in_place(txn);
}
