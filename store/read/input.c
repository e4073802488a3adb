/* Cutting a stream into chunks of whole records. This is the part of an ingest that one thread does
 * at a time, so the text is read into the chunk itself, and only looked over for line ends. */
#include "read/input.h"

#include <inttypes.h>
#include <stdlib.h>

#include "read/dialect.h"
#include "read/fields.h"
#include "read/mysqldump/dump.h"
#include "read/text_stream.h"

/* A line over the limit is rejected like any other, but its end is not sought for ever. */
enum { ENDLESS_BYTES = 8 * DW_LINE_BYTES_MAX };

struct input {
    const char *name;
    struct text_stream stream;
    struct dialect dialect;
    struct arena arena;
    bool begun;          /* the header is behind */
    bool returns;        /* lines end with a carriage return alone */
    uint64_t line;       /* the number of the first line that no chunk has had */
    uint64_t fault_line; /* of a failure; 0 if it has none */
    struct buf rest;     /* the start of a record whose end has not been read */
    struct dump *dump;   /* cuts a dump, in place of this file; NULL for any other kind */
};

/* How far a chunk's text has been looked over. */
struct cut {
    size_t seen;
    size_t whole; /* the end of the last whole record */
    bool quoted;  /* at `seen` */
};

static struct input *open_as(const char *path, const char *encoding, struct dialect dialect,
                             dw_error *err)
{
    struct input *input = alloc(err, 1, sizeof *input);
    if (!input)
        return NULL;
    const char *name = strcmp(path, "-") == 0 ? "stdin" : path;
    input->dialect = dialect;
    input->dialect.by_extension = dialect.kind == DW_INPUT_ROWS;
    input->arena.err = err;
    input->line = 1;
    if (text_stream_open(&input->stream, path, encoding, err) &&
        (dialect.kind != DW_INPUT_ROWS || dialect_kind(path, &input->dialect.kind, err)))
        input->name = arena_string(&input->arena, bytes_text(name));
    if (input->name && input->dialect.kind == DW_INPUT_SQL)
        input->dump = dump_new(&input->stream, err);
    if (input->name && !failed(err))
        return input;
    err_wrap(err, "%s", name);
    input_close(input);
    return NULL;
}

struct input *input_open(const char *path, const dw_reading *reading, const struct relation *source,
                         dw_error *err)
{
    struct dialect dialect = {.kind = reading ? reading->kind : DW_INPUT_EVENTS, .source = source};
    return open_as(path, reading ? reading->encoding : NULL, dialect, err);
}

struct input *input_open_fields(const char *path, const dw_reading *reading, dw_error *err)
{
    struct dialect dialect = {.kind = DW_INPUT_CSV, .positional = true};
    return open_as(path, reading ? reading->encoding : NULL, dialect, err);
}

void input_close(struct input *input)
{
    if (!input)
        return;
    dump_free(input->dump);
    text_stream_close(&input->stream);
    arena_free(&input->arena);
    buf_free(&input->rest);
    free(input);
}

const struct dump *input_dump(const struct input *input)
{
    return input->dump;
}

void input_cancel(struct input *input)
{
    input->stream.cancelled = true;
}

uint64_t input_size(const struct input *input)
{
    return input->stream.size;
}

uint64_t input_offset(const struct input *input)
{
    return input->stream.offset;
}

struct bytes dialect_header(const struct dialect *dialect)
{
    return dialect ? dialect->header : bytes_of(NULL, 0);
}

static bool is_json(const struct input *input)
{
    return input->dialect.kind == DW_INPUT_EVENTS || input->dialect.kind == DW_INPUT_JSONL;
}

static void mend_returns(struct buf *text, size_t from)
{
    for (size_t i = from; i < text->size; i++)
        text->data[i] = text->data[i] == '\r' ? '\n' : text->data[i];
}

/* Refuses the file for the first line that no chunk has had. */
static bool refuse_line(struct input *input, const char *cause, dw_error *err)
{
    input->fault_line = input->line;
    return err_set(err, DW_DATA, "%s", cause);
}

