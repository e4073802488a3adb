/* A source's stored events as a whole: which days have any, and removing them by key or by day. */
#ifndef EVENT_PARTITIONS_H
#define EVENT_PARTITIONS_H

#include "catalog/store.h"

/* The first day from `from` on that has events or marks of the source, or DW_DAY_NONE. */
dw_day source_next_day(const struct txn *txn, const struct relation *source, dw_day from);

/* Removes every event of a key, and returns how many there were. */
uint64_t source_erase_key(const struct txn *txn, const struct relation *source, struct bytes key);

/* Removes the events and marks of the days through `day`, and returns how many events. */
uint64_t source_prune(const struct txn *txn, const struct relation *source, dw_day day);

#endif
