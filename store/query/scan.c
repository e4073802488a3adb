/* A scan walks in one of five ways:
 *
 * 1. by partition, a cursor on each in turn;
 * 2. by key, for a table as of a day;
 * 3. through the dated partitions as they stood at a horizon, and then by key for the open one;
 * 4. by key and through the day's events, for a table as of a time;
 * 5. not at all, for one key of a folded or live table: the probe finds every row at once.
 *
 * Rows that are found together (a probe's, or a key's events of one day) wait in `queue`. */
#include "query/scan.h"

#include <assert.h>
#include <stdlib.h>

#include "base/day.h"
#include "event/live_record.h"
#include "event/record.h"
#include "query/lookup.h"
#include "table/fold.h"
#include "table/past.h"
#include "table/replay.h"

enum walk { WALK_NONE, WALK_PARTITIONS, WALK_KEYS, WALK_PAST, WALK_TIMED };

struct scan {
    const struct txn *txn;
    const struct relation *relation;
    struct finder finder; /* not of a source */
    enum walk walk;

    struct key from, through;
    dw_day dt_from, dt_through, as_of;
    dw_day horizon;        /* DW_DAY_OPEN if no later day is loaded */
    dw_day loaded_through; /* once a horizon has needed it */

    struct buf queue; /* struct row_ref */
    size_t taken;
    struct buf versions;
    struct buf events, spare; /* of one key and day, while they are put in order */

    struct table_keys keys;
    struct past_walk past;
    struct replay *replay;
    struct key timed_key;
    struct bytes stored_key; /* the next of `keys`, in a timed walk; empty after the last */

    dw_day dt; /* the partition being walked; at first, the day before the range */
    struct kv_part *part;
    struct kv_cursor *cursor;
    struct kv_entry entry; /* read, and not yet handed out */
    bool has_entry;
};

/* ---- The range and the queue ---- */

static bool key_is_past(const struct scan *scan, struct bytes key)
{
    return key_is_beyond(key, key_view(&scan->through));
}

static bool dt_is_inside(const struct scan *scan, dw_day dt)
{
    return dt >= scan->dt_from && dt <= scan->dt_through;
}

static void enqueue(struct scan *scan, struct row_ref row)
{
    if (dt_is_inside(scan, row.dt))
        buf_add(&scan->queue, &row, sizeof row);
}

static bool dequeue(struct scan *scan, struct row_ref *row)
{
    assert(scan->taken <= BUF_COUNT(&scan->queue, struct row_ref));
    if (scan->taken == BUF_COUNT(&scan->queue, struct row_ref))
        return false;
    *row = BUF_ITEMS(&scan->queue, struct row_ref)[scan->taken++];
    return !failed(scan->txn->err);
}

static void clear_queue(struct scan *scan)
{
    scan->queue.size = 0;
    scan->taken = 0;
}

/* ---- By key ---- */

/* Whether the version is in the range, once it is as it stood at the horizon. */
static bool is_seen(struct scan *scan, struct bytes key, struct version *version)
{
    return (scan->horizon == DW_DAY_OPEN ||
            past_version(&scan->finder.table, key, scan->horizon, version)) &&
           dt_is_inside(scan, version->dt);
}

static void probe(struct scan *scan)
{
    struct table *table = &scan->finder.table;
    struct bytes key = key_view(&scan->from);
    struct version current, then;
    struct row_ref row;
    if (scan->relation->kind == KIND_LIVE) {
        if (finder_find(&scan->finder, key, DW_DAY_NONE, &row))
            enqueue(scan, row);
    } else if (scan->as_of || !table->kind->history_is_rows || scan->dt_from == DW_DAY_OPEN) {
        bool present = table_current(table, key, &current);
        dw_day day = scan->as_of ? scan->as_of : scan->horizon;
        if ((present || day != DW_DAY_OPEN) &&
            table_as_of(table, key, present ? &current : NULL, day, &then) &&
            is_seen(scan, key, &then))
            enqueue(scan, row_of_version(key, &then));
    } else {
        scan->versions.size = 0;
        table_history(table, key, &scan->versions);
        struct version *versions = BUF_ITEMS(&scan->versions, struct version);
        for (size_t i = 0; i < BUF_COUNT(&scan->versions, struct version); i++)
            if (is_seen(scan, key, &versions[i]))
                enqueue(scan, row_of_version(key, &versions[i]));
    }
}

static void start_keys(struct scan *scan, dw_day as_of)
{
    scan->walk = WALK_KEYS;
    scan->as_of = as_of;
    table_keys_start(&scan->keys, &scan->finder.table, key_view(&scan->from));
}

