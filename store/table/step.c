#include "table/step.h"

#include <assert.h>
#include <stdlib.h>

#include "table/lookup_index.h"
#include "table/stored.h"

static bool look_in_store(struct stepper *self, struct looked_up *in, dw_day day,
                          struct version *row)
{
    (void)self;
    return table_as_stood(&in->table, key_view(&in->key), day, row);
}

/* Whether a row needs nothing but its source's columns: no lookup, and no choice of partition. */
static bool is_plain(const struct relation *table)
{
    return !table->lookup_count && !table_kind(table)->partition_of;
}

static bool mirrors_source(const struct relation *table)
{
    bool mirrors = is_plain(table) && table->layout.slots == table->column_count &&
                   table->source->layout.slots == table->column_count;
    for (size_t i = 0; i < table->column_count && mirrors; i++)
        mirrors =
            table->columns[i].slot == table->columns[i].origin->slot && !table->columns[i].since;
    return mirrors;
}

bool stepper_init(struct stepper *self, struct table *table)
{
    const struct relation *relation = table->relation;
    dw_error *err = table->txn->err;
    assert(relation->source);
    *self = (struct stepper){
        .table = table, .look = look_in_store, .rows = {{.err = err}, {.err = err}}};
    self->mirrors = mirrors_source(relation);
    fold_init(&self->fold, relation->source, err);
    self->cells = alloc(err, 2 * relation->layout.slots, sizeof *self->cells);
    self->lookups = alloc(err, relation->lookup_count, sizeof *self->lookups);
    if (!self->cells || !self->lookups)
        return false;
    self->old_cells = self->cells + relation->layout.slots;
    for (size_t i = 0; i < relation->lookup_count; i++) {
        struct looked_up *in = &self->lookups[i];
        table_open(&in->table, table->txn, relation->lookups[i].table);
        in->cells = alloc(err, in->table.relation->layout.slots, sizeof *in->cells);
        in->room.err = err;
    }
    return !failed(err);
}

void stepper_free(struct stepper *self)
{
    for (size_t i = 0; self->lookups && i < self->table->relation->lookup_count; i++) {
        free(self->lookups[i].cells);
        buf_free(&self->lookups[i].room);
    }
    free(self->lookups);
    free(self->cells);
    fold_free(&self->fold);
    buf_free(&self->rows[0]);
    buf_free(&self->rows[1]);
}

/* Decodes a row into `cells`; its key's columns too, unless `room` is NULL. */
static bool decode(struct table *table, struct bytes key, struct bytes row, struct cell *cells,
                   struct key_room *room)
{
    return (row_decode(&table->relation->layout, row, cells) &&
            (!room || relation_key_cells(table->relation, key, cells, room))) ||
           kv_damaged(table->present, "a row does not fit the table's columns");
}

static void merge_cell(const struct relation *relation, struct cell *cell, const struct cell *given)
{
    if (given->state == CELL_VALUE || (given->state == CELL_NULL && !relation->keep_on_null))
        *cell = *given;
}

static void merge_source(struct stepper *self, dw_day day, const struct cell *folded, bool has_old)
{
    const struct relation *relation = self->table->relation;
    bool inherits = has_old && !(folded && self->fold.restarted);
    for (size_t i = 0; i < relation->column_count; i++) {
        const struct column *column = &relation->columns[i];
        struct cell *cell = &self->cells[column->slot];
        *cell = inherits ? self->old_cells[column->slot] : (struct cell){0};
        if (folded && !column->lookup && day >= column->since)
            merge_cell(relation, cell, &folded[column->origin->slot]);
    }
}

/* Whether an earlier lookup has just changed the key that this one asks for. */
static bool asks_anew(const struct stepper *self, const struct lookup *lookup)
{
    for (size_t k = 0; k < lookup->table->key_count; k++) {
        size_t slot = lookup->on[k]->slot;
        if (!lookup->on[k]->in_key && !cell_equal(&self->cells[slot], &self->old_cells[slot]))
            return true;
    }
    return false;
}

