/* Bringing a store up to this release's format. A *step* leads from one format to the next. */
#ifndef CATALOG_MIGRATE_H
#define CATALOG_MIGRATE_H

#include "catalog/store.h"

struct migration_step {
    /* What the step has done, for the notice and the ledger. */
    const char *summary;

    /* Does as much as suits one short transaction, and returns whether the step is complete. If it
     * is not, it appends to `next` where to go on, and gets that back as `from`, which is empty at
     * first. Readers go on meanwhile, so they must be able to read what each call leaves. */
    bool (*advance)(struct txn *txn, struct bytes from, struct buf *next);
};

/* `steps[0]` leads from format 1 to 2, and the last one to `newest_format`. */
struct migrations {
    const struct migration_step *steps;
    uint64_t newest_format;
};

/* This release's, in migration_steps.c. */
extern const struct migrations release_migrations;

/* The last format whose step is complete. Fails the transaction, and returns 0, if the store has
 * begun one that `known` does not lead to. */
uint64_t migration_format(struct kv_txn *kv, const struct migrations *known);

/* Takes the store a transaction's worth towards the newest format, and commits. */
bool migration_commit_next(struct txn *txn);

/* Takes the store all the way within the transaction, which must never be committed. */
bool migration_rehearse(struct txn *txn);

#endif
