/* Export: a table in Hive's layout, all of one commit.
 *
 * While it is written the folder holds `_temporary`, as that of a running Hadoop job does, and
 * import refuses it. That is removed when everything else is synced. An export that fails takes
 * back what it wrote. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/day.h"
#include "base/request.h"
#include "query/scan.h"
#include "row/rows.h"
#include "transfer/export.h"

#define CREATE_FILE "_create.sql"

struct export_job {
    struct txn txn;
    dw_error *err;
    const char *table;
    const struct relation *relation;
    struct buf partitions; /* struct kv_day */
    dw_format format;
    dw_day open_end;
    const char *folder;
    int folder_fd;
    bool made_folder;
    int fd; /* of the file being written */
    uint64_t rows, bytes;
};

struct part_names {
    char folder[16];
    char file[32];
};

static struct part_names names_of(const struct export_job *job, dw_day dt)
{
    struct part_names names;
    snprintf(names.folder, sizeof names.folder, "dt=%s",
             DAY_TEXT(dt == DW_DAY_OPEN && job->open_end ? job->open_end : dt));
    snprintf(names.file, sizeof names.file, "%s/part-00000%s", names.folder,
             job->format == DW_FORMAT_CSV ? ".csv" : "");
    return names;
}

/* ---- Files ---- */

static void fail_on(struct export_job *job, int errnum, const char *name)
{
    err_system(job->err, errnum, "cannot write %s/%s", job->folder, name);
}

