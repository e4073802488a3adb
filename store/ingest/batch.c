/* Changes wait in a sorter, so that they reach each partition in key order.
 *
 *   key:    the relation's index (2 bytes), the row key
 *   value:  the day, then the event as it is stored, with its number in the batch for its arrival
 *
 * Sources come first in a schema, so a live table learns from them that a key is forgotten. */
#include "catalog/forgotten.h"
#include "catalog/widening.h"
#include "ingest/ingest.h"
#include "ingest/live.h"
#include "ingest/source.h"
#include "row/widen.h"

enum { INDEX_BYTES = 2, PROGRESS_CHANGES = 1 << 16 };

static enum fate fate_of(const dw_ingest *self, uint64_t event)
{
    return (enum fate)(self->fates.data[event / 4] >> (event % 4 * 2) & 3);
}

static void raise_fate(dw_ingest *self, uint64_t event, enum fate fate)
{
    enum fate before = fate_of(self, event);
    if (fate > before)
        self->fates.data[event / 4] ^= (uint8_t)((fate ^ before) << (event % 4 * 2));
}

HOT_PATH void batch_add(dw_ingest *self, const struct record *header, dw_day day,
                        struct bytes changes, enum fate fate)
{
    struct record event = *header;
    event.arrival = self->batch_events;
    if (event.arrival % 4 == 0)
        buf_byte(&self->fates, 0);
    if (failed(&self->err))
        return;
    raise_fate(self, self->batch_events++, fate);
    self->whole.digest += event.identity;

    struct change change;
    for (struct unpack in = unpack_of(changes); change_take(&in, &change);) {
        uint8_t key[INDEX_BYTES + KEY_BYTES_MAX];
        put_bytes(put_fixed(key, change.relation, INDEX_BYTES), change.key);
        event.op = change.op;
        if (self->schema->relations[change.relation].kind == KIND_SOURCE)
            reach_add(&self->reach, change.relation, day);

        uint8_t room[DAY_BYTES + RECORD_SUFFIX_BYTES + RECORD_HEAD_BYTES_MAX];
        record_suffix(&event, put_fixed(room, (uint64_t)day, DAY_BYTES));
        uint8_t *end = put_record_head(room + DAY_BYTES + RECORD_SUFFIX_BYTES, &event);
        struct bytes head = bytes_of(room, (size_t)(end - room));
        uint8_t *value = sorter_add(self->batch, bytes_of(key, INDEX_BYTES + change.key.size),
                                    head.size + change.row.size);
        if (value)
            put_bytes(put_bytes(value, head), change.row);
    }
}

/* The relation that the batch is being written to. */
struct sink {
    size_t index;
    const struct relation *relation; /* in the transaction's schema; NULL if it has been dropped */
    struct kv_part *forgotten;
    bool widens; /* the batch was encoded before some of its columns were widened */
    struct widening widening;
    bool changed_schema; /* for any relation so far */
    union {
        struct source_writer source;
        struct live_writer live;
    };
};

static bool column_takes(const struct column *now, const struct column *then)
{
    bool named = strcmp(now->name, then->name) == 0 || (now->was && !strcmp(now->was, then->name));
    return named && now->in_key == then->in_key &&
           type_widens(&then->type, &now->type, now->in_key);
}

/* Whether `now` can take what was encoded for `then`, once its widened columns are converted. */
static bool relation_takes_rows(const struct relation *now, const struct relation *then)
{
    bool takes = now->kind == then->kind && now->key_count == then->key_count &&
                 now->layout.slots >= then->layout.slots;
    for (size_t k = 0; takes && k < now->key_count; k++)
        takes = column_takes(now->key[k], then->key[k]);
    for (size_t i = 0; takes && i < now->column_count; i++)
        for (size_t j = 0; takes && j < then->column_count; j++)
            takes = now->columns[i].slot != then->columns[j].slot ||
                    column_takes(&now->columns[i], &then->columns[j]);
    return takes;
}

/* Layouts only grow, so a row that was encoded a moment ago still fits, unless its relation was
 * dropped and made anew, or is a live table that was given another key while it was empty. */
const struct relation *batch_relation(dw_ingest *self, size_t index)
{
    const struct relation *then = &self->schema->relations[index];
    const struct relation *now = schema_find(self->txn.schema, then->name);
    if (now && now != then && !relation_takes_rows(now, then)) {
        err_store(&self->err, DW_CAUSE_BUSY, "%s was replaced meanwhile: run the ingest again",
                  now->name);
        return NULL;
    }
    return now;
}

