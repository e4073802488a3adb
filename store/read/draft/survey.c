/* Reading sample files into what is known of each table. */
#include "read/draft/survey.h"

#include <strings.h>

#include "catalog/names.h"
#include "read/dialect.h"
#include "read/mysqldump/dump.h"
#include "read/reader.h"

/* Where a file's rows are at. */
struct visit {
    struct survey *survey;
    const char *path;
    struct bytes stem; /* the table of plain rows */
    size_t table;      /* the last one, which is likely the next */
};

static struct bytes last_part(struct bytes path)
{
    const uint8_t *slash = path.size ? memrchr(path.data, '/', path.size) : NULL;
    return slash ? bytes_of(slash + 1, path.size - (size_t)(slash + 1 - path.data)) : path;
}

/* `users` for `dump/users.csv.gz`, and for `users/part-00000.csv`. */
static struct bytes stem_of(const char *path)
{
    struct bytes whole = bytes_text(path), name = last_part(whole);
    if (bytes_start(name, bytes_text("part-")) && name.size < whole.size)
        name = last_part(bytes_of(path, whole.size - name.size - 1));
    const uint8_t *dot = memchr(name.data, '.', name.size);
    name.size = dot ? (size_t)(dot - name.data) : name.size;
    return bytes_are(name, "-") || column_name_fault(name) ? bytes_text("rows") : name;
}

static struct seen_table *find_table(struct visit *visit, struct bytes database, struct bytes name)
{
    struct survey *survey = visit->survey;
    struct seen_table *tables = BUF_ITEMS(&survey->tables, struct seen_table);
    size_t count = BUF_COUNT(&survey->tables, struct seen_table);
    for (size_t i = 0; i < count; i++, visit->table++) {
        visit->table %= count;
        struct seen_table *table = &tables[visit->table];
        if (bytes_are(name, table->name) && bytes_are(database, table->database))
            return table;
    }
    if (count == SURVEY_TABLES_MAX)
        err_set(survey->err, DW_DATA, "more than the limit of %d tables", SURVEY_TABLES_MAX);
    struct seen_table added = {.database = arena_string(&survey->arena, database),
                               .name = arena_string(&survey->arena, name),
                               .columns.err = survey->err};
    struct seen_table *table = failed(survey->err) ? NULL : buf_push(&survey->tables, sizeof added);
    if (table)
        *table = added;
    return table;
}

/* Names that differ only in case are one column. NULL for a name that no column can have. */
static struct seen_column *find_column(struct survey *survey, struct seen_table *table,
                                       struct bytes name, size_t *next)
{
    struct seen_column *columns = BUF_ITEMS(&table->columns, struct seen_column);
    size_t count = BUF_COUNT(&table->columns, struct seen_column);
    for (size_t i = 0; i < count; i++) {
        struct seen_column *column = &columns[(*next)++ % count];
        if (strlen(column->name) == name.size &&
            !strncasecmp(column->name, (const char *)name.data, name.size))
            return column;
    }
    if (column_name_fault(name))
        return NULL;
    if (count == DW_COLUMNS_MAX)
        err_set(survey->err, DW_DATA, "%s has more than the limit of %d columns", table->name,
                DW_COLUMNS_MAX);
    struct seen_column added = {.name = arena_string(&survey->arena, name)};
    struct seen_column *column =
        failed(survey->err) ? NULL : buf_push(&table->columns, sizeof added);
    if (column)
        *column = added;
    return column;
}

static void note_key(struct survey *survey, struct seen_table *table, const struct json *names)
{
    JSON_EACH (name, names) {
        if (name->type == JSON_STRING && table->key_count < DW_KEY_COLUMNS_MAX)
            table->key[table->key_count++] = arena_string(&survey->arena, name->text);
    }
}

