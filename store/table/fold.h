/* The one fold: a key's events of one day, in the order of event/order.h, into its end-of-day row.
 * Each event's columns replace those of the ones before it, and a delete starts an empty row. */
#ifndef TABLE_FOLD_H
#define TABLE_FOLD_H

#include "event/record.h"

#define END_OF_TIME INT64_MAX

/* A source's partition and marks, read in key order. The source must not be written meanwhile. */
struct source_day_reader {
    dw_day day;
    struct kv_part *part;
    struct kv_cursor *cursor;
    bool placed; /* clear it before going back to an earlier key */
    bool has_entry;
    struct kv_entry entry;
    struct buf marks; /* of struct record */
};

void day_reader_open(struct source_day_reader *reader, const struct txn *txn,
                     const struct relation *source, dw_day day);
void day_reader_close(struct source_day_reader *reader);

/* Goes forward to the first row key at or after `from`, and gives it. */
bool day_reader_seek(struct source_day_reader *reader, struct bytes from, struct bytes *key);

struct fold {
    const struct layout *layout;
    const struct record *before; /* if the caller sets it: only what precedes this change of key */
    struct buf events;           /* of struct record */
    struct buf spare;
    struct cell *event_cells;

    size_t event_count; /* marks aside */
    bool restarted;     /* there was a delete: the row owes nothing to earlier days */
    bool deleted;       /* it was the last event */
    struct kv_part *part;
    const struct record *rows; /* the events after the last delete, in order */
    size_t row_count;
    struct cell *cells;
};

bool fold_init(struct fold *fold, const struct relation *source, dw_error *err);
void fold_free(struct fold *fold);

/* Folds the key's events and the day's marks up to the instant `until`, and leaves the reader
 * after them. False if there are none. */
bool fold_key(struct fold *fold, struct source_day_reader *reader, struct bytes key,
              dw_instant until);

/* The end-of-day row of a key that is not deleted, in the source's layout; NULL if it is damaged.
 */
const struct cell *fold_cells(struct fold *fold);

#endif
