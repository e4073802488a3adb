/* A key's rows depend only on its own events and on what it looks up. So history is mended key by
 * key: undone to the day before the change, and folded again from there.
 *
 *   stale key   one whose rows are wrong from some day on; `#stale/<table>` has that day
 *   stale table one in which every key is, from `stale_all_from`
 *
 * 1. A key that a load changed has an event on that day, or is stale since the event was retracted,
 *    or has a version that the load closed, or a before-image of that day.
 * 2. Only days that are loaded and not sealed are stale.
 * 3. Restating a key makes stale the rows that would now find other values: see table/askers.h. */
#include "table/restate.h"

#include <assert.h>
#include <stdio.h>

#include "base/day.h"
#include "event/record.h"
#include "table/askers.h"
#include "table/daily.h"
#include "table/levels.h"
#include "table/reads.h"
#include "table/recent.h"
#include "table/replay.h"

enum { PROGRESS_KEYS = 1 << 12 };

static struct kv_part *stale_part(const struct table *table)
{
    return kv_side(table->txn->kv, SIDE_STALE, table->relation->name);
}

static dw_day stale_day(const struct kv_entry *entry)
{
    struct unpack in = unpack_of(entry->value);
    return (dw_day)take_varint(&in);
}

static void tell_progress(const struct table *table, const char *verb, uint64_t done,
                          uint64_t total)
{
    char task[DW_NAME_BYTES_MAX + 32];
    if (done % PROGRESS_KEYS)
        return;
    snprintf(task, sizeof task, "%s %s", verb, table->relation->name);
    store_progress(table->txn->store, task, "keys", done, total);
}

/* ---- Back ---- */

/* Undoes each key of a part, whose own keys end in `suffix` more bytes. */
static void undo_keys_of(struct table *table, struct kv_part *part, size_t suffix, dw_day day)
{
    struct key key;
    struct kv_entry entry;
    uint64_t total = kv_count(part);
    uint64_t done = 0;
    recent_plan(table, total);
    for (struct bytes from = {0}; kv_first_from(part, from, &entry) && entry.key.size > suffix;
         from = key_after(key_view(&key), &key)) {
        key_set(&key, bytes_of(entry.key.data, entry.key.size - suffix));
        table_undo(table, key_view(&key), day);
        tell_progress(table, "roll back", ++done, total);
    }
    recent_sweep(table);
}

static void undo_before_images(struct table *table, dw_day day)
{
    struct kv_cursor *cursor = kv_cursor(table->before);
    struct kv_entry entry;
    struct key key;
    for (bool found = kv_next(cursor, &entry); found && entry.key.size > DAY_BYTES;) {
        size_t size = entry.key.size - DAY_BYTES;
        if ((dw_day)get_fixed(entry.key.data + size, DAY_BYTES) <= day) {
            found = kv_next(cursor, &entry);
            continue;
        }
        key_set(&key, bytes_of(entry.key.data, size));
        table_undo(table, key_view(&key), day);
        found = kv_seek(cursor, key_after(key_view(&key), &key), &entry);
    }
    kv_cursor_close(cursor);
}

static void undo_closed_versions(struct table *table, dw_day day)
{
    struct kv_txn *kv = table->txn->kv;
    const char *name = table->relation->name;
    for (dw_day end = day; (end = kv_first_day(kv, name, end)) && end < DW_DAY_OPEN; end++)
        undo_keys_of(table, kv_partition(kv, name, end), 0, day);
}

/* Finds the keys that later loads changed without reading the others, by invariant 1. */
static void undo_later_days(struct table *table, dw_day day, dw_day through)
{
    struct kv_txn *kv = table->txn->kv;
    const struct relation *relation = table->relation;
    for (dw_day later = day;
         (later = kv_first_day(kv, relation->source->name, later + 1)) && later <= through;)
        undo_keys_of(table, kv_partition(kv, relation->source->name, later), RECORD_SUFFIX_BYTES,
                     day);
    undo_keys_of(table, stale_part(table), 0, day);
    if (relation_is_versioned(relation))
        undo_closed_versions(table, day);
    undo_before_images(table, day);
}

