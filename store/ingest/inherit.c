#include "ingest/inherit.h"

#include "catalog/widening.h"
#include "event/live_record.h"
#include "event/partitions.h"
#include "ingest/ingest.h"
#include "table/fold.h"
#include "table/table.h"

void heritage_free(struct heritage *self)
{
    buf_free(&self->old_keys);
    buf_free(&self->live_rows);
    buf_free(&self->changes);
}

void inherit_note_delete(dw_ingest *ingest, const struct encoded *item, uint64_t identity,
                         struct bytes notes)
{
    struct heritage *self = &ingest->heritage;
    self->generation = ingest->schema->generation;
    self->table = item->table;
    self->position = item->event.position;
    self->identity = identity;
    self->old_keys.size = self->live_rows.size = 0;
    buf_bytes(&self->old_keys, notes);
}

void inherit_keep_row(struct heritage *self, size_t relation, const struct record *deletion,
                      struct bytes row)
{
    if (deletion->identity == self->identity)
        change_add(&self->live_rows, &(struct change){relation, OP_DELETE, deletion->key, row});
}

/* One new row while it is being filled in. */
struct heir {
    dw_ingest *ingest;
    const struct txn *txn;
    const struct record *event;
    dw_day day;
    struct arena arena; /* for all that is below; nothing is written to the store meanwhile */

    const struct relation *relation;
    struct key old_key;
    struct cell *cells;
    bool found; /* the old key had a row */
};

/* ---- The old key's row ---- */

static void take_cell(struct cell *cell, const struct cell *old)
{
    if (cell->state == CELL_ABSENT)
        *cell = *old;
}

static bool is_whole(const struct heir *heir)
{
    for (size_t i = 0; i < heir->relation->column_count; i++)
        if (heir->cells[heir->relation->columns[i].slot].state == CELL_ABSENT)
            return false;
    return true;
}

static void take_row(struct heir *heir, const struct cell *old)
{
    heir->found |= old != NULL;
    for (size_t slot = 0; old && slot < heir->relation->layout.slots; slot++)
        take_cell(&heir->cells[slot], &old[slot]);
}

static struct cell *decode(struct heir *heir, const struct relation *relation, struct bytes row)
{
    struct cell *cells = arena_alloc(&heir->arena, relation->layout.slots, sizeof *cells);
    if (!cells || row_decode(&relation->layout, row, cells))
        return cells;
    kv_damaged(kv_partition(heir->txn->kv, relation->name, DW_DAY_OPEN),
               "a row does not fit its columns");
    return NULL;
}

static void take_from_live_table(struct heir *heir, size_t index)
{
    struct unpack in = unpack_of(buf_view(&heir->ingest->heritage.live_rows));
    struct change kept = {0};
    while (change_take(&in, &kept) &&
           !(kept.relation == index && bytes_equal(kept.key, key_view(&heir->old_key))))
        kept.row.size = 0;
    struct kv_part *rows = kv_partition(heir->txn->kv, heir->relation->name, DW_DAY_OPEN);
    if (kv_get(rows, key_view(&heir->old_key), &kept.row))
        kept.row = live_row(kept.row);
    if (kept.row.size)
        take_row(heir, decode(heir, heir->relation, kept.row));
}

/* Goes back day by day. Returns whether earlier days than those stored may have more to give. */
static bool take_from_events(struct heir *heir)
{
    const struct txn *txn = heir->txn;
    struct buf days = {.err = txn->err};
    struct fold fold;
    bool more = fold_init(&fold, heir->relation, txn->err);
    fold.before = heir->event;
    dw_day last = last_day_to_follow(heir->event, heir->day, &heir->ingest->readings);
    for (dw_day day = DW_DAY_NONE;
         (day = source_next_day(txn, heir->relation, day + 1)) && day <= last;)
        buf_add(&days, &day, sizeof day);
    for (size_t i = BUF_COUNT(&days, dw_day); more && i-- > 0;) {
        struct source_day_reader reader;
        day_reader_open(&reader, txn, heir->relation, BUF_ITEMS(&days, dw_day)[i]);
        if (fold_key(&fold, &reader, key_view(&heir->old_key), END_OF_TIME)) {
            take_row(heir, fold.deleted ? NULL : fold_cells(&fold));
            more = !fold.restarted && !is_whole(heir);
        }
        day_reader_close(&reader);
    }
    fold_free(&fold);
    buf_free(&days);
    return more;
}

