/* The invariants of what loads write: zipper and snapshot tables, and their side parts. */
#include "care/verify.h"

#include "base/day.h"
#include "table/lookup_index.h"

static bool is_loaded(const struct verify *verify, dw_day day)
{
    return day >= DAY_FIRST && day <= verify->state.loaded_through;
}

static bool decode(struct verify *verify, struct bytes key, const struct kv_entry *entry,
                   struct version *version)
{
    return version_decode(verify->part, verify->dt, entry->value, version) &&
           verify_row(verify, key, version->row);
}

static void check_start(struct verify *verify, const struct version *version)
{
    verify_that(verify, is_loaded(verify, version->start), "a row is of a day that is not loaded");
}

/* ---- Zippers ---- */

/* Reading the history finds each version that the indexes name, or fails. */
static void check_history(struct verify *verify, struct bytes key)
{
    verify->versions.size = 0;
    table_history(&verify->table, key, &verify->versions);
    const struct version *versions = BUF_ITEMS(&verify->versions, struct version);
    for (size_t i = 1; i < BUF_COUNT(&verify->versions, struct version); i++)
        verify_that(verify, versions[i - 1].dt < versions[i].start, "two versions overlap");
}

static bool is_indexed(struct verify *verify, struct bytes key, dw_day end)
{
    struct version current;
    struct version found;
    bool present = table_current(&verify->table, key, &current);
    return table_as_of(&verify->table, key, present ? &current : NULL, end, &found) &&
           found.dt == end;
}

void verify_version(struct verify *verify, struct bytes key, const struct kv_entry *entry)
{
    struct version version;
    if (!decode(verify, key, entry, &version))
        return;
    /* An entry of the open partition is outdated if `#recent` has its key. */
    if (verify->dt == DW_DAY_OPEN && !table_current(&verify->table, key, &version))
        return;
    check_start(verify, &version);
    if (verify->dt == DW_DAY_OPEN) {
        if (version.ends.count)
            check_history(verify, key);
        return;
    }
    verify_that(verify, version.start <= verify->dt, "a version ends before it starts");
    verify_that(verify, is_loaded(verify, verify->dt),
                "a version ends on a day that is not loaded");
    verify_that(verify, is_indexed(verify, key, verify->dt),
                "a version overlaps a later one, or is not in its key's history");
}

void verify_recent(struct verify *verify, struct bytes key, const struct kv_entry *entry)
{
    struct version version;
    struct bytes outdated;
    if (decode(verify, key, entry, &version))
        verify_that(verify, kv_get(verify->table.open, key, &outdated),
                    "a current row has no entry in the open partition");
}

void verify_deleted(struct verify *verify, struct bytes key, const struct kv_entry *entry)
{
    (void)entry;
    struct version current;
    if (verify_that(verify, !table_current(&verify->table, key, &current),
                    "a deleted key has a current row"))
        check_history(verify, key);
}

void verify_block(struct verify *verify, struct bytes key, const struct kv_entry *entry)
{
    struct table *table = &verify->table;
    struct unpack in = unpack_of(entry->key);
    dw_day next = (dw_day)take_fixed(&in, DAY_BYTES);
    struct version current;
    key = take_rest(&in);
    struct ends head =
        zipper_head(table, key, table_current(table, key, &current) ? &current : NULL);
    verify_that(verify, next && ends_reach(table->blocks, key, &head, next),
                "a block of end days is in no key's history");
}

/* ---- Snapshots ---- */

/* Worked out apart from the load's own rule, so that the two check each other. */
static dw_day completion_day(const struct relation *snapshot, const struct cell *cells)
{
    for (size_t i = 0; i < snapshot->complete_count; i++) {
        const struct column *column = snapshot->complete_on[i];
        struct room room;
        dw_value value;
        value_of_cell(&column->type, &cells[column->slot], &value, &room);
        if (value.type != DW_NULL)
            return value.type == DW_DATE ? (dw_day)value.integer : day_of_wall(value.integer);
    }
    return DW_DAY_OPEN;
}

void verify_snapshot_row(struct verify *verify, struct bytes key, const struct kv_entry *entry)
{
    struct version row;
    struct version current;
    if (!decode(verify, key, entry, &row))
        return;
    check_start(verify, &row);
    verify_that(verify, table_current(&verify->table, key, &current) && current.dt == verify->dt,
                "a row is not indexed, or its key has another row");
    if (verify->state.stale_all_from != DW_DAY_NONE)
        return; /* the definition may have changed since the row was written */
    verify_that(verify, completion_day(verify->relation, verify->cells) == verify->dt,
                "a row is in the wrong partition");
    verify_that(verify, lookup_index_has(&verify->table, key, verify->cells),
                "a row's lookups are not indexed");
}

void verify_where(struct verify *verify, struct bytes key, const struct kv_entry *entry)
{
    (void)entry;
    struct version row;
    verify_that(verify, table_current(&verify->table, key, &row),
                "it names a row that is not there");
}

/* ---- Both ---- */

void verify_before(struct verify *verify, struct bytes key, const struct kv_entry *entry)
{
    dw_day day = split_dated_key(entry->key, &key);
    struct version row;
    if (verify_that(verify, is_loaded(verify, day) && day > verify->state.sealed_through,
                    "a before-image is of a day that is sealed or not loaded") &&
        table_as_stood(&verify->table, key, day - 1, &row))
        verify_row(verify, key, row.row);
}

void verify_stale(struct verify *verify, struct bytes key, const struct kv_entry *entry)
{
    (void)key;
    struct unpack in = unpack_of(entry->value);
    dw_day from = verify->state.stale_keys_from;
    verify_that(verify, from != DW_DAY_NONE && take_varint(&in) >= (uint64_t)from,
                "a key is stale from an earlier day than its table");
}
