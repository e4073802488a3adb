/* SQLite makes no index for a subquery, view or WITH table that follows RIGHT JOIN or FULL JOIN,
 * and reads all of it for each row on the left. So such an *operand* is run first, into a temporary
 * table with an index, and the statement is rewritten to name that.
 *
 * 1. Only a statement that SQLite has accepted is rewritten, so mistakes, names and types are those
 *    of the text as it was given.
 * 2. The answer is the same. Wherever it might not be, or SQLite refuses what is tried here, as it
 *    does an operand that depends on an outer query, the text stays as it is. */
#ifndef QUERY_SQL_RIGHT_JOIN_H
#define QUERY_SQL_RIGHT_JOIN_H

#include "query/sql/session.h"

struct binder {
    void (*bind)(void *context, sqlite3_stmt *prepared); /* gives it the statement's parameters */
    void *context;
};

/* Call before the statement's first step. It rewrites the views that the statement reads, and may
 * put another statement, also bound, in the place of `*prepared`. */
void right_joins_index(struct session *session, sqlite3_stmt **prepared, struct binder binder);

#endif
