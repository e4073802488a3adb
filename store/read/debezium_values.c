/* Debezium sends decimals as base64, and days and times as counts. Where a schema says so, they are
 * rewritten here as the other producers write them, so that a text column, a live table and a draft
 * definition see the value and not its encoding. What stays unexplained is MEANING_DEBEZIUM. */
#include <nettle/base64.h>

#include "read/format.h"
#include "row/moment.h"

enum {
    BINARY_BYTES_MAX = 42, /* 101 digits; MySQL's widest decimal has 65 */
    SCALE_MAX = 100,
    TEXT_BYTES_MAX = 128,
    FIELDS_MAX = 4096 /* MySQL's own limit */
};

struct binary {
    size_t size;
    uint8_t bytes[BINARY_BYTES_MAX];
};

/* Each writes the value's text and returns its end, or NULL if the value is not of its kind. */
typedef char *rewriter(char *out, const struct json *value, const struct json *field, int64_t unit);

static bool read_base64(const struct json *value, struct binary *binary)
{
    struct base64_decode_ctx base64;
    base64_decode_init(&base64);
    return node_is(value, JSON_STRING) && value->text.size <= BINARY_BYTES_MAX / 3 * 4 &&
           base64_decode_update(&base64, &binary->size, binary->bytes, value->text.size,
                                (const char *)value->text.data) &&
           base64_decode_final(&base64) && binary->size;
}

static void negate(struct binary *number)
{
    unsigned carry = 1;
    for (size_t i = number->size; i--; carry >>= 8) {
        carry += (uint8_t)~number->bytes[i];
        number->bytes[i] = (uint8_t)carry;
    }
}

/* Divides by ten, and returns whether anything is left. */
static bool take_digit(struct binary *number, char *digit)
{
    unsigned rest = 0, left = 0;
    for (size_t i = 0; i < number->size; i++) {
        rest = rest << 8 | number->bytes[i];
        number->bytes[i] = (uint8_t)(rest / 10);
        left |= number->bytes[i];
        rest %= 10;
    }
    *digit = (char)('0' + rest);
    return left;
}

/* `unscaled` is big-endian two's complement. */
static char *print_decimal(char *out, const struct json *unscaled, const struct json *scale_node)
{
    struct binary number;
    int64_t scale;
    if (!scale_node || !int_of_text(scale_node->text, &scale) || scale < -SCALE_MAX ||
        scale > SCALE_MAX || !read_base64(unscaled, &number))
        return NULL;
    if (number.bytes[0] & 0x80) {
        negate(&number);
        *out++ = '-';
    }
    char digits[TEXT_BYTES_MAX];
    int64_t count = 0;
    while (take_digit(&number, &digits[count++]) || count <= scale)
        continue;
    while (count--) {
        *out++ = digits[count];
        if (count && count == scale)
            *out++ = '.';
    }
    return scale < 0 ? int_print(stpcpy(out, "E+"), -scale) : out;
}

static char *rewrite_decimal(char *out, const struct json *value, const struct json *field,
                             int64_t unit)
{
    (void)unit;
    return print_decimal(out, value, json_member(json_member(field, "parameters"), "scale"));
}

/* A BIT(n), little-endian. */
static char *rewrite_bits(char *out, const struct json *value, const struct json *field,
                          int64_t unit)
{
    (void)field, (void)unit;
    struct binary bits;
    uint64_t number = 0;
    if (!read_base64(value, &bits) || bits.size > sizeof number)
        return NULL;
    while (bits.size)
        number = number << 8 | bits.bytes[--bits.size];
    return unsigned_print(out, number);
}

/* `unit` is in microseconds, and 0 for a nanosecond. */
static bool read_micros(const struct json *value, int64_t unit, int64_t *micros)
{
    int64_t count;
    if (value->type != JSON_NUMBER || !int_of_text(value->text, &count))
        return false;
    if (!unit)
        *micros = count / 1000 - (count % 1000 < 0);
    return (!unit || !__builtin_mul_overflow(count, unit, micros)) && wall_in_range(*micros);
}

