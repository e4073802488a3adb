#include "query/sql/vtab/plan.h"

#include <math.h>
#include <strings.h>

/* Costs are in rows scanned. */
enum { PROBE_COST = 8, JOIN_COST = 30, JOIN_ROWS = 10 };

struct planner {
    struct vtab *table;
    sqlite3_index_info *info;
    char plan[2 * PLAN_ARGUMENTS_MAX + 1];
    size_t arguments;
    bool as_of, listed;
    bool exact;
    double key_share; /* of the rows, that the conditions on the key leave */
    struct days days; /* left by constants */
    double day_share; /* of those, left by other conditions on dt */
};

static enum test test_of(unsigned char op)
{
    switch (op) {
    case SQLITE_INDEX_CONSTRAINT_EQ:
        return TEST_EQUAL;
    case SQLITE_INDEX_CONSTRAINT_GE:
        return TEST_AT_LEAST;
    case SQLITE_INDEX_CONSTRAINT_LE:
        return TEST_AT_MOST;
    case SQLITE_INDEX_CONSTRAINT_GT:
        return TEST_ABOVE;
    case SQLITE_INDEX_CONSTRAINT_LT:
        return TEST_BELOW;
    case SQLITE_INDEX_CONSTRAINT_NE:
        return TEST_UNEQUAL;
    case SQLITE_INDEX_CONSTRAINT_LIKE:
        return TEST_LIKE;
    default:
        return 0;
    }
}

static sqlite3_value *constant_of(const struct planner *planner, int index)
{
    sqlite3_value *value = NULL;
    return sqlite3_vtab_rhs_value(planner->info, index, &value) == SQLITE_OK ? value : NULL;
}

/* SQLite offers an IN as an `=`. It says which are INs only among the first 32 conditions, and not
 * for the columns of `(a, b) IN`. */
static bool may_be_in(const struct planner *planner, int index)
{
    bool untold = index >= 32 || planner->table->set->row_in;
    return sqlite3_vtab_in(planner->info, index, -1) ||
           (untold && planner->info->aConstraint[index].op == SQLITE_INDEX_CONSTRAINT_EQ &&
            !constant_of(planner, index));
}

/* The shown column that a condition is on. */
static size_t column_of(const struct planner *planner, int index)
{
    return shown_of_declared(planner->info->aConstraint[index].iColumn);
}

/* The test of a condition on a shown column that can be taken, or 0. Keys are in the order of their
 * bytes, so another collation is of no use; and SQLite turns `a = x COLLATE NOCASE OR a = y COLLATE
 * NOCASE` into an IN that it calls BINARY. */
static enum test usable_test(const struct planner *planner, int index)
{
    const struct sqlite3_index_constraint *condition = &planner->info->aConstraint[index];
    enum test test = test_of(condition->op);
    if (!test || !condition->usable || condition->iColumn <= AS_OF_COLUMN ||
        planner->info->aConstraintUsage[index].argvIndex ||
        planner->arguments == PLAN_ARGUMENTS_MAX ||
        (planner->table->set->collates && may_be_in(planner, index)))
        return 0;
    return strcasecmp(sqlite3_vtab_collation(planner->info, index), "BINARY") == 0 ? test : 0;
}

static void take(struct planner *planner, int index, size_t subject, enum test test)
{
    planner->plan[2 * planner->arguments] = (char)subject;
    planner->plan[2 * planner->arguments + 1] = (char)test;
    planner->info->aConstraintUsage[index].argvIndex = (int)++planner->arguments;
}

/* SQLite runs an IN as one `=` for each value, under the column's affinity alone. That would lose
 * the texts '07' and "7", which equal the 7 of a query's column of numbers. */
static bool loses_affinity(const struct planner *planner, const struct column *column, int index)
{
    return (column->type.id == DW_TEXT || column->type.id == DW_JSON) && may_be_in(planner, index);
}