static void note_event(struct visit *visit, const struct event *event)
{
    struct survey *survey = visit->survey;
    struct seen_table *table =
        find_table(visit, event->table.size ? event->database : bytes_text(""),
                   event->table.size ? event->table : visit->stem);
    if (!table)
        return;
    table->rows++;
    table->deletes |= event->op == OP_DELETE;
    if (!table->key_count)
        note_key(survey, table, event->key_names);
    size_t next = 0;
    JSON_EACH (value, event->data) {
        struct seen_column *column = find_column(survey, table, value->name, &next);
        if (!column)
            continue;
        guess_declare(&column->guess, declared_type(event->sql_types, value->name));
        guess_add(&column->guess, column->name, value, event->all_strings, &survey->rules);
    }
}

static void note_chunk(struct visit *visit, struct reader *reader, const struct chunk *chunk)
{
    struct survey *survey = visit->survey;
    struct item item;
    reader_start(reader, chunk);
    while (reader_next(reader, &item, survey->err)) {
        if (item.problem && !survey->unread++)
            buf_printf(&survey->reason, "%s:%llu: %s", visit->path,
                       (unsigned long long)chunk->first_line + item.line, item.problem);
        if (!item.problem && item.event.data)
            note_event(visit, &item.event);
    }
    if (failed(survey->err))
        err_wrap(survey->err, "%s:%llu", visit->path,
                 (unsigned long long)chunk->first_line + item.line);
}

/* A header gives its table and columns even if no row follows. */
static void note_header(struct visit *visit, const struct dialect *dialect)
{
    struct seen_table *table = find_table(visit, bytes_text(""), visit->stem);
    for (size_t i = 0, next = 0; table && i < dialect->width; i++)
        find_column(visit->survey, table, dialect->names[i], &next);
}

/* What a dump's CREATE TABLE says holds over what its rows suggest. */
static void note_created(struct visit *visit, const struct dump_table *created)
{
    struct survey *survey = visit->survey;
    struct seen_table *table =
        find_table(visit, bytes_text(created->database), bytes_text(created->name));
    if (!table)
        return;
    table->created = true;
    for (size_t i = 0, next = 0, place = 0; i < created->column_count; i++) {
        const struct dump_column *declared = &created->columns[i];
        struct seen_column *column = find_column(survey, table, declared->name, &next);
        if (!column)
            continue;
        guess_impose(&column->guess, declared->type.column);
        column->rounded = declared->type.form == MYSQL_FLOAT;
        column->left_out = created->rows && !declared->inserted;
        /* An INSERT may have named the columns in another order. */
        struct seen_column *wanted = BUF_ITEMS(&table->columns, struct seen_column) + place;
        if (column >= wanted) {
            struct seen_column displaced = *wanted;
            *wanted = *column;
            *column = displaced;
            place++;
        }
    }
    table->key_count = created->key_count;
    for (size_t i = 0; i < created->key_count; i++)
        table->key[i] = arena_string(&survey->arena, bytes_text(created->key[i]));
}

static void note_dump(struct visit *visit, const struct dump *dump)
{
    const struct dump_table *table;
    for (size_t i = 0; !failed(visit->survey->err) && (table = dump_table_at(dump, i)); i++) {
        if (table->column_count && !table->dropped)
            note_created(visit, table);
    }
}

void survey_file(struct survey *survey, const char *path, const dw_reading *reading)
{
    struct visit visit = {survey, path, stem_of(path), 0};
    struct input *input = input_open(path, reading, NULL, survey->err);
    struct reader *reader = input ? reader_new(survey->err) : NULL;
    struct chunk chunk = {.text.err = survey->err};
    while (reader && input_next(input, &chunk, survey->err)) {
        if (!chunk.insert || !chunk.insert->keyed) /* else the rows could add nothing */
            note_chunk(&visit, reader, &chunk);
    }
    if (input && input_dump(input))
        note_dump(&visit, input_dump(input));
    if (chunk.dialect && chunk.dialect->header.size && !failed(survey->err))
        note_header(&visit, chunk.dialect);
    buf_free(&chunk.text);
    reader_free(reader);
    input_close(input);
}

void survey_free(struct survey *survey)
{
    for (size_t i = 0; i < BUF_COUNT(&survey->tables, struct seen_table); i++)
        buf_free(&BUF_ITEMS(&survey->tables, struct seen_table)[i].columns);
    buf_free(&survey->tables);
    buf_free(&survey->reason);
    arena_free(&survey->arena);
}
