/* Takes every table back to a day, in one transaction. */
#include "base/day.h"
#include "row/rows.h"
#include "table/kind.h"

static void roll_back(const struct txn *txn, const struct relation *relation, dw_day day,
                      uint64_t run, struct list *list)
{
    struct state state = state_get(txn, relation);
    list_int(list, run);
    list_text(list, relation->name);
    list_day(list, state.loaded_through);
    if (day < state.sealed_through && day < state.loaded_through)
        err_set(txn->err, DW_USAGE, "cannot roll back to '%s': %s is sealed through %s",
                DAY_TEXT(day), relation->name, DAY_TEXT(state.sealed_through));
    struct table table;
    table_open(&table, txn, relation);
    table.kind->roll_back(&table, &state, day);
    table_close(&table);
    state_put(txn, relation, &state);
    list_day(list, state.loaded_through);
}

/* A zipper or snapshot table that goes back before its first day is emptied, which has no limit. */
static void check_reach(const struct txn *txn, dw_day day)
{
    uint64_t partitions = 0;
    SCHEMA_EACH (table, txn->schema)
        if (relation_is_loaded(table) && (!table->source || state_get(txn, table).first_day <= day))
            partitions += kv_count_days(txn->kv, table->name, day + 1, DAY_LAST);
    kv_check_reach(partitions, "roll back to a later day first", txn->err);
}

dw_status dw_rollback(dw_store *store, dw_day day, dw_rows **report, dw_error *err)
{
    static const char *const names[] = {"run", "table", "was_through", "through"};
    err_clear(err);
    if (day < DAY_FIRST || day > DAY_LAST)
        err_set(err, DW_USAGE, "cannot roll back to '%s': it is no day", DAY_TEXT(day));
    struct list *list = list_new(names, COUNT_OF(names), err);
    struct run run = run_start(store, "rollback", day);
    struct txn txn;
    if (!txn_write(&txn, store, err))
        return list_deliver(list, report, err);
    check_reach(&txn, day);
    run_put(&txn, &run);
    SCHEMA_EACH (table, txn.schema)
        if (relation_is_loaded(table))
            roll_back(&txn, table, day, run.number, list);
    struct globals globals = globals_get(&txn);
    globals.paused = true;
    globals_put(&txn, &globals);
    run.outcome = RUN_DONE;
    run_put(&txn, &run);
    if (!txn_commit(&txn) && err->code == DW_STORE) {
        run.number = 0;
        run_failed(store, &run, err);
    }
    return list_deliver(list, report, err);
}
