/* Finds the files to follow, and where the known ones have gone. It polls: inotify is not
 * recursive, drops events when its queue is full and misses writes from other hosts, so it could
 * only ever be a second mechanism beside this one. */
#include "follow.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* How long a root may be missing before that is trouble: rotation leaves a gap. */
enum { ABSENT_MS = 15000 };

struct scan {
    struct follow *follow;
    struct feed *feed;
    uint64_t now;
    struct stat store, rejects; /* what the daemon writes must never be read back */
};

static struct scan begin_scan(struct follow *follow, struct feed *feed)
{
    struct scan scan = {.follow = follow, .feed = feed, .now = steady_ms()};
    stat(follow->options->store, &scan.store);
    if (follow->options->rejects)
        stat(follow->options->rejects, &scan.rejects);
    return scan;
}

static int64_t nanoseconds(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec);
}

static bool same_file(const struct stat *a, const struct stat *b)
{
    return a->st_ino == b->st_ino && a->st_dev == b->st_dev;
}

static bool is_file(const struct file *file, const struct stat *status)
{
    return file->inode == status->st_ino && file->device == status->st_dev;
}

static const char *name_of(const char *path)
{
    return strrchr(path, '/') + 1;
}

/* Notes a known file's present name and state. */
static bool update(struct scan *scan, struct file *file, const char *path,
                   const struct stat *status)
{
    if (strcmp(file->path, path) != 0) {
        char *copy = strdup(path);
        if (!copy)
            return fail_memory(&scan->feed->err);
        log_line("%s is now %s", file->path, path);
        free(file->path);
        file->path = copy;
        file->unsaved = true;
    }
    if (file->size != (uint64_t)status->st_size || file->changed != nanoseconds(status->st_ctim) ||
        file->misses > 0) {
        file->size = (uint64_t)status->st_size;
        file->modified = nanoseconds(status->st_mtim);
        file->changed = nanoseconds(status->st_ctim);
        file->changed_ms = scan->now;
        file->pending = true;
    }
    file->seen = true;
    file->misses = 0;
    file->deleted = status->st_nlink == 0;
    return true;
}

/* Takes in a regular file that belongs to the root. */
static bool admit(struct scan *scan, struct root *root, const char *path, const struct stat *status,
                  bool moved_out)
{
    struct file *file = file_find(scan->follow, status);
    if ((file && file->seen) || same_file(status, &scan->rejects))
        return true;
    if (!file && !(file = file_add(scan->follow, path, status->st_dev, status->st_ino)))
        return fail_memory(&scan->feed->err);
    if (file->root != root) {
        file->root = root;
        file->root_id = root->id;
        file->unsaved = true;
    }
    file->moved_out = moved_out;
    if (!root->is_folder && file->serial == 0)
        file_open(scan->follow, file); /* so that it is not lost while it waits for its turn */
    return update(scan, file, path, status);
}

/* ---- Folders ---- */

/* Names by which writers mark a file that is not complete. */
static bool is_unfinished(const FTSENT *entry)
{
    const char *name = entry->fts_name;
    size_t size = entry->fts_namelen;
    return entry->fts_level > 0 &&
           (*name == '.' || *name == '_' || (size >= 4 && strcmp(name + size - 4, ".tmp") == 0));
}

static void cannot_see(struct scan *scan, struct root *root, const char *path, int error)
{
    if (error == ENOENT || root->troubled)
        return;
    root->troubled = true;
    monitor_trouble(scan->follow->monitor, root->path, "cannot read %s: %s", path, strerror(error));
}

static bool walk(struct scan *scan, struct root *root)
{
    FTS *tree = fts_open((char *[]){root->path, NULL}, FTS_LOGICAL | FTS_NOCHDIR, NULL);
    if (!tree)
        return fail_memory(&scan->feed->err);
    bool ok = true;
    for (FTSENT *entry; ok && (entry = fts_read(tree));) {
        int kind = entry->fts_info;
        if (is_unfinished(entry) || (kind == FTS_D && same_file(entry->fts_statp, &scan->store)))
            fts_set(tree, entry, FTS_SKIP);
        else if (kind == FTS_F)
            ok = admit(scan, root, entry->fts_path, entry->fts_statp, false);
        else if (kind == FTS_DNR || kind == FTS_NS || kind == FTS_ERR)
            cannot_see(scan, root, entry->fts_path, entry->fts_errno);
    }
    fts_close(tree);
    return ok;
}

