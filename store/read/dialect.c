/* Finding the header. Each of the first lines is tried with each separator: against the source if
 * there is one, and otherwise against the lines below it. */
#include "read/dialect.h"

#include <strings.h>

#include "read/fields.h"

enum { HEAD_LINES_MAX = 100, NAMES_SHOWN_BYTES_MAX = 300 };

static const struct {
    const char *extension;
    dw_input_kind kind;
} extensions[] = {
    {".csv", DW_INPUT_CSV},     {".tsv", DW_INPUT_TSV},      {".hive", DW_INPUT_HIVE},
    {".jsonl", DW_INPUT_JSONL}, {".ndjson", DW_INPUT_JSONL}, {".json", DW_INPUT_JSONL},
    {".sql", DW_INPUT_SQL},
};

/* A line and a separator that may be the header. */
struct candidate {
    struct bytes record;
    struct bytes rest;
    uint8_t separator;
    size_t width;
    size_t filled; /* counted only with no source */
    size_t score;
    bool keyed;
};

struct search {
    struct dialect *dialect;
    struct arena *arena;
    dw_error *err;
    struct fields fields;
    struct buf candidates;
    size_t lines;
};

static bool drop_ending(struct bytes *name, const char *ending)
{
    size_t size = strlen(ending);
    if (name->size < size ||
        strncasecmp((const char *)name->data + name->size - size, ending, size) != 0)
        return false;
    name->size -= size;
    return true;
}

bool dialect_kind(const char *path, dw_input_kind *kind, dw_error *err)
{
    struct bytes name = bytes_text(path);
    drop_ending(&name, ".gz");
    for (size_t i = 0; i < COUNT_OF(extensions); i++) {
        if (drop_ending(&name, extensions[i].extension)) {
            *kind = extensions[i].kind;
            return true;
        }
    }
    return err_set(err, DW_USAGE,
                   worded("its name does not say what it holds: give its kind, CSV, TSV, Hive "
                          "text, JSON lines or SQL"));
}

static bool spells(const char *known, struct bytes name, bool exactly)
{
    if (!known || !name.size || (exactly && (uint8_t)*known != *name.data))
        return false;
    struct bytes wanted = exactly ? bytes_text(known) : text_trim(bytes_text(known));
    return exactly ? bytes_equal(wanted, name)
                   : wanted.size == name.size && !strncasecmp((const char *)wanted.data,
                                                              (const char *)name.data, name.size);
}

/* Which of the column's spellings the name is, or NULL. */
static const char *spelling_in(const struct column *column, struct bytes name, bool exactly)
{
    const char *known;
    for (size_t i = 0; (known = column_spelling(column, i)); i++) {
        if (spells(known, name, exactly))
            break;
    }
    return known;
}

static const char *find_spelling(const struct relation *source, struct bytes name, bool exactly,
                                 size_t *next)
{
    for (size_t i = 0, at = *next; i < source->column_count; i++, at++) {
        at = at < source->column_count ? at : 0;
        const char *found = spelling_in(&source->columns[at], name, exactly);
        if (found) {
            *next = at + 1;
            return found;
        }
    }
    return NULL;
}

const char *dialect_spelling(const struct relation *source, struct bytes name, size_t *column)
{
    const char *found = find_spelling(source, name, true, column);
    return found ? found : find_spelling(source, text_trim(name), false, column);
}

static bool names_column(const struct column *column, struct bytes name)
{
    return spelling_in(column, name, false) != NULL;
}

/* An import reads what a program wrote, and must keep every text. */
static bool is_import(const struct dialect *dialect)
{
    return dialect->source && dialect->source->kind != KIND_SOURCE;
}

static bool has_masks(const struct relation *source)
{
    for (size_t i = 0; source && i < source->column_count; i++) {
        if (source->columns[i].type.mask)
            return true;
    }
    return false;
}

static struct json *split(struct search *search, const struct candidate *candidate)
{
    const char *why;
    return fields_split(&search->fields, search->dialect->kind, candidate->separator,
                        candidate->record, &why);
}

/* The score is the number of names that the source knows. */
static void score_names(const struct relation *source, const struct json *names,
                        struct candidate *candidate)
{
    size_t next = 0;
    uint32_t keys = 0;
    JSON_EACH (name, names) {
        const char *known = dialect_spelling(source, name->text, &next);
        candidate->score += known != NULL;
        for (size_t k = 0; known && k < source->key_count; k++) {
            if (spelling_in(source->key[k], bytes_text(known), true))
                keys |= 1U << k;
        }
    }
    candidate->keyed = candidate->score && keys == (1U << source->key_count) - 1;
}

