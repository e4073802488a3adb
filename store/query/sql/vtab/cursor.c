/* Nothing is copied: a cursor walks the store's own pages, takes a row apart only as far as
 * its columns are asked for, and converts only those. */
#include "query/sql/vtab/cursor.h"

#include <stdlib.h>

#include "base/day.h"
#include "base/hash.h"
#include "query/sql/vtab/index.h"
#include "table/reads.h"

struct cursor {
    sqlite3_vtab_cursor base;
    struct vtab *table;
    struct scan *scan;
    struct range range;
    struct index_walk walk; /* used in place of the scan if it has an index */
    dw_day as_of;
    bool done;
    struct row_ref row;
    struct decoded *view; /* of the row, in `memory`; NULL until it is needed */
    void *memory;
    /* The row's column that was asked for last, or -1: SQLite asks again for each mention. */
    int column;
    struct sql_value value;
    struct room room;
};

/* Warns when the table is first read, and again if a day outside its history is asked for later. */
static void warn(struct vtab *table, dw_day as_of, dw_day last_start)
{
    const struct txn *txn = table->set->txn;
    if (!table->warned)
        table->state = state_get(txn, table->relation);
    /* A join by `day BETWEEN start_date AND end_date` asks about that day too. */
    dw_day asked = as_of ? as_of : last_start;
    if (asked && asked < table->state.first_day && !table->asked_before_history) {
        table->asked_before_history = true;
        if (scan_history_start(txn, table->relation))
            table->warned |= scan_warn(txn, table->relation, asked);
    }
    bool early = as_of > table->state.loaded_through;
    if (!table->warned || (early && !table->warned_early))
        scan_warn(txn, table->relation, as_of);
    table->warned = true;
    table->warned_early |= early;
}

static void note_read(const struct vtab *table, const struct scan_range *range)
{
    const struct relation *relation = table->relation;
    dw_day horizon = range->horizon, as_of = day_earliest(range->as_of, horizon);
    struct read read = {relation, range->dt_from, range->dt_through, horizon, horizon};
    if (range->timed) {
        reads_add_timed(table->set->reads, relation, as_of, horizon);
        return;
    }
    if (range->as_of && relation_is_versioned(relation))
        read = (struct read){relation, as_of < horizon ? as_of : DW_DAY_OPEN, DW_DAY_OPEN, horizon,
                             horizon};
    else if (range->as_of && relation_is_daily(relation))
        read.dt_from = read.dt_through = as_of;
    else if (range->as_of)
        read.stood_from = read.stood_through = as_of;
    reads_add(table->set->reads, read);
}

/* A read is noted before a seal can refuse it, since a load must learn that it needs that day. */
static bool admit(struct vtab *table, const struct range *range)
{
    const struct txn *txn = table->set->txn;
    const struct scan_range *scan = &range->scan;
    dw_day horizon = vtab_horizon(table);
    dw_day as_of = scan->as_of ? day_earliest(scan->as_of, horizon) : DW_DAY_NONE;
    if (failed(txn->err) || (scan->timed && !scan_check_timed(txn, table->relation)))
        return false;
    if (table->set->reads && !range->empty)
        note_read(table, scan);
    if (horizon && !range->empty && !table->checked_horizon)
        table->checked_horizon = scan_check_horizon(txn, table->relation, horizon);
    if (!scan->timed && as_of != table->checked_as_of &&
        scan_check_as_of(txn, table->relation, as_of))
        table->checked_as_of = as_of;
    /* An answer to the second is exact, whatever is stale or not loaded. */
    if (!failed(txn->err) && !table->set->loading && !scan->timed)
        warn(table, as_of ? as_of : horizon, range->start.through);
    return !failed(txn->err);
}

int cursor_close(sqlite3_vtab_cursor *base)
{
    struct cursor *cursor = (struct cursor *)base;
    scan_close(cursor->scan);
    range_free(&cursor->range);
    free(cursor->memory);
    free(cursor);
    return SQLITE_OK;
}

int cursor_open(sqlite3_vtab *vtab, sqlite3_vtab_cursor **base)
{
    struct vtab *table = (struct vtab *)vtab;
    dw_error *err = table->set->txn->err;
    struct cursor *cursor = alloc(err, 1, sizeof *cursor);
    if (!cursor)
        return SQLITE_NOMEM;
    cursor->table = table;
    range_init(&cursor->range, err);
    cursor->scan = scan_open(table->set->txn, table->relation);
    cursor->memory = alloc(err, 1, decoded_size(table->relation));
    if (failed(err)) {
        cursor_close(&cursor->base);
        return SQLITE_ERROR;
    }
    *base = &cursor->base;
    return SQLITE_OK;
}

