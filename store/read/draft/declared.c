/* The type that a producer declares for a column: Canal's `mysqlType`, or Debezium's schema. */
#include "read/draft/survey.h"
#include "read/mysql_type.h"

enum { DECIMAL_DIGITS_MAX = 38, UINT64_DIGITS = 20 };

/* Debezium's logical types, by the last part of their names. Times of day are text. */
static const struct {
    const char *ending;
    dw_type id;
} logical_types[] = {
    {"Date", DW_DATE}, {"Timestamp", DW_TIMESTAMP}, {"Time", DW_TEXT}, {".Bits", DW_INT}};

/* Kafka Connect's own types, by how their names start; any other is text. */
static const struct {
    const char *start;
    dw_type id;
} wire_types[] = {{"int", DW_INT}, {"float", DW_FLOAT}, {"double", DW_FLOAT}, {"boolean", DW_BOOL}};

static struct bytes member_text(const struct json *object, const char *name)
{
    const struct json *member = json_member(object, name);
    return member ? member->text : bytes_text("");
}

static bool ends_with(struct bytes text, const char *ending)
{
    size_t size = strlen(ending);
    return text.size >= size && bytes_are(bytes_of(text.data + text.size - size, size), ending);
}

static int64_t parameter(const struct json *field, const char *name, int64_t otherwise)
{
    int64_t value;
    return int_of_text(member_text(json_member(field, "parameters"), name), &value) ? value
                                                                                    : otherwise;
}

static struct type debezium_type(const struct json *field)
{
    struct bytes name = member_text(field, "name");
    if (ends_with(name, ".Decimal"))
        return decimal_or_text(parameter(field, "connect.decimal.precision", DECIMAL_DIGITS_MAX),
                               parameter(field, "scale", -1));
    if (ends_with(name, ".Bits") && parameter(field, "length", 0) >= 64)
        return decimal_or_text(UINT64_DIGITS, 0);
    for (size_t i = 0; i < COUNT_OF(logical_types); i++) {
        if (ends_with(name, logical_types[i].ending))
            return (struct type){.id = logical_types[i].id};
    }
    for (size_t i = 0; i < COUNT_OF(wire_types); i++) {
        if (bytes_start(member_text(field, "type"), bytes_text(wire_types[i].start)))
            return (struct type){.id = wire_types[i].id};
    }
    return (struct type){.id = DW_TEXT};
}

struct type declared_type(const struct json *types, struct bytes column)
{
    JSON_EACH (entry, types) {
        if (types->type == JSON_ARRAY && bytes_equal(member_text(entry, "field"), column))
            return debezium_type(entry);
        if (entry->type == JSON_STRING && bytes_equal(entry->name, column))
            return mysql_type_of(entry->text).column;
    }
    return (struct type){.id = DW_NULL};
}
