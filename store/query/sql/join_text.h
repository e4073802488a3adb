/* Finds the RIGHT and FULL JOINs in a statement's text, for right_join.h. */
#ifndef QUERY_SQL_JOIN_TEXT_H
#define QUERY_SQL_JOIN_TEXT_H

#include "query/sql/token.h"

/* The token at which each part starts, in `JOIN operand [AS] [alias] ON ...`. */
struct join {
    size_t operand, alias, condition, end;
};

/* The join, by ON or USING, whose operand is the first to end after the offset `done`. So one that
 * lies inside another's operand comes before it. An operand is a subquery or a bare name. */
bool join_find(const struct tokens *tokens, size_t done, struct join *join);

/* Appends a statement that gives the operand's rows, under every WITH that the join sees. False if
 * the operand is the WITH table in whose definition it stands. */
bool join_operand_alone(const struct tokens *tokens, struct join join, struct buf *out);

/* The name by which the statement knows the operand; empty if it has none. */
struct bytes join_alias(const struct tokens *tokens, struct join join);

/* Whether the condition has this column of the operand. */
bool join_mentions(const struct tokens *tokens, struct join join, const char *column);

/* Whether it has it as one side of an equality. */
bool join_equates(const struct tokens *tokens, struct join join, const char *column);

/* Whether the join's SELECT has a `*` among its results. */
bool join_is_starred(const struct tokens *tokens, struct join join);

/* SQLite keeps back the argument of a table that follows RIGHT JOIN. This appends the statement
 * with each such table in a subquery, and says whether there was one. */
bool join_wrap_tables(const char *sql, struct buf *out);

#endif
