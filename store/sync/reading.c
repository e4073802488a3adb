/* Gathers a reading's rows, and a history's changes. reading.h has the entries.
 *
 * `#read/<taker>` says which tables have been read into the taker, with which of its columns:
 *
 *   key:    the upstream's name, a NUL, a hash of the table's (8 bytes)
 *   value:  a hash of what the taker asked of the table (8 bytes) */
#include "sync/reading.h"

#include <assert.h>
#include <stdlib.h>

#include "base/hash.h"
#include "catalog/sides.h"
#include "sync/standing.h"

/* ---- Receipts ---- */

static void put_receipt_key(struct buf *out, const dw_sync_table *table)
{
    buf_add(out, table->sync->name, strlen(table->sync->name) + 1);
    buf_fixed(out, hash_bytes(bytes_text(table->label), 0), 8);
}

static uint64_t hash_demand(const dw_sync_table *table, const struct relation *taker)
{
    uint64_t hash = (uint64_t)table->has_routes << 1 | taker->apply_deletes;
    for (size_t i = 0; i < taker->column_count; i++) {
        const struct column *column = &taker->columns[i];
        hash += hash_bytes(bytes_text(column->from), column->slot << 8 | column->type.id);
    }
    return hash;
}

dw_status dw_sync_unread(dw_sync_table *table, bool *unread, dw_error *err)
{
    dw_sync *self = table->sync;
    struct txn txn;
    *unread = false;
    sync_table_update(table);
    self->entry.size = 0;
    put_receipt_key(&self->entry, table);
    if (failed(self->err) || !txn_read(&txn, self->ingest->store, NULL, NULL, self->err))
        return sync_result(self, err);
    TAKER_EACH (index, table) {
        const struct relation *taker = &self->ingest->schema->relations[*index];
        struct bytes value;
        *unread |=
            !kv_get(kv_side(txn.kv, SIDE_READ, taker->name), buf_view(&self->entry), &value) ||
            value.size != 8 || get_fixed(value.data, 8) != hash_demand(table, taker);
    }
    txn_abort(&txn);
    return sync_result(self, err);
}

static void write_receipts(dw_sync *self)
{
    struct unpack in = unpack_of(buf_view(&self->reading->receipts));
    while (in.left && !failed(self->err)) {
        const struct relation *taker = batch_relation(self->ingest, take_varint(&in));
        struct bytes key = take_counted(&in), demand = take_bytes(&in, 8);
        if (taker)
            kv_put(kv_side(self->ingest->txn.kv, SIDE_READ, taker->name), key, demand);
    }
}

/* ---- Beginning ---- */

void reading_free(dw_sync *sync)
{
    struct reading *self = sync->reading;
    if (!self)
        return;
    differences_free(self->differences);
    sorter_free(self->sorter);
    buf_free(&self->receipts);
    arena_free(&self->arena);
    free(self);
    sync->reading = NULL;
}

bool reading_is_history(const dw_sync *sync)
{
    return sync->reading && sync->reading->mode == DW_READ_HISTORY;
}

dw_status dw_sync_read_begin(dw_sync *sync, dw_reading_mode mode, dw_instant time, dw_error *err)
{
    dw_ingest *ingest = sync->ingest;
    if (!failed(sync->err) && (sync->reading || sync->held.count || ingest->batch_events))
        err_set(sync->err, DW_USAGE, "a reading begins right after a save");
    struct reading *self = failed(sync->err) ? NULL : alloc(sync->err, 1, sizeof *self);
    if (!self)
        return sync_result(sync, err);
    sync->reading = self;
    *self = (struct reading){.mode = mode, .stated = time};
    self->arena.err = self->receipts.err = sync->err;
    self->takers =
        arena_alloc(&self->arena, ingest->schema->relation_count + 1, sizeof(struct taker));
    self->sorter = sorter_new(ingest->store->folder, sync->err);
    if (mode == DW_READ_COMPARE)
        self->differences = differences_new(ingest->schema, ingest->store->folder, sync->err);
    else if (mode == DW_READ_STORE)
        self->time = sync_time(sync, time);
    return sync_result(sync, err);
}

static void size_up_takers(const struct txn *txn, const dw_sync_table *table)
{
    const dw_sync *sync = table->sync;
    struct bytes own = bytes_of(sync->name, strlen(sync->name) + 1);
    TAKER_EACH (index, table) {
        const struct relation *relation = &sync->ingest->schema->relations[*index];
        struct taker *taker = &sync->reading->takers[*index];
        taker->is_empty =
            !kv_total(txn->kv, relation->name).rows && !standing_sealed(txn, relation);
        struct kv_cursor *cursor = kv_cursor(kv_side(txn->kv, SIDE_READ, relation->name));
        for (struct kv_entry entry; kv_next(cursor, &entry);)
            taker->is_shared |= !bytes_start(entry.key, own) &&
                                memchr(entry.key.data, '\0', entry.key.size) &&
                                upstream_find(txn->schema, (const char *)entry.key.data);
        kv_cursor_close(cursor);
    }
}

