/* What the commands that walk whole parts share. */
#ifndef CARE_PARTS_H
#define CARE_PARTS_H

#include "catalog/store.h"

/* Begins a read transaction, and counts the entries of all parts. */
bool parts_read(struct txn *txn, dw_store *store, uint64_t *entries, dw_error *err);

/* Counts entries. Now and then it reports progress, and fails `err` if the work is cancelled. */
struct meter {
    const dw_store *store;
    dw_error *err;
    const char *task;
    uint64_t done, total;
};

static inline void meter_step(struct meter *meter)
{
    if (++meter->done % 4096 == 0 && !store_cancelled(meter->store, meter->err))
        store_progress(meter->store, meter->task, "entries", meter->done, meter->total);
}

#endif
