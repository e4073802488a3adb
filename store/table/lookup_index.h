/* `#asked/<snapshot>`: for each looked-up key, the rows that ever asked for it. It may name too
 * many, never too few. */
#ifndef TABLE_LOOKUP_INDEX_H
#define TABLE_LOOKUP_INDEX_H

#include "table/table.h"

/* Notes the lookups of a snapshot's row, given as decoded cells with its key among them. */
void lookup_index_note(struct table *snapshot, struct bytes key, const struct cell *cells);

/* Whether all of them are noted. */
bool lookup_index_has(struct table *snapshot, struct bytes key, const struct cell *cells);

/* The key that a row asks for. False if a column of it is NULL, or it is too long to be one. */
bool lookup_key(const struct lookup *lookup, const struct cell *cells, struct key *key);

/* Replaces `*asker` (at first empty) with the next row that asked `zipper` for `key`. */
bool lookup_index_next(struct table *snapshot, const struct relation *zipper, struct bytes key,
                       struct key *asker);

/* Makes the rows that asked for a zipper's key stale from `day`, in every snapshot. */
void lookup_index_make_stale(const struct txn *txn, const struct relation *zipper, struct bytes key,
                             dw_day day);

/* Removes the entries of one of the snapshot's own keys; it reads the whole index. */
void lookup_index_erase(struct table *snapshot, struct bytes key);

#endif
