/* Walks a reading's entries and the store's rows side by side, taker by taker and key by key.
 *
 * 1. Afterwards each key stands as the snapshot has it, but for one whose row was rejected, and one
 *    that is gone from a taker that ignores deletes or that another upstream feeds too.
 * 2. A key that already stands so gets no event.
 * 3. In a history, a key starts as the before-image of its first change, or as its snapshot row if
 *    it has none. Its changes follow, and 1 is then checked like any other key's. */
#include <inttypes.h>
#include <stdlib.h>

#include "catalog/forgotten.h"
#include "sync/reading.h"
#include "sync/standing.h"

enum { PROGRESS_KEYS = 1 << 16 };

struct merge {
    dw_sync *sync;
    bool has_entry; /* the sorter's next one */
    struct bytes entry_key, entry_value;
    uint64_t keys;

    /* The taker at hand. */
    size_t index;
    const struct taker *taker;
    const struct relation *relation;
    struct kv_part *forgotten;
    struct standing *standing;
    bool has_stored;
    struct standing_row stored;
    struct cell *cells, *past_cells;
    uint64_t doubled; /* rows whose key another row has too */

    /* The key at hand. */
    struct key key;
    struct buf row;  /* a copy of its ENTRY_ROW or ENTRY_REJECTED; empty if it has none */
    struct buf past; /* its row after its last change */
    bool has_past, has_changed;
    struct buf change;
};

static void emit(struct merge *self, struct bytes key, const struct entry *entry)
{
    self->change.size = 0;
    change_add(&self->change, &(struct change){self->index, entry->op, key, entry->row});
    struct sync_item item = {.verdict = VERDICT_TAKEN,
                             .op = entry->op,
                             .changes = buf_view(&self->change),
                             .notes = entry->notes,
                             .label = entry->label};
    if (!failed(self->sync->err))
        sync_emit(self->sync, &item, entry->time);
}

/* ---- One key ---- */

static bool differs(const struct column *column, const struct cell *stored, const struct cell *read)
{
    return !column->in_key && stored[column->slot].state != CELL_ABSENT &&
           !cell_equal(&stored[column->slot], &read[column->slot]);
}

static void list_difference(struct merge *self, struct bytes key, const struct cell *stored,
                            const struct cell *read)
{
    const struct relation *relation = self->relation;
    struct difference difference = {self->index, self->taker->table, key,
                                    .change = !stored ? "added"
                                              : !read ? "removed"
                                                      : "changed"};
    if (!stored || !read)
        differences_add(self->sync->reading->differences, &difference);
    for (size_t i = 0; stored && read && i < relation->column_count; i++) {
        difference.column = &relation->columns[i];
        difference.old = &stored[difference.column->slot];
        difference.new = &read[difference.column->slot];
        if (differs(difference.column, stored, read))
            differences_add(self->sync->reading->differences, &difference);
    }
}

/* `stored` is NULL if the store has no row, and `row` if the snapshot has none. */
static void settle(struct merge *self, struct bytes key, const struct cell *stored, bool in_all,
                   const struct entry *row)
{
    const struct reading *reading = self->sync->reading;
    const struct relation *relation = self->relation;
    if (row ? row->kind == ENTRY_REJECTED
            : !stored || !relation->apply_deletes || self->taker->is_shared)
        return;
    bool same = row && stored && in_all;
    if (row && stored && !row_decode(&relation->layout, row->row, self->cells))
        err_store(self->sync->err, DW_CAUSE_BUSY, "%s was replaced meanwhile", relation->name);
    for (size_t i = 0; same && i < relation->column_count; i++)
        same = !differs(&relation->columns[i], stored, self->cells);
    if (same || failed(self->sync->err) || forgotten_has(self->forgotten, key)) {
        self->sync->ingest->run.tallies[TALLY_DUPLICATE] +=
            same && reading->mode != DW_READ_COMPARE;
    } else if (reading->mode != DW_READ_COMPARE) {
        struct entry event = row ? *row : (struct entry){0};
        event.op = !row ? OP_DELETE : stored ? OP_UPDATE : OP_INSERT;
        event.time = reading->time;
        emit(self, key, &event);
    } else if (self->taker->is_listed) {
        list_difference(self, key, in_all ? stored : NULL, row ? self->cells : NULL);
    }
}

static void take_past(struct merge *self, struct entry entry)
{
    if (entry.transaction < self->taker->since || (entry.kind == ENTRY_BEFORE && self->has_changed))
        return;
    if (entry.kind == ENTRY_BEFORE)
        entry.time = self->taker->began;
    emit(self, key_view(&self->key), &entry);
    self->has_changed = true;
    self->has_past = entry.op != OP_DELETE;
    self->past.size = 0;
    buf_bytes(&self->past, entry.row);
}

static bool entry_is_takers(const struct merge *self)
{
    return self->has_entry && get_fixed(self->entry_key.data, TAKER_BYTES) == self->index;
}

