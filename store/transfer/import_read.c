/* Reads an import's files into its sorter, and finds what can be wrong with a row by itself. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/day.h"
#include "read/reader.h"
#include "table/kind.h"
#include "transfer/import.h"

enum { FAULTS_LISTED = 100 };

struct parser {
    struct import *import;
    struct relation shape; /* of the files: the table's columns, then a zipper's two dates */
    struct reader *reader;
    struct chunk chunk;
    struct import_place place;
    uint64_t bytes_done;
    /* In Hive text: whether a backslash was read as an escape, and the first that can be none. */
    bool escaped;
    struct import_place stray;

    const struct json **fields; /* by column of `shape` */
    struct cell *cells;
    struct room *rooms;
    struct arena values;
    struct buf row;
};

void import_fault(struct import *import, const struct import_place *place, const char *format, ...)
{
    if (import->faults++ >= FAULTS_LISTED)
        return;
    char what[sizeof import->err->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    store_notice(import->store, "%s line %" PRIu64 ": %s", import_file(import, place->file)->path,
                 place->line, what);
}

/* ---- One row ---- */

/* Only CSV can lack a column, and then all of the file does. */
static bool find_fields(struct parser *parser, const struct json *data)
{
    const struct json *next = data + 1;
    for (size_t i = 0; i < parser->shape.column_count; i++) {
        const char *name = parser->shape.columns[i].name;
        bool in_order = next < data + data->span && bytes_are(next->name, name);
        parser->fields[i] = in_order ? next++ : json_member(data, name);
        if (!parser->fields[i])
            return err_set(parser->import->err, DW_DATA, "%s has no column '%s'",
                           import_file(parser->import, parser->place.file)->path, name);
    }
    return true;
}

/* Spark, in the UTC session that keeps wall-clock times as they are, writes them with a `Z`. */
static struct json as_wall_clock(struct json field)
{
    field.text.size -= field.text.size > 1 && field.text.data[field.text.size - 1] == 'Z';
    return field;
}

static bool parse_cells(struct parser *parser)
{
    struct import *import = parser->import;
    struct value_rules rules = {.zone = import->schema->zone, .arena = &parser->values};
    dw_error why;
    err_clear(&why);
    for (size_t i = 0; i < import->table->column_count; i++) {
        const struct column *column = &parser->shape.columns[i];
        struct json wall;
        const struct json *field = parser->fields[i];
        if (column->type.id == DW_TIMESTAMP) {
            wall = as_wall_clock(*field);
            field = &wall;
        }
        if (value_parse(&column->type, field, &rules, &parser->cells[column->slot],
                        &parser->rooms[i], &why))
            continue;
        if (why.code == DW_DATA)
            import_fault(import, &parser->place, "%s: %s", column->name, why.message);
        else
            err_copy(import->err, &why);
        return false;
    }
    return true;
}

static bool make_key(struct parser *parser, struct key *key)
{
    const struct relation *table = parser->import->table;
    key_clear(key);
    for (size_t i = 0; i < table->key_count; i++) {
        const struct column *column = table->key[i];
        const struct cell *cell = &parser->cells[column->slot];
        if (cell->state != CELL_VALUE)
            import_fault(parser->import, &parser->place, "the key column %s is NULL", column->name);
        else if (!key_add(key, &column->type, cell))
            import_fault(parser->import, &parser->place, "the key is longer than %d bytes",
                         DW_KEY_BYTES_MAX);
        else
            continue;
        return false;
    }
    return true;
}

/* A version's start_date, or DW_DAY_NONE after a fault. */
static dw_day check_version(struct parser *parser)
{
    struct import *import = parser->import;
    const struct import_place *place = &parser->place;
    const struct json *const *dates = parser->fields + import->table->column_count;
    dw_day start = dates[0]->type == JSON_NULL ? DW_DAY_NONE : day_of_text(dates[0]->text);
    dw_day end = dates[1]->type == JSON_NULL ? DW_DAY_NONE : import_end_day(dates[1]->text);
    if (dates[1]->type == JSON_NULL && import_file(import, place->file)->null_dt)
        end = DW_DAY_OPEN;

    /* With the columns in another order these could be anything, so they are not quoted. */
    if (!start || !end)
        import_fault(import, place, "%s is no day such as 2020-06-14",
                     start ? "end_date" : "start_date");
    else if (end != place->dt)
        import_fault(import, place, "a version that ends on %s is outside its partition",
                     DAY_TEXT(end));
    else if (end < start)
        import_fault(import, place, "a version ends on %s, before it starts on %s", DAY_TEXT(end),
                     DAY_TEXT(start));
    else if (start > import->day)
        import_fault(import, place, "a version starts on %s, after %s", DAY_TEXT(start),
                     DAY_TEXT(import->day));
    else if (end != DW_DAY_OPEN && end >= import->day)
        import_fault(import, place, "a version ends on %s, so a load after %s closed it",
                     DAY_TEXT(end), DAY_TEXT(import->day));
    else
        return start;
    return DW_DAY_NONE;
}

/* A snapshot's rows count as written by the load of the import's day. */
static dw_day check_fact(struct parser *parser)
{
    struct import *import = parser->import;
    dw_day dt = table_kind(import->table)->partition_of(import->table, parser->cells);
    if ((dt == DAY_LAST ? DW_DAY_OPEN : dt) != import_file(import, parser->place.file)->dt) {
        import_fault(import, &parser->place, "a row of dt=%s is outside its partition",
                     DAY_TEXT(dt));
        return DW_DAY_NONE;
    }
    parser->place.dt = dt;
    return import->day;
}

static void add_row(struct parser *parser, const struct json *data)
{
    struct import *import = parser->import;
    struct key key;
    arena_free(&parser->values);
    if (!find_fields(parser, data) || !parse_cells(parser) || !make_key(parser, &key))
        return;
    dw_day start =
        relation_is_versioned(import->table) ? check_version(parser) : check_fact(parser);
    if (!start)
        return;
    parser->row.size = 0;
    buf_add(&parser->row, &parser->place, sizeof parser->place);
    row_encode(&import->table->layout, parser->cells, &parser->row);
    put_fixed(key.bytes + key.size, (uint64_t)start, DAY_BYTES);
    void *value =
        sorter_add(import->sorter, bytes_of(key.bytes, key.size + DAY_BYTES), parser->row.size);
    if (value && !failed(import->err))
        memcpy(value, parser->row.data, parser->row.size);
    if (sorter_full(import->sorter))
        sorter_spill(import->sorter);
    import->rows++;
}

/* ---- Files ---- */

/* Hive writes escapes only if the table asks for them, and the files do not say whether it did. A
 * backslash that escapes nothing shows that it did not. */
static void note_backslashes(struct parser *parser)
{
    const uint8_t *text = parser->chunk.text.data, *end = text + parser->chunk.text.size;
    for (const uint8_t *at = text; at < end && (at = memchr(at, '\\', (size_t)(end - at))); at++) {
        uint8_t next = at + 1 < end ? *++at : '\n';
        if ((next && strchr("\\nrt\t\001", next)) ||
            bytes_start(bytes_of(at, (size_t)(end - at)), bytes_text("\ufeff"))) {
            parser->escaped = true;
        } else if (next != 'N' && !parser->stray.line) {
            parser->stray = parser->place;
            parser->stray.line = parser->chunk.first_line;
            for (const uint8_t *before = text; before < at; before++)
                parser->stray.line += *before == '\n';
        }
    }
}

static void read_chunk(struct parser *parser, const struct import_file *file)
{
    struct import *import = parser->import;
    struct item item = {0};
    dw_error why;
    err_clear(&why);
    reader_start(parser->reader, &parser->chunk);
    while (!failed(import->err) && reader_next(parser->reader, &item, &why)) {
        parser->place.line = parser->chunk.first_line + item.line;
        parser->place.dt = file->dt;
        if (item.problem)
            import_fault(import, &parser->place, "%s", item.problem);
        else
            add_row(parser, item.event.data);
    }
    err_wrap(&why, "%s line %" PRIu64, file->path, parser->chunk.first_line + item.line);
    err_copy(import->err, &why);
}

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

static void read_file(struct parser *parser, const struct import_file *file)
{
    struct import *import = parser->import;
    /* Only their names tell Hadoop's own compressed files. */
    if (ends_with(file->path, ".deflate") || ends_with(file->path, ".snappy") ||
        ends_with(file->path, ".lz4")) {
        err_set(import->err, DW_DATA,
                "%s is compressed with Hadoop's codec %s, not gzip: unpack it with `hadoop fs "
                "-text`, or copy the table with hive.exec.compress.output=false",
                file->path, strrchr(file->path, '.') + 1);
        return;
    }
    bool csv = ends_with(file->path, ".csv") || ends_with(file->path, ".csv.gz");
    dw_reading reading = {.kind = csv ? DW_INPUT_CSV : DW_INPUT_HIVE};
    struct input *input = input_open(file->path, &reading, &parser->shape, import->err);
    while (!failed(import->err) && input_next(input, &parser->chunk, import->err)) {
        if (!csv)
            note_backslashes(parser);
        read_chunk(parser, file);
        store_progress(import->store, "import", "bytes", parser->bytes_done + input_offset(input),
                       import->bytes);
    }
    if (input)
        parser->bytes_done += input_size(input);
    input_close(input);
    if (import->err->code == DW_DATA)
        err_wrap(import->err, "import reads only UTF-8 Hive text and *.csv with a header");
}

/* The files hold values as they are shown, so no upstream name or zone applies to them. */
static void make_shape(struct parser *parser)
{
    const struct relation *table = parser->import->table;
    struct relation *shape = &parser->shape;
    *shape = (struct relation){.name = table->name, .kind = table->kind};
    shape->columns =
        arena_alloc(&parser->import->arena, table->column_count + 2, sizeof *shape->columns);
    if (!shape->columns)
        return;
    for (; shape->column_count < table->column_count; shape->column_count++) {
        struct column column = table->columns[shape->column_count];
        column.from = NULL;
        column.type.zone = NULL;
        shape->columns[shape->column_count] = column;
    }
    for (; shape->key_count < table->key_count; shape->key_count++)
        shape->key[shape->key_count] =
            shape->columns + (table->key[shape->key_count] - table->columns);
    if (relation_is_versioned(table)) {
        shape->columns[shape->column_count++].name = "start_date";
        shape->columns[shape->column_count++].name = "end_date";
    }
}

void import_read(struct import *import)
{
    dw_error *err = import->err;
    struct parser parser = {
        .import = import, .chunk.text.err = err, .values.err = err, .row.err = err};
    make_shape(&parser);
    size_t width = import->table->column_count + 2;
    parser.fields = (const struct json **)arena_alloc(&import->arena, width, sizeof *parser.fields);
    parser.rooms = arena_alloc(&import->arena, width, sizeof *parser.rooms);
    parser.cells = arena_alloc(&import->arena, import->table->layout.slots, sizeof *parser.cells);
    parser.reader = reader_new(err);
    for (; parser.place.file < BUF_COUNT(&import->files, struct import_file) && !failed(err);
         parser.place.file++)
        read_file(&parser, import_file(import, parser.place.file));
    if (parser.escaped && parser.stray.line)
        import_fault(
            import, &parser.stray,
            "a backslash escapes nothing, so the table was written without escapes, and "
            "its \\n, \\t or \\\\ would be misread: copy it to text with 'escape.delim' first");
    reader_free(parser.reader);
    buf_free(&parser.chunk.text);
    buf_free(&parser.row);
    arena_free(&parser.values);
}
