/* From the values of a plan's conditions to the rows that can meet them. A value arrives without
 * the affinity of its expression, so each bound here holds under every affinity. */
#include "query/sql/vtab/plan.h"

#include <math.h>
#include <stdlib.h>

#include "row/moment.h"
#include "row/types.h"

enum { DAY_TEXT_SIZE = DW_DAY_TEXT_BYTES - 1 };

/* ---- Days ---- */

/* The first day whose text, cut to `size` bytes, is above `text`; or not below it, if `or_equal`.
 */
static dw_day first_day_above(struct bytes text, size_t size, bool or_equal)
{
    dw_day named = size == DAY_TEXT_SIZE ? day_of_text(text) : DW_DAY_NONE;
    if (named)
        return or_equal ? named : named + 1;
    dw_day low = DAY_FIRST, high = DW_DAY_OPEN + 1;
    while (low < high) {
        dw_day middle = low + (high - low) / 2;
        int order = bytes_compare(bytes_of(DAY_TEXT(middle), size), text);
        if (order > 0 || (order == 0 && or_equal))
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static struct bytes like_prefix(struct bytes pattern)
{
    size_t size = 0;
    while (size < pattern.size && size < DAY_TEXT_SIZE &&
           (pattern.data[size] == '-' || (pattern.data[size] >= '0' && pattern.data[size] <= '9')))
        size++;
    return bytes_of(pattern.data, size);
}

void days_narrow(struct days *days, enum test test, const struct sql_value *value)
{
    if (value->type == SQLITE_NULL)
        days->through = DW_DAY_NONE;
    if (value->type != SQLITE_TEXT)
        return;
    struct bytes text = test == TEST_LIKE ? like_prefix(value->text) : value->text;
    size_t size = test == TEST_LIKE ? text.size : DAY_TEXT_SIZE;
    struct days left = EVERY_DAY;
    if (test == TEST_UNEQUAL) {
        left.through = day_of_text(text) == DW_DAY_OPEN ? DAY_LAST : DW_DAY_OPEN;
    } else {
        if (test != TEST_AT_MOST && test != TEST_BELOW)
            left.from = first_day_above(text, size, test != TEST_ABOVE);
        if (test != TEST_AT_LEAST && test != TEST_ABOVE)
            left.through = first_day_above(text, size, test == TEST_BELOW) - 1;
    }
    days->from = left.from > days->from ? left.from : days->from;
    days->through = left.through < days->through ? left.through : days->through;
}

/* ---- Keys ---- */

/* What a value says about a key column. */
enum bound {
    BOUND_FOUND,
    BOUND_UNEQUAL, /* no stored value equals it, and it is no bound for other tests */
    BOUND_UNKNOWN
};

/* Appends the column that the text spells. With `in_order`, the column must print as the text does,
 * but for zeros at its end, so that it sorts where the text does. */
static enum bound add_spelled(const struct vtab *table, const struct column *column,
                              struct json input, bool in_order, struct key *key)
{
    struct type type = column->type;
    type.zone = NULL;
    dw_error why;
    err_clear(&why);
    struct arena arena = {.err = &why};
    struct value_rules rules = {.zone = table->set->txn->schema->zone, .arena = &arena};
    struct cell cell;
    struct room room, value_room, text_room;
    input.span = 1;
    bool found = value_parse(&type, &input, &rules, &cell, &room, &why) && cell.state == CELL_VALUE;
    if (found && in_order) {
        dw_value value;
        value_of_cell(&type, &cell, &value, &value_room);
        found = bytes_start(value_text(&value, &text_room), input.text) &&
                (type.id == DW_TEXT || input.text.size >= DAY_TEXT_SIZE);
    }
    size_t size = key->size;
    if (found && !key_add(key, &type, &cell)) {
        found = false;
        key->size = size;
    }
    arena_free(&arena);
    if (why.code == DW_STORE)
        err_copy(table->set->txn->err, &why);
    return found ? BOUND_FOUND : BOUND_UNEQUAL;
}

static enum bound add_printed(const struct vtab *table, const struct column *column, dw_value value,
                              struct key *key)
{
    struct room room;
    struct json input = {.text = value_text(&value, &room), .type = JSON_STRING};
    return add_spelled(table, column, input, false, key);
}

static enum bound add_integer(const struct vtab *table, const struct column *column,
                              const struct sql_value *value, enum test test, struct key *key)
{
    dw_value whole = {.type = DW_INT, .integer = value->integer};
    if (value->type == SQLITE_FLOAT) {
        double below = floor(value->real);
        if (below < -0x1p63 || below >= 0x1p63 || (below != value->real && test == TEST_EQUAL))
            return BOUND_UNEQUAL;
        whole.integer = (int64_t)below;
    }
    if (column->type.id == DW_INT)
        return key_put_int(key, whole.integer) ? BOUND_FOUND : BOUND_UNEQUAL;
    return add_printed(table, column, whole, key);
}

/* A number column makes a number of text that looks like one. */
static struct sql_value as_number(const struct vtab *table, sqlite3_value *argument)
{
    dw_error *err = table->set->txn->err;
    struct sql_value value = value_of_argument(argument, err);
    if (value.type != SQLITE_TEXT)
        return value;
    sqlite3_value *copy = sqlite3_value_dup(argument);
    if (!copy)
        err_memory(err);
    else if (sqlite3_value_numeric_type(copy) != SQLITE_TEXT)
        value = value_of_argument(copy, err);
    sqlite3_value_free(copy);
    return value;
}

static enum bound add_number(const struct vtab *table, const struct column *column,
                             sqlite3_value *argument, enum test test, struct key *key)
{
    struct sql_value value = as_number(table, argument);
    if (value.type != SQLITE_INTEGER && value.type != SQLITE_FLOAT)
        return BOUND_UNEQUAL;
    if (column->type.id == DW_FLOAT) {
        double real = value.type == SQLITE_FLOAT ? value.real : (double)value.integer;
        dw_value stored = {.type = DW_FLOAT, .real = real};
        return real == 0 ? BOUND_UNKNOWN : add_printed(table, column, stored, key); /* two zeros */
    }
    if (column->type.id != DW_DECIMAL || value.type == SQLITE_INTEGER)
        return add_integer(table, column, &value, test, key);
    struct decimal decimal;
    struct room room;
    if (!exact_decimal(table->set->exact, value.real, &decimal))
        return BOUND_UNKNOWN;
    struct json input = {.text = decimal_print(decimal, 0, &room), .type = JSON_STRING};
    return add_spelled(table, column, input, false, key);
}

/* Against a column of numbers, the text '07' or '7.0' equals 7. So a number names one key only if
 * every key that passes for a number is a plain integer. That takes a look at the keys, once; in a
 * live table, only at those that are no integers, which sort last. */
static bool keys_are_plain(struct vtab *table)
{
    if (table->keys_checked)
        return table->keys_plain;
    const struct relation *relation = table->relation;
    const struct txn *txn = table->set->txn;
    struct key texts = {0};
    if (relation->kind == KIND_LIVE)
        add_printed(table, relation->key[0], (dw_value){.type = DW_TEXT, .text = ""}, &texts);
    struct scan *scan = scan_open(txn, relation);
    void *memory = alloc(txn->err, 1, decoded_size(relation));
    table->keys_checked = table->keys_plain = true;
    if (scan && memory)
        scan_start(scan,
                   &(struct scan_range){.from = key_view(&texts), .horizon = vtab_horizon(table)});
    for (struct row_ref row; table->keys_plain && !store_cancelled(txn->store, txn->err) &&
                             !failed(txn->err) && scan_next(scan, &row);) {
        struct decoded *view = decoded_of(memory, txn->schema, relation, &row, txn->err);
        dw_value value = {0};
        if (view)
            decoded_value(view, (size_t)(relation->key[0] - relation->columns), &value);
        struct room room;
        struct bytes text = value_text(&value, &room);
        int64_t integer;
        table->keys_plain =
            value.type != DW_BOOL && (!text_may_be_number(text) || text_is_integer(text, &integer));
    }
    scan_close(scan);
    free(memory);
    return table->keys_plain;
}

static enum bound add_column(struct vtab *table, size_t part, sqlite3_value *argument,
                             enum test test, struct key *key)
{
    const struct column *column = table->relation->key[part];
    dw_type type = column->type.id;
    if (type == DW_INT || type == DW_BOOL || type == DW_DECIMAL || type == DW_FLOAT)
        return add_number(table, column, argument, test, key);

    struct sql_value value = value_of_argument(argument, table->set->txn->err);
    bool equal = test == TEST_EQUAL;
    if (value.type == SQLITE_TEXT && (equal || type != DW_JSON)) {
        struct json input = {.text = value.text, .type = JSON_STRING};
        return add_spelled(table, column, input, !equal, key);
    }
    if (value.type != SQLITE_INTEGER && value.type != SQLITE_FLOAT)
        return BOUND_UNEQUAL;
    bool comparable = type == DW_JSON || (type == DW_TEXT && equal);
    if (part > 0 || !comparable || isinf(value.real) || !keys_are_plain(table))
        return BOUND_UNKNOWN;
    return add_integer(table, column, &value, test, key);
}

static void key_copy(struct key *to, const struct key *from)
{
    key_set(to, key_view(from));
    to->framing = from->framing;
}

/* The plan has the key's equalities in order, then its bounds. */
static void range_keys(struct vtab *table, const char *plan, sqlite3_value **arguments,
                       struct range *range)
{
    size_t equal = 0;
    bool has_upper = false;
    for (; *plan && !range->empty; plan += 2, arguments++) {
        size_t part = (size_t)(plan[0] - ON_KEY);
        if (plan[0] < ON_KEY || part != equal)
            continue;
        enum test test = plan[1] == TEST_IN ? TEST_EQUAL : (enum test)plan[1];
        struct key *key = test == TEST_AT_MOST ? &range->through : &range->from;
        enum bound bound = add_column(table, part, *arguments, test, key);
        has_upper |= test == TEST_AT_MOST && bound == BOUND_FOUND;
        range->empty = test == TEST_EQUAL && bound == BOUND_UNEQUAL;
        if (test == TEST_EQUAL && bound == BOUND_FOUND) {
            key_copy(&range->through, &range->from);
            equal++;
        }
    }
    /* A live table's key "3" sorts as 3, yet as text it is above every number. */
    if (table->relation->kind == KIND_LIVE && equal == 0 && !has_upper)
        key_clear(&range->from);
    range->equal_columns = equal;
    range->scan.exact = equal == table->relation->key_count;
    range->scan.from = key_view(&range->from);
    range->scan.through = key_view(&range->through);
}

/* The argument of `table(...)`: a day, or a time. */
static void take_as_of(const struct vtab *table, const struct sql_value *value,
                       struct scan_range *scan)
{
    const struct txn *txn = table->set->txn;
    struct moment moment;
    if (value->type != SQLITE_TEXT) {
        if (value->type != SQLITE_NULL)
            err_set(txn->err, DW_USAGE,
                    "%s(...) takes a day or a time in quotes, such as '2020-06-14'",
                    table->relation->name);
    } else if ((scan->as_of = day_of_text(value->text))) {
        return;
    } else if (moment_scan(value->text, DW_DATES_YMD, &moment) == SPELLING_GOOD && moment.timed) {
        int64_t wall = day_midnight(moment.day) + moment.clock;
        scan->timed = true;
        scan->at = moment.zoned ? wall - moment.offset : zone_instant(txn->schema->zone, wall);
        scan->as_of = day_of_wall(zone_wall(txn->schema->zone, scan->at));
    } else {
        err_set(txn->err, DW_USAGE,
                "%s('%.*s'): that is no day or time, such as '2020-06-14' or '2020-06-14 08:05:00'",
                table->relation->name, value->text.size < 40 ? (int)value->text.size : 40,
                (const char *)value->text.data);
    }
}

static void range_of_values(struct vtab *table, const char *plan, sqlite3_value **arguments,
                            struct range *range)
{
    struct days dt = EVERY_DAY;
    range->scan = (struct scan_range){.horizon = vtab_horizon(table)};
    range->start = EVERY_DAY;
    range->joined = NULL;
    range->empty = false;
    key_clear(&range->from);
    key_clear(&range->through);
    for (size_t i = 0; plan[2 * i]; i++) {
        struct sql_value value = value_of_argument(arguments[i], table->set->txn->err);
        enum subject subject = (enum subject)plan[2 * i];
        range->empty |= value.type == SQLITE_NULL;
        if (subject == ON_AS_OF)
            take_as_of(table, &value, &range->scan);
        else if (subject == ON_JOIN)
            range->joined = arguments[i];
        else if (subject == ON_DT || subject == ON_START)
            days_narrow(subject == ON_DT ? &dt : &range->start, (enum test)plan[2 * i + 1], &value);
    }
    range->empty |= dt.from > dt.through || range->start.from > range->start.through;
    range->scan.dt_from = dt.from;
    range->scan.dt_through = dt.through;
    range_keys(table, plan, arguments, range);
}

/* ---- The values of an IN ---- */

struct listed_keys {
    struct bytes from, through;
};

static struct bytes kept(struct range *range, struct bytes key)
{
    const char *copy = arena_string(&range->arena, key);
    return bytes_of(copy, copy ? key.size : 0);
}

static int by_first_key(const void *left, const void *right)
{
    const struct listed_keys *a = left, *b = right;
    return bytes_compare(a->from, b->from);
}

bool range_next_listed(struct range *range)
{
    const struct listed_keys *listed = BUF_ITEMS(&range->listed, struct listed_keys);
    size_t count = BUF_COUNT(&range->listed, struct listed_keys);
    /* 7 and '7' name one key. */
    while (range->taken && range->taken < count &&
           by_first_key(&listed[range->taken - 1], &listed[range->taken]) == 0)
        range->taken++;
    if (range->taken == count)
        return false;
    range->scan.from = listed[range->taken].from;
    range->scan.through = listed[range->taken++].through;
    return true;
}

/* Works out the range with each value of the IN in the place of `arguments[at]`. */
static void range_of_list(struct vtab *table, const char *plan, sqlite3_value **arguments,
                          size_t at, struct range *range)
{
    sqlite3_value *list = arguments[at];
    struct scan_range scan = {0};
    int code = sqlite3_vtab_in_first(list, &arguments[at]);
    for (; code == SQLITE_OK; code = sqlite3_vtab_in_next(list, &arguments[at])) {
        range_of_values(table, plan, arguments, range);
        if (range->empty)
            continue;
        if (range->equal_columns <= (size_t)(plan[2 * at] - ON_KEY)) {
            range->listed.size = 0; /* the value names no key, so its range holds all the others */
            return;
        }
        scan = range->scan;
        struct listed_keys keys = {kept(range, scan.from), kept(range, scan.through)};
        buf_add(&range->listed, &keys, sizeof keys);
    }
    if (code != SQLITE_DONE)
        err_store(table->set->txn->err, code == SQLITE_NOMEM ? DW_CAUSE_MEMORY : DW_CAUSE_IO,
                  "cannot read the values of an IN: %s", sqlite3_errstr(code));
    if (range->listed.size)
        qsort(range->listed.data, BUF_COUNT(&range->listed, struct listed_keys),
              sizeof(struct listed_keys), by_first_key);
    range->scan = scan;
    range->empty = !range_next_listed(range);
}

void range_of(struct vtab *table, const char *plan, size_t count, sqlite3_value **arguments,
              struct range *range)
{
    range->listed.size = range->taken = 0;
    const char *in = strchr(plan, TEST_IN);
    if (!in) {
        range_of_values(table, plan, arguments, range);
        return;
    }
    sqlite3_value *values[PLAN_ARGUMENTS_MAX];
    for (size_t i = 0; i < count; i++)
        values[i] = arguments[i];
    arena_free(&range->arena);
    range_of_list(table, plan, values, (size_t)(in - plan) / 2, range);
}

void range_init(struct range *range, dw_error *err)
{
    range->listed = (struct buf){.err = err};
    range->arena = (struct arena){.err = err};
}

void range_free(struct range *range)
{
    buf_free(&range->listed);
    arena_free(&range->arena);
}
