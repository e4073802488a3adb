/* A source's rows start from its tables as they stood on a *base day*, and the events of the later
 * days are folded over them. The base day is the last on which the tables are right, if between
 * them they have every column as the source had it. Else it is the last sealed day, or there is
 * none. */
#include "sync/standing.h"

#include <stdlib.h>

#include "event/live_record.h"
#include "event/partitions.h"
#include "table/fold.h"
#include "table/table.h"

/* One table of the source. */
struct base {
    struct table table;
    struct table_keys keys;
    bool has_key;
    struct key key;
    struct cell *cells;
};

struct standing {
    const struct txn *txn;
    const struct relation *relation;
    struct arena arena;
    struct cell *cells;
    struct kv_part *live_rows;
    struct kv_cursor *live_cursor;

    dw_day base_day;
    struct base *bases;
    size_t base_count;
    struct buf days; /* of struct source_day_reader */
    struct fold fold;
    struct key last; /* empty at first */
};

dw_day standing_sealed(const struct txn *txn, const struct relation *relation)
{
    dw_day sealed = state_get(txn, relation).sealed_through;
    SCHEMA_EACH (table, txn->schema) {
        bool is_own = table->source && strcmp(table->source->name, relation->name) == 0;
        dw_day own = is_own ? state_get(txn, table).sealed_through : DW_DAY_NONE;
        sealed = own > sealed ? own : sealed;
    }
    return sealed;
}

/* A table that keeps a value in place of a NULL does not show what the source had. */
static bool shows_source(const struct relation *table, const struct column *column)
{
    return !column->lookup && !table->keep_on_null;
}

static bool some_table_shows(const struct schema *schema, const struct relation *source,
                             const struct column *wanted)
{
    SCHEMA_EACH (table, schema) {
        for (size_t i = 0; table->source == source && i < table->column_count; i++) {
            if (table->columns[i].origin == wanted && shows_source(table, &table->columns[i]))
                return true;
        }
    }
    return false;
}

static dw_day find_base_day(const struct txn *txn, const struct relation *source)
{
    dw_day sealed = standing_sealed(txn, source);
    for (size_t i = 0; i < source->column_count; i++) {
        if (!some_table_shows(txn->schema, source, &source->columns[i]))
            return sealed;
    }
    dw_day right = DW_DAY_OPEN;
    SCHEMA_EACH (table, txn->schema) {
        if (table->source != source)
            continue;
        dw_day stale = state_stale_from(txn, table), day = state_get(txn, table).loaded_through;
        day = stale && stale <= day ? stale - 1 : day;
        right = day < right ? day : right;
    }
    return right > sealed ? right : sealed;
}

static void base_advance(struct base *base)
{
    struct bytes key;
    struct version room;
    const struct version *current = NULL;
    base->has_key = table_keys_next(&base->keys, &key, &room, &current);
    if (base->has_key)
        key_set(&base->key, key);
}

static void open_source(struct standing *self)
{
    const struct txn *txn = self->txn;
    self->base_day = find_base_day(txn, self->relation);
    self->bases = arena_alloc(&self->arena, txn->schema->relation_count, sizeof *self->bases);
    SCHEMA_EACH (table, txn->schema) {
        if (!self->bases || !self->base_day || table->source != self->relation)
            continue;
        struct base *base = &self->bases[self->base_count++];
        base->cells = arena_alloc(&self->arena, table->layout.slots, sizeof *base->cells);
        table_open(&base->table, txn, table);
        table_keys_start(&base->keys, &base->table, (struct bytes){0});
        base_advance(base);
    }
    for (dw_day day = self->base_day; (day = source_next_day(txn, self->relation, day + 1));) {
        struct source_day_reader *reader = buf_push(&self->days, sizeof *reader);
        if (reader)
            day_reader_open(reader, txn, self->relation, day);
    }
    fold_init(&self->fold, self->relation, txn->err);
}

struct standing *standing_open(const struct txn *txn, const struct relation *relation)
{
    struct standing *self = alloc(txn->err, 1, sizeof *self);
    if (!self)
        return NULL;
    *self = (struct standing){
        .txn = txn, .relation = relation, .arena.err = txn->err, .days.err = txn->err};
    self->cells = arena_alloc(&self->arena, relation->layout.slots, sizeof *self->cells);
    if (relation->kind == KIND_SOURCE) {
        open_source(self);
    } else {
        self->live_rows = kv_partition(txn->kv, relation->name, DW_DAY_OPEN);
        self->live_cursor = kv_cursor(self->live_rows);
    }
    if (!failed(txn->err))
        return self;
    standing_close(self);
    return NULL;
}