dw_status dw_sync_read_table(dw_sync_table *table, dw_error *err)
{
    dw_sync *sync = table->sync;
    struct reading *self = sync->reading;
    struct txn txn;
    sync_table_update(table);
    if (failed(sync->err) || !txn_read(&txn, sync->ingest->store, NULL, NULL, sync->err))
        return sync_result(sync, err);
    size_up_takers(&txn, table);
    txn_abort(&txn);
    bool has_source = false;
    TAKER_EACH (index, table) { /* sources come first */
        const struct relation *relation = &sync->ingest->schema->relations[*index];
        struct taker *taker = &self->takers[*index];
        taker->is_listed |= relation->kind == KIND_SOURCE || !has_source;
        has_source |= relation->kind == KIND_SOURCE;
        if (!taker->table) {
            taker->table = arena_string(&self->arena, bytes_text(table->name.name));
            taker->label = arena_string(&self->arena, bytes_text(table->label));
        }
        sync->entry.size = 0;
        put_receipt_key(&sync->entry, table);
        buf_varint(&self->receipts, *index);
        buf_counted(&self->receipts, buf_view(&sync->entry));
        buf_fixed(&self->receipts, hash_demand(table, relation), 8);
    }
    return sync_result(sync, err);
}

/* ---- Entries ---- */

static void sort_entry(dw_sync *sync, const struct change *change, const struct entry *entry)
{
    struct buf *value = &sync->entry;
    value->size = 0;
    buf_byte(value, (uint8_t)entry->kind);
    buf_byte(value, (uint8_t)change->op);
    buf_varint(value, entry->transaction);
    buf_varint(value, (uint64_t)entry->time);
    buf_counted(value, change->row);
    buf_counted(value, entry->notes);
    buf_bytes(value, entry->label);

    uint8_t key[TAKER_BYTES + KEY_BYTES_MAX];
    put_bytes(put_fixed(key, change->relation, TAKER_BYTES), change->key);
    struct sorter *sorter = sync->reading->sorter;
    uint8_t *room = sorter_add(sorter, bytes_of(key, TAKER_BYTES + change->key.size), value->size);
    if (room)
        put_bytes(room, buf_view(value));
    if (sorter_full(sorter))
        sorter_spill(sorter);
}

struct entry entry_of(struct bytes value)
{
    struct unpack in = unpack_of(value);
    struct entry entry;
    entry.kind = (enum entry_kind)take_fixed(&in, 1);
    entry.op = (enum op)take_fixed(&in, 1);
    entry.transaction = take_varint(&in);
    entry.time = (dw_instant)take_varint(&in);
    entry.row = take_counted(&in);
    entry.notes = take_counted(&in);
    entry.label = take_rest(&in);
    return entry;
}

/* Sorts the changes of the takers that `wanted` picks. The item's notes go with the first. */
static void sort_changes(dw_sync *sync, struct bytes changes, struct entry entry,
                         bool (*wanted)(const dw_sync *sync, size_t taker))
{
    struct change change;
    for (struct unpack in = unpack_of(changes); change_take(&in, &change);) {
        if (wanted(sync, change.relation)) {
            sort_entry(sync, &change, &entry);
            entry.notes.size = 0;
        }
    }
}

static bool is_read(const dw_sync *sync, size_t taker)
{
    return sync->reading->takers[taker].table;
}

static bool needs_no_merge(const dw_sync_table *table)
{
    const struct reading *self = table->sync->reading;
    bool all_empty = self->mode == DW_READ_STORE;
    TAKER_EACH (index, table)
        all_empty &= self->takers[*index].is_empty;
    return all_empty;
}

dw_status dw_sync_read_row(dw_sync_table *table, const dw_value *values, dw_error *err)
{
    dw_sync *sync = table->sync;
    const struct reading *self = sync->reading;
    const struct row_image none = {0}, row = {values, NULL};
    struct sync_item item;
    bool bad_key = false;
    if (!sync_encode(table, OP_INSERT, none, row, &item, &bad_key))
        return sync_result(sync, err);
    if (bad_key) {
        sync_refuse_key(table, &item);
    } else if (needs_no_merge(table)) {
        sync_emit(sync, &item, self->time);
    } else if (item.verdict == VERDICT_TAKEN) {
        sort_changes(sync, item.changes, (struct entry){.notes = item.notes, .label = item.label},
                     is_read);
        item.changes.size = 0;
        if (item.route.size && self->mode != DW_READ_COMPARE)
            sync_emit(sync, &item, self->stated);
    } else if (item.verdict == VERDICT_REJECTED) {
        if (self->mode != DW_READ_COMPARE)
            sync_emit(sync, &item, self->stated);
        if (sync_encode(table, OP_DELETE, row, none, &item, &bad_key) &&
            item.verdict == VERDICT_TAKEN)
            sort_changes(sync, item.changes, (struct entry){.kind = ENTRY_REJECTED}, is_read);
    }
    return sync_result(sync, err);
}