static void sink_open(dw_ingest *self, struct sink *sink, size_t index)
{
    sink->index = index;
    sink->relation = batch_relation(self, index);
    if (!sink->relation)
        return;
    sink->forgotten = forgotten_keys(&self->txn, sink->relation);
    if (sink->relation->kind == KIND_LIVE) {
        live_writer_open(&sink->live, &self->txn, sink->relation);
        return;
    }
    const struct relation *then = &self->schema->relations[index];
    sink->widens =
        then != sink->relation && widening_init(&sink->widening, then, sink->relation, &self->err);
    source_writer_open(&sink->source, &self->txn, sink->relation);
    sink->source.readings = self->readings;
    sink->source.refills = self->options.refill;
}

static void sink_close(dw_ingest *self, struct sink *sink)
{
    if (sink->relation && sink->relation->kind == KIND_SOURCE) {
        if (sink->source.doubts_log)
            doubts_tell(&self->doubts, self->store, DOUBT_LOG);
        sink->changed_schema |= source_writer_close(&sink->source);
    } else if (sink->relation) {
        live_writer_close(&sink->live);
    }
    sink->relation = NULL;
    widening_free(&sink->widening);
    sink->widening = (struct widening){0};
}

static enum fate sink_add(dw_ingest *self, struct sink *sink, struct record *event, dw_day day,
                          enum fate so_far)
{
    if (!sink->relation || forgotten_has(sink->forgotten, event->key))
        return FATE_FORGOTTEN;
    if (sink->relation->kind == KIND_LIVE && event->op == OP_DELETE)
        inherit_keep_row(&self->heritage, sink->index, event, live_peek(&sink->live, event->key));
    if (sink->relation->kind == KIND_LIVE)
        return so_far != FATE_FORGOTTEN && live_add(&sink->live, event) ? FATE_STORED : so_far;
    if (day <= sink->source.state.sealed_through)
        err_store(&self->err, DW_CAUSE_BUSY, "%s was sealed meanwhile: run the ingest again",
                  DAY_TEXT(day));
    if (sink->widens && event->row.size && !widening_row(&sink->widening, &event->row))
        err_damage(&self->err, "the ingest's temporary file is damaged");
    return source_add(&sink->source, event, day) ? FATE_STORED : FATE_DUPLICATE;
}

static void write_changes(dw_ingest *self, uint64_t arrivals, uint64_t salt)
{
    struct sink sink = {.index = SIZE_MAX};
    bool is_long = sorter_spilled(self->batch);
    struct bytes key;
    struct bytes value;
    for (uint64_t done = 1; sorter_next(self->batch, &key, &value); done++) {
        size_t index = get_fixed(key.data, INDEX_BYTES);
        if (index != sink.index) {
            sink_close(self, &sink);
            sink_open(self, &sink, index);
        }
        struct unpack in = unpack_of(value);
        struct record event;
        dw_day day = (dw_day)take_fixed(&in, DAY_BYTES);
        const uint8_t *suffix = take_bytes(&in, RECORD_SUFFIX_BYTES).data;
        record_unpack(bytes_of(key.data + INDEX_BYTES, key.size - INDEX_BYTES), suffix,
                      take_rest(&in), &event);
        uint64_t number = event.arrival;
        event.arrival += arrivals;
        event.run = self->run.number;
        event.identity += salt;
        raise_fate(self, number, sink_add(self, &sink, &event, day, fate_of(self, number)));
        if (is_long && done % PROGRESS_CHANGES == 0)
            store_progress(self->store, "store", "events", done, self->batch_events);
    }
    sink_close(self, &sink);
    if (sink.changed_schema)
        txn_schema_changed(&self->txn);
}

static void count_fates(dw_ingest *self)
{
    static const enum tally tallies[] = {TALLY_DUPLICATE, TALLY_IGNORED, TALLY_STORED};
    for (uint64_t event = 0; event < self->batch_events; event++)
        self->run.tallies[tallies[fate_of(self, event)]]++;
    self->batch_events = self->fates.size = 0;
}

void batch_write(dw_ingest *self)
{
    if (!self->txn.kv)
        (self->options.dry_run ? txn_write_dry : txn_write)(&self->txn, self->store, &self->err);
    if (failed(&self->err))
        return;
    txn_check_secret(&self->txn, true);
    if (self->run.number == 0)
        run_put(&self->txn, &self->run);
    uint64_t salt = whole_before_batch(self);

    struct globals globals = globals_get(&self->txn);
    census_write(self);
    write_changes(self, globals.arrivals, salt);
    globals.arrivals += self->batch_events;
    whole_after_batch(self, salt, &globals.arrivals);
    globals_put(&self->txn, &globals);
    count_fates(self);
}