static struct bytes entry_row_key(const struct merge *self)
{
    return bytes_of(self->entry_key.data + TAKER_BYTES, self->entry_key.size - TAKER_BYTES);
}

static void next_entry(struct merge *self)
{
    self->has_entry =
        sorter_next(self->sync->reading->sorter, &self->entry_key, &self->entry_value);
}

static void note_doubled(struct merge *self)
{
    const struct reading *reading = self->sync->reading;
    self->doubled++;
    if (reading->mode == DW_READ_COMPARE && self->taker->is_listed)
        differences_add(reading->differences,
                        &(struct difference){self->index, self->taker->table, key_view(&self->key),
                                             .change = "doubled"});
}

/* Takes all entries of the next key. */
static void gather_key(struct merge *self)
{
    key_set(&self->key, entry_row_key(self));
    self->row.size = 0;
    self->has_past = self->has_changed = false;
    for (; entry_is_takers(self) && bytes_equal(entry_row_key(self), key_view(&self->key));
         next_entry(self)) {
        struct entry entry = entry_of(self->entry_value);
        if (entry.kind == ENTRY_BEFORE || entry.kind == ENTRY_CHANGE) {
            take_past(self, entry);
        } else {
            if (self->row.size && self->relation->kind == KIND_SOURCE)
                note_doubled(self);
            self->row.size = 0;
            buf_bytes(&self->row, self->entry_value);
        }
    }
}

static void merge_key(struct merge *self)
{
    gather_key(self);
    struct bytes key = key_view(&self->key);
    struct entry row = entry_of(buf_view(&self->row));
    const struct entry *read = self->row.size ? &row : NULL;
    if (self->has_stored && bytes_equal(key, key_view(&self->stored.key))) {
        settle(self, key, self->stored.cells, self->stored.in_all, read);
        self->has_stored = standing_next(self->standing, &self->stored);
    } else if (self->has_past &&
               row_decode(&self->relation->layout, buf_view(&self->past), self->past_cells)) {
        bool is_same = read && bytes_equal(row.row, buf_view(&self->past));
        if (!is_same)
            settle(self, key, self->past_cells, true, read);
    } else if (read && row.kind == ENTRY_ROW && !self->has_changed &&
               taker_gets_past(self->sync, self->index)) {
        row.time = self->taker->began;
        emit(self, key, &row);
    } else {
        settle(self, key, NULL, true, read);
    }
}

/* ---- One taker ---- */

static void merge_rows(struct merge *self)
{
    dw_sync *sync = self->sync;
    self->has_stored = standing_next(self->standing, &self->stored);
    while ((self->has_stored || entry_is_takers(self)) && !failed(sync->err)) {
        struct bytes stored_key = key_view(&self->stored.key);
        if (self->has_stored &&
            (!entry_is_takers(self) || bytes_compare(stored_key, entry_row_key(self)) < 0)) {
            settle(self, stored_key, self->stored.cells, true, NULL);
            self->has_stored = standing_next(self->standing, &self->stored);
        } else {
            merge_key(self);
        }
        if (++self->keys % PROGRESS_KEYS == 0 && !store_cancelled(sync->ingest->store, sync->err))
            store_progress(sync->ingest->store, "compare", "rows", self->keys, 0);
    }
}

static void merge_taker(struct merge *self)
{
    dw_ingest *ingest = self->sync->ingest;
    self->relation = batch_relation(ingest, self->index);
    if (self->relation) {
        size_t slots = self->relation->layout.slots;
        self->forgotten = forgotten_keys(&ingest->txn, self->relation);
        self->standing = standing_open(&ingest->txn, self->relation);
        self->cells = alloc(&ingest->err, 2 * slots, sizeof *self->cells);
        self->past_cells = self->cells ? self->cells + slots : NULL;
        if (self->taker->is_shared && self->relation->apply_deletes)
            store_notice(ingest->store,
                         "%s has rows of another upstream too, so reading %s deletes none",
                         self->relation->name, self->taker->label);
        self->doubled = 0;
        if (!failed(&ingest->err))
            merge_rows(self);
        if (self->doubled)
            store_notice(ingest->store,
                         "the key of %s does not tell the rows of %s apart, so it lacks %" PRIu64
                         " of them",
                         self->relation->name, self->taker->label, self->doubled);
        standing_close(self->standing);
        free(self->cells);
    }
    while (entry_is_takers(self))
        next_entry(self);
}

void reading_merge(dw_sync *sync)
{
    struct merge self = {
        .sync = sync, .row.err = sync->err, .past.err = sync->err, .change.err = sync->err};
    next_entry(&self);
    for (; self.index < sync->ingest->schema->relation_count && !failed(sync->err); self.index++) {
        self.taker = &sync->reading->takers[self.index];
        if (self.taker->table)
            merge_taker(&self);
    }
    buf_free(&self.row);
    buf_free(&self.past);
    buf_free(&self.change);
}