static bool open_file(struct export_job *job, const char *name)
{
    if (failed(job->err))
        return false;
    job->fd = openat(job->folder_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (job->fd < 0)
        fail_on(job, errno, name);
    return job->fd >= 0;
}

static int write_bytes(void *context, const char *bytes, size_t size)
{
    struct export_job *job = context;
    while (size) {
        ssize_t written = write(job->fd, bytes, size);
        if (written < 0 && errno == EINTR)
            continue;
        if (written < 0)
            return errno;
        bytes += written;
        size -= (size_t)written;
        job->bytes += (uint64_t)written;
    }
    store_progress(job->txn.store, "export", "bytes", job->bytes, 0);
    return 0;
}

static void sync_and_close(struct export_job *job, int fd, const char *name)
{
    if (fd < 0 || (!failed(job->err) && fsync(fd) != 0))
        fail_on(job, errno, name);
    if (fd >= 0)
        close(fd);
}

static void sync_folder(struct export_job *job, const char *name)
{
    sync_and_close(job, openat(job->folder_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC), name);
}

static bool folder_is_empty(struct export_job *job)
{
    DIR *folder = opendir(job->folder);
    if (!folder)
        return err_system(job->err, errno, "cannot read %s", job->folder);
    const struct dirent *entry = readdir(folder);
    while (entry && (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0))
        entry = readdir(folder);
    bool empty = !entry;
    closedir(folder);
    return empty ||
           err_set(job->err, DW_USAGE, "%s is not empty: export to a new folder", job->folder);
}

static bool claim_folder(struct export_job *job)
{
    job->made_folder = mkdir(job->folder, 0777) == 0;
    if (!job->made_folder && (errno == ENOENT || errno == ENOTDIR))
        return err_set(job->err, DW_USAGE, "there is no folder to make %s in", job->folder);
    if (!job->made_folder && errno != EEXIST)
        return err_system(job->err, errno, "cannot make %s", job->folder);
    job->folder_fd = open(job->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (job->folder_fd < 0 && errno == ENOTDIR)
        return err_set(job->err, DW_USAGE, "%s is a file: export to a new folder", job->folder);
    if (job->folder_fd < 0)
        return err_system(job->err, errno, "cannot open %s", job->folder);
    if (folder_is_empty(job) && mkdirat(job->folder_fd, HIVE_UNFINISHED, 0777) != 0)
        fail_on(job, errno, HIVE_UNFINISHED);
    return !failed(job->err);
}

static void take_back(struct export_job *job)
{
    for (size_t i = 0; i < BUF_COUNT(&job->partitions, struct kv_day); i++) {
        struct part_names names = names_of(job, BUF_ITEMS(&job->partitions, struct kv_day)[i].day);
        unlinkat(job->folder_fd, names.file, 0);
        unlinkat(job->folder_fd, names.folder, AT_REMOVEDIR);
    }
    unlinkat(job->folder_fd, CREATE_FILE, 0);
    unlinkat(job->folder_fd, HIVE_UNFINISHED, AT_REMOVEDIR);
}

/* ---- The table ---- */

static void write_rows(struct export_job *job, dw_day dt, const char *name)
{
    struct scan_range range = {.dt_from = dt, .dt_through = dt};
    dw_rows *rows = scan_rows(&job->txn, job->relation, &range, false);
    dw_output output = {
        .format = job->format, .open_end = job->open_end, .write = write_bytes, .context = job};
    dw_error why;
    if (rows && dw_rows_write(rows, &output, &why) != DW_OK) {
        err_copy(job->err, &why);
        err_wrap(job->err, "%s/%s", job->folder, name);
    }
    dw_rows_close(rows);
}

static void write_partition(struct export_job *job, struct kv_day partition)
{
    struct part_names names = names_of(job, partition.day);
    if (mkdirat(job->folder_fd, names.folder, 0777) != 0)
        fail_on(job, errno, names.folder);
    if (!open_file(job, names.file))
        return;
    write_rows(job, partition.day, names.file);
    sync_and_close(job, job->fd, names.file);
    sync_folder(job, names.folder);
    job->rows += partition.rows;
}

static void write_declaration(struct export_job *job)
{
    char *location = realpath(job->folder, NULL);
    struct buf text = {.err = job->err};
    if (location)
        export_declare(job->relation, job->format, location, &text);
    else
        fail_on(job, errno, CREATE_FILE);
    if (open_file(job, CREATE_FILE)) {
        int errnum = write_bytes(job, (const char *)text.data, text.size);
        if (errnum)
            fail_on(job, errnum, CREATE_FILE);
        sync_and_close(job, job->fd, CREATE_FILE);
    }
    buf_free(&text);
    free(location);
}

static void write_table(struct export_job *job)
{
    sync_folder(job, ".");
    for (size_t i = 0; i < BUF_COUNT(&job->partitions, struct kv_day) && !failed(job->err); i++)
        write_partition(job, BUF_ITEMS(&job->partitions, struct kv_day)[i]);
    write_declaration(job);
    sync_folder(job, ".");
    if (!failed(job->err) && unlinkat(job->folder_fd, HIVE_UNFINISHED, AT_REMOVEDIR) != 0)
        fail_on(job, errno, HIVE_UNFINISHED);
    sync_folder(job, ".");
    if (job->made_folder)
        sync_folder(job, "..");
    if (failed(job->err))
        take_back(job);
}

static void prepare(struct txn *txn, void *context)
{
    struct export_job *job = context;
    job->partitions.size = 0;
    job->relation = schema_require(txn->schema, job->table, txn->err);
    if (!job->relation)
        return;
    scan_ask(txn, job->relation, DW_DAY_NONE, DW_DAY_NONE);
    kv_days(txn->kv, job->relation->name, DAY_FIRST, DW_DAY_OPEN, &job->partitions);
    for (size_t i = 0; i < BUF_COUNT(&job->partitions, struct kv_day); i++)
        if (job->open_end != DW_DAY_OPEN &&
            BUF_ITEMS(&job->partitions, struct kv_day)[i].day == job->open_end)
            err_set(txn->err, DW_USAGE, "%s cannot stand for the open end: %s has that partition",
                    DAY_TEXT(job->open_end), job->table);
}

dw_status dw_export(dw_store *store, const char *table, const char *folder, dw_format format,
                    dw_day open_end, dw_rows **report, dw_error *err)
{
    dw_export_request request = {sizeof request, .table = table, .path = folder, .format = format,
                                 .open_end = open_end};
    return dw_export_with(store, &request, report, err);
}

dw_status dw_export_with(dw_store *store, const dw_export_request *given, dw_rows **report,
                         dw_error *err)
{
    static const char *const names[] = {"table", "partitions", "rows", "bytes"};
    err_clear(err);
    dw_export_request request;
    if (!REQUEST_READ(&request, given, err))
        return list_deliver(NULL, report, err);
    struct export_job job = {.err = err,
                             .table = request.table,
                             .partitions.err = err,
                             .format = request.format,
                             .open_end = request.open_end,
                             .folder = request.path,
                             .folder_fd = -1};
    struct list *list = list_new(names, COUNT_OF(names), err);
    if (job.format != DW_FORMAT_HIVE && job.format != DW_FORMAT_CSV)
        err_set(err, DW_USAGE, "an export is Hive text or CSV");
    if (!failed(err) && txn_read(&job.txn, store, prepare, &job, err)) {
        scan_warn(&job.txn, job.relation, DW_DAY_NONE);
        if (claim_folder(&job))
            write_table(&job);
        txn_abort(&job.txn);
    }
    if (job.folder_fd >= 0)
        close(job.folder_fd);
    if (failed(err) && job.made_folder)
        rmdir(job.folder);

    list_text(list, job.table);
    list_int(list, BUF_COUNT(&job.partitions, struct kv_day));
    list_int(list, job.rows);
    list_int(list, job.bytes);
    buf_free(&job.partitions);
    return list_deliver(list, report, err);
}
