/* Targets for events, files of rows, dumps, and drafts. */
#include <sys/mman.h>
#include <unistd.h>

#include "catalog/definition.h"
#include "fuzz.h"
#include "read/reader.h"

enum { VALUES_CHECKED_MAX = 16 };

/* What was read is JSON again when it is written, and then stays the same. */
static void check_written(const struct json *node)
{
    static struct json_parser *parser;
    parser = parser ? parser : json_parser_new();
    dw_error err = {0};
    struct buf first = {.err = &err}, second = {.err = &err};
    json_write(&first, node);
    buf_room(&first, JSON_PADDING_BYTES);
    const char *why;
    const struct json *root = json_parse(parser, buf_view(&first), &why);
    CHECK(root);
    json_write(&second, root);
    CHECK(bytes_equal(buf_view(&first), buf_view(&second)));
    buf_free(&first);
    buf_free(&second);
}

static void check_row(const struct json *row, size_t *values)
{
    if (!row || *values >= VALUES_CHECKED_MAX)
        return;
    check_written(row);
    JSON_EACH (value, row) {
        if ((*values)++ < VALUES_CHECKED_MAX)
            check_value(value, 0);
    }
}

static void read_chunk(const struct chunk *chunk, size_t *values, dw_error *err)
{
    static struct reader *reader;
    reader = reader ? reader : reader_new(err);
    reader_start(reader, chunk);
    uint64_t line = 0;
    for (struct item item; reader_next(reader, &item, err); line = item.line) {
        CHECK(item.line >= line && item.text.size <= chunk->text.size);
        if (item.problem || item.event.op > OP_DELETE)
            continue;
        CHECK(item.event.data && (item.event.plain || item.event.table.size));
        check_row(item.event.data, values);
        check_row(item.event.old, values);
    }
}

/* As lines, and as one message. What follows the text is whatever would close it. */
void fuzz_events(struct bytes data)
{
    dw_error err = {0};
    uint8_t *text = malloc(data.size + JSON_PADDING_BYTES);
    memset(mempcpy(text, data.data, data.size), "}],\":[{1"[data.size % 8], JSON_PADDING_BYTES);
    struct chunk chunk = {.text = {text, data.size, data.size + JSON_PADDING_BYTES, &err}};
    size_t values = 0;
    read_chunk(&chunk, &values, &err);
    chunk.message = true;
    values = VALUES_CHECKED_MAX;
    read_chunk(&chunk, &values, &err);
    CHECK(!failed(&err));
    free(text);
}

static const char *file_of(struct bytes data)
{
    static int fd;
    static char path[32];
    if (!fd) {
        fd = memfd_create("input", 0);
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    }
    CHECK(ftruncate(fd, (off_t)data.size) == 0);
    CHECK(pwrite(fd, data.data, data.size, 0) == (ssize_t)data.size);
    return path;
}

static void read_input(struct input *input, dw_error *err)
{
    static struct chunk chunk;
    size_t values = 0;
    CHECK(input);
    while (input_next(input, &chunk, err))
        read_chunk(&chunk, &values, err);
    CHECK(!failed(err) || (err->code == DW_DATA && *err->message));
    input_close(input);
}

static void read_file(struct bytes data, dw_input_kind kind, const char *encoding)
{
    dw_error err = {0};
    dw_reading reading = {.kind = kind, .encoding = encoding};
    read_input(input_open(file_of(data), &reading, fuzz_schema->relations, &err), &err);
}

void fuzz_csv(struct bytes data)
{
    read_file(data, DW_INPUT_CSV, NULL);
    dw_error err = {0};
    read_input(input_open_fields(file_of(data), NULL, &err), &err);
}

/* In the rest, a first byte chooses how the file is read. */
void fuzz_text(struct bytes data)
{
    static const dw_input_kind kinds[] = {DW_INPUT_TSV, DW_INPUT_HIVE, DW_INPUT_JSONL};
    struct unpack in = unpack_of(data);
    dw_input_kind kind = kinds[take_fixed(&in, 1) % COUNT_OF(kinds)];
    read_file(take_rest(&in), kind, NULL);
}

void fuzz_stream(struct bytes data)
{
    static const char *const encodings[] = {NULL, "gb18030", "utf-16", "cp1252"};
    struct unpack in = unpack_of(data);
    uint64_t choice = take_fixed(&in, 1);
    read_file(take_rest(&in), choice & 4 ? DW_INPUT_EVENTS : DW_INPUT_CSV, encodings[choice % 4]);
}

/* Whatever is drafted is a definition that holds. */
static void check_draft(const char *path, const dw_reading *reading)
{
    char *draft;
    dw_error err;
    if (dw_infer(&path, 1, reading, NULL, &draft, &err) != DW_OK) {
        CHECK(err.code == DW_DATA && !draft);
        return;
    }
    struct schema *schema = definition_check(bytes_text(draft), &err);
    if (!schema)
        fprintf(stderr, "%s%s\n", draft, err.message);
    CHECK(schema);
    schema_release(schema);
    free(draft);
}

void fuzz_infer(struct bytes data)
{
    static const dw_input_kind kinds[] = {DW_INPUT_EVENTS, DW_INPUT_CSV, DW_INPUT_TSV,
                                          DW_INPUT_JSONL};
    struct unpack in = unpack_of(data);
    uint64_t choice = take_fixed(&in, 1);
    dw_reading reading = {.kind = kinds[choice % 4], .decimal_comma = choice & 4};
    check_draft(file_of(take_rest(&in)), &reading);
}

void fuzz_dump(struct bytes data)
{
    read_file(data, DW_INPUT_SQL, NULL);
    check_draft(file_of(data), &(dw_reading){.kind = DW_INPUT_SQL});
}