HOT_PATH static bool next_as_of(struct scan *scan, struct row_ref *row)
{
    struct bytes key;
    struct version room, then;
    const struct version *current;
    while (table_keys_next(&scan->keys, &key, &room, &current) && !key_is_past(scan, key)) {
        if (table_as_of(&scan->finder.table, key, current, scan->as_of, &then) &&
            is_seen(scan, key, &then)) {
            *row = row_of_version(key, &then);
            return true;
        }
    }
    return false;
}

/* ---- At a horizon ---- */

static void start_past(struct scan *scan)
{
    struct past_walk *past = &scan->past;
    past->table = &scan->finder.table;
    past->horizon = scan->horizon;
    past->from = key_view(&scan->from);
    past->through = key_view(&scan->through);
    past->dt = scan->dt_from - 1;
    past->dt_through = scan->dt_through;
    past_start(past);
    scan->walk = WALK_PAST;
}

static bool next_past(struct scan *scan, struct row_ref *row)
{
    struct bytes key;
    struct version version;
    if (past_next(&scan->past, &key, &version)) {
        *row = row_of_version(key, &version);
        return true;
    }
    if (scan->dt_through != DW_DAY_OPEN)
        return false;
    scan->dt_from = DW_DAY_OPEN;
    start_keys(scan, scan->horizon);
    return next_as_of(scan, row);
}

/* ---- At a time ---- */

static bool row_at_time(struct scan *scan, struct bytes key, struct row_ref *row)
{
    struct version version;
    if (!replay_row(scan->replay, key, scan->horizon, &version) || !dt_is_inside(scan, version.dt))
        return false;
    *row = row_of_version(key, &version);
    return true;
}

static void next_stored_key(struct scan *scan)
{
    struct version room;
    const struct version *current;
    if (!table_keys_next(&scan->keys, &scan->stored_key, &room, &current))
        scan->stored_key.size = 0;
}

static void start_timed(struct scan *scan, const struct scan_range *range)
{
    struct row_ref row;
    if (!scan->replay)
        scan->replay = replay_open_timed(&scan->finder.table);
    dw_instant until = scan->as_of == range->as_of ? range->at : END_OF_TIME;
    if (!scan->replay || !replay_set_time(scan->replay, scan->as_of, until))
        return;
    if (!range->exact) {
        start_keys(scan, scan->as_of);
        next_stored_key(scan);
        scan->walk = WALK_TIMED;
    } else if (row_at_time(scan, key_view(&scan->from), &row)) {
        enqueue(scan, row);
    }
}

/* Merges the keys that the table knows with those that have events. `from` moves along. */
static bool next_timed(struct scan *scan, struct row_ref *row)
{
    for (struct key *key = &scan->timed_key; !failed(scan->txn->err);) {
        bool has_events = replay_key_from(scan->replay, key_view(&scan->from), key);
        if (scan->stored_key.size &&
            (!has_events || bytes_compare(scan->stored_key, key_view(key)) <= 0)) {
            key_set(key, scan->stored_key);
            next_stored_key(scan);
        }
        if (!key->size || key_is_past(scan, key_view(key)))
            return false;
        struct key after;
        key_set(&scan->from, key_after(key_view(key), &after));
        if (row_at_time(scan, key_view(key), row))
            return true;
    }
    return false;
}

/* ---- By partition ---- */

static bool enter_next_partition(struct scan *scan)
{
    struct kv_txn *kv = scan->txn->kv;
    if (scan->dt >= scan->dt_through)
        return false;
    scan->dt = kv_first_day(kv, scan->relation->name, scan->dt + 1);
    if (scan->dt == DW_DAY_NONE || scan->dt > scan->dt_through)
        return false;
    struct kv_part *part = kv_partition(kv, scan->relation->name, scan->dt);
    if (part != scan->part) {
        if (scan->cursor)
            kv_cursor_close(scan->cursor);
        scan->part = part;
        scan->cursor = kv_cursor(part);
    }
    scan->has_entry = kv_seek(scan->cursor, key_view(&scan->from), &scan->entry);
    return true;
}

static bool reach_entry(struct scan *scan)
{
    while (!scan->has_entry || key_is_past(scan, scan->entry.key))
        if (!enter_next_partition(scan))
            return false;
    return true;
}

static void advance(struct scan *scan)
{
    scan->has_entry = kv_next(scan->cursor, &scan->entry);
}

/* A key's events are stored by the time that they state and a hash, which is not their order. */
static bool next_event(struct scan *scan, struct row_ref *row)
{
    struct record *event = NULL;
    clear_queue(scan);
    scan->events.size = 0;
    do {
        event = buf_push(&scan->events, sizeof *event);
        if (!event || !record_decode(scan->part, &scan->entry, event))
            return false;
        advance(scan);
    } while (scan->has_entry && bytes_start(scan->entry.key, event->key));
    struct record *events = BUF_ITEMS(&scan->events, struct record);
    size_t count = BUF_COUNT(&scan->events, struct record);
    order_records(events, count, &scan->spare);
    for (event = events; event < events + count; event++)
        enqueue(scan, (struct row_ref){.key = event->key,
                                       .row = event->row,
                                       .time = event->place.time,
                                       .dt = scan->dt,
                                       .op = (uint8_t)event->op});
    return dequeue(scan, row);
}

