/* What each day of a SQL table read, and which of those days a change makes stale.
 *
 *   read     some partitions of a relation, as they stood on some days; empty ones count too
 *   change   a partition of a relation that, on some days, no longer stands as it did
 *   reader   a SQL table that has the relation among its `reads`, or is that relation
 *
 * 1. `#reads/<table>` has the reads of each day that is right, under that day. So a loaded day
 *    that is not sealed, and not before the table's start, is stale if it has no entry.
 * 2. Whatever alters a loaded day of a relation tells its readers in the same transaction.
 * 3. A day that loses its entry is not before its table's `stale_keys_from`. */
#ifndef TABLE_READS_H
#define TABLE_READS_H

#include "table/table.h"

/* Both spans are inclusive. It serves as a change, too. */
struct read {
    const struct relation *relation;
    dw_day dt_from, dt_through;
    dw_day stood_from, stood_through;
};

/* ---- A day's reads ---- */

/* Adds to a buffer of struct read, merging neighbours. A very long list gets coarser. */
void reads_add(struct buf *reads, struct read read);

/* Adds what it takes to find the table's rows at some time of `day`, for a statement as of
 * `horizon`.
 */
void reads_add_timed(struct buf *reads, const struct relation *table, dw_day day, dw_day horizon);

void reads_put(const struct table *table, dw_day day, const struct buf *reads);
bool reads_exist(const struct table *table, dw_day day);
void reads_drop(const struct txn *txn, const struct relation *table, dw_day from, dw_day through);

/* The latest seal of its relation that leaves all that the read needs. */
dw_day read_allows_seal(const struct read *read);

/* The same for all that the table's days after `sealed` have read of `relation`, and that its next
 * day is likely to. */
dw_day reads_allow_seal(const struct txn *txn, const struct relation *table, dw_day sealed,
                        const struct relation *relation);

/* ---- Telling the readers ---- */

/* The relation's partitions in [dt_from, dt_through] have changed, from `day` on. */
void readers_tell(const struct txn *txn, const struct relation *relation, dw_day dt_from,
                  dw_day dt_through, dw_day day);

/* For a folded table whose keys are rewritten one by one: compares each before and after. */
struct readers {
    struct table *table;
    struct buf watches;
    struct buf before, after, versions, days;
};

/* No key changes before the day `from`. */
void readers_open(struct readers *readers, struct table *table, dw_day from);
void readers_before(struct readers *readers, struct bytes key, dw_day from);
void readers_after(struct readers *readers, struct bytes key, dw_day from);
void readers_close(struct readers *readers);

#endif
