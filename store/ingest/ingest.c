/* An ingest's life: its options, the schema that it follows, its commits and its end. */
#include "ingest/ingest.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/request.h"
#include "catalog/state.h"
#include "row/rows.h"

void ingest_adopt(dw_ingest *self, const struct txn *txn)
{
    if (failed(&self->err) || (self->schema && self->schema->generation == txn->schema->generation))
        return;
    if (!txn_check_secret((struct txn *)txn, false))
        return;
    schema_release(self->schema);
    self->schema = schema_retain(txn->schema);
    self->calendar = (struct calendar){.zone = self->schema->zone};
    self->sealed.size = 0;
    SCHEMA_EACH (relation, self->schema) {
        dw_day sealed = state_get(txn, relation).sealed_through;
        buf_add(&self->sealed, &sealed, sizeof sealed);
    }
}

void ingest_refresh(dw_ingest *self)
{
    struct txn txn;
    if (self->txn.kv || ingest_is_atomic(self) ||
        !txn_read(&txn, self->store, NULL, NULL, &self->err))
        return;
    bool changed = txn.schema->generation != self->schema->generation;
    bool must_write = changed && (self->batch_events || self->census.seen.size);
    if (changed && !must_write)
        ingest_adopt(self, &txn);
    txn_abort(&txn);
    if (must_write) {
        batch_write(self);
        ingest_adopt(self, &self->txn);
    }
}

/* ---- Opening ---- */

static void check_day(dw_ingest *self)
{
    dw_day day = self->options.day;
    dw_day today = calendar_day(&self->calendar, store_now(self->store));
    if (day != DW_DAY_NONE && (day < day_of_date(2000, 1, 1) || day > today + 1))
        err_set(&self->err, DW_USAGE, worded("the day '%s' is %s"), DAY_TEXT(day),
                day > today ? "over a day ahead of the clock" : "before 2000");
    else if (day != DW_DAY_NONE)
        self->rows_time = zone_instant(self->schema->zone, day_midnight(day + 1)) - 1;
}

static void check_moment(dw_ingest *self)
{
    const char *at = self->options.at;
    dw_error *err = &self->err;
    dw_error why;
    err_clear(&why);
    self->now = store_now(self->store);
    if (self->options.day != DW_DAY_NONE || self->options.reading.kind == DW_INPUT_EVENTS)
        err_set(err, DW_USAGE, worded("a moment is for plain rows, in place of their day"));
    else if (!instant_of_text(bytes_text(at), self->schema->zone, &self->rows_time))
        err_set(err, DW_USAGE, "\"%s\" is not a time such as \"2020-06-14 08:05:00\"", at);
    else if (!sequence_check_time(self, self->rows_time, &why))
        err_set(err, DW_USAGE, "the rows cannot have the time \"%s\": %s", at, why.message);
}

static void check_source(dw_ingest *self)
{
    const dw_ingest_request *options = &self->options;
    dw_error *err = &self->err;
    bool plain = options->reading.kind != DW_INPUT_EVENTS;
    bool is_dump = options->reading.kind == DW_INPUT_SQL;
    if (plain && !is_dump && !options->source)
        err_set(err, DW_USAGE, worded("plain rows need a source that takes them"));
    if (plain && options->day == DW_DAY_NONE && !options->at)
        err_set(err, DW_USAGE, worded("plain rows need the day that they belong to"));
    if (!plain && (options->full || options->replace))
        err_set(err, DW_USAGE, worded("'%s' is for plain rows: name their source or kind"),
                options->full ? worded("full") : worded("replace"));
    const struct relation *source =
        options->source ? schema_require(self->schema, options->source, err) : NULL;
    if (!source)
        return;
    if (source->kind == KIND_LIVE)
        err_set(err, DW_USAGE, "'%s' is fed by its route, and has no source", source->name);
    source = source->source ? source->source : source;
    if (!is_dump) /* a dump may lack the source's table */
        whole_cover(self, source);
    snprintf(self->only, sizeof self->only, "%s", source->name);
    self->setup.only = self->only;
}

/* An identity is a hash of the clear values. Seeded with the secret, it cannot be used to try out
 * guesses at a masked one. */
static uint64_t identity_seed(const dw_ingest *self)
{
    struct masker masker = self->store->masker;
    uint8_t digest[MASK_BYTES_MAX];
    if (!self->schema->keyed_identity || !masker.keyed)
        return 0;
    mask_digest(&masker, MASK_HMAC_SHA256, bytes_text("\xffidentity"), digest);
    return get_fixed(digest, 8);
}

