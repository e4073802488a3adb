/* Zipper tables: each key has a chain of versions, and each version lies in the partition of the
 * day on which it ends.
 *
 *   head   the end days of a key's newest closed versions, which lead to all others (table/ends.h)
 *
 * 1. A key's versions do not overlap, and only its current row is in the open partition.
 * 2. The head is stored with the current row or, for a key that has none, in `#deleted`, which is
 *    the table's `past`.
 * 3. A change to untracked columns alone is made in place, and leaves a before-image. That belongs
 *    to the version with the same start.
 * 4. Only a key's first version has `early_days`. They are set when it is opened and never change,
 *    and nothing that loads or undoes a day looks at them. */
#include "base/day.h"
#include "event/record.h"
#include "table/daily.h"
#include "table/recent.h"
#include "table/restate.h"
#include "table/stored.h"

static void open_parts(struct table *table)
{
    struct kv_txn *kv = table->txn->kv;
    table->present = table->open;
    table->past = kv_side(kv, SIDE_DELETED, table->relation->name);
    table->recent = kv_side(kv, SIDE_RECENT, table->relation->name);
    table->blocks = kv_side(kv, SIDE_ENDS, table->relation->name);
}

/* ---- Reading ---- */

static bool of_present(struct table *table, const struct kv_entry *entry, struct version *version)
{
    return version_decode(table->open, DW_DAY_OPEN, entry->value, version);
}

static bool get_current(struct table *table, struct bytes key, struct version *version)
{
    struct kv_entry entry;
    return (kv_get(table->recent, key, &entry.value) || kv_get(table->open, key, &entry.value)) &&
           of_present(table, &entry, version);
}

/* `current` is the key's current row, or NULL if it has none. */
static struct ends head_of(struct table *table, struct bytes key, const struct version *current)
{
    return current ? current->ends : ends_get_deleted(table->past, key);
}

static bool as_of(struct table *table, struct bytes key, const struct version *current, dw_day day,
                  struct version *version)
{
    struct ends head = head_of(table, key, current);
    dw_day end = ends_find(table->blocks, key, &head, day);
    return end && version_get(table, key, end, version) && version_start_date(version) <= day;
}

static void reverse(struct version *versions, size_t count)
{
    for (size_t i = 0; i < count / 2; i++) {
        struct version first = versions[i];
        versions[i] = versions[count - 1 - i];
        versions[count - 1 - i] = first;
    }
}

static void history(struct table *table, struct bytes key, struct buf *versions)
{
    size_t before = BUF_COUNT(versions, struct version);
    struct version version;
    bool present = get_current(table, key, &version);
    struct ends ends = head_of(table, key, present ? &version : NULL);
    if (present)
        buf_add(versions, &version, sizeof version);
    for (bool more = ends.count > 0; more; more = ends_older(table->blocks, key, &ends))
        for (uint32_t i = ends.count; i-- > 0;)
            if (version_get(table, key, ends.days[i], &version))
                buf_add(versions, &version, sizeof version);
    size_t count = BUF_COUNT(versions, struct version) - before;
    if (count)
        reverse(BUF_ITEMS(versions, struct version) + before, count);
}

/* Adds the row keys of a family's partitions, whose own keys end in `suffix` more bytes. */
static void list_keys(const struct txn *txn, const char *family, dw_day from, dw_day through,
                      size_t suffix, struct sorter *keys)
{
    for (dw_day day = from; (day = kv_first_day(txn->kv, family, day)) && day <= through; day++) {
        struct kv_cursor *cursor = kv_cursor(kv_partition(txn->kv, family, day));
        for (struct kv_entry entry; kv_next(cursor, &entry) && entry.key.size > suffix;) {
            sorter_add(keys, bytes_of(entry.key.data, entry.key.size - suffix), 0);
            if (sorter_full(keys))
                sorter_spill(keys);
        }
        kv_cursor_close(cursor);
    }
}

/* A key that differs had a version closed, or has an event. Only its event tells of a key that was
 * added, so the events must be all there, and be the ones that were loaded. */
