/* The *manifest* lists the export's files, each with its stamp, hash, size and rows. Files are
 * first *staged*: written and synced in a hidden folder, under names that no reader looks for.
 *
 * 1. A file appears, or replaces another, by a rename: a reader never sees part of one.
 * 2. Nothing is renamed until all is staged, so an export that fails or is killed before then
 *    leaves the earlier one as it was.
 * 3. The manifest lists every file that an export has put there, and is never wrong about one: a
 *    file is listed as unknown before it is replaced or removed. So an update mends what a kill
 *    left.
 * 4. Only listed files are ever replaced or removed.
 * 5. One export at a time holds the folder's lock. */
#include "transfer/export_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/folder.h"
#include "base/hash.h"

#define MANIFEST "_export.txt"
#define STAGE "_export.tmp"

struct listed {
    char path[EXPORT_PATH_BYTES];
    uint64_t stamp, hash, bytes, rows; /* all 0: unknown */
    bool staged;                       /* of a new file: it waits in STAGE, under its index */
    bool stays;                        /* of an earlier file: the new export has its path */
};

struct export_folder {
    struct export_job *job;
    dw_error *err;
    const char *path;
    int fd;
    bool made, first;              /* we made the folder; it held no export */
    char title[EXPORT_PATH_BYTES]; /* the manifest's first line */
    struct buf earlier;            /* struct listed, by path */
    struct buf files;              /* struct listed */
    int file_fd;                   /* of the file that is being staged, and */
    struct listed *file;           /* its place in `files` */
    uint64_t bytes_done;
};

#define LISTED_EACH(file_, buf)                                                                    \
    for (struct listed * (file_) = BUF_ITEMS(buf, struct listed);                                  \
         (file_) && (file_) < BUF_ITEMS(buf, struct listed) + BUF_COUNT(buf, struct listed);       \
         (file_)++)

static bool check(struct export_folder *self, bool done, const char *name)
{
    return done || err_system(self->err, errno, "cannot write %s/%s", self->path, name);
}

