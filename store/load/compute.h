/* Runs a SQL table's statement for a day. */
#ifndef LOAD_COMPUTE_H
#define LOAD_COMPUTE_H

#include "table/derived.h"

/* For `table->compute`. Whatever is wrong with the statement or its result is DW_DATA. */
void compute_day(struct table *table, dw_day day, struct day_result *result);

#endif
