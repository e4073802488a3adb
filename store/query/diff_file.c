/* The rows wait in a sorter, so memory does not grow with the file.
 *
 *   key:    the row key
 *   value:  a struct origin, then the row in the table's layout
 *
 * A row that cannot be read fails the whole: left out, it would show as removed. */
#include "query/diff_file.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/sorter.h"
#include "catalog/forgotten.h"
#include "ingest/whole.h"
#include "read/dialect.h"
#include "read/mysqldump/dump.h"
#include "read/reader.h"

struct origin {
    uint64_t line;
    size_t file;
};

/* A column of the table's source. */
struct field {
    const struct column *target; /* the table's, or NULL if it leaves this one out */
    const struct json *member;   /* of the row at hand */
    size_t rank;                 /* of the member's name among the column's spellings */
    bool was_given;              /* by any row */
    struct room room;
};

struct diff_file {
    const struct txn *txn;
    const struct relation *table, *source;
    struct kv_part *forgotten;
    struct sorter *sorter;
    struct arena arena, values;
    struct buf paths, row;
    struct masker masker;
    struct value_rules rules;
    struct field *fields;
    struct cell *cells;
    uint64_t rows, left_out;

    /* Of the last row that was read, and then of the last that was handed out. */
    struct origin origin;
    struct key key;
};

static const char *path_of(const struct diff_file *self, struct origin origin)
{
    const char *path = BUF_ITEMS(&self->paths, const char *)[origin.file];
    return strcmp(path, "-") ? path : "stdin";
}

/* ---- One row ---- */

static bool match_members(struct diff_file *self, const struct json *data, dw_error *why)
{
    for (size_t i = 0; i < self->source->column_count; i++)
        self->fields[i].member = NULL;
    size_t next = 0;
    JSON_EACH (member, data) {
        const char *spelling = dialect_spelling(self->source, member->name, &next);
        if (!spelling)
            continue;
        struct field *field = &self->fields[next - 1];
        size_t rank = 0;
        while (column_spelling(&self->source->columns[next - 1], rank) != spelling)
            rank++;
        if (field->member && rank == field->rank)
            return err_set(why, DW_DATA, "%s: the row has two values for it", spelling);
        if (!field->member || rank < field->rank) {
            field->member = member;
            field->rank = rank;
        }
    }
    return true;
}

static bool parse_cells(struct diff_file *self, dw_error *why)
{
    for (size_t i = 0; i < self->source->column_count && !failed(why); i++) {
        const struct column *column = &self->source->columns[i];
        struct field *field = &self->fields[i];
        if (!field->target)
            continue;
        struct cell *cell = &self->cells[field->target->slot];
        *cell = (struct cell){.state = CELL_ABSENT};
        field->was_given |= field->member != NULL;
        if (!field->member ||
            value_parse(&column->type, field->member, &self->rules, cell, &field->room, why))
            continue;
        if (self->source->unfit_is_null && !column->in_key && why->code == DW_DATA) {
            *cell = (struct cell){.state = CELL_NULL}; /* as ingest has it */
            err_clear(why);
        }
        err_wrap(why, "%s", column->name);
    }
    return !failed(why);
}

static bool make_key(struct diff_file *self, dw_error *why)
{
    key_clear(&self->key);
    for (size_t k = 0; k < self->table->key_count; k++) {
        const struct column *column = self->table->key[k];
        const struct cell *cell = &self->cells[column->slot];
        if (cell->state != CELL_VALUE)
            return err_set(why, DW_DATA, "%s: the row has no value in this key column",
                           column->name);
        if (!key_add(&self->key, &column->type, cell))
            return err_set(why, DW_DATA, "%s: the key is over the limit of %d bytes", column->name,
                           DW_KEY_BYTES_MAX);
    }
    return true;
}

static void add_row(struct diff_file *self, const struct json *data, dw_error *why)
{
    if (self->values.blocks)
        arena_free(&self->values);
    if (!match_members(self, data, why) || !parse_cells(self, why) || !make_key(self, why))
        return;
    self->rows++;
    if (forgotten_has(self->forgotten, key_view(&self->key))) {
        self->left_out++;
        return;
    }
    self->row.size = 0;
    buf_add(&self->row, &self->origin, sizeof self->origin);
    row_encode(&self->table->layout, self->cells, &self->row);
    uint8_t *value = sorter_add(self->sorter, key_view(&self->key), self->row.size);
    if (value)
        put_bytes(value, buf_view(&self->row));
    if (sorter_full(self->sorter))
        sorter_spill(self->sorter);
}

/* ---- Files ---- */

static bool takes(const struct diff_file *self, const char *database, const char *table)
{
    return relation_takes(self->source, *database ? database : NULL, table);
}

static void read_chunk(struct diff_file *self, struct reader *reader, const struct chunk *chunk)
{
    const struct dump_insert *insert = chunk->insert;
    if (insert &&
        !takes(self, (const char *)insert->database.data, (const char *)insert->table.data))
        return;
    struct item item = {0};
    dw_error why;
    err_clear(&why);
    reader_start(reader, chunk);
    while (!failed(&why) && !failed(self->txn->err) && reader_next(reader, &item, &why)) {
        self->origin.line = chunk->first_line + item.line;
        if (item.problem)
            err_set(&why, DW_DATA, "%s", item.problem);
        else
            add_row(self, item.event.data, &why);
    }
    err_wrap(&why, "%s line %" PRIu64, path_of(self, self->origin), chunk->first_line + item.line);
    err_copy(self->txn->err, &why);
}

