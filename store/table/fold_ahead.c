#include "table/fold_ahead.h"

#include <stdlib.h>

#include "base/pipeline.h"

enum { WORTH_A_THREAD_EVENTS = 1 << 14, JOB_EVENTS = 4096, JOBS = 4, FETCH_AHEAD_ROWS = 8 };

/* What fold_key has left of one key. Its rows, and its current row, are the next of its job. */
struct folded {
    struct bytes key;
    size_t event_count, row_count;
    bool restarted, deleted, has_current;
};

struct job {
    struct buf keys;     /* of struct folded */
    struct buf rows;     /* of struct record */
    struct buf currents; /* of struct version */
};

struct fold_ahead {
    /* The other thread's, until the pipeline has given its last job. */
    dw_error err;
    struct txn txn;
    struct source_day_reader reader;
    struct fold fold;
    struct table table; /* all zero unless it finds the current rows */
    struct job jobs[JOBS];

    struct thread_gap gap;
    struct pipeline *pipeline;
    struct kv_part *own_part;
    struct table *own_table;
    bool finds_currents;
    struct job job; /* a copy, since the original lies among those being filled */
    size_t next_key, next_row, next_current;
    const struct version *current; /* of the last key, or NULL */
};

static bool fill(void *context, void *room)
{
    struct fold_ahead *self = context;
    const struct fold *fold = &self->fold;
    struct job *job = room;
    job->keys.size = job->rows.size = job->currents.size = 0;
    struct bytes key;
    for (size_t events = 0;
         events < JOB_EVENTS && day_reader_seek(&self->reader, (struct bytes){0}, &key) &&
         fold_key(&self->fold, &self->reader, key, END_OF_TIME);
         events += fold->event_count) {
        struct version current;
        struct folded folded = {key,
                                fold->event_count,
                                fold->row_count,
                                fold->restarted,
                                fold->deleted,
                                self->table.txn && table_current(&self->table, key, &current)};
        if (folded.has_current)
            buf_add(&job->currents, &current, sizeof current);
        buf_add(&job->keys, &folded, sizeof folded);
        buf_add(&job->rows, fold->rows, fold->row_count * sizeof *fold->rows);
    }
    return job->keys.size && !failed(&self->err);
}

/* An emptied part and one of format 1 have the same revision. */
static bool is_unchanged(struct kv_part *committed, struct kv_part *own)
{
    return kv_revision(committed) == kv_revision(own) && kv_count(committed) == kv_count(own);
}

/* A zipper's current rows are in two parts. A snapshot's may be in any partition. */
static void open_table(struct fold_ahead *self)
{
    struct table table;
    const struct table *own = self->own_table;
    table_open(&table, &self->txn, own->relation);
    self->finds_currents = own->recent && is_unchanged(table.recent, own->recent) &&
                           is_unchanged(table.open, own->open);
    if (self->finds_currents)
        self->table = table;
}

struct fold_ahead *fold_ahead_start(struct table *table, const struct source_day_reader *own)
{
    const struct txn *txn = table->txn;
    const struct relation *source = table->relation->source;
    struct fold_ahead *self =
        kv_count(own->part) < WORTH_A_THREAD_EVENTS ? NULL : alloc(txn->err, 1, sizeof *self);
    if (!self)
        return NULL;
    self->own_part = own->part;
    self->own_table = table;
    for (size_t i = 0; i < JOBS; i++)
        self->jobs[i].keys.err = self->jobs[i].rows.err = self->jobs[i].currents.err = &self->err;
    if (!txn_read(&self->txn, txn->store, NULL, NULL, &self->err)) {
        free(self);
        return NULL;
    }
    day_reader_open(&self->reader, &self->txn, source, own->day);
    open_table(self);
    if (is_unchanged(self->reader.part, own->part) && self->reader.marks.size == own->marks.size &&
        fold_init(&self->fold, source, &self->err))
        self->pipeline = pipeline_start(
            &(struct pipeline_plan){self, self->jobs, JOBS, sizeof *self->jobs, fill, NULL},
            txn->err);
    if (self->pipeline)
        return self;
    fold_ahead_stop(self);
    return NULL;
}

static void fetch_row(struct bytes row)
{
    __builtin_prefetch(row.data);
    __builtin_prefetch(row.data + row.size / 2);
}

bool fold_ahead_next(struct fold_ahead *self, struct fold *fold, struct bytes *key)
{
    dw_error *own_err = self->own_table->txn->err;
    if (self->next_key == BUF_COUNT(&self->job.keys, struct folded)) {
        const struct job *job = pipeline_next(self->pipeline);
        if (!job) {
            err_copy(own_err, &self->err);
            return false;
        }
        self->job = *job;
        self->next_key = self->next_row = self->next_current = 0;
    }
    const struct folded *folded = &BUF_ITEMS(&self->job.keys, struct folded)[self->next_key++];
    const struct record *rows = BUF_ITEMS(&self->job.rows, struct record);
    if (self->next_row + FETCH_AHEAD_ROWS < BUF_COUNT(&self->job.rows, struct record))
        fetch_row(rows[self->next_row + FETCH_AHEAD_ROWS].row);
    *key = folded->key;
    fold->event_count = folded->event_count;
    fold->restarted = folded->restarted;
    fold->deleted = folded->deleted;
    fold->part = self->own_part;
    fold->rows = folded->row_count ? rows + self->next_row : NULL;
    fold->row_count = folded->row_count;
    self->next_row += folded->row_count;
    const struct version *currents = BUF_ITEMS(&self->job.currents, struct version);
    self->current = folded->has_current ? &currents[self->next_current++] : NULL;
    if (self->next_current + FETCH_AHEAD_ROWS < BUF_COUNT(&self->job.currents, struct version))
        fetch_row(currents[self->next_current + FETCH_AHEAD_ROWS].row);
    return !failed(own_err);
}

bool fold_ahead_current(struct fold_ahead *self, struct bytes key, struct version *version)
{
    if (!self->finds_currents)
        return table_current(self->own_table, key, version);
    if (self->current)
        *version = *self->current;
    return self->current;
}

void fold_ahead_stop(struct fold_ahead *self)
{
    if (!self)
        return;
    if (self->pipeline)
        pipeline_stop(self->pipeline);
    for (size_t i = 0; i < JOBS; i++) {
        buf_free(&self->jobs[i].keys);
        buf_free(&self->jobs[i].rows);
        buf_free(&self->jobs[i].currents);
    }
    fold_free(&self->fold);
    day_reader_close(&self->reader);
    txn_abort(&self->txn);
    free(self);
}
