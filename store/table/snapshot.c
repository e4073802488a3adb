/* Snapshot tables: each key has one row, in the partition of the day on which it was complete, or
 * in the open one.
 *
 * 1. Each row has an entry with its partition (3 bytes) in `#where`, the table's `present`, or in
 *    one of the smaller levels of table/levels.h.
 * 2. Every load that changes or deletes a row leaves a before-image, and one that adds a row leaves
 *    none. So a key had no row on a day if the next state that is known of it starts later.
 * 3. Each lookup of each row is indexed: see table/lookup_index.h. */
#include "base/day.h"
#include "table/daily.h"
#include "table/levels.h"
#include "table/lookup_index.h"
#include "table/past.h"
#include "table/recent.h"
#include "table/restate.h"
#include "table/stored.h"

static void open_parts(struct table *table)
{
    static const char *const levels[TABLE_LEVELS - 1] = {SIDE_WHERE_1, SIDE_WHERE_2, SIDE_WHERE_3};
    table->present = kv_side(table->txn->kv, SIDE_WHERE, table->relation->name);
    for (size_t i = 0; i < COUNT_OF(levels); i++)
        table->levels[i] = kv_side(table->txn->kv, levels[i], table->relation->name);
    table->past = table->before;
    table->past_suffix_bytes = DAY_BYTES;
}

/* The day of the first column of `complete_on` that has a value. */
static dw_day partition_of(const struct relation *relation, const struct cell *cells)
{
    for (size_t i = 0; i < relation->complete_count; i++) {
        dw_day day = column_day(relation->complete_on[i], cells);
        if (day != DW_DAY_NONE)
            return day;
    }
    return DW_DAY_OPEN;
}

static bool of_present(struct table *table, const struct kv_entry *entry, struct version *version)
{
    struct unpack in = unpack_of(entry->value);
    return version_get(table, entry->key, (dw_day)take_fixed(&in, DAY_BYTES), version);
}

static bool get_current(struct table *table, struct bytes key, struct version *version)
{
    struct kv_entry entry = {.key = key};
    return levels_find(table, key, &entry.value) && of_present(table, &entry, version);
}

static bool as_of(struct table *table, struct bytes key, const struct version *current, dw_day day,
                  struct version *version)
{
    (void)current;
    return before_find(table, key, day, version) && version->start <= day;
}

static void history(struct table *table, struct bytes key, struct buf *versions)
{
    struct version version;
    for (dw_day day = DW_DAY_NONE; (day = before_find(table, key, day, &version));)
        buf_add(versions, &version, sizeof version);
    if (get_current(table, key, &version))
        buf_add(versions, &version, sizeof version);
}

/* Puts `next`, or nothing, in place of the row in the partition `from`, or of none. */
static void replace(struct table *table, struct bytes key, dw_day from, const struct version *next)
{
    dw_day to = next ? next->dt : DW_DAY_NONE;
    if (next)
        version_put(table, key, next);
    if (from == to)
        return;
    if (from)
        kv_delete(kv_partition(table->txn->kv, table->relation->name, from), key);
    uint8_t where[DAY_BYTES];
    put_fixed(where, (uint64_t)to, DAY_BYTES);
    struct bytes old;
    struct kv_part *level = from ? levels_find(table, key, &old) : levels_choose(table, key);
    if (level && next)
        kv_put(level, key, bytes_of(where, DAY_BYTES));
    else if (level)
        kv_delete(level, key);
}

static void write_day(struct table *table, struct bytes key, dw_day day,
                      const struct version *current, const struct version *next)
{
    if (current && current->start < day)
        before_put(table, key, day, current);
    if (current && current->dt != DW_DAY_OPEN && (!next || next->dt != current->dt))
        past_note_departure(table, key, current->dt);
    replace(table, key, current ? current->dt : DW_DAY_NONE, next);
    if (current && next)
        table->tallies[current->dt == next->dt ? TALLY_UPDATED : TALLY_MOVED]++;
    else
        table->tallies[next ? TALLY_OPENED : TALLY_CLOSED]++;
}

static void undo(struct table *table, struct bytes key, dw_day day)
{
    struct version version;
    bool present = get_current(table, key, &version);
    if (present && version.start <= day)
        return;
    if (day == DW_DAY_NONE)
        recent_forget(table, key);
    dw_day from = present ? version.dt : DW_DAY_NONE;
    bool stood = as_of(table, key, NULL, day, &version);
    if (stood)
        version_keep(table, &version);
    before_drop(table, key, day);
    replace(table, key, from, stood ? &version : NULL);
}

/* ---- Checks ---- */

/* The rule as users read it, and not by the load's arithmetic: the first column of `complete_on`
 * that is not NULL prints as the partition's name, perhaps with a time after it. */
static bool belongs_in_partition(const struct table_check *check)
{
    const struct relation *snapshot = check->table->relation;
    for (size_t i = 0; i < snapshot->complete_count; i++) {
        const struct column *column = snapshot->complete_on[i];
        if (check->cells[column->slot].state != CELL_VALUE)
            continue;
        struct room rooms[2];
        dw_value value;
        value_of_cell(&column->type, &check->cells[column->slot], &value, &rooms[0]);
        return bytes_start(value_text(&value, &rooms[1]), bytes_text(DAY_TEXT(check->dt)));
    }
    return check->dt == DW_DAY_OPEN;
}

static void check_row(const struct table_check *check, struct bytes key,
                      const struct kv_entry *entry)
{
    struct version row;
    struct version current;
    if (!check_decode(check, entry, &row))
        return;
    check_start(check, &row);
    check_that(check, table_current(check->table, key, &current) && current.dt == check->dt,
               "a row is not indexed, or its key has another row");
    if (check->state->stale_all_from != DW_DAY_NONE)
        return; /* the definition may have changed since the row was written */
    check_that(check, belongs_in_partition(check), "a row is in the wrong partition");
    dw_day day = row.start > check->state->sealed_through ? row.start : DW_DAY_NONE;
    check_that(check, lookup_index_has(check->table, key, check->cells, row.missed, day),
               "a row's lookups are not indexed");
}

static void check_where(const struct table_check *check, struct bytes key,
                        const struct kv_entry *entry)
{
    (void)entry;
    struct version row;
    struct bytes value;
    check_that(check, levels_find(check->table, key, &value) == check->part,
               "its key is in another level too");
    check_that(check, table_current(check->table, key, &row), "it names a row that is not there");
}

static const struct part_check checks[] = {
    {NULL, check_row},
    {SIDE_WHERE, check_where},
    {SIDE_WHERE_1, check_where},
    {SIDE_WHERE_2, check_where},
    {SIDE_WHERE_3, check_where},
    {SIDE_BEFORE, check_before_image},
    {SIDE_STALE, check_stale_key},
    {0},
};

const struct table_kind snapshot_kind = {
    .open = open_parts,
    .current = get_current,
    .of_present = of_present,
    .as_of = as_of,
    .history = history,
    .next_day = table_next_day,
    .restate = table_restate,
    .load = table_load,
    .roll_back = table_roll_back,
    .partition_of = partition_of,
    .write = write_day,
    .undo = undo,
    .checks = checks,
};
