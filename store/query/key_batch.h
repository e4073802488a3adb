/* Some hundred thousand lines of a file of keys, looked up together. */
#ifndef QUERY_KEY_BATCH_H
#define QUERY_KEY_BATCH_H

#include "base/sorter.h"
#include "query/lookup.h"
#include "read/reader.h"

enum { BATCH_CHUNKS_MAX = 16 };

/* What every batch of a call is asked. */
struct key_batch_question {
    const char *table;
    const char *origin; /* what messages call the file */
    dw_day as_of;       /* for lines without a day */
    dw_reading reading;
};

/* Each has a read transaction of its own, and is used by one thread at a time. */
struct key_batch {
    const struct key_batch_question *question;
    struct txn txn;
    struct finder finder;
    dw_error err;     /* of the transaction: no line has an answer */
    dw_error problem; /* of the line after the last one that has */
    dw_day latest_day;

    struct key_rules rules;
    dw_day earliest_day; /* that was checked */
    struct chunk chunks[BATCH_CHUNKS_MAX];
    size_t chunk_count;
    struct reader *reader;
    struct sorter *sorter;
    struct buf lines;
    struct buf keys;
};

/* Begins the transaction of an all-zero batch, which is to be closed also after false. A batch
 * other than `first` reads the commit of that one, and is to be closed before it. */
bool key_batch_open(struct key_batch *batch, const struct key_batch *first, dw_store *store,
                    const struct key_batch_question *question);
void key_batch_close(struct key_batch *batch);

/* Takes the next lines of the input. False if there are none. */
bool key_batch_fill(struct key_batch *batch, struct input *input, dw_error *err);

/* Looks them up. */
void key_batch_work(struct key_batch *batch);

/* The answers, in the order of the lines. A key lives until the batch is filled again. */
size_t key_batch_count(const struct key_batch *batch);
struct row_ref key_batch_row(const struct key_batch *batch, size_t index);

#endif
