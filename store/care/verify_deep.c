/* `verify --deep`: each key's events are folded again, and its stored rows must be what that gives.
 *
 * The two are compared on every day on which the fold changes the row, on the day before, and at
 * the end. A version that was opened between those days would show as another `start`. */
#include "care/verify.h"

#include <stdio.h>

#include "base/day.h"
#include "load/compute.h"
#include "table/levels.h"
#include "table/replay.h"

struct refold {
    struct verify *verify;
    struct replay *replay;
    dw_day from, through;
    struct buf kept; /* the row that the fold gave last */
};

static bool same_row(struct verify *verify, const struct version *a, const struct version *b)
{
    const struct layout *layout = &verify->relation->layout;
    /* A column that has been dropped since may have opened a version that the fold now does not. */
    bool dropped = layout->slots > verify->relation->column_count;
    if ((a->start != b->start && !dropped) || a->missed != b->missed)
        return false;
    if (bytes_equal(a->row, b->row))
        return true;
    /* Rows that were written under different definitions can be equal in other bytes. */
    struct cell *of_a = verify->cells;
    struct cell *of_b = verify->cells + layout->slots;
    if (!row_decode(layout, a->row, of_a) || !row_decode(layout, b->row, of_b))
        return false;
    for (size_t i = 0; i < verify->relation->column_count; i++) {
        size_t slot = verify->relation->columns[i].slot;
        if (!cell_equal(&of_a[slot], &of_b[slot]))
            return false;
    }
    return true;
}

static void expect_stored(struct verify *verify, struct bytes key, dw_day day,
                          const struct version *folded)
{
    struct version stored;
    bool present = table_as_stood(&verify->table, key, day, &stored);
    if (present ? folded && same_row(verify, &stored, folded) : !folded)
        return;
    char fault[80];
    snprintf(fault, sizeof fault, "the row of %s is not what its events give", DAY_TEXT(day));
    kv_damaged(present ? kv_partition(verify->txn.kv, verify->relation->name, stored.dt)
                       : verify->table.open,
               fault);
}

static void refold_key(struct refold *refold, struct bytes key)
{
    struct verify *verify = refold->verify;
    struct version last;
    bool present = table_as_stood(&verify->table, key, refold->from - 1, &last);
    replay_start(refold->replay, key, refold->from, present ? &last : NULL);
    dw_day compared = refold->from - 1;
    const struct version *row = NULL;
    for (dw_day day; replay_next(refold->replay, &day, &row); compared = day) {
        if (day - 1 > compared)
            expect_stored(verify, key, day - 1, present ? &last : NULL);
        expect_stored(verify, key, day, row);
        present = row != NULL;
        if (present) {
            refold->kept.size = 0;
            buf_bytes(&refold->kept, row->row);
            last = *row;
            last.row = buf_view(&refold->kept);
        }
    }
    if (refold->through > compared)
        expect_stored(verify, key, refold->through, present ? &last : NULL);
}

/* Merges the keys that the table knows with those that have events. */
static void refold_keys(struct refold *refold)
{
    struct verify *verify = refold->verify;
    struct meter meter = {verify->txn.store, verify->txn.err, .task = worded("deep verify")};
    meter.total = levels_count(&verify->table);
    struct table_keys keys = {0};
    struct version room;
    const struct version *current = NULL;
    struct bytes stored;
    struct key changed;
    struct key key = {0};
    table_keys_start(&keys, &verify->table, (struct bytes){0});
    bool has_stored = table_keys_next(&keys, &stored, &room, &current);
    bool has_changed = replay_next_key(refold->replay, key_view(&key), &changed);
    while ((has_stored || has_changed) && verify_settle(verify, key_view(&key))) {
        int order = has_stored && has_changed ? bytes_compare(stored, key_view(&changed))
                                              : has_changed - has_stored;
        key_set(&key, order <= 0 ? stored : key_view(&changed));
        refold_key(refold, key_view(&key));
        verify_settle(verify, key_view(&key));
        verify->refolded++;
        if (order <= 0 && current)
            meter_step(&meter);
        if (order <= 0)
            has_stored = table_keys_next(&keys, &stored, &room, &current);
        if (order >= 0)
            has_changed = replay_next_key(refold->replay, key_view(&key), &changed);
    }
    table_keys_close(&keys);
}

void verify_refold(struct verify *verify)
{
    struct refold refold = {.verify = verify,
                            .from = verify->state.sealed_through + 1,
                            .through = verify->state.loaded_through,
                            .kept = {.err = verify->txn.err}};
    dw_day stale = state_stale_from(&verify->txn, verify->relation);
    if (stale != DW_DAY_NONE) {
        refold.through = stale - 1;
        store_notice(verify->txn.store, "%s is stale from %s: only earlier days are folded again",
                     verify->relation->name, DAY_TEXT(stale));
    }
    if (refold.from > refold.through)
        return;
    refold.replay = replay_open(&verify->table, refold.from, refold.through);
    if (refold.replay)
        refold_keys(&refold);
    replay_close(refold.replay);
    buf_free(&refold.kept);
}

void verify_rerun(struct verify *verify)
{
    const struct txn *txn = &verify->txn;
    const struct state *state = &verify->state;
    const char *name = verify->relation->name;
    dw_day stale = state_stale_from(txn, verify->relation);
    dw_day through = stale ? stale - 1 : state->loaded_through;
    dw_day day =
        state->first_day > state->sealed_through ? state->first_day : state->sealed_through + 1;
    if (stale != DW_DAY_NONE)
        store_notice(txn->store, "%s is stale from %s: only earlier days are run again", name,
                     DAY_TEXT(stale));
    verify->table.compute = compute_day;
    for (; state->first_day && day <= through && verify_settle(verify, (struct bytes){0}); day++) {
        if (store_cancelled(txn->store, txn->err))
            return;
        store_progress(txn->store, worded("deep verify"), "days",
                       (uint64_t)(day - state->first_day),
                       (uint64_t)(through - state->first_day) + 1);
        if (!derived_day_holds(&verify->table, day))
            kv_damaged(kv_partition(txn->kv, name, day),
                       "its statement gives other rows; or else that depends on the order of rows");
        if (txn->err->code == DW_DATA) { /* for want of the mask key, say */
            store_notice(txn->store, "%s is not checked from %s on: %s", name, DAY_TEXT(day),
                         txn->err->message);
            err_clear(txn->err);
            return;
        }
    }
    verify_settle(verify, (struct bytes){0});
}
