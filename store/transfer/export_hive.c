/* An export in Hive's layout: a folder `dt=<day>` for each partition, whose file has the rows
 * without `dt`. A view is one file, in no such folder.
 *
 * While it is written the folder holds `_temporary`, as that of a running Hadoop job does, and
 * import refuses it. That is removed when everything else is synced. An export that fails takes
 * back what it wrote. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/day.h"
#include "transfer/export.h"

#define CREATE_FILE "_create.sql"

struct hive_export {
    struct txn txn;
    dw_error *err;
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

static struct part_names names_of(const struct hive_export *job, dw_day dt)
{
    struct part_names names = {.folder = "."};
    if (dt != DW_DAY_NONE)
        snprintf(names.folder, sizeof names.folder, "dt=%s",
                 DAY_TEXT(dt == DW_DAY_OPEN && job->open_end ? job->open_end : dt));
    snprintf(names.file, sizeof names.file, "%s/part-00000%s", names.folder,
             job->format == DW_FORMAT_CSV ? ".csv" : "");
    return names;
}

/* ---- Files ---- */

static void fail_on(struct hive_export *job, int errnum, const char *name)
{
    err_system(job->err, errnum, "cannot write %s/%s", job->folder, name);
}

static bool open_file(struct hive_export *job, const char *name)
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
    struct hive_export *job = context;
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

static void sync_and_close(struct hive_export *job, int fd, const char *name)
{
    if (fd < 0 || (!failed(job->err) && fsync(fd) != 0))
        fail_on(job, errno, name);
    if (fd >= 0)
        close(fd);
}

static void sync_folder(struct hive_export *job, const char *name)
{
    sync_and_close(job, openat(job->folder_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC), name);
}

static void take_back(struct hive_export *job)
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

static void write_partition(struct hive_export *job, struct kv_day partition)
{
    struct part_names names = names_of(job, partition.day);
    if (partition.day && mkdirat(job->folder_fd, names.folder, 0777) != 0)
        fail_on(job, errno, names.folder);
    if (!open_file(job, names.file))
        return;
    dw_output output = {
        .format = job->format, .open_end = job->open_end, .write = write_bytes, .context = job};
    job->rows += export_rows(&job->txn, job->relation, partition, &output);
    err_wrap(job->err, "%s/%s", job->folder, names.file);
    sync_and_close(job, job->fd, names.file);
    sync_folder(job, names.folder);
}

static void write_declaration(struct hive_export *job)
{
    char *location = realpath(job->folder, NULL);
    struct buf text = {.err = job->err};
    if (location)
        export_declare(&job->txn, job->relation, job->format, location, &text);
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

static void write_table(struct hive_export *job)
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

void export_hive(struct export_job *common)
{
    dw_error *err = common->txn.err;
    struct hive_export job = {.txn = common->txn,
                              .err = err,
                              .relation = common->only,
                              .partitions.err = err,
                              .format = common->request.format,
                              .open_end = common->request.open_end,
                              .folder = common->request.path};
    kv_days(job.txn.kv, job.relation->name, DAY_FIRST, DW_DAY_OPEN, &job.partitions);
    if (relation_is_view(job.relation))
        buf_add(&job.partitions, &(struct kv_day){0}, sizeof(struct kv_day));
    job.folder_fd = export_open_folder(job.folder, &job.made_folder, err);
    if (job.folder_fd >= 0 && export_check_empty(job.folder, "", err) &&
        mkdirat(job.folder_fd, HIVE_UNFINISHED, 0777) != 0)
        fail_on(&job, errno, HIVE_UNFINISHED);
    if (!failed(err))
        write_table(&job);
    if (job.folder_fd >= 0)
        close(job.folder_fd);
    if (failed(err) && job.made_folder)
        rmdir(job.folder);
    export_report(
        common, job.relation,
        (struct export_tally){BUF_COUNT(&job.partitions, struct kv_day), 0, job.rows, job.bytes});
    buf_free(&job.partitions);
}
