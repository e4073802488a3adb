/* The rows of a dump file, masked and encoded as a table's would be, in key order. */
#ifndef QUERY_DIFF_FILE_H
#define QUERY_DIFF_FILE_H

#include "catalog/store.h"

struct diff_file;

/* Reads and sorts all of a file, a folder of files, or standard input for "-". A column that a row
 * lacks is absent. NULL, with the transaction failed, for a file or a row that cannot be read. */
struct diff_file *diff_file_read(struct txn *txn, const struct relation *table, const char *path,
                                 const dw_reading *reading);
void diff_file_free(struct diff_file *file); /* accepts NULL */

/* As the `next` of a struct diff_side. Fails the transaction (DW_DATA) at a doubled key. */
bool diff_file_next(void *file, struct bytes *key, struct bytes *row);

#endif
