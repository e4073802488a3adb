/* Going back, and forward again. Each updates `*state`, for the caller to put. */
#ifndef TABLE_RESTATE_H
#define TABLE_RESTATE_H

#include "table/table.h"

/* Takes the whole table back to how it stood after loading `day`, which is not before its seal. */
void table_roll_back(struct table *table, struct state *state, dw_day day);

/* Mends what is stale, and makes stale what looked it up. The looked-up tables must be mended
 * first, and loaded as far as this one. */
void table_restate(struct table *table, struct state *state);

#endif
