/* The catalog's own side parts, and the schema as they hold it. Only this folder and apply/ include
 * this. docs/storage.md has the formats. */
#ifndef CATALOG_CATALOG_H
#define CATALOG_CATALOG_H

#include "base/day.h"
#include "catalog/sides.h"
#include "catalog/store.h"

/* A day that was stored as a varint. */
static inline dw_day catalog_day(struct unpack *in)
{
    uint64_t day = take_varint(in);
    in->bad |= day > DW_DAY_OPEN;
    return in->bad ? DW_DAY_NONE : (dw_day)day;
}

/* An entry of `#catalog`; empty if there is none. */
struct bytes catalog_get(struct kv_txn *kv, const char *name);
void catalog_put(struct kv_txn *kv, const char *name, struct bytes value);
void catalog_remove(struct kv_txn *kv, const char *name);
bool catalog_damaged(struct kv_txn *kv, const char *what);

/* An entry that is a number; it is damage if there is none. */
uint64_t catalog_get_number(struct kv_txn *kv, const char *name);
void catalog_put_number(struct kv_txn *kv, const char *name, uint64_t number);

/* What is behind `made_in_format_1` and `format_1_through` in a later format. */
void catalog_put_origin(struct kv_txn *kv, const struct relation *relation, dw_instant through);
void catalog_remove_origin(struct kv_txn *kv, const struct relation *relation);

/* Writes everything that a new store has. */
void catalog_create(struct kv_txn *kv, struct bytes definition, const struct schema *schema);

uint64_t catalog_generation(struct kv_txn *kv);
void catalog_next_generation(struct kv_txn *kv);

/* Compiles what the transaction sees. NULL on failure, as when `known` does not lead to its format.
 */
const struct schema *catalog_schema(struct kv_txn *kv, const struct migrations *known);

/* Fails unless the secret is the store's; `record` makes it so if the store has none yet. */
bool catalog_check_secret(struct kv_txn *kv, const struct masker *masker, bool record);

/* ---- slots.c: where each column lies in a stored row ---- */

/* Appends slots for the relation's new columns, and retires those of columns that it has lost. A
 * column with a `was` takes over the slot of that name. */
void slots_save(struct kv_txn *kv, const struct relation *relation);

/* Whether that would stay within DW_COLUMNS_MAX slots, retired ones included. */
bool slots_suffice(struct kv_txn *kv, const struct relation *relation);

/* Sets the relation's layout, and its columns' `slot` and `since`. */
void slots_load(struct kv_txn *kv, struct relation *relation, struct arena *arena);

void slots_remove(struct kv_txn *kv, const struct relation *relation);

/* ---- reads.c: what the statements of views and SQL tables read ---- */

/* These do nothing for other relations. */
void catalog_put_reads(struct kv_txn *kv, const struct relation *table);
void catalog_remove_reads(struct kv_txn *kv, const struct relation *table);

/* Sets their `reads`, and the schema's order. */
void catalog_load_reads(struct kv_txn *kv, struct schema *schema);

/* ---- route_record.c ---- */

/* Adds the live tables, at most `count`, to a schema that has room for them. */
void routes_load(struct kv_txn *kv, struct schema *schema, size_t count);

/* What the catalog keeps as "fingerprint", to tell one secret from another. Returns its size. */
size_t catalog_fingerprint(const struct masker *masker, uint8_t digest[MASK_BYTES_MAX]);

#endif
