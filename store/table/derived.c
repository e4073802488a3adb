/* SQL tables: a partition for each day, which is the result of a statement as of that day. The
 * statement is run by `table->compute`, which the caller sets, since SQL lies above this folder.
 *
 *   start   the first day to run: `first_day`, or the earliest first day of what the table reads.
 *           A late or retracted event can move it, until it is sealed
 *   limit   the last day through which every SQL table that it reads is loaded and not stale
 *
 * 1. The days from the start through `loaded_through` have been run. table/reads.h says which of
 *    them are stale.
 * 2. No day after the limit is run, and no new day while an earlier one is stale. A call
 *    also stops early when the transaction is crowded.
 * 3. Nothing of a day is written until its whole result is known to be sound. So a fault of the
 *    statement is put in `*table->failure`, and the transaction goes on with other tables.
 * 4. A day that needs what a seal has taken is not run: the table is sealed that far itself. */
#include "table/derived.h"

#include <assert.h>
#include <stdio.h>

#include "base/day.h"
#include "base/sorter.h"
#include "event/partitions.h"
#include "table/past.h"
#include "table/reads.h"
#include "table/stored.h"

static struct kv_part *partition(const struct table *table, dw_day day)
{
    return kv_partition(table->txn->kv, table->relation->name, day);
}

/* LMDB has no empty key, so the one row of a table without a key gets a byte. */
static struct bytes stored_key(struct bytes key)
{
    return key.size ? key : bytes_of("", 1);
}

/* ---- Reading ---- */

static void open_parts(struct table *table)
{
    table->last_day = state_get(table->txn, table->relation).loaded_through;
}

static bool row_of_day(struct table *table, struct bytes key, dw_day day, struct version *version)
{
    struct bytes value;
    return day != DW_DAY_NONE && kv_get(partition(table, day), stored_key(key), &value) &&
           version_decode(partition(table, day), day, value, version);
}

static bool get_current(struct table *table, struct bytes key, struct version *version)
{
    return row_of_day(table, key, table->last_day, version);
}

static bool as_of(struct table *table, struct bytes key, const struct version *current, dw_day day,
                  struct version *version)
{
    (void)current;
    return row_of_day(table, key, day, version);
}

static void history(struct table *table, struct bytes key, struct buf *versions)
{
    struct version version;
    for (dw_day day = DW_DAY_NONE;
         (day = kv_first_day(table->txn->kv, table->relation->name, day + 1));)
        if (row_of_day(table, key, day, &version))
            buf_add(versions, &version, sizeof version);
}

/* ---- Which days ---- */

/* DW_DAY_NONE while it has nothing. A SQL table counts once it has been loaded. */
static dw_day first_day_of(const struct txn *txn, const struct relation *relation)
{
    struct state state = state_get(txn, relation);
    if (relation->kind == KIND_SOURCE)
        return day_earliest(source_next_day(txn, relation, DAY_FIRST),
                            state.sealed_through ? state.sealed_through + 1 : DW_DAY_NONE);
    if (!relation->source || (state.first_day && state.first_day <= state.sealed_through))
        return state.first_day;
    return table_kind(relation)->next_day(txn, relation, DAY_FIRST);
}

static dw_day start_of(const struct txn *txn, const struct relation *table,
                       const struct state *state)
{
    if (state->first_day && state->first_day <= state->sealed_through)
        return state->first_day;
    dw_day start = DW_DAY_NONE;
    bool reads_rows = false;
    for (size_t i = 0; i < table->read_count; i++) {
        reads_rows |= !relation_is_view(table->reads[i]);
        start = day_earliest(start, first_day_of(txn, table->reads[i]));
    }
    SCHEMA_EACH (source, txn->schema)
        if (!reads_rows && source->kind == KIND_SOURCE)
            start = day_earliest(start, first_day_of(txn, source));
    start = table->first_day ? table->first_day : start;
    return start && start <= state->sealed_through ? state->sealed_through + 1 : start;
}

static dw_day next_day(const struct txn *txn, const struct relation *table, dw_day from)
{
    struct state state = state_get(txn, table);
    dw_day start = start_of(txn, table, &state);
    return start && start < from ? from : start;
}

/* The limit, or `day` if that is earlier. */
static dw_day limit_of(const struct table *table, dw_day day)
{
    for (size_t i = 0; i < table->relation->read_count; i++) {
        const struct relation *read = table->relation->reads[i];
        if (!relation_is_daily(read))
            continue;
        dw_day stale = state_stale_from(table->txn, read);
        dw_day right = stale ? stale - 1 : state_get(table->txn, read).loaded_through;
        day = right < day ? right : day;
    }
    return day;
}

/* ---- One day ---- */

static void sorter_put(struct sorter *sorter, struct bytes key, struct bytes value)
{
    uint8_t *room = sorter_add(sorter, key, value.size);
    if (room)
        put_bytes(room, value);
    if (sorter_full(sorter))
        sorter_spill(sorter);
}

void day_result_add(struct day_result *result, struct bytes key, struct bytes row)
{
    sorter_put(result->rows, stored_key(key), row);
}

