/* A virtual table's cursor: the methods of sqlite3_module that have these names. */
#ifndef QUERY_SQL_VTAB_CURSOR_H
#define QUERY_SQL_VTAB_CURSOR_H

#include <sqlite3.h>

int cursor_open(sqlite3_vtab *vtab, sqlite3_vtab_cursor **base);
int cursor_close(sqlite3_vtab_cursor *base);
int cursor_filter(sqlite3_vtab_cursor *base, int column, const char *plan, int count,
                  sqlite3_value **arguments);
int cursor_next(sqlite3_vtab_cursor *base);
int cursor_eof(sqlite3_vtab_cursor *base);
int cursor_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int column);
int cursor_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid);

#endif