static bool step(struct input *input, struct buf *text)
{
    size_t before = text->size;
    bool good = text_stream_step(&input->stream, text);
    if (input->returns)
        mend_returns(text, before);
    if (text->err->code == DW_DATA)
        input->fault_line = input->line + count_byte(buf_view(text), '\n');
    return good;
}

static void drop_start(struct buf *text, size_t size)
{
    if (size)
        memmove(text->data, text->data + size, text->size - size);
    text->size -= size;
}

/* As a spreadsheet saves "CSV (Macintosh)". Without a header, a value may hold one. */
static bool ends_lines_with_returns(const struct input *input, struct bytes text)
{
    const uint8_t *feed = memchr(text.data, '\n', text.size);
    size_t size = feed ? (size_t)(feed - text.data) : text.size;
    while (feed && size && text.data[size - 1] == '\r')
        size--;
    bool headed = input->dialect.kind == DW_INPUT_CSV || input->dialect.kind == DW_INPUT_TSV;
    return (headed || !feed) && memchr(text.data, '\r', size);
}

/* Line by line, parts of such a file would be taken and the rest rejected. */
static bool check_json_layout(struct input *input, struct bytes text, dw_error *err)
{
    uint64_t lines = 0;
    struct bytes first = text_trim(record_take(&text, false, &lines));
    struct bytes second = text_trim(record_take(&text, false, &lines));
    if (bytes_are(first, "{") && bytes_start(second, bytes_text("\"")))
        return refuse_line(input, JSON_IS_PRETTY, err);
    if (!first.size || !bytes_start(second, bytes_text("{")))
        return true;
    uint8_t last = first.data[first.size - 1];
    if (bytes_are(first, "[") || (bytes_start(first, bytes_text("[{")) && last == ','))
        return refuse_line(input, JSON_IS_ARRAY, err);
    /* Among events, such a line may be one of Canal's that was cut. */
    if (last == '[' && input->dialect.kind == DW_INPUT_JSONL)
        return refuse_line(
            input, "the rows are an array in an object: `jq -c '.NAME[]'` puts each on one line",
            err);
    return true;
}

static bool read_header(struct input *input, struct buf *text)
{
    for (;;) {
        bool last = input->stream.ended || text->size > DW_LINE_BYTES_MAX;
        const uint8_t *feed = memrchr(text->data, '\n', text->size);
        size_t size = input->stream.ended ? text->size : feed ? (size_t)(feed + 1 - text->data) : 0;
        if (last && !size && text->size)
            return refuse_line(input, LINE_IS_LONG, text->err);
        struct bytes rows = bytes_of(text->data, size);
        if (dialect_find(&input->dialect, &rows, last, &input->arena, text->err)) {
            input->line += count_byte(bytes_of(text->data, size - rows.size), '\n');
            drop_start(text, size - rows.size);
            return true;
        }
        if (failed(text->err) || !step(input, text))
            return false;
    }
}

/* Reads the start of the file, and leaves in `text` what follows its mark and its header. */
static bool begin(struct input *input, struct buf *text)
{
    do {
        if (!step(input, text))
            return false;
    } while (!input->stream.ended && text->size < STREAM_STEP_BYTES &&
             !(text->size && memchr(text->data, '\n', text->size)));
    if (!text->data || !text->size)
        return false;
    struct bytes mark = bytes_text("\ufeff");
    if (bytes_start(buf_view(text), mark))
        drop_start(text, mark.size);
    input->returns = ends_lines_with_returns(input, buf_view(text));
    if (input->returns)
        mend_returns(text, 0);
    input->begun = is_json(input) ? check_json_layout(input, buf_view(text), text->err)
                                  : read_header(input, text);
    return input->begun;
}

