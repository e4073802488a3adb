/* A load as a whole: which tables, which days, and the transactions.
 *
 *   wanted   the table that was named and all that it reads, or else every table
 *   goal     the last day to load
 *
 * 1. Tables are brought up in the schema's order, so each finds what it reads mended and loaded.
 * 2. A transaction restates all that is stale and loads one day that has work, in every wanted
 *    table. So a kill loses one day at most, and never leaves a table ahead of one that it reads.
 * 3. Each transaction decides afresh from the store, so loads that run at once share the days.
 * 4. A SQL table whose statement fails is *held* for the rest of the run, and so is each table that
 *    has to wait for it. The others go on, and the run then fails. */
#include <assert.h>
#include <stdio.h>

#include "base/day.h"
#include "load/compute.h"
#include "row/rows.h"
#include "table/kind.h"

/* What the transaction is to do with a relation. */
struct need {
    bool wanted;
    /* How far the wanted tables that read it are loaded. To be restated they need it that far, and
     * a table that has just joined the definition is not. */
    dw_day readers_through;
};

/* What a run did to one table. */
struct account {
    char table[DW_NAME_BYTES_MAX + 1];
    dw_day from; /* the first day that it loaded */
    dw_day through;
    dw_day restated_from;
    bool held;
    uint64_t tallies[TALLY_COUNT];
};

struct load {
    dw_load_options options;
    struct txn txn;
    struct run run;
    struct buf needs; /* a struct need for each relation of the transaction's schema */
    struct buf accounts;
    dw_error failure;    /* the first of a statement */
    struct account lost; /* stands in when memory runs out */
};

static dw_day latest(dw_day a, dw_day b)
{
    return a > b ? a : b;
}

static struct account *account_of(struct load *self, const struct relation *table)
{
    struct account *accounts = BUF_ITEMS(&self->accounts, struct account);
    for (size_t i = 0; i < BUF_COUNT(&self->accounts, struct account); i++)
        if (strcmp(accounts[i].table, table->name) == 0)
            return &accounts[i];
    struct account *account = buf_push(&self->accounts, sizeof *account);
    if (!account)
        return &self->lost;
    *account = (struct account){0};
    snprintf(account->table, sizeof account->table, "%s", table->name);
    return account;
}

static bool is_held(const struct load *self, const struct relation *table)
{
    const struct account *accounts = BUF_ITEMS(&self->accounts, struct account);
    for (size_t i = 0; i < BUF_COUNT(&self->accounts, struct account); i++)
        if (accounts[i].held && strcmp(accounts[i].table, table->name) == 0)
            return true;
    return false;
}

static struct need *need_of(const struct load *self, const struct relation *relation)
{
    return BUF_ITEMS(&self->needs, struct need) + (relation - self->txn.schema->relations);
}

/* Goes against the schema's order, so that a table's need is whole before it is passed on. */
static bool find_needs(struct load *self)
{
    const struct schema *schema = self->txn.schema;
    self->needs.size = 0;
    for (size_t i = 0; i < schema->relation_count; i++)
        buf_add(&self->needs, &(struct need){0}, sizeof(struct need));
    for (size_t i = schema->table_count; i-- > 0 && !failed(self->txn.err);) {
        const struct relation *table = schema->order[i];
        struct need *need = need_of(self, table);
        need->wanted |= !self->options.table || strcmp(self->options.table, table->name) == 0;
        if (!need->wanted)
            continue;
        dw_day through = latest(need->readers_through, state_get(&self->txn, table).loaded_through);
        for (size_t r = 0; r < table->read_count; r++) {
            struct need *read = need_of(self, table->reads[r]);
            *read = (struct need){true, latest(read->readers_through, through)};
        }
    }
    return !failed(self->txn.err);
}

static bool is_wanted(const struct load *self, const struct relation *relation)
{
    return relation_is_loaded(relation) && need_of(self, relation)->wanted;
}

static void note_failure(struct load *self, const dw_error *failure)
{
    if (failed(&self->failure) && failed(failure))
        store_notice(self->txn.store, "%s", failure->message);
    err_copy(&self->failure, failure);
}

static void run_kind(struct load *self, const struct relation *relation, struct state *state,
                     dw_day day, struct account *account)
{
    dw_error failure;
    struct table table;
    err_clear(&failure);
    table_open(&table, &self->txn, relation);
    table.compute = compute_day;
    table.failure = &failure;
    table.kind->restate(&table, state);
    table.kind->load(&table, state, day);
    state_put(&self->txn, relation, state);
    for (size_t i = 0; i < TALLY_COUNT; i++) {
        account->tallies[i] += table.tallies[i];
        self->run.tallies[i] += table.tallies[i];
    }
    table_close(&table);
    account->held = failed(&failure);
    note_failure(self, &failure);
}