/* Returns whether the looked-up table had a row. */
static bool merge_lookup(struct stepper *self, size_t index, dw_day day)
{
    const struct relation *relation = self->table->relation;
    const struct lookup *lookup = &relation->lookups[index];
    struct looked_up *in = &self->lookups[index];
    struct version row;
    if (!lookup_key(lookup, self->cells, &in->key) || !self->look(self, in, day, &row) ||
        !decode(&in->table, key_view(&in->key), row.row, in->cells, &in->key_room))
        return false;
    for (size_t i = 0; i < relation->column_count; i++) {
        const struct column *column = &relation->columns[i];
        if (column->lookup != lookup)
            continue;
        struct cell given = in->cells[column->origin->slot];
        if (given.state == CELL_ABSENT)
            given.state = CELL_NULL; /* as the looked-up table shows it */
        merge_cell(relation, &self->cells[column->slot], &given);
    }
    return true;
}

/* Returns a bit for each lookup that misses. On a day with no events, only those that had missed
 * are made again, and those whose key one of them fills in. */
static uint32_t merge_lookups(struct stepper *self, dw_day day, bool folded, uint32_t missed)
{
    const struct relation *relation = self->table->relation;
    for (size_t i = 0; i < relation->lookup_count; i++) {
        uint32_t bit = UINT32_C(1) << i;
        if (!folded && !(missed & bit) && !asks_anew(self, &relation->lookups[i]))
            continue;
        bool hit = merge_lookup(self, i, day);
        missed = hit ? missed & ~bit : missed | bit;
        self->table->tallies[TALLY_MISSED] += folded && !hit;
    }
    return missed;
}

enum difference { DIFFERS_NOT, DIFFERS_UNTRACKED, DIFFERS_TRACKED };

static enum difference compare_rows(const struct stepper *self)
{
    const struct relation *relation = self->table->relation;
    enum difference difference = DIFFERS_NOT;
    for (size_t i = 0; i < relation->column_count; i++) {
        const struct column *column = &relation->columns[i];
        if (column->in_key ||
            cell_equal(&self->cells[column->slot], &self->old_cells[column->slot]))
            continue;
        if (column->tracked)
            return DIFFERS_TRACKED;
        difference = DIFFERS_UNTRACKED;
    }
    return difference;
}

bool step_take(struct stepper *self, struct bytes key, dw_day day, bool folded,
               const struct version *current, struct version *room, const struct version **next)
{
    const struct relation *relation = self->table->relation;
    *next = NULL;
    if (folded && self->fold.deleted)
        return current != NULL; /* a change only if there was a row to delete */
    if (!folded && !(current && current->missed))
        return false; /* no event, and no lookup to try again */
    if (!current && self->mirrors && self->fold.row_count == 1) {
        /* There is nothing to merge with: the event's row is the table's. */
        *room = (struct version){.start = day, .dt = DW_DAY_OPEN, .row = self->fold.rows->row};
        *next = room;
        return true;
    }
    const struct cell *given = folded ? fold_cells(&self->fold) : NULL;
    if ((folded && !given) ||
        (current && !decode(self->table, key, current->row, self->old_cells, NULL)))
        return false;

    struct version row = {.start = day, .dt = DW_DAY_OPEN};
    merge_source(self, day, given, current != NULL);
    const struct table_kind *kind = self->table->kind;
    if (relation->lookup_count || kind->partition_of) {
        if (!relation_key_cells(relation, key, self->cells, &self->key_room))
            return kv_damaged(self->table->present, "a key does not fit the table's columns");
        row.missed = merge_lookups(self, day, folded, current ? current->missed : 0);
        row.dt = kind->partition_of ? kind->partition_of(relation, self->cells) : DW_DAY_OPEN;
    }
    enum difference difference = current ? compare_rows(self) : DIFFERS_TRACKED;
    if (difference == DIFFERS_NOT && row.missed == current->missed && row.dt == current->dt)
        return false;
    if (difference == DIFFERS_UNTRACKED)
        row.start = current->start;

    struct buf *out = &self->rows[self->last_row ^= 1];
    out->size = 0;
    row_encode(&relation->layout, self->cells, out);
    row.row = buf_view(out);
    *room = row;
    *next = room;
    return !failed(out->err);
}

void step_keep(struct stepper *self, struct bytes key, dw_day day, const struct version *current)
{
    struct table *table = self->table;
    if (!current || !table->relation->lookup_count)
        return;
    /* Copied, and decoded anew: the step's own cells point into pages that a write may move. */
    struct version row = *current;
    version_keep(table, &row);
    if (decode(table, key, row.row, self->old_cells, &self->key_room))
        lookup_index_note(table, key, self->old_cells, row.missed, day);
}

void step_write(struct stepper *self, struct bytes key, dw_day day, const struct version *current,
                const struct version *next)
{
    table_write(self->table, key, day, current, next);
    step_keep(self, key, day, next);
}
