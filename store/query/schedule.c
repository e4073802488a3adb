/* What is due, and what needs attention. Nothing here is remembered: it all follows from the clock
 * and the store, so no change of the clock can skip a day or make one due twice. */
#include "query/schedule.h"

#include <inttypes.h>

#include "base/day.h"
#include "catalog/drift.h"
#include "catalog/input.h"
#include "catalog/upstream.h"
#include "event/partitions.h"
#include "row/rows.h"
#include "table/kind.h"

/* How long a due day may stay unloaded before that is trouble. */
#define GRACE_MICROS (3600 * SECOND)

dw_instant schedule_time(const struct zone *zone, int64_t load_at, dw_day day)
{
    return zone_instant(zone, day_midnight(day + 1) + load_at);
}

dw_day schedule_due(const struct zone *zone, int64_t load_at, dw_instant now)
{
    /* From today, not yesterday: clocks that go back over midnight have already shown tomorrow. */
    dw_day day = day_of_wall(zone_wall(zone, now));
    while (day > DW_DAY_NONE && schedule_time(zone, load_at, day) > now)
        day--;
    return day;
}

static void add_relation(const struct txn *txn, const struct relation *relation,
                         dw_schedule *schedule)
{
    struct state state = state_get(txn, relation);
    if (state.last_heard > schedule->last_event)
        schedule->last_event = state.last_heard;
    if (relation->kind == KIND_SOURCE)
        schedule->oldest_source_day = day_earliest(
            schedule->oldest_source_day, kv_first_day(txn->kv, relation->name, DAY_FIRST));
    if (!relation_is_loaded(relation))
        return;
    if (!schedule->has_tables || state.loaded_through < schedule->loaded_through)
        schedule->loaded_through = state.loaded_through;
    schedule->has_tables = true;
    schedule->stale_from = day_earliest(schedule->stale_from, state_stale_from(txn, relation));
}

static dw_schedule schedule_read(const struct txn *txn, dw_instant now)
{
    const struct schema *schema = txn->schema;
    struct globals globals = globals_get(txn);
    dw_schedule schedule = {
        .today = day_of_wall(zone_wall(schema->zone, now)),
        .due = schedule_due(schema->zone, schema->load_at, now),
        .paused = globals.paused,
        .failures = globals.load_failures,
        .last_load = globals.last_load,
        .last_load_seconds = (double)globals.last_load_micros / SECOND,
        .retain_days = schema->retain_days,
    };
    SCHEMA_EACH (relation, schema)
        add_relation(txn, relation, &schedule);
    return schedule;
}

dw_status dw_schedule_at(dw_store *store, dw_instant now, dw_schedule *schedule, dw_error *err)
{
    err_clear(err);
    struct txn txn;
    if (txn_read(&txn, store, NULL, NULL, err)) {
        *schedule = schedule_read(&txn, now);
        txn_abort(&txn);
    }
    if (failed(err))
        *schedule = (dw_schedule){0};
    return err->code;
}

/* ---- The check ---- */

struct check {
    dw_instant now;
    int64_t max_lag_seconds;
    struct list *troubles;
    struct buf text; /* the trouble being written */
};

static void report(struct check *check)
{
    list_bytes(check->troubles, buf_view(&check->text));
    check->text.size = 0;
}

static void add_time(struct check *check, const struct zone *zone, dw_instant instant)
{
    char text[WALL_TEXT_BYTES];
    char *end = wall_print(text, zone_wall(zone, instant - instant % SECOND));
    buf_add(&check->text, text, (size_t)(end - text));
}

/* The day that the table's next load starts with; none while it has nothing to load. */
static dw_day first_missing_day(const struct txn *txn, const struct relation *table)
{
    dw_day loaded = state_get(txn, table).loaded_through;
    if (!table->source)
        return table_kind(table)->next_day(txn, table, loaded + 1);
    if (loaded != DW_DAY_NONE && state_get(txn, table->source).last_event)
        return loaded + 1;
    return source_next_day(txn, table->source, loaded + 1);
}

static void check_tables(const struct txn *txn, struct check *check)
{
    const struct schema *schema = txn->schema;
    dw_day overdue = schedule_due(schema->zone, schema->load_at, check->now - GRACE_MICROS);
    SCHEMA_EACH (table, schema) {
        dw_day missing = relation_is_loaded(table) ? first_missing_day(txn, table) : DW_DAY_NONE;
        if (missing == DW_DAY_NONE || missing > overdue)
            continue;
        buf_printf(&check->text, "%s: %s is not loaded, and has been due since ", table->name,
                   DAY_TEXT(missing));
        add_time(check, schema->zone, schedule_time(schema->zone, schema->load_at, missing));
        report(check);
    }
}

