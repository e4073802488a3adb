/* SQLite's values are integers, doubles and text, and have lost their column's type. A result
 * column's *look* is the type that it most likely had.
 *
 * 1. A value that does not fit the look is given as it is: a look changes how a value is shown,
 *    never what it is.
 * 2. The caller is told a column's type only where every value is sure to fit. */
#include "query/sql/statement.h"

#include <math.h>
#include <stdlib.h>

#include "query/sql/right_join.h"
#include "row/moment.h"

enum { SUM_DIGITS = 38 };

struct result {
    dw_column look;
    struct room room;
};

struct running {
    struct statement statement;
    struct session session;
    struct statement_options options;
    sqlite3_stmt *prepared;
    bool started;
    struct result *results;
    struct arena arena;
};

/* ---- Values ---- */

static dw_value decimal_value(struct result *result, struct decimal decimal)
{
    struct bytes text = decimal_print(decimal, result->look.scale, &result->room);
    return (dw_value){.type = DW_DECIMAL, .text = (const char *)text.data, .size = text.size};
}

static dw_value integer_result(struct result *result, int64_t integer)
{
    if (result->look.type == DW_DECIMAL)
        return decimal_value(result, (struct decimal){integer, 0});
    bool truth = result->look.type == DW_BOOL && (integer == 0 || integer == 1);
    return (dw_value){.type = truth ? DW_BOOL : DW_INT, .integer = integer};
}

static dw_value real_result(struct running *self, size_t column, double real)
{
    struct result *result = &self->results[column];
    struct exact *exact = &self->session.exact;
    struct decimal decimal;
    bool is_float = self->statement.columns[column].type == DW_FLOAT;
    if (result->look.type == DW_DECIMAL ? exact_decimal(exact, real, &decimal)
                                        : !is_float && exact_wide(exact, real, &decimal))
        return decimal_value(result, decimal);
    if (isinf(real))
        err_set(exact->err, DW_USAGE, "SQL: the column '%s' has a number too large for a float",
                self->statement.names[column]);
    return (dw_value){.type = DW_FLOAT, .real = real};
}

static dw_value text_result(struct result *result, struct bytes text)
{
    dw_day day = result->look.type == DW_DATE ? day_of_text(text) : DW_DAY_NONE;
    if (day)
        return (dw_value){.type = DW_DATE, .integer = day};
    struct moment moment;
    if (result->look.type == DW_TIMESTAMP &&
        moment_scan(text, DW_DATES_YMD, &moment) == SPELLING_GOOD) {
        dw_value value = {.type = DW_TIMESTAMP, .integer = day_midnight(moment.day) + moment.clock};
        if (bytes_equal(value_text(&value, &result->room), text))
            return value;
    }
    return (dw_value){.type = DW_TEXT, .text = (const char *)text.data, .size = text.size};
}

static dw_value result_value(struct running *self, size_t column)
{
    dw_error *err = self->session.err;
    struct sql_value value =
        value_of_argument(sqlite3_column_value(self->prepared, (int)column), err);
    if (value.type == SQLITE_INTEGER)
        return integer_result(&self->results[column], value.integer);
    if (value.type == SQLITE_FLOAT)
        return real_result(self, column, value.real);
    if (value.type == SQLITE_TEXT && utf8_valid(value.text))
        return text_result(&self->results[column], value.text);
    if (value.type != SQLITE_NULL)
        err_set(err, DW_USAGE, "SQL: the column '%s' has bytes that are no text: put it in hex()",
                self->statement.names[column]);
    return (dw_value){.type = DW_NULL};
}

/* ---- Columns ---- */

static dw_column declared_type(sqlite3_stmt *prepared, size_t column)
{
    return vtab_declared_type(sqlite3_column_decltype(prepared, (int)column));
}

static void take_cut_down_types(struct running *self, sqlite3_stmt *cut_down, bool sure)
{
    for (size_t i = 0; i < self->statement.width; i++) {
        dw_column type = declared_type(cut_down, i);
        bool has_look =
            type.type == DW_DECIMAL || type.type == DW_DATE || type.type == DW_TIMESTAMP;
        if (self->results[i].look.type != DW_NULL || !has_look)
            continue;
        type.precision = type.type == DW_DECIMAL ? SUM_DIGITS : 0;
        self->results[i].look = type;
        if (sure && type.type == DW_DECIMAL)
            self->statement.columns[i] = type;
    }
}

static bool reads_a_view(const struct statement *statement)
{
    for (size_t i = 0; i < statement->read_count; i++)
        if (relation_is_view(statement->reads[i]))
            return true;
    return false;
}