static char *rewrite_moment(char *out, const struct json *value, const struct json *field,
                            int64_t unit)
{
    (void)field;
    int64_t wall;
    if (!read_micros(value, unit, &wall))
        return NULL;
    return unit == DAY_MICROS ? day_print(out, day_of_wall(wall)) : wall_print(out, wall);
}

/* MySQL's TIME runs from -838:59:59 to 838:59:59. */
static char *rewrite_clock(char *out, const struct json *value, const struct json *field,
                           int64_t unit)
{
    (void)field;
    const int64_t hour = 3600 * SECOND;
    int64_t micros;
    if (!read_micros(value, unit, &micros))
        return NULL;
    if (micros < 0) {
        *out++ = '-';
        micros = -micros;
    }
    if (micros < 10 * hour)
        *out++ = '0';
    char wall[WALL_TEXT_BYTES];
    const char *end = wall_print(wall, micros % hour), *minutes = wall + strlen("1970-01-01 00");
    return mempcpy(int_print(out, micros / hour), minutes, (size_t)(end - minutes));
}

static const struct {
    struct bytes name;
    rewriter *rewrite;
    int64_t unit;
    enum json_type type;
} logical_types[] = {
    {NAME("org.apache.kafka.connect.data.Decimal"), rewrite_decimal, 0, JSON_NUMBER},
    {NAME("io.debezium.data.Bits"), rewrite_bits, 0, JSON_NUMBER},
    {NAME("io.debezium.time.Date"), rewrite_moment, DAY_MICROS, JSON_STRING},
    {NAME("io.debezium.time.Timestamp"), rewrite_moment, 1000, JSON_STRING},
    {NAME("io.debezium.time.MicroTimestamp"), rewrite_moment, 1, JSON_STRING},
    {NAME("io.debezium.time.NanoTimestamp"), rewrite_moment, 0, JSON_STRING},
    {NAME("io.debezium.time.Time"), rewrite_clock, 1000, JSON_STRING},
    {NAME("io.debezium.time.MicroTime"), rewrite_clock, 1, JSON_STRING},
    {NAME("io.debezium.time.NanoTime"), rewrite_clock, 0, JSON_STRING},
    {NAME("org.apache.kafka.connect.data.Date"), rewrite_moment, DAY_MICROS, JSON_STRING},
    {NAME("org.apache.kafka.connect.data.Timestamp"), rewrite_moment, 1000, JSON_STRING},
    {NAME("org.apache.kafka.connect.data.Time"), rewrite_clock, 1000, JSON_STRING},
};

static char *scratch_end(const struct decoding *decoding)
{
    return (char *)decoding->scratch.data + decoding->scratch.size;
}

/* Gives the value the text that was written at the end of the scratch, if any was. */
static void replace(struct decoding *decoding, struct json *value, const char *end,
                    enum json_type type)
{
    value->meaning = end ? MEANING_NONE : MEANING_DEBEZIUM;
    if (!end)
        return;
    value->type = (uint8_t)type;
    value->text = bytes_of(scratch_end(decoding), (size_t)(end - scratch_end(decoding)));
    decoding->scratch.size += value->text.size;
}

static void explain_value(struct decoding *decoding, const struct json *field, struct json *value)
{
    const struct json *name = json_member(field, "name");
    value->meaning = MEANING_NONE;
    if (name && bytes_start(name->text, bytes_text("io.debezium.time.Iso")))
        value->meaning = MEANING_ISO_LOCAL;
    for (size_t i = 0; name && value->type != JSON_NULL && i < COUNT_OF(logical_types); i++) {
        if (!bytes_equal(name->text, logical_types[i].name))
            continue;
        if (value->type != logical_types[i].type)
            replace(decoding, value,
                    logical_types[i].rewrite(scratch_end(decoding), value, field,
                                             logical_types[i].unit),
                    logical_types[i].type);
        return;
    }
}

/* The entry for a name in a struct's "fields". Members come in the schema's order, so the search
 * starts at `*next`, which is moved on. */