/* With no source, the header is the first line of the fullest and longest block of records of one
 * width. A title is narrow, or has at most half as many fields filled as a line below it. */
static void score_shape(struct search *search, const struct json *names,
                        struct candidate *candidate)
{
    JSON_EACH (name, names) {
        candidate->filled += text_trim(name->text).size > 0;
    }
    candidate->keyed = candidate->filled > 1 || candidate->filled == candidate->width;
    candidate->score = candidate->filled * candidate->filled;
    struct candidate *above = BUF_ITEMS(&search->candidates, struct candidate);
    for (size_t i = 0; i < BUF_COUNT(&search->candidates, struct candidate); i++) {
        if (above[i].separator != candidate->separator || above[i].width != candidate->width)
            continue;
        above[i].keyed &= 2 * above[i].filled > candidate->filled;
        above[i].score += candidate->score;
    }
}

/* Returns whether the line is surely the header. */
static bool try_line(struct search *search, struct bytes text, const char *separators)
{
    const struct relation *source = search->dialect->source;
    uint64_t lines = 0;
    struct bytes record = record_take(&text, search->dialect->kind == DW_INPUT_CSV, &lines);
    bool sure = false;
    for (; *separators; separators++) {
        struct candidate candidate = {
            .record = record, .rest = text, .separator = (uint8_t)*separators};
        const struct json *names = split(search, &candidate);
        candidate.width = search->fields.count;
        if (!names || candidate.width > FIELDS_MAX)
            continue;
        if (source)
            score_names(source, names, &candidate);
        else
            score_shape(search, names, &candidate);
        sure |= source && candidate.keyed && (candidate.score > 1 || source->column_count == 1);
        buf_add(&search->candidates, &candidate, sizeof candidate);
    }
    return sure;
}

static bool is_better(const struct candidate *a, const struct candidate *b)
{
    if (a->keyed != b->keyed)
        return a->keyed;
    if (a->score != b->score)
        return a->score > b->score;
    return a->record.data == b->record.data && a->width > b->width;
}

static const struct candidate *best_candidate(const struct search *search)
{
    const struct candidate *all = BUF_ITEMS(&search->candidates, struct candidate), *best = NULL;
    for (size_t i = 0; i < BUF_COUNT(&search->candidates, struct candidate); i++) {
        if (!best || is_better(&all[i], best))
            best = &all[i];
    }
    return best;
}

static void show_name(struct buf *out, struct bytes name)
{
    if (out->size + name.size > NAMES_SHOWN_BYTES_MAX) {
        if (!out->size || out->data[out->size - 1] != '.')
            buf_printf(out, " ...");
        return;
    }
    if (out->size)
        buf_printf(out, ", ");
    json_write_string(out, name);
}

static bool refuse_header(struct search *search, const struct candidate *best)
{
    const struct relation *source = search->dialect->source;
    if (best && !utf8_valid(best->record))
        return err_set(search->err, DW_DATA, NOT_UTF8);
    if (!source)
        return err_set(search->err, DW_DATA, "no header in the first %d lines", HEAD_LINES_MAX);
    struct buf found = {.err = search->err}, wanted = {.err = search->err};
    for (size_t k = 0; k < source->key_count; k++) {
        const struct column *key = source->key[k];
        show_name(&wanted, bytes_text(key->from ? key->from : key->name));
    }
    /* A line that has no known name may be a row. */
    if (best && !best->score && has_masks(source)) {
        buf_printf(&found, "none of the columns (the line is not shown: it may hold masked data)");
    } else if (best) {
        const struct json *names = split(search, best);
        JSON_EACH (name, names) {
            show_name(&found, name->text);
        }
    }
    err_set(search->err, DW_DATA,
            worded("no header has the key of %s: wanted %s, found %s; add a header line, or read "
                   "it as Hive text"),
            source->name, buf_string(&wanted), found.size ? buf_string(&found) : "no names");
    buf_free(&found);
    buf_free(&wanted);
    return false;
}

static bool keep(struct search *search, struct bytes text, struct bytes *kept)
{
    *kept = bytes_of(arena_string(search->arena, text), text.size);
    return kept->data;
}

