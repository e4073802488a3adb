/* A result's values are printed and then parsed by their columns' types, so they convert exactly as
 * they would if they were ingested. */
#include "load/compute.h"

#include <inttypes.h>
#include <math.h>
#include <sqlite3.h>
#include <stdlib.h>

#include "query/sql/resolve.h"

struct slot_room {
    struct room printed, parsed;
};

struct converter {
    const struct relation *table;
    struct value_rules rules;
    struct arena arena;
    size_t places[DW_COLUMNS_MAX]; /* of each of the table's columns in the result */
    struct cell *cells;
    struct slot_room *rooms;
    struct buf row;
};

static struct json input_of(const dw_value *value, const struct type *type, struct room *room)
{
    dw_value plain = *value;
    if (value->type == DW_BOOL && type->id != DW_TEXT)
        plain.type = DW_INT;
    bool number = plain.type == DW_INT || plain.type == DW_FLOAT || plain.type == DW_DECIMAL;
    /* 1.5 * 0.15 is 0.22499999999999998 as a float. Its 15 sure digits round to the right cent. */
    if (plain.type == DW_FLOAT && type->id == DW_DECIMAL && fabs(plain.real) < 1e12) {
        sqlite3_snprintf(sizeof room->bytes, (char *)room->bytes, "%.15g", plain.real);
        return (struct json){
            .text = bytes_text((char *)room->bytes), .span = 1, .type = JSON_NUMBER};
    }
    return (struct json){.text = value_text(&plain, room),
                         .span = 1,
                         .type = plain.type == DW_NULL ? JSON_NULL
                                 : number              ? JSON_NUMBER
                                                       : JSON_STRING};
}

static bool convert_cells(struct converter *self, const dw_value *values, dw_error *err)
{
    for (size_t i = 0; i < self->table->column_count; i++) {
        const struct column *column = &self->table->columns[i];
        struct slot_room *room = &self->rooms[column->slot];
        struct cell *cell = &self->cells[column->slot];
        struct json input = input_of(&values[self->places[i]], &column->type, &room->printed);
        if (value_parse(&column->type, &input, &self->rules, cell, &room->parsed, err) &&
            column->in_key && cell->state != CELL_VALUE)
            err_set(err, DW_DATA, "a key cannot be NULL");
        if (failed(err)) {
            err_wrap(err, "column %s", column->name);
            return false;
        }
    }
    return true;
}

static void convert_row(struct converter *self, const dw_value *values, struct day_result *result)
{
    dw_error *err = self->row.err;
    struct key key;
    key_clear(&key);
    convert_cells(self, values, err);
    for (size_t i = 0; i < self->table->key_count && !failed(err); i++) {
        const struct column *column = self->table->key[i];
        if (!key_add(&key, &column->type, &self->cells[column->slot]))
            err_set(err, DW_DATA, "the key is over the limit of %d bytes", DW_KEY_BYTES_MAX);
    }
    if (failed(err))
        return;
    self->row.size = 0;
    row_encode(&self->table->layout, self->cells, &self->row);
    day_result_add(result, key_view(&key), buf_view(&self->row));
    arena_free(&self->arena);
}

static void convert_rows(struct converter *self, struct statement *statement,
                         struct day_result *result)
{
    dw_error *err = self->row.err;
    for (uint64_t number = 1; !failed(err); number++) {
        bool found = statement_next(statement);
        if (found)
            convert_row(self, statement->values, result);
        if (err->code == DW_USAGE || err->code == DW_DATA)
            err_wrap(err, "row %" PRIu64, number);
        if (!found)
            return;
    }
}

void compute_day(struct table *table, dw_day day, struct day_result *result)
{
    struct txn txn = *table->txn;
    const struct relation *relation = table->relation;
    struct converter self = {.table = relation, .arena.err = txn.err, .row.err = txn.err};
    self.rules = (struct value_rules){.zone = txn.schema->zone, .arena = &self.arena};
    self.cells = alloc(txn.err, relation->layout.slots, sizeof *self.cells);
    self.rooms = alloc(txn.err, relation->layout.slots, sizeof *self.rooms);
    struct statement_options options = {
        .sql = relation->sql, .as_of = day, .table = relation, .reads = &result->reads};
    struct statement *statement = failed(txn.err) ? NULL : statement_open(&txn, &options);
    if (statement && resolve_columns(relation, statement, self.places, txn.err))
        convert_rows(&self, statement, result);
    statement_close(statement);
    free(self.cells);
    free(self.rooms);
    arena_free(&self.arena);
    buf_free(&self.row);
    if (txn.err->code == DW_USAGE)
        txn.err->code = DW_DATA;
}
