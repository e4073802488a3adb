#include "query/sql/session.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/day.h"
#include "catalog/state.h"
#include "query/sql/declare.h"
#include "query/sql/functions.h"
#include "query/sql/join_text.h"
#include "query/sql/mistake.h"

enum { STEPS_BETWEEN_CANCEL_CHECKS = 1000 };

void session_fail(struct session *session, int code)
{
    if (code == SQLITE_NOMEM)
        err_memory(session->err);
    else if (code == SQLITE_FULL || code == SQLITE_IOERR || code == SQLITE_CANTOPEN)
        err_store(
            session->err, DW_CAUSE_IO,
            "cannot write the query's temporary file in $SQLITE_TMPDIR, $TMPDIR or /var/tmp: %s",
            sqlite3_errstr(code));
    else if (code != SQLITE_OK)
        err_set(session->err, DW_USAGE, "SQL: %s", sqlite3_errmsg(session->db));
}

dw_day session_day(struct session *session)
{
    if (session->rules.as_of || !session->txn->kv)
        return session->rules.as_of ? session->rules.as_of : DAY_1970;
    const struct relation *last = NULL;
    dw_day day = DW_DAY_NONE, furthest = DW_DAY_NONE;
    SCHEMA_EACH (table, session->txn->schema) {
        if (!relation_is_loaded(table))
            continue;
        dw_day loaded = state_get(session->txn, table).loaded_through;
        furthest = loaded > furthest ? loaded : furthest;
        if (!last || loaded < day) {
            last = table;
            day = loaded;
        }
    }
    if (day < furthest && !session->day_told && !session->rules.cut_down)
        store_notice(session->txn->store, ":day is %s, since %s is not loaded through %s",
                     day ? DAY_TEXT(day) : "NULL", last->name, DAY_TEXT(furthest));
    session->day_told = true;
    return day;
}

/* ---- What a SQL table may not use ---- */

bool session_must_repeat(const struct session *session)
{
    return session->rules.owner && relation_is_daily(session->rules.owner);
}

bool session_fail_unrepeatable(struct session *session, const char *what)
{
    return err_set(session->err, DW_USAGE,
                   "a SQL table may not use %s: a day must come out the same when it is run again",
                   what);
}

static bool is_unrepeatable(const char *function)
{
    static const char *const names[] = {"random",        "randomblob",        "current_date",
                                        "current_time",  "current_timestamp", "changes",
                                        "total_changes", "last_insert_rowid"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcasecmp(function, names[i]) == 0)
            return true;
    return false;
}

/* Whether a date function reads the clock depends on its arguments' values. SQLite asks its VFS for
 * the time, so a SQL table's connection has a VFS of its own, which is the usual one without a
 * clock.
 */
struct clock_guard {
    sqlite3_vfs vfs;
    struct session *session;
    char name[32];
};

static int refuse_clock(sqlite3_vfs *vfs, sqlite3_int64 *now)
{
    *now = 0;
    session_fail_unrepeatable(((struct clock_guard *)vfs)->session, "the clock, only :day");
    return SQLITE_ERROR;
}

static int guard_clock(struct session *session)
{
    const sqlite3_vfs *usual = sqlite3_vfs_find(NULL);
    struct clock_guard *guard = usual ? alloc(session->err, 1, sizeof *guard) : NULL;
    if (!guard)
        return SQLITE_NOMEM;
    *guard = (struct clock_guard){.vfs = *usual, .session = session};
    snprintf(guard->name, sizeof guard->name, "dw-%p", (void *)guard);
    guard->vfs.zName = guard->name;
    guard->vfs.xCurrentTimeInt64 = refuse_clock;
    session->clock = guard;
    return sqlite3_vfs_register(&guard->vfs, 0);
}

/* ---- The connection ---- */

/* A row's rowid is its address in memory, which is for SQLite alone. */
static bool is_rowid(const struct session *session, const char *name, const char *column)
{
    if (strcmp(column, "ROWID") != 0)
        return false;
    for (const struct vtab *table = session->vtabs.tables; table; table = table->next)
        if (strcmp(sql_name(table->relation), name) == 0)
            return !relation_column(table->relation, column);
    return false;
}

static bool may_call(struct session *session, const char *function)
{
    if (session->rules.refuse_mask && strcasecmp(function, "mask") == 0)
        return err_set(session->err, DW_USAGE,
                       "SQL: mask() is refused here, since it would let guesses be tested");
    if (!is_unrepeatable(function))
        return true;
    session->unrepeatable = true;
    return !session_must_repeat(session) || session_fail_unrepeatable(session, function);
}

static int authorize(void *context, int action, const char *first, const char *second,
                     const char *database, const char *view)
{
    (void)database, (void)view;
    struct session *session = context;
    if (session->declaring)
        return SQLITE_OK;
    if (action == SQLITE_READ && is_rowid(session, first, second)) {
        err_set(session->err, DW_USAGE, "SQL: %s has no rowid: use its key, or row_number()",
                first);
        return SQLITE_DENY;
    }
    if (action == SQLITE_FUNCTION && !may_call(session, second))
        return SQLITE_DENY;
    /* SQLite asks this when it sets up json_each. A real one is refused as no read. */
    if (action == SQLITE_UPDATE && strcmp(first, "sqlite_master") == 0)
        return SQLITE_OK;
    bool reads = action == SQLITE_SELECT || action == SQLITE_READ || action == SQLITE_FUNCTION ||
                 action == SQLITE_RECURSIVE;
    return reads ? SQLITE_OK : SQLITE_DENY;
}

