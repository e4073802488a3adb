/* Routes, identified by their sink. Each makes a live table, which outlives it. */
#ifndef CATALOG_ROUTE_H
#define CATALOG_ROUTE_H

#include "catalog/sides.h"
#include "catalog/store.h"

/* Adds or changes the route to `sink` from a row of a routes table: an object with `source_table`,
 * `sink_columns`, `sink_pk` or `sink_row_key`, and others that are only kept. Members that are
 * missing stay as they were. A bad route changes nothing and fails `why` (DW_DATA), not the
 * transaction; so does another key for a live table that has rows. */
bool route_put(struct txn *txn, struct bytes sink, const struct json *row, dw_error *why);

/* Whether there was such a route. Both call txn_schema_changed. */
bool route_remove(struct txn *txn, struct bytes sink);

#endif
