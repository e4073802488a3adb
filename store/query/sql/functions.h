/* The SQL functions that are ours. */
#ifndef QUERY_SQL_FUNCTIONS_H
#define QUERY_SQL_FUNCTIONS_H

#include "query/sql/session.h"

/* Each returns SQLite's code. The first calls the others. */
int functions_register(struct session *session);
int regexp_register(struct session *session);
int statistics_register(struct session *session);
int series_register(struct session *session);
int quick_register(struct session *session);

/* Passes a failure of the session, which is the function's user data, on to SQLite. */
void function_check(sqlite3_context *context);

#endif