static void compute(struct table *table, dw_day day, struct day_result *result)
{
    const struct txn *txn = table->txn;
    *result = (struct day_result){sorter_new(txn->store->folder, txn->err), {.err = txn->err}};
    if (result->rows)
        table->compute(table, day, result);
}

static void result_free(struct day_result *result)
{
    sorter_free(result->rows);
    buf_free(&result->reads);
}

/* The latest seal that has taken something which the statement read, or DW_DAY_NONE. A fault of the
 * statement is then set aside in `*fault`, since the seal may be its cause. */
static dw_day lost_through(const struct txn *txn, const struct buf *reads, dw_error *fault)
{
    err_clear(fault);
    if (txn->err->code == DW_DATA) {
        *fault = *txn->err;
        err_clear(txn->err);
    }
    dw_day lost = DW_DAY_NONE;
    for (size_t i = 0; i < BUF_COUNT(reads, struct read); i++) {
        const struct read *read = &BUF_ITEMS(reads, struct read)[i];
        dw_day sealed = state_get(txn, read->relation).sealed_through;
        if (sealed > read_allows_seal(read) && sealed > lost)
            lost = sealed;
    }
    return lost;
}

static void fail_doubled(const struct table *table, struct bytes key)
{
    struct buf text = {.err = table->txn->err};
    relation_key_text(table->relation, key, &text);
    if (table->relation->key_count)
        err_set(text.err, DW_DATA, "two rows have the key %s", buf_string(&text));
    else
        err_set(text.err, DW_DATA, "there is a second row, and the table has no key");
    buf_free(&text);
}

/* Drains the rows, into `sound` unless that is NULL, and says whether they are the day's stored
 * ones. Fails with DW_DATA on a doubled key. */
static bool compare(struct table *table, dw_day day, struct sorter *rows, struct sorter *sound)
{
    struct kv_part *part = partition(table, day);
    struct kv_cursor *cursor = kv_cursor(part);
    struct kv_entry entry;
    struct version stored;
    struct key previous = {0};
    bool same = true;
    for (struct bytes key, row; !failed(table->txn->err) && sorter_next(rows, &key, &row);) {
        if (bytes_equal(key, key_view(&previous)))
            fail_doubled(table, key);
        key_set(&previous, key);
        same = same && kv_next(cursor, &entry) && bytes_equal(entry.key, key) &&
               version_decode(part, day, entry.value, &stored) && bytes_equal(stored.row, row);
        if (sound)
            sorter_put(sound, key, row);
    }
    same = same && !kv_next(cursor, &entry);
    kv_cursor_close(cursor);
    return same;
}

static void empty_day(struct table *table, dw_day day)
{
    uint64_t rows = kv_count(partition(table, day));
    table->tallies[TALLY_CLOSED] += rows;
    if (rows)
        kv_empty(partition(table, day));
}

/* Rows that come out the same make nothing stale. */
static void store_day(struct table *table, dw_day day, struct day_result *result)
{
    const struct txn *txn = table->txn;
    struct sorter *sound = sorter_new(txn->store->folder, txn->err);
    if (sound && !compare(table, day, result->rows, sound) && !failed(txn->err)) {
        empty_day(table, day);
        struct version version = {.start = day, .dt = day};
        struct kv_part *part = partition(table, day);
        for (struct bytes key; sorter_next(sound, &key, &version.row);)
            version_put_in(part, key, &version, false);
        table->tallies[TALLY_OPENED] += kv_count(part);
        readers_tell(txn, table->relation, day, day, day);
    }
    reads_put(table, day, &result->reads);
    sorter_free(sound);
}

/* Removes days that are not to have been run. */
static void drop_days(struct table *table, dw_day from, dw_day through)
{
    const struct txn *txn = table->txn;
    reads_drop(txn, table->relation, from, through);
    for (dw_day day;
         (day = kv_first_day(txn->kv, table->relation->name, from)) && day <= through;) {
        empty_day(table, day);
        readers_tell(txn, table->relation, day, day, day);
    }
}

static void seal_through(struct table *table, struct state *state, dw_day day, dw_day lost)
{
    if (day > state->loaded_through) { /* a table that is being built starts anew, without a gap */
        drop_days(table, state->sealed_through + 1, day);
        if (state->first_day > state->sealed_through)
            state->first_day = DW_DAY_NONE;
    }
    state->sealed_through = lost;
    store_notice(table->txn->store,
                 "%s needs what is sealed through %s: its statement holds from %s",
                 table->relation->name, DAY_TEXT(lost), DAY_TEXT(lost + 1));
}

