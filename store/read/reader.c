#include "read/reader.h"

#include <stdio.h>
#include <stdlib.h>

#include "read/dialect.h"
#include "read/fields.h"
#include "read/format.h"
#include "read/mysqldump/dump.h"

/* A line is of the first format that takes it. */
static bool (*const formats[])(struct decoding *, struct json *) = {
    exported_read,
    maxwell_read,
    debezium_read,
    canal_read,
};

struct reader {
    const struct chunk *chunk;
    struct bytes rest;
    uint64_t lines;   /* before `rest` */
    bool message_due; /* the chunk is a message that has not been read */
    bool valid;       /* all of the chunk is UTF-8, or it holds events */

    struct bytes record;
    uint64_t record_line;
    struct decoding decoding;
    struct json_parser *parser;
    struct fields fields;
    struct dump_values values;
    char problem[256];
};

struct reader *reader_new(dw_error *err)
{
    struct reader *reader = alloc(err, 1, sizeof *reader);
    if (!reader)
        return NULL;
    reader->parser = json_parser_new();
    if (reader->parser)
        return reader;
    free(reader);
    err_memory(err);
    return NULL;
}

void reader_free(struct reader *reader)
{
    if (!reader)
        return;
    json_parser_free(reader->parser);
    fields_free(&reader->fields);
    dump_values_free(&reader->values);
    buf_free(&reader->decoding.scratch);
    free(reader);
}

void reader_start(struct reader *reader, const struct chunk *chunk)
{
    reader->chunk = chunk;
    reader->rest = buf_view(&chunk->text);
    reader->lines = 0;
    reader->message_due = chunk->message;
    reader->valid = !chunk->dialect || utf8_valid(reader->rest);
    reader->decoding.next = NULL;
}

/* Whether the record has only spaces and the bytes in `also`. */
static bool is_blank(struct bytes record, const char *also)
{
    for (size_t i = 0; i < record.size; i++) {
        uint8_t byte = record.data[i];
        if (byte != ' ' && byte != '\t' && byte != '\r' && byte != '\n' &&
            (!byte || !strchr(also, byte)))
            return false;
    }
    return true;
}

/* A better cause than "not JSON", where the line's first bytes give one. */
static const char *explain_syntax(struct bytes line, const char *why)
{
    struct bytes start = text_trim(line);
    if (line.size > 5 && !line.data[0] && !line.data[1])
        return "not JSON: it starts as Avro from a schema registry does; use Kafka Connect's "
               "JsonConverter";
    if (bytes_are(start, "{") || bytes_are(start, "}"))
        return JSON_IS_PRETTY;
    if (bytes_start(start, bytes_text("--")) || bytes_start(start, bytes_text("/*")) ||
        bytes_start(start, bytes_text("INSERT INTO")))
        return worded("not JSON: if it is a dump, read it as SQL");
    return why;
}

/* The line's root, or NULL with a problem or a failure. */
static struct json *parse_line(struct reader *reader, struct bytes line, dw_error *err)
{
    const char *why;
    struct json *root = json_parse(reader->parser, line, &why);
    if (!root && why)
        reject(&reader->decoding, explain_syntax(line, why));
    else if (!root)
        err_memory(err);
    else if (root->type == JSON_ARRAY && root->span > 1 && root[1].type == JSON_OBJECT)
        reject(&reader->decoding, JSON_IS_ARRAY);
    return root;
}

static void read_event(struct reader *reader, struct bytes line, dw_error *err)
{
    struct decoding *decoding = &reader->decoding;
    struct json *root = parse_line(reader, line, err);
    if (!root)
        return;
    if (root->type == JSON_NULL) {
        decoding->event.op = OP_IGNORED; /* a tombstone */
        return;
    }
    for (size_t i = 0; root->type == JSON_OBJECT && i < COUNT_OF(formats); i++) {
        if (formats[i](decoding, root))
            return;
    }
    reject(decoding,
           worded("not an event of Maxwell, Debezium or Canal; plain rows must be read as such"));
}

static void read_json_row(struct reader *reader, struct bytes line, dw_error *err)
{
    const struct relation *source = reader->chunk->dialect->source;
    struct json *root = parse_line(reader, line, err);
    if (!node_is(root, JSON_OBJECT)) {
        reject(&reader->decoding, "not a JSON object");
        return;
    }
    size_t next = 0;
    JSON_EACH (member, root) {
        const char *known = source ? dialect_spelling(source, member->name, &next) : NULL;
        if (known)
            member->name = bytes_text(known);
    }
    reader->decoding.event.data = root;
}

static void reject_width(struct reader *reader, const struct dialect *dialect)
{
    size_t count = reader->fields.count;
    const char *cause = count < dialect->width          ? "is the line cut, or broken in two?"
                        : dialect->kind != DW_INPUT_CSV ? "a separator in a value must be escaped"
                                                        : "a value with a separator must be quoted";
    snprintf(reader->problem, sizeof reader->problem,
             "column %zu: the row has %zu fields, but the %s has %zu columns; %s",
             (count < dialect->width ? count : dialect->width) + 1, count,
             dialect->header.size ? "header" : "source", dialect->width, cause);
    reject(&reader->decoding, reader->problem);
}