/* Drops the notes of days that are no longer loaded, and returns the earliest day of the rest. */
static dw_day keep_stale_through(struct table *table, dw_day day)
{
    dw_day earliest = DW_DAY_NONE;
    struct kv_cursor *cursor = kv_cursor(stale_part(table));
    for (struct kv_entry entry; kv_next(cursor, &entry);) {
        if (stale_day(&entry) > day)
            kv_cursor_delete(cursor);
        else
            earliest = day_earliest(earliest, stale_day(&entry));
    }
    kv_cursor_close(cursor);
    return earliest;
}

void table_roll_back(struct table *table, struct state *state, dw_day day)
{
    if (state->loaded_through <= day)
        return;
    bool keeps_notes = state->stale_keys_from && state->stale_keys_from <= day;
    if (day < state->first_day && !keeps_notes)
        kv_empty_family(table->txn->kv, table->relation->name);
    else
        undo_later_days(table, day, state->loaded_through);
    state->loaded_through = day;
    state->stale_keys_from = keep_stale_through(table, day);
    if (state->stale_all_from > day)
        state->stale_all_from = DW_DAY_NONE;
    if (state->first_day > day)
        state->first_day = DW_DAY_NONE;
}

/* ---- And forward again ---- */

static void restate_all(struct table *table, struct state *state)
{
    const struct txn *txn = table->txn;
    dw_day from = state->stale_all_from;
    dw_day through = state->loaded_through;
    SCHEMA_EACH (snapshot, txn->schema) {
        if (relation_looks_up(snapshot, table->relation)) {
            struct state other = state_get(txn, snapshot);
            stale_all(&other, from);
            state_put(txn, snapshot, &other);
        }
    }
    readers_tell(txn, table->relation, DAY_FIRST, DW_DAY_OPEN, from);
    table_roll_back(table, state, from - 1);
    table_load(table, state, through);
    table->tallies[TALLY_RESTATED] += levels_count(table);
}

/* `counted`: the keys are in the tally already. */
static void restate_keys(struct table *table, struct state *state, bool counted)
{
    struct kv_part *stale = stale_part(table);
    struct replay *replay = replay_open(table, state->stale_keys_from, state->loaded_through);
    struct kv_cursor *cursor = kv_cursor(stale);
    uint64_t total = kv_count(stale);
    uint64_t done = 0;
    struct key key;
    struct readers readers;
    struct askers askers;
    readers_open(&readers, table, state->stale_keys_from);
    askers_open(&askers, table);
    recent_plan(table, total);
    for (struct kv_entry entry; replay && kv_next(cursor, &entry);) {
        dw_day from = stale_day(&entry);
        struct version row;
        key_set(&key, entry.key);
        askers_before(&askers, key_view(&key), from);
        readers_before(&readers, key_view(&key), from);
        table_undo(table, key_view(&key), from - 1);
        replay_start(replay, key_view(&key), from,
                     table_current(table, key_view(&key), &row) ? &row : NULL);
        replay_write(replay);
        readers_after(&readers, key_view(&key), from);
        askers_after(&askers, key_view(&key), from);
        tell_progress(table, "restate", ++done, total);
    }
    kv_cursor_close(cursor);
    readers_close(&readers);
    askers_close(&askers);
    replay_close(replay);
    kv_empty(stale);
    recent_sweep(table);
    table->tallies[TALLY_RESTATED] += counted ? 0 : total;
    state->first_day = day_earliest(state->first_day, state->stale_keys_from);
    state->stale_keys_from = DW_DAY_NONE;
}

void table_restate(struct table *table, struct state *state)
{
    bool all = state->stale_all_from != DW_DAY_NONE;
    /* If every day is stale, start at the earliest stale key too, even before the first day: the
     * table can then be emptied, which is quicker than undoing each key. */
    if (all && state->stale_keys_from && state->stale_all_from <= state->first_day)
        state->stale_all_from = day_earliest(state->stale_all_from, state->stale_keys_from);
    if (all)
        restate_all(table, state);
    if (state->stale_keys_from != DW_DAY_NONE)
        restate_keys(table, state, all);
    assert(failed(table->txn->err) || state->stale_keys_from == DW_DAY_NONE);
}
