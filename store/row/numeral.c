/* Numbers as people and programs write them, read digit by digit and never through a double. */
#include "row/types.h"

enum { EXPONENT_MAX = 100000000 }; /* beyond any count of digits that a line can hold */

bool int_of_text(struct bytes text, int64_t *value)
{
    bool negative = text.size && text.data[0] == '-';
    uint64_t magnitude = 0;
    if (text.size == negative || text.size - negative > 19)
        return false;
    for (size_t i = negative; i < text.size; i++) {
        if (!is_digit(text.data[i]))
            return false;
        magnitude = magnitude * 10 + (uint64_t)(text.data[i] - '0');
    }
    *value = (int64_t)(negative ? 0 - magnitude : magnitude);
    return magnitude <= (uint64_t)INT64_MAX + negative;
}

char *unsigned_print(char *out, uint64_t value)
{
    size_t count = 1;
    for (uint64_t bound = 10; count < 20 && value >= bound; bound *= 10)
        count++;
    char *at = out + count;
    for (; value >= 100; value /= 100) {
        unsigned pair = (unsigned)(value % 100);
        *--at = (char)('0' + pair % 10);
        *--at = (char)('0' + pair / 10);
    }
    *--at = (char)('0' + value % 10);
    if (value >= 10)
        *--at = (char)('0' + value / 10);
    return out + count;
}

char *int_print(char *out, int64_t value)
{
    if (value < 0)
        *out++ = '-';
    return unsigned_print(out, value < 0 ? 0 - (uint64_t)value : (uint64_t)value);
}

static bool skip_sign(struct unpack *in)
{
    return !skip_text(in, "+") && (skip_text(in, "-") || skip_text(in, "\u2212"));
}

/* Takes a run of digits into the numeral, and returns how many there were. */
static int take_digits(struct unpack *in, struct numeral *n)
{
    int taken = 0;
    for (; in->left && is_digit(*in->at); in->at++, in->left--, taken++) {
        if (n->count == NUMERAL_DIGITS_MAX)
            n->exponent++;
        else if (n->count || *in->at != '0')
            n->digits[n->count++] = (char)*in->at;
    }
    return taken;
}

/* Takes the groups of three digits that follow a first group, and returns how many, or -1. */
static int take_groups(struct unpack *in, struct numeral *n, const char *mark)
{
    int groups = 0;
    for (; skip_text(in, mark); groups++) {
        if (take_digits(in, n) != 3)
            return -1;
    }
    return groups;
}

static bool take_exponent(struct unpack *in, struct numeral *n)
{
    n->scientific = skip_text(in, "e") || skip_text(in, "E");
    if (!n->scientific)
        return true;
    bool negative = skip_sign(in);
    size_t left = in->left;
    int power = 0;
    for (; in->left && is_digit(*in->at); in->at++, in->left--)
        power = power < EXPONENT_MAX ? power * 10 + (*in->at - '0') : power;
    n->exponent += negative ? -power : power;
    return in->left < left;
}

static bool numeral_scan(struct bytes text, bool decimal_comma, struct numeral *n)
{
    const char *marks[] = {decimal_comma ? "." : ",", " ", "\u00a0", "\u202f", "'"};
    struct unpack in = unpack_of(text);
    n->count = n->exponent = n->places = 0;
    n->negative = skip_sign(&in);
    int whole = take_digits(&in, n);
    bool doubtful = false;
    for (size_t i = 0; i < COUNT_OF(marks) && in.left && whole <= 3 && n->count; i++) {
        int groups = take_groups(&in, n, marks[i]);
        if (groups < 0)
            return false;
        if (groups) {
            doubtful = groups == 1 && *marks[i] == ','; /* 1,234 with nothing after it */
            break;
        }
    }
    if (skip_text(&in, decimal_comma ? "," : ".")) {
        n->places = take_digits(&in, n);
        n->exponent -= n->places;
        doubtful = false;
    }
    if (doubtful || whole + n->places == 0 || !take_exponent(&in, n) || in.left)
        return false;
    for (; n->count && n->digits[n->count - 1] == '0'; n->count--)
        n->exponent++;
    if (!n->count)
        n->exponent = n->negative = 0;
    return true;
}

bool numeral_parse(const struct parsing *p, struct numeral *numeral)
{
    bool string = p->input->type == JSON_STRING;
    bool comma = string && p->rules->decimal_comma;
    if (numeral_scan(p->text, comma, numeral))
        return true;
    if (bytes_are(p->text, "NaN") || bytes_are(p->text, "Infinity") ||
        bytes_are(p->text, "-Infinity"))
        return parse_refuse(p, "is not a number that can be stored");
    if (string && p->input->meaning == MEANING_DEBEZIUM)
        return parse_refuse(p, "is not a number; if it is base64, which cannot be read without a "
                               "schema, set Debezium's decimal.handling.mode to string");
    if (!numeral_scan(p->text, !comma, numeral))
        return parse_refuse(p, "is not a number");
    if (comma)
        return parse_refuse(p,
                            worded("has a decimal point, but the decimal mark is set to a comma"));
    return parse_refuse(p, worded("has a comma: say so if that is the decimal mark, or save "
                                  "numbers without thousands separators"));
}

bool numeral_is_rounded_id(struct bytes text)
{
    const uint8_t *at = text.data;
    size_t size = text.size;
    if (size < 5 || at[size - 3] != '+' || (at[size - 4] | 0x20) != 'e' || at[size - 2] == '0' ||
        !is_digit(at[0]) || !is_digit(at[size - 2]) || !is_digit(at[size - 1]))
        return false;
    for (size_t i = 1; i < size - 4; i++) {
        if (i == 1 ? at[i] != '.' && at[i] != ',' : !is_digit(at[i]))
            return false;
    }
    return true;
}

bool parse_refuse_rounded_id(const struct parsing *p)
{
    return parse_refuse(p, "has lost digits to an exponent, as long ids do in a spreadsheet: "
                           "export the column as text");
}