/* Takes the first condition on a column with either test, and returns its index, or -1. An IN whose
 * values the table takes all at once is tested again by SQLite as it was written. */
static int take_key(struct planner *planner, size_t part, enum test test, enum test or_test)
{
    const struct relation *relation = planner->table->relation;
    const struct column *column = relation->key[part];
    for (int i = 0; i < planner->info->nConstraint; i++) {
        enum test found = usable_test(planner, i);
        if ((found != test && found != or_test) ||
            column_of(planner, i) != (size_t)(column - relation->columns))
            continue;
        if (!loses_affinity(planner, column, i)) {
            take(planner, i, ON_KEY + part, test);
            return i;
        }
        if (!planner->listed && sqlite3_vtab_in(planner->info, i, 1)) {
            planner->listed = true;
            take(planner, i, ON_KEY + part, TEST_IN);
            return i;
        }
    }
    return -1;
}

/* Equalities on the first key columns, then bounds on the next. */
static void plan_key(struct planner *planner, double rows)
{
    const struct relation *relation = planner->table->relation;
    for (size_t part = 0; part < relation->key_count; part++) {
        int equal = take_key(planner, part, TEST_EQUAL, TEST_EQUAL);
        if (equal < 0) {
            if (take_key(planner, part, TEST_AT_LEAST, TEST_ABOVE) >= 0)
                planner->key_share /= 8;
            if (take_key(planner, part, TEST_AT_MOST, TEST_BELOW) >= 0)
                planner->key_share /= 8;
            return;
        }
        if (part == 0 && relation->key[0]->type.id == DW_INT)
            planner->info->aConstraintUsage[equal].omit = 1;
        planner->key_share = fmin(planner->key_share, 10 / rows) / 2;
    }
    planner->exact = relation->key_count > 0;
}

/* False if the statement gives the table a day that this plan cannot have: it comes from a table
 * that SQLite has not joined yet, or SQLite keeps it back, as 3.40 does after RIGHT JOIN. */
static bool plan_as_of(struct planner *planner)
{
    bool offered = false;
    for (int i = 0; i < planner->info->nConstraint; i++) {
        const struct sqlite3_index_constraint *condition = &planner->info->aConstraint[i];
        if (condition->iColumn != AS_OF_COLUMN || condition->op != SQLITE_INDEX_CONSTRAINT_EQ)
            continue;
        offered = true;
        if (condition->usable) {
            take(planner, i, ON_AS_OF, TEST_EQUAL);
            planner->info->aConstraintUsage[i].omit = 1;
            planner->as_of = true;
            return true;
        }
    }
    bool used = planner->info->colUsed >> AS_OF_COLUMN & 1;
    if (used && !offered)
        planner->table->set->day_withheld = planner->table->relation;
    return !used && !offered;
}

/* SQLite builds no automatic index on a virtual table, and would scan it for every outer row. */
static bool plan_join(struct planner *planner)
{
    const struct relation *relation = planner->table->relation;
    for (int i = 0; i < planner->info->nConstraint; i++) {
        size_t column = column_of(planner, i);
        if (usable_test(planner, i) == TEST_EQUAL && column < relation->column_count &&
            !constant_of(planner, i) && !sqlite3_vtab_in(planner->info, i, -1) &&
            !loses_affinity(planner, &relation->columns[column], i)) {
            take(planner, i, ON_JOIN, TEST_EQUAL);
            planner->info->idxNum = (int)column;
            return true;
        }
    }
    return false;
}

/* A join's index is of one range of partitions. The bounds of `day BETWEEN start_date AND end_date`
 * would make that another range for each day. */
