/* Opening and closing a store's main environment. LMDB's locks on its lock file belong to the
 * process, and closing any descriptor of that file drops them all.
 *
 * 1. A process has one main environment for each store, however often it opens the store.
 * 2. The lock file is opened here only under `environments_mutex`, while there is none. */
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "kv/internal.h"

enum { READERS_MAX = 1022, LOCK_FILE_BYTES = 64 * (READERS_MAX + 2) };

#define MAP_BYTES_MIN ((size_t)64 << 30)
#define MAP_BYTES_MAX ((size_t)16 << 40)
#define MAP_BYTES_GIVEN_MAX ((size_t)128 << 40) /* a process has no more addresses */

static pthread_mutex_t environments_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct kv *environments;

bool kv_ok(const struct kv *kv, int result, const char *doing, dw_error *err)
{
    dw_cause cause = DW_CAUSE_IO;
    const char *hint = "";
    switch (result) {
    case MDB_SUCCESS:
        return true;
    case EIO: /* LMDB also says this of a short write */
        hint = " (a full disk, a limit on file size, or a failing disk)";
        break;
    case ENOMEM:
        cause = DW_CAUSE_MEMORY;
        break;
    case MDB_MAP_FULL:
    case MDB_MAP_RESIZED:
        cause = DW_CAUSE_MEMORY;
        hint = " (raise DW_MAP_SIZE or the limit on address space, and start again)";
        break;
    case MDB_READERS_FULL:
        cause = DW_CAUSE_BUSY;
        break;
    case MDB_DBS_FULL:
        return err_store(err, DW_CAUSE_NONE,
                         "%s: too many partitions for one transaction: take fewer days or tables "
                         "at a time",
                         kv->folder);
    case MDB_CORRUPTED:
    case MDB_PAGE_NOTFOUND:
    case MDB_CURSOR_FULL: /* a tree has no such depth, unless its pages form a ring */
    case MDB_INVALID:
    case MDB_INCOMPATIBLE:
    case MDB_VERSION_MISMATCH:
        cause = DW_CAUSE_DAMAGE;
        hint = " (the data file is damaged)";
        break;
    default:
        break;
    }
    return err_store(err, cause, "%s: cannot %s: %s%s", kv->folder, doing, mdb_strerror(result),
                     hint);
}

bool kv_exists(const char *folder)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" KV_DATA_FILE, folder);
    return access(path, F_OK) == 0 || errno == EACCES;
}

/* Reads "65536", "10G", "10GB" or "10GiB", in either case; a K is 1,024. 0 for anything else. */
static size_t parse_size(const char *text)
{
    static const char units[] = "KMGT";
    char *rest = NULL;
    size_t number = isdigit((unsigned char)*text) ? strtoull(text, &rest, 10) : 0;
    const char *unit = number && *rest ? strchr(units, toupper((unsigned char)*rest)) : NULL;
    size_t shift = unit ? 10 * (size_t)(unit - units + 1) : 0;
    if (unit)
        rest++;
    if (!number || number > MAP_BYTES_GIVEN_MAX >> shift ||
        (*rest && strcasecmp(rest, "B") != 0 && (!unit || strcasecmp(rest, "iB") != 0)))
        return 0;
    return number << shift;
}

/* The map is only address space, and cannot be resized under readers: so it is larger than the
 * store can ever become. */
static size_t map_bytes(const struct kv *kv, dw_error *err)
{
    const char *given = getenv("DW_MAP_SIZE");
    if (given && *given) {
        size_t bytes = parse_size(given);
        if (!bytes)
            err_set(err, DW_USAGE, "DW_MAP_SIZE is \"%s\": give a size such as 512M or 10G", given);
        return bytes;
    }
    struct statvfs disk;
    size_t bytes = fstatvfs(kv->folder_fd, &disk) == 0 ? 2 * disk.f_blocks * disk.f_frsize : 0;
    bytes = bytes < MAP_BYTES_MIN ? MAP_BYTES_MIN : bytes < MAP_BYTES_MAX ? bytes : MAP_BYTES_MAX;
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur / 4 < bytes)
        bytes = limit.rlim_cur / 4;
    return bytes & ~(size_t)0xffff;
}

/* LMDB would take an empty file for a new store. */
static bool check_data_file(const struct kv *kv, dw_error *err)
{
    struct stat status;
    if (fstat(kv->presence_fd, &status) != 0)
        return err_system(err, errno, "cannot open %s/" KV_DATA_FILE, kv->folder);
    return status.st_size > 0 || kv->mode == KV_CREATE ||
           err_damage(err, "%s/" KV_DATA_FILE " is empty: the store is damaged", kv->folder);
}

/* Makes the lock file if need be, and returns 0 or an errno. LMDB would leave it sparse, and on a
 * full disk meet SIGBUS in it. */
