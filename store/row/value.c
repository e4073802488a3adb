/* The table of types, and what is the same for all of them. */
#include <stdarg.h>
#include <stdio.h>

#include "row/moment.h"
#include "row/types.h"

enum { DECIMAL_DIGITS_MAX = 38, QUOTED_BYTES_MAX = 40 };

static const struct type_class *const classes[] = {
    [DW_NULL] = &text_class,       [DW_INT] = &int_class,
    [DW_DECIMAL] = &decimal_class, [DW_FLOAT] = &float_class,
    [DW_BOOL] = &bool_class,       [DW_TEXT] = &text_class,
    [DW_DATE] = &date_class,       [DW_TIMESTAMP] = &timestamp_class,
    [DW_JSON] = &json_class,
};

const struct type_class *class_of(const struct type *type)
{
    return type->mask && type->id == DW_TEXT ? &digest_class : classes[type->id];
}

/* Reads a number of at most two digits, and then `closer`; both may follow spaces. */
static bool take_parameter(const char **text, char closer, uint8_t *value)
{
    const char *at = *text + strspn(*text, " ");
    size_t digits = strspn(at, "0123456789");
    int64_t number = 0;
    if (digits > 2 || !int_of_text(bytes_of(at, digits), &number))
        return false;
    at += digits + strspn(at + digits, " ");
    *value = (uint8_t)number;
    *text = at + 1;
    return *at == closer;
}

bool type_parse(const char *text, struct type *type)
{
    static const char decimal[] = "decimal(";
    type->precision = type->scale = 0;
    if (strncmp(text, decimal, strlen(decimal)) == 0) {
        text += strlen(decimal);
        type->id = DW_DECIMAL;
        return take_parameter(&text, ',', &type->precision) &&
               take_parameter(&text, ')', &type->scale) && !*text && type->precision >= 1 &&
               type->precision <= DECIMAL_DIGITS_MAX && type->scale <= type->precision;
    }
    for (size_t id = DW_INT; id < COUNT_OF(classes); id++) {
        if (classes[id]->name && strcmp(text, classes[id]->name) == 0) {
            type->id = (dw_type)id;
            return true;
        }
    }
    return false;
}

const char *type_name(const struct type *type, struct room *room)
{
    if (type->id != DW_DECIMAL)
        return type->id == DW_JSON ? "json" : classes[type->id]->name;
    snprintf((char *)room->bytes, sizeof room->bytes, "decimal(%d,%d)", type->precision,
             type->scale);
    return (const char *)room->bytes;
}

uint8_t type_shape(const struct type *type)
{
    if (class_of(type) == &digest_class)
        return type->mask == MASK_MD5 ? 16 : MASK_BYTES_MAX;
    return class_of(type)->shape;
}

bool is_word(struct bytes text, const char *word)
{
    if (text.size != strlen(word))
        return false;
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        if ((byte >= 'A' && byte <= 'Z' ? byte | 0x20 : byte) != word[i])
            return false;
    }
    return true;
}

/* The start of a value, in quotes, cut between characters and without control characters. */
static void quote(struct bytes text, char out[QUOTED_BYTES_MAX + 8])
{
    size_t size = text.size < QUOTED_BYTES_MAX ? text.size : QUOTED_BYTES_MAX;
    while (size && size < text.size && (text.data[size] & 0xc0) == 0x80)
        size--;
    *out++ = '"';
    for (size_t i = 0; i < size; i++)
        *out++ = (char)(text.data[i] < ' ' || text.data[i] == 0x7f ? '?' : text.data[i]);
    stpcpy(out, size < text.size ? "...\"" : "\"");
}

bool parse_refuse(const struct parsing *p, const char *format, ...)
{
    char value[QUOTED_BYTES_MAX + 8] = "the value";
    char cause[256];
    va_list args;
    va_start(args, format);
    vsnprintf(cause, sizeof cause, format, args);
    va_end(args);
    if (p->text.size && !p->type->mask && p->input->meaning != MEANING_PRIVATE)
        quote(p->text, value);
    bool null = is_word(p->text, "null") || bytes_are(p->text, "\\N");
    return err_set(p->why, DW_DATA, "%s %s%s", value, cause,
                   null && p->input->meaning == MEANING_SHEET
                       ? worded(" (in CSV, NULL is an empty field; in TSV it is \\N)")
                       : "");
}

