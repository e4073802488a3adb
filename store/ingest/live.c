#include "ingest/live.h"

#include <stdlib.h>

#include "event/live_record.h"

static const struct bytes TRUNCATED_KEY = {(const uint8_t *)"t", 1};

static void read_watermark(struct watermark *watermark, struct kv_part *part, struct bytes bytes)
{
    if (!watermark_decode(watermark, bytes))
        kv_damaged(part, "an entry has no watermark");
}

void live_writer_open(struct live_writer *self, const struct txn *txn, const struct relation *table)
{
    *self = (struct live_writer){
        .txn = txn,
        .table = table,
        .state = state_get(txn, table),
        .rows = kv_partition(txn->kv, table->name, DW_DAY_OPEN),
        .gone = kv_side(txn->kv, SIDE_GONE, table->name),
        .calendar.zone = txn->schema->zone,
        .cells = alloc(txn->err, 2 * table->layout.slots, sizeof(struct cell)),
    };
    self->truncated.recent.err = self->watermark.recent.err = txn->err;
    self->row.err = self->scratch.err = txn->err;
    struct kv_part *truncated = kv_side(txn->kv, SIDE_TRUNCATED, table->name);
    struct bytes value;
    if (kv_get(truncated, TRUNCATED_KEY, &value))
        read_watermark(&self->truncated, truncated, value);
}

static void store_held(struct live_writer *self)
{
    if (!self->changed)
        return;
    self->changed = false;
    struct bytes key = key_view(&self->key);
    struct buf *value = &self->scratch;
    value->size = 0;
    watermark_encode(&self->watermark, value);
    size_t watermark_size = value->size;
    if (self->row.size == 0) {
        kv_delete(self->rows, key);
        kv_put(self->gone, key, buf_view(value));
    } else if (buf_room(value, VARINT_BYTES_MAX + watermark_size + self->row.size)) {
        buf_counted(value, bytes_of(value->data, watermark_size));
        buf_bytes(value, buf_view(&self->row));
        kv_delete(self->gone, key);
        kv_put(self->rows, key,
               bytes_of(value->data + watermark_size, value->size - watermark_size));
    }
}

static void hold(struct live_writer *self, struct bytes key)
{
    if (bytes_equal(key, key_view(&self->key)))
        return;
    store_held(self);
    key_set(&self->key, key);
    self->row.size = 0;
    struct bytes value = {0};
    if (kv_get(self->rows, key, &value)) {
        struct unpack in = unpack_of(value);
        read_watermark(&self->watermark, self->rows, take_counted(&in));
        buf_bytes(&self->row, take_rest(&in));
    } else {
        kv_get(self->gone, key, &value);
        read_watermark(&self->watermark, self->gone, value);
    }
}

struct bytes live_peek(struct live_writer *self, struct bytes key)
{
    hold(self, key);
    return buf_view(&self->row);
}

void live_writer_close(struct live_writer *self)
{
    store_held(self);
    state_put(self->txn, self->table, &self->state);
    free(self->cells);
    buf_free(&self->truncated.recent);
    buf_free(&self->watermark.recent);
    buf_free(&self->row);
    buf_free(&self->scratch);
}

static void merge_row(struct live_writer *self, struct bytes row)
{
    const struct layout *layout = &self->table->layout;
    if (self->row.size == 0) {
        buf_bytes(&self->row, row);
        return;
    }
    struct cell *held = self->cells;
    struct cell *given = self->cells + layout->slots;
    if (!row_decode(layout, buf_view(&self->row), held) || !row_decode(layout, row, given)) {
        kv_damaged(self->rows, "a row does not fit the table's columns");
        return;
    }
    row_overlay(layout, held, given);
    struct buf merged = self->scratch;
    merged.size = 0;
    row_encode(layout, held, &merged);
    self->scratch = self->row;
    self->row = merged;
}

static bool apply(struct live_writer *self, struct bytes key, const struct record *event)
{
    hold(self, key);
    if (failed(self->txn->err) || !watermark_admit(&self->watermark, event, &self->calendar))
        return false;
    self->changed = true;
    if (event->op == OP_INSERT || event->op == OP_UPDATE)
        merge_row(self, event->row);
    else
        self->row.size = 0;
    return true;
}

static bool truncate_table(struct live_writer *self, const struct record *event)
{
    if (!watermark_admit(&self->truncated, event, &self->calendar))
        return false;
    store_held(self);
    struct key key;
    struct kv_entry entry;
    for (struct bytes from = {0}; kv_first_from(self->rows, from, &entry);) {
        key_set(&key, entry.key);
        apply(self, key_view(&key), event);
        store_held(self);
        from = key_after(key_view(&key), &key);
    }
    self->scratch.size = 0;
    watermark_encode(&self->truncated, &self->scratch);
    kv_put(kv_side(self->txn->kv, SIDE_TRUNCATED, self->table->name), TRUNCATED_KEY,
           buf_view(&self->scratch));
    return true;
}

bool live_add(struct live_writer *self, const struct record *event)
{
    bool taken = event->op == OP_TRUNCATE
                     ? truncate_table(self, event)
                     : watermark_is_before(&self->truncated, &event->place, &self->calendar) &&
                           apply(self, event->key, event);
    if (taken)
        state_note_event(&self->state, event->place.time);
    return taken;
}
