#include "care/parts.h"

bool parts_read(struct txn *txn, dw_store *store, uint64_t *entries, dw_error *err)
{
    char name[KV_NAME_BYTES_MAX] = "";
    *entries = 0;
    if (!txn_read(txn, store, NULL, NULL, err))
        return false;
    for (uint64_t rows; kv_next_part(txn->kv, name, &rows);)
        *entries += rows;
    if (failed(err))
        txn_abort(txn);
    return !failed(err);
}
