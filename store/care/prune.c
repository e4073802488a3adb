/* Prune: removes what only a restatement or a rollback of old days would need, and seals them.
 *
 * 1. A source is sealed no further than each table that it feeds is loaded, and with it are sealed
 *    its tables.
 * 2. A table can be restated from its first unsealed day. That needs the tables that it reads
 *    as they stood then, so they are sealed no further than it is.
 * 3. A SQL table may look back. What its unsealed days have read is kept, and so is what its next
 *    day would read if it looks back as far as the last one.
 * 4. A seal never moves back. */
#include <assert.h>
#include <stdlib.h>

#include "base/day.h"
#include "base/request.h"
#include "care/parts.h"
#include "event/partitions.h"
#include "row/rows.h"
#include "table/lookup_index.h"
#include "table/reads.h"

/* How far a source can be sealed, and the table that keeps it from going further. */
struct reach {
    dw_day through;
    const struct relation *held_by;
    bool looks_back; /* it does so by rule 3 */
};

struct prune {
    struct txn txn;
    struct reach *reaches; /* one for each relation; a table with a source uses that one's */
    struct list *report;
    bool sealed;
};

static struct reach *reach_of(const struct prune *prune, const struct relation *relation)
{
    const struct relation *source = relation->source ? relation->source : relation;
    return &prune->reaches[source - prune->txn.schema->relations];
}

static bool hold_back(struct reach *reach, dw_day through, const struct relation *by,
                      bool looks_back)
{
    if (through >= reach->through)
        return false;
    *reach = (struct reach){through, by, looks_back};
    return true;
}

static bool hold_back_to_reads(struct prune *prune, const struct relation *table, dw_day seal,
                               const struct relation *read)
{
    return read && hold_back(reach_of(prune, read),
                             reads_allow_seal(&prune->txn, table, seal, read), table, true);
}

/* Applies rules 1 to 3 for one table, and says whether that changed anything. */
static bool hold_back_for(struct prune *prune, const struct relation *table)
{
    struct state state = state_get(&prune->txn, table);
    struct reach *own = reach_of(prune, table);
    bool changed = hold_back(own, state.loaded_through, table, false);
    dw_day seal = own->through > state.sealed_through ? own->through : state.sealed_through;
    for (size_t i = 0; i < table->read_count; i++) {
        const struct relation *read = table->reads[i];
        changed |= hold_back(reach_of(prune, read), seal, own->held_by, own->looks_back);
        if (!relation_is_daily(table) || read->sql)
            continue;
        changed |= hold_back_to_reads(prune, table, seal, read);
        changed |= hold_back_to_reads(prune, table, seal, read->source);
    }
    return changed;
}

static void plan(struct prune *prune, dw_day through)
{
    const struct schema *schema = prune->txn.schema;
    for (size_t i = 0; i < schema->relation_count; i++)
        prune->reaches[i].through = through;
    for (bool changed = true; changed && !failed(prune->txn.err);) {
        changed = false;
        SCHEMA_EACH (relation, schema) {
            if (relation_is_loaded(relation))
                changed |= hold_back_for(prune, relation);
        }
    }
}

static void refuse_if_stale(struct prune *prune, const struct relation *table)
{
    dw_day stale = state_stale_from(&prune->txn, table);
    if (stale != DW_DAY_NONE && stale <= reach_of(prune, table)->through)
        err_set(prune->txn.err, DW_USAGE,
                "%s is stale from %s, and that day would be sealed as it is: load first",
                table->name, DAY_TEXT(stale));
    /* A stale day has no list of reads, and the first unsealed one looks back furthest. */
    if (relation_is_daily(table) && stale == reach_of(prune, table)->through + 1)
        err_set(prune->txn.err, DW_USAGE,
                "%s is stale from %s, and may need the days before it: load first", table->name,
                DAY_TEXT(stale));
}

static void tell_if_held(const struct prune *prune, const struct relation *source)
{
    const struct reach *reach = reach_of(prune, source);
    if (!reach->held_by)
        return;
    dw_day loaded = state_get(&prune->txn, reach->held_by).loaded_through;
    if (reach->looks_back && reach->through == DW_DAY_NONE)
        store_notice(prune->txn.store, "%s is not pruned: %s reads all of its days", source->name,
                     reach->held_by->name);
    else if (reach->looks_back)
        store_notice(prune->txn.store, "%s is pruned only through %s: %s reads that far back",
                     source->name, DAY_TEXT(reach->through), reach->held_by->name);
    else if (loaded == DW_DAY_NONE)
        store_notice(prune->txn.store, "%s is not pruned: %s has not been loaded", source->name,
                     reach->held_by->name);
    else
        store_notice(prune->txn.store, "%s is pruned only through %s: %s is loaded through %s",
                     source->name, DAY_TEXT(reach->through), reach->held_by->name,
                     DAY_TEXT(loaded));
}

