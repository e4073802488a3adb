/* dw_get_keys: batches of lines are looked up side by side, and handed out in order.
 *
 * 1. A transaction serves one thread at a time, so each batch has its own, and all of them see one
 *    commit.
 * 2. Memory is that of a few batches, however long the file is. */
#include <assert.h>
#include <stdlib.h>

#include "base/pipeline.h"
#include "query/answer.h"
#include "query/key_batch.h"
#include "query/scan.h"

enum { BATCHES = 4, PREFETCH_BYTES = 256 };

/* What outlives the call, and has to exist before the width of the rows is known. */
struct lookups {
    const dw_store *store;
    struct key_batch_question question;
    struct arena strings;
    struct key_batch batches[BATCHES];
    struct input *input;
    dw_error input_err;
    struct pipeline *pipeline;
    struct key_batch *current;
    size_t handed;     /* how many of its rows have been handed out */
    dw_day latest_day; /* the latest that any line so far has asked about */
    bool warned;
};

struct keyed {
    struct answer answer;
    struct rows_split split;
    struct lookups *lookups;
};

/* A reference carries its key, since the batch is used again while it waits to be formatted. */
struct reference {
    struct row_ref row;
    uint8_t key[KEY_BYTES_MAX];
};

static bool fill(void *context, void *batch)
{
    struct lookups *lookups = context;
    return key_batch_fill(batch, lookups->input, &lookups->input_err);
}

static void work(void *context, void *batch, size_t worker)
{
    (void)context;
    (void)worker;
    key_batch_work(batch);
}

/* Whether there is a row to hand out, waiting for the next batch if need be. */
static bool reach_row(struct lookups *lookups, dw_error *err)
{
    struct key_batch *batch = lookups->current;
    if (store_cancelled(lookups->store, err))
        return false;
    while (!batch || lookups->handed == key_batch_count(batch)) {
        if (batch && !(err_copy(err, &batch->err) && err_copy(err, &batch->problem)))
            return false;
        batch = lookups->current = pipeline_next(lookups->pipeline);
        lookups->handed = 0;
        if (!batch) {
            err_copy(err, &lookups->input_err);
            return false;
        }
        if (batch->latest_day > lookups->latest_day)
            lookups->latest_day = batch->latest_day;
    }
    assert(lookups->handed < key_batch_count(batch));
    return true;
}

static bool keyed_next(dw_rows *rows)
{
    struct lookups *lookups = ((struct keyed *)rows)->lookups;
    if (!reach_row(lookups, &rows->err))
        return false;
    struct row_ref row = key_batch_row(lookups->current, lookups->handed++);
    return answer_show((struct answer *)rows, &row);
}

static void prefetch(struct bytes row)
{
    size_t size = row.size < PREFETCH_BYTES ? row.size : PREFETCH_BYTES;
    for (size_t at = 0; at < size; at += CACHE_LINE_BYTES)
        __builtin_prefetch(row.data + at);
    if (size)
        __builtin_prefetch(row.data + size - 1);
}

static size_t keyed_take(dw_rows *rows, void *room, size_t count)
{
    struct lookups *lookups = ((struct keyed *)rows)->lookups;
    if (!reach_row(lookups, &rows->err))
        return 0;
    struct reference *references = room;
    size_t left = key_batch_count(lookups->current) - lookups->handed;
    count = count < left ? count : left;
    for (size_t i = 0; i < count; i++) {
        struct row_ref row = key_batch_row(lookups->current, lookups->handed++);
        row.key.data = memcpy(references[i].key, row.key.data, row.key.size);
        references[i].row = row;
    }
    /* The rows lie all over the file. Asked for together, their waits for memory overlap. */
    for (size_t i = 0; i < count; i++)
        prefetch(references[i].row.row);
    return count;
}

static void lookups_stop(struct lookups *lookups)
{
    if (lookups->pipeline) {
        input_cancel(lookups->input);
        pipeline_stop(lookups->pipeline);
    }
    lookups->pipeline = NULL;
}

static void lookups_free(struct lookups *lookups)
{
    lookups_stop(lookups);
    for (size_t i = BATCHES; i-- > 0;)
        key_batch_close(&lookups->batches[i]);
    if (lookups->input)
        input_close(lookups->input);
    arena_free(&lookups->strings);
    free(lookups);
}

static void keyed_close(dw_rows *rows)
{
    struct lookups *lookups = ((struct keyed *)rows)->lookups;
    const struct key_batch *first = &lookups->batches[0];
    lookups_stop(lookups);
    /* The warning waits until here: it needs the days of all lines, and the caller's thread. */
    if (!lookups->warned && !failed(&first->err))
        scan_warn(&first->txn, first->finder.relation, lookups->latest_day);
    lookups_free(lookups);
    answer_free(rows);
}

static bool open_batches(struct lookups *lookups, dw_store *store, dw_error *err)
{
    struct key_batch *batches = lookups->batches;
    for (struct key_batch *batch = batches; batch < batches + BATCHES; batch++)
        if (!key_batch_open(batch, batches, store, &lookups->question))
            return err_copy(err, &batch->err);
    return true;
}

static bool lookups_start(struct lookups *lookups, dw_store *store, const char *path, dw_error *err)
{
    struct key_batch_question *question = &lookups->question;
    const char *encoding = question->reading.encoding;
    lookups->strings.err = err;
    path = arena_string(&lookups->strings, bytes_text(path));
    if (encoding)
        question->reading.encoding = arena_string(&lookups->strings, bytes_text(encoding));
    if (failed(err) || !open_batches(lookups, store, err))
        return false;
    question->origin = strcmp(path, "-") == 0 ? "standard input" : path;
    lookups->input = input_open_fields(path, &question->reading, err);
    if (!lookups->input)
        return false;
    struct pipeline_plan plan = {lookups, lookups->batches, BATCHES, sizeof(struct key_batch), fill,
                                 work};
    const struct key_batch *first = &lookups->batches[0];
    lookups->warned = scan_warn(&first->txn, first->finder.relation, question->as_of);
    lookups->pipeline = pipeline_start(&plan, err);
    return lookups->pipeline != NULL;
}

dw_status dw_get_keys(dw_store *store, const char *table, const char *path, dw_day as_of,
                      const dw_reading *reading, dw_rows **rows, dw_error *err)
{
    err_clear(err);
    *rows = NULL;
    struct lookups *lookups = alloc(err, 1, sizeof *lookups);
    if (!lookups)
        return err->code;
    lookups->store = store;
    lookups->question = (struct key_batch_question){.table = table, .as_of = as_of};
    if (reading)
        lookups->question.reading = *reading;
    const struct key_batch *first = &lookups->batches[0];
    struct keyed *keyed = NULL;
    if (lookups_start(lookups, store, path, err))
        keyed = answer_new(first->txn.schema, first->finder.relation, sizeof *keyed, err);
    if (!keyed) {
        lookups_free(lookups);
        return err->code;
    }
    keyed->lookups = lookups;
    keyed->split = (struct rows_split){
        sizeof(struct reference), decoded_size(keyed->answer.relation), keyed_take, answer_expand};
    *rows = &keyed->answer.rows;
    (*rows)->split = &keyed->split;
    (*rows)->next = keyed_next;
    (*rows)->close = keyed_close;
    return DW_OK;
}