static int prepare_lock_file(const struct kv *kv)
{
    struct stat status;
    int fd = presence_open_lock(kv, KV_LOCK_FILE, O_RDWR);
    if (fd < 0)
        return errno == ENOENT && kv->unwritable ? kv->unwritable : errno;
    bool reserved = fstat(fd, &status) == 0 && status.st_blocks * S_BLKSIZE >= LOCK_FILE_BYTES;
    int result =
        reserved || fallocate(fd, 0, 0, LOCK_FILE_BYTES) == 0 || errno == EOPNOTSUPP ? 0 : errno;
    close(fd);
    return result;
}

/* Finds out whether this process may write the data file, and the lock file. */
static bool check_access(struct kv *kv, dw_error *err)
{
    if (faccessat(kv->folder_fd, KV_DATA_FILE, W_OK, AT_EACCESS) != 0)
        kv->unwritable = errno;
    int refusal = prepare_lock_file(kv);
    kv->unlisted = refusal == EACCES || refusal == EPERM || refusal == EROFS;
    if (!kv->unlisted)
        return kv_ok(kv, refusal, "open the store", err) &&
               (kv->mode == KV_SHARED || presence_may_write(kv, err));
    kv->unwritable = refusal;
    return presence_read_unlisted(kv, refusal, err);
}

static bool find_data_path(struct kv *kv, dw_error *err)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" KV_DATA_FILE, kv->folder);
    kv->data_path = realpath(path, NULL);
    return kv->data_path || err_system(err, errno, "cannot open %s", path);
}

static bool open_lmdb(struct kv *kv, dw_error *err)
{
    size_t map_size = map_bytes(kv, err);
    if (failed(err) || !check_access(kv, err) || !find_data_path(kv, err))
        return false;
    unsigned flags =
        MDB_NOTLS | (kv->unwritable ? MDB_RDONLY : 0) | (kv->unlisted ? MDB_NOLOCK : 0);
    int fd = -1;
    MDB_stat stat = {0};
    int result = mdb_env_create(&kv->env);
    if (!result)
        result = mdb_env_set_maxdbs(kv->env, KV_WRITER_HANDLES_MAX);
    if (!result)
        result = mdb_env_set_maxreaders(kv->env, READERS_MAX);
    if (!result)
        result = mdb_env_set_mapsize(kv->env, map_size);
    if (!result)
        result = mdb_env_open(kv->env, kv->folder, flags, KV_FILE_MODE);
    if (!result)
        result = mdb_env_get_fd(kv->env, &fd);
    if (!result)
        result = mdb_env_stat(kv->env, &stat);
    kv->page_bytes = stat.ms_psize;
    if (!result && fcntl(fd, F_SETFD, FD_CLOEXEC) != 0)
        result = errno;
    return kv_ok(kv, result, "open the store", err);
}

static void destroy(struct kv *kv)
{
    txns_free_idle(kv);
    if (kv->env)
        mdb_env_close(kv->env);
    const int files[] = {kv->gate_fd, kv->write_lock_fd, kv->presence_fd, kv->folder_fd};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (files[i] >= 0)
            close(files[i]);
    free(kv->data_path);
    free(kv->folder);
    free(kv);
}

/* The folder, open and locked; the wait for a `compact` is here, outside every mutex. */
static struct kv *enter_folder(const char *folder, enum kv_mode mode, dw_error *err)
{
    struct kv *kv = alloc(err, 1, sizeof *kv);
    if (!kv)
        return NULL;
    *kv = (struct kv){
        .references = 1, .mode = mode, .presence_fd = -1, .gate_fd = -1, .write_lock_fd = -1};
    kv->writing = kv->mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    kv->folder = strdup(folder);
    kv->folder_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    if (!kv->folder) {
        err_memory(err);
    } else if (kv->folder_fd < 0 || fstat(kv->folder_fd, &status) != 0) {
        err_system(err, errno, "cannot open %s", folder);
    } else if (presence_enter(kv, err)) {
        kv->device = status.st_dev;
        kv->inode = status.st_ino;
        return kv;
    }
    destroy(kv);
    return NULL;
}

struct kv *kv_open(const char *folder, enum kv_mode mode, dw_error *err)
{
    struct kv *fresh =
        failed(err) || !kv_check_library(err) ? NULL : enter_folder(folder, mode, err);
    if (!fresh)
        return NULL;
    pthread_mutex_lock(&environments_mutex);
    struct kv *kv = environments;
    while (kv && (kv->device != fresh->device || kv->inode != fresh->inode))
        kv = kv->next;
    if (kv) {
        kv->references++;
    } else if (check_data_file(fresh, err) && open_lmdb(fresh, err) && kv_check_head(fresh, err)) {
        presence_release_folder(fresh);
        fresh->next = environments;
        kv = environments = fresh;
    }
    if (kv != fresh)
        destroy(fresh);
    pthread_mutex_unlock(&environments_mutex);
    return kv;
}

void kv_close(struct kv *kv)
{
    if (!kv)
        return;
    pthread_mutex_lock(&environments_mutex);
    if (--kv->references == 0) {
        struct kv **link = &environments;
        while (*link != kv)
            link = &(*link)->next;
        *link = kv->next;
        destroy(kv);
    }
    pthread_mutex_unlock(&environments_mutex);
}