/* The image under a day is the row from before that day's load, which a seal of it makes final. */
static uint64_t drop_images(const struct txn *txn, const struct relation *table, dw_day through)
{
    struct kv_part *images = kv_side(txn->kv, SIDE_BEFORE, table->name);
    struct meter meter = {txn->store, txn->err, .task = "prune", .total = kv_count(images)};
    struct kv_cursor *cursor = kv_cursor(images);
    uint64_t dropped = 0;
    for (struct kv_entry entry; kv_next(cursor, &entry); meter_step(&meter)) {
        struct bytes key;
        if (split_dated_key(entry.key, &key) <= through) {
            kv_cursor_delete(cursor);
            dropped++;
        }
    }
    kv_cursor_close(cursor);
    if (dropped) /* a load lists the departures that are left: see table/past.h */
        kv_empty(kv_side(txn->kv, SIDE_LEFT, table->name));
    return dropped;
}

static void seal(struct prune *prune, const struct relation *relation)
{
    const struct txn *txn = &prune->txn;
    dw_day through = reach_of(prune, relation)->through;
    struct state state = state_get(txn, relation);
    uint64_t events = 0;
    uint64_t images = 0;
    assert(!relation_is_loaded(relation) || through <= state.loaded_through || failed(txn->err));
    if (through > state.sealed_through) {
        if (relation->kind == KIND_SOURCE)
            events = source_prune(txn, relation, through);
        else if (relation_is_daily(relation)) /* rule 3 needs those of the last loaded day */
            reads_drop(txn, relation, DAY_FIRST, through - 1);
        else
            images = drop_images(txn, relation, through);
        if (relation->lookup_count)
            lookup_index_seal(txn, relation, through);
        state.sealed_through = through;
        state_put(txn, relation, &state);
        prune->sealed = true;
    }
    list_text(prune->report, relation->name);
    list_day(prune->report, state.sealed_through);
    list_int(prune->report, events);
    list_int(prune->report, images);
}

static void prune_through(struct prune *prune, dw_day through)
{
    const struct schema *schema = prune->txn.schema;
    plan(prune, through);
    SCHEMA_EACH (relation, schema) {
        if (relation_is_loaded(relation))
            refuse_if_stale(prune, relation);
    }
    SCHEMA_EACH (relation, schema) {
        if (relation->kind == KIND_SOURCE && !failed(prune->txn.err))
            tell_if_held(prune, relation);
        if (relation->kind == KIND_SOURCE || relation_is_loaded(relation))
            seal(prune, relation);
    }
    if (prune->sealed)
        txn_schema_changed(&prune->txn);
}

/* A seal cannot be undone, so a mistyped year must not shut out the events that are to come. */
static bool check_day(const struct txn *txn, dw_day before)
{
    dw_day today = day_of_wall(zone_wall(txn->schema->zone, store_now(txn->store)));
    if (before < DAY_FIRST)
        return err_set(txn->err, DW_USAGE, "prune needs the first day to keep");
    if (before > today)
        return err_set(txn->err, DW_USAGE, "cannot prune before %s: today is %s", DAY_TEXT(before),
                       DAY_TEXT(today));
    return true;
}

static void commit_run(struct txn *txn, struct run *run)
{
    dw_store *store = txn->store;
    dw_error *err = txn->err;
    struct run done = *run;
    done.outcome = RUN_DONE;
    run_put(txn, &done);
    if (!txn_commit(txn))
        run_failed(store, run, err);
}

dw_status dw_prune_with(dw_store *store, const dw_prune_request *given, dw_rows **report,
                        dw_error *err)
{
    static const char *const names[] = {"table", "sealed_through", "events", "before_images"};
    err_clear(err);
    dw_prune_request request;
    struct prune prune = {.report = list_new(names, COUNT_OF(names), err)};
    if (REQUEST_READ(&request, given, err) &&
        (request.dry_run ? txn_write_dry : txn_write)(&prune.txn, store, err) &&
        check_day(&prune.txn, request.before)) {
        struct run run = run_start(store, "prune", request.before);
        prune.reaches = alloc(err, prune.txn.schema->relation_count + 1, sizeof(struct reach));
        if (prune.reaches)
            prune_through(&prune, request.before - 1);
        free(prune.reaches);
        if (!request.dry_run)
            commit_run(&prune.txn, &run);
    }
    txn_abort(&prune.txn);
    return list_deliver(prune.report, report, err);
}

dw_status dw_prune(dw_store *store, dw_day before, dw_rows **report, dw_error *err)
{
    return dw_prune_with(store, &(dw_prune_request){sizeof(dw_prune_request), .before = before},
                         report, err);
}