/* False if the statement or the transaction failed. The day may have become sealed instead. */
static bool run_day(struct table *table, struct state *state, dw_day day)
{
    const struct txn *txn = table->txn;
    assert(day > state->sealed_through && day <= state->loaded_through + 1);
    char task[DW_NAME_BYTES_MAX + 32];
    snprintf(task, sizeof task, "load %s %s", table->relation->name, DAY_TEXT(day));
    store_progress(txn->store, task, "rows", table->tallies[TALLY_OPENED], 0);
    for (size_t i = 0; i < table->relation->read_count; i++)
        past_list_departures(txn, table->relation->reads[i]);
    state_put(txn, table->relation, state); /* the statement may read this table */

    struct day_result result;
    dw_error fault;
    compute(table, day, &result);
    dw_day lost = lost_through(txn, &result.reads, &fault);
    if (lost >= day)
        seal_through(table, state, day, lost);
    else if (err_copy(txn->err, &fault) && !failed(txn->err))
        store_day(table, day, &result);
    result_free(&result);
    if (lost && lost < day && !failed(txn->err) && !table->told_of_seal) {
        table->told_of_seal = true;
        store_notice(txn->store, "%s for %s reads days through %s, whose events are pruned",
                     table->relation->name, DAY_TEXT(day), DAY_TEXT(lost));
    }
    if (txn->err->code != DW_DATA)
        return !failed(txn->err);
    err_wrap(txn->err, "cannot load %s for %s", table->relation->name, DAY_TEXT(day));
    err_copy(table->failure, txn->err);
    err_clear(txn->err);
    return false;
}

bool derived_day_holds(struct table *table, dw_day day)
{
    struct day_result result;
    dw_error fault;
    compute(table, day, &result);
    bool holds = lost_through(table->txn, &result.reads, &fault) ||
                 !err_copy(table->txn->err, &fault) || compare(table, day, result.rows, NULL);
    result_free(&result);
    return holds;
}

/* ---- Loading ---- */

static void restate(struct table *table, struct state *state)
{
    if (state->stale_all_from)
        reads_drop(table->txn, table->relation, state->stale_all_from, DW_DAY_OPEN);
    dw_day start = start_of(table->txn, table->relation, state);
    dw_day day = day_earliest(state->stale_keys_from, state->stale_all_from);
    if (start != state->first_day)
        day = day_earliest(day, day_earliest(start, state->first_day));
    if (day == DW_DAY_NONE)
        return;

    for (dw_day limit = limit_of(table, state->loaded_through); day <= limit; day++) {
        if (day <= state->sealed_through)
            continue;
        if (!start || day < start)
            drop_days(table, day, day);
        else if (reads_exist(table, day))
            continue;
        else if (run_day(table, state, day))
            table->tallies[TALLY_RESTATED] += day > state->sealed_through;
        else
            break;
        if (kv_crowded(table->txn->kv))
            limit = day;
    }
    bool done = day > state->loaded_through;
    start = start <= state->loaded_through ? start : DW_DAY_NONE;
    state->first_day = done ? start : day_earliest(start, state->first_day);
    state->stale_keys_from = done ? DW_DAY_NONE : day;
    state->stale_all_from = DW_DAY_NONE;
}

static void load(struct table *table, struct state *state, dw_day through)
{
    if (state->stale_keys_from)
        return;
    dw_day start = start_of(table->txn, table->relation, state);
    for (dw_day limit = limit_of(table, through); state->loaded_through < limit;) {
        dw_day day = state->loaded_through + 1;
        dw_day first = start > state->sealed_through ? start : state->sealed_through + 1;
        if (!start || day < first) {
            state->loaded_through = start && first <= limit ? first - 1 : limit;
            continue;
        }
        if (!run_day(table, state, day))
            return;
        if (day > state->sealed_through)
            state->first_day = day_earliest(state->first_day, day);
        state->loaded_through = day;
        if (kv_crowded(table->txn->kv))
            return;
    }
}

/* Its readers lose the same days, so they need not be told. */
static void roll_back(struct table *table, struct state *state, dw_day day)
{
    if (state->loaded_through <= day)
        return;
    reads_drop(table->txn, table->relation, day + 1, DW_DAY_OPEN);
    for (dw_day later; (later = kv_first_day(table->txn->kv, table->relation->name, day + 1));)
        empty_day(table, later);
    state->loaded_through = day;
    dw_day *days[] = {&state->first_day, &state->stale_keys_from, &state->stale_all_from};
    for (size_t i = 0; i < COUNT_OF(days); i++)
        *days[i] = *days[i] > day ? DW_DAY_NONE : *days[i];
}

/* ---- Checks ---- */

static void check_row(const struct table_check *check, struct bytes key,
                      const struct kv_entry *entry)
{
    (void)key;
    struct version row;
    if (check_decode(check, entry, &row))
        check_that(check, row.start == check->dt && check_is_loaded(check, check->dt),
                   "a row is of another day, or of one that is not loaded");
}

static void check_reads(const struct table_check *check, struct bytes key,
                        const struct kv_entry *entry)
{
    (void)key;
    check_that(check,
               entry->key.size == DAY_BYTES &&
                   check_is_loaded(check, (dw_day)get_fixed(entry->key.data, DAY_BYTES)),
               "it has the reads of a day that is not loaded");
}

static const struct part_check checks[] = {{NULL, check_row}, {SIDE_READS, check_reads}, {0}};

const struct table_kind sql_kind = {
    .open = open_parts,
    .current = get_current,
    .as_of = as_of,
    .history = history,
    .history_is_rows = true,
    .keeps_sealed_days = true,
    .next_day = next_day,
    .restate = restate,
    .load = load,
    .roll_back = roll_back,
    .checks = checks,
};
