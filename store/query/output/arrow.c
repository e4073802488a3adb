/* dw_rows_arrow: batches as a stream of Arrow's C data interface. A batch is a struct array with a
 * child for each column.
 *
 * 1. What is handed out owns its memory, and may outlive the stream and the store.
 * 2. A consumer may move a child away from its parent, so each child owns its own buffers. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "query/output/batch.h"

/* The interface's three structs, whose layout Arrow's specification fixes. */
struct ArrowSchema {
    const char *format, *name, *metadata;
    int64_t flags, n_children;
    struct ArrowSchema **children, *dictionary;
    void (*release)(struct ArrowSchema *);
    void *private_data;
};

struct ArrowArray {
    int64_t length, null_count, offset, n_buffers, n_children;
    const void **buffers;
    struct ArrowArray **children, *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};

struct ArrowArrayStream {
    int (*get_schema)(struct ArrowArrayStream *, struct ArrowSchema *out);
    int (*get_next)(struct ArrowArrayStream *, struct ArrowArray *out);
    const char *(*get_last_error)(struct ArrowArrayStream *);
    void (*release)(struct ArrowArrayStream *);
    void *private_data;
};

enum { ARROW_FLAG_NULLABLE = 2, ARROW_BUFFERS_MAX = 3, FORMAT_BYTES = 16 };

struct arrow_stream {
    dw_rows *rows;
    dw_store *handle;
    struct batches *batches;
    dw_error err;
};

static int errno_of(const dw_error *err)
{
    if (!failed(err))
        return 0;
    return err->code != DW_STORE ? EINVAL : dw_error_cause(err) == DW_CAUSE_MEMORY ? ENOMEM : EIO;
}

/* ---- The schema ---- */

static void release_schema(struct ArrowSchema *schema)
{
    for (int64_t i = 0; i < schema->n_children; i++)
        if (schema->children[i]->release)
            schema->children[i]->release(schema->children[i]);
    free(schema->private_data);
    schema->release = NULL;
}

static void describe_column(struct ArrowSchema *child, const char *name, dw_column type,
                            dw_error *err)
{
    static const char *const FORMATS[] = {
        [DW_INT] = "l",  [DW_FLOAT] = "g",  [DW_BOOL] = "b",
        [DW_TEXT] = "u", [DW_DATE] = "tdD", [DW_TIMESTAMP] = "tsu:"};
    size_t name_size = strlen(name) + 1;
    char *texts = alloc(err, 1, FORMAT_BYTES + name_size);
    if (!texts)
        return;
    snprintf(texts, FORMAT_BYTES, "d:%d,%d", type.precision, type.scale);
    *child = (struct ArrowSchema){.format = type.type == DW_DECIMAL ? texts : FORMATS[type.type],
                                  .name = memcpy(texts + FORMAT_BYTES, name, name_size),
                                  .flags = ARROW_FLAG_NULLABLE,
                                  .release = release_schema,
                                  .private_data = texts};
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out)
{
    struct arrow_stream *self = stream->private_data;
    size_t width = self->rows->width;
    struct ArrowSchema *children = alloc(&self->err, width, sizeof *children + sizeof(void *));
    if (!children)
        return errno_of(&self->err);
    *out = (struct ArrowSchema){.format = "+s",
                                .name = "",
                                .n_children = (int64_t)width,
                                .children = (struct ArrowSchema **)(children + width),
                                .release = release_schema,
                                .private_data = children};
    for (size_t i = 0; i < width; i++) {
        out->children[i] = &children[i];
        describe_column(&children[i], self->rows->names[i], batches_type(self->batches, i),
                        &self->err);
    }
    if (failed(&self->err))
        release_schema(out);
    return errno_of(&self->err);
}

/* ---- Batches ---- */

static void release_column(struct ArrowArray *array)
{
    for (size_t i = 0; i < ARROW_BUFFERS_MAX; i++)
        free((void *)array->buffers[i]);
    free((void *)array->buffers);
    array->release = NULL;
}

static void release_batch(struct ArrowArray *array)
{
    for (int64_t i = 0; i < array->n_children; i++)
        if (array->children[i]->release)
            array->children[i]->release(array->children[i]);
    free(array->private_data);
    array->release = NULL;
}

/* Takes the buffer's memory away, and leaves it room for as much again. */
static void *take_memory(struct buf *buf)
{
    buf_room(buf, 1); /* some consumers refuse NULL even for an empty buffer */
    void *memory = buf->data;
    size_t size = buf->size;
    *buf = (struct buf){.err = buf->err};
    buf_room(buf, size);
    return memory;
}

static void *bits_of(const struct buf *flags, dw_error *err)
{
    struct buf bits = {.err = err};
    add_bits(&bits, buf_view(flags));
    return bits.data;
}

static void move_vector(struct ArrowArray *child, struct vector *vector, dw_error *err)
{
    const void **buffers = (const void **)alloc(err, ARROW_BUFFERS_MAX, sizeof *buffers);
    if (!buffers)
        return;
    *child = (struct ArrowArray){.length = (int64_t)vector->present.size,
                                 .null_count = (int64_t)vector->nulls,
                                 .buffers = buffers,
                                 .release = release_column};
    buffers[child->n_buffers++] = vector->nulls ? bits_of(&vector->present, err) : NULL;
    if (vector->type.type == DW_TEXT)
        buffers[child->n_buffers++] = take_memory(&vector->offsets);
    buffers[child->n_buffers++] =
        vector->type.type == DW_BOOL ? bits_of(&vector->data, err) : take_memory(&vector->data);
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out)
{
    static const void *no_nulls[1];
    struct arrow_stream *self = stream->private_data;
    *out = (struct ArrowArray){0}; /* without `release`, it says that the stream has ended */
    struct batch *batch = batches_next(self->batches, &self->err);
    struct ArrowArray *children =
        batch ? alloc(&self->err, batch->width, sizeof *children + sizeof(void *)) : NULL;
    if (!children)
        return errno_of(&self->err);
    *out = (struct ArrowArray){.length = (int64_t)batch->rows,
                               .n_buffers = 1,
                               .n_children = (int64_t)batch->width,
                               .buffers = no_nulls,
                               .children = (struct ArrowArray **)(children + batch->width),
                               .release = release_batch,
                               .private_data = children};
    for (size_t i = 0; i < batch->width; i++) {
        out->children[i] = &children[i];
        move_vector(&children[i], &batch->vectors[i], &batch->err);
    }
    if (!err_copy(&self->err, &batch->err))
        release_batch(out);
    return errno_of(&self->err);
}

/* ---- The stream ---- */

static const char *get_last_error(struct ArrowArrayStream *stream)
{
    const struct arrow_stream *self = stream->private_data;
    return failed(&self->err) ? self->err.message : NULL;
}

static void release_stream(struct ArrowArrayStream *stream)
{
    struct arrow_stream *self = stream->private_data;
    batches_close(self->batches);
    dw_rows_close(self->rows);
    dw_close(self->handle);
    free(self);
    stream->release = NULL;
}

dw_status dw_rows_arrow(dw_rows *rows, dw_store *handle, struct ArrowArrayStream *stream,
                        dw_error *err)
{
    err_clear(err);
    *stream = (struct ArrowArrayStream){0};
    struct arrow_stream *self = alloc(err, 1, sizeof *self);
    struct batches *batches = self ? batches_open(rows, DW_DAY_NONE, NULL, err) : NULL;
    if (!batches) {
        free(self);
        return err->code;
    }
    *self = (struct arrow_stream){.rows = rows, .handle = handle, .batches = batches};
    *stream = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release_stream, self};
    return DW_OK;
}
