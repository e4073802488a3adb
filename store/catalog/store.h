/* An open store, and the transactions of its operations. */
#ifndef CATALOG_STORE_H
#define CATALOG_STORE_H

#include <pthread.h>
#include <stdatomic.h>

#include "catalog/schema.h"
#include "kv/kv.h"

struct migrations;

struct dw_store {
    char *folder;
    struct kv *kv;
    const struct migrations *migrations; /* the formats that it knows */
    dw_options options;
    struct masker masker;        /* copy it before use */
    pthread_mutex_t mutex;       /* guards `schema` */
    const struct schema *schema; /* the newest one seen */
    atomic_bool cancelled;
    dw_store *original; /* of a clone, which borrows its `folder` and `kv` */
    struct kv_txn *pin; /* the one commit that a clone reads, or NULL; perhaps its original's */
    dw_error pin_err;
    atomic_size_t clones; /* that are open; the last of it and them to be closed frees it */
};

/* A transaction, with the schema that it sees. */
struct txn {
    dw_store *store;
    struct kv_txn *kv;
    const struct schema *schema;
    dw_error *err;
    bool dry; /* begun by txn_write_dry */
};

/* As dw_open, in one of kv's modes. */
dw_store *store_open(const char *folder, enum kv_mode mode, const dw_options *options,
                     dw_error *err);

/* The same, as a release with other formats would. It is for the tests of migrations. */
dw_store *store_open_knowing(const char *folder, enum kv_mode mode, const dw_options *options,
                             const struct migrations *migrations, dw_error *err);

/* As kv_read; `prepare` may be NULL. After false there is nothing to end. */
bool txn_read(struct txn *txn, dw_store *store, void (*prepare)(struct txn *txn, void *context),
              void *context, dw_error *err);

/* The same on the commit of `base`, for any thread. End it before `base`. */
bool txn_read_same(struct txn *txn, const struct txn *base,
                   void (*prepare)(struct txn *txn, void *context), void *context, dw_error *err);

/* As kv_write; a long wait is told to `notice`. A store of an older format is migrated first. */
bool txn_write(struct txn *txn, dw_store *store, dw_error *err);

/* The same for a dry run, which must end in txn_abort. That undoes the migration too. */
bool txn_write_dry(struct txn *txn, dw_store *store, dw_error *err);

/* Both release the schema, leave `txn->kv` NULL, and do nothing if it is NULL. */
bool txn_commit(struct txn *txn);
void txn_abort(struct txn *txn);

/* Call after changing what a schema or an ingest keeps in memory: starts a new generation, and
 * replaces `txn->schema`. Relations of the old one die unless it is retained. */
void txn_schema_changed(struct txn *txn);

/* Fails the transaction (DW_USAGE) if masks need a secret and the store's is missing or another
 * one. A write transaction records the fingerprint of the first secret that it sees. */
bool txn_check_secret(struct txn *txn, bool writing);

/* Makes the catalog's side parts in a new data file, where they must exist even while empty. */
void catalog_make_parts(struct kv_txn *kv);

/* Changes the `since` of a table's column; txn_schema_changed makes it hold. */
void slots_set_since(struct kv_txn *kv, const struct relation *table, size_t slot, dw_day since);

/* Keyed with the secret of `options`, which may be NULL; an empty secret is none. */
void store_masker(const dw_options *options, struct masker *masker);

/* As kv_check. */
bool store_check(dw_store *store, dw_error *err);

/* True, with `err` failed, after dw_cancel. It is cheap: ask in every loop that can run long. */
bool store_cancelled(const dw_store *store, dw_error *err);

dw_instant store_now(const dw_store *store);
void store_notice(const dw_store *store, const char *format, ...) PRINTF(2);
void store_progress(const dw_store *store, const char *task, const char *unit, uint64_t done,
                    uint64_t total);

#endif
