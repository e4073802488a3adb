/* Tables as they are stored, key by key.
 *
 *   version        a stored row of a key, with the day from which it holds
 *   current row    a key's version after the last loaded day; a deleted key has none
 *   before-image   a row that the load of a day overwrote in place: `#before/<table>` has it under
 *                  the row key and that day, until the day is sealed
 *   as it stood    a key's row right after a day was loaded, before-images applied
 *
 * 1. `present` and its levels (table/levels.h) have exactly one entry for each current row. Read
 *    the row through this header all the same: the entry may be an index's, or out of date
 *    (table/recent.h).
 * 2. A key that had a row and has none is in `past`, at least until its last day is sealed.
 * 3. Days are written in order: no version of a key starts after the day that is being written.
 *
 * zipper.c and snapshot.c say what each kind adds. */
#ifndef TABLE_TABLE_H
#define TABLE_TABLE_H

#include "catalog/ledger.h"
#include "catalog/state.h"
#include "table/ends.h"

/* A stored row. */
struct version {
    dw_day start;      /* the day whose load opened a zipper's version, or wrote a snapshot's row */
    dw_day early_days; /* how long before that `starts_on` has a key's first version start */
    dw_day dt;         /* its partition, which is a zipper's end_date */
    uint32_t missed;   /* snapshots: a bit for each lookup that found nothing */
    struct ends ends;  /* of a zipper's current row: its key's head */
    struct bytes row;  /* in the table's layout */
};

static inline dw_day version_start_date(const struct version *version)
{
    return version->start - version->early_days;
}

enum { TABLE_LEVELS = 4 };

struct day_result;

/* A table in a transaction. */
struct table {
    const struct txn *txn;
    const struct relation *relation;
    const struct table_kind *kind;
    struct kv_part *open; /* partition 9999-99-99 */
    struct kv_part *before;

    /* Set by the kind; NULL where it has no such part. */
    struct kv_part *present;
    struct kv_part *levels[TABLE_LEVELS - 1]; /* those after `present` */
    struct kv_part *past;
    size_t past_suffix_bytes; /* of its keys, after the row key */
    struct kv_part *recent;   /* table/recent.h */
    struct kv_part *blocks;   /* table/ends.h */

    /* SQL tables: see table/derived.c. Whoever loads or verifies one sets the last two. */
    dw_day last_day;
    bool told_of_seal;
    void (*compute)(struct table *table, dw_day day, struct day_result *result);
    dw_error *failure;

    bool defers;      /* changed current rows go to `recent` */
    size_t new_level; /* where new keys go */
    uint64_t tallies[TALLY_COUNT];
    struct buf kept; /* a row that must outlive a write */
};

/* NULL after the last. */
static inline struct kv_part *table_level(const struct table *table, size_t level)
{
    return level == 0 ? table->present : level < TABLE_LEVELS ? table->levels[level - 1] : NULL;
}

/* Asks for the open partition and the side parts; other partitions are asked for as they are read.
 * Only a table that was written to needs closing. */
void table_open(struct table *table, const struct txn *txn, const struct relation *relation);
void table_close(struct table *table);

/* Takes apart a value of the partition `dt`, which is `part`. Fails the transaction if it can't. */
bool version_decode(struct kv_part *part, dw_day dt, struct bytes value, struct version *version);

/* The same for a value of `#before`, which says its partition itself. */
bool image_decode(struct kv_part *part, struct bytes value, struct version *version);

/* Splits a before-image's key into its row key and day. DW_DAY_NONE if it is too short for that. */
dw_day split_dated_key(struct bytes dated, struct bytes *key);

bool table_current(struct table *table, struct bytes key, struct version *version);

/* What `--as-of` shows: a zipper's stored version that covers the day; a snapshot's row as it stood
 * after loading it. `current` is the key's current row, or NULL if it has none. */
bool table_as_of(struct table *table, struct bytes key, const struct version *current, dw_day day,
                 struct version *version);

/* Gives the version that table_as_of found the values that its untracked columns had on `day`. */
void table_restore_untracked(struct table *table, struct bytes key, dw_day day,
                             struct version *version);

/* The row exactly as it stood after loading `day`: with that day's untracked columns, and no
 * version that a later load opened, whatever its start_date. */
bool table_as_stood(struct table *table, struct bytes key, dw_day day, struct version *version);

/* Appends a struct version for each of the key's versions, oldest first; for a snapshot, each state
 * of its row that is not pruned. */
void table_history(struct table *table, struct bytes key, struct buf *versions);

/* Replaces `versions` with the key's history, and `days` with `from` and each later day on which
 * its row as it stood may change: a dw_day for each, in order, some perhaps twice. */
void table_change_days(struct table *table, struct bytes key, dw_day from, struct buf *versions,
                       struct buf *days);

/* Walks, in order, every key that has a row or had one. The table must not be written meanwhile. */
struct table_keys {
    struct table *table;
    struct table_walk {
        struct kv_cursor *cursor;
        bool has_entry;
        struct kv_entry entry;
    } levels[TABLE_LEVELS], past, recent;
    size_t level_count;         /* through the last that has entries */
    struct table_walk *present; /* the level with the least key */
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
 * those in the lookup index. */
void table_undo(struct table *table, struct bytes key, dw_day day);

#endif