/* The types of expressions: see text.h. If SQLite refuses the cut-down text, they stay unknown. */
static void guess_types(struct running *self, const char *sql)
{
    struct buf text = {.err = self->session.err};
    bool mixed = self->session.survey.unites;
    if ((text_cut_down(sql, &text, &mixed) || reads_a_view(&self->statement)) &&
        !failed(text.err)) {
        struct session trial;
        sqlite3_stmt *cut_down =
            session_open(&trial, self->session.txn, (struct session_rules){.cut_down = true})
                ? session_prepare(&trial, buf_string(&text))
                : NULL;
        if (cut_down)
            take_cut_down_types(self, cut_down, !mixed && !trial.mixed);
        sqlite3_finalize(cut_down);
        session_close(&trial);
        if (text.err->code == DW_USAGE)
            err_clear(text.err);
    }
    buf_free(&text);
}

static void find_types(struct running *self, const struct statement_options *options)
{
    bool all_known = true;
    for (size_t i = 0; i < self->statement.width; i++) {
        self->results[i].look = declared_type(self->prepared, i);
        all_known &= self->results[i].look.type != DW_NULL;
        if (!self->session.survey.unites)
            self->statement.columns[i] = self->results[i].look;
    }
    if (!all_known && self->session.txn->kv)
        guess_types(self, options->sql);
    for (size_t i = 0; i < self->statement.width && options->timestamps_as_text; i++) {
        if (self->results[i].look.type == DW_TIMESTAMP)
            self->results[i].look.type = DW_TEXT;
        if (self->statement.columns[i].type == DW_TIMESTAMP)
            self->statement.columns[i].type = DW_TEXT;
    }
}

static bool is_among(const char *name, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(names[i], name) == 0)
            return true;
    return false;
}

/* A JSON object cannot have two members `id`: the second is `id:1`, as in SQLite's subqueries. */
static void find_names(struct running *self, const char **names)
{
    struct buf name = {.err = self->session.err};
    for (size_t i = 0; i < self->statement.width && !failed(name.err); i++) {
        const char *given = sqlite3_column_name(self->prepared, (int)i);
        if (!given) {
            err_memory(name.err);
            break;
        }
        name.size = 0;
        buf_bytes(&name, bytes_text(given));
        for (size_t n = 1; is_among(buf_string(&name), names, i) && !failed(name.err); n++) {
            name.size = 0;
            buf_printf(&name, "%s:%zu", given, n);
        }
        names[i] = arena_string(&self->arena, buf_view(&name));
    }
    buf_free(&name);
}

static void describe(struct running *self, const struct statement_options *options)
{
    struct statement *statement = &self->statement;
    size_t width = statement->width = (size_t)sqlite3_column_count(self->prepared);
    statement->reads = BUF_ITEMS(&self->session.declared, const struct relation *const);
    statement->read_count = BUF_COUNT(&self->session.declared, const struct relation *);
    statement->names = (const char **)arena_alloc(&self->arena, width, sizeof *statement->names);
    statement->columns = arena_alloc(&self->arena, width, sizeof *statement->columns);
    statement->values = arena_alloc(&self->arena, width, sizeof *statement->values);
    self->results = arena_alloc(&self->arena, width, sizeof *self->results);
    if (!failed(self->session.err))
        find_names(self, statement->names);
    if (!failed(self->session.err))
        find_types(self, options);
}

/* ---- Parameters ---- */

static bool is_sound(const dw_value *value)
{
    struct decimal decimal;
    switch (value->type) {
    case DW_NULL:
    case DW_INT:
    case DW_BOOL:
        return true;
    case DW_FLOAT:
        return isfinite(value->real);
    case DW_DECIMAL:
        return decimal_parse(bytes_of(value->text, value->size), &decimal);
    case DW_TEXT:
        return utf8_valid(bytes_of(value->text, value->size));
    case DW_DATE:
        return value->integer >= DAY_FIRST && value->integer <= DW_DAY_OPEN;
    case DW_TIMESTAMP:
        return wall_in_range(value->integer);
    default:
        return false;
    }
}

static int bind_value(struct running *self, sqlite3_stmt *prepared, int index,
                      const dw_value *given)
{
    struct room room;
    struct exact *exact = &self->session.exact;
    if (given->type == DW_TEXT || given->type == DW_INT || given->type == DW_DECIMAL)
        exact_literal(exact, value_text(given, &room));
    struct sql_value value = value_for_sql(exact, given, &room);
    if (value.type == SQLITE_INTEGER)
        return sqlite3_bind_int64(prepared, index, value.integer);
    if (value.type == SQLITE_FLOAT)
        return sqlite3_bind_double(prepared, index, value.real);
    if (value.type == SQLITE_NULL)
        return SQLITE_OK;
    return sqlite3_bind_text64(prepared, index,
                               value.text.size ? (const char *)value.text.data : "",
                               value.text.size, SQLITE_TRANSIENT, SQLITE_UTF8);
}