static void sync_folder(struct export_folder *self, const char *name)
{
    int fd = openat(self->fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    check(self, fd >= 0 && fsync(fd) == 0, name);
    if (fd >= 0)
        close(fd);
}

static int create_file(struct export_folder *self, const char *name)
{
    int fd = failed(self->err)
                 ? -1
                 : openat(self->fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    check(self, fd >= 0, name);
    return fd;
}

/* ---- The manifest ---- */

static int by_path(const void *a, const void *b)
{
    return strcmp(a, b); /* a struct listed starts with its path */
}

static bool parse_line(char *line, struct listed *file)
{
    uint64_t *numbers[] = {&file->stamp, &file->hash, &file->bytes, &file->rows};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        *numbers[i] = strtoull(line, &line, 10);
        if (*line++ != ' ')
            return false;
    }
    char *end = strchr(line, '\n');
    if (!end || end == line || end - line >= EXPORT_PATH_BYTES || *line == '/' ||
        strstr(line, ".."))
        return false;
    memcpy(file->path, line, (size_t)(end - line));
    return true;
}

static void read_manifest(struct export_folder *self, FILE *in)
{
    char line[2 * EXPORT_PATH_BYTES];
    if (!fgets(line, sizeof line, in) || strcmp(line, self->title) != 0) {
        check(self, !ferror(in), MANIFEST);
        err_set(self->err, DW_USAGE,
                "%s holds an export of other tables or in another format: export to a new folder",
                self->path);
    } else if (!self->job->request.update) {
        err_set(
            self->err, DW_USAGE,
            worded("%s is not empty: update the export that it holds, or export to a new folder"),
            self->path);
    }
    while (!failed(self->err) && fgets(line, sizeof line, in)) {
        struct listed file = {0};
        if (!parse_line(line, &file))
            err_set(self->err, DW_USAGE,
                    "%s/" MANIFEST " is not as an export wrote it: export to a new folder",
                    self->path);
        buf_add(&self->earlier, &file, sizeof file);
    }
    check(self, !ferror(in), MANIFEST);
    if (self->earlier.size)
        qsort(self->earlier.data, BUF_COUNT(&self->earlier, struct listed), sizeof(struct listed),
              by_path);
}

static void list_file(struct buf *text, const struct listed *file, bool known)
{
    if (known)
        buf_printf(text, "%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %s\n", file->stamp,
                   file->hash, file->bytes, file->rows, file->path);
    else
        buf_printf(text, "0 0 0 0 %s\n", file->path);
}

/* As things are `in_place`, or before that, while files are replaced and removed. */
static void write_manifest(struct export_folder *self, bool in_place)
{
    struct buf text = {.err = self->err};
    buf_bytes(&text, bytes_text(self->title));
    LISTED_EACH (file, &self->files)
        list_file(&text, file, in_place || !file->staged);
    LISTED_EACH (file, &self->earlier)
        if (!in_place && !file->stays)
            list_file(&text, file, false);
    int fd = create_file(self, STAGE "/manifest");
    if (fd >= 0) {
        errno = write_all(fd, buf_view(&text));
        if (check(self,
                  errno == 0 && fsync(fd) == 0 &&
                      renameat(self->fd, STAGE "/manifest", self->fd, MANIFEST) == 0,
                  MANIFEST))
            sync_folder(self, ".");
        close(fd);
    }
    buf_free(&text);
}

/* ---- Beginning ---- */

static void find_earlier(struct export_folder *self)
{
    int fd = openat(self->fd, MANIFEST, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT) {
        self->first = export_check_empty(self->path, STAGE, self->err);
        return;
    }
    FILE *in = fd < 0 ? NULL : fdopen(fd, "r");
    if (in) {
        read_manifest(self, in);
        fclose(in);
        return;
    }
    err_system(self->err, errno, "cannot read %s/" MANIFEST, self->path);
    if (fd >= 0)
        close(fd);
}

static void folder_free(struct export_folder *self)
{
    if (self->fd >= 0)
        close(self->fd);
    if (failed(self->err) && self->made)
        rmdir(self->path);
    buf_free(&self->earlier);
    buf_free(&self->files);
    free(self);
}

struct export_folder *folder_begin(struct export_job *job, const char *format_name)
{
    dw_error *err = job->txn.err;
    struct export_folder *self = alloc(err, 1, sizeof *self);
    if (!self)
        return NULL;
    self->job = job;
    self->err = self->earlier.err = self->files.err = err;
    self->path = job->request.path;
    snprintf(self->title, sizeof self->title, "dwctl export of %s as %s\n",
             job->only ? job->only->name : "all tables", format_name);
    self->fd = export_open_folder(self->path, &self->made, err);
    if (self->fd >= 0 && flock(self->fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        err_store(err, DW_CAUSE_BUSY, "another export is writing to %s", self->path);
    if (!failed(err))
        find_earlier(self);
    if (!failed(err)) {
        folder_remove(self->fd, STAGE); /* what a killed export staged */
        if (check(self, mkdirat(self->fd, STAGE, 0777) == 0, STAGE))
            return self;
    }
    folder_free(self);
    return NULL;
}

/* ---- Staging ---- */

struct staged_name {
    char text[sizeof STAGE + 24];
};

static struct staged_name staged_name(const struct export_folder *self, const struct listed *file)
{
    struct staged_name name;
    snprintf(name.text, sizeof name.text, STAGE "/%td",
             file - BUF_ITEMS(&self->files, struct listed));
    return name;
}

static int write_staged(void *context, const char *bytes, size_t size)
{
    struct export_folder *self = context;
    int errnum = write_all(self->file_fd, bytes_of(bytes, size));
    /* The disk then works while we do, and the sync at the end is short. */
    sync_file_range(self->file_fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    self->file->hash = hash_bytes(bytes_of(bytes, size), self->file->hash);
    self->file->bytes += size;
    store_progress(self->job->txn.store, "export", "bytes", self->bytes_done += size, 0);
    return errnum;
}

/* Writes the file, and drops it again if it equals `earlier`, which may be NULL. */
static void stage(struct export_folder *self, const struct export_file *wanted,
                  const struct listed *earlier)
{
    struct listed *file = self->file;
    struct staged_name name = staged_name(self, file);
    self->file_fd = create_file(self, name.text);
    if (self->file_fd < 0)
        return;
    draft_keep_access(self->file_fd, self->fd, file->path);
    file->rows =
        wanted->write(wanted->context, (dw_output){.write = write_staged, .context = self});
    err_wrap(self->err, "%s/%s", self->path, file->path);
    file->staged = !earlier || earlier->hash != file->hash || earlier->bytes != file->bytes;
    if (!file->staged)
        unlinkat(self->fd, name.text, 0);
    else if (!failed(self->err))
        check(self, fsync(self->file_fd) == 0, file->path);
    close(self->file_fd);
}

/* The earlier export's file of that path, if it is still there as the manifest lists it. */
static const struct listed *find_intact(struct export_folder *self, const char *path)
{
    size_t count = BUF_COUNT(&self->earlier, struct listed);
    struct listed *earlier =
        count ? bsearch(path, self->earlier.data, count, sizeof *earlier, by_path) : NULL;
    struct stat status;
    if (!earlier && fstatat(self->fd, path, &status, AT_SYMLINK_NOFOLLOW) == 0)
        err_set(self->err, DW_USAGE, "%s/%s is in the way, and no export wrote it: move it away",
                self->path, path);
    if (!earlier)
        return NULL;
    earlier->stays = true;
    return earlier->hash && fstatat(self->fd, path, &status, 0) == 0 &&
                   (uint64_t)status.st_size == earlier->bytes
               ? earlier
               : NULL;
}

void folder_add(struct export_folder *self, const struct export_file *wanted,
                struct export_tally *tally)
{
    struct listed *file = self->file =
        failed(self->err) ? NULL : buf_push(&self->files, sizeof *file);
    if (!file)
        return;
    *file = (struct listed){.stamp = wanted->stamp};
    snprintf(file->path, sizeof file->path, "%s", wanted->path);
    const struct listed *earlier = find_intact(self, file->path);
    if (earlier && wanted->stamp && earlier->stamp == wanted->stamp)
        *file = *earlier;
    else
        stage(self, wanted, earlier);
    tally->written += file->staged;
    tally->kept += !file->staged;
    tally->rows += file->rows;
    tally->bytes += file->bytes;
}

/* ---- Putting in place ---- */

/* Cuts the last name off a path. False if it has only one. */
static bool cut_to_parent(char *path)
{
    char *slash = strrchr(path, '/');
    if (slash)
        *slash = '\0';
    return slash != NULL;
}

static void put_in_place(struct export_folder *self, const struct listed *file)
{
    char path[EXPORT_PATH_BYTES];
    memcpy(path, file->path, sizeof path);
    for (char *slash = path; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        check(self, mkdirat(self->fd, path, 0777) == 0 || errno == EEXIST, path);
    }
    check(self, renameat(self->fd, staged_name(self, file).text, self->fd, path) == 0, path);
}

static void take_away(struct export_folder *self, const struct listed *file)
{
    char path[EXPORT_PATH_BYTES];
    memcpy(path, file->path, sizeof path);
    check(self, unlinkat(self->fd, path, 0) == 0 || errno == ENOENT, path);
    while (cut_to_parent(path) && (unlinkat(self->fd, path, AT_REMOVEDIR) == 0 || errno == ENOENT))
        continue;
}

/* Syncs the folders that lead to a file, as far as they exist. */
static void sync_parents(struct export_folder *self, const struct listed *file)
{
    char path[EXPORT_PATH_BYTES];
    memcpy(path, file->path, sizeof path);
    while (cut_to_parent(path))
        if (faccessat(self->fd, path, F_OK, 0) == 0)
            sync_folder(self, path);
}

static void publish(struct export_folder *self)
{
    write_manifest(self, false);
    /* No sync comes between these, so that readers meet a mix of two exports for moments only. */
    LISTED_EACH (file, &self->files)
        if (file->staged && !failed(self->err))
            put_in_place(self, file);
    LISTED_EACH (file, &self->earlier)
        if (!file->stays && !failed(self->err))
            take_away(self, file);
    LISTED_EACH (file, &self->files)
        if (file->staged)
            sync_parents(self, file);
    LISTED_EACH (file, &self->earlier)
        if (!file->stays)
            sync_parents(self, file);
    sync_folder(self, ".");
    if (self->made)
        sync_folder(self, "..");
    write_manifest(self, true);
}

void folder_end(struct export_folder *self)
{
    if (!failed(self->err) && !store_cancelled(self->job->txn.store, self->err))
        publish(self);
    if (failed(self->err) && self->first) {
        LISTED_EACH (file, &self->files)
            take_away(self, file);
        unlinkat(self->fd, MANIFEST, 0);
    }
    folder_remove(self->fd, STAGE);
    folder_free(self);
}
