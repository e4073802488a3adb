/* What one ingest leaves for the next: its inputs' positions and open upstream transactions, and
 * the bootstraps under way (`#bootstraps`: a hash of database and table -> the start's time). */
#include <stdlib.h>

#include "catalog/input.h"
#include "catalog/route.h"
#include "ingest/ingest.h"

static void stream_free(struct stream *stream)
{
    buf_free(&stream->repeats.counts);
    buf_free(&stream->position);
    free(stream->name);
    free(stream);
}

static void read_transaction(dw_ingest *self, struct stream *stream)
{
    struct txn reading = {0};
    if (!self->txn.kv && !txn_read(&reading, self->store, NULL, NULL, &self->err))
        return;
    const struct txn *txn = reading.kv ? &reading : &self->txn;
    repeats_decode(&stream->repeats, input_fact_get(txn, stream->name, INPUT_TRANSACTION));
    txn_abort(&reading);
}

struct stream *stream_find(dw_ingest *self, const char *name)
{
    struct stream **link = &self->streams;
    for (; *link; link = &(*link)->next)
        if (name ? (*link)->name && strcmp((*link)->name, name) == 0 : !(*link)->name)
            return *link;
    if (name && strlen(name) > DW_KEY_BYTES_MAX)
        err_set(&self->err, DW_USAGE, "the name of an input is over %d bytes", DW_KEY_BYTES_MAX);
    struct stream *stream = failed(&self->err) ? NULL : alloc(&self->err, 1, sizeof *stream);
    if (!stream)
        return NULL;
    *link = stream;
    stream->repeats.counts.err = stream->position.err = &self->err;
    if (name && !(stream->name = strdup(name)))
        err_memory(&self->err);
    else if (name)
        read_transaction(self, stream);
    return failed(&self->err) ? NULL : stream;
}

dw_status dw_ingest_position(dw_ingest *self, const char *input, const char *position,
                             dw_error *err)
{
    struct stream *stream = stream_find(self, input);
    if (stream) {
        stream->has_position = stream->fed = self->uncommitted = true;
        stream->position.size = 0;
        if (position)
            buf_bytes(&stream->position, bytes_text(position));
        else
            repeats_end(&stream->repeats);
    }
    return ingest_result(self, err);
}

/* A named stream with no open transaction is let go: all that there is to it is then stored. */
static void streams_write(dw_ingest *self)
{
    for (struct stream **link = &self->streams, *stream; (stream = *link);) {
        if (stream->name && stream->has_position)
            input_fact_put(&self->txn, stream->name, INPUT_POSITION, buf_view(&stream->position));
        if (stream->name && stream->fed) {
            self->scratch.size = 0;
            repeats_encode(&stream->repeats, &self->scratch);
            input_fact_put(&self->txn, stream->name, INPUT_TRANSACTION, buf_view(&self->scratch));
        }
        stream->has_position = stream->fed = false;
        if (stream->name && !stream->repeats.open) {
            *link = stream->next;
            stream_free(stream);
        } else {
            link = &stream->next;
        }
    }
}

void bootstraps_read(dw_ingest *self, const struct txn *txn)
{
    struct kv_cursor *cursor = kv_cursor(kv_side(txn->kv, SIDE_BOOTSTRAPS, NULL));
    for (struct kv_entry entry; kv_next(cursor, &entry);) {
        struct unpack key = unpack_of(entry.key);
        struct unpack value = unpack_of(entry.value);
        struct bootstrap bootstrap = {take_fixed(&key, 8), (dw_instant)take_varint(&value), false};
        buf_add(&self->bootstraps, &bootstrap, sizeof bootstrap);
    }
    kv_cursor_close(cursor);
}

struct bootstrap *bootstrap_find(dw_ingest *self, uint64_t upstream, bool add)
{
    struct bootstrap *known = BUF_ITEMS(&self->bootstraps, struct bootstrap);
    for (size_t i = BUF_COUNT(&self->bootstraps, struct bootstrap); i-- > 0;)
        if (known[i].upstream == upstream)
            return &known[i];
    struct bootstrap *added = add ? buf_push(&self->bootstraps, sizeof *added) : NULL;
    if (added)
        *added = (struct bootstrap){.upstream = upstream};
    return added;
}

static void bootstraps_write(dw_ingest *self)
{
    struct kv_part *part = kv_side(self->txn.kv, SIDE_BOOTSTRAPS, NULL);
    for (size_t i = 0; i < BUF_COUNT(&self->bootstraps, struct bootstrap); i++) {
        const struct bootstrap *bootstrap = &BUF_ITEMS(&self->bootstraps, struct bootstrap)[i];
        uint8_t key[8];
        put_fixed(key, bootstrap->upstream, sizeof key);
        self->scratch.size = 0;
        buf_varint(&self->scratch, (uint64_t)bootstrap->start);
        if (bootstrap->changed && bootstrap->start)
            kv_put(part, bytes_of(key, sizeof key), buf_view(&self->scratch));
        else if (bootstrap->changed)
            kv_delete(part, bytes_of(key, sizeof key));
    }
    self->bootstraps.size = 0;
    bootstraps_read(self, &self->txn);
}

void resume_write(dw_ingest *self)
{
    streams_write(self);
    bootstraps_write(self);
}

void resume_free(dw_ingest *self)
{
    for (struct stream *stream; (stream = self->streams);) {
        self->streams = stream->next;
        stream_free(stream);
    }
    buf_free(&self->bootstraps);
}
