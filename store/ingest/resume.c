/* What one ingest leaves for the next: the state of each named input, the logs, and the bootstraps
 * under way.
 *
 *   #bootstraps:   identity_of_table (8) -> the start's time
 *   INPUT_RECENT:  its snapshot, the first and last day of its readings, the last reading's time,
 *                  then its flips */
#include <stdlib.h>

#include "catalog/input.h"
#include "catalog/route.h"
#include "ingest/ingest.h"

static void input_state_free(struct input_state *input)
{
    buf_free(&input->repeats.counts);
    buf_free(&input->flips.table);
    buf_free(&input->position);
    free(input->name);
    free(input);
}

static void recent_decode(struct input_state *input, struct bytes bytes)
{
    struct unpack in = unpack_of(bytes);
    input->snapshot = (uint16_t)take_varint(&in);
    input->readings.from = (dw_day)take_varint(&in);
    input->readings.through = (dw_day)take_varint(&in);
    input->last_reading = (dw_instant)take_varint(&in);
    flips_take(&input->flips, &in);
}

static void recent_encode(const struct input_state *input, struct buf *out)
{
    if (!input->snapshot && !input->flips.used)
        return;
    buf_varint(out, input->snapshot);
    buf_varint(out, (uint64_t)input->readings.from);
    buf_varint(out, (uint64_t)input->readings.through);
    buf_varint(out, (uint64_t)input->last_reading);
    flips_encode(&input->flips, out);
}

static void read_state(dw_ingest *self, struct input_state *input)
{
    struct txn reading = {0};
    if (!self->txn.kv && !txn_read(&reading, self->store, NULL, NULL, &self->err))
        return;
    const struct txn *txn = reading.kv ? &reading : &self->txn;
    repeats_decode(&input->repeats, input_fact_get(txn, input->name, INPUT_TRANSACTION));
    recent_decode(input, input_fact_get(txn, input->name, INPUT_RECENT));
    txn_abort(&reading);
}

struct input_state *input_state_find(dw_ingest *self, const char *name)
{
    struct input_state **link = &self->inputs;
    for (; *link; link = &(*link)->next)
        if (name ? (*link)->name && strcmp((*link)->name, name) == 0 : !(*link)->name)
            return *link;
    if (name && strlen(name) > DW_KEY_BYTES_MAX)
        err_set(&self->err, DW_USAGE, "the name of an input is over %d bytes", DW_KEY_BYTES_MAX);
    struct input_state *input = failed(&self->err) ? NULL : alloc(&self->err, 1, sizeof *input);
    if (!input)
        return NULL;
    *link = input;
    input->repeats.counts.err = input->flips.table.err = input->position.err = &self->err;
    if (name && !(input->name = strdup(name)))
        err_memory(&self->err);
    else if (name)
        read_state(self, input);
    return failed(&self->err) ? NULL : input;
}

dw_status dw_ingest_position(dw_ingest *self, const char *name, const char *position, dw_error *err)
{
    struct input_state *input = input_state_find(self, name);
    if (input) {
        input->has_position = input->fed = self->uncommitted = true;
        input->position.size = 0;
        if (position) {
            buf_bytes(&input->position, bytes_text(position));
        } else {
            repeats_end(&input->repeats);
            recent_decode(input, (struct bytes){0});
        }
    }
    return ingest_result(self, err);
}

/* A named input's state is freed, to be read again when needed, unless that would be slow. */
static void inputs_write(dw_ingest *self)
{
    for (struct input_state **link = &self->inputs, *input; (input = *link);) {
        if (input->name && input->has_position)
            input_fact_put(&self->txn, input->name, INPUT_POSITION, buf_view(&input->position));
        if (input->name && input->fed) {
            self->scratch.size = 0;
            repeats_encode(&input->repeats, &self->scratch);
            input_fact_put(&self->txn, input->name, INPUT_TRANSACTION, buf_view(&self->scratch));
            self->scratch.size = 0;
            recent_encode(input, &self->scratch);
            input_fact_put(&self->txn, input->name, INPUT_RECENT, buf_view(&self->scratch));
        }
        input->has_position = input->fed = false;
        if (input->name && !input->repeats.open && !input->flips.used) {
            *link = input->next;
            input_state_free(input);
        } else {
            link = &input->next;
        }
    }
}

static void bootstraps_read(dw_ingest *self, const struct txn *txn)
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

struct bootstrap *bootstrap_find(dw_ingest *self, uint64_t table, bool add)
{
    struct bootstrap *known = BUF_ITEMS(&self->bootstraps, struct bootstrap);
    for (size_t i = BUF_COUNT(&self->bootstraps, struct bootstrap); i-- > 0;)
        if (known[i].table == table)
            return &known[i];
    struct bootstrap *added = add ? buf_push(&self->bootstraps, sizeof *added) : NULL;
    if (added)
        *added = (struct bootstrap){.table = table};
    return added;
}

static void bootstraps_write(dw_ingest *self)
{
    struct kv_part *part = kv_side(self->txn.kv, SIDE_BOOTSTRAPS, NULL);
    for (size_t i = 0; i < BUF_COUNT(&self->bootstraps, struct bootstrap); i++) {
        const struct bootstrap *bootstrap = &BUF_ITEMS(&self->bootstraps, struct bootstrap)[i];
        uint8_t key[8];
        put_fixed(key, bootstrap->table, sizeof key);
        self->scratch.size = 0;
        buf_varint(&self->scratch, (uint64_t)bootstrap->start);
        if (bootstrap->changed && bootstrap->start)
            kv_put(part, bytes_of(key, sizeof key), buf_view(&self->scratch));
        else if (bootstrap->changed)
            kv_delete(part, bytes_of(key, sizeof key));
    }
}

void resume_read(dw_ingest *self, const struct txn *txn)
{
    self->bootstraps.size = 0;
    bootstraps_read(self, txn);
    logs_read(&self->logs, txn);
}

void resume_write(dw_ingest *self)
{
    inputs_write(self);
    bootstraps_write(self);
    logs_write(&self->logs, &self->txn);
    resume_read(self, &self->txn); /* for what other ingests have stored meanwhile */
}

void resume_free(dw_ingest *self)
{
    for (struct input_state *input; (input = self->inputs);) {
        self->inputs = input->next;
        input_state_free(input);
    }
    buf_free(&self->bootstraps);
    buf_free(&self->logs.lineages);
}