struct bytes text_trim(struct bytes text)
{
    static const struct bytes spaces[] = {{(const uint8_t *)" ", 1},
                                          {(const uint8_t *)"\t", 1},
                                          {(const uint8_t *)"\u00a0", 2},
                                          {(const uint8_t *)"\u3000", 3}};
    for (size_t i = 0; i < COUNT_OF(spaces) && text.size;) {
        size_t size = spaces[i].size;
        if (bytes_start(text, spaces[i])) {
            text = bytes_of(text.data + size, text.size - size);
            i = 0;
        } else if (text.size >= size &&
                   bytes_equal(bytes_of(text.data + text.size - size, size), spaces[i])) {
            text.size -= size;
            i = 0;
        } else {
            i++;
        }
    }
    return text;
}

/* As text, a moment reads as a timestamp column would print it. In a key it stays in UTC, with a Z,
 * since two moments have one reading when the clocks are set back. */
COLD_PATH static bool respell_instant(struct parsing *p)
{
    struct moment moment;
    if (moment_scan(p->text, DW_DATES_YMD, &moment) != SPELLING_GOOD)
        return true;
    int64_t wall = day_midnight(moment.day) + moment.clock;
    bool in_utc = moment.zoned && p->type->of_key;
    if (moment.zoned)
        wall = in_utc ? wall - moment.offset : zone_wall(p->rules->zone, wall - moment.offset);
    char *text = arena_alloc(p->rules->arena, WALL_TEXT_BYTES + 1, 1);
    if (text && wall_in_range(wall))
        p->text =
            bytes_of(text, (size_t)(stpcpy(wall_print(text, wall), in_utc ? "Z" : "") - text));
    return text || err_memory(p->why);
}

bool value_parse(const struct type *type, const struct json *input, const struct value_rules *rules,
                 struct cell *cell, struct room *room, dw_error *why)
{
    const struct type_class *class = class_of(type);
    struct parsing p = {type, input, rules, cell, room, why, input->text};
    if (input->meaning == MEANING_ABSENT) {
        *cell = (struct cell){.state = CELL_ABSENT};
        return true;
    }
    if (input->type == JSON_NULL)
        return parse_null(&p);
    if (input->meaning == MEANING_SHEET && type->id != DW_FLOAT && numeral_is_rounded_id(p.text))
        return parse_refuse_rounded_id(&p);
    if (input->meaning == MEANING_UNREADABLE)
        return err_set(why, DW_DATA, "%.*s", BYTES_ARGS(input->text));
    if (class->verbatim)
        return (input->meaning != MEANING_INSTANT || respell_instant(&p)) && class->parse(&p);
    if (input->type == JSON_ARRAY || input->type == JSON_OBJECT)
        return parse_refuse(&p, "is an array or an object, which only a text column takes");
    if (p.text.size && !(is_digit(p.text.data[0]) && is_digit(p.text.data[p.text.size - 1])))
        p.text = text_trim(p.text);
    return p.text.size ? class->parse(&p) : parse_null(&p);
}

void value_of_cell(const struct type *type, const struct cell *cell, dw_value *value,
                   struct room *room)
{
    *value = (dw_value){.type = type->id};
    if (cell->state != CELL_VALUE || !class_of(type)->decode(type, cell_bytes(cell), value, room))
        *value = (dw_value){.type = DW_NULL};
}

struct bytes value_text(const dw_value *value, struct room *room)
{
    char *out = (char *)room->bytes;
    if (value->type == DW_NULL)
        return bytes_of(out, 0);
    if (!classes[value->type]->print)
        return bytes_of(value->text, value->size);
    return bytes_of(out, (size_t)(classes[value->type]->print(out, value) - out));
}

bool key_add(struct key *key, const struct type *type, const struct cell *cell)
{
    return class_of(type)->key_add(key, type, cell_bytes(cell));
}

bool key_take(struct unpack *key, const struct type *type, struct cell *cell, struct key_room *room)
{
    return class_of(type)->key_take(key, type, cell, room);
}
