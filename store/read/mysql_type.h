/* The one mapping from a MySQL or MariaDB type, as the server spells it, to a column type. */
#ifndef READ_MYSQL_TYPE_H
#define READ_MYSQL_TYPE_H

#include "row/value.h"

/* What must be done to a value, as the server gives it, before a column takes it. */
enum mysql_form {
    MYSQL_TEXT,     /* nothing */
    MYSQL_NUMBER,   /* nothing; it is a number, in quotes or not */
    MYSQL_FLOAT,    /* the same, but the server prints only six of its digits */
    MYSQL_BITS,     /* its bytes are a big-endian number */
    MYSQL_BINARY,   /* its bytes become base64 */
    MYSQL_TIMESTAMP /* it is in the session's time zone */
};

struct mysql_type {
    struct type column;
    enum mysql_form form;
};

/* `text` is such as "bigint(20) unsigned" or "DECIMAL(16, 2)". A type that is not known is text. */
struct mysql_type mysql_type_of(struct bytes text);

/* decimal(precision,scale), or text if no column has that many digits. */
struct type decimal_or_text(int64_t precision, int64_t scale);

#endif