static void look_over(const struct input *input, struct bytes text, struct cut *cut)
{
    if (!text.data || cut->seen == text.size)
        return;
    struct bytes fresh = bytes_of(text.data + cut->seen, text.size - cut->seen);
    const uint8_t *feed = NULL;
    if (input->dialect.kind != DW_INPUT_CSV) {
        feed = memrchr(fresh.data, '\n', fresh.size);
    } else {
        bool quoted = cut->quoted ^= count_byte(fresh, '"') & 1;
        for (size_t i = fresh.size; i-- && !feed;) {
            quoted ^= fresh.data[i] == '"';
            feed = fresh.data[i] == '\n' && !quoted ? fresh.data + i : NULL;
        }
    }
    if (feed)
        cut->whole = (size_t)(feed + 1 - text.data);
    cut->seen = text.size;
}

/* The text is the start of one record that is over the limit. Drops the rest of that record. */
static bool skip_long_line(struct input *input, struct buf *text, const struct cut *cut)
{
    size_t kept = DW_LINE_BYTES_MAX + 1;
    for (size_t passed = text->size; is_json(input) && passed < ENDLESS_BYTES;) {
        text->size = kept;
        if (!step(input, text))
            return input->stream.ended && !failed(text->err);
        const uint8_t *feed = memchr(text->data + kept, '\n', text->size - kept);
        if (feed) {
            size_t size = text->size - (size_t)(feed - text->data);
            memmove(text->data + kept, feed, size);
            text->size = kept + size;
            return true;
        }
        passed += text->size - kept;
    }
    return refuse_line(
        input, cut->quoted ? "a quote is not closed within the limit of 16 MiB" : LINE_IS_LONG,
        text->err);
}

/* Returns the size of the whole records at the start of `text`. */
static size_t fill(struct input *input, struct buf *text)
{
    struct cut cut = {0};
    for (;;) {
        if (input->stream.ended)
            return text->size;
        look_over(input, buf_view(text), &cut);
        if (cut.whole &&
            (text->size >= STREAM_STEP_BYTES / 2 || !text_stream_ready(&input->stream)))
            return cut.whole;
        if (text->size > DW_LINE_BYTES_MAX + 1) {
            if (!skip_long_line(input, text, &cut))
                return 0;
            cut.seen = DW_LINE_BYTES_MAX + 1;
        } else if (!step(input, text)) {
            return 0;
        }
    }
}

static bool cut_lines(struct input *input, struct chunk *chunk)
{
    struct buf *text = &chunk->text;
    input->rest.err = input->arena.err = text->err;
    text->size = 0;
    buf_bytes(text, buf_view(&input->rest));
    input->rest.size = 0;

    size_t whole = input->begun || begin(input, text) ? fill(input, text) : 0;
    if (whole)
        buf_add(&input->rest, text->data + whole, text->size - whole);
    text->size = whole;
    chunk->insert = NULL;
    chunk->first_line = input->line;
    input->line += count_byte(buf_view(text), '\n');
    return whole;
}

static bool cut_dump(struct input *input, struct chunk *chunk)
{
    bool found = dump_next(input->dump, chunk);
    if (chunk->text.err->code == DW_DATA)
        input->fault_line = chunk->first_line;
    return found;
}

bool input_next(struct input *input, struct chunk *chunk, dw_error *err)
{
    if (failed(err))
        return false;
    dw_error *owner = chunk->text.err;
    chunk->text.err = err;
    bool found = input->dump ? cut_dump(input, chunk) : cut_lines(input, chunk);
    uint8_t *padding = buf_room(&chunk->text, JSON_PADDING_BYTES);
    if (padding)
        memset(padding, 0, JSON_PADDING_BYTES);
    chunk->text.err = owner;

    chunk->dialect = input->dialect.kind == DW_INPUT_EVENTS ? NULL : &input->dialect;
    chunk->message = false;
    if (input->fault_line)
        err_wrap(err, "%s:%" PRIu64, input->name, input->fault_line);
    else if (failed(err))
        err_wrap(err, "%s", input->name);
    return found && !failed(err);
}
