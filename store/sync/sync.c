/* A dw_sync's life, its way into the batch, and its saves. sync.h has the invariants. */
#include "sync/sync.h"

#include <assert.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

#include "ingest/reroute.h"
#include "row/rows.h"

#define RUN_MICROS (3600 * SECOND)
#define YEAR_2000 (INT64_C(946684800) * SECOND)

static void set_up(dw_sync *self, const char *name)
{
    dw_ingest *ingest = self->ingest;
    self->arena.err = self->routes.err = self->entry.err = self->err = &ingest->err;
    self->route.err = self->before.err = self->err;
    self->held = spool_new(ingest->store->folder, self->err);
    if (!upstream_find(ingest->schema, name))
        err_set(self->err, DW_USAGE, "the definition has no upstream \"%.200s\"", name);
    self->name = arena_string(&self->arena, bytes_text(name));
    self->input = arena_string(&self->arena, bytes_text(UPSTREAM_INPUT(name)));
    if (getrandom(&self->identity, sizeof self->identity, 0) < 0)
        err_system(self->err, errno, "cannot get a random number");
    self->identity >>= 1;
    struct txn txn;
    if (txn_read(&txn, ingest->store, NULL, NULL, self->err)) {
        struct upstream_times times = upstream_times_get(&txn, name);
        self->time = times.last;
        self->current = times.current;
        txn_abort(&txn);
    }
}

dw_status dw_sync_open(dw_store *store, const char *upstream, dw_sync **sync, dw_error *err)
{
    err_clear(err);
    dw_sync *self = *sync = alloc(err, 1, sizeof *self);
    if (self && dw_ingest_open(store, NULL, &self->ingest, err) == DW_OK) {
        set_up(self, upstream);
        err_copy(err, self->err);
    }
    if (failed(err)) {
        dw_sync_close(self);
        *sync = NULL;
    }
    return err->code;
}

void dw_sync_close(dw_sync *self)
{
    if (self && self->ingest) {
        reading_free(self);
        for (struct prepared_transaction *prepared; (prepared = self->prepared); free(prepared)) {
            self->prepared = prepared->next;
            spool_free(&prepared->items);
        }
        spool_free(&self->held);
        buf_free(&self->routes);
        buf_free(&self->entry);
        buf_free(&self->route);
        buf_free(&self->before);
        arena_free(&self->arena);
        dw_ingest_close(self->ingest);
    }
    free(self);
}

dw_status dw_sync_home(dw_sync *self, const char *database, dw_error *err)
{
    self->home = arena_string(&self->arena, bytes_text(database));
    return sync_result(self, err);
}

dw_status dw_sync_refresh(dw_sync *self, uint64_t *generation, dw_error *err)
{
    if (!self->held.count && !self->reading && !self->ingest->uncommitted) /* invariant 2 */
        ingest_refresh(self->ingest);
    *generation = self->ingest->schema->generation;
    return sync_result(self, err);
}

bool dw_matches(const char *pattern, const char *text)
{
    return pattern_matches(bytes_text(pattern), bytes_text(text));
}

/* ---- Into the batch ---- */

dw_instant sync_time(dw_sync *self, dw_instant stated)
{
    dw_ingest *ingest = self->ingest;
    if (self->seal_generation != ingest->schema->generation + 1) {
        self->seal_generation = ingest->schema->generation + 1;
        dw_day sealed = DW_DAY_NONE;
        for (size_t i = 0; i < BUF_COUNT(&ingest->sealed, dw_day); i++) {
            dw_day day = BUF_ITEMS(&ingest->sealed, dw_day)[i];
            sealed = day > sealed ? day : sealed;
        }
        self->unsealed = sealed ? zone_instant(ingest->schema->zone, day_midnight(sealed + 1)) : 0;
    }
    dw_instant time = stated > self->time ? stated : self->time;
    time = time > self->unsealed ? time : self->unsealed;
    time = time > YEAR_2000 ? time : YEAR_2000;
    if (time > self->time && time > store_now(ingest->store) + DAY_MICROS)
        err_set(self->err, DW_DATA, "the server's clock is over a day ahead of this machine's");
    return self->time = time;
}

void sync_emit(dw_sync *self, const struct sync_item *item, dw_instant time)
{
    dw_ingest *ingest = self->ingest;
    if (item->route.size) {
        buf_byte(&self->routes, (uint8_t)item->op);
        buf_counted(&self->routes, item->route);
        if (!item->changes.size)
            return;
    }
    struct encoded encoded = {.verdict = item->verdict,
                              .inherits = item->inherits,
                              .event = {.op = item->op, .exact_order = true, .time = time},
                              .identity = ++self->identity,
                              .bytes.size = item->changes.size,
                              .notes.size = item->notes.size};
    struct encodings one = {.items = {.data = (uint8_t *)&encoded, .size = sizeof encoded},
                            .bytes.data = (uint8_t *)item->changes.data,
                            .notes.data = (uint8_t *)item->notes.data};
    struct origin origin = {.name = item->label.size ? (const char *)item->label.data : self->input,
                            .input = input_state_find(ingest, NULL)};
    bool is_barrier = encoded_is_barrier(&encoded);
    if (is_barrier)
        batch_write(ingest);
    if (origin.input)
        sequence_encodings(ingest, &one, &origin);
    if (is_barrier)
        batch_write(ingest);
    else if (sorter_full(ingest->batch))
        sorter_spill(ingest->batch);
}

