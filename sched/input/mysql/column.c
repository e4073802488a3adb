/* Column types: how the log and the catalog spell them. */
#include "input/mysql/column.h"

#include <stdlib.h>

static const struct {
    const char *name;
    enum log_type type;
    enum content content;
} SQL_TYPES[] = {
    {"tinyint", LOG_TINY, CONTENT_TEXT},
    {"smallint", LOG_SHORT, CONTENT_TEXT},
    {"mediumint", LOG_INT24, CONTENT_TEXT},
    {"int", LOG_LONG, CONTENT_TEXT},
    {"bigint", LOG_LONGLONG, CONTENT_TEXT},
    {"year", LOG_YEAR, CONTENT_TEXT},
    {"bit", LOG_BIT, CONTENT_TEXT},
    {"decimal", LOG_DECIMAL, CONTENT_TEXT},
    {"float", LOG_FLOAT, CONTENT_TEXT},
    {"double", LOG_DOUBLE, CONTENT_TEXT},
    {"date", LOG_DATE, CONTENT_TEXT},
    {"datetime", LOG_DATETIME, CONTENT_TEXT},
    {"timestamp", LOG_TIMESTAMP, CONTENT_TEXT},
    {"time", LOG_TIME, CONTENT_TEXT},
    {"enum", LOG_ENUM, CONTENT_TEXT},
    {"set", LOG_SET, CONTENT_TEXT},
    {"json", LOG_JSON, CONTENT_TEXT},
    {"char", LOG_CHAR, CONTENT_TEXT},
    {"binary", LOG_CHAR, CONTENT_BYTES},
    {"uuid", LOG_CHAR, CONTENT_UUID},
    {"inet4", LOG_CHAR, CONTENT_INET4},
    {"inet6", LOG_CHAR, CONTENT_INET6},
    {"varchar", LOG_VARCHAR, CONTENT_TEXT},
    {"varbinary", LOG_VARCHAR, CONTENT_BYTES},
    {"tinytext", LOG_BLOB, CONTENT_TEXT},
    {"text", LOG_BLOB, CONTENT_TEXT},
    {"mediumtext", LOG_BLOB, CONTENT_TEXT},
    {"longtext", LOG_BLOB, CONTENT_TEXT},
    {"tinyblob", LOG_BLOB, CONTENT_BYTES},
    {"blob", LOG_BLOB, CONTENT_BYTES},
    {"mediumblob", LOG_BLOB, CONTENT_BYTES},
    {"longblob", LOG_BLOB, CONTENT_BYTES},
    {"vector", LOG_VECTOR, CONTENT_BYTES},
    {"geometry", LOG_GEOMETRY, CONTENT_BYTES},
    {"point", LOG_GEOMETRY, CONTENT_BYTES},
    {"linestring", LOG_GEOMETRY, CONTENT_BYTES},
    {"polygon", LOG_GEOMETRY, CONTENT_BYTES},
    {"multipoint", LOG_GEOMETRY, CONTENT_BYTES},
    {"multilinestring", LOG_GEOMETRY, CONTENT_BYTES},
    {"multipolygon", LOG_GEOMETRY, CONTENT_BYTES},
    {"geomcollection", LOG_GEOMETRY, CONTENT_BYTES},
    {"geometrycollection", LOG_GEOMETRY, CONTENT_BYTES},
};

/* A type that is not listed keeps type 0: SELECT gives it as text, and nothing in the log fits. */
void column_from_catalog(struct column *column, const char *sql_type)
{
    struct span name = span_of(sql_type, strcspn(sql_type, "( "));
    for (size_t i = 0; i < sizeof SQL_TYPES / sizeof *SQL_TYPES; i++) {
        if (span_equal(name, span_text(SQL_TYPES[i].name))) {
            column->type = SQL_TYPES[i].type;
            column->content = SQL_TYPES[i].content;
        }
    }
    column->is_unsigned = strstr(sql_type, " unsigned");
    if (column->type >= LOG_TIMESTAMP && column->type <= LOG_TIME && sql_type[name.size] == '(')
        column->scale = (uint8_t)strtoul(sql_type + name.size + 1, NULL, 10);
}

