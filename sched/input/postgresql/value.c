#include "input/postgresql/value.h"

#include <nettle/base16.h>
#include <nettle/base64.h>
#include <stdio.h>
#include <string.h>

/* From the server's pg_type.dat; they never change. */
enum {
    OID_BOOL = 16,
    OID_BYTEA = 17,
    OID_INT8 = 20,
    OID_INT2 = 21,
    OID_INT4 = 23,
    OID_FLOAT4 = 700,
    OID_FLOAT8 = 701,
    OID_DATE = 1082,
    OID_TIMESTAMP = 1114,
    OID_TIMESTAMPTZ = 1184,
    OID_NUMERIC = 1700
};

enum { DECIMAL_DIGITS_MAX = 38 };

/* The modifier is 4 more than the precision, shifted left by 16, and a signed scale of 11 bits. The
 * scale may be negative, or greater than the precision. */
static const char *numeric_type(int32_t modifier, char room[DW_TYPE_TEXT_BYTES])
{
    if (modifier < 4)
        return "text";
    int precision = (modifier - 4) >> 16, scale = (((modifier - 4) & 0x7ff) ^ 0x400) - 0x400;
    int digits = scale < 0 ? precision - scale : scale > precision ? scale : precision;
    if (digits < 1 || digits > DECIMAL_DIGITS_MAX)
        return "text";
    snprintf(room, DW_TYPE_TEXT_BYTES, "decimal(%d,%hhu)", digits,
             (uint8_t)(scale < 0 ? 0 : scale));
    return room;
}

static const char *type_of(struct pg_type type, char room[DW_TYPE_TEXT_BYTES])
{
    switch (type.oid) {
    case OID_INT2:
    case OID_INT4:
    case OID_INT8:
        return "int";
    case OID_NUMERIC:
        return numeric_type(type.modifier, room);
    case OID_FLOAT4:
    case OID_FLOAT8:
        return "float";
    case OID_BOOL:
        return "bool";
    case OID_DATE:
        return "date";
    case OID_TIMESTAMP:
    case OID_TIMESTAMPTZ:
        return "timestamp";
    default:
        return "text";
    }
}

void pg_describe(struct pg_type type, struct table_column *column, char room[DW_TYPE_TEXT_BYTES])
{
    column->type = type_of(type, room);
    column->utc = type.oid == OID_TIMESTAMPTZ;
}

/* Turns "\x" and hex digits into base64, which is never longer. Both of Nettle's calls can work in
 * place. */
static bool recode_bytes(char *text, size_t *size)
{
    struct base16_decode_ctx hex;
    size_t count = 0;
    base16_decode_init(&hex);
    if (*size < 2 || memcmp(text, "\\x", 2) != 0 ||
        !base16_decode_update(&hex, &count, (uint8_t *)text, *size - 2, text + 2) ||
        !base16_decode_final(&hex))
        return false;
    base64_encode_raw(text, count, (const uint8_t *)text);
    *size = BASE64_ENCODE_RAW_LENGTH(count);
    return true;
}

bool pg_value(uint32_t oid, char *text, size_t size, dw_value *value)
{
    *value = (dw_value){.type = DW_TEXT, .text = text, .size = size};
    if (oid == OID_BOOL) {
        *value = (dw_value){.type = DW_BOOL, .integer = size == 1 && *text == 't'};
        return size == 1 && (*text == 't' || *text == 'f');
    }
    return oid != OID_BYTEA || recode_bytes(text, &value->size);
}

/* COPY writes no octal or hex escapes. Returns the new size. */
static size_t unescape(char *text, size_t size)
{
    static const char LETTERS[] = "bfnrtv", CONTROLS[] = "\b\f\n\r\t\v";
    char *out = memchr(text, '\\', size);
    if (!out)
        return size;
    for (const char *in = out, *end = text + size; in < end; in++, out++) {
        bool escaped = *in == '\\' && in + 1 < end;
        const char *letter = escaped ? memchr(LETTERS, *++in, sizeof LETTERS - 1) : NULL;
        *out = *(letter ? &CONTROLS[letter - LETTERS] : in);
    }
    return (size_t)(out - text);
}

bool pg_copied_row(const uint32_t *oids, size_t count, char *line, size_t size, dw_value *values)
{
    const char *line_end = line + size;
    for (size_t i = 0; i < count; i++) {
        char *end = memchr(line, i + 1 < count ? '\t' : '\n', (size_t)(line_end - line));
        if (!end)
            return false;
        size_t field = (size_t)(end - line);
        if (field == 2 && memcmp(line, "\\N", 2) == 0)
            values[i] = (dw_value){.type = DW_NULL};
        else if (!pg_value(oids[i], line, unescape(line, field), &values[i]))
            return false;
        line = end + 1;
    }
    return line == line_end;
}
