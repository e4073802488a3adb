/* A load as a whole: which tables, which days, and the transactions. Each transaction
 * decides afresh from the store, so loads that run at once share the days between them. */
#include <stdio.h>

#include "base/day.h"
#include "row/rows.h"
#include "table/daily.h"
#include "table/restate.h"

/* What a run did to one table. */
struct account {
    char table[DW_NAME_BYTES_MAX + 1];
    dw_day from; /* the first day that it loaded */
    dw_day through;
    dw_day restated_from;
    uint64_t tallies[TALLY_COUNT];
};

struct load {
    dw_load_options options;
    struct txn txn;
    struct run run;
    struct buf accounts;
    struct account lost; /* stands in when memory runs out */
};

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

static bool is_wanted(const struct load *self, const struct relation *table)
{
    if (!self->options.table || !relation_is_table(table))
        return relation_is_table(table);
    const struct relation *named = schema_find(self->txn.schema, self->options.table);
    return named && (named == table || relation_looks_up(named, table));
}

/* Restates the table if it is stale, and loads it through `day`. */
static void bring_up(struct load *self, const struct relation *relation, dw_day day)
{
    struct state state = state_get(&self->txn, relation);
    dw_day stale = day_earliest(state.stale_keys_from, state.stale_all_from);
    struct account *account = account_of(self, relation);
    account->through = state.loaded_through > day ? state.loaded_through : day;
    if (!stale && state.loaded_through >= day)
        return;
    if (state.loaded_through < day && !account->from)
        account->from = state.loaded_through
                            ? state.loaded_through + 1
                            : day_earliest(day, table_next_day(&self->txn, relation, DAY_FIRST));
    account->restated_from = day_earliest(account->restated_from, stale);
    self->run.restated_from = day_earliest(self->run.restated_from, stale);

    struct table table;
    table_open(&table, &self->txn, relation);
    table_restate(&table, &state);
    table_load(&table, &state, day);
    state_put(&self->txn, relation, &state);
    for (size_t i = 0; i < TALLY_COUNT; i++) {
        account->tallies[i] += table.tallies[i];
        self->run.tallies[i] += table.tallies[i];
    }
    table_close(&table);
}

/* A snapshot that is restated needs what it looks up as far as it is loaded itself, and a table
 * that has just joined the definition is not. */
static dw_day needed_through(const struct load *self, const struct relation *zipper, dw_day day)
{
    SCHEMA_EACH (snapshot, self->txn.schema) {
        if (snapshot->kind != KIND_SNAPSHOT || !is_wanted(self, snapshot) ||
            !relation_looks_up(snapshot, zipper))
            continue;
        dw_day loaded = state_get(&self->txn, snapshot).loaded_through;
        day = loaded > day ? loaded : day;
    }
    return day;
}

/* The next day on which a table has work, or DW_DAY_NONE if there is none up to the goal. */
static dw_day next_day(const struct load *self)
{
    dw_day next = DW_DAY_NONE;
    SCHEMA_EACH (table, self->txn.schema) {
        if (!is_wanted(self, table))
            continue;
        dw_day loaded = state_get(&self->txn, table).loaded_through;
        next = day_earliest(next, table_next_day(&self->txn, table, loaded + 1));
    }
    return next <= self->options.day ? next : DW_DAY_NONE;
}

/* A schema has its zippers before its snapshots. */
static void bring_all_up(struct load *self, dw_day day)
{
    SCHEMA_EACH (table, self->txn.schema)
        if (is_wanted(self, table))
            bring_up(self, table, needed_through(self, table, day));
}

/* One transaction's work: what is stale, and the next day that has events. True at the goal. */
static bool advance(struct load *self)
{
    bring_all_up(self, next_day(self));
    if (next_day(self) != DW_DAY_NONE)
        return false;
    bring_all_up(self, self->options.day);
    return true;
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
        err_set(txn->err, DW_USAGE, "'%s' is a %s, not a zipper or snapshot table", table->name,
                table->kind == KIND_LIVE ? "live table" : "source");
}

/* Notes the run in the transaction. By hand, a load ends the pause that a rollback began. */
static void record(struct load *self, bool done)
{
    self->run.outcome = done ? RUN_DONE : RUN_UNFINISHED;
    run_put(&self->txn, &self->run);
    if (!done)
        return;
    struct globals globals = globals_get(&self->txn);
    globals.paused = false;
    globals.load_failures = 0;
    globals.last_load = self->run.started + self->run.micros;
    globals.last_load_micros = self->run.micros;
    globals_put(&self->txn, &globals);
}

static void run_load(struct load *self, dw_store *store, dw_error *err)
{
    self->run = run_start(store, "load", self->options.day);
    snprintf(self->run.detail, sizeof self->run.detail, "%s",
             self->options.table       ? self->options.table
             : self->options.scheduled ? "scheduled"
                                       : "");
    struct run committed = self->run;
    for (bool done = false; !done && txn_write(&self->txn, store, err);) {
        check_options(self);
        self->run.day = committed.day = self->options.day;
        if (failed(err) || (self->options.scheduled && globals_get(&self->txn).paused))
            break;
        do
            done = advance(self);
        while (self->options.dry_run && !done);
        if (self->options.dry_run)
            break;
        record(self, done);
        if (txn_commit(&self->txn))
            committed = self->run;
    }
    txn_abort(&self->txn);
    if (err->code == DW_STORE && !self->options.dry_run)
        run_failed(store, &committed, err);
}

dw_status dw_load(dw_store *store, const dw_load_options *options, dw_rows **report, dw_error *err)
{
    static const char *const names[] = {"run",           "table",    "from",   "through",
                                        "restated_from", "restated", "opened", "closed",
                                        "updated",       "moved",    "missed"};
    static const enum tally tallies[] = {TALLY_RESTATED, TALLY_OPENED, TALLY_CLOSED,
                                         TALLY_UPDATED,  TALLY_MOVED,  TALLY_MISSED};
    err_clear(err);
    struct load self = {.accounts.err = err};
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
    buf_free(&self.accounts);
    return list_deliver(list, report, err);
}
