/* Compiles the statements of a definition, with no store and without running them. */
#ifndef QUERY_SQL_RESOLVE_H
#define QUERY_SQL_RESOLVE_H

#include "query/sql/statement.h"

/* Sets `reads` of each view and SQL table, to all that its statement reads itself or through views,
 * and orders the schema's tables. A view may read the live tables of `stored`, which may be NULL.
 * Fails (DW_USAGE) with the place in the definition. */
bool resolve_statements(struct schema *schema, const struct schema *stored, dw_error *err);

/* Finds the place of each of a SQL table's columns in its statement's result. Fails (DW_USAGE)
 * unless the names match one to one. */
bool resolve_columns(const struct relation *table, const struct statement *statement,
                     size_t places[DW_COLUMNS_MAX], dw_error *err);

#endif