static struct source_day_reader *day_at(const struct standing *self, size_t index)
{
    return &BUF_ITEMS(&self->days, struct source_day_reader)[index];
}

void standing_close(struct standing *self)
{
    if (!self)
        return;
    for (size_t i = 0; i < BUF_COUNT(&self->days, struct source_day_reader); i++)
        day_reader_close(day_at(self, i));
    for (size_t i = 0; i < self->base_count; i++)
        table_keys_close(&self->bases[i].keys);
    if (self->live_cursor)
        kv_cursor_close(self->live_cursor);
    fold_free(&self->fold);
    buf_free(&self->days);
    arena_free(&self->arena);
    free(self);
}

/* ---- A key of a source ---- */

static struct bytes lesser(struct bytes least, struct bytes key)
{
    return !least.size || bytes_compare(key, least) < 0 ? key : least;
}

static bool next_key(struct standing *self)
{
    struct key room;
    struct bytes from =
        self->last.size ? key_after(key_view(&self->last), &room) : (struct bytes){0};
    struct bytes least = {0};
    for (size_t i = 0; i < self->base_count; i++) {
        if (self->bases[i].has_key)
            least = lesser(least, key_view(&self->bases[i].key));
    }
    for (size_t i = 0; i < BUF_COUNT(&self->days, struct source_day_reader); i++) {
        struct bytes found;
        if (day_reader_seek(day_at(self, i), from, &found))
            least = lesser(least, found);
    }
    key_set(&self->last, least);
    return least.size && !failed(self->txn->err);
}

/* Takes the key's cells from a table, and says whether that has it. */
static bool take_base(struct standing *self, struct base *base)
{
    const struct relation *table = base->table.relation;
    struct bytes key = key_view(&self->last);
    struct version version;
    if (!base->has_key || !bytes_equal(key, key_view(&base->key)))
        return false;
    base_advance(base);
    if (!table_as_stood(&base->table, key, self->base_day, &version))
        return false;
    if (!row_decode(&table->layout, version.row, base->cells))
        return kv_damaged(base->table.present, "a row does not fit the table's columns");
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        const struct cell *given = &base->cells[column->slot];
        if (column->lookup || (!shows_source(table, column) && given->state == CELL_VALUE &&
                               self->cells[column->origin->slot].state != CELL_ABSENT))
            continue;
        struct cell *cell = &self->cells[column->origin->slot];
        *cell = given->state == CELL_VALUE ? *given : (struct cell){.state = CELL_NULL};
    }
    return true;
}

static void set_all(struct standing *self, enum cell_state state)
{
    for (size_t slot = 0; slot < self->relation->layout.slots; slot++)
        self->cells[slot] = (struct cell){.state = (uint8_t)state};
}

/* Whether the key has a row. */
static bool fold_source_key(struct standing *self, struct standing_row *row)
{
    size_t in_bases = 0;
    set_all(self, CELL_ABSENT);
    for (size_t i = 0; i < self->base_count; i++)
        in_bases += take_base(self, &self->bases[i]);
    bool exists = in_bases > 0;
    row->in_all = in_bases == self->base_count;
    for (size_t i = 0; i < BUF_COUNT(&self->days, struct source_day_reader); i++) {
        if (!fold_key(&self->fold, day_at(self, i), key_view(&self->last), END_OF_TIME))
            continue;
        if (!exists || self->fold.restarted)
            set_all(self, CELL_NULL);
        exists = !self->fold.deleted;
        row->in_all = true;
        const struct cell *folded = exists ? fold_cells(&self->fold) : NULL;
        if (folded)
            row_overlay(&self->relation->layout, self->cells, folded);
    }
    return exists;
}

static bool next_live_row(struct standing *self, struct standing_row *row)
{
    struct kv_entry entry;
    if (!kv_next(self->live_cursor, &entry))
        return false;
    if (!row_decode(&self->relation->layout, live_row(entry.value), self->cells))
        return kv_damaged(self->live_rows, "a row does not fit the table's columns");
    for (size_t slot = 0; slot < self->relation->layout.slots; slot++) {
        if (self->cells[slot].state == CELL_ABSENT)
            self->cells[slot].state = CELL_NULL;
    }
    key_set(&row->key, entry.key);
    row->in_all = true;
    return true;
}

bool standing_next(struct standing *self, struct standing_row *row)
{
    row->cells = self->cells;
    if (self->live_cursor)
        return next_live_row(self, row);
    while (next_key(self)) {
        if (fold_source_key(self, row)) {
            key_set(&row->key, key_view(&self->last));
            return !failed(self->txn->err);
        }
    }
    return false;
}
