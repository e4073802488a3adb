/* A scan walks in one of three ways:
 *
 * 1. by partition, a cursor on each in turn;
 * 2. by key, for a table as of a day;
 * 3. not at all, for one key of a table: the probe finds every row at once.
 *
 * Rows that are found together (a probe's, or a key's events of one day) wait in `queue`. */
#include "query/scan.h"

#include <stdlib.h>

#include "base/day.h"
#include "event/live_record.h"
#include "event/record.h"
#include "query/lookup.h"

enum walk { WALK_NONE, WALK_PARTITIONS, WALK_KEYS };

struct scan {
    const struct txn *txn;
    const struct relation *relation;
    struct finder finder; /* not of a source */
    enum walk walk;

    struct key from, through;
    dw_day dt_from, dt_through, as_of;

    struct buf queue; /* struct row_ref */
    size_t taken;
    struct buf versions;
    struct buf events, spare; /* of one key and day, while they are put in order */

    struct table_keys keys;

    dw_day dt; /* the partition being walked; at first, the day before the range */
    struct kv_part *part;
    struct kv_cursor *cursor;
    struct kv_entry entry; /* read, and not yet handed out */
    bool has_entry;
};

/* ---- Before a scan ---- */

void scan_ask(const struct txn *txn, const struct relation *relation, dw_day dt_from,
              dw_day dt_through)
{
    struct buf days = {.err = txn->err};
    kv_days(txn->kv, relation->name, dt_from, dt_through ? dt_through : DW_DAY_OPEN, &days);
    for (size_t i = 0; i < BUF_COUNT(&days, struct kv_day); i++)
        kv_partition(txn->kv, relation->name, BUF_ITEMS(&days, struct kv_day)[i].day);
    buf_free(&days);
    struct finder finder;
    if (relation->kind != KIND_SOURCE)
        finder_open(&finder, txn, relation);
}

bool scan_check_as_of(const struct txn *txn, const struct relation *relation, dw_day as_of)
{
    if (as_of == DW_DAY_NONE)
        return true;
    if (as_of < DAY_FIRST || as_of > DW_DAY_OPEN)
        return err_set(txn->err, DW_USAGE, "%d is not a dw_day", as_of);
    if (relation->kind == KIND_LIVE)
        return err_set(txn->err, DW_USAGE,
                       "\"%s\" is a live table, which keeps only its latest rows: it cannot be "
                       "read as of a day",
                       relation->name);
    if (relation->kind == KIND_SOURCE)
        return err_set(txn->err, DW_USAGE,
                       "\"%s\" is a source, which cannot be read as of a day: a day's events are "
                       "its partition of that day",
                       relation->name);
    dw_day sealed = table_kind(relation)->keeps_sealed_days
                        ? DW_DAY_NONE
                        : state_get(txn, relation).sealed_through;
    if (as_of < sealed)
        return err_set(txn->err, DW_USAGE,
                       "\"%s\" is sealed through %s: how it stood on %s is no longer known",
                       relation->name, DAY_TEXT(sealed), DAY_TEXT(as_of));
    return !failed(txn->err);
}

dw_day scan_history_start(const struct txn *txn, const struct relation *relation)
{
    if (!relation_is_versioned(relation) || relation->starts_on)
        return DW_DAY_NONE;
    dw_day first_day = state_get(txn, relation).first_day;
    /* An imported table has versions from before its first load: its first row shows that. */
    dw_day dt = kv_first_day(txn->kv, relation->name, DAY_FIRST);
    if (dt == DW_DAY_NONE || dt < first_day)
        return DW_DAY_NONE;
    struct kv_part *part = kv_partition(txn->kv, relation->name, dt);
    struct kv_entry entry;
    struct version version;
    bool imported = kv_first_from(part, (struct bytes){0}, &entry) &&
                    version_decode(part, dt, entry.value, &version) && version.start < first_day;
    return imported ? DW_DAY_NONE : first_day;
}

