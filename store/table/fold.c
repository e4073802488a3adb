#include "table/fold.h"

#include <stdlib.h>

void day_reader_open(struct source_day_reader *self, const struct txn *txn,
                     const struct relation *source, dw_day day)
{
    *self = (struct source_day_reader){
        .day = day, .part = kv_partition(txn->kv, source->name, day), .marks.err = txn->err};
    self->cursor = kv_cursor(self->part);

    uint8_t day_key[DAY_BYTES];
    struct bytes prefix = bytes_of(day_key, DAY_BYTES);
    put_fixed(day_key, (uint64_t)day, DAY_BYTES);
    struct kv_part *marks = kv_side(txn->kv, SIDE_MARKS, source->name);
    struct kv_cursor *cursor = kv_cursor(marks);
    struct kv_entry entry;
    struct record mark;
    for (bool found = kv_seek(cursor, prefix, &entry);
         found && bytes_start(entry.key, prefix) && record_decode(marks, &entry, &mark);
         found = kv_next(cursor, &entry))
        buf_add(&self->marks, &mark, sizeof mark);
    kv_cursor_close(cursor);
}

void day_reader_close(struct source_day_reader *self)
{
    kv_cursor_close(self->cursor);
    buf_free(&self->marks);
}

bool day_reader_seek(struct source_day_reader *self, struct bytes from, struct bytes *key)
{
    if (!self->placed || (self->has_entry && bytes_compare(self->entry.key, from) < 0))
        self->has_entry = kv_seek(self->cursor, from, &self->entry);
    self->placed = true;
    if (!self->has_entry)
        return false;
    struct bytes whole = self->entry.key;
    *key = bytes_of(whole.data, whole.size - RECORD_SUFFIX_BYTES);
    return whole.size > RECORD_SUFFIX_BYTES || kv_damaged(self->part, "an entry is no event");
}

bool fold_init(struct fold *self, const struct relation *source, dw_error *err)
{
    *self = (struct fold){.layout = &source->layout, .events.err = err, .spare.err = err};
    self->cells = alloc(err, 2 * source->layout.slots, sizeof *self->cells);
    if (self->cells)
        self->event_cells = self->cells + source->layout.slots;
    return self->cells;
}

void fold_free(struct fold *self)
{
    buf_free(&self->events);
    buf_free(&self->spare);
    free(self->cells);
}

static bool is_due(const struct fold *self, const struct record *event, dw_instant until)
{
    return event->place.time <= until &&
           (!self->before || record_precedes_key_change(event, self->before));
}

static void gather_events(struct fold *self, struct source_day_reader *reader, struct bytes key,
                          dw_instant until)
{
    struct bytes next;
    self->events.size = 0;
    if (!day_reader_seek(reader, key, &next))
        return;
    while (reader->has_entry && bytes_start(reader->entry.key, key)) {
        struct record *event = buf_push(&self->events, sizeof *event);
        if (event &&
            (!record_decode(reader->part, &reader->entry, event) || !is_due(self, event, until)))
            self->events.size -= sizeof *event;
        reader->has_entry = kv_next(reader->cursor, &reader->entry);
    }
}

/* A `--full` spares the keys that it has a row for, and those that have changed since. For a
 * restored one, see event/exported.h. */
static bool is_spared(const struct fold *self, const struct record *full)
{
    for (size_t i = 0; i < self->event_count; i++) {
        const struct record *event = &BUF_ITEMS(&self->events, struct record)[i];
        if ((full->restored ? event->restored : event->run == full->run) ||
            (!event->place.plain && event->place.time >= full->place.time))
            return true;
    }
    return false;
}

/* A mark is a delete of the key: a truncate always, and a `--full` unless it spares it. */
static void gather_marks(struct fold *self, const struct source_day_reader *reader,
                         dw_instant until)
{
    const struct record *marks = BUF_ITEMS(&reader->marks, struct record);
    for (size_t m = 0; m < BUF_COUNT(&reader->marks, struct record); m++)
        if (is_due(self, &marks[m], until) && !(marks[m].place.plain && is_spared(self, &marks[m])))
            buf_add(&self->events, &marks[m], sizeof marks[m]);
}

bool fold_key(struct fold *self, struct source_day_reader *reader, struct bytes key,
              dw_instant until)
{
    gather_events(self, reader, key, until);
    self->event_count = BUF_COUNT(&self->events, struct record);
    gather_marks(self, reader, until);
    struct record *events = BUF_ITEMS(&self->events, struct record);
    size_t count = BUF_COUNT(&self->events, struct record);
    if (count > 1)
        order_records(events, count, &self->spare);

    size_t first = count;
    while (first > 0 && (events[first - 1].op == OP_INSERT || events[first - 1].op == OP_UPDATE))
        first--;
    self->restarted = first > 0;
    self->deleted = first == count;
    self->part = reader->part;
    self->rows = count ? events + first : NULL;
    self->row_count = count - first;
    return count > 0 && !failed(self->events.err);
}

const struct cell *fold_cells(struct fold *self)
{
    for (size_t i = 0; i < self->row_count; i++) {
        if (!row_decode(self->layout, self->rows[i].row, i ? self->event_cells : self->cells)) {
            kv_damaged(self->part, "a row does not fit the source's columns");
            return NULL;
        }
        if (i)
            row_overlay(self->layout, self->cells, self->event_cells);
    }
    return self->cells;
}
