/* The Parquet writer. The names and numbers are those of parquet.thrift, in Apache's
 * parquet-format.
 *
 *   file:          "PAR1", row groups, the footer, the footer's size, "PAR1"
 *   row group:     one batch (batch.h): a column chunk for each vector
 *   column chunk:  perhaps a dictionary page, then one data page; each is a header and zstd's bytes
 *
 * 1. Every column is OPTIONAL, and none is nested.
 * 2. The footer is written only if all went well, and no reader takes a file that lacks it.
 * 3. The same rows give the same bytes, whatever the threads do: an export compares their hashes.
 */
#ifndef QUERY_OUTPUT_PARQUET_H
#define QUERY_OUTPUT_PARQUET_H

#include "query/output/batch.h"
#include "query/output/format.h"

void parquet_write(const struct format *format, dw_rows *rows, dw_error *err);

/* ---- Between parquet.c and parquet_column.c ---- */

enum physical_type {
    PHYSICAL_BOOLEAN = 0,
    PHYSICAL_INT32 = 1,
    PHYSICAL_INT64 = 2,
    PHYSICAL_DOUBLE = 5,
    PHYSICAL_BYTE_ARRAY = 6,
    PHYSICAL_FIXED_LEN_BYTE_ARRAY = 7
};
enum encoding { ENCODING_PLAIN = 0, ENCODING_RLE = 3, ENCODING_RLE_DICTIONARY = 8 };
enum { BOUND_BYTES_MAX = 64 };

enum physical_type physical_type_of(dw_column type);

struct bound {
    size_t size;
    uint8_t bytes[BOUND_BYTES_MAX];
};

/* What the footer says of a column chunk. */
struct chunk_facts {
    size_t bytes, unpacked_bytes; /* both with the pages' headers */
    size_t dictionary_bytes;      /* the start of `bytes`; 0 if there is no dictionary */
    bool has_bounds;
    struct bound min, max;
};

/* Puts the column chunks in `batch->encoded`, and a struct chunk_facts for each in `batch->facts`.
 */
void parquet_encode(struct batch *batch);

#endif
