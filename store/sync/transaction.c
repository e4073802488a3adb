/* Holds a transaction's items until it ends. In the spool an item is its verdict, op and
 * `inherits`, a byte each, and then its other members, counted. */
#include <stdlib.h>

#include "sync/sync.h"

static void hold(dw_sync *self, const struct sync_item *item)
{
    struct buf *entry = &self->entry;
    const uint8_t head[] = {(uint8_t)item->verdict, (uint8_t)item->op, item->inherits};
    entry->size = 0;
    buf_add(entry, head, sizeof head);
    buf_counted(entry, item->changes);
    buf_counted(entry, item->notes);
    buf_counted(entry, item->label);
    buf_counted(entry, item->route);
    buf_counted(entry, item->before);
    if (!failed(self->err))
        spool_add(&self->held, buf_view(entry));
}

static struct sync_item item_of(struct bytes entry)
{
    struct unpack in = unpack_of(entry);
    struct sync_item item;
    item.verdict = (enum verdict)take_fixed(&in, 1);
    item.op = (enum op)take_fixed(&in, 1);
    item.inherits = take_fixed(&in, 1);
    item.changes = take_counted(&in);
    item.notes = take_counted(&in);
    item.label = take_counted(&in);
    item.route = take_counted(&in);
    item.before = take_counted(&in);
    return item;
}

static bool is_partial(const dw_sync_table *table, struct row_image image)
{
    return image.absent &&
           memchr(image.absent, true, BUF_COUNT(&table->columns, struct sync_column));
}

/* A history needs whole rows on both sides of each change. One that is rejected may have been
 * decoded by columns that the table did not have yet. */
static void hold_for_history(dw_sync_table *table, enum op op, struct row_image before,
                             struct row_image after)
{
    dw_sync *self = table->sync;
    struct sync_item item = {0};
    bool bad_key = false;
    bool whole = op != OP_TRUNCATE && (op == OP_INSERT || before.values) &&
                 !is_partial(table, before) && !is_partial(table, after);
    self->before.size = 0;
    if (whole && op != OP_INSERT) {
        whole = sync_encode(table, OP_INSERT, (struct row_image){0}, before, &item, &bad_key) &&
                item.verdict != VERDICT_REJECTED;
        buf_bytes(&self->before, item.changes);
    }
    if (whole && sync_encode(table, op, before, after, &item, &bad_key) &&
        item.verdict != VERDICT_REJECTED) {
        item.before = buf_view(&self->before);
        hold(self, &item);
    } else {
        dw_sync_log_misses(table);
    }
}

dw_status dw_sync_change(dw_sync_table *table, dw_change change, const dw_value *before_values,
                         const bool *before_absent, const dw_value *after_values,
                         const bool *after_absent, dw_error *err)
{
    static const enum op ops[] = {[DW_INSERT] = OP_INSERT,
                                  [DW_UPDATE] = OP_UPDATE,
                                  [DW_DELETE] = OP_DELETE,
                                  [DW_TRUNCATE] = OP_TRUNCATE};
    dw_sync *self = table->sync;
    struct row_image before = {before_values, before_absent}, after = {after_values, after_absent};
    struct sync_item item;
    bool bad_key = false;
    if (reading_is_history(self)) {
        hold_for_history(table, ops[change], before, after);
    } else if (sync_encode(table, ops[change], before, after, &item, &bad_key)) {
        /* The truncate of one shard is no event: reading the shards finds the rows that it took. */
        if (bad_key)
            sync_refuse_key(table, &item);
        else if (change != DW_TRUNCATE || item.verdict != VERDICT_REJECTED)
            hold(self, &item);
    }
    return sync_result(self, err);
}

uint64_t dw_sync_held(const dw_sync *self)
{
    return self->held.count;
}

dw_status dw_sync_rewind(dw_sync *self, uint64_t count, dw_error *err)
{
    spool_cut(&self->held, count);
    return sync_result(self, err);
}

dw_status dw_sync_commit(dw_sync *self, dw_instant stated, dw_error *err)
{
    bool is_history = reading_is_history(self);
    if (!self->held.count && !is_history)
        return sync_result(self, err);
    dw_instant time = sync_time(self, stated);
    struct spool_reader reader = spool_read(&self->held);
    for (struct bytes entry; spool_next(&reader, &entry);) {
        struct sync_item item = item_of(entry);
        (is_history ? history_add : sync_emit)(self, &item, time);
    }
    spool_reader_free(&reader);
    spool_cut(&self->held, 0);
    if (is_history)
        history_commit(self, time);
    else
        sync_apply_routes(self);
    return sync_result(self, err);
}

/* ---- XA ---- */

/* Takes the transaction out of the list; NULL if it is not there. */
static struct prepared_transaction *take_prepared(dw_sync *self, const char *name)
{
    struct prepared_transaction **place = &self->prepared;
    while (*place && strcmp((*place)->name, name) != 0)
        place = &(*place)->next;
    struct prepared_transaction *prepared = *place;
    if (prepared)
        *place = prepared->next;
    return prepared;
}

static void prepared_free(struct prepared_transaction *prepared)
{
    if (prepared)
        spool_free(&prepared->items);
    free(prepared);
}

dw_status dw_sync_prepare(dw_sync *self, const char *name, dw_error *err)
{
    prepared_free(take_prepared(self, name));
    size_t size = strlen(name) + 1;
    struct prepared_transaction *prepared = alloc(self->err, 1, sizeof *prepared + size);
    if (prepared) {
        *prepared = (struct prepared_transaction){self->prepared, self->ingest->schema->generation,
                                                  self->held};
        memcpy(prepared->name, name, size);
        self->prepared = prepared;
        self->held = spool_new(self->held.folder, self->err);
    }
    return sync_result(self, err);
}

dw_status dw_sync_recall(dw_sync *self, const char *name, dw_error *err)
{
    struct prepared_transaction *prepared = take_prepared(self, name);
    bool fits = prepared && prepared->generation == self->ingest->schema->generation;
    if (fits) {
        struct spool empty = self->held;
        self->held = prepared->items;
        prepared->items = empty;
    }
    prepared_free(prepared);
    if (fits || failed(self->err))
        return sync_result(self, err);
    err_clear(err);
    err_set(err, DW_NOT_FOUND, "no transaction is prepared under that name");
    return DW_NOT_FOUND;
}
