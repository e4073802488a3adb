/* Column values: from the log's bytes, and from SELECT's text. */
#include "input/mysql/column.h"

#include "input/mysql/json.h"
#include "input/mysql/shortest.h"
#include "log.h"

#include <math.h>
#include <stdlib.h>

static const uint32_t POWERS_OF_TEN[] = {1,      10,      100,      1000,      10000,
                                         100000, 1000000, 10000000, 100000000, 1000000000};

static dw_value text_value(dw_type type, struct span text)
{
    return (dw_value){.type = type, .text = (const char *)text.data, .size = text.size};
}

/* ---- Numbers ---- */

static dw_value int_value(int64_t number)
{
    return (dw_value){.type = DW_INT, .integer = number};
}

static dw_value unsigned_value(uint64_t number, struct buffer *room)
{
    if (number <= INT64_MAX)
        return int_value((int64_t)number);
    buffer_format(room, "%llu", (unsigned long long)number);
    return text_value(DW_DECIMAL, buffer_span(room));
}

static int64_t signed_number(struct span bytes)
{
    uint64_t sign = UINT64_C(1) << (8 * bytes.size - 1);
    return (int64_t)((little_endian(bytes) ^ sign) - sign);
}

/* Adding zero turns -0 into 0, as the sum in a snapshot's SELECT does. */
static dw_value float_value(const struct column *column, double number)
{
    if (!isfinite(number))
        return text_value(DW_TEXT, span_text("NaN"));
    double wide = column->type == LOG_FLOAT ? shortest_widen((float)number) : number;
    return (dw_value){.type = DW_FLOAT, .real = wide + 0.0};
}

static double float_number(struct span bytes)
{
    uint64_t bits = little_endian(bytes);
    union {
        uint32_t bits;
        float number;
    } narrow = {(uint32_t)bits};
    union {
        uint64_t bits;
        double number;
    } wide = {bits};
    return bytes.size == 4 ? narrow.number : wide.number;
}

/* A DECIMAL is groups of nine digits in four bytes, big-endian, counted outwards from the point;
 * the two outer groups may be shorter. Its first bit is flipped, and a negative one's every bit. */
enum { GROUP_DIGITS = 9 };
static const uint8_t GROUP_BYTES[] = {0, 1, 1, 2, 2, 3, 3, 4, 4, 4};

static size_t digits_size(unsigned digits)
{
    return digits / GROUP_DIGITS * 4 + GROUP_BYTES[digits % GROUP_DIGITS];
}

size_t decimal_size(unsigned precision, unsigned scale)
{
    return digits_size(precision - scale) + digits_size(scale);
}

/* Writes the digits of the next group. */
static uint8_t *print_group(struct cursor *in, unsigned digits, uint8_t *out)
{
    uint32_t group = (uint32_t)big_endian(take(in, GROUP_BYTES[digits]));
    in->bad |= group >= POWERS_OF_TEN[digits];
    for (unsigned i = digits; i > 0; i--, group /= 10)
        out[i - 1] = (uint8_t)('0' + group % 10);
    return out + digits;
}

/* Also drops the zeros of ZEROFILL. */
static struct span without_leading_zeros(struct span number)
{
    while (number.size > 1 && number.data[0] == '0' && number.data[1] != '.')
        number = span_of(number.data + 1, number.size - 1);
    return number;
}

bool decimal_text(struct span bytes, unsigned precision, unsigned scale, struct buffer *out)
{
    uint8_t plain[40], digits[96] = {'0'}, *end = digits + 1;
    if (!precision || precision > 81 || scale > precision ||
        bytes.size != decimal_size(precision, scale))
        return false;
    bool negative = !(bytes.data[0] & 0x80);
    for (size_t i = 0; i < bytes.size; i++)
        plain[i] = (uint8_t)(bytes.data[i] ^ (negative ? 0xff : 0) ^ (i ? 0 : 0x80));
    struct cursor in = cursor_of(span_of(plain, bytes.size));
    end = print_group(&in, (precision - scale) % GROUP_DIGITS, end);
    for (unsigned i = 0; i < (precision - scale) / GROUP_DIGITS; i++)
        end = print_group(&in, GROUP_DIGITS, end);
    if (scale)
        *end++ = '.';
    for (unsigned i = 0; i < scale / GROUP_DIGITS; i++)
        end = print_group(&in, GROUP_DIGITS, end);
    end = print_group(&in, scale % GROUP_DIGITS, end);
    if (negative)
        buffer_text(out, "-");
    buffer_add(out, without_leading_zeros(span_of(digits, (size_t)(end - digits))));
    return !in.bad;
}

/* ---- Dates and times ---- */

