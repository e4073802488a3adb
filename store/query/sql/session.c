#include "query/sql/session.h"

#include <strings.h>

#include "query/sql/functions.h"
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

/* ---- Tables, declared when SQLite misses them ---- */

static const char *short_name(const struct relation *relation)
{
    const char *dot = strchr(relation->name, '.');
    return dot ? dot + 1 : relation->name;
}

/* SQL ignores case, and no two relations differ in case alone. */
static const struct relation *find_relation(const struct session *session, const char *name)
{
    if (strncasecmp(name, "main.", strlen("main.")) == 0)
        name += strlen("main.");
    SCHEMA_EACH (relation, session->txn->schema)
        if (strcasecmp(relation->name, name) == 0)
            return relation;
    return NULL;
}

/* False if there is nothing to declare, or that fails. */
static bool declare(struct session *session, const struct relation *relation)
{
    if (!relation || vtab_find(&session->vtabs, relation))
        return false;
    session->declaring = true;
    session_fail(session, vtab_declare(&session->vtabs, session->db, relation));
    session->declaring = false;
    return !failed(session->err);
}

static bool declare_missing(struct session *session)
{
    const char *name = mistake_missing_table(session);
    const struct relation *relation = name ? find_relation(session, name) : NULL;
    /* SQLite would take `live.x` for a bare `x` too, and never miss that. */
    if (relation && relation->kind == KIND_LIVE)
        declare(session, find_relation(session, short_name(relation)));
    return declare(session, relation);
}

/* Nor would it miss a table that is named like one of its own. */
static void declare_namesakes(struct session *session)
{
    SCHEMA_EACH (relation, session->txn->schema)
        if (sqlite3_strlike("json!_%", short_name(relation), '!') == 0 ||
            sqlite3_strlike("pragma!_%", short_name(relation), '!') == 0)
            declare(session, relation);
}

/* ---- The connection ---- */

/* A row's rowid is its address in memory, which is for SQLite alone. */
static bool is_rowid(const struct session *session, const char *name, const char *column)
{
    if (strcmp(column, "ROWID") != 0)
        return false;
    for (const struct vtab *table = session->vtabs.tables; table; table = table->next)
        if (strcmp(short_name(table->relation), name) == 0)
            return !relation_column(table->relation, column);
    return false;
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
    return store_cancelled(session->txn->store, session->err);
}

static int connect_empty(struct session *session)
{
    /* With DQS_DML, a misspelt "column" would silently be a string. */
    static const int switched_off[] = {SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION,
                                       SQLITE_DBCONFIG_ENABLE_FTS3_TOKENIZER,
                                       SQLITE_DBCONFIG_DQS_DML};
    const char *modules_kept[] = {"json_each", "json_tree", NULL};
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX;
    int code = sqlite3_open_v2(":memory:", &session->db, flags, NULL);
    for (size_t i = 0; i < COUNT_OF(switched_off) && code == SQLITE_OK; i++)
        code = sqlite3_db_config(session->db, switched_off[i], 0, NULL);
    if (code == SQLITE_OK)
        code = sqlite3_drop_modules(session->db, modules_kept);
    if (code == SQLITE_OK)
        code = vtabs_register(&session->vtabs, session->db);
    if (code == SQLITE_OK)
        code = functions_register(session);
    if (code == SQLITE_OK) /* a sort keeps 64 MiB in memory, and the rest in an unlinked file */
        code = sqlite3_exec(session->db, "ATTACH ':memory:' AS live; PRAGMA cache_size = -65536",
                            NULL, NULL, NULL);
    return code;
}

bool session_open(struct session *session, struct txn *txn)
{
    *session = (struct session){.txn = txn,
                                .err = txn->err,
                                .exact.err = txn->err,
                                .survey.literals.err = txn->err,
                                .vtabs = {.txn = txn, .exact = &session->exact}};
    int code = connect_empty(session);
    if (code == SQLITE_OK)
        code = sqlite3_set_authorizer(session->db, authorize, session);
    session_fail(session, code);
    if (failed(session->err))
        return false;
    sqlite3_progress_handler(session->db, STEPS_BETWEEN_CANCEL_CHECKS, is_cancelled, session);
    declare_namesakes(session);
    return !failed(session->err);
}

void session_close(struct session *session)
{
    exact_free(&session->exact);
    sqlite3_close(session->db);
    buf_free(&session->survey.literals);
    session->db = NULL;
}

sqlite3_stmt *session_prepare(struct session *session, const char *sql)
{
    text_survey(sql, &session->survey);
    session->vtabs.collates = session->survey.collates;
    session->vtabs.row_in = session->survey.row_in;

    sqlite3_stmt *prepared = NULL;
    const char *tail = NULL;
    int code;
    do
        code = sqlite3_prepare_v2(session->db, sql, -1, &prepared, &tail);
    while (code != SQLITE_OK && !failed(session->err) && declare_missing(session));
    if (code == SQLITE_OK && !failed(session->err))
        mistake_check(session, sql, prepared, tail);
    else
        mistake_explain(session, sql, code);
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
