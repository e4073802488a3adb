/* An export of a source's events: `<day>.jsonl` for each day, with the lines of event/exported.h.
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/sorter.h"
#include "catalog/catalog.h"
#include "catalog/state.h"
#include "event/exported.h"
#include "query/output/format.h"
#include "query/output/widen.h"
#include "table/fold.h"
#include "transfer/export_folder.h"

struct event_day {
    const struct txn *txn;
    const struct relation *source;
    dw_day day;
};

struct lines {
    const struct event_day *of;
    struct source_day_reader reader;
    struct fold fold;
    struct cell *cells;
    struct bytes secret; /* empty if no mask needs it */
    struct buf line;
    struct sorter *by_arrival;
};

/* ---- A line ---- */

static void add_hex(struct buf *line, const char *name, struct bytes bytes)
{
    buf_printf(line, ",\"%s\":\"", name);
    char *hex = buf_push(line, 2 * bytes.size);
    if (hex)
        hex_print(hex, bytes);
    buf_byte(line, '"');
}

static void add_member(struct buf *line, const struct column *column, const struct cell *cell)
{
    struct room rooms[2];
    dw_value value;
    value_of_cell(&column->type, cell, &value, &rooms[0]);
    json_write_string(line, bytes_text(column->name));
    buf_byte(line, ':');
    if (value.type == DW_TEXT || value.type == DW_DATE || value.type == DW_TIMESTAMP)
        json_write_string(line, value_text(&value, &rooms[1]));
    else
        buf_bytes(line, value.type == DW_NULL ? bytes_text("null") : value_text(&value, &rooms[1]));
}

static void add_members(struct lines *self, const struct record *event)
{
    const struct relation *source = self->of->source;
    struct key_room key_room;
    memset(self->cells, 0, source->layout.slots * sizeof *self->cells);
    if ((event->op != OP_DELETE && !row_decode(&source->layout, event->row, self->cells)) ||
        !relation_key_cells(source, event->key, self->cells, &key_room)) {
        kv_damaged(self->reader.part, "a row does not fit the source's columns");
        return;
    }
    const char *comma = "";
    for (const struct column *column = source->columns;
         column < source->columns + source->column_count; column++) {
        if (self->cells[column->slot].state == CELL_ABSENT)
            continue;
        buf_bytes(&self->line, bytes_text(comma));
        add_member(&self->line, column, &self->cells[column->slot]);
        comma = ",";
    }
}

static void add_line(struct lines *self, struct record event)
{
    uint8_t arrival[8], packed[RECORD_SUFFIX_BYTES + RECORD_HEAD_BYTES_MAX];
    put_fixed(arrival, event.arrival, sizeof arrival);
    event.arrival = event.run = 0;
    event.restored = true;
    record_suffix(&event, packed);
    const uint8_t *end = put_record_head(packed + RECORD_SUFFIX_BYTES, &event);

    struct buf *line = &self->line;
    line->size = 0;
    buf_printf(line, "{\"" EXPORTED_SOURCE "\":\"%s\",\"type\":\"%s\",\"day\":\"%s\"",
               self->of->source->name, exported_type(event.op), DAY_TEXT(self->of->day));
    add_hex(line, "record", bytes_of(packed, (size_t)(end - packed)));
    if (self->secret.size)
        add_hex(line, "secret", self->secret);
    buf_bytes(line, bytes_text(",\"data\":{"));
    if (event.op != OP_TRUNCATE)
        add_members(self, &event);
    buf_bytes(line, bytes_text("}}\n"));

    void *room = failed(line->err)
                     ? NULL
                     : sorter_add(self->by_arrival, bytes_of(arrival, sizeof arrival), line->size);
    if (room && line->data)
        put_bytes(room, buf_view(line));
    if (sorter_full(self->by_arrival))
        sorter_spill(self->by_arrival);
}

/* ---- A day ---- */

static void add_key(struct lines *self, struct bytes key)
{
    fold_key(&self->fold, &self->reader, key, END_OF_TIME);
    for (size_t i = 0; i < BUF_COUNT(&self->fold.events, struct record); i++) {
        struct record event = BUF_ITEMS(&self->fold.events, struct record)[i];
        if (event.op == OP_TRUNCATE &&
            event.place.plain) { /* a `--full` that did not spare the key */
            event.op = OP_DELETE;
            event.key = key;
        }
        if (event.op != OP_TRUNCATE)
            add_line(self, event);
    }
}

