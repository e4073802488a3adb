/* The SQL functions that are ours. */
#ifndef QUERY_SQL_FUNCTIONS_H
#define QUERY_SQL_FUNCTIONS_H

#include "query/sql/session.h"

/* Returns SQLite's code. */
int functions_register(struct session *session);

#endif