struct moment {
    uint64_t year, month, day, hour, minute, second, micro;
};

enum { UNIX_EPOCH_DAY = 719163 }; /* 1970-01-01 as a dw_day */

/* DW_DAY_NONE if the calendar has no such day. */
static dw_day day_of(const struct moment *at)
{
    static const uint16_t BEFORE[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    if (at->year < 1 || at->year > 9999 || at->month < 1 || at->month > 12 || at->day < 1)
        return DW_DAY_NONE;
    bool leap = at->year % 4 == 0 && (at->year % 100 != 0 || at->year % 400 == 0);
    uint64_t in_year = BEFORE[at->month - 1] + (uint64_t)(leap && at->month > 2) + at->day;
    if (in_year > BEFORE[at->month] + (uint64_t)(leap && at->month >= 2))
        return DW_DAY_NONE;
    uint64_t years = at->year - 1;
    return (dw_day)(years * 365 + years / 4 - years / 100 + years / 400 + in_year);
}

static void print_time(const struct moment *at, unsigned scale, struct buffer *out)
{
    buffer_format(out, "%02u:%02u:%02u", (unsigned)at->hour, (unsigned)at->minute,
                  (unsigned)at->second);
    if (scale)
        buffer_format(out, ".%0*u", (int)scale, (unsigned)at->micro / POWERS_OF_TEN[6 - scale]);
}

/* The zero date is NULL. What else is not in the calendar, such as 2020-00-15, stays text. */
static dw_value moment_value(const struct column *column, const struct moment *at,
                             struct buffer *room)
{
    dw_day day = day_of(at);
    int64_t micros =
        (int64_t)((at->hour * 3600 + at->minute * 60 + at->second) * 1000000 + at->micro);
    if (day != DW_DAY_NONE && column->type == LOG_DATE)
        return (dw_value){.type = DW_DATE, .integer = day};
    if (day != DW_DAY_NONE && micros < INT64_C(86400000000))
        return (dw_value){.type = DW_TIMESTAMP,
                          .integer = (day - UNIX_EPOCH_DAY) * INT64_C(86400000000) + micros};
    if (!at->year && !at->month && !at->day && !micros)
        return (dw_value){.type = DW_NULL};
    buffer_format(room, "%04u-%02u-%02u", (unsigned)at->year, (unsigned)at->month,
                  (unsigned)at->day);
    if (column->type != LOG_DATE) {
        buffer_text(room, " ");
        print_time(at, column->scale, room);
    }
    return text_value(DW_TEXT, buffer_span(room));
}

/* The microseconds in the 0 to 3 bytes that follow a time's whole seconds. */
static uint64_t fraction_micros(uint64_t fraction, size_t size)
{
    return fraction * (size == 1 ? 10000 : size == 2 ? 100 : 1);
}

/* The old types are decimal numbers, such as 20200614080500. */
static struct moment old_moment(uint64_t digits)
{
    return (struct moment){digits / 10000000000,
                           digits / 100000000 % 100,
                           digits / 1000000 % 100,
                           digits / 10000 % 100,
                           digits / 100 % 100,
                           digits % 100,
                           0};
}

static struct moment date_moment(struct span bytes)
{
    uint64_t bits = little_endian(bytes);
    return (struct moment){.year = bits >> 9, .month = bits >> 5 & 15, .day = bits & 31};
}

static struct moment datetime_moment(const struct column *column, struct span bytes)
{
    if (column->old)
        return old_moment(little_endian(bytes));
    struct cursor in = cursor_of(bytes);
    uint64_t bits = big_endian(take(&in, 5)), months = bits >> 22 & 0x1ffff;
    struct span fraction = take_all(&in);
    return (struct moment){months / 13,
                           months % 13,
                           bits >> 17 & 31,
                           bits >> 12 & 31,
                           bits >> 6 & 63,
                           bits & 63,
                           fraction_micros(big_endian(fraction), fraction.size)};
}

static dw_value timestamp_value(const struct column *column, struct span bytes)
{
    struct cursor in = cursor_of(bytes);
    uint64_t seconds = column->old ? take_number(&in, 4) : big_endian(take(&in, 4));
    struct span fraction = take_all(&in);
    uint64_t micros = seconds * 1000000 + fraction_micros(big_endian(fraction), fraction.size);
    return (dw_value){.type = micros ? DW_TIMESTAMP : DW_NULL, .integer = (int64_t)micros};
}

/* A TIME with its fraction is one big-endian number, offset by half its range. */
static void print_duration(const struct column *column, struct span bytes, struct buffer *out)
{
    int64_t number = column->old
                         ? signed_number(bytes)
                         : (int64_t)big_endian(bytes) - (INT64_C(1) << (8 * bytes.size - 1));
    uint64_t size = (uint64_t)llabs(number), whole = size >> 8 * (bytes.size - 3);
    struct moment at = {.hour = whole >> 12, .minute = whole >> 6 & 63, .second = whole & 63};
    at.micro = fraction_micros(size - (whole << 8 * (bytes.size - 3)), bytes.size - 3);
    if (column->old)
        at =
            (struct moment){.hour = size / 10000, .minute = size / 100 % 100, .second = size % 100};
    buffer_text(out, number < 0 ? "-" : "");
    print_time(&at, column->scale, out);
}

/* ---- Strings ---- */

static void print_inet4(const uint8_t *bytes, struct buffer *out)
{
    buffer_format(out, "%u.%u.%u.%u", bytes[0], bytes[1], bytes[2], bytes[3]);
}

/* Unlike inet_ntop, MariaDB writes "::" for a single group of zeros too. */
static void print_inet6(const uint8_t *bytes, struct buffer *out)
{
    unsigned groups[8], gap = 8, gap_size = 0;
    for (unsigned i = 0, run = 0; i < 8; i++) {
        groups[i] = (unsigned)bytes[2 * i] << 8 | bytes[2 * i + 1];
        run = groups[i] ? 0 : run + 1;
        if (run > gap_size) {
            gap_size = run;
            gap = i + 1 - run;
        }
    }
    if (gap == 0 && (gap_size == 6 || (gap_size == 5 && groups[5] == 0xffff))) {
        buffer_text(out, gap_size == 6 ? "::" : "::ffff:");
        print_inet4(bytes + 12, out);
        return;
    }
    for (unsigned i = 0; i < 8; i++) {
        if (i == gap)
            buffer_text(out, "::");
        else if (i < gap || i >= gap + gap_size)
            buffer_format(out, "%s%x", i && i != gap + gap_size ? ":" : "", groups[i]);
    }
}

/* The log drops a BINARY's trailing zero bytes. */
static bool print_binary(const struct column *column, struct span bytes, struct buffer *out)
{
    uint8_t padded[256] = {0};
    if (bytes.size > column->size || column->size >= sizeof padded)
        return false;
    memcpy(padded, bytes.data, bytes.size);
    if (column->content == CONTENT_BYTES)
        buffer_base64(out, span_of(padded, column->size));
    if (column->content == CONTENT_INET4)
        print_inet4(padded, out);
    if (column->content == CONTENT_INET6)
        print_inet6(padded, out);
    for (size_t i = 0; column->content == CONTENT_UUID && i < 16; i++)
        buffer_format(out, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", padded[i]);
    return true;
}

static enum decoded decode_string(const struct column *column, struct span bytes,
                                  struct buffer room[2], dw_value *value, dw_error *err)
{
    if (column->compressed && bytes.size && bytes.data[0] == 0) {
        bytes = span_of(bytes.data + 1, bytes.size - 1); /* it was too short to compress */
    } else if (column->compressed && bytes.size) {
        room[1].size = 0;
        if (!buffer_inflate(&room[1], bytes))
            return DECODED_MALFORMED;
        bytes = buffer_span(&room[1]);
    }
    if (column->content == CONTENT_TEXT) {
        if (!charset_to_utf8(column->charset, &bytes, room, err))
            return DECODED_FAILED;
        *value = text_value(DW_TEXT, bytes);
        return DECODED;
    }
    if (column->type != LOG_CHAR)
        buffer_base64(room, bytes);
    else if (!print_binary(column, bytes, room))
        return DECODED_MALFORMED;
    *value = text_value(DW_TEXT, buffer_span(room));
    return DECODED;
}

static bool has_member(const struct column *column, uint64_t index)
{
    return index < column->member_count && column->members[index].data;
}

/* Number 0 is the empty string that stands for a value that was no member. */
static enum decoded decode_enum(const struct column *column, uint64_t number, dw_value *value)
{
    if (number && !has_member(column, number - 1))
        return DECODED_UNKNOWN;
    *value = text_value(DW_TEXT, number ? column->members[number - 1] : span_text(""));
    return DECODED;
}

static enum decoded decode_set(const struct column *column, uint64_t bits, struct buffer *room,
                               dw_value *value)
{
    for (size_t i = 0; bits; i++, bits >>= 1) {
        if (!(bits & 1))
            continue;
        if (!has_member(column, i))
            return DECODED_UNKNOWN;
        buffer_text(room, room->size ? "," : "");
        buffer_add(room, column->members[i]);
    }
    *value = text_value(DW_TEXT, buffer_span(room));
    return DECODED;
}

/* ---- Any type ---- */

static enum decoded printed(bool sound, dw_type type, const struct buffer *room, dw_value *value)
{
    *value = text_value(type, buffer_span(room));
    return sound ? DECODED : DECODED_MALFORMED;
}

static enum decoded decode(const struct column *column, struct span bytes, struct buffer room[2],
                           dw_value *value, dw_error *err)
{
    struct moment at;
    switch (column->type) {
    case LOG_TINY:
    case LOG_SHORT:
    case LOG_INT24:
    case LOG_LONG:
    case LOG_LONGLONG:
        *value = column->is_unsigned ? unsigned_value(little_endian(bytes), room)
                                     : int_value(signed_number(bytes));
        return DECODED;
    case LOG_YEAR:
        *value = int_value(bytes.data[0] ? 1900 + bytes.data[0] : 0);
        return DECODED;
    case LOG_BIT:
        *value = unsigned_value(big_endian(bytes), room);
        return DECODED;
    case LOG_FLOAT:
    case LOG_DOUBLE:
        *value = float_value(column, float_number(bytes));
        return DECODED;
    case LOG_DATE:
    case LOG_DATETIME:
        at = column->type == LOG_DATE ? date_moment(bytes) : datetime_moment(column, bytes);
        *value = moment_value(column, &at, room);
        return DECODED;
    case LOG_TIMESTAMP:
        *value = timestamp_value(column, bytes);
        return DECODED;
    case LOG_TIME:
        print_duration(column, bytes, room);
        return printed(true, DW_TEXT, room, value);
    case LOG_DECIMAL:
        return printed(decimal_text(bytes, column->precision, column->scale, room), DW_DECIMAL,
                       room, value);
    case LOG_JSON:
        return printed(json_print(bytes, span_text(""), column->bare_doubles, room), DW_TEXT, room,
                       value);
    case LOG_ENUM:
        return decode_enum(column, little_endian(bytes), value);
    case LOG_SET:
        return decode_set(column, little_endian(bytes), room, value);
    default:
        return decode_string(column, bytes, room, value, err);
    }
}

enum decoded column_decode(const struct column *column, struct span bytes, struct buffer room[2],
                           dw_value *value, dw_error *err)
{
    room->size = 0;
    enum decoded decoded = decode(column, bytes, room, value, err);
    if (!room[0].failed && !room[1].failed)
        return decoded;
    fail_memory(err);
    return DECODED_FAILED;
}

/* The next run of digits, and the one character after it. */
static uint64_t take_digits(struct cursor *in)
{
    uint64_t number = 0;
    while (in->left && in->at[0] >= '0' && in->at[0] <= '9')
        number = number * 10 + take_number(in, 1) - '0';
    take(in, 1);
    return number;
}

static dw_value parse_moment(const struct column *column, struct span text, struct buffer *room)
{
    struct cursor in = cursor_of(text);
    struct moment at;
    at.year = take_digits(&in);
    at.month = take_digits(&in);
    at.day = take_digits(&in);
    at.hour = take_digits(&in);
    at.minute = take_digits(&in);
    at.second = take_digits(&in);
    uint32_t unit = POWERS_OF_TEN[in.left < 6 ? 6 - in.left : 0];
    at.micro = take_digits(&in) * unit;
    return moment_value(column, &at, room);
}

static dw_value parse_integer(struct span text, struct buffer *room)
{
    struct cursor in = cursor_of(text);
    if (text.data[0] != '-')
        return unsigned_value(take_digits(&in), room);
    take(&in, 1);
    return int_value((int64_t)(0 - take_digits(&in)));
}

void column_parse(const struct column *column, struct span text, struct buffer *room,
                  dw_value *value)
{
    room->size = 0;
    switch (column->type) {
    case LOG_TINY:
    case LOG_SHORT:
    case LOG_INT24:
    case LOG_LONG:
    case LOG_LONGLONG:
    case LOG_YEAR:
        *value = parse_integer(text, room);
        break;
    case LOG_BIT:
        *value = unsigned_value(big_endian(text), room);
        break;
    case LOG_FLOAT:
    case LOG_DOUBLE:
        *value = float_value(column, strtod((const char *)text.data, NULL));
        break;
    case LOG_DECIMAL:
        *value = text_value(DW_DECIMAL, without_leading_zeros(text));
        break;
    case LOG_DATE:
    case LOG_DATETIME:
    case LOG_TIMESTAMP:
        *value = parse_moment(column, text, room);
        break;
    default:
        if (column->content == CONTENT_BYTES)
            buffer_base64(room, text);
        *value = text_value(DW_TEXT, column->content == CONTENT_BYTES ? buffer_span(room) : text);
    }
}
