/* Snapshot tables.
 *
 * 1. `#where` has an entry for each row: its partition (3 bytes).
 * 2. Every load that changes or deletes a row leaves a before-image, and one that adds a row leaves
 *    none. So a key had no row on a day if the next state that is known of it starts later. */
#include "base/day.h"
#include "table/kind.h"

dw_day snapshot_partition(const struct relation *relation, const struct cell *cells)
{
    for (size_t i = 0; i < relation->complete_count; i++) {
        const struct column *column = relation->complete_on[i];
        struct room room;
        dw_value value;
        value_of_cell(&column->type, &cells[column->slot], &value, &room);
        if (value.type != DW_NULL)
            return value.type == DW_DATE ? (dw_day)value.integer : day_of_wall(value.integer);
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
    return kv_get(table->index, key, &entry.value) && of_present(table, &entry, version);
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
    if (next)
        kv_put(table->index, key, bytes_of(where, DAY_BYTES));
    else
        kv_delete(table->index, key);
}

static void write_day(struct table *table, struct bytes key, dw_day day,
                      const struct version *current, const struct version *next)
{
    if (current && current->start < day)
        before_put(table, key, day, current);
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
    dw_day from = present ? version.dt : DW_DAY_NONE;
    bool stood = as_of(table, key, NULL, day, &version);
    if (stood)
        version_keep(table, &version);
    before_drop(table, key, day);
    replace(table, key, from, stood ? &version : NULL);
}

const struct table_kind snapshot_kind = {SIDE_WHERE, get_current, of_present, as_of,
                                         history,    write_day,   undo};