static void ask_for_logs(struct txn *txn, void *context)
{
    (void)context;
    kv_side(txn->kv, SIDE_LOGS, NULL);
}

static void set_up(dw_ingest *self)
{
    dw_error *err = &self->err;
    struct txn txn;
    if (!txn_read(&txn, self->store, ask_for_logs, NULL, err))
        return;
    ingest_adopt(self, &txn);
    resume_read(self, &txn);
    txn_abort(&txn);
    if (failed(err))
        return;
    check_day(self);
    if (self->options.at)
        check_moment(self);
    check_source(self);
    self->setup.seed = identity_seed(self);
    self->setup.masker = self->store->masker;
    self->setup.reading = self->options.reading;
    self->encoder = encoder_new(&self->setup, err);
    self->batch = sorter_new(self->store->folder, err);
    rejects_open(&self->rejects, self->store, &self->txn, self->options.rejects_path, err);
}

dw_status dw_ingest_open(dw_store *store, const dw_ingest_options *options, dw_ingest **ingest,
                         dw_error *err)
{
    dw_ingest_options given = options ? *options : (dw_ingest_options){0};
    dw_ingest_request request = {.size = sizeof request,
                                 .reading = given.reading,
                                 .source = given.source,
                                 .day = given.day,
                                 .strict = given.strict,
                                 .dry_run = given.dry_run,
                                 .full = given.full,
                                 .replace = given.replace,
                                 .rejects_path = given.rejects_path};
    return dw_ingest_open_with(store, &request, ingest, err);
}

dw_status dw_ingest_open_with(dw_store *store, const dw_ingest_request *request, dw_ingest **ingest,
                              dw_error *err)
{
    err_clear(err);
    dw_ingest_request options;
    dw_ingest *self = *ingest =
        REQUEST_READ(&options, request, err) ? alloc(err, 1, sizeof *self) : NULL;
    if (!self)
        return err->code;
    self->store = store;
    self->options = options;
    self->options.strict |= self->options.full;
    self->run = self->committed = run_start(store, "ingest", self->options.day);
    self->rejects.file = -1;
    self->sealed.err = self->chunk.text.err = self->bootstraps.err = &self->err;
    self->whole.members.err = self->fates.err = self->scratch.err = self->logs.lineages.err =
        &self->err;
    self->census.seen.err = self->census.arena.err = self->heritage.changes.err = &self->err;
    self->heritage.old_keys.err = self->heritage.live_rows.err = &self->err;
    self->reach.sources.err = &self->err;
    encodings_init(&self->encodings, &self->err);
    set_up(self);
    if (!err_copy(err, &self->err)) {
        dw_ingest_close(self);
        *ingest = NULL;
    }
    return err->code;
}

void dw_ingest_close(dw_ingest *self)
{
    if (!self)
        return;
    txn_abort(&self->txn);
    encoder_free(self->encoder);
    encoder_free(self->second_encoder);
    encodings_free(&self->second_encodings);
    encodings_free(&self->encodings);
    sorter_free(self->batch);
    rejects_close(&self->rejects);
    resume_free(self);
    schema_release(self->schema);
    buf_free(&self->sealed);
    buf_free(&self->chunk.text);
    buf_free(&self->fates);
    buf_free(&self->reach.sources);
    buf_free(&self->whole.members);
    census_free(&self->census);
    heritage_free(&self->heritage);
    buf_free(&self->scratch);
    free(self);
}

/* ---- Committing ---- */

dw_status ingest_result(dw_ingest *self, dw_error *err)
{
    err_clear(err);
    if (err_copy(err, &self->err))
        return DW_OK;
    txn_abort(&self->txn);
    bool began = self->uncommitted || self->committed.number || err->code == DW_DATA;
    if (began && !self->options.dry_run && self->committed.outcome == RUN_UNFINISHED)
        run_failed(self->store, &self->committed, err);
    self->committed.outcome = RUN_FAILED;
    return err->code;
}

bool dw_ingest_due(const dw_ingest *self)
{
    return !ingest_is_atomic(self) && ingest_is_due(self);
}

void ingest_commit(dw_ingest *self)
{
    batch_write(self);
    if (failed(&self->err))
        return;
    resume_write(self);
    rejects_flush(&self->rejects, &self->txn, self->run.number);
    run_put(&self->txn, &self->run);
    ingest_adopt(self, &self->txn);
    if (txn_commit(&self->txn)) {
        self->committed = self->run;
        self->uncommitted = false;
        reach_clear(&self->reach);
    }
}

