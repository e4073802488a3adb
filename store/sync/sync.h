/* A dw_sync from inside. It drives an ingest of its own, from the encoder on:
 *
 *   sync_table.c   a typed row to an encoded *item*, masked
 *   transaction.c  items wait in a spool until their transaction ends, and then join the batch
 *   reading.c      a snapshot's items are sorted by key,
 *   merge.c        and those that differ from how the store stands (standing.c) join the batch
 *   follow.c       new and wider columns
 *
 * A *taker* of a table is a source or a live table that its rows go to.
 *
 * 1. Only whole transactions and whole readings are in the batch when it is saved.
 * 2. The ingest's schema changes only while no transaction is open and no reading is under way, so
 *    what waits was encoded for it.
 * 3. Times never go back, and none falls on a sealed day. Among equal times arrival decides, so the
 *    order of the log is the only order. */
#ifndef SYNC_SYNC_H
#define SYNC_SYNC_H

#include "catalog/upstream.h"
#include "dwsync.h"
#include "ingest/ingest.h"
#include "sync/spool.h"

/* An encoded row or change. All of it is borrowed. */
struct sync_item {
    enum verdict verdict;
    enum op op;
    bool inherits;
    struct bytes changes; /* or the reason for a reject */
    struct bytes notes;
    struct bytes label;  /* its table's, with a final NUL, if it has notes or is rejected */
    struct bytes route;  /* if it is one: a JSON array of its row and the old values */
    struct bytes before; /* for a history: the changes that would insert the row as it was */
};

struct prepared_transaction {
    struct prepared_transaction *next;
    uint64_t generation;
    struct spool items;
    char name[];
};

struct dw_sync {
    dw_ingest *ingest;
    dw_error *err; /* the ingest's */
    struct arena arena;
    const char *name;
    const char *input; /* "upstream:" and the name */
    const char *home;

    dw_instant time;          /* of the last transaction or reading */
    dw_instant current;       /* see dw_sync_save */
    dw_instant unsealed;      /* the first instant that no source has sealed */
    uint64_t seal_generation; /* of the schema that this was found for, plus one */
    uint64_t identity;        /* of the last event: a counter that starts at random */
    dw_counts earlier;        /* of the runs that have ended */

    struct spool held; /* the open transaction */
    struct prepared_transaction *prepared;
    struct buf routes; /* counted: each an op and an item's `route`, to apply after the rest */
    struct reading *reading;
    struct buf entry, route, before;
};

struct sync_column {
    struct {
        char *text;
        size_t size;
    } name;
    struct type type; /* its id is DW_NULL if it is not known */
    unsigned flags;
};

struct dw_sync_table {
    dw_sync *sync;
    struct arena arena;
    struct upstream_table name;
    const char *label; /* such as "shop.users" */
    struct buf columns;
    struct buf nodes, rooms;

    /* As of a generation of the schema: see sync_table_update. */
    uint64_t generation;
    bool is_known;
    struct buf takers; /* of size_t: their indexes in the schema */
    bool has_routes;
};

#define TAKER_EACH(index_, table)                                                                  \
    for (const size_t *(index_) = BUF_ITEMS(&(table)->takers, size_t);                             \
         (index_) && (const uint8_t *)(index_) < (table)->takers.data + (table)->takers.size;      \
         (index_)++)

/* ---- sync.c ---- */

/* Ends a public call. */
static inline dw_status sync_result(dw_sync *sync, dw_error *err)
{
    return failed(sync->err) ? ingest_result(sync->ingest, err) : DW_OK;
}

/* The time that a transaction or a reading takes: invariant 3. */
dw_instant sync_time(dw_sync *sync, dw_instant stated);

/* Adds an item to the batch; its route waits for sync_apply_routes. */
void sync_emit(dw_sync *sync, const struct sync_item *item, dw_instant time);
void sync_apply_routes(dw_sync *sync);

/* ---- sync_table.c ---- */

void sync_table_update(dw_sync_table *table);

/* The values of a row, and which of them were left out. */
struct row_image {
    const dw_value *values; /* NULL if there is no such row */
    const bool *absent;
};

/* Encodes a change; the item lasts until the next call. `*bad_key` says whether it is rejected for
 * its key. False on a failure. */
bool sync_encode(dw_sync_table *table, enum op op, struct row_image before, struct row_image after,
                 struct sync_item *item, bool *bad_key);

/* Fails for such an item, since its row could be neither stored nor found again. */
void sync_refuse_key(dw_sync_table *table, const struct sync_item *item);

/* ---- reading.c ---- */

bool reading_is_history(const dw_sync *sync);

/* For a history: takes an item of the transaction that is ending, and then its end. */
void history_add(dw_sync *sync, const struct sync_item *item, dw_instant time);
void history_commit(dw_sync *sync, dw_instant time);
void reading_free(dw_sync *sync);

#endif