/* Turns the array of fields into an object. */
static void name_fields(const struct dialect *dialect, struct json *row)
{
    if (dialect->spaced)
        fields_drop_spaces(row, dialect->separator);
    struct json *out = row + 1;
    for (size_t i = 0; i < dialect->width; i++) {
        if (!dialect->names[i].size)
            continue;
        if (out != &row[1 + i])
            *out = row[1 + i];
        out->name = dialect->names[i];
        out++->meaning = dialect->meaning;
    }
    row->type = JSON_OBJECT;
    row->span = (uint32_t)(out - row);
}

/* Returns whether the record gives an item. */
static bool read_fields(struct reader *reader, struct bytes record, dw_error *err)
{
    const struct dialect *dialect = reader->chunk->dialect;
    struct fields *fields = &reader->fields;
    const char *why;
    fields->nodes.err = fields->text.err = err;
    struct json *row = fields_split(fields, dialect->kind, dialect->separator, record, &why);
    /* After a stray quote it is not known where the following records start. */
    if (!row && why)
        err_set(err, DW_DATA, "column %zu: %s", fields->count + 1, why);
    else if (row && !dialect->positional && fields->count != dialect->width)
        reject_width(reader, dialect);
    else if (row && !dialect->positional && !dialect_is_row(dialect, record, row, err))
        return false;
    else if (row && !dialect->positional)
        name_fields(dialect, row);
    reader->decoding.event.data = row;
    reader->decoding.event.all_strings = true;
    return true;
}

/* Returns whether the record gives an item. */
static bool read_record(struct reader *reader, struct bytes record, dw_error *err)
{
    const struct dialect *dialect = reader->chunk->dialect;
    struct decoding *decoding = &reader->decoding;
    decoding->event = (struct event){.plain = dialect != NULL};
    decoding->problem = NULL;
    decoding->scratch.size = 0;
    decoding->scratch.err = err;
    if (record.size > DW_LINE_BYTES_MAX)
        return reject(decoding, LINE_IS_LONG);
    if (!reader->valid && !utf8_valid(record))
        return err_set(err, DW_DATA, NOT_UTF8);
    /* Files that were joined keep their marks and their headers. */
    if (bytes_start(record, bytes_text("\ufeff")) && (!dialect || dialect->kind != DW_INPUT_HIVE))
        record = bytes_of(record.data + 3, record.size - 3);

    if (!dialect || dialect->kind == DW_INPUT_JSONL) {
        if (is_blank(record, "")) {
            decoding->event.op = OP_IGNORED; /* if it is a message, it is a tombstone */
            return reader->chunk->message;
        }
        (dialect ? read_json_row : read_event)(reader, record, err);
        return true;
    }
    bool quotes = dialect->kind == DW_INPUT_CSV && !dialect->positional;
    if (is_blank(record, (const char[]){(char)dialect->separator, quotes ? '"' : '\0', '\0'}) ||
        (dialect->width > 1 && bytes_equal(record, dialect->header)))
        return false;
    return read_fields(reader, record, err);
}

static bool take_record(struct reader *reader)
{
    const struct dialect *dialect = reader->chunk->dialect;
    reader->record_line = reader->lines;
    if (reader->message_due) {
        reader->record = reader->rest;
        reader->rest.size = 0;
        reader->message_due = false;
        return true;
    }
    if (!reader->rest.size)
        return false;
    reader->record =
        record_take(&reader->rest, dialect && dialect->kind == DW_INPUT_CSV, &reader->lines);
    return true;
}

/* A dump's row is a plain row that names its table. Returns whether there is one. */
static bool read_dump_row(struct reader *reader, dw_error *err)
{
    const struct dump_insert *insert = reader->chunk->insert;
    struct bytes *rest = &reader->rest;
    for (; rest->size && *rest->data == '\n'; reader->lines++)
        *rest = bytes_of(rest->data + 1, rest->size - 1);
    if (!rest->size || failed(err))
        return false;
    reader->record = *rest;
    reader->record_line = reader->lines;
    reader->decoding.problem = NULL;
    reader->decoding.event =
        (struct event){.plain = true,
                       .database = insert->database,
                       .table = insert->table,
                       .data = dump_values_take(&reader->values, insert, rest, reader->valid, err)};
    reader->record.size -= rest->size;
    reader->lines += count_byte(reader->record, '\n');
    if (reader->values.count != insert->width) {
        snprintf(reader->problem, sizeof reader->problem,
                 "the row has %zu values, but the INSERT into %.*s has %zu columns",
                 reader->values.count, BYTES_ARGS(insert->table), insert->width);
        reject(&reader->decoding, reader->problem);
    }
    return true;
}

bool reader_next(struct reader *reader, struct item *item, dw_error *err)
{
    struct decoding *decoding = &reader->decoding;
    bool found = decoding->next != NULL;
    if (found)
        decoding->next(decoding);
    else if (reader->chunk->insert)
        found = read_dump_row(reader, err);
    while (!found && !failed(err) && take_record(reader))
        found = read_record(reader, reader->record, err);
    *item = (struct item){reader->record, reader->record_line, decoding->problem, decoding->event};
    return found && !failed(err);
}
