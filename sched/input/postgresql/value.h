/* PostgreSQL's types, and its values, which both the log and COPY give as the server prints them.
 */
#ifndef POSTGRESQL_VALUE_H
#define POSTGRESQL_VALUE_H

#include "input/upstream/catalog.h"

/* The server counts its time in microseconds from the year 2000. */
#define PG_EPOCH INT64_C(946684800000000)

struct pg_type {
    uint32_t oid;
    int32_t modifier; /* such as a numeric's precision and scale; -1 for none */
};

/* Sets the column's `type`, which may point into `room`, and `utc`. */
void pg_describe(struct pg_type type, struct table_column *column, char room[DW_TYPE_TEXT_BYTES]);

/* The value borrows the text, which this may overwrite. False if the text is not of the type. */
bool pg_value(uint32_t oid, char *text, size_t size, dw_value *value);

/* Reads a line of COPY's text format, with its line feed, in the same way. */
bool pg_copied_row(const uint32_t *oids, size_t count, char *line, size_t size, dw_value *values);

#endif