static uint64_t send_lines(struct lines *self, dw_output output)
{
    struct format format = {.output = output};
    struct buf *out = &self->line;
    uint64_t count = 0;
    out->size = 0;
    for (struct bytes arrival, line;
         !failed(out->err) && sorter_next(self->by_arrival, &arrival, &line); count++) {
        buf_bytes(out, line);
        if (out->size >= FORMAT_SEND_BYTES && !store_cancelled(self->of->txn->store, out->err))
            format_send(&format, out);
    }
    format_send(&format, out);
    return count;
}

static uint64_t write_day(const void *context, dw_output output)
{
    const struct event_day *of = context;
    const struct txn *txn = of->txn;
    struct lines self = {of, .line.err = txn->err,
                         .by_arrival = sorter_new(spool_folder(), txn->err)};
    struct bytes fingerprint = catalog_get(txn->kv, "fingerprint");
    for (size_t i = 0; i < of->source->column_count; i++)
        if (of->source->columns[i].type.mask == MASK_HMAC_SHA256 &&
            fingerprint.size >= EXPORTED_SECRET_BYTES)
            self.secret = bytes_of(fingerprint.data, EXPORTED_SECRET_BYTES);
    self.cells = alloc(txn->err, of->source->layout.slots, sizeof *self.cells);
    fold_init(&self.fold, of->source, txn->err);
    day_reader_open(&self.reader, txn, of->source, of->day);

    struct bytes key;
    while (!store_cancelled(txn->store, txn->err) && !failed(txn->err) &&
           day_reader_seek(&self.reader, bytes_text(""), &key))
        add_key(&self, key);
    for (size_t i = 0; i < BUF_COUNT(&self.reader.marks, struct record) && !failed(txn->err); i++)
        add_line(&self, BUF_ITEMS(&self.reader.marks, struct record)[i]);
    uint64_t count = send_lines(&self, output);

    day_reader_close(&self.reader);
    fold_free(&self.fold);
    sorter_free(self.by_arrival);
    buf_free(&self.line);
    free(self.cells);
    return count;
}

/* The first day from `from` on that has a mark, or DW_DAY_NONE. */
static dw_day first_marked_day(const struct txn *txn, const struct relation *source, dw_day from)
{
    uint8_t key[DAY_BYTES];
    struct kv_entry entry;
    put_fixed(key, (uint64_t)from, DAY_BYTES);
    if (!kv_first_from(kv_side(txn->kv, SIDE_MARKS, source->name), bytes_of(key, DAY_BYTES),
                       &entry))
        return DW_DAY_NONE;
    struct unpack in = unpack_of(entry.key);
    return (dw_day)take_fixed(&in, DAY_BYTES);
}

void export_events(struct export_job *job)
{
    const struct txn *txn = &job->txn;
    const struct relation *source = job->only;
    if (source->kind != KIND_SOURCE) {
        err_set(txn->err, DW_USAGE, "%s has no events: export a source", source->name);
        return;
    }
    struct export_folder *folder = folder_begin(job, "events");
    if (!folder)
        return;
    dw_day sealed = state_get(txn, source).sealed_through;
    if (sealed)
        store_notice(txn->store,
                     "%s is sealed through %s: its events until then are gone, so these alone do "
                     "not build its tables",
                     source->name, DAY_TEXT(sealed));
    struct export_tally tally = {0};
    for (struct event_day of = {txn, source, DW_DAY_NONE}; !failed(txn->err);) {
        dw_day marked = first_marked_day(txn, source, of.day + 1);
        of.day = day_earliest(kv_first_day(txn->kv, source->name, of.day + 1), marked);
        if (of.day == DW_DAY_NONE)
            break;
        char path[EXPORT_PATH_BYTES];
        snprintf(path, sizeof path, "%s.jsonl", DAY_TEXT(of.day));
        /* A stamp says nothing of marks, so a day that has one gets none. */
        uint64_t stamp = of.day == marked ? 0 : partition_stamp(job, source, of.day);
        folder_add(folder, &(struct export_file){path, stamp, write_day, &of}, &tally);
    }
    export_report(job, source, tally);
    folder_end(folder);
}
