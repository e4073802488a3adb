/* *Drift* is a sign that an upstream table has changed and its source has not: events that were
 * rejected or lost a value, or a declared column that has given way to an undeclared one.
 * `#drift/<source>` holds what is needed to tell, until the user has dealt with it. */
#ifndef CATALOG_DRIFT_H
#define CATALOG_DRIFT_H

#include "catalog/store.h"

/* A column has stopped arriving if it is in none of this many inserts. */
enum { DRIFT_INSERTS = 100 };

enum drift_fault { DRIFT_REJECTED = 'r', DRIFT_UNFIT = 'u' };

/* Notes that it has happened now. `column` may be empty. */
void drift_put_fault(const struct txn *txn, const struct relation *source, enum drift_fault fault,
                     struct bytes column);

/* Notes an undeclared column that the source's earlier events did not have. */
void drift_put_newcomer(const struct txn *txn, const struct relation *source, struct bytes column);

/* Notes `inserts` more inserts. For each of the first `slots` slots, `last` has the number, from 1,
 * of the last of them that had its column; or 0. */
void drift_put_inserts(const struct txn *txn, const struct relation *source, uint64_t inserts,
                       const uint64_t *last, size_t slots);

void drift_clear(const struct txn *txn, const struct relation *source);

/* Adds a sentence for each sign of drift at the instant `now`. */
struct list;
void drift_list(const struct txn *txn, const struct relation *source, dw_instant now,
                struct list *troubles);

#endif
