/* Folds a large day on another thread, while the load steps and writes the keys before. For a
 * zipper it also finds each key's current row. That thread reads the last commit, so it serves only
 * for what the load's own transaction has not changed. */
#ifndef TABLE_FOLD_AHEAD_H
#define TABLE_FOLD_AHEAD_H

#include "table/fold.h"
#include "table/table.h"

struct fold_ahead;

/* `own` is the caller's reader of that day. NULL, which is no failure, if the caller is to fold. */
struct fold_ahead *fold_ahead_start(struct table *table, const struct source_day_reader *own);

/* Leaves `fold` as fold_key would for the next key that has events. False after the last, or with
 * the caller's transaction failed. What it gives lasts until the next call. */
bool fold_ahead_next(struct fold_ahead *ahead, struct fold *fold, struct bytes *key);

/* As table_current, for that key; it must not have been written since the start. */
bool fold_ahead_current(struct fold_ahead *ahead, struct bytes key, struct version *version);

void fold_ahead_stop(struct fold_ahead *ahead); /* accepts NULL */

#endif
