/* Loads a table that is folded from a source.
 *
 *   mark    a truncate or a `--full`, which deletes the keys that have no later event
 *   asker   a row that has looked up a key
 *
 * 1. A day costs its changes: unless it has a mark, only keys with events are visited, in key
 *    order, and the askers of keys that are new in a looked-up table.
 * 2. The looked-up tables are loaded at least through the day. */
#include "table/daily.h"

#include <assert.h>
#include <stdio.h>

#include "event/partitions.h"
#include "table/fold_ahead.h"
#include "table/levels.h"
#include "table/lookup_index.h"
#include "table/recent.h"
#include "table/step.h"

enum { PROGRESS_EVENTS = 1 << 14 };

dw_day table_next_day(const struct txn *txn, const struct relation *table, dw_day from)
{
    dw_day day = source_next_day(txn, table->source, from);
    for (size_t i = 0; i < table->lookup_count; i++)
        day = day_earliest(day, source_next_day(txn, table->lookups[i].table->source, from));
    return day;
}

static void step_key(struct stepper *stepper, struct bytes key, dw_day day, bool folded,
                     const struct version *current)
{
    struct version room;
    const struct version *next = NULL;
    if (step_take(stepper, key, day, folded, current, &room, &next))
        step_write(stepper, key, day, current, next);
    else if (folded)
        step_keep(stepper, key, day, current);
}

static void load_key(struct stepper *stepper, struct bytes key, dw_day day, bool folded)
{
    struct version stored;
    step_key(stepper, key, day, folded,
             table_current(stepper->table, key, &stored) ? &stored : NULL);
}

static bool fold_next(struct fold *fold, struct source_day_reader *reader, struct fold_ahead *ahead,
                      struct bytes *key)
{
    return ahead ? fold_ahead_next(ahead, fold, key)
                 : day_reader_seek(reader, (struct bytes){0}, key) &&
                       fold_key(fold, reader, *key, END_OF_TIME);
}

static void load_events(struct stepper *stepper, struct source_day_reader *reader)
{
    struct table *table = stepper->table;
    char task[DW_NAME_BYTES_MAX + 32];
    snprintf(task, sizeof task, "load %s %s", table->relation->name, DAY_TEXT(reader->day));
    uint64_t total = kv_count(reader->part);
    uint64_t done = 0;
    uint64_t told = 0;
    struct fold_ahead *ahead = fold_ahead_start(table, reader);
    for (struct bytes key; fold_next(&stepper->fold, reader, ahead, &key);) {
        struct version stored;
        bool present =
            ahead ? fold_ahead_current(ahead, key, &stored) : table_current(table, key, &stored);
        step_key(stepper, key, reader->day, true, present ? &stored : NULL);
        done += stepper->fold.event_count;
        if (done - told >= PROGRESS_EVENTS)
            store_progress(table->txn->store, task, "events", told = done, total);
    }
    fold_ahead_stop(ahead);
}

/* A truncate or a `--full` also reaches the keys that have no event. */
static void load_marks(struct stepper *stepper, struct source_day_reader *reader)
{
    struct key key;
    struct key after;
    reader->placed = false;
    for (struct bytes from = {0}; levels_first_from(stepper->table, from, &key);
         from = key_after(key_view(&key), &after)) {
        if (fold_key(&stepper->fold, reader, key_view(&key), END_OF_TIME) &&
            stepper->fold.event_count == 0)
            load_key(stepper, key_view(&key), reader->day, true);
    }
}

/* Rows that missed a key are filled in on the day that the looked-up table gets it. */
static void fill_in(struct stepper *stepper, struct table *zipper, dw_day day)
{
    struct source_day_reader reader;
    struct key after;
    struct bytes key;
    day_reader_open(&reader, zipper->txn, zipper->relation->source, day);
    for (struct bytes from = {0}; day_reader_seek(&reader, from, &key) && !failed(zipper->txn->err);
         from = key_after(key, &after)) {
        struct key asker;
        struct version row;
        key_clear(&asker);
        bool asked = lookup_index_next(stepper->table, zipper->relation, key, &asker);
        if (!asked || table_as_stood(zipper, key, day - 1, &row))
            continue;
        do
            load_key(stepper, key_view(&asker), day, false);
        while (lookup_index_next(stepper->table, zipper->relation, key, &asker));
    }
    day_reader_close(&reader);
}

static void load_day(struct stepper *stepper, dw_day day, bool has_earlier_rows)
{
    const struct relation *relation = stepper->table->relation;
    struct source_day_reader reader;
    day_reader_open(&reader, stepper->table->txn, relation->source, day);
    recent_plan(stepper->table, kv_count(reader.part));
    load_events(stepper, &reader);
    if (reader.marks.size && has_earlier_rows)
        load_marks(stepper, &reader);
    day_reader_close(&reader);
    recent_sweep(stepper->table);
    for (size_t i = 0; i < relation->lookup_count && has_earlier_rows; i++)
        fill_in(stepper, &stepper->lookups[i].table, day);
}

void table_load(struct table *table, struct state *state, dw_day through)
{
    if (state->loaded_through >= through)
        return;
    for (size_t i = 0; i < table->relation->lookup_count; i++)
        assert(state_get(table->txn, table->relation->lookups[i].table).loaded_through >= through ||
               failed(table->txn->err));
    struct stepper stepper;
    bool ready = stepper_init(&stepper, table);
    for (dw_day day = state->loaded_through;
         ready && (day = table_next_day(table->txn, table->relation, day + 1)) && day <= through;) {
        load_day(&stepper, day, levels_count(table) > 0);
        state->first_day = day_earliest(state->first_day, day);
    }
    stepper_free(&stepper);
    state->loaded_through = through;
}
