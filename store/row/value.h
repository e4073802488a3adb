/* Column types: the one parser from input to cell, and the way from cell to dw_value. */
#ifndef ROW_VALUE_H
#define ROW_VALUE_H

#include "base/arena.h"
#include "base/json.h"
#include "base/zone.h"
#include "row/codec.h"
#include "row/mask.h"

enum time_unit { UNIT_MS, UNIT_US, UNIT_NS };

struct type {
    dw_type id; /* DW_JSON in a live table: the value keeps its JSON form */
    uint8_t precision;
    uint8_t scale;
    bool masks_later; /* the caller of value_parse deals with DIGEST_DUE */
    bool of_key;      /* the column is in a source's key */
    enum mask mask;
    enum time_unit unit;     /* what a bare number for a timestamp counts */
    const struct zone *zone; /* of a timestamp written without an offset; NULL: keep as written */
    const struct zone *bootstrap_zone; /* the same in Maxwell's bootstrap rows; NULL: `zone` */
};

/* What a producer says about an input value, beyond its JSON type. */
enum meaning {
    MEANING_NONE,
    MEANING_ABSENT,     /* a placeholder: the column was not sent */
    MEANING_DEBEZIUM,   /* from Debezium, not explained by a schema: numbers may be days or times */
    MEANING_SHEET,      /* a field of a file that a spreadsheet may have saved */
    MEANING_PRIVATE,    /* it may have slipped here from a masked column: no message quotes it */
    MEANING_INSTANT,    /* a moment, in the warehouse's zone unless it has an offset */
    MEANING_UNREADABLE, /* no column takes it; its text is the cause */
    /* Those from here on are put right before they are parsed: see ingest/convert.c. */
    MEANING_ISO_LOCAL,     /* a date or time whose final `Z` is no zone */
    MEANING_UNSIGNED,      /* a negative number that stands for one above 2^63 */
    MEANING_MAYBE_UNSIGNED /* as MEANING_DEBEZIUM, and it may be such a number */
};

struct value_rules {
    const struct zone *zone; /* the warehouse's */
    struct masker *masker;   /* NULL: a masked column is given as its digest in hex */
    dw_date_order date_order;
    bool decimal_comma;
    struct arena *arena; /* for cells that fit neither the input nor their room */
};

/* Where a cell or a value is kept that is not a piece of its input. */
struct room {
    uint8_t bytes[72];
};

/* Reads "int", "decimal(16,2)" and so on into `id`, `precision` and `scale`; and the reverse. */
bool type_parse(const char *text, struct type *type);
const char *type_name(const struct type *type, struct room *room);

/* See row/codec.h. A decimal's encoding does not depend on its declared precision and scale. */
uint8_t type_shape(const struct type *type);

/* Parses and masks. The cell points into the input, `room` or the arena. A value that does not fit
 * fails `why` (DW_DATA) with the cause, which never quotes a masked column's value. */
bool value_parse(const struct type *type, const struct json *input, const struct value_rules *rules,
                 struct cell *cell, struct room *room, dw_error *why);

/* Under `masks_later`, a cell may have these bytes in place of an MD5. Its room then holds the
 * struct bytes of a short text, which the caller is to hash together with others: see row/md5.h. */
extern const uint8_t DIGEST_DUE[];

/* The value of a cell, pointing into it or `room`; DW_NULL if it has none. Safe on any bytes. */
void value_of_cell(const struct type *type, const struct cell *cell, dw_value *value,
                   struct room *room);

/* The value as it is printed, unquoted, in `room` or its own text; empty for NULL. */
struct bytes value_text(const dw_value *value, struct room *room);

/* The text without the spaces, tabs, no-break and ideographic spaces around it. */
struct bytes text_trim(struct bytes text);

/* A whole number in decimal digits, perhaps after a minus sign, and nothing else. */
bool int_of_text(struct bytes text, int64_t *value);

/* These write at most 20 bytes and no NUL, and return the end. */
char *int_print(char *out, int64_t value);
char *unsigned_print(char *out, uint64_t value);

/* A time as users type it, in `zone` unless it has an offset; a bare day is its first instant. */
bool instant_of_text(struct bytes text, const struct zone *zone, dw_instant *instant);

#endif
