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

/* ---- Order ---- */

static int by_time(const void *left, const void *right)
{
    const struct record *a = left;
    const struct record *b = right;
    if (a->place.time != b->place.time)
        return a->place.time < b->place.time ? -1 : 1;
    return (a->arrival > b->arrival) - (a->arrival < b->arrival);
}

static int by_log(const void *left, const void *right)
{
    int order = 0;
    place_log_order(&((const struct record *)left)->place, &((const struct record *)right)->place,
                    &order);
    return order ? order : by_time(left, right);
}

/* Among events of one time, those with a binlog position, or else those of the first one's Kafka
 * partition, change places with each other to stand in the log's order. */
static void order_ties(struct fold *self, struct record *events, size_t count)
{
    bool positioned = false;
    uint32_t stream = 0;
    for (size_t i = 0; i < count; i++) {
        positioned |= events[i].place.position.known;
        stream = stream ? stream : events[i].place.stream;
    }
    if (!positioned && !stream)
        return;
    self->spare.size = 0;
    for (size_t i = 0; i < count; i++)
        if (positioned ? events[i].place.position.known : events[i].place.stream == stream)
            buf_add(&self->spare, &events[i], sizeof events[i]);
    if (failed(self->spare.err))
        return;
    struct record *logged = BUF_ITEMS(&self->spare, struct record);
    qsort(logged, BUF_COUNT(&self->spare, struct record), sizeof *logged, by_log);
    for (size_t i = 0; i < count; i++)
        if (positioned ? events[i].place.position.known : events[i].place.stream == stream)
            events[i] = *logged++;
}

static void order_events(struct fold *self, struct record *events, size_t count)
{
    bool all_positioned = true;
    for (size_t i = 0; i < count; i++)
        all_positioned &= events[i].place.position.known;
    qsort(events, count, sizeof *events, all_positioned ? by_log : by_time);
    for (size_t start = 0, end = 0; start < count && !all_positioned; start = end) {
        while (end < count && events[end].place.time == events[start].place.time)
            end++;
        if (end - start > 1)
            order_ties(self, events + start, end - start);
    }
}

/* ---- The fold ---- */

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
            (!record_decode(reader->part, &reader->entry, event) || event->place.time > until))
            self->events.size -= sizeof *event;
        reader->has_entry = kv_next(reader->cursor, &reader->entry);
    }
}

/* A truncate deletes every key; a `--full`, those that it has no row for. */
static void gather_marks(struct fold *self, const struct source_day_reader *reader,
                         dw_instant until)
{
    const struct record *marks = BUF_ITEMS(&reader->marks, struct record);
    for (size_t m = 0; m < BUF_COUNT(&reader->marks, struct record); m++) {
        bool spared = marks[m].place.time > until;
        for (size_t i = 0; i < self->event_count && marks[m].plain && !spared; i++)
            spared = BUF_ITEMS(&self->events, struct record)[i].run == marks[m].run;
        if (!spared)
            buf_add(&self->events, &marks[m], sizeof marks[m]);
    }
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
        order_events(self, events, count);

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
