/* Loading one day into one table. */
#ifndef TABLE_DAILY_H
#define TABLE_DAILY_H

#include "table/table.h"

/* The first day from `from` on that can change the table: its source has events or marks then, or
 * that of a table which it looks up. DW_DAY_NONE if there is none. */
dw_day table_next_day(const struct txn *txn, const struct relation *table, dw_day from);

/* Loads each such day after `state->loaded_through`, up to `through`, and updates `*state`. The
 * looked-up tables must be loaded that far. */
void table_load(struct table *table, struct state *state, dw_day through);

#endif