static void plan_days(struct planner *planner, bool joined)
{
    const struct relation *relation = planner->table->relation;
    for (int i = 0; i < planner->info->nConstraint; i++) {
        enum test test = usable_test(planner, i);
        if (!test)
            continue;
        enum shown shown = shown_role(relation, column_of(planner, i));
        sqlite3_value *constant = constant_of(planner, i);
        if ((shown != SHOWN_DT && shown != SHOWN_END && shown != SHOWN_START) ||
            (joined && !constant && test != TEST_EQUAL && relation_is_versioned(relation)))
            continue;
        take(planner, i, shown == SHOWN_START ? ON_START : ON_DT, test);
        planner->info->aConstraintUsage[i].omit = constant &&
                                                  sqlite3_value_type(constant) == SQLITE_TEXT &&
                                                  test != TEST_UNEQUAL && test != TEST_LIKE;
        if (shown != SHOWN_START && constant) {
            struct sql_value value = value_of_argument(constant, planner->table->set->txn->err);
            days_narrow(&planner->days, test, &value);
        } else if (shown != SHOWN_START && test == TEST_EQUAL) {
            size_t partitions = BUF_COUNT(&planner->table->partitions, struct kv_day);
            planner->day_share = 1 / (double)(partitions + 1);
        }
    }
}

struct kv_total vtab_total(const struct vtab *table, struct days days)
{
    struct kv_total total = {0};
    const struct kv_day *partitions = BUF_ITEMS(&table->partitions, struct kv_day);
    for (size_t i = 0; i < BUF_COUNT(&table->partitions, struct kv_day); i++) {
        if (partitions[i].day >= days.from && partitions[i].day <= days.through) {
            total.rows += partitions[i].rows;
            total.partitions++;
        }
    }
    return total;
}

static void estimate(const struct planner *planner, bool joined)
{
    struct kv_total total = vtab_total(planner->table, planner->days);
    double rows = ((double)total.rows + 1) * planner->day_share;
    size_t partitions = BUF_COUNT(&planner->table->partitions, struct kv_day);
    if (planner->as_of && relation_is_daily(planner->table->relation))
        rows /= (double)partitions + 1;
    double seeks = vtab_seeks_once(planner->table, planner->exact, planner->as_of)
                       ? 1
                       : fmax(1, (double)total.partitions * planner->day_share);
    double cost = PROBE_COST * seeks + rows * planner->key_share;
    if (planner->exact) {
        cost = PROBE_COST * seeks;
        rows = 1;
    } else if (joined) {
        cost = fmin(JOIN_COST + rows / 100, cost * 0.9);
        rows = fmin(JOIN_ROWS, rows);
    } else {
        rows *= planner->key_share;
    }
    planner->info->estimatedCost = cost;
    planner->info->estimatedRows = (sqlite3_int64)rows + (rows < 1);
}

/* Notes the decimals that running this plan would have to keep exact. */
static void note_scales(const struct planner *planner)
{
    struct vtab *table = planner->table;
    for (size_t i = 0; i < table->relation->column_count; i++) {
        const struct type *type = &table->relation->columns[i].type;
        bool used = planner->info->colUsed >> (i < 62 ? i + 1 : 63) & 1;
        if (used && (type->id == DW_DECIMAL || type->id == DW_JSON))
            exact_expect(table->set->exact, type->scale);
    }
}

int plan_choose(sqlite3_vtab *vtab, sqlite3_index_info *info)
{
    struct planner planner = {.table = (struct vtab *)vtab,
                              .info = info,
                              .key_share = 1,
                              .days = EVERY_DAY,
                              .day_share = 1};
    if (!plan_as_of(&planner))
        return SQLITE_CONSTRAINT;
    plan_key(&planner, (double)vtab_total(planner.table, EVERY_DAY).rows + 1);
    bool joined = planner.key_share == 1 && plan_join(&planner);
    plan_days(&planner, joined);
    estimate(&planner, joined);
    note_scales(&planner);
    info->idxStr = sqlite3_mprintf("%s", planner.plan);
    info->needToFreeIdxStr = 1;
    return info->idxStr ? vtab_code(planner.table) : SQLITE_NOMEM;
}
