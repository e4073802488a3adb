/* Values on their way into SQLite, and out of it. */
#ifndef QUERY_SQL_VALUE_H
#define QUERY_SQL_VALUE_H

#include "query/sql/exact.h"

/* A value as SQLite holds it. */
struct sql_value {
    int type; /* SQLITE_INTEGER and so on */
    int64_t integer;
    double real;
    struct bytes text;
    bool terminated; /* a NUL follows the text, which holds none */
    bool lasting;    /* the text lives as long as the statement */
};

/* A stored value for SQLite; text points into the value or `room`. */
struct sql_value value_for_sql(struct exact *exact, const dw_value *value, struct room *room);

/* A function's or a constraint's argument, which is left as it is. */
struct sql_value value_of_argument(sqlite3_value *argument, dw_error *err);

void value_return(sqlite3_context *context, const struct sql_value *value);

/* False if SQLite would never take the text for a number. */
bool text_may_be_number(struct bytes text);

/* Whether the text is an integer as SQLite would print it. */
bool text_is_integer(struct bytes text, int64_t *integer);

#endif