static void bind_parameter(struct running *self, sqlite3_stmt *prepared, int index)
{
    const struct statement_options *options = &self->options;
    dw_error *err = self->session.err;
    const char *name = sqlite3_bind_parameter_name(prepared, index);
    if (!name || name[0] != ':') {
        err_set(err, DW_USAGE, "SQL: a parameter is written :name, not %s", name ? name : "?");
        return;
    }
    dw_value day = {.integer =
                        strcmp(name, ":day") == 0 ? session_day(&self->session) : DW_DAY_NONE};
    day.type = day.integer ? DW_DATE : DW_NULL;
    const dw_value *value = strcmp(name, ":day") == 0 ? &day : NULL;
    for (size_t i = 0; i < options->parameter_count; i++) {
        const dw_parameter *given = &options->parameters[i];
        if (!given->name || strcmp(given->name, name + 1) != 0)
            continue;
        if (value == &day)
            err_set(err, DW_USAGE,
                    "SQL: :day takes no value: it is the day that the query is as of");
        else if (value)
            err_set(err, DW_USAGE, "SQL: the parameter %s is given twice", name);
        value = &given->value;
    }
    if (!value)
        err_set(err, DW_USAGE, "SQL: the parameter %s is given no value", name);
    else if (!is_sound(value))
        err_set(err, DW_USAGE, "SQL: the parameter %s is no value of its type", name);
    else
        session_fail(&self->session, bind_value(self, prepared, index, value));
}

static void bind_parameters(void *context, sqlite3_stmt *prepared)
{
    struct running *self = context;
    for (int i = 1; i <= sqlite3_bind_parameter_count(prepared) && !failed(self->session.err); i++)
        bind_parameter(self, prepared, i);
}

/* ---- The statement's life ---- */

struct statement *statement_open(struct txn *txn, const struct statement_options *options)
{
    struct running *self = alloc(txn->err, 1, sizeof *self);
    if (!self)
        return NULL;
    self->arena.err = txn->err;
    self->options = *options;
    struct session_rules rules = {.as_of = options->as_of,
                                  .owner = options->table,
                                  .reads = options->reads,
                                  .refuse_mask = options->refuse_mask};
    if (session_open(&self->session, txn, rules))
        self->prepared = session_prepare(&self->session, options->sql);
    if (self->prepared) {
        session_ready(&self->session);
        describe(self, options);
    }
    bind_parameters(self, self->prepared);
    if (!failed(txn->err))
        return &self->statement;
    statement_close(&self->statement);
    return NULL;
}

struct statement *statement_open_view(struct txn *txn, const struct relation *view,
                                      const char *const *columns, size_t count, dw_day as_of)
{
    sqlite3_str *text = sqlite3_str_new(NULL);
    sqlite3_str_appendall(text, count ? "SELECT " : "SELECT *");
    for (size_t i = 0; i < count; i++)
        sqlite3_str_appendf(text, "%s\"%w\"", i ? ", " : "", columns[i]);
    sqlite3_str_appendf(text, " FROM \"%w\"", view->name);
    char *sql = sqlite3_str_finish(text);
    struct statement_options options = {.sql = sql, .as_of = as_of, .table = txn->kv ? NULL : view};
    struct statement *statement =
        sql || err_memory(txn->err) ? statement_open(txn, &options) : NULL;
    sqlite3_free(sql);
    return statement;
}

bool statement_next(struct statement *statement)
{
    struct running *self = (struct running *)statement;
    if (!self->started)
        right_joins_index(&self->session, &self->prepared, (struct binder){bind_parameters, self});
    self->started = true;
    int code = failed(self->session.err) ? SQLITE_DONE : sqlite3_step(self->prepared);
    if (code != SQLITE_ROW && code != SQLITE_DONE)
        session_fail(&self->session, code);
    for (size_t i = 0; code == SQLITE_ROW && i < statement->width; i++)
        statement->values[i] = result_value(self, i);
    return code == SQLITE_ROW && !failed(self->session.err);
}

void statement_close(struct statement *statement)
{
    struct running *self = (struct running *)statement;
    if (!self)
        return;
    sqlite3_finalize(self->prepared);
    session_close(&self->session);
    arena_free(&self->arena);
    free(self);
}
