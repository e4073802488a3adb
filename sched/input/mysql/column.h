/* A column's type, and its values as the log and SELECT give them. Both ways end in the same
 * dw_value, so that a row has the same bytes whichever way it came. */
#ifndef MYSQL_COLUMN_H
#define MYSQL_COLUMN_H

#include "input/mysql/charset.h"

/* The types of the log. */
enum log_type {
    LOG_TINY = 1,
    LOG_SHORT = 2,
    LOG_LONG = 3,
    LOG_FLOAT = 4,
    LOG_DOUBLE = 5,
    LOG_OLD_TIMESTAMP = 7, /* the three old ones are from before MySQL 5.6 and MariaDB 10.1 */
    LOG_LONGLONG = 8,
    LOG_INT24 = 9,
    LOG_DATE = 10,
    LOG_OLD_TIME = 11,
    LOG_OLD_DATETIME = 12,
    LOG_YEAR = 13,
    LOG_VARCHAR = 15,
    LOG_BIT = 16,
    LOG_TIMESTAMP = 17,
    LOG_DATETIME = 18,
    LOG_TIME = 19,
    LOG_COMPRESSED_BLOB = 140,
    LOG_COMPRESSED_VARCHAR = 141,
    LOG_VECTOR = 242,
    LOG_JSON = 245,
    LOG_DECIMAL = 246,
    LOG_ENUM = 247,
    LOG_SET = 248,
    LOG_BLOB = 252,
    LOG_CHAR = 254,
    LOG_GEOMETRY = 255
};

/* What a string stands for. The log does not tell the last three from BINARY. */
enum content { CONTENT_TEXT, CONTENT_BYTES, CONTENT_UUID, CONTENT_INET4, CONTENT_INET6 };

struct column {
    enum log_type type; /* never an old or a compressed one: see the flags */
    bool old, compressed, is_unsigned;
    bool bare_doubles; /* of JSON: see json.h */
    enum content content;
    uint8_t length_bytes;     /* of the length before each value; 0 if all have one size */
    uint16_t size;            /* of such a value, or of a CHAR or BINARY in full */
    uint8_t precision, scale; /* the scale is also a time's digits after the point */
    struct charset *charset;  /* of text */

    /* The members of an ENUM or a SET, in UTF-8. One whose `data` is NULL is not known. */
    struct span *members;
    size_t member_count;
};

enum decoded {
    DECODED,
    DECODED_UNKNOWN, /* the bytes are sound, but what they stand for is not known */
    DECODED_MALFORMED,
    DECODED_FAILED /* `err` is set */
};

/* Sets a zeroed column by its type in a TABLE_MAP event, and takes that type's share of the event's
 * metadata. False for a type that is not known. */
bool column_from_log(struct column *column, unsigned type, struct cursor *metadata);

/* Sets `type`, `content`, `is_unsigned` and a time's `scale` by a type as the catalog spells it. */
void column_from_catalog(struct column *column, const char *sql_type);

/* The bytes of the next value of a row in the log. */
static inline struct span column_take(const struct column *column, struct cursor *row)
{
    return take(row, column->length_bytes ? take_number(row, column->length_bytes) : column->size);
}

/* The value of such bytes. It points into them, into the column, or into one of the two rooms. */
enum decoded column_decode(const struct column *column, struct span bytes, struct buffer room[2],
                           dw_value *value, dw_error *err);

/* The value of what SELECT gave for the column's `column_selection`; it points into that or into
 * `room`. The text must end with a NUL. */
void column_parse(const struct column *column, struct span text, struct buffer *room,
                  dw_value *value);

/* What to put after the column's name in a SELECT, so that no digit is lost. */
const char *column_selection(const struct column *column);

/* The size of a DECIMAL in the log, and its text. False if the bytes are none. */
size_t decimal_size(unsigned precision, unsigned scale);
bool decimal_text(struct span bytes, unsigned precision, unsigned scale, struct buffer *out);

#endif