/* Returns whether the file is of the table: a MySQL dump may hold only others. */
static bool read_file(struct diff_file *self, const char *path, const dw_reading *reading)
{
    const struct txn *txn = self->txn;
    struct chunk chunk = {.text.err = txn->err};
    struct reader *reader = reader_new(txn->err);
    struct input *input = input_open(path, reading, self->source, txn->err);
    while (!failed(txn->err) && !store_cancelled(txn->store, txn->err) &&
           input_next(input, &chunk, txn->err)) {
        read_chunk(self, reader, &chunk);
        store_progress(txn->store, "diff", "bytes", input_offset(input), input_size(input));
    }
    const struct dump *dump = input ? input_dump(input) : NULL;
    const struct dump_table *table = NULL;
    bool is_ours = !dump;
    for (size_t i = 0; dump && !failed(txn->err) && (table = dump_table_at(dump, i)); i++) {
        if (table->dropped || !takes(self, table->database, table->name))
            continue;
        is_ours = true;
        dump_warn_of_times(txn->store, txn->schema, table, path_of(self, self->origin));
    }
    input_close(input);
    reader_free(reader);
    buf_free(&chunk.text);
    return is_ours;
}

static void tell_what_is_left_out(struct diff_file *self)
{
    struct buf *names = &self->row;
    names->size = 0;
    for (size_t i = 0; i < self->source->column_count && self->rows; i++) {
        const struct field *field = &self->fields[i];
        if (field->target && !field->was_given)
            buf_printf(names, "%s%s", names->size ? ", " : "", field->target->name);
    }
    if (names->size)
        store_notice(self->txn->store, "not in the file, and so not compared: %s",
                     buf_string(names));
    if (!self->rows)
        store_notice(self->txn->store, "the file has no rows of %s", self->table->name);
    if (self->left_out)
        store_notice(self->txn->store, "rows of forgotten keys are left out: %" PRIu64,
                     self->left_out);
}

static void read_files(struct diff_file *self, const char *path, const dw_reading *reading)
{
    dw_error *err = self->txn->err;
    bool found = false;
    input_list(&path, 1, &self->arena, &self->paths, err);
    for (; !failed(err) && self->origin.file < BUF_COUNT(&self->paths, char *); self->origin.file++)
        found |= read_file(self, BUF_ITEMS(&self->paths, const char *)[self->origin.file], reading);
    if (!found)
        err_set(err, DW_DATA, "%s does not have the table %s%s%s, which %s takes", path,
                self->source->from_database ? self->source->from_database : "",
                self->source->from_database ? "." : "", self->source->from_table,
                self->source->name);
    if (!failed(err))
        tell_what_is_left_out(self);
}

struct diff_file *diff_file_read(struct txn *txn, const struct relation *table, const char *path,
                                 const dw_reading *reading)
{
    dw_error *err = txn->err;
    struct diff_file *self = alloc(err, 1, sizeof *self);
    if (!self)
        return NULL;
    self->txn = txn;
    self->table = table;
    self->source = table->source;
    self->arena.err = self->values.err = self->paths.err = self->row.err = err;
    self->masker = txn->store->masker;
    self->rules = (struct value_rules){txn->schema->zone, &self->masker, reading->date_order,
                                       reading->decimal_comma, &self->values};
    self->forgotten = forgotten_keys(txn, self->source);
    self->sorter = sorter_new(txn->store->folder, err);
    self->fields = arena_alloc(&self->arena, self->source->column_count, sizeof *self->fields);
    self->cells = arena_alloc(&self->arena, table->layout.slots, sizeof *self->cells);
    for (size_t i = 0; i < table->column_count && !failed(err); i++) {
        const struct column *column = &table->columns[i];
        if (!column->lookup)
            self->fields[column->origin - self->source->columns].target = column;
        if (!column->lookup && column->type.mask == MASK_HMAC_SHA256)
            txn_check_secret(txn, false);
    }
    if (!failed(err))
        read_files(self, path, reading);
    key_clear(&self->key);
    if (!failed(err))
        return self;
    diff_file_free(self);
    return NULL;
}

void diff_file_free(struct diff_file *self)
{
    if (!self)
        return;
    sorter_free(self->sorter);
    arena_free(&self->arena);
    arena_free(&self->values);
    buf_free(&self->paths);
    buf_free(&self->row);
    free(self);
}

/* Under `"absent": "null"`, a row that leaves out one of the file's columns has NULL there. */
static void fill_with_nulls(struct diff_file *self, struct bytes *row)
{
    if (!row_decode(&self->table->layout, *row, self->cells))
        return; /* the comparison reports it */
    for (size_t i = 0; i < self->source->column_count; i++) {
        const struct field *field = &self->fields[i];
        if (field->was_given && self->cells[field->target->slot].state == CELL_ABSENT)
            self->cells[field->target->slot].state = CELL_NULL;
    }
    self->row.size = 0;
    row_encode(&self->table->layout, self->cells, &self->row);
    *row = buf_view(&self->row);
}

bool diff_file_next(void *file, struct bytes *key, struct bytes *row)
{
    struct diff_file *self = file;
    struct origin before = self->origin;
    struct bytes value;
    if (!sorter_next(self->sorter, key, &value))
        return false;
    memcpy(&self->origin, value.data, sizeof self->origin);
    *row = bytes_of(value.data + sizeof self->origin, value.size - sizeof self->origin);
    if (!bytes_equal(*key, key_view(&self->key))) {
        key_set(&self->key, *key);
        if (self->source->absent_is_null)
            fill_with_nulls(self, row);
        return true;
    }
    self->row.size = 0;
    relation_key_text(self->table, *key, &self->row);
    return err_set(self->txn->err, DW_DATA,
                   "%s line %" PRIu64 ": the key %s is doubled: it is also in %s line %" PRIu64,
                   path_of(self, self->origin), self->origin.line, buf_string(&self->row),
                   path_of(self, before), before.line);
}
