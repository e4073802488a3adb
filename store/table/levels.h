/* New keys that come in no order, such as UUIDs, would each dirty a page of a snapshot's `present`.
 * So they pass through smaller *levels* first, each an eighth of the one before. What a level has
 * over its share is swept into that one, a stretch of keys at a time, as table/recent.h does.
 *
 * 1. Level 0 is `present`, and a key is in one level at most.
 * 2. A key that is above all of level 0 goes straight there, so keys that count up use no other.
 * 3. A table whose `levels` are NULL has level 0 alone. */
#ifndef TABLE_LEVELS_H
#define TABLE_LEVELS_H

#include "table/table.h"

/* The level that has the key, or NULL. */
struct kv_part *levels_find(struct table *table, struct bytes key, struct bytes *value);

/* The level for a key that none has. */
struct kv_part *levels_choose(struct table *table, struct bytes key);

/* The first key at or after `from`, in any level. */
bool levels_first_from(struct table *table, struct bytes from, struct key *key);

/* The entries of all: how many current rows the table has. */
uint64_t levels_count(struct table *table);

#endif