bool scan_warn(const struct txn *txn, const struct relation *relation, dw_day as_of)
{
    if (!relation_is_loaded(relation) || !txn->store->options.notice)
        return false;
    dw_day stale = state_stale_from(txn, relation);
    struct state state = state_get(txn, relation);
    dw_day loaded = state.loaded_through;
    if (failed(txn->err))
        return false;
    if (stale != DW_DAY_NONE)
        store_notice(txn->store, worded("%s is stale from %s: a load restates it"), relation->name,
                     DAY_TEXT(stale));
    else if (loaded == DW_DAY_NONE)
        store_notice(txn->store, worded("%s is not loaded yet"), relation->name);
    else if (as_of > loaded && as_of != DW_DAY_OPEN)
        store_notice(txn->store, "%s is loaded through %s: %s is not loaded yet", relation->name,
                     DAY_TEXT(loaded), DAY_TEXT(as_of));
    else if (as_of && as_of < state.first_day && scan_history_start(txn, relation))
        store_notice(txn->store,
                     "%s has no history before %s, its first day; its option \"starts_on\" lets a "
                     "key's first version start earlier",
                     relation->name, DAY_TEXT(state.first_day));
    else
        return false;
    return true;
}

/* ---- The range and the queue ---- */

static bool key_is_past(const struct scan *scan, struct bytes key)
{
    struct bytes through = key_view(&scan->through);
    return through.size && bytes_compare(key, through) > 0 && !bytes_start(key, through);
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

/* ---- One key ---- */

static void probe(struct scan *scan)
{
    struct bytes key = key_view(&scan->from);
    bool has_many = relation_is_table(scan->relation) && scan->finder.table.kind->history_is_rows;
    if (!has_many || scan->as_of != DW_DAY_NONE || scan->dt_from == DW_DAY_OPEN) {
        struct row_ref row;
        if (finder_find(&scan->finder, key, scan->as_of, &row))
            enqueue(scan, row);
        return;
    }
    scan->versions.size = 0;
    table_history(&scan->finder.table, key, &scan->versions);
    for (size_t i = 0; i < BUF_COUNT(&scan->versions, struct version); i++)
        enqueue(scan, row_of_version(key, &BUF_ITEMS(&scan->versions, struct version)[i]));
}

/* ---- By key ---- */

HOT_PATH static bool next_as_of(struct scan *scan, struct row_ref *row)
{
    struct bytes key;
    struct version room, then;
    const struct version *current;
    while (table_keys_next(&scan->keys, &key, &room, &current) && !key_is_past(scan, key)) {
        if (table_as_of(&scan->finder.table, key, current, scan->as_of, &then) &&
            dt_is_inside(scan, then.dt)) {
            *row = row_of_version(key, &then);
            return true;
        }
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
        scan->walk = WALK_KEYS;
        scan->as_of = DW_DAY_OPEN;
        table_keys_start(&scan->keys, &scan->finder.table, key_view(&scan->from));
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
    buf_free(&scan->queue);
    buf_free(&scan->versions);
    buf_free(&scan->events);
    buf_free(&scan->spare);
    free(scan);
}

void scan_start(struct scan *scan, const struct scan_range *range)
{
    key_set(&scan->from, range->from);
    key_set(&scan->through, range->exact ? range->from : range->through);
    scan->dt_from = range->dt_from > DAY_FIRST ? range->dt_from : DAY_FIRST;
    scan->dt_through = range->dt_through ? range->dt_through : DW_DAY_OPEN;
    scan->as_of = relation_is_table(scan->relation) ? range->as_of : DW_DAY_NONE;
    clear_queue(scan);
    if (range->exact && scan->relation->kind != KIND_SOURCE) {
        scan->walk = WALK_NONE;
        probe(scan);
    } else if (scan->as_of != DW_DAY_NONE) {
        scan->walk = WALK_KEYS;
        table_keys_start(&scan->keys, &scan->finder.table, key_view(&scan->from));
    } else {
        scan->walk = WALK_PARTITIONS;
        scan->dt = scan->dt_from - 1;
        scan->has_entry = false;
    }
}

bool scan_next(struct scan *scan, struct row_ref *row)
{
    if (dequeue(scan, row) || (scan->walk == WALK_KEYS && next_as_of(scan, row)) ||
        (scan->walk == WALK_PARTITIONS && next_stored(scan, row)))
        return true;
    scan->walk = WALK_NONE;
    return false;
}
