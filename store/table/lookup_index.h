/* For each key of a zipper, the rows of a snapshot that looked it up: its *askers*.
 *
 * 1. A lookup that found a row is in `#found/<snapshot>`, under the day on which it was made, until
 *    that day is sealed. So a load only adds to the end of that part, whatever the keys are.
 * 2. One that missed is made again on any day, and is in `#asked/<snapshot>`, under none. Format 1
 *    has every lookup there.
 * 3. Both may name too many, never too few. */
#ifndef TABLE_LOOKUP_INDEX_H
#define TABLE_LOOKUP_INDEX_H

#include "table/table.h"

/* The key that a row asks for. False if a column of it is NULL, or it is too long to be one. */
bool lookup_key(const struct lookup *lookup, const struct cell *cells, struct key *key);

/* Notes the lookups that a snapshot's row makes on a day. `cells` are the row's, with its key.
 * For a day that is sealed, give DW_DAY_NONE: only those that missed count. */
void lookup_index_note(struct table *snapshot, struct bytes key, const struct cell *cells,
                       uint32_t missed, dw_day day);

/* Whether they are noted. */
bool lookup_index_has(struct table *snapshot, struct bytes key, const struct cell *cells,
                      uint32_t missed, dw_day day);

/* Replaces `*asker` (at first empty) with the next row that may have missed `key` in `zipper`. */
bool lookup_index_next(struct table *snapshot, const struct relation *zipper, struct bytes key,
                       struct key *asker);

/* Makes stale the rows that looked up a zipper's key on a day in [from, through], and says whether
 * there may be any. `*seeks` counts the work of a series of calls: once that is more than loading
 * the snapshot again would be, all of it is made stale. */
bool lookup_index_make_stale(const struct txn *txn, const struct relation *snapshot,
                             const struct relation *zipper, struct bytes key, dw_day from,
                             dw_day through, uint64_t *seeks);

/* Removes the entries of the days that are being sealed. */
void lookup_index_seal(const struct txn *txn, const struct relation *snapshot, dw_day through);

/* Removes the entries of one of the snapshot's own keys; it reads the whole index. */
void lookup_index_erase(struct table *snapshot, struct bytes key);

#endif
