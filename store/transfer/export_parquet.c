/* An export as Parquet: `dt=<day>/part-00000.parquet` for each partition, or that one file for a
 * relation that shows no `dt`. With all tables, each has a folder of its name. */
#include <stdio.h>

#include "base/day.h"
#include "catalog/catalog.h"
#include "catalog/state.h"
#include "transfer/export_folder.h"

struct piece {
    struct export_job *job;
    const struct relation *relation;
    struct kv_day partition; /* all zero for a view, which has none */
};

static uint64_t write_piece(const void *context, dw_output output)
{
    const struct piece *piece = context;
    output.format = DW_FORMAT_PARQUET;
    output.open_end = piece->job->request.open_end;
    return export_rows(&piece->job->txn, piece->relation, piece->partition, &output);
}

static void add_piece(struct export_folder *folder, const struct piece *piece, bool by_day,
                      struct export_tally *tally)
{
    const struct export_job *job = piece->job;
    dw_day dt = piece->partition.day, open_end = day_for_open_end(job->request.open_end);
    char day[32] = "", path[EXPORT_PATH_BYTES];
    if (by_day)
        snprintf(day, sizeof day, "dt=%s/", DAY_TEXT(dt == DW_DAY_OPEN ? open_end : dt));
    /* A snapshot may have a real partition 9999-12-31, which shares the open one's folder. */
    snprintf(path, sizeof path, "%s%s%spart-%05d.parquet", job->only ? "" : piece->relation->name,
             job->only ? "" : "/", day, dt == open_end);
    folder_add(folder,
               &(struct export_file){path, dt ? partition_stamp(job, piece->relation, dt) : 0,
                                     write_piece, piece},
               tally);
}

static void add_relation(struct export_job *job, struct export_folder *folder,
                         const struct relation *relation)
{
    struct export_tally tally = {0};
    struct piece piece = {job, relation, {0}};
    if (relation->kind == KIND_LIVE)
        piece.partition = (struct kv_day){DW_DAY_OPEN, kv_total(job->txn.kv, relation->name).rows};
    if (relation->kind == KIND_SOURCE || relation_is_loaded(relation)) {
        struct buf days = {.err = job->txn.err};
        kv_days(job->txn.kv, relation->name, DAY_FIRST, DW_DAY_OPEN, &days);
        if (days.size == 0) /* readers learn the columns from a file */
            buf_add(&days, &(struct kv_day){DW_DAY_OPEN, 0}, sizeof(struct kv_day));
        for (size_t i = 0; i < BUF_COUNT(&days, struct kv_day); i++) {
            piece.partition = BUF_ITEMS(&days, struct kv_day)[i];
            add_piece(folder, &piece, true, &tally);
        }
        buf_free(&days);
    } else {
        add_piece(folder, &piece, false, &tally);
    }
    export_report(job, relation, tally);
}

/* ---- What another program needs to go on from an export of all tables ---- */

struct note {
    struct bytes text;
    dw_error *err;
};

static uint64_t write_note(const void *context, dw_output output)
{
    const struct note *note = context;
    int errnum = output.write(output.context, (const char *)note->text.data, note->text.size);
    if (errnum)
        err_system(note->err, errnum, "cannot write the output");
    return 0;
}

static void add_note(struct export_folder *folder, const char *path, struct note note)
{
    folder_add(folder, &(struct export_file){path, 0, write_note, &note},
               &(struct export_tally){0});
}

static void add_notes(const struct txn *txn, struct export_folder *folder)
{
    struct buf loaded = {.err = txn->err};
    buf_byte(&loaded, '{');
    SCHEMA_EACH (table, txn->schema) {
        if (!relation_is_loaded(table))
            continue;
        dw_day day = state_get(txn, table).loaded_through;
        buf_printf(&loaded, "%s\n  \"%s\": ", loaded.size > 1 ? "," : "", table->name);
        if (day)
            buf_printf(&loaded, "\"%s\"", DAY_TEXT(day));
        else
            buf_printf(&loaded, "null");
    }
    buf_printf(&loaded, "\n}\n");
    add_note(folder, "_definition.json",
             (struct note){catalog_get(txn->kv, "definition"), txn->err});
    add_note(folder, "_loaded.json", (struct note){buf_view(&loaded), txn->err});
    buf_free(&loaded);
}

void export_parquet(struct export_job *job)
{
    struct export_folder *folder = folder_begin(job, "Parquet");
    if (!folder)
        return;
    SCHEMA_EACH (relation, job->txn.schema) {
        if (export_takes(job, relation))
            add_relation(job, folder, relation);
    }
    if (!job->only)
        add_notes(&job->txn, folder);
    folder_end(folder);
}