static int is_cancelled(void *context)
{
    const struct session *session = context;
    return failed(session->err) ||
           (session->txn->store && store_cancelled(session->txn->store, session->err));
}

static int connect_empty(struct session *session)
{
    /* With DQS_DML, a misspelt "column" would silently be a string. */
    static const int switched_off[] = {SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION,
                                       SQLITE_DBCONFIG_ENABLE_FTS3_TOKENIZER,
                                       SQLITE_DBCONFIG_DQS_DML};
    const char *modules_kept[] = {"json_each", "json_tree", NULL};
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX;
    int code = session_must_repeat(session) ? guard_clock(session) : SQLITE_OK;
    if (code == SQLITE_OK)
        code = sqlite3_open_v2(":memory:", &session->db, flags,
                               session->clock ? session->clock->name : NULL);
    for (size_t i = 0; i < COUNT_OF(switched_off) && code == SQLITE_OK; i++)
        code = sqlite3_db_config(session->db, switched_off[i], 0, NULL);
    if (code == SQLITE_OK)
        code = sqlite3_drop_modules(session->db, modules_kept);
    if (code == SQLITE_OK)
        code = vtabs_register(&session->vtabs, session->db);
    if (code == SQLITE_OK)
        code = functions_register(session);
    /* A sort goes to an unlinked file in runs that fit the processor's cache, which is quicker than
     * one run in memory, and a second thread sorts them while the statement reads on. */
    if (code == SQLITE_OK)
        code = sqlite3_exec(
            session->db, "ATTACH ':memory:' AS live; PRAGMA cache_size = -2048; PRAGMA threads = 1",
            NULL, NULL, NULL);
    return code;
}

bool session_open(struct session *session, struct txn *txn, struct session_rules rules)
{
    *session = (struct session){.rules = rules,
                                .declared.err = txn->err,
                                .unfinished.err = txn->err,
                                .views.err = txn->err,
                                .txn = txn,
                                .err = txn->err,
                                .exact.err = txn->err,
                                .survey.literals.err = txn->err,
                                .vtabs = {.txn = txn,
                                          .exact = &session->exact,
                                          .horizon = rules.as_of,
                                          .loading = rules.reads ? rules.owner : NULL,
                                          .reads = rules.reads}};
    int code = connect_empty(session);
    if (code == SQLITE_OK)
        code = sqlite3_set_authorizer(session->db, authorize, session);
    session_fail(session, code);
    if (failed(session->err))
        return false;
    sqlite3_progress_handler(session->db, STEPS_BETWEEN_CANCEL_CHECKS, is_cancelled, session);
    declare_yield_names(session);
    return !failed(session->err);
}

void session_close(struct session *session)
{
    exact_free(&session->exact);
    sqlite3_finalize(session->any_date);
    sqlite3_close(session->db);
    buf_free(&session->survey.literals);
    buf_free(&session->declared);
    buf_free(&session->unfinished);
    for (size_t i = 0; i < BUF_COUNT(&session->views, struct view_text); i++) {
        sqlite3_free(BUF_ITEMS(&session->views, struct view_text)[i].columns);
        sqlite3_free(BUF_ITEMS(&session->views, struct view_text)[i].body);
    }
    buf_free(&session->views);
    if (session->clock)
        sqlite3_vfs_unregister(&session->clock->vfs);
    free(session->clock);
}

/* Tries again with each table after RIGHT JOIN in a subquery. NULL if that does not help. */
static sqlite3_stmt *prepare_wrapped(struct session *session, const char *sql)
{
    struct buf text = {.err = session->err};
    sqlite3_stmt *prepared = NULL;
    const char *tail = NULL;
    if (join_wrap_tables(sql, &text) &&
        sqlite3_prepare_v2(session->db, buf_string(&text), -1, &prepared, &tail) == SQLITE_OK)
        mistake_check(session, buf_string(&text), prepared, tail);
    buf_free(&text);
    return prepared;
}

sqlite3_stmt *session_prepare(struct session *session, const char *sql)
{
    text_survey(sql, &session->survey);
    session->vtabs.collates = session->survey.collates;
    session->vtabs.row_in = session->survey.row_in;
    if (session->survey.local_time && session_must_repeat(session))
        session_fail_unrepeatable(session, "'localtime' or 'utc'");

    sqlite3_stmt *prepared = NULL;
    const char *tail = NULL;
    int code;
    do
        code = sqlite3_prepare_v2(session->db, sql, -1, &prepared, &tail);
    while (code != SQLITE_OK && !failed(session->err) && declare_missing(session));
    if (code == SQLITE_OK && !failed(session->err)) {
        mistake_check(session, sql, prepared, tail);
    } else {
        bool withheld = !failed(session->err) && mistake_day_withheld(session);
        mistake_explain(session, sql, code);
        if (withheld && session->err->code == DW_USAGE) {
            dw_error mistake = *session->err;
            err_clear(session->err);
            if (!(prepared = prepare_wrapped(session, sql)))
                err_copy(session->err, &mistake);
        }
    }
    if (!failed(session->err))
        return prepared;
    sqlite3_finalize(prepared);
    return NULL;
}

void session_ready(struct session *session)
{
    session_fail(session,
                 sqlite3_prepare_v2(session->db, "SELECT ?", -1, &session->exact.reader, NULL));
    struct unpack literals = unpack_of(buf_view(&session->survey.literals));
    while (literals.left && !failed(session->err))
        exact_literal(&session->exact, take_counted(&literals));
}
