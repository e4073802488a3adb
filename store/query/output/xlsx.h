/* Rows as a workbook of one sheet, in the SpreadsheetML of ECMA-376. */
#ifndef QUERY_OUTPUT_XLSX_H
#define QUERY_OUTPUT_XLSX_H

#include "query/output/format.h"

void xlsx_write(const struct format *format, dw_rows *rows, dw_error *err);

#endif