static bool next_in_range(struct cursor *cursor)
{
    if (cursor->walk.index)
        return index_next(&cursor->walk, &cursor->row);
    while (!scan_next(cursor->scan, &cursor->row)) {
        if (!range_next_listed(&cursor->range))
            return false;
        scan_start(cursor->scan, &cursor->range.scan);
    }
    return true;
}

/* A scan knows nothing of start_date, and an index may hold more days than are asked for. */
static bool has_days(const struct cursor *cursor)
{
    const struct row_ref *row = &cursor->row;
    const struct range *range = &cursor->range;
    if (cursor->walk.index && (row->dt < range->scan.dt_from || row->dt > range->scan.dt_through))
        return false;
    return !relation_is_versioned(cursor->table->relation) ||
           (row->start >= range->start.from && row->start <= range->start.through);
}

int cursor_next(sqlite3_vtab_cursor *base)
{
    struct cursor *cursor = (struct cursor *)base;
    cursor->view = NULL;
    cursor->column = -1;
    do
        cursor->done = !next_in_range(cursor);
    while (!cursor->done && !has_days(cursor));
    return vtab_code(cursor->table);
}

int cursor_filter(sqlite3_vtab_cursor *base, int column, const char *plan, int count,
                  sqlite3_value **arguments)
{
    struct cursor *cursor = (struct cursor *)base;
    struct vtab *table = cursor->table;
    struct range *range = &cursor->range;
    range_of(table, plan, (size_t)count, arguments, range);
    cursor->as_of = range->scan.as_of;
    cursor->walk.index = NULL;
    cursor->done = true;
    if (!admit(table, range) || range->empty)
        return vtab_code(table);

    /* `day BETWEEN start_date AND end_date` names one version, which has a quicker way to it. */
    if (range->scan.exact && !range->scan.as_of && range->start.through == range->scan.dt_from &&
        relation_is_versioned(table->relation))
        range->scan.as_of = range->scan.dt_from;
    if (!index_start(table, (size_t)column, range, &cursor->walk))
        scan_start(cursor->scan, &range->scan);
    return cursor_next(base);
}

int cursor_eof(sqlite3_vtab_cursor *base)
{
    return ((struct cursor *)base)->done;
}

static struct sql_value day_value(struct cursor *cursor, dw_day day)
{
    dw_value value = {.type = day ? DW_DATE : DW_NULL, .integer = day};
    return value_for_sql(cursor->table->set->exact, &value, &cursor->room);
}

static struct sql_value column_value(struct cursor *cursor, int declared)
{
    const struct relation *relation = cursor->table->relation;
    const struct txn *txn = cursor->table->set->txn;
    if (declared == AS_OF_COLUMN)
        return day_value(cursor, cursor->as_of);
    size_t column = shown_of_declared(declared);
    enum shown shown = shown_role(relation, column);
    if (shown == SHOWN_START || shown == SHOWN_END || shown == SHOWN_DT)
        return day_value(cursor, shown == SHOWN_START ? cursor->row.start : cursor->row.dt);
    if (!cursor->view)
        cursor->view =
            decoded_lazily(cursor->memory, txn->schema, relation, &cursor->row, txn->err);
    if (!cursor->view || (shown == SHOWN_COLUMN && !decoded_find(cursor->view, column, txn->err)))
        return (struct sql_value){.type = SQLITE_NULL};
    dw_value stored;
    decoded_value(cursor->view, column, &stored);
    if (stored.type != DW_TEXT)
        return value_for_sql(cursor->table->set->exact, &stored, &cursor->room);
    bool in_row = (uintptr_t)stored.text - (uintptr_t)cursor->row.row.data < cursor->row.row.size;
    return (struct sql_value){.type = SQLITE_TEXT,
                              .text = bytes_of(stored.text, stored.size),
                              .lasting = in_row && !cursor->range.scan.timed};
}

int cursor_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int column)
{
    struct cursor *cursor = (struct cursor *)base;
    if (column != cursor->column) {
        cursor->value = column_value(cursor, column);
        cursor->column = column;
    }
    value_return(context, &cursor->value);
    return vtab_code(cursor->table);
}

/* SQLite tells rows apart by this in an OR and in a RIGHT JOIN. A stored row does not move while it
 * is read, so its address serves. At a time, a key has one row, which is made anew on each visit.
 */
int cursor_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid)
{
    const struct cursor *cursor = (struct cursor *)base;
    *rowid = cursor->range.scan.timed ? (sqlite3_int64)hash_bytes(cursor->row.key, 0)
                                      : (sqlite3_int64)(uintptr_t)cursor->row.row.data;
    return SQLITE_OK;
}
