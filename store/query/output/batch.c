#include "query/output/batch.h"

#include <stdlib.h>

#include "base/day.h"
#include "base/pipeline.h"
#include "query/output/widen.h"
#include "row/value.h"

enum { JOBS = 6, REFERENCES_BYTES = 8 << 20 };

/* A batch that is encoded should be large, to compress well. Any other is quicker to make if it
 * fits in the processor's cache. */
enum { CACHED_ROWS = 4096 };

/* References to some rows, and the batch that is made of them. If it is full before `done` reaches
 * `count`, the caller's thread makes further batches of the rest. */
struct job {
    struct batch batch;
    char *references;
    size_t count, done;
    dw_value *values;
    void *scratch;
};

struct batches {
    dw_rows *rows;
    dw_rows *widened; /* owned; then `rows` is this */
    dw_day open_end;
    void (*encode)(struct batch *batch);
    size_t job_rows;
    struct pipeline *pipeline;
    struct job *current;
    bool ended;
    struct job jobs[JOBS];
};

void add_bits(struct buf *out, struct bytes flags)
{
    size_t size = (flags.size + 7) / 8;
    uint8_t *bits = size ? buf_push(out, size) : NULL;
    if (!bits)
        return;
    memset(bits, 0, size);
    for (size_t i = 0; i < flags.size; i++)
        bits[i / 8] |= (uint8_t)(flags.data[i] << (i % 8));
}

/* ---- Values into vectors ---- */

/* False if the number has more digits than the type, which only a damaged row can have. */
static bool scale_decimal(struct bytes text, dw_column type, __int128 *scaled)
{
    unsigned __int128 magnitude = 0;
    int digits = 0, places = 0;
    bool after_point = false;
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] >= '0') {
            magnitude = magnitude * 10 + (unsigned)(text.data[i] - '0');
            digits += magnitude != 0;
            places += after_point;
        }
        after_point |= text.data[i] == '.';
    }
    for (; places < type.scale; places++, digits += magnitude != 0)
        magnitude *= 10;
    *scaled = (__int128)(text.data[0] == '-' ? -magnitude : magnitude);
    return places == type.scale && digits <= type.precision;
}

static double real_of(const dw_value *value)
{
    if (value->type != DW_DECIMAL)
        return value->type == DW_FLOAT ? value->real : (double)value->integer;
    /* Widening has seen to it that both numbers are exact, so the quotient is the nearest float. */
    const char *point = memchr(value->text, '.', value->size);
    dw_column type = {.scale = point ? (int)(value->text + value->size - point - 1) : 0};
    __int128 scaled;
    scale_decimal(bytes_of(value->text, value->size), type, &scaled);
    double power = 1;
    for (int i = 0; i < type.scale; i++)
        power *= 10;
    return (double)scaled / power;
}

/* Returns the bytes that it added. */
static size_t add_text(struct vector *vector, const dw_value *value)
{
    struct room room;
    struct bytes text =
        value->type == DW_TEXT ? bytes_of(value->text, value->size) : value_text(value, &room);
    buf_bytes(&vector->data, text);
    buf_add(&vector->offsets, &(int32_t){(int32_t)vector->data.size}, sizeof(int32_t));
    return sizeof(int32_t) + text.size;
}

/* `present` is written only at a NULL and at the batch's end: the rows in between had values. */
static void mark_present_before(struct vector *vector, size_t row)
{
    size_t count = row - vector->present.size;
    uint8_t *flags = count ? buf_push(&vector->present, count) : NULL;
    if (flags)
        memset(flags, 1, count);
}

static size_t add_value(struct vector *vector, size_t row, const dw_value *value, dw_day open_end)
{
    if (value->type == DW_NULL) {
        mark_present_before(vector, row);
        buf_byte(&vector->present, 0);
        vector->nulls++;
    }
    if (vector->type.type == DW_TEXT)
        return add_text(vector, value);
    union {
        __int128 decimal;
        int64_t integer;
        double real;
    } slot = {0};
    struct room room;
    if (value->type == DW_NULL)
        slot.integer = 0;
    else if (vector->type.type == DW_FLOAT)
        slot.real = real_of(value);
    else if (vector->type.type == DW_DATE)
        slot.integer = (value->integer == DW_DAY_OPEN ? open_end : value->integer) - DAY_1970;
    else if (vector->type.type != DW_DECIMAL)
        slot.integer = value->integer;
    else if (!scale_decimal(value_text(value, &room), vector->type, &slot.decimal))
        err_damage(vector->data.err, "a row is damaged: a decimal does not fit its column");
    uint8_t *out = buf_room(&vector->data, sizeof slot);
    if (out) {
        memcpy(out, &slot, sizeof slot);
        vector->data.size += vector->slot_bytes;
    }
    return vector->slot_bytes;
}

/* ---- Jobs ---- */

static void batch_clear(struct batch *batch)
{
    batch->rows = batch->encoded.size = batch->facts.size = 0;
    for (struct vector *vector = batch->vectors; vector < batch->vectors + batch->width; vector++) {
        vector->nulls = vector->present.size = vector->offsets.size = vector->data.size = 0;
        if (vector->type.type == DW_TEXT)
            buf_add(&vector->offsets, &(int32_t){0}, sizeof(int32_t));
    }
}

/* The job's next row; or, from rows that hand out no references, the next of all. */
static const dw_value *next_row(struct batches *self, struct job *job)
{
    dw_rows *rows = self->rows;
    if (!rows->split) {
        self->ended = failed(&rows->err) || !rows->next(rows);
        return self->ended ? NULL : rows->values;
    }
    if (job->done == job->count)
        return NULL;
    const void *reference = job->references + job->done++ * rows->split->reference_size;
    return rows->split->expand(rows, reference, job->values, job->scratch, &job->batch.err)
               ? job->values
               : NULL;
}