/* ---- Single files ---- */

static DIR *open_parent(const char *path)
{
    char parent[PATH_MAX];
    snprintf(parent, sizeof parent, "%.*s", (int)(name_of(path) - path), path);
    return opendir(parent);
}

static bool stat_beside(const char *path, const char *name, char found[PATH_MAX],
                        struct stat *status)
{
    int size = snprintf(found, PATH_MAX, "%.*s%s", (int)(name_of(path) - path), path, name);
    return size < PATH_MAX && stat(found, status) == 0 && S_ISREG(status->st_mode);
}

/* Whether rotation makes `name` of `followed`: for cdc.jsonl, such as cdc.jsonl.1, cdc.jsonl.2.gz
 * or cdc.jsonl-20200614. */
static bool is_rotated_name(const char *name, const char *followed)
{
    size_t size = strlen(followed);
    if (strncmp(name, followed, size) != 0 || (name[size] != '.' && name[size] != '-'))
        return false;
    const char *number = name + size + 1, *rest = number + strspn(number, "0123456789-_");
    return rest > number && (*rest == '\0' || strcmp(rest, ".gz") == 0);
}

/* A rotated file of the root. One that is being compressed still goes by its plain name. */
static bool stat_rotated(const struct root *root, const char *name, char path[PATH_MAX],
                         struct stat *status)
{
    if (!is_rotated_name(name, name_of(root->path)))
        return false;
    char plain[NAME_MAX + 1];
    size_t size = strlen(name);
    snprintf(plain, sizeof plain, "%.*s", (int)size - 3, name);
    if (strcmp(name + size - 3, ".gz") == 0 && stat_beside(root->path, plain, path, status))
        return false;
    return stat_beside(root->path, name, path, status);
}

/* The folder's next rotated file that changed after `read_until`. At the end, closes the folder. */
static bool next_rotated(const struct scan *scan, const struct root *root, DIR *folder,
                         char path[PATH_MAX], struct stat *status)
{
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (stat_rotated(root, entry->d_name, path, status) &&
            nanoseconds(status->st_mtim) > root->read_until && !same_file(status, &scan->rejects))
            return true;
    }
    if (folder)
        closedir(folder);
    return false;
}

void root_note_read(struct root *root, int64_t modified)
{
    if (modified > root->read_until && modified / 1000 <= wall_clock())
        root->read_until = modified;
}

/* What was rotated before the first look into the folder is left alone. */
static void pass_over_rotated(const struct scan *scan, struct root *root)
{
    char path[PATH_MAX];
    struct stat status;
    DIR *folder = open_parent(root->path);
    root->read_until = folder ? 1 : 0;
    while (next_rotated(scan, root, folder, path, &status))
        root_note_read(root, nanoseconds(status.st_mtim));
    if (root->read_until > 1)
        log_line("the rotated files that are beside %s already are left alone; `dwctl ingest` "
                 "reads them",
                 root->path);
}

/* Files that came and went at the root's path while nobody looked. */
static bool admit_rotated(struct scan *scan, struct root *root)
{
    char path[PATH_MAX];
    struct stat status;
    DIR *folder = root->read_until != 0 ? open_parent(root->path) : NULL;
    bool ok = true;
    while (next_rotated(scan, root, folder, path, &status))
        ok = ok && (file_find(scan->follow, &status) || admit(scan, root, path, &status, true));
    return ok;
}

bool discover_is_overtaken(struct follow *follow, const struct file *file)
{
    const struct root *root = file->root;
    if (root->is_folder || file->moved_out || root->read_until == 0)
        return false;
    char path[PATH_MAX];
    struct stat status;
    struct scan scan = begin_scan(follow, NULL);
    DIR *folder = open_parent(root->path);
    bool found = false;
    while (next_rotated(&scan, root, folder, path, &status)) {
        const struct file *known = file_find(follow, &status);
        found |= !known || (known->root == root && known->serial > file->serial);
    }
    return found && stat(root->path, &status) == 0 && is_file(file, &status);
}

static bool look_at_file(struct scan *scan, struct root *root, const struct stat *status)
{
    bool known = status && file_find(scan->follow, status);
    if ((!known || root->check_rotated) && !admit_rotated(scan, root))
        return false;
    root->check_rotated = false;
    return !status || admit(scan, root, root->path, status, false);
}