static bool list_changed(struct table *table, dw_day first, dw_day last, struct sorter *keys)
{
    const struct relation *zipper = table->relation;
    struct state state = state_get(table->txn, zipper);
    if (first < state.sealed_through || state_stale_from(table->txn, zipper) != DW_DAY_NONE)
        return false;
    /* With `starts_on`, any later load can have opened a version that starts between the days. */
    bool to_the_end = zipper->starts_on || last > state.loaded_through;
    list_keys(table->txn, zipper->source->name, first + 1, to_the_end ? state.loaded_through : last,
              RECORD_SUFFIX_BYTES, keys);
    list_keys(table->txn, zipper->name, first, last - 1, 0, keys);
    return true;
}

/* ---- Writing ---- */

/* The head of a key that is about to be written, which put_current must follow. */
static struct ends take_head(struct table *table, struct bytes key, const struct version *current)
{
    struct ends head = head_of(table, key, current);
    if (!current && head.count)
        kv_delete(table->past, key);
    return head;
}

/* Stores the head with the current row; or with no `row`, that the key has none. */
static void put_current(struct table *table, struct bytes key, bool replaces,
                        const struct ends *head, const struct version *row)
{
    if (!row) {
        ends_put_deleted(table->past, key, head);
        kv_delete(table->recent, key);
        kv_delete(table->open, key);
        return;
    }
    struct version open = {.start = row->start,
                           .early_days = row->early_days,
                           .dt = DW_DAY_OPEN,
                           .ends = *head,
                           .row = row->row};
    if (replaces && table->defers) {
        version_put_in(table->recent, key, &open, false);
        return;
    }
    if (replaces)
        kv_delete(table->recent, key);
    version_put(table, key, &open);
}

/* By how many days the `starts_on` column of a key's first version precedes the day of its load. */
static dw_day early_days(struct table *table, struct bytes key, const struct version *first)
{
    const struct relation *zipper = table->relation;
    struct key_room room;
    table->kept.size = 0;
    struct cell *cells = (void *)buf_room(&table->kept, zipper->layout.slots * sizeof *cells);
    if (!cells || !row_decode(&zipper->layout, first->row, cells) ||
        !relation_key_cells(zipper, key, cells, &room))
        return 0;
    dw_day day = column_day(zipper->starts_on, cells);
    return day != DW_DAY_NONE && day < first->start ? first->start - day : 0;
}

static void write_day(struct table *table, struct bytes key, dw_day day,
                      const struct version *current, const struct version *next)
{
    struct ends head = take_head(table, key, current);
    struct version row = next ? *next : (struct version){0};
    bool is_first = next && !current && head.count == 0;
    row.early_days = is_first && table->relation->starts_on ? early_days(table, key, next) : 0;
    if (current && next && current->start == next->start) {
        row.early_days = current->early_days;
        before_put(table, key, day, current);
        table->tallies[TALLY_UPDATED]++;
    } else {
        table->tallies[TALLY_CLOSED] += current != NULL;
        table->tallies[TALLY_OPENED] += next != NULL;
        if (current) {
            struct version closed = {.start = current->start,
                                     .early_days = current->early_days,
                                     .dt = day - 1,
                                     .row = current->row};
            version_keep(table, &closed);
            version_put(table, key, &closed);
            ends_push(table->blocks, key, &head, closed.dt);
        }
    }
    put_current(table, key, current != NULL, &head, next ? &row : NULL);
}

/* Removes the versions that end on `day` or later. Returns whether one of them covers it, which is
 * then kept in `covering`. */
static bool take_versions(struct table *table, struct bytes key, struct ends *head, dw_day day,
                          struct version *covering)
{
    bool covers = false;
    struct version version;
    for (dw_day end; (end = ends_pop(table->blocks, key, head, day)) &&
                     version_get(table, key, end, &version);) {
        if (version.start <= day) {
            covers = true;
            *covering = version;
            version_keep(table, covering);
        }
        kv_delete(kv_partition(table->txn->kv, table->relation->name, end), key);
    }
    return covers;
}

