/* Relations as SQLite's virtual tables, over one transaction. This folder knows nothing of the
 * statement that reads them, but for what `struct vtab_set` is told.
 *
 * 1. The transaction is not written to while a cursor is open, so stored rows do not move.
 * 2. A callback that fails puts the cause in the transaction's error, and gives SQLite a bare code.
 */
#ifndef QUERY_SQL_VTAB_VTAB_H
#define QUERY_SQL_VTAB_VTAB_H

#include "catalog/state.h"
#include "query/scan.h"
#include "query/sql/value.h"

/* Days from `from` through `through`; none if `from` is the later. */
struct days {
    dw_day from, through;
};

#define EVERY_DAY ((struct days){1, DW_DAY_OPEN})

/* The virtual tables of one connection, and what they share. */
struct vtab_set {
    const struct txn *txn;
    struct exact *exact;
    /* Set before planning, for what SQLite misreports to a table: see query/sql/text.h. */
    bool collates, row_in;
    dw_day horizon; /* the day that the statement is as of, or DW_DAY_NONE */
    /* When a SQL table's day is run: that table, which sees only its earlier days, and where to
     * list what is read (table/reads.h). No notices are given then. */
    const struct relation *loading;
    struct buf *reads;

    struct vtab *tables;
    uint64_t keyed_rows;                 /* in their indexes by key */
    const struct relation *day_withheld; /* a table that SQLite planned without its day */
};

/* A table's first column is hidden, and takes the argument of `table('date')`. It is first so that
 * it has a bit of its own in `colUsed`. The shown columns follow. */
enum { AS_OF_COLUMN = 0 };

static inline size_t shown_of_declared(int column)
{
    return (size_t)column - 1;
}

struct vtab {
    sqlite3_vtab base;
    struct vtab *next;
    struct vtab_set *set;
    const struct relation *relation;
    struct buf partitions; /* struct kv_day */
    struct state state;    /* once it has been read */
    dw_day checked_as_of;
    bool checked_horizon;
    bool warned, warned_early, asked_before_history;
    bool keys_checked, keys_plain; /* see range.c */
    struct row_index *indexes;
};

static inline dw_day vtab_horizon(const struct vtab *table)
{
    return table->set->horizon - (table->relation == table->set->loading);
}

static inline int vtab_code(const struct vtab *table)
{
    return failed(table->set->txn->err) ? SQLITE_ERROR : SQLITE_OK;
}

/* Both return SQLite's code. A live table is declared in the schema `live`, which must exist. */
int vtabs_register(struct vtab_set *set, sqlite3 *db);
int vtab_declare(struct vtab_set *set, sqlite3 *db, const struct relation *relation);

/* The type that sqlite3_column_decltype names; all zero for NULL, or if it is not a column's. */
dw_column vtab_declared_type(const char *declared);

#endif
