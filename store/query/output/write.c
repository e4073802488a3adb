/* dw_rows_write: the one way from rows to bytes.
 *
 * 1. The output's `write` is called on the caller's thread only, with the rows in their order.
 * 2. When the rows fail, those before the failure are written, and nothing that would make the
 *    output look complete.
 * 3. Memory is bounded whatever the rows' size: a worker stops at JOB_BYTES, and leaves the rest of
 *    its job to the caller, who sends as it goes. */
#include <stdlib.h>

#include "base/pipeline.h"
#include "query/output/aligned.h"
#include "query/output/parquet.h"
#include "query/output/xlsx.h"

enum { JOBS = 8, JOB_ROWS = 1024, JOB_BYTES = 2 << 20 };

struct writer {
    struct format format;
    dw_rows *rows;
    struct buf out;
    bool first; /* no row has been written */
};

/* Writes up to `limit` rows on this thread. False if there are no more. */
static bool write_in_turn(struct writer *writer, size_t limit)
{
    dw_rows *rows = writer->rows;
    for (size_t i = 0; i < limit; i++) {
        if (failed(writer->out.err) || failed(&rows->err) || !rows->next(rows))
            return false;
        format_row(&writer->format, rows->values, writer->first, &writer->out);
        writer->first = false;
        if (writer->out.size >= FORMAT_SEND_BYTES)
            format_send(&writer->format, &writer->out);
    }
    return true;
}

/* ---- On every core ---- */

struct job {
    char *references;
    size_t count, done;
    dw_value *values;
    void *scratch;
    struct buf out;
    dw_error err;     /* of `out` */
    dw_error damaged; /* of the row at `done` */
};

static bool job_fill(void *context, void *argument)
{
    dw_rows *rows = ((struct writer *)context)->rows;
    struct job *job = argument;
    job->count = rows->split->take(rows, job->references, JOB_ROWS);
    job->done = 0;
    return job->count > 0;
}

static void job_work(void *context, void *argument, size_t worker)
{
    (void)worker;
    const struct writer *writer = context;
    const struct rows_split *split = writer->rows->split;
    struct job *job = argument;
    for (; job->done < job->count && job->out.size < JOB_BYTES; job->done++) {
        const void *reference = job->references + job->done * split->reference_size;
        if (!split->expand(writer->rows, reference, job->values, job->scratch, &job->damaged))
            return;
        format_row(&writer->format, job->values, false, &job->out);
    }
}

static bool job_send(struct writer *writer, struct job *job)
{
    while (format_send(&writer->format, &job->out) && !failed(&job->damaged)) {
        if (job->done == job->count)
            return true;
        job_work(writer, job, 0);
    }
    err_copy(writer->out.err, &job->err);
    return err_copy(writer->out.err, &job->damaged) && !failed(writer->out.err);
}

static void job_init(struct job *job, const dw_rows *rows, dw_error *err)
{
    job->references = alloc(err, JOB_ROWS, rows->split->reference_size);
    job->values = alloc(err, rows->width + 1, sizeof *job->values);
    job->scratch = alloc(err, 1, rows->split->scratch_size + 1);
    job->out.err = &job->err;
}

static void job_free(struct job *job)
{
    free(job->references);
    free(job->values);
    free(job->scratch);
    buf_free(&job->out);
}

static void write_side_by_side(struct writer *writer, dw_error *err)
{
    struct job *jobs = alloc(err, JOBS, sizeof *jobs);
    if (!jobs)
        return;
    for (size_t i = 0; i < JOBS; i++)
        job_init(&jobs[i], writer->rows, err);
    struct pipeline_plan plan = {writer, jobs, JOBS, sizeof *jobs, job_fill, job_work};
    struct pipeline *pipeline = failed(err) ? NULL : pipeline_start(&plan, err);
    if (pipeline) {
        struct job *job;
        while ((job = pipeline_next(pipeline)) && job_send(writer, job))
            continue;
        pipeline_stop(pipeline);
    }
    for (size_t i = 0; i < JOBS; i++)
        job_free(&jobs[i]);
    free(jobs);
}

/* ---- The call ---- */

static void write_lines(struct writer *writer, dw_error *err)
{
    format_head(&writer->format, &writer->out);
    /* Threads are started only for rows that fill a job. */
    if (write_in_turn(writer, writer->rows->split ? JOB_ROWS : SIZE_MAX) &&
        format_send(&writer->format, &writer->out))
        write_side_by_side(writer, err);
    if (!failed(&writer->rows->err))
        format_tail(&writer->format, &writer->out);
    else if (writer->first)
        writer->out.size = 0;
    format_send(&writer->format, &writer->out);
}

dw_status dw_rows_write(dw_rows *rows, const dw_output *output, dw_error *err)
{
    err_clear(err);
    struct writer writer = {.rows = rows, .out = {.err = err}, .first = true};
    if (format_open(&writer.format, rows, output, err)) {
        if (output->format == DW_FORMAT_TABLE)
            aligned_write(&writer.format, rows, err);
        else if (output->format == DW_FORMAT_PARQUET)
            parquet_write(&writer.format, rows, err);
        else if (output->format == DW_FORMAT_XLSX)
            xlsx_write(&writer.format, rows, err);
        else
            write_lines(&writer, err);
    }
    err_copy(err, &rows->err);
    buf_free(&writer.out);
    format_close(&writer.format);
    return err->code;
}
