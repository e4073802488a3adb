/* Changes the definition: compares the stored schema with the new one, relation by relation, and
 * reports, refuses or carries out each difference.
 *
 * 1. It is one transaction, so a refusal or a kill changes nothing.
 * 2. Only a widening rewrites rows. What makes a table's rows wrong marks it stale, and the next
 *    load restates it.
 * 3. A dry run takes the same steps in a read transaction, and leaves out the writes. */
#include "apply/plan.h"
#include <stdio.h>

#include "catalog/catalog.h"
#include "catalog/definition.h"
#include "catalog/drift.h"
#include "catalog/forgotten.h"
#include "catalog/ledger.h"
#include "catalog/state.h"
#include "catalog/upstream.h"
#include "query/sql/resolve.h"
#include "row/rows.h"

static void compare_source(struct pair *pair)
{
    const struct relation *old = pair->old, *new = pair->new;
    if (old->key_count != new->key_count || !same_columns(pair, old->key, new->key, old->key_count))
        plan_refuse(pair->plan, PLACE(new, "key", NULL),
                    "the key cannot change: rows are filed by it; add a new source instead");
    if (!same_text(old->from_database, new->from_database) ||
        !same_text(old->from_table, new->from_table))
        plan_tell(pair->plan, PLACE(new, "from", NULL), "changed", FROM_NOW_ON);
    if (old->apply_deletes != new->apply_deletes)
        plan_tell(pair->plan, PLACE(new, "deletes", NULL), "changed", FROM_NOW_ON);
    if (old->follows_schema != new->follows_schema)
        plan_tell(pair->plan, PLACE(new, "schema", NULL), "changed", FROM_NOW_ON);
    if (old->absent_is_null != new->absent_is_null)
        plan_tell(pair->plan, PLACE(new, "absent", NULL), "changed", FROM_NOW_ON);
    if (old->unfit_is_null != new->unfit_is_null)
        plan_tell(pair->plan, PLACE(new, "unfit", NULL), "changed", FROM_NOW_ON);
}

static bool same_track(const struct pair *pair)
{
    const struct relation *old = pair->old;
    for (size_t i = 0; i < old->column_count; i++) {
        const struct column *column = column_successor(pair, &old->columns[i]);
        if (column && column->tracked != old->columns[i].tracked)
            return false;
    }
    return true;
}

/* Which lookup fills the column, counted from 1; 0 for the source. */
static ptrdiff_t filler_of(const struct relation *table, const struct column *column)
{
    return column->lookup ? column->lookup - table->lookups + 1 : 0;
}

/* The looked-up table's renames have been found. */
static bool same_origin(const struct column *old, const struct column *new)
{
    return same_text(old->origin->name, new->origin->was ? new->origin->was : new->origin->name);
}

static bool same_lookups(const struct pair *pair)
{
    const struct relation *old = pair->old, *new = pair->new;
    if (old->lookup_count != new->lookup_count)
        return false;
    for (size_t i = 0; i < old->lookup_count; i++) {
        const struct lookup *a = &old->lookups[i], *b = &new->lookups[i];
        if (!same_text(a->table->name, b->table->name) ||
            a->table->key_count != b->table->key_count ||
            !same_columns(pair, a->on, b->on, a->table->key_count))
            return false;
    }
    for (size_t i = 0; i < old->column_count; i++) {
        const struct column *column = column_successor(pair, &old->columns[i]);
        if (column && (filler_of(new, column) != filler_of(old, &old->columns[i]) ||
                       (column->lookup && !same_origin(&old->columns[i], column))))
            return false;
    }
    return true;
}

static void compare_table(struct pair *pair)
{
    const struct relation *old = pair->old, *new = pair->new;
    if (!same_text(old->source->name, new->source->name))
        plan_refuse(pair->plan, PLACE(new, "source", NULL),
                    "a table's source cannot change; add a new table instead");
    if (old->keep_on_null != new->keep_on_null)
        pair_change_rule(pair, PLACE(new, "nulls", NULL), "changed");
    if (!same_track(pair))
        pair_change_rule(pair, PLACE(new, "track", NULL), "changed");
    if (!same_lookups(pair))
        pair_change_rule(pair, PLACE(new, "lookups", NULL), "changed");
    if (old->complete_count != new->complete_count ||
        !same_columns(pair, old->complete_on, new->complete_on, old->complete_count))
        pair_change_rule(pair, PLACE(new, "complete_on", NULL), "changed");
    if (!old->starts_on != !new->starts_on ||
        (old->starts_on && !same_columns(pair, &old->starts_on, &new->starts_on, 1)))
        pair_change_rule(pair, PLACE(new, "starts_on", NULL), "changed");
}

