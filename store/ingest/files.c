/* Ingest from files and pipes: worker threads read and encode chunks, while the caller's thread
 * puts them in sequence and decides when to commit. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/pipeline.h"
#include "base/thread.h"
#include "ingest/ingest.h"

enum {
    /* The workers run this far ahead, which keeps them busy through a commit. */
    JOBS = 128,
    AHEAD_BYTES = 256 << 20,
    JOB_KEPT_BYTES = 3 << 20,
    PIPE_COMMIT_MS = 400,
    PIPE_POLL_MS = 20
};

struct job {
    struct chunk chunk;
    struct encodings encodings;
    const struct schema *schema;
    bool is_read;
    bool is_encoded; /* else the caller's thread does it, item by item */
    size_t weight;
    dw_error err;
};

struct files {
    dw_ingest *ingest;
    struct input *input;
    bool input_failed;
    uint64_t done_bytes, total_bytes;
    struct encoder *encoders[PIPELINE_WORKERS_MAX];

    pthread_mutex_t mutex; /* guards these three */
    pthread_cond_t lighter;
    const struct schema *schema;
    size_t ahead_bytes;

    struct job jobs[JOBS];
};

static size_t job_weight(const struct job *job)
{
    return job->chunk.text.capacity + job->encodings.items.capacity + job->encodings.bytes.capacity;
}

static void job_free(struct job *job)
{
    buf_free(&job->chunk.text);
    encodings_free(&job->encodings);
}

static void weigh(struct files *self, struct job *job, size_t weight)
{
    pthread_mutex_lock(&self->mutex);
    self->ahead_bytes += weight - job->weight;
    job->weight = weight;
    pthread_cond_signal(&self->lighter);
    pthread_mutex_unlock(&self->mutex);
}

static bool read_job(void *context, void *argument)
{
    struct files *self = context;
    struct job *job = argument;
    pthread_mutex_lock(&self->mutex);
    while (self->ahead_bytes > AHEAD_BYTES && self->schema)
        pthread_cond_wait(&self->lighter, &self->mutex);
    pthread_mutex_unlock(&self->mutex);
    if (self->input_failed)
        return false;
    job->is_read = input_next(self->input, &job->chunk, &job->err);
    self->input_failed = failed(&job->err);
    return job->is_read || self->input_failed;
}

static void encode_job(void *context, void *argument, size_t worker)
{
    struct files *self = context;
    struct job *job = argument;
    pthread_mutex_lock(&self->mutex);
    schema_release(job->schema);
    job->schema = self->schema ? schema_retain(self->schema) : NULL;
    pthread_mutex_unlock(&self->mutex);

    struct encoder **encoder = &self->encoders[worker];
    if (job->is_read && !*encoder)
        *encoder = encoder_new(&self->ingest->setup, &job->err);
    job->is_encoded = job->schema && !failed(&job->err) &&
                      encode_chunk(*encoder, job->schema, &job->chunk, &job->encodings);
    if (*encoder && (*encoder)->err.code == DW_STORE)
        err_copy(&job->err, &(*encoder)->err);
    weigh(self, job, job_weight(job));
}

/* The schema that workers encode for from now on; NULL tells them to stop. */
static void share_schema(struct files *self, const struct schema *schema)
{
    pthread_mutex_lock(&self->mutex);
    schema_release(self->schema);
    self->schema = schema ? schema_retain(schema) : NULL;
    pthread_cond_broadcast(&self->lighter);
    pthread_mutex_unlock(&self->mutex);
}

static void take_job(struct files *self, struct job *job, struct origin *origin)
{
    dw_ingest *ingest = self->ingest;
    ingest_refresh(ingest);
    if (failed(&ingest->err) || !err_copy(&ingest->err, &job->err))
        return;
    if (origin->first_line == 0)
        ingest->rejects.header = dialect_header(job->chunk.dialect);
    origin->first_line = job->chunk.first_line;
    if (job->chunk.insert)
        whole_cover_table(ingest, (const char *)job->chunk.insert->database.data,
                          (const char *)job->chunk.insert->table.data);
    if (job->is_encoded && job->schema == ingest->schema)
        sequence_encodings(ingest, &job->encodings, origin);
    else
        sequence_chunk(ingest, &job->chunk, origin);
    share_schema(self, ingest->schema);
    if (job->weight > JOB_KEPT_BYTES)
        job_free(job);
    weigh(self, job, 0);
}

/* Input in key order is written batch by batch, while the workers read on. Any other waits in the
 * sorter's file until the end: writing it batch by batch would rewrite every page each time. */
static void relieve_batch(dw_ingest *ingest, bool is_pipe)
{
    const dw_ingest_request *options = &ingest->options;
    /* A file of rows is taken whole or, if it turns out to be broken, not at all. */
    bool may_commit = !ingest_is_atomic(ingest) && (is_pipe || !options->reading.kind);
    bool may_write = may_commit || (!is_pipe && !options->strict);
    bool full = sorter_full(ingest->batch);
    if (may_commit &&
        (ingest_is_due(ingest) || (full && (is_pipe || sorter_in_order(ingest->batch)))))
        ingest_commit(ingest);
    else if (full && may_write && sorter_in_order(ingest->batch))
        batch_write(ingest);
    else if (full)
        sorter_spill(ingest->batch);
}

