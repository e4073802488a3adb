/* Says what is wrong with a statement, and where. Each call fails the session with DW_USAGE. */
#ifndef QUERY_SQL_MISTAKE_H
#define QUERY_SQL_MISTAKE_H

#include "query/sql/session.h"

/* After SQLite has refused to prepare `sql` with that code. */
void mistake_explain(struct session *session, const char *sql, int code);

/* After it has not: fails unless the text is one statement that reads. */
void mistake_check(struct session *session, const char *sql, sqlite3_stmt *prepared,
                   const char *tail);

/* The table, as the statement spells it, whose absence SQLite has just reported; else NULL. This
 * one fails nothing. */
const char *mistake_missing_table(const struct session *session);

/* Whether SQLite has just found no plan, having kept a table's argument back. */
bool mistake_day_withheld(const struct session *session);

#endif
