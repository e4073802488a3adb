/* Zipper tables. A before-image belongs to the version with the same start. */
#include "table/kind.h"
#include "table/recent.h"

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

struct ends zipper_head(struct table *table, struct bytes key, const struct version *current)
{
    return current ? current->ends : ends_get_deleted(table->index, key);
}

static bool as_of(struct table *table, struct bytes key, const struct version *current, dw_day day,
                  struct version *version)
{
    struct ends head = zipper_head(table, key, current);
    dw_day end = ends_find(table->blocks, key, &head, day);
    return end && version_get(table, key, end, version) && version->start <= day;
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
    struct ends ends = zipper_head(table, key, present ? &version : NULL);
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

/* The head of a key that is about to be written, which put_current must follow. */
static struct ends take_head(struct table *table, struct bytes key, const struct version *current)
{
    struct ends head = zipper_head(table, key, current);
    if (!current && head.count)
        kv_delete(table->index, key);
    return head;
}

/* Stores the head with the current row; or with no `row`, that the key has none. */
static void put_current(struct table *table, struct bytes key, bool replaces,
                        const struct ends *head, const struct version *row)
{
    if (!row) {
        ends_put_deleted(table->index, key, head);
        kv_delete(table->recent, key);
        kv_delete(table->open, key);
        return;
    }
    struct version open = {.start = row->start, .dt = DW_DAY_OPEN, .ends = *head, .row = row->row};
    if (replaces && table->defers) {
        version_put_in(table->recent, key, &open, false);
        return;
    }
    if (replaces)
        kv_delete(table->recent, key);
    version_put(table, key, &open);
}

static void write_day(struct table *table, struct bytes key, dw_day day,
                      const struct version *current, const struct version *next)
{
    struct ends head = take_head(table, key, current);
    if (current && next && current->start == next->start) {
        before_put(table, key, day, current);
        table->tallies[TALLY_UPDATED]++;
    } else {
        table->tallies[TALLY_CLOSED] += current != NULL;
        table->tallies[TALLY_OPENED] += next != NULL;
        if (current) {
            struct version closed = {.start = current->start, .dt = day - 1, .row = current->row};
            version_keep(table, &closed);
            version_put(table, key, &closed);
            ends_push(table->blocks, key, &head, closed.dt);
        }
    }
    put_current(table, key, current != NULL, &head, next);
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

const struct table_kind zipper_kind = {SIDE_DELETED, get_current, of_present, as_of,
                                       history,      write_day,   undo};
