/* What the first lines of a file of rows say about the rest. */
#ifndef READ_DIALECT_H
#define READ_DIALECT_H

#include "catalog/schema.h"

struct dialect {
    /* Set by the input. TSV whose header is CSV becomes CSV. */
    dw_input_kind kind;
    const struct relation *source; /* may be NULL */
    bool positional;               /* no header and no names: rows are arrays */
    bool by_extension;             /* nothing but the file's name says what kind it is */

    /* Set by dialect_find. */
    uint8_t separator;
    uint8_t meaning; /* of every field */
    bool spaced;     /* the header has a space after each separator: see fields_drop_spaces */
    bool windows;    /* the header ends with CRLF */
    size_t width;
    size_t known;        /* how many of the header's names the source has */
    size_t key_field;    /* where the header has the key's first column */
    struct bytes *names; /* of each field; empty for one that is left out */
    struct bytes header; /* as it was written */
};

/* The kind that the path's extension names; DW_USAGE if it names none. */
bool dialect_kind(const char *path, dw_input_kind *kind, dw_error *err);

/* Reads the whole lines at the start of a file, and takes off those through the header. False with
 * `err` failed; or, unless `last` says that they are all there is, if more lines are needed. */
bool dialect_find(struct dialect *dialect, struct bytes *text, bool last, struct arena *arena,
                  dw_error *err);

/* The source's own spelling of a name, be it a column's `from` or its name, whatever its case and
 * surrounding spaces; NULL if it is neither. `*column` is where to look first, and is moved on. */
const char *dialect_spelling(const struct relation *source, struct bytes name, size_t *column);

/* Of a split row as wide as the header. False for a repeat of the header; or, with `err` failed, if
 * it shows that the file is not what its header and its name say. */
bool dialect_is_row(const struct dialect *dialect, struct bytes record, const struct json *row,
                    dw_error *err);

/* Causes that are found in more than one place. */
#define LINE_IS_LONG "the line is longer than the limit of 16 MiB"
#define JSON_IS_PRETTY "the JSON is pretty-printed: `jq -c .` puts each object on one line"
#define JSON_IS_ARRAY "the JSON is an array: `jq -c '.[]'` puts each object on one line"
#define NOT_UTF8 worded("the text is not UTF-8: name its encoding, such as gbk or cp1252")

#endif