/* Restates the table if it is stale, and loads it through `day`. False if the transaction should
 * end here, because it has written too many partitions. */
static bool bring_up(struct load *self, const struct relation *relation, dw_day day)
{
    struct state was = state_get(&self->txn, relation), state = was;
    dw_day stale = day_earliest(state.stale_keys_from, state.stale_all_from);
    struct account *account = account_of(self, relation);
    account->through = state.loaded_through;
    /* A SQL table's first day can move without anything having made it stale. */
    if (account->held || (!stale && state.loaded_through >= day && !relation_is_daily(relation)))
        return true;
    dw_day from =
        state.loaded_through
            ? state.loaded_through + 1
            : day_earliest(day, table_kind(relation)->next_day(&self->txn, relation, DAY_FIRST));
    account->restated_from = day_earliest(account->restated_from, stale);
    self->run.restated_from = day_earliest(self->run.restated_from, stale);

    run_kind(self, relation, &state, day, account);
    account->through = state.loaded_through;
    if (!account->from && was.loaded_through < state.loaded_through && from <= state.loaded_through)
        account->from = from;
    bool behind = state.stale_keys_from || state.loaded_through < day;
    assert(!behind || relation_is_daily(relation) || failed(self->txn.err));
    bool moved = state.loaded_through != was.loaded_through || state.stale_keys_from != stale;
    if ((stale || behind) && moved && kv_crowded(self->txn.kv))
        return false;
    account->held |= behind;
    return true;
}

/* The next day on which a table has work, or DW_DAY_NONE if there is none up to the goal. */
static dw_day next_day(const struct load *self)
{
    dw_day next = DW_DAY_NONE;
    SCHEMA_EACH (table, self->txn.schema) {
        if (!is_wanted(self, table) || is_held(self, table))
            continue;
        dw_day loaded = state_get(&self->txn, table).loaded_through;
        next = day_earliest(next, table_kind(table)->next_day(&self->txn, table, loaded + 1));
    }
    return next <= self->options.day ? next : DW_DAY_NONE;
}

/* False if it stops where bring_up says to. That leaves what a load of the tables so far would. */
static bool bring_all_up(struct load *self, dw_day day)
{
    for (size_t i = 0; i < self->txn.schema->table_count; i++) {
        const struct relation *table = self->txn.schema->order[i];
        if (is_wanted(self, table) &&
            !bring_up(self, table, latest(day, need_of(self, table)->readers_through)))
            return false;
    }
    return true;
}

/* One transaction's work: what is stale, and the next day that has work. True at the goal, and
 * after a failure. */
static bool advance(struct load *self)
{
    if (!find_needs(self))
        return true;
    return bring_all_up(self, next_day(self)) && next_day(self) == DW_DAY_NONE &&
           bring_all_up(self, self->options.day);
}

static void check_options(struct load *self)
{
    const struct txn *txn = &self->txn;
    dw_day today = day_of_wall(zone_wall(txn->schema->zone, store_now(txn->store)));
    if (self->options.day == DW_DAY_NONE)
        self->options.day = today - 1;
    if (self->options.day > today)
        err_set(txn->err, DW_USAGE, "cannot load '%s': it is after today, %s",
                DAY_TEXT(self->options.day), DAY_TEXT(today));
    const struct relation *table =
        self->options.table ? schema_require(txn->schema, self->options.table, txn->err) : NULL;
    if (table && !relation_is_table(table))
        err_set(txn->err, DW_USAGE, "'%s' is a %s, which is not loaded", table->name,
                table->kind == KIND_LIVE ? "live table" : "source");
}

/* A dry run has all its days in one transaction. Each day of a source may make a partition. */
static void check_dry_reach(struct load *self)
{
    const struct txn *txn = &self->txn;
    uint64_t partitions = 0;
    if (!self->options.dry_run || !find_needs(self))
        return;
    SCHEMA_EACH (table, txn->schema)
        if (table->source && is_wanted(self, table))
            partitions +=
                kv_count_days(txn->kv, table->source->name,
                              state_get(txn, table).loaded_through + 1, self->options.day);
    kv_check_reach(partitions, "give the dry run an earlier day, or one table", txn->err);
}

