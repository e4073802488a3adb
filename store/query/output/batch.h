/* Rows turned into columns, many thousands at a time and on every core: what Parquet and Arrow are
 * made from. A *vector* is one column of a *batch*.
 *
 * 1. Batches come in the order of the rows, and none is empty.
 * 2. Memory is bounded whatever the rows' size: a batch ends with the row that passes BATCH_BYTES.
 * 3. A vector has a slot for every row, as in Arrow. That of a NULL is zero, or empty text. */
#ifndef QUERY_OUTPUT_BATCH_H
#define QUERY_OUTPUT_BATCH_H

#include <assert.h>

#include "row/rows.h"

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "slots are copied to Parquet as they are");

enum { BATCH_ROWS = 64 << 10, BATCH_BYTES = 48 << 20 };

/*   type                  a slot of `data`
 *   int, timestamp        int64_t; a timestamp counts microseconds since 1970
 *   float                 double
 *   decimal               __int128: the number times ten to the power of its scale
 *   date                  int32_t: days since 1970; the open end is a real day
 *   bool                  one byte
 *   text                  any size: from offsets[row] to offsets[row + 1] */
struct vector {
    dw_column type;
    size_t slot_bytes; /* 0 for text */
    size_t nulls;
    struct buf present; /* a byte a row: 0 for NULL, else 1 */
    struct buf offsets; /* int32_t, one more than rows */
    struct buf data;
};

struct batch {
    size_t rows, width;
    struct vector *vectors;    /* whose buffers may be taken away, leaving them empty */
    struct buf encoded, facts; /* for `encode` to fill */
    dw_error err;
};

struct batches;

/* `rows` must outlive the result. `open_end` stands for 9999-99-99; the default is 9999-12-31.
 * `encode`, unless NULL, is called for each batch, on any thread. Rows whose types may vary are
 * first read to their end: see widen.h. NULL on failure. */
struct batches *batches_open(dw_rows *rows, dw_day open_end, void (*encode)(struct batch *batch),
                             dw_error *err);
void batches_close(struct batches *batches); /* accepts NULL */

/* Never DW_NULL or DW_JSON. */
dw_column batches_type(const struct batches *batches, size_t column);

/* Borrowed until the next call. NULL at the end, or with `err` failed. */
struct batch *batches_next(struct batches *batches, dw_error *err);

/* Appends bytes that are 0 or 1 as bits, the first one lowest, as both Parquet and Arrow have them.
 */
void add_bits(struct buf *out, struct bytes flags);

#endif
