/* Ingest from memory. A large chunk's second half is encoded on another thread meanwhile. */
#include <stdio.h>

#include "base/hash.h"
#include "base/thread.h"
#include "ingest/ingest.h"
#include "read/fields.h"

enum { SHARED_FROM_BYTES = 128 << 10 };

struct half {
    dw_ingest *ingest;
    const struct schema *schema;
    struct chunk chunk;
    bool is_encoded;
};

static void *encode_half(void *argument)
{
    struct half *half = argument;
    half->is_encoded = encode_chunk(half->ingest->second_encoder, half->schema, &half->chunk,
                                    &half->ingest->second_encodings);
    return NULL;
}

/* The size of the first half, in whole lines; 0 if the chunk is not worth sharing. */
static size_t first_half(dw_ingest *self)
{
    const struct buf *text = &self->chunk.text;
    if (self->chunk.message || text->size < SHARED_FROM_BYTES)
        return 0;
    if (!self->second_encoder && (self->second_encoder = encoder_new(&self->setup, &self->err)))
        encodings_init(&self->second_encodings, &self->second_encoder->err);
    const uint8_t *end = memrchr(text->data, '\n', text->size / 2);
    return end && self->second_encoder ? (size_t)(end + 1 - text->data) : 0;
}

static void take_chunk(dw_ingest *self, struct origin *origin)
{
    size_t size = first_half(self);
    struct chunk first = self->chunk;
    struct half second = {self, schema_retain(self->schema), self->chunk, false};
    second.chunk.text.data += size;
    second.chunk.text.size -= size;
    pthread_t thread;
    bool shared = size && thread_start(&thread, encode_half, &second) == 0;
    if (shared)
        first.text.size = size;
    sequence_chunk(self, &first, origin);
    if (shared) {
        origin->first_line += count_byte(buf_view(&first.text), '\n');
        pthread_join(thread, NULL);
        err_copy(&self->err, &self->second_encoder->err);
        if (second.is_encoded && second.schema == self->schema)
            sequence_encodings(self, &self->second_encodings, origin);
        else
            sequence_chunk(self, &second.chunk, origin);
    }
    schema_release(second.schema);
}

dw_status dw_ingest_feed(dw_ingest *self, const dw_chunk *chunk, dw_error *err)
{
    if (self->options.reading.kind != DW_INPUT_EVENTS)
        err_set(&self->err, DW_USAGE, "plain rows are read from files, not from memory");
    ingest_refresh(self);
    struct origin origin = {.name = chunk->origin ? chunk->origin : "memory",
                            .first_line = chunk->line,
                            .input = input_state_find(self, chunk->input)};
    if (chunk->message && chunk->input) {
        origin.partition = (uint32_t)hash_bytes(bytes_text(chunk->input), 0) | 1;
        origin.offset = (uint64_t)chunk->offset;
    } else if (chunk->line == 0) {
        origin.first_line = 1;
    }
    if (!self->run.detail[0])
        snprintf(self->run.detail, sizeof self->run.detail, "%s", origin.name);
    self->chunk.message = chunk->message;
    self->chunk.text.size = 0;
    buf_add(&self->chunk.text, chunk->data, chunk->size);
    uint8_t *padding = buf_room(&self->chunk.text, JSON_PADDING_BYTES);
    if (!failed(&self->err)) {
        memset(padding, 0, JSON_PADDING_BYTES);
        take_chunk(self, &origin);
    }
    if (!failed(&self->err) && sorter_full(self->batch))
        sorter_spill(self->batch);
    return ingest_result(self, err);
}