dw_status dw_ingest_commit(dw_ingest *self, dw_error *err)
{
    if ((self->uncommitted || self->txn.kv) && !ingest_is_atomic(self))
        ingest_commit(self);
    return ingest_result(self, err);
}

/* ---- The end ---- */

static dw_counts counts_of(const struct run *run)
{
    const uint64_t *tallies = run->tallies;
    dw_counts counts = {.run = run->number,
                        .stored = tallies[TALLY_STORED],
                        .duplicate = tallies[TALLY_DUPLICATE],
                        .ignored = tallies[TALLY_IGNORED],
                        .unrouted = tallies[TALLY_UNROUTED],
                        .rejected = tallies[TALLY_REJECTED]};
    counts.read =
        counts.stored + counts.duplicate + counts.ignored + counts.unrouted + counts.rejected;
    return counts;
}

dw_counts dw_ingest_counts(const dw_ingest *self)
{
    return counts_of(&self->committed);
}

/* Fails `refusal` if the input as a whole is no good. */
static void judge(const dw_ingest *self, dw_error *refusal)
{
    dw_counts counts = counts_of(&self->run);
    uint64_t read = counts.read + self->batch_events;
    if (counts.rejected && self->options.strict)
        err_set(refusal, DW_DATA,
                "%" PRIu64 " of %" PRIu64 " rejected under %s: nothing was stored", counts.rejected,
                read, self->options.full ? worded("full") : worded("strict"));
    else if (counts.rejected && counts.rejected == read)
        err_set(refusal, DW_DATA, "every event was rejected");
    else if (read == 0 && self->options.full)
        err_set(refusal, DW_DATA,
                worded("a full ingest with no rows would delete every key: nothing was stored"));
}

/* Drops what a refused run would have stored, and keeps its rejects and its place in the ledger.
 * The events that it withholds count as ignored. */
static void withhold(dw_ingest *self)
{
    uint64_t *tallies = self->run.tallies;
    txn_abort(&self->txn);
    tallies[TALLY_IGNORED] += tallies[TALLY_STORED] + tallies[TALLY_DUPLICATE] + self->batch_events;
    tallies[TALLY_STORED] = tallies[TALLY_DUPLICATE] = 0;
    self->run.number = 0;
    if (self->options.dry_run || !txn_write(&self->txn, self->store, &self->err))
        return;
    run_put(&self->txn, &self->run);
    rejects_flush(&self->rejects, &self->txn, self->run.number);
    txn_commit(&self->txn);
}

static void end_run(dw_ingest *self, dw_error *refusal)
{
    doubts_end(&self->doubts, self->store);
    self->whole.ending = true;
    judge(self, refusal);
    self->run.outcome = failed(refusal) ? RUN_FAILED : RUN_DONE;
    if (failed(refusal))
        snprintf(self->run.detail, sizeof self->run.detail, "%.500s", refusal->message);
    if (failed(refusal) && ingest_is_atomic(self))
        withhold(self);
    else if (self->options.dry_run)
        batch_write(self);
    else
        ingest_commit(self);
    if (self->options.dry_run) {
        rejects_flush(&self->rejects, NULL, 0);
        txn_abort(&self->txn);
        self->run.number = 0;
    }
    if (!failed(&self->err))
        self->committed = self->run;
}

dw_status dw_ingest_finish(dw_ingest *self, dw_rows **report, dw_error *err)
{
    static const char *const names[] = {"run",     "read",     "stored",  "duplicate",
                                        "ignored", "unrouted", "rejected"};
    dw_error refusal;
    err_clear(&refusal);
    if (!failed(&self->err))
        end_run(self, &refusal);
    ingest_result(self, err);

    dw_counts counts = dw_ingest_counts(self);
    const uint64_t numbers[] = {counts.read,    counts.stored,   counts.duplicate,
                                counts.ignored, counts.unrouted, counts.rejected};
    struct list *list = list_new(names, COUNT_OF(names), err);
    if (counts.run)
        list_int(list, counts.run);
    else
        list_null(list);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        list_int(list, numbers[i]);
    list_deliver(list, report, err);
    err_copy(err, &refusal);
    err_set(&self->err, DW_USAGE, "this ingest has ended");
    return err->code;
}
