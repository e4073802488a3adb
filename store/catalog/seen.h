/* Undeclared columns, and the databases and schemas that feed a source. */
#ifndef CATALOG_SEEN_H
#define CATALOG_SEEN_H

#include "catalog/store.h"

/* Names that a source has met, in `#seen/<source>`; at most a thousand are kept. */
enum seen_kind { SEEN_COLUMN = 'c' /* undeclared */, SEEN_DATABASE = 'd', SEEN_SCHEMA = 's' };

/* Whether the name is new, and was kept. */
bool seen_add(const struct txn *txn, const struct relation *source, enum seen_kind kind,
              struct bytes name);

/* Appends the names, separated by ", ", and returns how many. Columns declared since are left out.
 */
size_t seen_list(const struct txn *txn, const struct relation *source, enum seen_kind kind,
                 struct buf *out);

/* Whether the source has met `table` in another database or schema too, and would still take it
 * from there. That one's name is then appended to `other`. */
bool seen_elsewhere(const struct txn *txn, const struct relation *source,
                    const struct upstream_table *table, struct buf *other);

#endif
