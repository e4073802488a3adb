#include "query/sql/value.h"

static struct sql_value integer_value(int64_t integer)
{
    return (struct sql_value){.type = SQLITE_INTEGER, .integer = integer};
}

static struct sql_value real_value(double real)
{
    return (struct sql_value){.type = SQLITE_FLOAT, .real = real};
}

static struct sql_value text_value(struct bytes text)
{
    return (struct sql_value){.type = SQLITE_TEXT, .text = text};
}

bool text_may_be_number(struct bytes text)
{
    bool digits = false;
    for (size_t i = 0; i < text.size; i++) {
        uint8_t c = text.data[i];
        bool after_digit = i && text.data[i - 1] >= '0' && text.data[i - 1] <= '9';
        if (c >= '0' && c <= '9')
            digits = true;
        else if (!c || !strchr(after_digit ? ".eE \t\n\v\f\r" : "+-.eE \t\n\v\f\r", c))
            return false;
    }
    return digits;
}

bool text_is_integer(struct bytes text, int64_t *integer)
{
    bool negative = text.size && text.data[0] == '-';
    if (text.size == negative || (text.data[negative] == '0' && text.size > 1))
        return false;
    *integer = 0;
    for (size_t i = negative; i < text.size; i++) {
        int digit = text.data[i] - '0';
        if (digit < 0 || digit > 9 || __builtin_mul_overflow(*integer, 10, integer) ||
            __builtin_add_overflow(*integer, negative ? -digit : digit, integer))
            return false;
    }
    return true;
}

/* With places it is a double even when it is whole, so that 16.00 / 5 is no integer division. */
static struct sql_value number_value(struct exact *exact, dw_type type, struct bytes text)
{
    int64_t integer;
    struct decimal decimal;
    if (text_is_integer(text, &integer))
        return integer_value(integer);
    if (type == DW_DECIMAL && decimal_parse(text, &decimal))
        return real_value(exact_real(exact, decimal));
    if (text.size && text.data[0] != '[' && text.data[0] != '{')
        return real_value(exact_live_real(exact, text));
    return text_value(text);
}

/* SQLite's date functions want a NUL after the text, and would reallocate it to add one. */
static struct sql_value moment_value(const dw_value *value, struct room *room)
{
    struct sql_value moment = text_value(value_text(value, room));
    room->bytes[moment.text.size] = '\0';
    moment.terminated = true;
    return moment;
}

struct sql_value value_for_sql(struct exact *exact, const dw_value *value, struct room *room)
{
    switch (value->type) {
    case DW_NULL:
        return (struct sql_value){.type = SQLITE_NULL};
    case DW_INT:
    case DW_BOOL:
        return integer_value(value->integer);
    case DW_FLOAT:
        return real_value(value->real);
    case DW_DECIMAL:
    case DW_JSON:
        return number_value(exact, value->type, bytes_of(value->text, value->size));
    case DW_TEXT:
        return text_value(bytes_of(value->text, value->size));
    default:
        return moment_value(value, room);
    }
}

struct sql_value value_of_argument(sqlite3_value *argument, dw_error *err)
{
    int type = sqlite3_value_type(argument);
    if (type == SQLITE_INTEGER)
        return integer_value(sqlite3_value_int64(argument));
    if (type == SQLITE_FLOAT)
        return real_value(sqlite3_value_double(argument));
    if (type != SQLITE_TEXT)
        return (struct sql_value){.type = type};
    const unsigned char *text = sqlite3_value_text(argument);
    if (!text) {
        err_memory(err);
        return (struct sql_value){.type = SQLITE_NULL};
    }
    return text_value(bytes_of(text, (size_t)sqlite3_value_bytes(argument)));
}

void value_return(sqlite3_context *context, const struct sql_value *value)
{
    if (value->type == SQLITE_INTEGER)
        sqlite3_result_int64(context, value->integer);
    else if (value->type == SQLITE_FLOAT)
        sqlite3_result_double(context, value->real);
    else if (value->type == SQLITE_TEXT)
        sqlite3_result_text(context, value->text.size ? (const char *)value->text.data : "",
                            value->terminated ? -1 : (int)value->text.size,
                            value->lasting ? SQLITE_STATIC : SQLITE_TRANSIENT);
}
