/* A day changes few of a zipper's rows, but they are spread over many of its pages, and LMDB writes
 * each of those anew wherever it has a free one: a scattered write for every change. So changed
 * current rows first gather in `#recent/<table>`, which is small. What is over its share is swept
 * into the open partition, one stretch of keys after another, several rows to a page.
 *
 * 1. A key in `#recent` is also in the open partition, whose entry is then out of date.
 * 2. `#sweep/<table>` has the key at which the next sweep starts.
 *
 * These calls serve a snapshot's levels in the same way: see table/levels.h. */
#ifndef TABLE_RECENT_H
#define TABLE_RECENT_H

#include "table/table.h"

/* Before so many changes: decides whether they are few enough to go through `#recent`, and into
 * which level new keys go. */
void recent_plan(struct table *table, uint64_t changes);

/* After them. */
void recent_sweep(struct table *table);

/* Makes sure that `#sweep` does not name a key that is being erased. */
void recent_forget(struct table *table, struct bytes key);

#endif
