/* One record of CSV, TSV or Hive text, cut into fields. */
#ifndef READ_FIELDS_H
#define READ_FIELDS_H

#include <csv.h>

#include "base/json.h"

/* As many as a spreadsheet has. Further fields are counted and not kept. */
enum { FIELDS_MAX = 16384 };

/* Starts as `{.nodes.err = err, .text.err = err}`. */
struct fields {
    size_t count;
    struct buf nodes; /* an array node, then a string or a null for each field */
    struct buf text;  /* of the fields that had quotes or escapes */
    struct csv_parser csv;
    bool csv_ready;
};

void fields_free(struct fields *fields);

/* Takes the first line off `text`, without its line end. With `quotes`, a line end inside quotes is
 * part of the record. Adds the lines taken to `*lines`. */
struct bytes record_take(struct bytes *text, bool quotes, uint64_t *lines);

/* The array of the record's fields, valid until the next call. NULL if memory ran out, or if CSV
 * has a quote out of place: `*why` then says how, and `count` is of the fields before it. */
struct json *fields_split(struct fields *fields, dw_input_kind kind, uint8_t separator,
                          struct bytes record, const char **why);

/* In a typed list such as `1, Ann, Paris` the space belongs to the separator. Drops it, and returns
 * true, if there are three fields or more and each after the first has one or must have been
 * quoted. */
bool fields_drop_spaces(struct json *array, uint8_t separator);

size_t count_byte(struct bytes text, uint8_t byte);

#endif