/* What sealed days held is left only in the source's tables. */
static void take_from_sealed_table(struct heir *heir, const struct relation *relation)
{
    dw_day sealed = state_get(heir->txn, relation).sealed_through;
    struct table table;
    struct version version;
    if (sealed == DW_DAY_NONE)
        return;
    table_open(&table, heir->txn, relation);
    const struct cell *cells = table_as_stood(&table, key_view(&heir->old_key), sealed, &version)
                                   ? decode(heir, relation, version.row)
                                   : NULL;
    heir->found |= cells != NULL;
    for (size_t i = 0; cells && i < relation->column_count; i++) {
        const struct column *column = &relation->columns[i];
        if (!column->lookup)
            take_cell(&heir->cells[column->origin->slot], &cells[column->slot]);
    }
}

static void take_from_source(struct heir *heir)
{
    if (!take_from_events(heir))
        return;
    SCHEMA_EACH (table, heir->txn->schema)
        if (table->source == heir->relation)
            take_from_sealed_table(heir, table);
}

/* ---- The old key ---- */

/* An input may have been cut between the two halves, and the delete stored by an earlier ingest. */
static bool find_stored_delete(struct heir *heir)
{
    const struct place *place = &heir->event->place;
    struct kv_part *part = kv_partition(heir->txn->kv, heir->relation->name, heir->day);
    struct kv_cursor *cursor = kv_cursor(part);
    struct record other;
    size_t count = 0;
    for (struct kv_entry entry; kv_next(cursor, &entry) && record_decode(part, &entry, &other);) {
        if (other.op == OP_DELETE && other.stated == heir->event->stated &&
            place_shares_position(place, &other.place)) {
            key_set(&heir->old_key, other.key);
            count++;
        }
    }
    kv_cursor_close(cursor);
    return count == 1;
}

static bool pairs_with_last_delete(const dw_ingest *ingest, const struct encoded *item)
{
    const struct heritage *self = &ingest->heritage;
    return self->generation == ingest->schema->generation && self->table == item->table &&
           position_compare(&self->position, &item->event.position) == 0;
}

/* Whether stored rows have come to hold other types than the batch was encoded with. */
static bool is_widened(dw_ingest *ingest, size_t index, const struct relation *now)
{
    struct widening widening;
    bool widened = widening_init(&widening, &ingest->schema->relations[index], now, &ingest->err);
    widening_free(&widening);
    return widened;
}

/* Appends the change, filled in as far as can be. `old_keys` are notes. */
static bool add_filled(struct heir *heir, struct change *change, struct bytes old_keys)
{
    dw_ingest *ingest = heir->ingest;
    struct note note;
    heir->found = false;
    heir->relation = batch_relation(ingest, change->relation);
    if (heir->relation && is_widened(ingest, change->relation, heir->relation))
        return err_store(&ingest->err, DW_CAUSE_BUSY,
                         "%s was widened meanwhile: run the ingest again", heir->relation->name);
    heir->cells = heir->relation ? decode(heir, heir->relation, change->row) : NULL;
    if (!heir->cells || is_whole(heir)) {
        change_add(&ingest->heritage.changes, change);
        return true;
    }
    bool is_source = heir->relation->kind == KIND_SOURCE;
    bool has_key = note_find(old_keys, NOTE_OLD_KEY, change->relation, &note);
    if (has_key)
        key_set(&heir->old_key, note.name);
    if (is_source && (has_key || find_stored_delete(heir)))
        take_from_source(heir);
    else if (has_key)
        take_from_live_table(heir, change->relation);
    ingest->scratch.size = 0;
    row_encode(&heir->relation->layout, heir->cells, &ingest->scratch);
    change->row = buf_view(&ingest->scratch);
    change_add(&ingest->heritage.changes, change);
    return heir->found;
}

bool inherit(dw_ingest *ingest, const struct encoded *item, const struct record *header, dw_day day,
             struct bytes notes, struct bytes *changes)
{
    struct heritage *self = &ingest->heritage;
    if (item->event.op == OP_INSERT && pairs_with_last_delete(ingest, item))
        notes = buf_view(&self->old_keys);
    else if (item->event.op == OP_INSERT && self->has_begun)
        return false;
    batch_write(ingest);
    struct heir heir = {.ingest = ingest,
                        .txn = &ingest->txn,
                        .event = header,
                        .day = day,
                        .arena.err = &ingest->err};
    bool found = true;
    struct change change;
    self->changes.size = 0;
    for (struct unpack in = unpack_of(*changes);
         !failed(&ingest->err) && change_take(&in, &change);) {
        if (change.op == OP_INSERT)
            found &= add_filled(&heir, &change, notes);
        else
            change_add(&self->changes, &change);
    }
    arena_free(&heir.arena);
    *changes = buf_view(&self->changes);
    return found;
}
