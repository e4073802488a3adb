/* Makes the store's tables and views known to a session's SQLite, as it comes to need them. */
#ifndef QUERY_SQL_DECLARE_H
#define QUERY_SQL_DECLARE_H

#include "query/sql/session.h"

/* Declares what SQLite has just reported as missing. False if the store lacks it too, or that
 * fails.
 */
bool declare_missing(struct session *session);

/* Gives a view this body, in place of any that it has. The session must be `declaring`. */
void declare_view_anew(struct session *session, const struct view_text *view, const char *body);

/* Removes each table of SQLite's own that would hide a relation of its name. */
void declare_yield_names(struct session *session);

/* A relation's name without "live.". */
const char *sql_name(const struct relation *relation);

#endif
