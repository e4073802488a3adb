/* int, bool and float.
 *
 *   int:    a zigzag varint
 *   bool:   the varint 0 or 1
 *   float:  the 8 bytes of a finite double, big-endian; zero has no sign */
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "row/types.h"

enum { INT_DIGITS_MAX = 19 };

/* What is no plain run of digits: `+5`, `1,234,567`, or the `12.0` that data frames write. */
static bool int_of_numeral(const struct parsing *p, int64_t *value)
{
    struct numeral n;
    if (!numeral_parse(p, &n))
        return false;
    bool string = p->input->type == JSON_STRING;
    if (n.exponent < 0)
        return parse_refuse(p, "is not a whole number");
    if (n.scientific && (string || n.count + n.exponent > DBL_DIG))
        return parse_refuse_rounded_id(p);
    if (string && n.places == 3 && n.count)
        return parse_refuse(p, worded("could have a decimal mark or a thousands separator"));
    char text[2 + INT_DIGITS_MAX] = {'-', '0'};
    int size = n.count ? n.count + n.exponent : 1;
    for (int i = 0; i < size && i < INT_DIGITS_MAX; i++)
        text[1 + i] = (char)(i < n.count ? n.digits[i] : '0');
    if (size > INT_DIGITS_MAX ||
        !int_of_text(bytes_of(text + !n.negative, (size_t)size + n.negative), value))
        return parse_refuse(p, "does not fit an int of 64 bits");
    return true;
}

static bool int_parse(const struct parsing *p)
{
    int64_t value = 0;
    return (int_of_text(p->text, &value) || int_of_numeral(p, &value)) &&
           parse_varint(p, zigzag(value));
}

static bool int_decode(const struct type *type, struct bytes cell, dw_value *value,
                       struct room *room)
{
    (void)type, (void)room;
    uint64_t bits;
    bool good = varint_of_cell(cell, &bits);
    value->integer = unzigzag(bits);
    return good;
}

static char *int_text(char *out, const dw_value *value)
{
    return int_print(out, value->integer);
}

static bool int_key_add(struct key *key, const struct type *type, struct bytes cell)
{
    (void)type;
    uint64_t bits;
    return varint_of_cell(cell, &bits) && key_put_int(key, unzigzag(bits));
}

static bool int_key_take(struct unpack *key, const struct type *type, struct cell *cell,
                         struct key_room *room)
{
    (void)type;
    int64_t value;
    return key_get_int(key, &value) && key_keep_varint(room, zigzag(value), cell);
}

const struct type_class int_class = {
    .name = "int",
    .shape = SHAPE_VARINT,
    .parse = int_parse,
    .decode = int_decode,
    .print = int_text,
    .key_add = int_key_add,
    .key_take = int_key_take,
};

static bool bool_parse(const struct parsing *p)
{
    /* In pairs. The mysql client prints a BIT(1) as the byte 0 or 1. */
    static const char *const words[] = {"0", "1", "false", "true", "f", "t", "no", "yes", "n", "y"};
    if (p->text.size == 1 && p->text.data[0] <= 1)
        return parse_varint(p, p->text.data[0]);
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (is_word(p->text, words[i]))
            return parse_varint(p, i % 2);
    }
    return parse_refuse(p, "is not true, false, 1 or 0");
}

static bool bool_decode(const struct type *type, struct bytes cell, dw_value *value,
                        struct room *room)
{
    (void)type, (void)room;
    uint64_t bit;
    bool good = varint_of_cell(cell, &bit) && bit <= 1;
    value->integer = bit == 1;
    return good;
}

static char *bool_text(char *out, const dw_value *value)
{
    return stpcpy(out, value->integer ? "true" : "false");
}

const struct type_class bool_class = {
    .name = "bool",
    .shape = SHAPE_VARINT,
    .parse = bool_parse,
    .decode = bool_decode,
    .print = bool_text,
    .key_add = key_add_unsigned,
    .key_take = key_take_unsigned,
};

union double_bits {
    double real;
    uint64_t bits;
};

#define SIGN_BIT (UINT64_C(1) << 63)

/* strtod is given no decimal point, since the locale decides what that looks like. */
static double double_of(const struct numeral *n)
{
    char text[NUMERAL_DIGITS_MAX + 24] = "0";
    char *end = mempcpy(text + 1, n->digits, (size_t)n->count);
    *end++ = 'e';
    *int_print(end, n->exponent) = '\0';
    return strtod(text, NULL);
}

