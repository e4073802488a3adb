/*   a fault's letter, its column  ->  when it last happened (varint)
 *   "n"                           ->  the name of the newest undeclared column
 *   "a"                           ->  a byte for each slot: 0 if its column has never arrived; else
 *                                     1 + the inserts since it last did, up to DRIFT_INSERTS */
#include "catalog/drift.h"

#include "base/day.h"
#include "catalog/names.h"
#include "catalog/sides.h"
#include "row/rows.h"

enum { STOPPED = 1 + DRIFT_INSERTS };

static struct kv_part *part_of(const struct txn *txn, const struct relation *source)
{
    return kv_side(txn->kv, SIDE_DRIFT, source->name);
}

void drift_put_fault(const struct txn *txn, const struct relation *source, enum drift_fault fault,
                     struct bytes column)
{
    uint8_t key[1 + COLUMN_NAME_BYTES_MAX] = {(uint8_t)fault};
    uint8_t now[VARINT_BYTES_MAX];
    column.size = column.size < sizeof key ? column.size : 0;
    kv_put(part_of(txn, source), bytes_of(key, (size_t)(put_bytes(key + 1, column) - key)),
           bytes_of(now, (size_t)(put_varint(now, (uint64_t)store_now(txn->store)) - now)));
}

void drift_put_newcomer(const struct txn *txn, const struct relation *source, struct bytes column)
{
    kv_put(part_of(txn, source), bytes_text("n"), column);
}

void drift_put_inserts(const struct txn *txn, const struct relation *source, uint64_t inserts,
                       const uint64_t *last, size_t slots)
{
    uint8_t ages[DW_COLUMNS_MAX];
    struct bytes stored = {0};
    kv_get(part_of(txn, source), bytes_text("a"), &stored);
    for (size_t slot = 0; slot < slots; slot++) {
        uint64_t age = slot < stored.size ? stored.data[slot] : 0;
        age = last[slot] ? 1 + inserts - last[slot] : age ? age + inserts : 0;
        ages[slot] = age < STOPPED ? (uint8_t)age : STOPPED;
    }
    if (!bytes_equal(stored, bytes_of(ages, slots)))
        kv_put(part_of(txn, source), bytes_text("a"), bytes_of(ages, slots));
}

void drift_clear(const struct txn *txn, const struct relation *source)
{
    kv_empty(part_of(txn, source));
}

dw_status dw_rejects_clear(dw_store *store, dw_error *err)
{
    err_clear(err);
    struct txn txn;
    if (!txn_write(&txn, store, err))
        return err->code;
    SCHEMA_EACH (source, txn.schema)
        if (source->kind == KIND_SOURCE)
            drift_clear(&txn, source);
    txn_commit(&txn);
    return err->code;
}

static void list_faults(struct kv_part *part, const struct relation *source, dw_instant now,
                        struct buf *text, struct list *troubles)
{
    struct kv_cursor *cursor = kv_cursor(part);
    for (struct kv_entry entry; kv_next(cursor, &entry);) {
        struct unpack key = unpack_of(entry.key);
        struct unpack value = unpack_of(entry.value);
        uint64_t fault = take_fixed(&key, 1);
        if ((fault != DRIFT_REJECTED && fault != DRIFT_UNFIT) ||
            (dw_instant)take_varint(&value) < now - DAY_MICROS)
            continue;
        text->size = 0;
        buf_printf(text, "%s: in the last 24 hours, %s", source->name,
                   fault == DRIFT_UNFIT ? "values that did not fit were set to NULL"
                                        : "events were rejected");
        if (key.left)
            buf_printf(text, " %s the column %.*s", fault == DRIFT_UNFIT ? "in" : "for",
                       BYTES_ARGS(bytes_of(key.at, key.left)));
        buf_printf(text, "; %s", worded("the list of rejects has the reasons"));
        list_bytes(troubles, buf_view(text));
    }
    kv_cursor_close(cursor);
}

static void list_stopped_columns(struct kv_part *part, const struct relation *source,
                                 struct buf *text, struct list *troubles)
{
    struct bytes newcomer;
    struct bytes ages;
    if (!kv_get(part, bytes_text("n"), &newcomer) || !kv_get(part, bytes_text("a"), &ages))
        return;
    for (size_t i = 0; i < source->column_count; i++) {
        const struct column *column = &source->columns[i];
        if (column->slot >= ages.size || ages.data[column->slot] != STOPPED)
            continue;
        text->size = 0;
        buf_printf(text,
                   "%s: the column %s is in none of the last %d inserts, and %.*s has begun to "
                   "arrive; if it was renamed upstream, list both names in its \"from\"",
                   source->name, column->name, DRIFT_INSERTS, BYTES_ARGS(newcomer));
        list_bytes(troubles, buf_view(text));
    }
}

void drift_list(const struct txn *txn, const struct relation *source, dw_instant now,
                struct list *troubles)
{
    struct buf text = {.err = txn->err};
    list_faults(part_of(txn, source), source, now, &text, troubles);
    list_stopped_columns(part_of(txn, source), source, &text, troubles);
    buf_free(&text);
}