static void compare_relation(struct pair *pair)
{
    pair->state = state_get(&pair->plan->txn, pair->old);
    if (pair->old->sql && pair->new->sql) {
        statements_compare(pair);
        return;
    }
    if (pair->old->kind != pair->new->kind) {
        err_set(pair->plan->txn.err, DW_USAGE,
                "definition: %s: a %s cannot become a %s; give the new one another name",
                PLACE(pair->new, NULL, NULL), kind_name(pair->old->kind),
                kind_name(pair->new->kind));
        return;
    }
    if (pair->new->kind == KIND_SOURCE)
        compare_source(pair);
    else
        compare_table(pair);
    columns_compare(pair);
}

static void add_relation(struct pair *pair)
{
    struct plan *plan = pair->plan;
    const struct relation *new = pair->new;
    const char *place = PLACE(new, NULL, NULL);
    if (new->kind == KIND_SOURCE) {
        plan_tell(plan, place, "added", "takes events from now on");
        return;
    }
    if (new->sql) {
        plan_tell(plan, place, "added",
                  relation_is_view(new) ? "can be read at once" : "the next load builds it");
        return;
    }
    plan_tell(plan, place, "added", "the next load builds it from %s", new->source->name);
    pair->state.sealed_through = state_get(&plan->txn, new->source).sealed_through;
    if (pair->state.sealed_through != DW_DAY_NONE)
        store_notice(plan->txn.store,
                     "%s is sealed through %s, so %s is built only from the events that are left; "
                     "a bootstrap fills in the other keys",
                     new->source->name, DAY_TEXT(pair->state.sealed_through), new->name);
}

static void plan_relation(struct plan *plan, struct relation *new)
{
    struct pair pair = {plan, schema_find(plan->txn.schema, new->name), new, {0}};
    size_t changes = plan->changes;
    columns_find_renames(&pair);
    if (pair.old)
        compare_relation(&pair);
    else
        add_relation(&pair);
    if (!slots_suffice(plan->txn.kv, new))
        err_set(plan->txn.err, DW_USAGE,
                "definition: %s: over the limit of %d columns, with those that were dropped",
                PLACE(new, "columns", NULL), DW_COLUMNS_MAX);
    if (!plan->options.dry_run) {
        slots_save(plan->txn.kv, new);
        state_put(&plan->txn, new, &pair.state);
        catalog_put_reads(plan->txn.kv, new);
        if (new->kind == KIND_SOURCE && plan->changes > changes)
            drift_clear(&plan->txn, new);
    }
}

static void drop_relation(struct plan *plan, const struct relation *old)
{
    const char *place = PLACE(old, NULL, NULL);
    if (!plan_may_drop(plan, place))
        return;
    plan_tell(plan, place, "dropped",
              relation_is_view(old) ? "it had no rows of its own" : "all of its rows are deleted");
    if (forgotten_keys(&plan->txn, old))
        store_notice(plan->txn.store,
                     "%s has forgotten keys: if it is added again, a replay brings them back",
                     old->name);
    if (!plan->options.dry_run) {
        kv_empty_family(plan->txn.kv, old->name);
        slots_remove(plan->txn.kv, old);
        catalog_remove_origin(plan->txn.kv, old);
        catalog_remove_reads(plan->txn.kv, old);
        state_remove(&plan->txn, old);
    }
}

/* A live table takes its masks from the sources, so a change to those can reach it unseen. */
static void warn_of_masks(const struct plan *plan, const struct relation *live,
                          const struct schema *new)
{
    for (size_t i = 0; live->from_table && i < live->column_count; i++) {
        const struct column *column = &live->columns[i];
        enum mask mask = schema_live_mask(new, live->from_table, column->name);
        if (mask != column->live_mask && !failed(plan->txn.err))
            store_notice(plan->txn.store, "%s.%s %s", live->name, column->name,
                         mask ? "gets a new mask; its stored values stay as they are"
                              : "loses its mask; take it out of the route, or it is stored in the "
                                "clear");
    }
}

static bool same_routes_from(const struct schema *old, const struct schema *new)
{
    bool same = old->routes_from_count == new->routes_from_count;
    for (size_t i = 0; same && i < old->routes_from_count; i++)
        same = same_text(old->routes_from[i], new->routes_from[i]);
    return same;
}

static void plan_upstream(struct plan *plan, const struct upstream *old, const struct upstream *new)
{
    const char *name = (old ? old : new)->name;
    struct place_text place;
    snprintf(place.text, sizeof place.text, "upstreams.%s", name);
    bool owns = old && upstream_owns(&plan->txn, name);
    if (owns && !(new &&same_text(old->slot, new->slot)))
        err_set(
            plan->txn.err, DW_USAGE,
            worded("definition: %s: its slot would stay on the server and fill the disk; detach "
                   "%s first"),
            place.text, name);
    else if (!old)
        plan_tell(plan, place.text, "added", "the next sync, or start of the daemon, reads it");
    else if (!new)
        plan_tell(plan, place.text, "dropped", "its position is forgotten, and its rows stay");
    else if (!same_text(old->url, new->url) || !same_text(old->slot, new->slot) ||
             !same_text(old->password_env, new->password_env) ||
             old->reread_minutes != new->reread_minutes)
        plan_tell(plan, place.text, "changed", FROM_NOW_ON);
    if (!new && !plan->options.dry_run)
        upstream_forget(&plan->txn, name);
}

