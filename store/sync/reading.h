/* A reading from inside. Its items are taken apart into *entries*, one for each taker, which wait
 * in a sorter.
 *
 *   key:    the taker's index (2 bytes), the row key
 *   value:  kind, op, transaction number and time (varints), counted row, counted notes, label
 *
 * A taker that is empty has nothing to compare with, so unless it is to get a past its rows go
 * straight to the batch. */
#ifndef SYNC_READING_H
#define SYNC_READING_H

#include "sync/differences.h"
#include "sync/sync.h"

enum { TAKER_BYTES = 2 };

enum entry_kind {
    ENTRY_ROW,      /* the key's row in the snapshot */
    ENTRY_REJECTED, /* the snapshot has the key, but its row does not fit */
    ENTRY_BEFORE,   /* a history: its row just before the change that follows */
    ENTRY_CHANGE
};

struct entry {
    enum entry_kind kind;
    enum op op;
    uint64_t transaction;
    dw_instant time;
    struct bytes row, notes, label;
};

/* What a reading knows of one relation of the schema. */
struct taker {
    const char *table; /* the first of the reading that it takes; NULL if it takes none */
    const char *label;
    bool is_empty;
    bool is_shared; /* with another upstream, whose keys this reading lacks */
    bool is_listed; /* its differences are; of one table, only one taker's need be */

    /* A history: the first transaction of its past, and when that past begins, if after the log. */
    uint64_t since;
    dw_instant began;
    bool missed; /* the log misses something in the open transaction */
};

struct reading {
    dw_reading_mode mode;
    dw_instant stated, time; /* `time` is set at first, or for a history at the end */
    struct arena arena;
    struct taker *takers; /* one for each relation */
    struct sorter *sorter;
    struct buf receipts; /* for each table and taker: the taker's index, and its key in `#read` */
    struct differences *differences;

    dw_instant log_began, first_commit;
    uint64_t transactions;
    bool any_missed;
};

struct entry entry_of(struct bytes value);
bool taker_gets_past(const dw_sync *sync, size_t index);

/* merge.c: drains the sorter into the batch, or into the differences. It reads in the ingest's
 * `txn`. */
void reading_merge(dw_sync *sync);

#endif