static const struct json *find_field(const struct json *fields, struct bytes name,
                                     const struct json **next)
{
    if (!node_is(fields, JSON_ARRAY) || fields->span == 1)
        return NULL;
    const struct json *first = *next ? *next : fields + 1, *field = first;
    do {
        const struct json *called = json_member(field, "field"), *after = field + field->span;
        *next = after < fields + fields->span ? after : fields + 1;
        if (called && bytes_equal(called->text, name))
            return field;
        field = *next;
    } while (field != first);
    return NULL;
}

#define MARK "__debezium_unavailable_value"

/* In an array of integers, the mark is its bytes. */
static bool is_mark_in_numbers(const struct json *array)
{
    int64_t byte = 0;
    for (size_t i = 0; i < strlen(MARK); i++)
        if (!int_of_text(array[1 + i].text, &byte) || byte != MARK[i])
            return false;
    return true;
}

/* PostgreSQL's mark for a long value that has not changed. It takes the column's own type. */
static bool is_mark(const struct json *value)
{
    static const struct bytes forms[] = {
        NAME(MARK), NAME("X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="),     /* bytes as base64 */
        NAME("5f5f646562657a69756d5f756e617661696c61626c655f76616c7565"), /* and as hex */
        NAME("{\"" MARK "\":\"" MARK "\"}"),                              /* an hstore as text */
    };
    bool in_array = value->type == JSON_ARRAY;
    if (in_array && value->span == 1 + strlen(MARK))
        return is_mark_in_numbers(value);
    if (value->type == JSON_OBJECT) /* an hstore as a map */
        return value->span == 2 && bytes_are(value[1].name, MARK);
    value += in_array && value->span == 2;
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (bytes_equal(value->text, forms[i]))
            return true;
    /* In an array of UUIDs it is the one that Java derives from the mark's MD5. */
    return in_array && bytes_are(value->text, "b68a35a7-17ad-35b3-af2a-ae46edb4545a");
}

/* By default MySQL's BIGINT UNSIGNED is sent as a signed number. Only a schema that was told to
 * carry the columns' own types says which is which. `field` may be NULL. */
static enum meaning explain_negative(const struct json *field, enum meaning otherwise)
{
    const struct json *type = json_member(field, "type");
    const struct json *own =
        json_member(json_member(field, "parameters"), "__debezium.source.column.type");
    if (field && (json_member(field, "name") || !type || !bytes_are(type->text, "int64")))
        return otherwise;
    if (!own)
        return MEANING_MAYBE_UNSIGNED;
    return bytes_start(own->text, bytes_text("BIGINT UNSIGNED")) ? MEANING_UNSIGNED : otherwise;
}

static size_t count_children(const struct json *parent)
{
    size_t count = 0;
    JSON_EACH (child, parent) {
        count++;
    }
    return count;
}

void debezium_explain(struct decoding *decoding, const struct json *schema, struct json *row)
{
    const struct json *next = NULL;
    const struct json *fields =
        json_member(find_field(json_member(schema, "fields"), row->name, &next), "fields");
    if (count_children(row) > FIELDS_MAX || count_children(fields) > FIELDS_MAX) {
        reject(decoding, "the row has more than 4,096 columns");
        return;
    }
    decoding->event.sql_types = fields;
    /* Room for both rows of an update, taken once, so that rewritten values never move. */
    if (!decoding->scratch.size && !buf_room(&decoding->scratch, 2UL * FIELDS_MAX * TEXT_BYTES_MAX))
        return;
    next = NULL;
    JSON_EACH (value, row) {
        const struct json *field = find_field(fields, value->name, &next);
        if (is_mark(value))
            value->meaning = MEANING_ABSENT;
        else if (value->type == JSON_OBJECT && value->span == 3) /* a NUMERIC with no set scale */
            replace(decoding, value,
                    print_decimal(scratch_end(decoding), json_member(value, "value"),
                                  json_member(value, "scale")),
                    JSON_NUMBER);
        else if (field)
            explain_value(decoding, field, value);
        else
            value->meaning = MEANING_DEBEZIUM;
        bool of_mysql = !decoding->event.schema.size; /* the other databases have schemas */
        if (of_mysql && value->type == JSON_NUMBER && *value->text.data == '-')
            value->meaning = (uint8_t)explain_negative(field, value->meaning);
    }
}