/* SELECT rounds a FLOAT to six digits, and a DOUBLE(m,d) to d places; a sum is not rounded. */
const char *column_selection(const struct column *column)
{
    return column->type == LOG_FLOAT || column->type == LOG_DOUBLE ? " + 0e0" : "";
}

static bool fixed(struct column *column, size_t size)
{
    column->size = (uint16_t)size;
    return true;
}

static bool counted(struct column *column, uint64_t length_bytes)
{
    column->length_bytes = (uint8_t)length_bytes;
    return length_bytes >= 1 && length_bytes <= 4;
}

static bool old_time(struct column *column, enum log_type type, size_t size)
{
    column->type = type;
    column->old = true;
    return fixed(column, size);
}

/* Whole seconds take `size` bytes, and each two digits after the point one more. */
static bool fractional_time(struct column *column, size_t size, struct cursor *metadata)
{
    column->scale = (uint8_t)take_number(metadata, 1);
    return column->scale <= 6 && fixed(column, size + (column->scale + 1u) / 2);
}

/* CHAR, ENUM and SET share a type. The real one is in the metadata's first byte, two bits of which
 * hold, inverted, the high bits of a CHAR's size. */
static bool char_enum_or_set(struct column *column, struct cursor *metadata)
{
    uint64_t real = take_number(metadata, 1), size = take_number(metadata, 1);
    size |= (~real & 0x30) << 4;
    column->type = (enum log_type)(real | 0x30);
    if (column->type == LOG_CHAR)
        return fixed(column, size) && counted(column, size > 255 ? 2 : 1);
    return (column->type == LOG_ENUM || column->type == LOG_SET) && size >= 1 && size <= 8 &&
           fixed(column, size);
}

bool column_from_log(struct column *column, unsigned type, struct cursor *metadata)
{
    column->compressed = type == LOG_COMPRESSED_BLOB || type == LOG_COMPRESSED_VARCHAR;
    column->type = type == LOG_COMPRESSED_BLOB      ? LOG_BLOB
                   : type == LOG_COMPRESSED_VARCHAR ? LOG_VARCHAR
                                                    : (enum log_type)type;
    switch (column->type) {
    case LOG_TINY:
    case LOG_YEAR:
        return fixed(column, 1);
    case LOG_SHORT:
        return fixed(column, 2);
    case LOG_INT24:
    case LOG_DATE:
        return fixed(column, 3);
    case LOG_LONG:
        return fixed(column, 4);
    case LOG_LONGLONG:
        return fixed(column, 8);
    case LOG_FLOAT:
    case LOG_DOUBLE:
        take(metadata, 1);
        return fixed(column, type == LOG_FLOAT ? 4 : 8);
    case LOG_BIT: {
        uint64_t odd_bits = take_number(metadata, 1);
        return fixed(column, take_number(metadata, 1) + (odd_bits > 0)) && column->size <= 8;
    }
    case LOG_DECIMAL:
        column->precision = (uint8_t)take_number(metadata, 1);
        column->scale = (uint8_t)take_number(metadata, 1);
        return column->scale <= column->precision &&
               fixed(column, decimal_size(column->precision, column->scale));
    case LOG_OLD_TIMESTAMP:
        return old_time(column, LOG_TIMESTAMP, 4);
    case LOG_OLD_DATETIME:
        return old_time(column, LOG_DATETIME, 8);
    case LOG_OLD_TIME:
        return old_time(column, LOG_TIME, 3);
    case LOG_TIMESTAMP:
        return fractional_time(column, 4, metadata);
    case LOG_DATETIME:
        return fractional_time(column, 5, metadata);
    case LOG_TIME:
        return fractional_time(column, 3, metadata);
    case LOG_VARCHAR:
        return counted(column, take_number(metadata, 2) > 255 ? 2 : 1);
    case LOG_GEOMETRY:
    case LOG_VECTOR:
        column->content = CONTENT_BYTES;
        return counted(column, take_number(metadata, 1));
    case LOG_BLOB:
    case LOG_JSON:
        return counted(column, take_number(metadata, 1));
    case LOG_CHAR:
        return char_enum_or_set(column, metadata);
    default:
        return false;
    }
}
