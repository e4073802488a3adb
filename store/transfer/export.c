/* dw_export: which tables, all from one commit, and the format that writes them. */
#include "transfer/export.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/day.h"
#include "base/hash.h"
#include "base/request.h"
#include "catalog/catalog.h"
#include "catalog/sides.h"
#include "query/scan.h"

static const struct export_format {
    dw_format format;
    bool takes_all, takes_update;
    void (*write)(struct export_job *job);
} FORMATS[] = {
    {DW_FORMAT_HIVE, false, false, export_hive},     {DW_FORMAT_CSV, false, false, export_hive},
    {DW_FORMAT_PARQUET, true, true, export_parquet}, {DW_FORMAT_SQLITE, true, true, export_sqlite},
    {DW_FORMAT_EVENTS, false, true, export_events},
};

/* ---- What the formats share ---- */

bool export_takes(const struct export_job *job, const struct relation *relation)
{
    return job->only ? relation == job->only : relation->kind != KIND_SOURCE;
}

void export_report(struct export_job *job, const struct relation *relation,
                   struct export_tally tally)
{
    list_text(job->report, relation->name);
    list_int(job->report, tally.written + tally.kept);
    list_int(job->report, tally.rows);
    list_int(job->report, tally.bytes);
    if (job->reports_kept) {
        list_int(job->report, tally.written);
        list_int(job->report, tally.kept);
    }
}

static uint64_t hash_number(uint64_t number, uint64_t seed)
{
    return hash_bytes(bytes_of(&number, sizeof number), seed);
}

uint64_t partition_stamp(const struct export_job *job, const struct relation *relation, dw_day dt)
{
    struct kv_txn *kv = job->txn.kv;
    uint64_t revision = kv_revision(kv_partition(kv, relation->name, dt));
    uint64_t stamp = hash_bytes(catalog_get(kv, "definition"), revision);
    stamp = hash_bytes(bytes_text(DW_VERSION), hash_number((uint64_t)job->request.open_end, stamp));
    for (size_t i = 0; i < relation->column_count;
         i++) /* a live table's are not in the definition */
        stamp = hash_bytes(bytes_text(relation->columns[i].name),
                           hash_number(relation->columns[i].slot, stamp));
    /* Some current rows wait in side parts. */
    SIDE_EACH (side) {
        if (dt != DW_DAY_OPEN || !side_belongs_to(side, relation))
            continue;
        struct kv_part *part = kv_side(kv, side->name, relation->name);
        stamp = hash_number(kv_revision(part), hash_number(kv_count(part), stamp));
    }
    return revision ? stamp : 0;
}

/* A view's rows, counted as they pass. */
struct counted {
    dw_rows rows;
    dw_rows *inner;
    uint64_t count;
};

static bool counted_next(dw_rows *rows)
{
    struct counted *self = (struct counted *)rows;
    bool found = dw_rows_next(self->inner, &rows->err) == DW_OK;
    rows->values = self->inner->values;
    self->count += found;
    return found;
}

static dw_column counted_column(const dw_rows *rows, size_t column)
{
    return dw_rows_column(((const struct counted *)rows)->inner, column);
}

uint64_t export_rows(const struct txn *txn, const struct relation *relation,
                     struct kv_day partition, const dw_output *output)
{
    dw_day dt = partition.day;
    dw_rows *rows =
        scan_rows(txn, relation, &(struct scan_range){.dt_from = dt, .dt_through = dt}, !dt);
    if (!rows)
        return 0;
    struct counted counted = {
        {rows->width, rows->names, .next = counted_next, .column = counted_column},
        rows,
        partition.rows};
    dw_error why;
    dw_rows_write(dt ? rows : &counted.rows, output, &why);
    err_copy(txn->err, &why);
    dw_rows_close(rows);
    return counted.count;
}

