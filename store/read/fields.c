#include "read/fields.h"

enum { CSV_GROWTH_BYTES = 64 << 10 };

size_t count_byte(struct bytes text, uint8_t byte)
{
    /* A run of a constant size becomes a few vector instructions. */
    enum { RUN = 64 };
    size_t count = 0, at = 0;
    for (; at + RUN <= text.size; at += RUN) {
        uint8_t in_run = 0;
        for (size_t i = 0; i < RUN; i++)
            in_run = (uint8_t)(in_run + (text.data[at + i] == byte));
        count += in_run;
    }
    for (; at < text.size; at++)
        count += text.data[at] == byte;
    return count;
}

struct bytes record_take(struct bytes *text, bool quotes, uint64_t *lines)
{
    const uint8_t *start = text->data, *end = start + text->size, *at = start, *stop;
    bool open = false;
    do {
        stop = memchr(at, '\n', (size_t)(end - at));
        stop = stop ? stop : end;
        if (quotes)
            open ^= count_byte(bytes_of(at, (size_t)(stop - at)), '"') & 1;
        at = stop + (stop < end);
        ++*lines;
    } while (open && at < end);
    *text = bytes_of(at, (size_t)(end - at));
    /* A CSV writer behind a Windows text file ends its lines with two. */
    for (int most = quotes ? 2 : 1; most && stop > start && stop[-1] == '\r'; most--)
        stop--;
    return bytes_of(start, (size_t)(stop - start));
}

static void csv_reset(struct fields *fields)
{
    if (fields->csv_ready)
        csv_free(&fields->csv);
    fields->csv_ready = false;
}

void fields_free(struct fields *fields)
{
    csv_reset(fields);
    buf_free(&fields->nodes);
    buf_free(&fields->text);
}

static inline void add_field(struct fields *fields, struct bytes text, bool null)
{
    struct json *node =
        ++fields->count <= FIELDS_MAX ? buf_push(&fields->nodes, sizeof *node) : NULL;
    if (node)
        *node = (struct json){.text = bytes_of(text.data, null ? 0 : text.size),
                              .span = 1,
                              .type = null ? JSON_NULL : JSON_STRING};
}

static inline bool spells_null(dw_input_kind kind, struct bytes raw)
{
    if (kind == DW_INPUT_CSV)
        return !raw.size;
    return bytes_are(raw, "\\N") || (kind == DW_INPUT_TSV && bytes_are(raw, "NULL"));
}

/* A record with no quote and no escape, as most are: its fields are not copied. */
static void split_simple(struct fields *fields, dw_input_kind kind, uint8_t separator,
                         struct bytes record)
{
    const uint8_t *end = record.data + record.size;
    for (const uint8_t *at = record.data;;) {
        const uint8_t *stop = memchr(at, separator, (size_t)(end - at));
        struct bytes raw = bytes_of(at, (size_t)((stop ? stop : end) - at));
        add_field(fields, raw, spells_null(kind, raw));
        if (!stop)
            return;
        at = stop + 1;
    }
}

/* What a backslash makes of the byte after it, or -1 if the two stay as they are. */
static int unescaped(dw_input_kind kind, uint8_t separator, uint8_t byte)
{
    switch (byte) {
    case 't':
        return '\t';
    case 'n':
        return '\n';
    case 'r':
        return '\r';
    case '0':
        return kind == DW_INPUT_TSV ? 0 : -1;
    default:
        return byte == '\\' || (kind == DW_INPUT_HIVE && byte == separator) ? byte : -1;
    }
}

