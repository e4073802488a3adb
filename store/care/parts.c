#include "care/parts.h"

static void ask_for_all(struct txn *txn, void *context)
{
    uint64_t *entries = context;
    char name[KV_NAME_BYTES_MAX] = "";
    *entries = 0;
    for (uint64_t rows; kv_next_part(txn->kv, name, &rows); *entries += rows)
        kv_part(txn->kv, name);
}

bool parts_read(struct txn *txn, dw_store *store, uint64_t *entries, dw_error *err)
{
    return txn_read(txn, store, ask_for_all, entries, err);
}