/* ---- A history ---- */

bool taker_gets_past(const dw_sync *sync, size_t index)
{
    const struct taker *taker = &sync->reading->takers[index];
    return reading_is_history(sync) && taker->is_empty &&
           sync->ingest->schema->relations[index].kind == KIND_SOURCE;
}

void history_add(dw_sync *sync, const struct sync_item *item, dw_instant time)
{
    struct entry entry = {ENTRY_BEFORE, .transaction = sync->reading->transactions, .time = time};
    sort_changes(sync, item->before, entry, taker_gets_past);
    entry.kind = ENTRY_CHANGE;
    entry.notes = item->notes;
    entry.label = item->label;
    if (item->verdict == VERDICT_TAKEN)
        sort_changes(sync, item->changes, entry, taker_gets_past);
}

void history_commit(dw_sync *sync, dw_instant time)
{
    struct reading *self = sync->reading;
    self->first_commit = self->transactions++ ? self->first_commit : time;
    for (size_t i = 0; self->any_missed && i < sync->ingest->schema->relation_count; i++) {
        struct taker *taker = &self->takers[i];
        if (taker->missed) {
            taker->since = self->transactions;
            taker->began = time;
            taker->missed = false;
        }
    }
    self->any_missed = false;
}

void dw_sync_log_began(dw_sync *sync, dw_instant time)
{
    if (sync->reading)
        sync->reading->log_began = time;
}

void dw_sync_log_misses(dw_sync_table *table)
{
    struct reading *self = table->sync->reading;
    if (!self)
        return;
    sync_table_update(table);
    TAKER_EACH (index, table)
        self->takers[*index].missed = self->any_missed = true;
}

static const char *time_text(const dw_sync *sync, dw_instant time, char text[WALL_TEXT_BYTES + 1])
{
    *wall_print(text, zone_wall(sync->ingest->schema->zone, time - time % SECOND)) = '\0';
    return text;
}

/* Settles where each past begins, and says so. */
static void end_history(dw_sync *sync)
{
    struct reading *self = sync->reading;
    const dw_store *store = sync->ingest->store;
    char text[WALL_TEXT_BYTES + 1];
    self->time = sync_time(sync, self->stated);
    history_commit(sync, self->time);
    if (!self->log_began || self->log_began > self->first_commit)
        self->log_began = self->first_commit;
    if (self->log_began < sync->unsealed)
        self->log_began = sync->unsealed;
    store_notice(store, "%s: the server's log reaches back to %s", sync->name,
                 time_text(sync, self->log_began, text));
    for (size_t i = 0; i < sync->ingest->schema->relation_count; i++) {
        const struct relation *relation = &sync->ingest->schema->relations[i];
        struct taker *taker = &self->takers[i];
        if (taker->table && relation->kind == KIND_SOURCE && !taker->is_empty)
            store_notice(store, "%s has events already, so it gets no past", relation->name);
        else if (taker_gets_past(sync, i) && taker->began)
            store_notice(store,
                         "%s: the past of %s begins at %s, after DDL or a change that the log does "
                         "not show in full",
                         sync->name, taker->label, time_text(sync, taker->began, text));
        else
            taker->began = self->log_began;
    }
}

/* ---- The end ---- */

dw_status dw_sync_read_end(dw_sync *sync, dw_rows **differences, dw_error *err)
{
    struct reading *self = sync->reading;
    dw_ingest *ingest = sync->ingest;
    if (differences)
        *differences = NULL;
    if (failed(sync->err))
        return sync_result(sync, err);
    assert(self && !ingest->txn.kv);
    if (self->mode == DW_READ_HISTORY)
        end_history(sync);
    /* Other writers go on during the merge, which only reads, and adds to the batch. */
    if (txn_read(&ingest->txn, ingest->store, NULL, NULL, sync->err)) {
        reading_merge(sync);
        txn_abort(&ingest->txn);
    }
    if (self->mode != DW_READ_COMPARE) {
        batch_write(ingest);
        write_receipts(sync);
    } else if (differences && !failed(sync->err)) {
        *differences = differences_rows(&self->differences);
    }
    reading_free(sync);
    sync_apply_routes(sync);
    return sync_result(sync, err);
}