static void apply_route(dw_sync *self, struct json_parser *parser, enum op op, struct bytes text)
{
    dw_ingest *ingest = self->ingest;
    const char *problem = NULL;
    const struct json *pair = json_parse(parser, text, &problem);
    if (!pair) {
        err_memory(self->err); /* the text is this library's own */
        return;
    }
    struct event event = {.op = op, .data = pair + 1, .old = pair + 1 + pair[1].span};
    struct record header = {.stated = self->time,
                            .identity = ++self->identity,
                            .place = {.time = self->time, .exact_order = true}};
    dw_error why;
    err_clear(&why);
    bool taken = reroute(&ingest->txn, &event, &header, &why);
    if (why.code == DW_STORE)
        err_copy(self->err, &why);
    else if (failed(&why))
        rejects_add(&ingest->rejects,
                    (struct reject){bytes_text(self->input), .reason = bytes_text(why.message)},
                    (struct bytes){0});
    ingest->run.tallies[failed(&why) ? TALLY_REJECTED : taken ? TALLY_STORED : TALLY_DUPLICATE]++;
}

void sync_apply_routes(dw_sync *self)
{
    if (!self->routes.size)
        return;
    uint8_t *padding = buf_room(&self->routes, JSON_PADDING_BYTES);
    if (!padding)
        return;
    memset(padding, 0, JSON_PADDING_BYTES);
    struct json_parser *parser = json_parser_new();
    if (!parser)
        err_memory(self->err);
    batch_write(self->ingest);
    for (struct unpack in = unpack_of(buf_view(&self->routes)); in.left && !failed(self->err);) {
        enum op op = (enum op)take_fixed(&in, 1);
        apply_route(self, parser, op, take_counted(&in));
    }
    self->routes.size = 0;
    json_parser_free(parser);
    ingest_adopt(self->ingest, &self->ingest->txn);
}

/* ---- Notes and saves ---- */

dw_status dw_sync_notes(dw_sync *self, dw_rows **rows, dw_error *err)
{
    static const char *const names[] = {"name", "text"};
    err_clear(err);
    struct list *list = list_new(names, COUNT_OF(names), err);
    struct txn txn;
    if (txn_read(&txn, self->ingest->store, NULL, NULL, err))
        upstream_notes_list(&txn, self->name, list);
    txn_abort(&txn);
    return list_deliver(list, rows, err);
}

/* Begins the write transaction, which only a save ends. */
static bool begin_writing(dw_sync *self)
{
    assert(!self->reading && !self->held.count); /* invariant 1 */
    dw_ingest *ingest = self->ingest;
    snprintf(ingest->run.detail, sizeof ingest->run.detail, "%s", self->input);
    if (!ingest->txn.kv)
        batch_write(ingest);
    if (!failed(self->err) && !upstream_find(ingest->txn.schema, self->name))
        err_set(self->err, DW_USAGE, "the upstream was dropped meanwhile");
    return !failed(self->err);
}

dw_status dw_sync_note(dw_sync *self, const char *name, const char *text, dw_error *err)
{
    if (!failed(self->err) && begin_writing(self))
        upstream_note_put(&self->ingest->txn, self->name, name, text);
    return sync_result(self, err);
}

/* Each save leaves the run whole, so it is done at once. The daemon has a run for each hour. */
static void end_run_if_old(dw_sync *self)
{
    dw_ingest *ingest = self->ingest;
    if (store_now(ingest->store) - ingest->run.started < RUN_MICROS)
        return;
    self->earlier = dw_sync_counts(self);
    ingest->run = ingest->committed = run_start(ingest->store, "ingest", DW_DAY_NONE);
}

dw_status dw_sync_save(dw_sync *self, const char *position, dw_instant current, dw_error *err)
{
    if (failed(self->err) || !begin_writing(self))
        return sync_result(self, err);
    dw_ingest *ingest = self->ingest;
    self->current = current ? current : self->current;
    if (position)
        upstream_note_put(&ingest->txn, self->name, "position", position);
    upstream_times_put(&ingest->txn, self->name,
                       (struct upstream_times){self->time, self->current});
    ingest->run.outcome = RUN_DONE;
    ingest_commit(ingest);
    if (!failed(self->err))
        end_run_if_old(self);
    return sync_result(self, err);
}

bool dw_sync_due(const dw_sync *self)
{
    return ingest_is_due(self->ingest);
}

dw_counts dw_sync_counts(const dw_sync *self)
{
    dw_counts counts = dw_ingest_counts(self->ingest);
    counts.read += self->earlier.read;
    counts.stored += self->earlier.stored;
    counts.duplicate += self->earlier.duplicate;
    counts.ignored += self->earlier.ignored;
    counts.unrouted += self->earlier.unrouted;
    counts.rejected += self->earlier.rejected;
    return counts;
}

dw_status dw_sync_report(const char *const *upstreams, const dw_counts *counts, size_t count,
                         dw_rows **report, dw_error *err)
{
    static const char *const names[] = {"upstream",  "run",     "read",     "stored",
                                        "duplicate", "ignored", "unrouted", "rejected"};
    err_clear(err);
    struct list *list = list_new(names, COUNT_OF(names), err);
    for (size_t i = 0; i < count; i++) {
        const uint64_t numbers[] = {counts[i].read,    counts[i].stored,   counts[i].duplicate,
                                    counts[i].ignored, counts[i].unrouted, counts[i].rejected};
        list_text(list, upstreams[i]);
        if (counts[i].run)
            list_int(list, counts[i].run);
        else
            list_null(list);
        for (size_t n = 0; n < COUNT_OF(numbers); n++)
            list_int(list, numbers[n]);
    }
    return list_deliver(list, report, err);
}
