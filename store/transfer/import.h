/* What the steps of an import share: list the files, read their rows into a sorter, write them.
 *
 *   sorter key:    row key, start_date (3 bytes)
 *   sorter value:  a struct import_place, then the row in the table's layout */
#ifndef TRANSFER_IMPORT_H
#define TRANSFER_IMPORT_H

#include "base/sorter.h"
#include "catalog/store.h"

struct import_file {
    const char *path;
    dw_day dt;
    bool null_dt; /* it lies in Hive's partition for a NULL dt, which counts as the open one */
};

struct import_place {
    uint64_t line;
    uint32_t file;
    dw_day dt;
};

struct import {
    dw_store *store;
    dw_error *err;
    const struct schema *schema;
    const struct relation *table;
    dw_day day;
    struct arena arena;
    struct buf files; /* struct import_file */
    uint64_t bytes;   /* in all of them */
    struct sorter *sorter;
    uint64_t rows, keys, faults;
};

static inline const struct import_file *import_file(const struct import *import, size_t index)
{
    return BUF_ITEMS(&import->files, struct import_file) + index;
}

/* A day that ends a version or names a partition, with 9999-12-31 as an open end. */
dw_day import_end_day(struct bytes text);

void import_list(struct import *import, const char *folder);
void import_read(struct import *import);

/* Counts something that keeps the table from being imported, and lists the first of them. */
void import_fault(struct import *import, const struct import_place *place, const char *format, ...)
    PRINTF(3);

#endif