static bool float_parse(const struct parsing *p)
{
    struct numeral n;
    if (!numeral_parse(p, &n))
        return false;
    union double_bits value = {double_of(&n)};
    if (!isfinite(value.real))
        return parse_refuse(p, "does not fit a float");
    put_fixed(p->room->bytes, value.bits | (n.negative && value.bits ? SIGN_BIT : 0), 8);
    return cell_set(p->cell, p->room->bytes, 8);
}

static bool float_decode(const struct type *type, struct bytes cell, dw_value *value,
                         struct room *room)
{
    (void)type, (void)room;
    if (cell.size != 8)
        return false;
    value->real = (union double_bits){.bits = get_fixed(cell.data, 8)}.real;
    return isfinite(value->real);
}

/* Most values are a short whole number over a power of ten, and that division is exact. */
static bool short_digits(double real, struct numeral *n)
{
    double power = 1;
    for (int places = 0; places <= DBL_DIG && real * power < 1e15; places++) {
        uint64_t whole = (uint64_t)llround(real * power);
        if ((double)whole / power == real) {
            n->count = (int)(unsigned_print(n->digits, whole) - n->digits);
            n->exponent = -places;
            return true;
        }
        power *= 10;
    }
    return false;
}

/* The fewest digits that read back as `real`, which is not negative. */
static void shortest_digits(double real, struct numeral *n)
{
    if (short_digits(real, n))
        return;
    for (int count = real < DBL_MIN ? 1 : DBL_DIG; count <= DBL_DECIMAL_DIG; count++) {
        char text[40];
        snprintf(text, sizeof text, "%.*e", count - 1, real);
        const char *power = strchr(text, 'e');
        n->digits[0] = text[0];
        memcpy(n->digits + 1, power - (count - 1), (size_t)count - 1);
        n->count = count;
        n->exponent = (int)strtol(power + 1, NULL, 10) - (count - 1);
        if (double_of(n) == real)
            break;
    }
    for (; n->count > 1 && n->digits[n->count - 1] == '0'; n->count--)
        n->exponent++;
}

/* As `1.5`, `100.0` or `1e+22`. SQL can also compute what is not finite. */
static char *float_text(char *out, const dw_value *value)
{
    if (value->real < 0)
        *out++ = '-';
    if (!isfinite(value->real))
        return stpcpy(out, isnan(value->real) ? "nan" : "1e999");
    struct numeral n = {0};
    shortest_digits(fabs(value->real), &n);
    int whole = n.count + n.exponent;
    if (whole > 16 || whole < -3) {
        *out++ = n.digits[0];
        if (n.count > 1)
            *out++ = '.';
        out = mempcpy(out, n.digits + 1, (size_t)n.count - 1);
        return int_print(stpcpy(out, whole > 0 ? "e+" : "e"), whole - 1);
    }
    for (int i = whole > 0 ? 0 : whole - 1; i < n.count || i <= whole; i++) {
        if (i == whole)
            *out++ = '.';
        *out++ = (char)(i >= 0 && i < n.count ? n.digits[i] : '0');
    }
    return out;
}

static bool float_key_add(struct key *key, const struct type *type, struct bytes cell)
{
    (void)type;
    if (cell.size != 8)
        return false;
    uint64_t bits = get_fixed(cell.data, 8);
    uint8_t ordered[8];
    put_fixed(ordered, bits & SIGN_BIT ? ~bits : bits | SIGN_BIT, 8);
    return key_put(key, bytes_of(ordered, 8), 0);
}

static bool float_key_take(struct unpack *key, const struct type *type, struct cell *cell,
                           struct key_room *room)
{
    (void)type;
    size_t start = room->used;
    uint64_t ordered = take_fixed(key, 8);
    uint8_t bits[8];
    put_fixed(bits, ordered & SIGN_BIT ? ordered & ~SIGN_BIT : ~ordered, 8);
    return !key->bad && key_keep(room, bits, 8) && key_cell(room, start, cell);
}

const struct type_class float_class = {
    .name = "float",
    .shape = 8,
    .parse = float_parse,
    .decode = float_decode,
    .print = float_text,
    .key_add = float_key_add,
    .key_take = float_key_take,
};
