/* A cursor over any relation, inside a read transaction: what `scan`, SQL and export are made of.
 */
#ifndef QUERY_SCAN_H
#define QUERY_SCAN_H

#include "query/shown.h"

/* Which rows. All zero is all of them, partition by partition, each in key order. */
struct scan_range {
    /* Encoded keys (row/key.h), whole or their first columns; empty is no bound. A key that starts
     * with `through` is inside, so a prefix is given as both. */
    struct bytes from, through;
    /* `from` is a whole key, and the only one; `through` is not read. This is a probe, whose cost
     * in a table does not grow with the number of partitions. Versions come oldest first. */
    bool exact;
    dw_day dt_from, dt_through; /* inclusive; DW_DAY_NONE is no bound */
    /* Tables only: a row a key, as of this day, in key order. See scan_check_as_of. */
    dw_day as_of;
    /* Folded tables only: as of the time `at`, which is on the day `as_of`. Such a row is made in
     * memory, and lives only until the next. */
    bool timed;
    dw_instant at;
    /* If given, the relation is seen as it stood after loading this day. See scan_check_horizon. */
    dw_day horizon;
};

/* Fails the transaction (DW_USAGE) unless the relation can be read as of the day: a source, a live
 * table and a snapshot before its seal cannot. */
bool scan_check_as_of(const struct txn *txn, const struct relation *relation, dw_day as_of);

/* The same for a time, and for a horizon. */
bool scan_check_timed(const struct txn *txn, const struct relation *relation);
bool scan_check_horizon(const struct txn *txn, const struct relation *relation, dw_day horizon);

/* Gives a notice if a table is stale, or not loaded through `as_of`, or starts after it (it may be
 * DW_DAY_NONE). Call it once for each table of an answer, after txn_read has returned. Says whether
 * it did. */
bool scan_warn(const struct txn *txn, const struct relation *relation, dw_day as_of);

/* The day before which a question deserves scan_warn's notice that the table has no history yet;
 * DW_DAY_NONE if there is no such day. */
dw_day scan_history_start(const struct txn *txn, const struct relation *relation);

struct scan;

/* Reads nothing yet; NULL if memory runs out. Failures go to `txn->err`. Close it, which accepts
 * NULL, before the transaction ends. */
struct scan *scan_open(const struct txn *txn, const struct relation *relation);
void scan_close(struct scan *scan);

/* Starts, or starts again at little cost. The range's keys are copied. */
void scan_start(struct scan *scan, const struct scan_range *range);

/* False at the end, or with the transaction failed. */
bool scan_next(struct scan *scan, struct row_ref *row);

/* A scan as rows for dw_rows_write, inside the caller's transaction, which must outlive them and
 * not be used while they are written. NULL, with the transaction failed, if memory runs out. */
dw_rows *scan_rows(const struct txn *txn, const struct relation *relation,
                   const struct scan_range *range, bool with_dt);

#endif