static void split_escaped(struct fields *fields, dw_input_kind kind, uint8_t separator,
                          struct bytes record)
{
    const uint8_t *end = record.data + record.size;
    uint8_t *out = fields->text.data;
    for (const uint8_t *at = record.data;; at++) {
        const uint8_t *raw = at, *text = out;
        /* That is how dwctl keeps a U+FEFF from being taken for a byte-order mark. */
        if (at < end && *at == '\\')
            at += bytes_start(bytes_of(at, (size_t)(end - at)), bytes_text("\\\ufeff"));
        for (; at < end && *at != separator; at++) {
            int byte = *at == '\\' && at + 1 < end ? unescaped(kind, separator, at[1]) : -1;
            *out++ = byte < 0 ? *at : (uint8_t)byte;
            at += byte >= 0;
        }
        struct bytes written = bytes_of(raw, (size_t)(at - raw));
        /* That is how dwctl prints the text "NULL", and how LOAD DATA would read it. */
        bool word = kind == DW_INPUT_TSV && bytes_are(written, "NUL\\L");
        add_field(fields, word ? bytes_text("NULL") : bytes_of(text, (size_t)(out - text)),
                  spells_null(kind, written));
        if (at == end)
            return;
    }
}

static void on_csv_field(void *text, size_t size, void *context)
{
    struct fields *fields = context;
    uint8_t *out = fields->text.data + fields->text.size;
    if (size)
        memcpy(out, text, size);
    fields->text.size += size;
    add_field(fields, bytes_of(out, size), !text);
}

static int no_byte(unsigned char byte)
{
    (void)byte;
    return 0;
}

/* libcsv is to drop no spaces, and to end no record: it is given one at a time. */
static void split_quoted(struct fields *fields, uint8_t separator, struct bytes record,
                         const char **why)
{
    struct csv_parser *csv = &fields->csv;
    if (!fields->csv_ready) {
        csv_init(csv, CSV_STRICT | CSV_STRICT_FINI | CSV_EMPTY_IS_NULL);
        csv_set_space_func(csv, no_byte);
        csv_set_term_func(csv, no_byte);
        csv_set_blk_size(csv, CSV_GROWTH_BYTES);
        fields->csv_ready = true;
    }
    csv_set_delim(csv, separator);
    if (csv_parse(csv, record.data, record.size, on_csv_field, NULL, fields) < record.size) {
        if (csv_error(csv) == CSV_EPARSE)
            *why = "a quote is out of place or not closed: a field that has quotes is quoted as a "
                   "whole, with those inside it doubled";
        else
            err_memory(fields->text.err);
        csv_reset(fields);
    } else if (csv_fini(csv, on_csv_field, NULL, fields) != 0) {
        *why = "a quote is not closed";
        csv_reset(fields);
    }
}

struct json *fields_split(struct fields *fields, dw_input_kind kind, uint8_t separator,
                          struct bytes record, const char **why)
{
    *why = NULL;
    fields->count = fields->nodes.size = fields->text.size = 0;
    /* No field is longer than it was written, so the text never moves. */
    if (!buf_push(&fields->nodes, sizeof(struct json)) || !buf_room(&fields->text, record.size))
        return NULL;
    if (!memchr(record.data, kind == DW_INPUT_CSV ? '"' : '\\', record.size))
        split_simple(fields, kind, separator, record);
    else if (kind == DW_INPUT_CSV)
        split_quoted(fields, separator, record, why);
    else
        split_escaped(fields, kind, separator, record);
    if (*why || failed(fields->nodes.err))
        return NULL;
    struct json *array = BUF_ITEMS(&fields->nodes, struct json);
    *array =
        (struct json){.type = JSON_ARRAY, .span = (uint32_t)BUF_COUNT(&fields->nodes, struct json)};
    return array;
}

static bool needs_quotes(struct bytes text, uint8_t separator)
{
    return memchr(text.data, separator, text.size) || memchr(text.data, '"', text.size) ||
           memchr(text.data, '\n', text.size);
}

bool fields_drop_spaces(struct json *array, uint8_t separator)
{
    struct json *second = array + 2, *end = array + array->span;
    if (array->span <= 3)
        return false;
    for (const struct json *field = second; field < end; field++) {
        if (!bytes_start(field->text, bytes_text(" ")) && !needs_quotes(field->text, separator))
            return false;
    }
    for (struct json *field = second; field < end; field++) {
        if (!needs_quotes(field->text, separator))
            field->text = bytes_of(field->text.data + 1, field->text.size - 1);
        field->type = field->text.size ? JSON_STRING : JSON_NULL;
    }
    return true;
}
