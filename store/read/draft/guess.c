/* The narrowest type that takes every value of a column. The value parser has the last word, so a
 * draft takes its own sample. */
#include "read/draft/draft.h"
#include "read/draft/survey.h"
#include "row/moment.h"

#define TYPE(id) (1U << (id))
#define NUMBERS (TYPE(DW_INT) | TYPE(DW_DECIMAL) | TYPE(DW_FLOAT))
#define TIMES (TYPE(DW_DATE) | TYPE(DW_TIMESTAMP))

enum {
    DIGITS_MAX = 38,
    DIGITS_USUAL = 18,
    SPARE_DIGITS = 4,
    MONEY_PLACES_MAX = 6,
    QUANTITY_DIGITS_MAX = 10 /* longer whole numbers are codes, unless they are ids */
};

/* Digits that nobody adds up. */
static const char *const codes[] = {"*phone*", "*mobile*", "tel",   "tel_*",  "*_tel",  "*fax*",
                                    "*zip*",   "*postal*", "*code", "*_no",   "*card*", "ssn",
                                    "*电话*",  "*手机*",   "*号",   "*邮编*", NULL};
static const char *const ids[] = {"*id", NULL};

static int larger(int a, int b)
{
    return a > b ? a : b;
}

static int count_digits(struct bytes text)
{
    int count = 0;
    for (size_t i = 0; i < text.size; i++)
        count += text.data[i] >= '0' && text.data[i] <= '9';
    return count;
}

/* Notes the digits of what may be a number, and returns the types that would keep them. */
static unsigned number_types(struct guess *guess, struct bytes text, uint8_t point)
{
    if (bytes_start(text, bytes_text("0E-"))) /* Java's zero with places */
        return TYPE(DW_DECIMAL) | TYPE(DW_FLOAT);
    if (memchr(text.data, 'e', text.size) || memchr(text.data, 'E', text.size))
        return TYPE(DW_FLOAT);
    const uint8_t *mark = memchr(text.data, point, text.size);
    int whole = count_digits(bytes_of(text.data, mark ? (size_t)(mark - text.data) : text.size));
    int places = count_digits(text) - whole;
    guess->places_vary |= guess->values && places != guess->places;
    guess->places = larger(guess->places, places);
    guess->whole_digits = larger(guess->whole_digits, whole);
    return mark ? NUMBERS & ~TYPE(DW_INT) : NUMBERS & ~(whole > 15 ? TYPE(DW_FLOAT) : 0);
}

static bool is_code(const struct guess *guess, const char *name, struct bytes text)
{
    bool padded = text.size > 1 && text.data[0] == '0' && count_digits(bytes_of(text.data, 2)) == 2;
    size_t digits = (size_t)count_digits(text);
    return padded || text.data[0] == '+' || (!guess->values && name_fits(name, codes)) ||
           (digits == text.size && digits > QUANTITY_DIGITS_MAX && !name_fits(name, ids));
}

static unsigned string_types(struct guess *guess, const char *name, struct bytes text, bool numbers,
                             const struct value_rules *rules)
{
    unsigned types = 0;
    struct moment moment;
    enum spelling spelling = moment_scan(text, rules->date_order, &moment);
    if (spelling == SPELLING_AMBIGUOUS)
        guess->doubt = worded("its dates could be day-first or month-first: give the date order");
    if (spelling <= SPELLING_ZERO && (size_t)count_digits(text) < text.size)
        return moment.timed ? TYPE(DW_TIMESTAMP) : TIMES;
    if (!numbers)
        return 0;
    if (text.size >= 4 && ((text.data[0] | 0x20) == 't' || (text.data[0] | 0x20) == 'f'))
        types |= TYPE(DW_BOOL);
    if (guess->declared.id || !is_code(guess, name, text))
        types |= number_types(guess, text, rules->decimal_comma ? ',' : '.');
    return types;
}

static bool type_takes(const struct type *type, const struct json *value,
                       const struct value_rules *rules)
{
    struct cell cell;
    struct room room;
    dw_error why;
    err_clear(&why);
    return value_parse(type, value, rules, &cell, &room, &why);
}

static bool takes(dw_type id, const struct json *value, const struct value_rules *rules)
{
    return type_takes(&(struct type){.id = id}, value, rules);
}

