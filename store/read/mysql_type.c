#include "read/mysql_type.h"

#include <stdio.h>
#include <stdlib.h>

enum { DECIMAL_DIGITS_MAX = 38, UINT64_DIGITS = 20, DEFAULT_PRECISION = 10, TEXT_BYTES_MAX = 64 };

/* Each list has a space on both sides of every name. */
static const struct {
    const char *names;
    dw_type id;
    enum mysql_form form;
} families[] = {
    {" tinyint smallint mediumint middleint int integer bigint serial int1 int2 int3 int4 int8 "
     "bool boolean year ",
     DW_INT, MYSQL_NUMBER},
    {" bit ", DW_INT, MYSQL_BITS},
    {" decimal dec numeric fixed ", DW_DECIMAL, MYSQL_NUMBER},
    {" float float4 ", DW_FLOAT, MYSQL_FLOAT},
    {" double real float8 ", DW_FLOAT, MYSQL_NUMBER},
    {" date ", DW_DATE, MYSQL_TEXT},
    {" datetime ", DW_TIMESTAMP, MYSQL_TEXT},
    {" timestamp ", DW_TIMESTAMP, MYSQL_TIMESTAMP},
    {" binary varbinary tinyblob blob mediumblob longblob vector geometry point linestring polygon "
     "multipoint multilinestring multipolygon geometrycollection geomcollection ",
     DW_TEXT, MYSQL_BINARY},
};

struct type decimal_or_text(int64_t precision, int64_t scale)
{
    if (precision < 1 || precision > DECIMAL_DIGITS_MAX || scale < 0 || scale > precision)
        return (struct type){.id = DW_TEXT};
    return (struct type){
        .id = DW_DECIMAL, .precision = (uint8_t)precision, .scale = (uint8_t)scale};
}

/* Reads "(16, 2)" or "(16)"; what is not there stays as it is. */
static void read_sizes(const char *text, long *size, long *scale)
{
    char *end = NULL;
    text += strspn(text, " ");
    if (*text == '(')
        *size = strtol(text + 1, &end, 10);
    if (end && end[strspn(end, " ")] == ',')
        *scale = strtol(strchr(end, ',') + 1, NULL, 10);
}

struct mysql_type mysql_type_of(struct bytes text)
{
    char lower[TEXT_BYTES_MAX] = "";
    for (size_t i = 0; i < text.size && i < sizeof lower - 1; i++)
        lower[i] = (char)(text.data[i] | (text.data[i] >= 'A' && text.data[i] <= 'Z' ? 0x20 : 0));
    size_t length = strspn(lower, "abcdefghijklmnopqrstuvwxyz0123456789");
    char name[TEXT_BYTES_MAX + 2];
    snprintf(name, sizeof name, " %.*s ", (int)length, lower);

    struct mysql_type type = {.column.id = DW_TEXT};
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        if (strstr(families[i].names, name))
            type = (struct mysql_type){.column.id = families[i].id, .form = families[i].form};
    }
    long size = DEFAULT_PRECISION, scale = 0;
    read_sizes(lower + length, &size, &scale);
    bool is_unsigned = strstr(lower, "unsigned") || strstr(lower, "zerofill");
    if (type.column.id == DW_DECIMAL)
        type.column = decimal_or_text(size, scale);
    else if ((type.form == MYSQL_BITS && size >= 64) || !strcmp(name, " serial ") ||
             (is_unsigned && strstr(" bigint int8 ", name)))
        type.column = decimal_or_text(UINT64_DIGITS, 0); /* it can pass 2^63 */
    return type;
}

const char *dw_mysql_type(const char *mysql_type, char room[DW_TYPE_TEXT_BYTES])
{
    struct type type = mysql_type_of(bytes_text(mysql_type)).column;
    snprintf(room, DW_TYPE_TEXT_BYTES, "%s", type_name(&type, &(struct room){0}));
    return room;
}
