/* What the formats of an export share. A new format is a function here and a line in export.c. */
#ifndef TRANSFER_EXPORT_H
#define TRANSFER_EXPORT_H

#include "catalog/store.h"
#include "row/rows.h"

/* Hadoop's name for what a job has not finished writing. */
#define HIVE_UNFINISHED "_temporary"

struct export_job {
    dw_export_request request;
    struct txn txn;              /* whose error is the export's */
    const struct relation *only; /* NULL: all tables, views and live tables */
    struct list *report;
    bool reports_kept;
};

/* A relation's part in an export. `written` and `kept` count partitions. */
struct export_tally {
    uint64_t written, kept, rows, bytes;
};

void export_events(struct export_job *job);
void export_hive(struct export_job *job);
void export_parquet(struct export_job *job);
void export_sqlite(struct export_job *job);

bool export_takes(const struct export_job *job, const struct relation *relation);
void export_report(struct export_job *job, const struct relation *relation,
                   struct export_tally tally);

/* Changes whenever a partition's rows or columns may have, and costs no reading of them. 0 if that
 * cannot be told, as for a partition that was last written in format 1. */
uint64_t partition_stamp(const struct export_job *job, const struct relation *relation, dw_day dt);

/* Opens the folder, making it if need be; -1 on failure. */
int export_open_folder(const char *path, bool *made, dw_error *err);

/* Fails `err` if the folder holds anything but an entry named `allowed`. */
bool export_check_empty(const char *path, const char *allowed, dw_error *err);

/* Writes a partition without its `dt`, or a whole view, whose `partition` is all zero. Returns the
 * number of rows. */
uint64_t export_rows(const struct txn *txn, const struct relation *relation,
                     struct kv_day partition, const dw_output *output);

/* Appends the statements that declare an export in the folder `location` to Hive or Spark. */
void export_declare(struct txn *txn, const struct relation *relation, dw_format format,
                    const char *location, struct buf *out);

#endif