static void undo(struct table *table, struct bytes key, dw_day day)
{
    struct version row = {0};
    struct version image;
    bool present = get_current(table, key, &row);
    bool stays = present && row.start <= day;
    struct ends head = take_head(table, key, present ? &row : NULL);
    bool covers = stays || take_versions(table, key, &head, day, &row);
    if (before_find(table, key, day, &image)) {
        if (covers && image.start == row.start) {
            version_keep(table, &image);
            row = image;
            stays = false;
        }
        before_drop(table, key, day);
    }
    if (!stays)
        put_current(table, key, present, &head, covers ? &row : NULL);
    if (day == DW_DAY_NONE)
        recent_forget(table, key);
}

/* ---- Checks ---- */

/* Reading the history finds each version that the indexes name, or fails. */
static void check_history(const struct table_check *check, struct bytes key)
{
    check->versions->size = 0;
    table_history(check->table, key, check->versions);
    const struct version *versions = BUF_ITEMS(check->versions, struct version);
    for (size_t i = 1; i < BUF_COUNT(check->versions, struct version); i++)
        check_that(check, versions[i - 1].dt < version_start_date(&versions[i]),
                   "two versions overlap");
}

static bool is_indexed(const struct table_check *check, struct bytes key, dw_day end)
{
    struct version current;
    struct version found;
    bool present = table_current(check->table, key, &current);
    return table_as_of(check->table, key, present ? &current : NULL, end, &found) &&
           found.dt == end;
}

static void check_version(const struct table_check *check, struct bytes key,
                          const struct kv_entry *entry)
{
    struct version version;
    if (!check_decode(check, entry, &version))
        return;
    /* An entry of the open partition is outdated if `#recent` has its key. */
    if (check->dt == DW_DAY_OPEN && !table_current(check->table, key, &version))
        return;
    check_start(check, &version);
    if (check->dt == DW_DAY_OPEN) {
        if (version.ends.count)
            check_history(check, key);
        return;
    }
    check_that(check, version.start <= check->dt, "a version ends before it starts");
    check_that(check, check_is_loaded(check, check->dt),
               "a version ends on a day that is not loaded");
    check_that(check, is_indexed(check, key, check->dt),
               "a version overlaps a later one, or is not in its key's history");
}

static void check_recent(const struct table_check *check, struct bytes key,
                         const struct kv_entry *entry)
{
    struct version version;
    struct bytes outdated;
    if (check_decode(check, entry, &version))
        check_that(check, kv_get(check->table->open, key, &outdated),
                   "a current row has no entry in the open partition");
}

static void check_deleted(const struct table_check *check, struct bytes key,
                          const struct kv_entry *entry)
{
    (void)entry;
    struct version current;
    if (check_that(check, !table_current(check->table, key, &current),
                   "a deleted key has a current row"))
        check_history(check, key);
}

static void check_block(const struct table_check *check, struct bytes key,
                        const struct kv_entry *entry)
{
    struct table *table = check->table;
    struct unpack in = unpack_of(entry->key);
    dw_day next = (dw_day)take_fixed(&in, DAY_BYTES);
    struct version current;
    key = take_rest(&in);
    struct ends head = head_of(table, key, table_current(table, key, &current) ? &current : NULL);
    check_that(check, next && ends_reach(table->blocks, key, &head, next),
               "a block of end days is in no key's history");
}

static const struct part_check checks[] = {
    {NULL, check_version},
    {SIDE_RECENT, check_recent},
    {SIDE_DELETED, check_deleted},
    {SIDE_ENDS, check_block},
    {SIDE_BEFORE, check_before_image},
    {SIDE_STALE, check_stale_key},
    {0},
};

const struct table_kind zipper_kind = {
    .open = open_parts,
    .current = get_current,
    .of_present = of_present,
    .as_of = as_of,
    .history = history,
    .list_changed = list_changed,
    .history_is_rows = true,
    .keeps_sealed_days = true,
    .next_day = table_next_day,
    .restate = table_restate,
    .load = table_load,
    .roll_back = table_roll_back,
    .write = write_day,
    .undo = undo,
    .checks = checks,
};