/* Waits for a pipe's next chunk, committing what has arrived by the deadline. */
static void wait_for_pipe(dw_ingest *ingest, struct pipeline *pipeline,
                          const struct timespec *deadline)
{
    while (ingest->uncommitted && !ingest_is_atomic(ingest) && !failed(&ingest->err)) {
        if (thread_past(deadline))
            ingest_commit(ingest);
        else if (pipeline_ready(pipeline, PIPE_POLL_MS))
            return;
    }
}

static void take_jobs(struct files *self, struct pipeline *pipeline, struct origin *origin)
{
    dw_ingest *ingest = self->ingest;
    bool is_pipe = input_size(self->input) == 0;
    struct timespec deadline = thread_deadline(PIPE_COMMIT_MS);
    for (struct job *job; !failed(&ingest->err) && (job = pipeline_next(pipeline));) {
        if (!ingest->uncommitted)
            deadline = thread_deadline(PIPE_COMMIT_MS);
        take_job(self, job, origin);
        if (!failed(&ingest->err))
            relieve_batch(ingest, is_pipe);
        store_progress(ingest->store, "ingest", "bytes",
                       self->done_bytes + input_offset(self->input), self->total_bytes);
        if (is_pipe)
            wait_for_pipe(ingest, pipeline, &deadline);
    }
}

static void read_file(struct files *self, const char *path)
{
    dw_ingest *ingest = self->ingest;
    const dw_reading *reading = &ingest->options.reading;
    const struct schema *schema = schema_retain(ingest->schema);
    struct origin origin = {.name = strcmp(path, "-") ? path : "stdin",
                            .input = input_state_find(ingest, NULL)};
    self->input = input_open(
        path, reading, reading->kind ? schema_find(schema, ingest->only) : NULL, &ingest->err);
    if (self->input && input_dump(self->input) && reading->kind != DW_INPUT_SQL)
        err_set(&ingest->err, DW_USAGE, "%s is a dump, and cannot be read among files of rows",
                path);
    share_schema(self, schema);
    struct pipeline_plan plan = {self, self->jobs, JOBS, sizeof(struct job), read_job, encode_job};
    struct pipeline *pipeline = failed(&ingest->err) ? NULL : pipeline_start(&plan, &ingest->err);
    if (pipeline) {
        take_jobs(self, pipeline, &origin);
        share_schema(self, NULL);
        input_cancel(self->input);
        pipeline_stop(pipeline);
        repeats_end(&origin.input->repeats); /* no transaction goes on into the next file */
        if (input_dump(self->input))
            whole_end_dump(ingest, input_dump(self->input), origin.name);
        self->done_bytes += input_size(self->input);
    }
    ingest->rejects.header.size = 0;
    input_close(self->input);
    schema_release(schema);
}

static void read_files(dw_ingest *ingest, const char *const *paths, size_t count)
{
    struct files *self = alloc(&ingest->err, 1, sizeof *self);
    if (!self)
        return;
    self->ingest = ingest;
    self->mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    self->lighter = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    for (size_t i = 0; i < JOBS; i++) {
        self->jobs[i].chunk.text.err = &self->jobs[i].err;
        encodings_init(&self->jobs[i].encodings, &self->jobs[i].err);
    }
    for (size_t i = 0; i < count; i++) {
        struct stat file;
        self->total_bytes += stat(paths[i], &file) == 0 ? (uint64_t)file.st_size : 0;
        if (rejects_go_to(&ingest->rejects, paths[i]))
            err_set(&ingest->err, DW_USAGE, "'%s' is both an input and the file for rejects",
                    ingest->options.rejects_path);
    }
    for (size_t i = 0; i < count && !failed(&ingest->err); i++)
        read_file(self, paths[i]);

    for (size_t i = 0; i < PIPELINE_WORKERS_MAX; i++)
        encoder_free(self->encoders[i]);
    for (size_t i = 0; i < JOBS; i++) {
        job_free(&self->jobs[i]);
        schema_release(self->jobs[i].schema);
    }
    schema_release(self->schema);
    free(self);
}

dw_status dw_ingest_files(dw_ingest *self, const char *const *paths, size_t count, dw_error *err)
{
    struct arena arena = {.err = &self->err};
    struct buf files = {.err = &self->err};
    if (count && !self->run.detail[0]) {
        int used = snprintf(self->run.detail, sizeof self->run.detail, "%.400s",
                            strcmp(paths[0], "-") ? paths[0] : "stdin");
        if (count > 1)
            snprintf(self->run.detail + used, 64, " and %zu more", count - 1);
    }
    if (!failed(&self->err) && input_list(paths, count, &arena, &files, &self->err))
        read_files(self, BUF_ITEMS(&files, const char *), BUF_COUNT(&files, const char *));
    buf_free(&files);
    arena_free(&arena);
    return ingest_result(self, err);
}