/* Notes the run in the transaction. A load that is done ends the pause that a rollback began. */
static void record(struct load *self, bool done)
{
    self->run.outcome = done ? RUN_DONE : RUN_UNFINISHED;
    run_put(&self->txn, &self->run);
    if (!done)
        return;
    struct globals globals = globals_get(&self->txn);
    globals.paused = false;
    globals.load_failures = failed(&self->failure) ? globals.load_failures : 0;
    globals.last_load = self->run.started + self->run.micros;
    globals.last_load_micros = self->run.micros;
    globals_put(&self->txn, &globals);
}

/* The newest day up to today that has work for the table, or else the next one. */
static dw_day last_waiting_day(const struct txn *txn, const struct relation *table, dw_day after)
{
    dw_day today = day_of_wall(zone_wall(txn->schema->zone, store_now(txn->store)));
    dw_day last = table_kind(table)->next_day(txn, table, after + 1);
    for (dw_day day = last; day && day <= today;
         day = table_kind(table)->next_day(txn, table, day + 1))
        last = day;
    return last;
}

/* The usual cause is a dump that was ingested today, and a load through yesterday. */
static void tell_if_empty(const struct load *self)
{
    const struct txn *txn = &self->txn;
    struct buf names = {.err = txn->err};
    dw_day needed = DW_DAY_NONE;
    SCHEMA_EACH (table, txn->schema) {
        dw_day loaded = table->source ? state_get(txn, table).loaded_through : DW_DAY_NONE;
        if (!loaded || !is_wanted(self, table) || kv_total(txn->kv, table->name).rows ||
            kv_first_day(txn->kv, table->source->name, loaded + 1) == DW_DAY_NONE)
            continue;
        needed = latest(needed, last_waiting_day(txn, table, loaded));
        buf_printf(&names, "%s%s", names.size ? ", " : "", table->name);
    }
    if (names.size)
        store_notice(txn->store,
                     worded("%.600s: no rows yet, as the events are of later days; a load through "
                            "%s takes them in"),
                     buf_string(&names), DAY_TEXT(needed));
    buf_free(&names);
}

static void run_load(struct load *self, dw_store *store, dw_error *err)
{
    self->run = run_start(store, "load", self->options.day);
    snprintf(self->run.detail, sizeof self->run.detail, "%s",
             self->options.table       ? self->options.table
             : self->options.scheduled ? "scheduled"
                                       : "");
    struct run committed = self->run;
    for (bool done = false;
         !done && (self->options.dry_run ? txn_write_dry : txn_write)(&self->txn, store, err);) {
        check_options(self);
        check_dry_reach(self);
        self->run.day = committed.day = self->options.day;
        if (failed(err) || (self->options.scheduled && globals_get(&self->txn).paused))
            break;
        do
            done = advance(self);
        while (self->options.dry_run && !done);
        if (done && !failed(err) && !self->options.scheduled)
            tell_if_empty(self);
        if (self->options.dry_run)
            break;
        record(self, done);
        if (txn_commit(&self->txn))
            committed = self->run;
    }
    txn_abort(&self->txn);
    if ((err->code == DW_STORE || failed(&self->failure)) && !self->options.dry_run)
        run_failed(store, &committed, failed(err) ? err : &self->failure);
}

dw_status dw_load(dw_store *store, const dw_load_options *options, dw_rows **report, dw_error *err)
{
    static const char *const names[] = {"run",           "table",    "from",   "through",
                                        "restated_from", "restated", "opened", "closed",
                                        "updated",       "moved",    "missed"};
    static const enum tally tallies[] = {TALLY_RESTATED, TALLY_OPENED, TALLY_CLOSED,
                                         TALLY_UPDATED,  TALLY_MOVED,  TALLY_MISSED};
    err_clear(err);
    struct load self = {.needs.err = err, .accounts.err = err};
    if (options)
        self.options = *options;
    run_load(&self, store, err);

    struct list *list = list_new(names, COUNT_OF(names), err);
    for (size_t i = 0; i < BUF_COUNT(&self.accounts, struct account); i++) {
        const struct account *account = &BUF_ITEMS(&self.accounts, struct account)[i];
        if (self.run.number)
            list_int(list, self.run.number);
        else
            list_null(list);
        list_text(list, account->table);
        list_day(list, account->from);
        list_day(list, account->through);
        list_day(list, account->restated_from);
        for (size_t t = 0; t < COUNT_OF(tallies); t++)
            list_int(list, account->tallies[tallies[t]]);
    }
    buf_free(&self.needs);
    buf_free(&self.accounts);
    if (list_deliver(list, report, err) == DW_OK)
        err_copy(err, &self.failure);
    return err->code;
}
