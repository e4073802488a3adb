/* Runs the steps of a migration. Two entries of `#catalog` say how far a store has come:
 *
 *   format      the newest format whose step has begun
 *   migration   while that step is incomplete: when it began (zigzag), then where it goes on
 *
 * 1. `format` is raised in a step's first transaction, so that a release that does not know the
 *    format never reads any of it.
 * 2. A step's writes commit together with `migration`. After a kill, the next writer goes on from
 *    the last commit; so may a second writer between two commits of the first.
 * 3. Nothing else is written until every step is complete: txn_write sees to that.
 * 4. Each of the transactions starts a new generation. Every transaction of every process compares
 *    the generation, and reads `format` when it has changed.
 * 5. Release 1.0.0 reads `format` only as it opens a store. So the transaction that leaves format 1
 *    runs while no process of that release has the store open or can open it. */
#include "catalog/migrate.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

#include "catalog/catalog.h"
#include "catalog/ledger.h"

#define FORMAT "format"
#define PROGRESS "migration"

uint64_t migration_format(struct kv_txn *kv, const struct migrations *known)
{
    uint64_t begun = catalog_get_number(kv, FORMAT);
    uint64_t incomplete = catalog_get(kv, PROGRESS).size > 0;
    if (begun > known->newest_format)
        err_store(kv_error(kv), DW_CAUSE_NONE,
                  "the store has format %" PRIu64 ", and dwctl " DW_VERSION
                  " reads up to format %" PRIu64 "; use a newer dwctl",
                  begun, known->newest_format);
    else if (begun <= incomplete)
        catalog_damaged(kv, "a format that never was");
    return failed(kv_error(kv)) ? 0 : begun - incomplete;
}

static const struct migration_step *next_step(const struct txn *txn)
{
    const struct migrations *known = txn->store->migrations;
    assert(txn->schema->format >= 1 && txn->schema->format < known->newest_format);
    return &known->steps[txn->schema->format - 1];
}

/* Calls the next step once, and records how far it came. Returns whether it is complete. `*started`
 * is now, and becomes the time of the step's first call. */
static bool advance(struct txn *txn, dw_instant *started)
{
    struct buf stored = {.err = txn->err}; /* a copy, which outlives the step's writes */
    struct buf next = {.err = txn->err};
    buf_bytes(&stored, catalog_get(txn->kv, PROGRESS));
    struct unpack in = unpack_of(buf_view(&stored));
    if (stored.data && stored.size)
        *started = unzigzag(take_varint(&in));
    if (in.bad)
        catalog_damaged(txn->kv, "the progress of a migration");
    buf_varint(&next, zigzag(*started));

    struct bytes from = take_rest(&in);
    bool complete = !failed(txn->err) && next_step(txn)->advance(txn, from, &next);
    catalog_put_number(txn->kv, FORMAT, txn->schema->format + 1);
    if (complete)
        catalog_remove(txn->kv, PROGRESS);
    else
        catalog_put(txn->kv, PROGRESS, buf_view(&next));
    txn_schema_changed(txn);
    buf_free(&stored);
    buf_free(&next);
    return complete;
}

bool migration_commit_next(struct txn *txn)
{
    const dw_store *store = txn->store;
    uint64_t from = txn->schema->format;
    struct run run = run_start(store, "migrate", DW_DAY_NONE);
    snprintf(run.detail, sizeof run.detail, "from format %" PRIu64 " to %" PRIu64 ": %s", from,
             from + 1, next_step(txn)->summary);
    if (catalog_get_number(txn->kv, FORMAT) == 1)
        kv_exclude_first_release(txn->kv);
    if (advance(txn, &run.started)) {
        run.outcome = RUN_DONE;
        run_put(txn, &run);
    }
    if (!txn_commit(txn)) {
        err_wrap(txn->err, "cannot migrate %s from format %" PRIu64 " to %" PRIu64, store->folder,
                 from, from + 1);
        return false;
    }
    if (run.outcome == RUN_DONE)
        store_notice(store, "migrated %s %s; earlier releases cannot open it any more",
                     store->folder, run.detail);
    return true;
}

bool migration_rehearse(struct txn *txn)
{
    dw_instant started = 0;
    while (!failed(txn->err) && txn->schema->format < txn->store->migrations->newest_format)
        advance(txn, &started);
    return !failed(txn->err);
}