/* A name that comes twice is a fault only if the source would take it. */
static bool take_header(struct search *search, const struct candidate *header)
{
    struct dialect *dialect = search->dialect;
    if (!utf8_valid(header->record))
        return err_set(search->err, DW_DATA, NOT_UTF8);
    dialect->separator = header->separator;
    dialect->width = header->width;
    const uint8_t *end = header->record.data + header->record.size;
    dialect->windows = end < header->rest.data && *end == '\r';
    if (dialect->kind == DW_INPUT_CSV && !is_import(dialect))
        dialect->meaning = MEANING_SHEET;
    dialect->names = arena_alloc(search->arena, header->width, sizeof *dialect->names);
    struct json *names = split(search, header);
    if (!names || !dialect->names || !keep(search, header->record, &dialect->header))
        return false;
    dialect->spaced = dialect->kind == DW_INPUT_CSV && fields_drop_spaces(names, header->separator);
    for (size_t i = 0, next = 0; i < header->width; i++) {
        struct bytes name = names[1 + i].text;
        const char *known = dialect->source ? dialect_spelling(dialect->source, name, &next) : NULL;
        if (!keep(search, known ? bytes_text(known) : text_trim(name), &dialect->names[i]))
            return false;
        dialect->known += known != NULL;
        if (known && dialect->source->key_count &&
            names_column(dialect->source->key[0], dialect->names[i]))
            dialect->key_field = i;
        for (size_t j = 0; known && j < i; j++) {
            if (bytes_equal(dialect->names[j], dialect->names[i]))
                return err_set(search->err, DW_DATA,
                               "the header names \"%s\" twice, in columns %zu and %zu", known,
                               j + 1, i + 1);
        }
    }
    return true;
}

/* Returns whether further lines could not change the best candidate. */
static bool try_lines(struct search *search, struct bytes text)
{
    const char *separators = search->dialect->kind == DW_INPUT_CSV ? ",;\t|" : "\t";
    bool sure = false;
    search->lines = search->candidates.size = 0;
    while (text.size && !sure && search->lines < HEAD_LINES_MAX) {
        struct bytes from_line = text;
        uint64_t taken = 0;
        if (text_trim(record_take(&text, false, &taken)).size) {
            search->lines++;
            sure = try_line(search, from_line, separators);
        }
    }
    return sure || search->lines == HEAD_LINES_MAX;
}

static bool find_header(struct search *search, struct bytes *text, bool last)
{
    if ((!try_lines(search, *text) && !last) || failed(search->err))
        return false;
    if (!search->lines)
        return true; /* as the mysql client prints an empty table */
    const struct candidate *best = best_candidate(search);
    if (best && best->keyed) {
        *text = best->rest;
        return take_header(search, best);
    }
    /* The mysql client never quotes a header, nor puts commas in it. */
    if (search->dialect->kind == DW_INPUT_TSV) {
        search->dialect->kind = DW_INPUT_CSV;
        return find_header(search, text, true);
    }
    return refuse_header(search, best);
}

/* Hive text has the source's columns in order. Some tools put their names on top all the same. */
static bool find_hive(struct search *search, struct bytes *text, struct bytes first)
{
    struct dialect *dialect = search->dialect;
    const struct relation *source = dialect->source;
    if (!source)
        return err_set(search->err, DW_USAGE,
                       "Hive text has no column names to go by: write the definition by hand");
    dialect->separator = memchr(first.data, 1, first.size) ? 1 : '\t';
    try_line(search, *text, (const char[]){(char)dialect->separator, '\0'});
    const struct candidate *header = best_candidate(search);
    if (header && header->keyed && header->score == header->width && header->width > 1) {
        *text = header->rest;
        return take_header(search, header);
    }
    dialect->meaning = has_masks(source) ? MEANING_PRIVATE : MEANING_NONE;
    dialect->width = source->column_count;
    dialect->names = arena_alloc(search->arena, dialect->width, sizeof *dialect->names);
    for (size_t i = 0; dialect->names && i < dialect->width; i++)
        dialect->names[i] = bytes_text(source->columns[i].name);
    return !failed(search->err);
}

static struct bytes first_filled_line(struct bytes text)
{
    struct bytes line = bytes_of(text.data, 0);
    for (uint64_t lines = 0; text.size && !line.size;)
        line = record_take(&text, false, &lines);
    return line;
}