static void note_absence(struct scan *scan, struct root *root, int error)
{
    cannot_see(scan, root, root->path, error);
    if (!root->absent) {
        root->absent_ms = scan->now;
        if (!root->troubled)
            log_line("waiting for %s", root->path);
    }
    root->absent = true;
    if (!root->troubled && scan->now - root->absent_ms >= ABSENT_MS)
        monitor_trouble(scan->follow->monitor, root->path,
                        "no such file or folder; it is read once it is there");
}

static bool look_at_root(struct scan *scan, struct root *root)
{
    struct stat status;
    bool ok;
    root->troubled = false;
    if (root->read_until == 0)
        pass_over_rotated(scan, root);
    if (stat(root->path, &status) != 0) {
        note_absence(scan, root, errno);
        return root->is_folder || look_at_file(scan, root, NULL);
    }
    root->absent = false;
    if ((root->is_folder = S_ISDIR(status.st_mode))) {
        ok = walk(scan, root);
    } else if (S_ISREG(status.st_mode)) {
        ok = look_at_file(scan, root, &status);
    } else {
        cannot_see(scan, root, root->path, ESPIPE);
        ok = true;
    }
    if (!root->troubled)
        monitor_well(scan->follow->monitor, root->path);
    return ok;
}

/* ---- Copies ---- */

struct copy {
    char path[PATH_MAX];
    struct stat status;
    struct tail_position position;
};

