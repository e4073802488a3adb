/* Zipper and snapshot tables as they are stored, key by key.
 *
 * A zipper's open partition has an entry for each current row, but a newer one may wait in
 * `#recent/<table>` (table/recent.h): read it through this header, never directly. table/ends.h
 * says how its closed versions are found. A snapshot's `#where/<table>` maps a key to its
 * partition, and
 * `#asked/<table>` has the rows that ever looked up a key. What a load overwrote in place is in
 * `#before/<table>` (row key, day of that load). */
#ifndef TABLE_TABLE_H
#define TABLE_TABLE_H

#include "catalog/ledger.h"
#include "catalog/state.h"
#include "table/ends.h"

/* A stored row. */
struct version {
    dw_day start;     /* a zipper's start_date; the day whose load wrote a snapshot's row */
    dw_day dt;        /* its partition, which is a zipper's end_date */
    uint32_t missed;  /* snapshots: a bit for each lookup that found nothing */
    struct ends ends; /* of a zipper's current row: its key's head */
    struct bytes row; /* in the table's layout */
};

/* A table in a transaction. */
struct table {
    const struct txn *txn;
    const struct relation *relation;
    const struct table_kind *kind;
    struct kv_part *open;  /* partition 9999-99-99 */
    struct kv_part *index; /* #deleted or #where */
    struct kv_part *before;
    struct kv_part *present; /* whichever of the first two has an entry for each current row */
    struct kv_part *recent;  /* NULL for a snapshot */
    bool defers;             /* changed current rows go there */
    struct kv_part *blocks;  /* #ends; NULL for a snapshot */
    uint64_t tallies[TALLY_COUNT];
    struct buf kept; /* a row that must outlive a write */
};

/* Asks for the open partition and the side parts; other partitions are asked for as they are read.
 * Only a table that was written to needs closing. */
void table_open(struct table *table, const struct txn *txn, const struct relation *relation);
void table_close(struct table *table);

/* Takes apart a value of the partition `dt`, which is `part`. Fails the transaction if it can't. */
bool version_decode(struct kv_part *part, dw_day dt, struct bytes value, struct version *version);

/* Where a snapshot's row belongs: its completion day, or the open partition. */
dw_day snapshot_partition(const struct relation *relation, const struct cell *cells);

bool table_current(struct table *table, struct bytes key, struct version *version);

/* What `--as-of` shows: a zipper's stored version that covers the day; a snapshot's row as it stood
 * after loading it. `current` is the key's current row, or NULL if it has none. */
bool table_as_of(struct table *table, struct bytes key, const struct version *current, dw_day day,
                 struct version *version);

/* The row exactly as it stood after loading `day`, untracked columns too. */
bool table_as_stood(struct table *table, struct bytes key, dw_day day, struct version *version);

/* Appends a struct version for each of the key's versions, oldest first; for a snapshot, each state
 * of its row that is not pruned. */
void table_history(struct table *table, struct bytes key, struct buf *versions);

/* A zipper key's newest end days. `current` is its current row, or NULL if it has none. */
struct ends zipper_head(struct table *table, struct bytes key, const struct version *current);

/* Walks, in order, every key that has a row or had one. The table must not be written meanwhile. */
struct table_keys {
    struct table *table;
    struct table_walk {
        struct kv_cursor *cursor;
        bool has_entry;
        struct kv_entry entry;
    } present, past, recent; /* `past` is over #deleted, or #before */
};

/* Starts at the first key at or after `from`, which may be empty. `keys` is all zero, or was
 * started on the same table before. Closing is optional. */
void table_keys_start(struct table_keys *keys, struct table *table, struct bytes from);
void table_keys_close(struct table_keys *keys);

/* `*current` is set to `room`, holding the key's current row, or to NULL. */
bool table_keys_next(struct table_keys *keys, struct bytes *key, struct version *room,
                     const struct version **current);

/* Writes what loading `day` made of a key: `next` in place of `current`; either may be NULL. In a
 * zipper, the same `start` is an update in place. `next->row` must not point into the table. */
void table_write(struct table *table, struct bytes key, dw_day day, const struct version *current,
                 const struct version *next);

/* Takes a key back to how it stood after loading `day`; DW_DAY_NONE erases every trace of it but
 * those in #asked. */
void table_undo(struct table *table, struct bytes key, dw_day day);

#endif
