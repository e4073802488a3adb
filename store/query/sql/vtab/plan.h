/* Pushdown: which conditions a table takes over from SQLite (plan.c), and which rows their values
 * then name (range.c).
 *
 * A range may hold too many rows, never too few: SQLite tests each condition again, under its own
 * rules of affinity and collation. Only these are left to the table: the as-of day, equality with
 * a leading int key, and a day's bounds that are constant text. */
#ifndef QUERY_SQL_VTAB_PLAN_H
#define QUERY_SQL_VTAB_PLAN_H

#include "query/sql/vtab/vtab.h"

/* A plan is a string with two characters for each argument: a subject and a test. */
enum subject {
    ON_AS_OF = '@',
    ON_DT = 'D', /* or a zipper's end_date, which is the same */
    ON_START = 'S',
    ON_JOIN = 'J', /* a column outside the key, whose index is the plan's number: see index.h */
    ON_KEY = 'a'   /* the first key column; the second is 'b' */
};

enum test {
    TEST_EQUAL = '=',
    TEST_IN = '{', /* all the values of an IN at once; a plan has at most one */
    TEST_AT_LEAST = '[',
    TEST_AT_MOST = ']',
    TEST_ABOVE = '>',
    TEST_BELOW = '<',
    TEST_UNEQUAL = '!',
    TEST_LIKE = '~'
};

enum { PLAN_ARGUMENTS_MAX = 48 };

/* The table's rows and partitions of those days. */
struct kv_total vtab_total(const struct vtab *table, struct days days);

/* Whether a scan goes straight to its keys. Else it seeks them in every partition. */
static inline bool vtab_seeks_once(const struct vtab *table, bool exact, bool as_of)
{
    return as_of || (exact && table->relation->source);
}

/* SQLite's xBestIndex. */
int plan_choose(sqlite3_vtab *vtab, sqlite3_index_info *info);

/* Leaves the days whose text can pass the test. */
void days_narrow(struct days *days, enum test test, const struct sql_value *value);

struct range {
    bool empty;
    struct scan_range scan; /* its keys point into this struct */
    struct days start;
    sqlite3_value *joined; /* the argument of ON_JOIN, or NULL */
    struct key from, through;
    size_t equal_columns; /* of the key, which `from` and `through` share */

    /* Under TEST_IN: the keys of each value, in order, of which `scan` has one at a time. */
    struct buf listed;
    size_t taken;
    struct arena arena;
};

void range_init(struct range *range, dw_error *err);
void range_free(struct range *range);

/* Failures go to the table's transaction. */
void range_of(struct vtab *table, const char *plan, size_t count, sqlite3_value **arguments,
              struct range *range);

/* Moves `range->scan` on to the next listed keys. False if there are none. */
bool range_next_listed(struct range *range);

#endif