static void plan_upstreams(struct plan *plan, const struct schema *old, const struct schema *new)
{
    for (size_t i = 0; i < new->upstream_count; i++)
        plan_upstream(plan, upstream_find(old, new->upstreams[i].name), &new->upstreams[i]);
    for (size_t i = 0; i < old->upstream_count; i++) {
        if (!upstream_find(new, old->upstreams[i].name))
            plan_upstream(plan, &old->upstreams[i], NULL);
    }
}

static void plan_all(struct plan *plan, struct schema *new)
{
    const struct schema *old = plan->txn.schema;
    if (!same_text(old->zone_name, new->zone_name))
        err_set(plan->txn.err, DW_USAGE,
                "definition: timezone: %s cannot become %s, because the stored days end at its "
                "midnight",
                old->zone_name, new->zone_name);
    for (size_t i = 0; i < new->relation_count && !failed(plan->txn.err); i++)
        plan_relation(plan, &new->relations[i]);
    SCHEMA_EACH (relation, old) {
        if (relation->kind == KIND_LIVE)
            warn_of_masks(plan, relation, new);
        else if (!schema_find(new, relation->name))
            drop_relation(plan, relation);
    }
    plan_upstreams(plan, old, new);
    if (!same_routes_from(old, new))
        plan_tell(plan, "routes_from", "changed", FROM_NOW_ON);
    if (old->load_at != new->load_at)
        plan_tell(plan, "schedule.at", "changed", FROM_NOW_ON);
    if (old->retain_days != new->retain_days)
        plan_tell(plan, "schedule.retain_days", "changed", "the daemon %s",
                  new->retain_days ? "prunes and seals older days" : "prunes no more");
}

/* The relation as it was, if it may have rows to convert; else NULL. */
static const struct relation *stored_form(const struct txn *txn, const struct relation *relation)
{
    const struct relation *old = failed(txn->err) ? NULL : schema_find(txn->schema, relation->name);
    return old && (!old->sql || kv_total(txn->kv, old->name).rows) ? old : NULL;
}

static void commit_plan(struct plan *plan, struct schema *new, struct bytes definition)
{
    struct txn *txn = &plan->txn;
    uint64_t partitions = 0;
    for (size_t i = 0; i < new->relation_count && !failed(txn->err); i++) {
        slots_load(txn->kv, &new->relations[i], &new->arena);
        const struct relation *old = stored_form(txn, &new->relations[i]);
        partitions += old ? rewrite_reach(txn, old, &new->relations[i]) : 0;
    }
    kv_check_reach(partitions, "widen the columns of fewer sources at a time", txn->err);
    SCHEMA_EACH (relation, new) {
        const struct relation *old = stored_form(txn, relation);
        if (old)
            rewrite_rows(txn, old, relation);
    }
    catalog_put(txn->kv, "definition", definition);
    txn_schema_changed(txn);
    plan->run.outcome = RUN_DONE;
    run_put(txn, &plan->run);
    txn_commit(txn);
}

static void prepare_dry_run(struct txn *txn, void *context)
{
    (void)context;
    SCHEMA_EACH (relation, txn->schema)
        forgotten_keys(txn, relation);
}

dw_status dw_apply(dw_store *store, const char *definition, size_t size,
                   const dw_apply_options *options, dw_rows **report, dw_error *err)
{
    static const char *const names[] = {"path", "change", "effect"};
    err_clear(err);
    struct plan plan = {.options = options ? *options : (dw_apply_options){0},
                        .report = list_new(names, COUNT_OF(names), err),
                        .run = run_start(store, "apply", DW_DAY_NONE)};
    struct schema *new = definition_check(bytes_of(definition, size), err);
    if (new && (plan.options.dry_run ? txn_read(&plan.txn, store, prepare_dry_run, NULL, err)
                                     : txn_write(&plan.txn, store, err))) {
        if (resolve_statements(new, plan.txn.schema, err))
            plan_all(&plan, new);
        if (!plan.options.dry_run)
            commit_plan(&plan, new, bytes_of(definition, size));
        txn_abort(&plan.txn);
    }
    schema_release(new);
    if (!failed(err) && !plan.changes)
        store_notice(store, "the definition means the same as the stored one");
    return list_deliver(plan.report, report, err);
}
