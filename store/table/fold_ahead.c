#include "table/fold_ahead.h"

#include <stdlib.h>

#include "base/pipeline.h"

enum { WORTH_A_THREAD_EVENTS = 1 << 14, JOB_EVENTS = 4096, JOBS = 4, FETCH_AHEAD_ROWS = 8 };

/* What fold_key has left of one key. Its rows are the next ones of its job. */
struct folded {
    struct bytes key;
    size_t event_count, row_count;
    bool restarted, deleted;
};

struct job {
    struct buf keys; /* of struct folded */
    struct buf rows; /* of struct record */
};

struct fold_ahead {
    /* The other thread's, until the pipeline has given its last job. */
    dw_error err;
    struct txn txn;
    struct source_day_reader reader;
    struct fold fold;
    struct job jobs[JOBS];

    struct thread_gap gap;
    struct pipeline *pipeline;
    struct kv_part *own_part;
    dw_error *own_err;
    struct job job; /* a copy, since the original lies among those being filled */
    size_t next_key, next_row;
};

static bool fill(void *context, void *room)
{
    struct fold_ahead *self = context;
    const struct fold *fold = &self->fold;
    struct job *job = room;
    job->keys.size = job->rows.size = 0;
    struct bytes key;
    for (size_t events = 0;
         events < JOB_EVENTS && day_reader_seek(&self->reader, (struct bytes){0}, &key) &&
         fold_key(&self->fold, &self->reader, key, END_OF_TIME);
         events += fold->event_count) {
        struct folded folded = {key, fold->event_count, fold->row_count, fold->restarted,
                                fold->deleted};
        buf_add(&job->keys, &folded, sizeof folded);
        buf_add(&job->rows, fold->rows, fold->row_count * sizeof *fold->rows);
    }
    return job->keys.size && !failed(&self->err);
}

struct fold_ahead *fold_ahead_start(const struct txn *txn, const struct relation *source,
                                    const struct source_day_reader *own)
{
    struct fold_ahead *self =
        kv_count(own->part) < WORTH_A_THREAD_EVENTS ? NULL : alloc(txn->err, 1, sizeof *self);
    if (!self)
        return NULL;
    self->own_part = own->part;
    self->own_err = txn->err;
    for (size_t i = 0; i < JOBS; i++)
        self->jobs[i].keys.err = self->jobs[i].rows.err = &self->err;
    if (!txn_read(&self->txn, txn->store, NULL, NULL, &self->err)) {
        free(self);
        return NULL;
    }
    day_reader_open(&self->reader, &self->txn, source, own->day);
    if (kv_revision(self->reader.part) == kv_revision(own->part) &&
        self->reader.marks.size == own->marks.size && fold_init(&self->fold, source, &self->err))
        self->pipeline = pipeline_start(
            &(struct pipeline_plan){self, self->jobs, JOBS, sizeof *self->jobs, fill, NULL},
            txn->err);
    if (self->pipeline)
        return self;
    fold_ahead_stop(self);
    return NULL;
}

bool fold_ahead_next(struct fold_ahead *self, struct fold *fold, struct bytes *key)
{
    if (self->next_key == BUF_COUNT(&self->job.keys, struct folded)) {
        const struct job *job = pipeline_next(self->pipeline);
        if (!job) {
            err_copy(self->own_err, &self->err);
            return false;
        }
        self->job = *job;
        self->next_key = self->next_row = 0;
    }
    const struct folded *folded = &BUF_ITEMS(&self->job.keys, struct folded)[self->next_key++];
    const struct record *rows = BUF_ITEMS(&self->job.rows, struct record);
    if (self->next_row + FETCH_AHEAD_ROWS < BUF_COUNT(&self->job.rows, struct record)) {
        struct bytes later = rows[self->next_row + FETCH_AHEAD_ROWS].row;
        __builtin_prefetch(later.data);
        __builtin_prefetch(later.data + later.size / 2);
    }
    *key = folded->key;
    fold->event_count = folded->event_count;
    fold->restarted = folded->restarted;
    fold->deleted = folded->deleted;
    fold->part = self->own_part;
    fold->rows = folded->row_count ? rows + self->next_row : NULL;
    fold->row_count = folded->row_count;
    self->next_row += folded->row_count;
    return !failed(self->own_err);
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
    }
    fold_free(&self->fold);
    day_reader_close(&self->reader);
    txn_abort(&self->txn);
    free(self);
}
