/* A type for each column of rows that may have none, such as a SQL result. */
#ifndef QUERY_OUTPUT_WIDEN_H
#define QUERY_OUTPUT_WIDEN_H

#include "row/rows.h"

enum { DECIMAL_DIGITS_MAX = 38, DOUBLE_DIGITS = 15 };

/* Reads the rest of `rows` now, through a temporary file if it is large, and gives it back with the
 * narrowest column types that hold every value exactly; text, for a column of NULLs alone. A value
 * keeps its own type: an int may stand in a column of decimals, and anything in one of text.
 *
 * `rows` must outlive the result. NULL, with `err` failed, if they fail or no type will do. */
dw_rows *rows_widened(dw_rows *rows, dw_error *err);

/* Whether a column of such rows has a number with more digits than a float keeps. */
bool widened_beyond_double(const dw_rows *widened, size_t column);

/* Where a reader, who may not be allowed to write the store's folder, makes temporary files. */
const char *spool_folder(void);

#endif