static uint8_t positional_separator(struct bytes line)
{
    if (memchr(line.data, '"', line.size)) {
        const uint8_t *after = (const uint8_t *)memrchr(line.data, '"', line.size) + 1;
        line = bytes_of(after, line.size - (size_t)(after - line.data));
    }
    for (const char *separator = ",\t;"; *separator; separator++) {
        if (memchr(line.data, *separator, line.size))
            return (uint8_t)*separator;
    }
    return ',';
}

bool dialect_find(struct dialect *dialect, struct bytes *text, bool last, struct arena *arena,
                  dw_error *err)
{
    struct bytes first = first_filled_line(*text);
    if (dialect->kind == DW_INPUT_JSONL || !first.size)
        return dialect->kind == DW_INPUT_JSONL || last;
    if (dialect->positional) {
        dialect->separator = positional_separator(first);
        return true;
    }
    struct search search = {
        .dialect = dialect,
        .arena = arena,
        .err = err,
        .fields = {.nodes.err = err, .text.err = err},
        .candidates.err = err,
    };
    bool found = dialect->kind == DW_INPUT_HIVE ? find_hive(&search, text, first)
                                                : find_header(&search, text, last);
    fields_free(&search.fields);
    buf_free(&search.candidates);
    return found;
}

/* Whether the row has the key's name and most of the others, as where files were joined. */
static bool is_header(const struct dialect *dialect, const struct json *row)
{
    const struct relation *source = dialect->source;
    struct bytes key = row[1 + dialect->key_field].text;
    /* Most rows are told at once, by a number where the key is. */
    if ((key.size && key.data[0] >= '0' && key.data[0] <= '9') || dialect->known < 2)
        return false;
    const struct column *column = source->key[0];
    uint8_t from = (uint8_t) * (column->from ? column->from : column->name) | 0x20;
    uint8_t own = (uint8_t)*column->name | 0x20;
    JSON_EACH (field, row) {
        uint8_t first = field->text.size ? field->text.data[0] | 0x20 : 0;
        if ((first == from || first == own || first == ' ' || column->older_from_count) &&
            names_column(column, text_trim(field->text))) {
            struct candidate candidate = {0};
            score_names(source, row, &candidate);
            return candidate.keyed && 2 * candidate.score > dialect->known;
        }
    }
    return false;
}

static bool check_repeat(const struct dialect *dialect, const struct json *row, dw_error *err)
{
    for (size_t i = 0, now = 0, before = 0; i < dialect->width; i++) {
        bool is = dialect_spelling(dialect->source, row[1 + i].text, &now);
        bool was = dialect_spelling(dialect->source, dialect->names[i], &before);
        if (is != was || (is && now != before))
            return err_set(err, DW_DATA,
                           "column %zu: a second header, with other columns or another order: "
                           "split the file at this line",
                           i + 1);
        now = before;
    }
    return true;
}

/* Whether a field of a TSV is written as CSV would write it, or the first line of it. The mysql
 * client prints a text such as "a" too, so without CRLF it takes doubled quotes to raise doubt. */
static bool looks_quoted(struct bytes text, bool windows)
{
    bool doubled = false;
    if (!bytes_start(text, bytes_text("\"")))
        return false;
    for (size_t i = 1; i < text.size; i++) {
        if (text.data[i] != '"')
            continue;
        if (++i == text.size)
            return windows || doubled;
        if (text.data[i] != '"')
            return false;
        doubled = true;
    }
    return windows;
}

static bool check_unquoted(const struct dialect *dialect, const struct json *row, dw_error *err)
{
    for (size_t i = 0; i < dialect->width; i++) {
        if (looks_quoted(row[1 + i].text, dialect->windows))
            return err_set(
                err, DW_DATA,
                worded("column %zu: the field is quoted: read it as CSV if a spreadsheet saved the "
                       "file, or as TSV if the quotes are part of the text"),
                i + 1);
    }
    return true;
}

bool dialect_is_row(const struct dialect *dialect, struct bytes record, const struct json *row,
                    dw_error *err)
{
    if (is_import(dialect))
        return true;
    if (is_header(dialect, row)) {
        check_repeat(dialect, row, err);
        return false;
    }
    return dialect->kind != DW_INPUT_TSV || !dialect->by_extension ||
           !memchr(record.data, '"', record.size) || check_unquoted(dialect, row, err);
}