static bool next_stored(struct scan *scan, struct row_ref *row)
{
    if (!reach_entry(scan))
        return false;
    if (scan->relation->kind == KIND_SOURCE)
        return next_event(scan, row);
    if (scan->finder.table.recent && scan->dt == DW_DAY_OPEN) {
        /* Its newest rows are not in the partition yet: see table/recent.h. */
        start_keys(scan, DW_DAY_OPEN);
        return next_as_of(scan, row);
    }
    struct version version = {.dt = scan->dt};
    if (scan->relation->kind == KIND_LIVE)
        version.row = live_row(scan->entry.value);
    else if (!version_decode(scan->part, scan->dt, scan->entry.value, &version))
        return false;
    *row = row_of_version(scan->entry.key, &version);
    advance(scan);
    return true;
}

/* ---- The cursor ---- */

struct scan *scan_open(const struct txn *txn, const struct relation *relation)
{
    struct scan *scan = alloc(txn->err, 1, sizeof *scan);
    if (!scan)
        return NULL;
    scan->txn = txn;
    scan->relation = relation;
    scan->queue.err = scan->versions.err = scan->events.err = scan->spare.err = txn->err;
    if (relation->kind != KIND_SOURCE)
        finder_open(&scan->finder, txn, relation);
    return scan;
}

void scan_close(struct scan *scan)
{
    if (!scan)
        return;
    if (scan->cursor)
        kv_cursor_close(scan->cursor);
    if (scan->keys.table)
        table_keys_close(&scan->keys);
    past_close(&scan->past);
    replay_close(scan->replay);
    buf_free(&scan->queue);
    buf_free(&scan->versions);
    buf_free(&scan->events);
    buf_free(&scan->spare);
    free(scan);
}

/* A source's or a SQL table's partitions are its days, so a day only narrows the range. */
static void narrow_to_days(struct scan *scan)
{
    dw_day last = day_earliest(scan->horizon, scan->as_of);
    if (scan->as_of) {
        last = last < scan->finder.table.last_day ? last : scan->finder.table.last_day;
        scan->dt_from = last > scan->dt_from ? last : scan->dt_from;
    }
    scan->dt_through = last < scan->dt_through ? last : scan->dt_through;
    scan->as_of = DW_DAY_NONE;
    scan->horizon = DW_DAY_OPEN;
}

static void take_range(struct scan *scan, const struct scan_range *range)
{
    key_set(&scan->from, range->from);
    key_set(&scan->through, range->exact ? range->from : range->through);
    scan->dt_from = range->dt_from > DAY_FIRST ? range->dt_from : DAY_FIRST;
    scan->dt_through = range->dt_through ? range->dt_through : DW_DAY_OPEN;
    scan->horizon = range->horizon ? range->horizon : DW_DAY_OPEN;
    scan->as_of = relation_is_table(scan->relation) && range->as_of
                      ? day_earliest(range->as_of, scan->horizon)
                      : DW_DAY_NONE;
    if (!scan->relation->source) {
        narrow_to_days(scan);
    } else if (range->horizon) {
        if (!scan->loaded_through)
            scan->loaded_through = state_get(scan->txn, scan->relation).loaded_through;
        scan->horizon = scan->horizon < scan->loaded_through ? scan->horizon : DW_DAY_OPEN;
    }
}

void scan_start(struct scan *scan, const struct scan_range *range)
{
    take_range(scan, range);
    clear_queue(scan);
    scan->walk = WALK_NONE;
    if (range->timed) {
        start_timed(scan, range);
    } else if (range->exact && (scan->relation->source || scan->relation->kind == KIND_LIVE)) {
        probe(scan);
    } else if (scan->as_of != DW_DAY_NONE) {
        start_keys(scan, scan->as_of);
    } else if (scan->horizon != DW_DAY_OPEN) {
        start_past(scan);
    } else {
        scan->walk = WALK_PARTITIONS;
        scan->dt = scan->dt_from - 1;
        scan->has_entry = false;
    }
}

bool scan_next(struct scan *scan, struct row_ref *row)
{
    if (dequeue(scan, row) || (scan->walk == WALK_KEYS && next_as_of(scan, row)) ||
        (scan->walk == WALK_PARTITIONS && next_stored(scan, row)) ||
        (scan->walk == WALK_PAST && next_past(scan, row)) ||
        (scan->walk == WALK_TIMED && next_timed(scan, row)))
        return true;
    scan->walk = WALK_NONE;
    return false;
}