/* Any reader holds some space back while others write. It is trouble once that has gone on for many
 * commits, and has cost a tenth of the store, within these bounds. */
static void check_readers(const struct txn *txn, struct check *check)
{
    enum { COMMITS_MIN = 10, HELD_BYTES_MIN = 1 << 20, HELD_BYTES_MAX = 1 << 30 };
    struct kv_reader reader;
    if (!kv_oldest_reader(txn->kv, &reader) || reader.commits_behind < COMMITS_MIN ||
        reader.held_bytes < HELD_BYTES_MIN ||
        (reader.held_bytes < reader.used_bytes / 10 && reader.held_bytes < HELD_BYTES_MAX))
        return;
    buf_printf(&check->text,
               "the reader with pid %ld is %" PRIu64 " commits behind, and keeps %" PRIu64
               " MiB from being used again: the file grows until it finishes or is stopped",
               reader.pid, reader.commits_behind, reader.held_bytes >> 20);
    report(check);
}

/* Another input's events can hide that one is no longer read, while its server's log piles up or
 * expires. One that is detached has no position. */
static void check_upstreams(const struct txn *txn, struct check *check)
{
    for (size_t i = 0; check->max_lag_seconds > 0 && i < txn->schema->upstream_count; i++) {
        const char *name = txn->schema->upstreams[i].name;
        dw_instant current = upstream_times_get(txn, name).current;
        if (!current || (check->now - current) / SECOND <= check->max_lag_seconds ||
            !input_fact_get(txn, UPSTREAM_INPUT(name), INPUT_POSITION).size)
            continue;
        buf_printf(&check->text, "the upstream %s has been read only through ", name);
        add_time(check, txn->schema->zone, current);
        report(check);
    }
}

static void check_store(struct txn *txn, void *context)
{
    static const char *const NAMES[] = {"trouble"};
    struct check *check = context;
    check->troubles = list_new(NAMES, COUNT_OF(NAMES), txn->err);

    check_tables(txn, check);
    check_readers(txn, check);
    check_upstreams(txn, check);
    SCHEMA_EACH (source, txn->schema)
        if (source->kind == KIND_SOURCE)
            drift_list(txn, source, check->now, check->troubles);
    dw_schedule schedule = schedule_read(txn, check->now);
    if (schedule.failures) {
        buf_printf(&check->text, "the last load failed (%" PRIu32 " in a row): %s",
                   schedule.failures, worded("see the ledger of runs"));
        report(check);
    }
    if (schedule.paused)
        list_text(check->troubles,
                  worded("the schedule is paused by a rollback: a load by hand resumes it"));
    if (check->max_lag_seconds > 0 && schedule.last_event &&
        (check->now - schedule.last_event) / SECOND > check->max_lag_seconds) {
        buf_printf(&check->text, "the newest event is more than %" PRId64 " seconds old: from ",
                   check->max_lag_seconds);
        add_time(check, txn->schema->zone, schedule.last_event);
        report(check);
    }
}

static void check_inputs(dw_store *store, struct check *check, dw_error *err)
{
    dw_rows *inputs;
    if (dw_inputs(store, &inputs, err) != DW_OK)
        return;
    while (inputs->next(inputs)) {
        const dw_value *input = dw_rows_find(inputs, "input");
        const dw_value *trouble = dw_rows_find(inputs, "trouble");
        if (trouble->type != DW_TEXT)
            continue;
        buf_printf(&check->text, "the input %.*s has stopped: %.*s", (int)input->size, input->text,
                   (int)trouble->size, trouble->text);
        report(check);
    }
    err_copy(err, &inputs->err);
    dw_rows_close(inputs);
}

dw_status dw_check(dw_store *store, int64_t max_lag_seconds, dw_rows **rows, dw_error *err)
{
    err_clear(err);
    *rows = NULL;
    struct check check = {store_now(store), max_lag_seconds, NULL, {.err = err}};
    struct txn txn;
    if (txn_read(&txn, store, check_store, &check, err))
        txn_abort(&txn);
    if (!failed(err))
        check_inputs(store, &check, err);
    buf_free(&check.text);
    return list_deliver(check.troubles, rows, err);
}
