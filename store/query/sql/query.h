/* Views as rows. */
#ifndef QUERY_SQL_QUERY_H
#define QUERY_SQL_QUERY_H

#include "catalog/store.h"

/* As scan_rows: inside the caller's transaction, and NULL if that fails. */
dw_rows *view_rows(const struct txn *txn, const struct relation *view, dw_day as_of);

/* dw_scan_with, for a view. */
dw_status view_scan(dw_store *store, const dw_scan_request *request, dw_rows **rows, dw_error *err);

#endif