int export_open_folder(const char *path, bool *made, dw_error *err)
{
    *made = mkdir(path, 0777) == 0;
    if (!*made && (errno == ENOENT || errno == ENOTDIR))
        err_set(err, DW_USAGE, "there is no folder to make %s in", path);
    else if (!*made && errno != EEXIST)
        err_system(err, errno, "cannot make %s", path);
    int fd = failed(err) ? -1 : open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 && errno == ENOTDIR)
        err_set(err, DW_USAGE, "%s is a file: export to a new folder", path);
    else if (fd < 0)
        err_system(err, errno, "cannot open %s", path);
    return fd;
}

bool export_check_empty(const char *path, const char *allowed, dw_error *err)
{
    DIR *folder = opendir(path);
    if (!folder)
        return err_system(err, errno, "cannot read %s", path);
    const struct dirent *entry = readdir(folder);
    while (entry && (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0 ||
                     strcmp(entry->d_name, allowed) == 0))
        entry = readdir(folder);
    bool empty = !entry;
    closedir(folder);
    return empty || err_set(err, DW_USAGE, "%s is not empty: export to a new folder", path);
}

/* ---- The call ---- */

static void prepare(struct txn *txn, void *context)
{
    struct export_job *job = context;
    const dw_export_request *request = &job->request;
    job->only = request->table ? schema_require(txn->schema, request->table, txn->err) : NULL;
    SCHEMA_EACH (relation, txn->schema) {
        if (failed(txn->err) || !export_takes(job, relation))
            continue;
        dw_day open_end = request->open_end;
        if (open_end != DW_DAY_NONE && open_end != DW_DAY_OPEN &&
            kv_first_day(txn->kv, relation->name, open_end) == open_end)
            err_set(txn->err, DW_USAGE, "%s cannot stand for the open end: %s has that partition",
                    DAY_TEXT(open_end), relation->name);
    }
}

static const struct export_format *find_format(const dw_export_request *request, dw_error *err)
{
    const struct export_format *format = FORMATS;
    while (format < FORMATS + COUNT_OF(FORMATS) && format->format != request->format)
        format++;
    if (format == FORMATS + COUNT_OF(FORMATS))
        err_set(err, DW_USAGE, "an export is Hive text, CSV, Parquet, SQLite or events");
    else if (!request->path)
        err_set(err, DW_USAGE, "an export needs a path");
    else if (request->open_end < DW_DAY_NONE || request->open_end > DW_DAY_OPEN)
        err_set(err, DW_USAGE, "%d is not a dw_day", request->open_end);
    else if (!request->table && !format->takes_all)
        err_set(err, DW_USAGE, "all tables at once are exported as Parquet or SQLite only");
    else if (request->update && !format->takes_update)
        err_set(err, DW_USAGE, "an export as Hive text or CSV cannot be updated");
    return failed(err) ? NULL : format;
}

dw_status dw_export_with(dw_store *store, const dw_export_request *request, dw_rows **report,
                         dw_error *err)
{
    static const char *const names[] = {"table", "partitions", "rows", "bytes", "written", "kept"};
    err_clear(err);
    struct export_job job = {0};
    const struct export_format *format =
        REQUEST_READ(&job.request, request, err) ? find_format(&job.request, err) : NULL;
    if (format && txn_read(&job.txn, store, prepare, &job, err)) {
        job.reports_kept = format->takes_update;
        job.report = list_new(names, COUNT_OF(names) - (job.reports_kept ? 0 : 2), err);
        SCHEMA_EACH (relation, job.txn.schema) {
            if (export_takes(&job, relation))
                scan_warn(&job.txn, relation, DW_DAY_NONE);
        }
        if (!failed(err))
            format->write(&job);
        txn_abort(&job.txn);
    }
    return list_deliver(job.report, report, err);
}

dw_status dw_export(dw_store *store, const char *table, const char *folder, dw_format format,
                    dw_day open_end, dw_rows **report, dw_error *err)
{
    dw_export_request request = {sizeof request, .table = table, .path = folder, .format = format,
                                 .open_end = open_end};
    return dw_export_with(store, &request, report, err);
}
