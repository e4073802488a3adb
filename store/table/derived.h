/* SQL tables: what their kind needs from the layers above, and gives them. */
#ifndef TABLE_DERIVED_H
#define TABLE_DERIVED_H

#include "table/table.h"

/* The result of a table's statement as of a day. */
struct day_result {
    struct sorter *rows; /* each in the table's layout, under its key */
    struct buf reads;    /* struct read */
};

void day_result_add(struct day_result *result, struct bytes key, struct bytes row);

/* Whether the stored day is what its statement gives. True, too, if the day cannot be run again
 * because it read what is sealed. A fault of the statement fails the transaction with DW_DATA. */
bool derived_day_holds(struct table *table, dw_day day);

#endif