static bool has_what_was_read(struct copy *copy, const struct file *file)
{
    int fd = open(copy->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool has = fd >= 0 && tail_is_in(&file->tail, fd, &copy->position);
    if (fd >= 0)
        close(fd);
    return has;
}

/* A file that is already known can still be the copy: a scan may have added it and nothing has been
 * read from it yet, or it may have got the inode of a deleted file. An unknown file that is too
 * old to hold anything unread is not worth unpacking, and must match by more than a byte-order
 * mark. */
static bool may_be_copy(const struct follow *follow, const struct file *file, struct copy *copy)
{
    const struct file *known = file_find(follow, &copy->status);
    if (known)
        return known != file && known->root == file->root &&
               (known->tail.position.extent == 0 || !has_what_was_read(copy, known));
    return nanoseconds(copy->status.st_mtim) > file->root->read_until ||
           (file->tail.position.lines > 0 &&
            strcmp(copy->path + strlen(copy->path) - 3, ".gz") != 0);
}

static bool find_copy(const struct follow *follow, const struct file *file, struct copy *copy)
{
    if (!file->root || file->root->is_folder || file->tail.position.extent == 0)
        return false;
    DIR *folder = open_parent(file->root->path);
    bool found = false;
    for (const struct dirent *entry; !found && folder && (entry = readdir(folder));) {
        found = stat_rotated(file->root, entry->d_name, copy->path, &copy->status) &&
                may_be_copy(follow, file, copy) && has_what_was_read(copy, file);
    }
    if (folder)
        closedir(folder);
    return found;
}

static bool continue_in(struct scan *scan, struct file *file, const struct copy *copy)
{
    struct file *known = file_find(scan->follow, &copy->status);
    scan->follow->goal_wanted |= known && known->before_goal;
    if (known && !file_forget(scan->follow, known, scan->feed))
        return false;
    log_line("%s goes on in %s", file->path, copy->path);
    if (!file_move(scan->follow, file, copy->path, &copy->status, &scan->feed->err))
        return false;
    file->tail.position = copy->position;
    file->moved_out = file->pending = true;
    return update(scan, file, copy->path, &copy->status);
}

bool discover_copy_or_forget(struct follow *follow, struct file *file, struct feed *feed)
{
    struct scan scan = begin_scan(follow, feed);
    struct copy copy;
    return find_copy(follow, file, &copy) ? continue_in(&scan, file, &copy)
                                          : file_forget(follow, file, feed);
}

/* ---- Files that were not where they belong ---- */

static bool locate_open(struct scan *scan, struct file *file)
{
    char link[32], path[PATH_MAX];
    struct stat status, there;
    if (fstat(file->tail.fd, &status) != 0)
        return file_forget(scan->follow, file, scan->feed);
    snprintf(link, sizeof link, "/proc/self/fd/%d", file->tail.fd);
    bool moved = stat(file->path, &there) != 0 || !is_file(file, &there);
    bool named = moved && realpath(link, path) && stat(path, &there) == 0 && is_file(file, &there);
    return update(scan, file, named ? path : file->path, &status);
}

/* An inode can be reused. Until something was read there is no fingerprint to tell, and only the
 * name speaks for the file. */
static bool find_renamed(const struct file *file, char path[PATH_MAX], struct stat *status)
{
    DIR *folder = open_parent(file->path);
    bool found = false;
    for (const struct dirent *entry; !found && folder && (entry = readdir(folder));) {
        const char *followed = name_of(file->root->path);
        found = stat_beside(file->path, entry->d_name, path, status) && is_file(file, status) &&
                (file->tail.position.extent > 0 || is_rotated_name(entry->d_name, followed));
    }
    if (folder)
        closedir(folder);
    return found;
}

/* Whether the root may be on a file system that is not mounted yet. */
static bool may_come_back(const struct file *file)
{
    const struct root *root = file->root;
    size_t size = strlen(root->path);
    if (!root->absent)
        return false;
    if (strncmp(file->path, root->path, size) == 0 && file->path[size] == '/')
        return true;
    DIR *folder = open_parent(root->path);
    if (folder)
        closedir(folder);
    return !folder;
}

/* For a known file that the scan did not come upon: finds where it has gone, or forgets it. */
static bool locate(struct scan *scan, struct file *file)
{
    char path[PATH_MAX];
    struct stat status;
    file->moved_out = true;
    if (file->tail.fd >= 0)
        return locate_open(scan, file);
    if (stat(file->path, &status) == 0 && is_file(file, &status))
        return !file->root || update(scan, file, file->path, &status);
    if (file->root && !file->root->is_folder && find_renamed(file, path, &status))
        return update(scan, file, path, &status);
    struct copy copy;
    if (file->misses == 0 && find_copy(scan->follow, file, &copy))
        return continue_in(scan, file, &copy);

    /* A rename in the middle of a walk hides a file from that walk, but not from the next. */
    if (file->misses++ == 0 || (file->root && (file->root->troubled || may_come_back(file))))
        return true;
    log_line("%s is gone; %llu lines of it were read", file->path,
             (unsigned long long)file->tail.position.lines);
    return file_forget(scan->follow, file, scan->feed);
}

/* ---- Order ---- */

/* Of two names the longer goes first if it starts with the other: cdc.jsonl.1, then cdc.jsonl. */
static int compare_names(const char *a, const char *b)
{
    while (*a && *a == *b)
        a++, b++;
    return (*a ? (unsigned char)*a : 256) - (*b ? (unsigned char)*b : 256);
}

/* Known files keep their order. New ones follow: rotated ones first, then the oldest first. */
static int compare_files(const void *left, const void *right)
{
    const struct file *a = *(struct file *const *)left, *b = *(struct file *const *)right;
    if (a->serial != b->serial)
        return a->serial - 1 < b->serial - 1 ? -1 : 1; /* 0, for a new file, wraps to the last */
    if (a->moved_out != b->moved_out)
        return a->moved_out ? -1 : 1;
    if (a->modified != b->modified)
        return a->modified < b->modified ? -1 : 1;
    return compare_names(a->path, b->path);
}

static void put_in_order(struct follow *follow)
{
    for (size_t i = 1; i < follow->count; i++) {
        if (compare_files(&follow->files[i - 1], &follow->files[i]) > 0) {
            qsort(follow->files, follow->count, sizeof(struct file *), compare_files);
            break;
        }
    }
    for (size_t i = 0; i < follow->count; i++) {
        if (follow->files[i]->serial == 0 && !follow->files[i]->gone) {
            file_number(follow->files[i], ++follow->last_serial);
            log_line("following %s", follow->files[i]->path);
        }
    }
}

bool discover_files(struct follow *follow, struct feed *feed)
{
    struct scan scan = begin_scan(follow, feed);
    for (size_t i = 0; i < follow->count; i++)
        follow->files[i]->seen = false;
    for (size_t i = 0; i < follow->root_count; i++) {
        if (!look_at_root(&scan, &follow->roots[i]))
            return false;
    }
    for (size_t i = 0; i < follow->count; i++) {
        struct file *file = follow->files[i];
        if (!file->seen && !file->gone && !locate(&scan, file))
            return false;
    }
    put_in_order(follow);
    return true;
}