static void note_doubts(struct guess *guess, const struct json *value,
                        const struct value_rules *rules)
{
    struct value_rules comma = *rules;
    comma.decimal_comma = true;
    if (value->meaning == MEANING_SHEET && !takes(DW_TEXT, value, rules))
        guess->doubt = "a spreadsheet has cut its long numbers to the like of 1.54E+18, which are "
                       "rejected: export it as text";
    else if (!guess->doubt && !takes(DW_FLOAT, value, rules) && takes(DW_FLOAT, value, &comma))
        guess->doubt = worded("its numbers have commas: say so if that is the decimal mark");
}

void guess_declare(struct guess *guess, struct type type)
{
    struct type *known = &guess->declared;
    if (!type.id || known->id == DW_TEXT)
        return;
    bool differs = known->id && (known->id != type.id || known->precision != type.precision ||
                                 known->scale != type.scale);
    guess->contradicted = type.id != DW_TEXT && (guess->contradicted || differs);
    *known = type;
}

void guess_impose(struct guess *guess, struct type type)
{
    guess->declared = type;
    guess->contradicted = false;
    guess->places = 0;
}

bool guess_is_declared(const struct guess *guess)
{
    bool would_round = guess->declared.id == DW_DECIMAL && guess->places > guess->declared.scale;
    return guess->declared.id && !guess->contradicted && !would_round;
}

void guess_add(struct guess *guess, const char *name, const struct json *value, bool all_strings,
               const struct value_rules *rules)
{
    struct bytes text = text_trim(value->text);
    bool scalar = value->type != JSON_ARRAY && value->type != JSON_OBJECT;
    if (value->meaning == MEANING_ABSENT || value->meaning == MEANING_UNREADABLE ||
        (scalar && !text.size))
        return;
    unsigned types = 0;
    bool open = guess->excluded != ~0U;
    if (open && value->type == JSON_BOOL)
        types = TYPE(DW_BOOL);
    else if (open && value->type == JSON_NUMBER)
        types = number_types(guess, text, '.');
    else if (open && value->type == JSON_STRING)
        types = string_types(guess, name, text, all_strings, rules);
    if (guess_is_declared(guess) && guess->declared.id != DW_TEXT)
        guess->contradicted = !type_takes(&guess->declared, value, rules);
    if (open && all_strings && types & NUMBERS)
        note_doubts(guess, value, rules);
    if (value->meaning == MEANING_SHEET && !takes(DW_TEXT, value, rules))
        types = 0;
    types &= ~guess->excluded;
    /* A decimal takes what a float does, given the digits that were counted. */
    for (dw_type id = DW_INT; id <= DW_TIMESTAMP; id++) {
        if (types & TYPE(id) && !takes(id == DW_DECIMAL ? DW_FLOAT : id, value, rules))
            types &= ~TYPE(id);
    }
    guess->excluded = ~types;
    guess->counts_time |= value->meaning == MEANING_DEBEZIUM && value->type == JSON_NUMBER;
    guess->unfit_for_key |= !scalar || value->text.size > DW_KEY_BYTES_MAX / 2;
    guess->values++;
}

struct type guess_type(const struct guess *guess)
{
    static const dw_type preferred[] = {DW_BOOL,  DW_INT,  DW_DECIMAL,
                                        DW_FLOAT, DW_DATE, DW_TIMESTAMP};
    if (guess_is_declared(guess))
        return guess->declared;
    unsigned types = guess->values ? ~guess->excluded : 0;
    int digits = guess->whole_digits + guess->places;
    if (guess->places_vary && guess->places > MONEY_PLACES_MAX && types & TYPE(DW_FLOAT))
        types &= ~TYPE(DW_DECIMAL);
    else if (digits > DIGITS_MAX && types & TYPE(DW_DECIMAL))
        types = 0; /* only text keeps every digit */
    for (size_t i = 0; i < COUNT_OF(preferred); i++) {
        if (!(types & TYPE(preferred[i])))
            continue;
        int precision = larger(DIGITS_USUAL, digits + SPARE_DIGITS);
        return (struct type){.id = preferred[i],
                             .precision =
                                 (uint8_t)(precision < DIGITS_MAX ? precision : DIGITS_MAX),
                             .scale = (uint8_t)guess->places};
    }
    return (struct type){.id = DW_TEXT};
}
