/* Hive's layout: a folder `dt=<day>` for each partition, whose files have the rows without `dt`. */
#ifndef TRANSFER_EXPORT_H
#define TRANSFER_EXPORT_H

#include "catalog/schema.h"

/* Hadoop's name for what a job has not finished writing. */
#define HIVE_UNFINISHED "_temporary"

/* Appends the statements that declare an export in the folder `location` to Hive or Spark. */
void export_declare(const struct relation *relation, dw_format format, const char *location,
                    struct buf *out);

#endif
