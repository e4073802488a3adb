/* generate_series(start, stop [, step]): a table of whole numbers, in a column `value`. */
#include "query/sql/functions.h"

enum { VALUE, START, STOP, STEP, COLUMNS };

#define USAGE "generate_series(start, stop, step) takes whole numbers, and a step that is not 0"

struct series {
    sqlite3_vtab_cursor base;
    int64_t columns[COLUMNS];
    bool done;
};

static int series_connect(sqlite3 *db, void *context, int count, const char *const *arguments,
                          sqlite3_vtab **vtab, char **message)
{
    (void)context, (void)count, (void)arguments, (void)message;
    int code = sqlite3_declare_vtab(
        db, "CREATE TABLE x(value INTEGER, start HIDDEN, stop HIDDEN, step HIDDEN)");
    *vtab = code == SQLITE_OK ? sqlite3_malloc(sizeof **vtab) : NULL;
    if (*vtab)
        **vtab = (sqlite3_vtab){0};
    return code == SQLITE_OK && !*vtab ? SQLITE_NOMEM : code;
}

static int series_disconnect(sqlite3_vtab *vtab)
{
    sqlite3_free(vtab);
    return SQLITE_OK;
}

static int refuse(sqlite3_vtab *vtab)
{
    sqlite3_free(vtab->zErrMsg);
    vtab->zErrMsg = sqlite3_mprintf("%s", USAGE);
    return SQLITE_ERROR;
}

static int series_plan(sqlite3_vtab *vtab, sqlite3_index_info *info)
{
    for (int column = START; column <= STEP; column++) {
        int usable = -1;
        bool offered = false;
        for (int i = 0; i < info->nConstraint; i++) {
            const struct sqlite3_index_constraint *condition = &info->aConstraint[i];
            bool is_argument =
                condition->iColumn == column && condition->op == SQLITE_INDEX_CONSTRAINT_EQ;
            offered |= is_argument;
            usable = is_argument && condition->usable ? i : usable;
        }
        if (!offered && column != STEP)
            return refuse(vtab);
        if (offered && usable < 0)
            return SQLITE_CONSTRAINT;
        if (offered)
            info->aConstraintUsage[usable] = (struct sqlite3_index_constraint_usage){column, 1};
    }
    info->estimatedCost = 100;
    info->estimatedRows = 100;
    return SQLITE_OK;
}

static int series_open(sqlite3_vtab *vtab, sqlite3_vtab_cursor **base)
{
    (void)vtab;
    struct series *series = sqlite3_malloc(sizeof *series);
    if (!series)
        return SQLITE_NOMEM;
    *series = (struct series){0};
    *base = &series->base;
    return SQLITE_OK;
}

static int series_close(sqlite3_vtab_cursor *base)
{
    sqlite3_free(base);
    return SQLITE_OK;
}

static bool is_past_stop(const int64_t *columns)
{
    return columns[STEP] > 0 ? columns[VALUE] > columns[STOP] : columns[VALUE] < columns[STOP];
}

static int series_filter(sqlite3_vtab_cursor *base, int number, const char *plan, int count,
                         sqlite3_value **arguments)
{
    (void)number, (void)plan;
    struct series *series = (struct series *)base;
    series->columns[STEP] = 1;
    series->done = true;
    for (int i = 0; i < count; i++) {
        int type = sqlite3_value_numeric_type(arguments[i]);
        int64_t whole = series->columns[START + i] = sqlite3_value_int64(arguments[i]);
        if (type == SQLITE_NULL)
            return SQLITE_OK;
        if (type != SQLITE_INTEGER &&
            (type != SQLITE_FLOAT || sqlite3_value_double(arguments[i]) != (double)whole))
            return refuse(base->pVtab);
    }
    series->columns[VALUE] = series->columns[START];
    series->done = is_past_stop(series->columns);
    return series->columns[STEP] ? SQLITE_OK : refuse(base->pVtab);
}

static int series_next(sqlite3_vtab_cursor *base)
{
    struct series *series = (struct series *)base;
    int64_t *columns = series->columns;
    series->done = __builtin_add_overflow(columns[VALUE], columns[STEP], &columns[VALUE]) ||
                   is_past_stop(columns);
    return SQLITE_OK;
}

static int series_eof(sqlite3_vtab_cursor *base)
{
    return ((struct series *)base)->done;
}

static int series_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int column)
{
    sqlite3_result_int64(context, ((struct series *)base)->columns[column]);
    return SQLITE_OK;
}

static int series_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid)
{
    *rowid = ((struct series *)base)->columns[VALUE];
    return SQLITE_OK;
}

int series_register(struct session *session)
{
    static const sqlite3_module module = {.xConnect = series_connect,
                                          .xBestIndex = series_plan,
                                          .xDisconnect = series_disconnect,
                                          .xOpen = series_open,
                                          .xClose = series_close,
                                          .xFilter = series_filter,
                                          .xNext = series_next,
                                          .xEof = series_eof,
                                          .xColumn = series_column,
                                          .xRowid = series_rowid};
    return sqlite3_create_module(session->db, "generate_series", &module, NULL);
}