static void job_work(void *context, void *argument, size_t worker)
{
    (void)worker;
    struct batches *self = context;
    struct job *job = argument;
    struct batch *batch = &job->batch;
    batch_clear(batch);
    struct vector *vectors = batch->vectors;
    size_t width = batch->width, row = 0;
    for (size_t bytes = 0; row < self->job_rows && bytes < BATCH_BYTES; row++) {
        const dw_value *values = failed(&batch->err) ? NULL : next_row(self, job);
        if (!values)
            break;
        for (size_t i = 0; i < width; i++)
            bytes += add_value(&vectors[i], row, &values[i], self->open_end);
    }
    batch->rows = row;
    for (size_t i = 0; i < width; i++)
        mark_present_before(&vectors[i], row);
    if (self->encode && batch->rows && !failed(&batch->err))
        self->encode(batch);
}

static bool job_fill(void *context, void *argument)
{
    struct batches *self = context;
    const struct rows_split *split = self->rows->split;
    struct job *job = argument;
    if (!job->references)
        job->references = alloc(&self->rows->err, self->job_rows, split->reference_size);
    job->count = job->done = 0;
    for (size_t taken = 1; taken && job->count < self->job_rows && !failed(&self->rows->err);
         job->count += taken)
        taken = split->take(self->rows, job->references + job->count * split->reference_size,
                            self->job_rows - job->count);
    return job->count > 0;
}

static void job_init(struct job *job, const struct batches *self, dw_error *err)
{
    static const uint8_t SLOT_BYTES[] = {[DW_INT] = 8,  [DW_DECIMAL] = 16, [DW_FLOAT] = 8,
                                         [DW_BOOL] = 1, [DW_DATE] = 4,     [DW_TIMESTAMP] = 8};
    struct batch *batch = &job->batch;
    const dw_rows *rows = self->rows;
    const struct buf empty = {.err = &batch->err};
    job->values = alloc(err, rows->width, sizeof *job->values);
    job->scratch = alloc(err, 1, rows->split ? rows->split->scratch_size : 0);
    batch->encoded = batch->facts = empty;
    batch->vectors = alloc(err, rows->width, sizeof *batch->vectors);
    for (; batch->vectors && batch->width < rows->width; batch->width++) {
        dw_column type = batches_type(self, batch->width);
        batch->vectors[batch->width] =
            (struct vector){type, SLOT_BYTES[type.type], 0, empty, empty, empty};
    }
}

static void job_free(struct job *job)
{
    struct batch *batch = &job->batch;
    for (size_t i = 0; i < batch->width; i++) {
        buf_free(&batch->vectors[i].present);
        buf_free(&batch->vectors[i].offsets);
        buf_free(&batch->vectors[i].data);
    }
    buf_free(&batch->encoded);
    buf_free(&batch->facts);
    free(batch->vectors);
    free(job->references);
    free(job->values);
    free(job->scratch);
}

/* ---- The calls ---- */

dw_column batches_type(const struct batches *self, size_t column)
{
    dw_column type = dw_rows_column(self->rows, column);
    assert(type.type != DW_NULL);
    return type.type == DW_JSON ? (dw_column){.type = DW_TEXT} : type;
}

struct batches *batches_open(dw_rows *rows, dw_day open_end, void (*encode)(struct batch *batch),
                             dw_error *err)
{
    struct batches *self = alloc(err, 1, sizeof *self);
    if (!self)
        return NULL;
    self->open_end = day_for_open_end(open_end);
    self->encode = encode;
    self->job_rows = encode ? BATCH_ROWS : CACHED_ROWS;
    /* Rows that hand out references are stored ones, whose values have their columns' types. */
    if (rows->split) {
        size_t fitting = REFERENCES_BYTES / rows->split->reference_size;
        self->job_rows = fitting < self->job_rows ? fitting : self->job_rows;
    } else {
        rows = self->widened = rows_widened(rows, err);
    }
    self->rows = rows;
    for (size_t i = 0; i < JOBS && !failed(err); i++)
        job_init(&self->jobs[i], self, err);
    if (!failed(err))
        return self;
    batches_close(self);
    return NULL;
}

void batches_close(struct batches *self)
{
    if (!self)
        return;
    pipeline_stop(self->pipeline);
    for (size_t i = 0; i < JOBS; i++)
        job_free(&self->jobs[i]);
    dw_rows_close(self->widened);
    free(self);
}

static struct job *next_job(struct batches *self, dw_error *err)
{
    struct job *job = self->rows->split ? self->current : &self->jobs[0];
    if (!self->rows->split || (job && job->done < job->count)) {
        job_work(self, job, 0);
        return job;
    }
    struct pipeline_plan plan = {self, self->jobs, JOBS, sizeof *job, job_fill, job_work};
    if (!self->pipeline)
        self->pipeline = pipeline_start(&plan, err);
    self->current = self->pipeline ? pipeline_next(self->pipeline) : NULL;
    self->ended = !self->current;
    return self->current;
}

struct batch *batches_next(struct batches *self, dw_error *err)
{
    struct job *job = self->ended || failed(err) ? NULL : next_job(self, err);
    if (job)
        err_copy(err, &job->batch.err);
    if (self->ended) /* until then, the rows' error is a worker's to write */
        err_copy(err, &self->rows->err);
    return job && job->batch.rows && !failed(err) ? &job->batch : NULL;
}
