#include "query/sql/statement.h"

#define READ_ONLY "a query can only read: SELECT, WITH, VALUES or EXPLAIN"

void statement_fail(struct session *session, int code)
{
    if (code == SQLITE_NOMEM)
        err_memory(session->err);
    else if (code == SQLITE_FULL || code == SQLITE_IOERR || code == SQLITE_CANTOPEN)
        err_set(
            session->err, DW_STORE,
            "cannot write the query's temporary file in $SQLITE_TMPDIR, $TMPDIR or /var/tmp: %s",
            sqlite3_errstr(code));
    else
        err_set(session->err, DW_USAGE, "SQL: %s", sqlite3_errmsg(session->db));
}

/* ---- The connection ---- */

static const char *short_name(const struct relation *relation)
{
    const char *dot = strchr(relation->name, '.');
    return dot ? dot + 1 : relation->name;
}

/* A row's rowid is its address in memory, which is for SQLite alone. */
static bool is_rowid(const struct session *session, const char *name, const char *column)
{
    if (strcmp(column, "ROWID") != 0)
        return false;
    for (const struct sql_table *table = session->tables; table; table = table->next)
        if (strcmp(short_name(table->relation), name) == 0)
            return !relation_column(table->relation, column);
    return false;
}

static int authorize(void *context, int action, const char *first, const char *second,
                     const char *database, const char *view)
{
    (void)database, (void)view;
    struct session *session = context;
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
        code = tables_register(session);
    if (code == SQLITE_OK)
        code = functions_register(session);
    if (code == SQLITE_OK) /* a sort keeps 64 MiB in memory, and the rest in an unlinked file */
        code = sqlite3_exec(session->db, "ATTACH ':memory:' AS live; PRAGMA cache_size = -65536",
                            NULL, NULL, NULL);
    return code;
}

/* SQL ignores case, and the store does not: an exact name goes before one in another case. */
static const struct relation *named_by(const struct schema *schema, const struct token *token,
                                       bool live)
{
    const struct relation *found = NULL;
    SCHEMA_EACH (relation, schema) {
        if ((relation->kind == KIND_LIVE) == live && token_spells(token, short_name(relation)) &&
            (!found || bytes_are(token->text, short_name(relation))))
            found = relation;
    }
    return found;
}

static int declare_once(struct session *session, const struct relation *relation)
{
    for (const struct sql_table *table = session->tables; table; table = table->next)
        if (table->relation == relation)
            return SQLITE_OK;
    return relation ? table_declare(session, relation) : SQLITE_OK;
}

/* Only what the text might name is declared, so a store of many tables costs nothing more. */
static int declare_named(struct session *session, const struct tokens *tokens)
{
    int code = SQLITE_OK;
    for (size_t i = 0; i < tokens->count && code == SQLITE_OK; i++) {
        const struct token *token = &tokens->items[i];
        bool live = i >= 2 && token_spells(token - 1, ".") && token_spells(token - 2, "live");
        if (token->kind == TOKEN_WORD || token->kind == TOKEN_QUOTED)
            code = declare_once(session, named_by(session->txn.schema, token, live));
    }
    return code;
}

/* ---- Mistakes ---- */

/* Puts the place before the session's failure. Columns count characters. */
static void add_place(struct session *session, const char *sql, size_t offset)
{
    size_t line = 1, column = 1;
    for (size_t i = 0; i < offset && sql[i]; i++) {
        column += ((uint8_t)sql[i] & 0xc0) != 0x80;
        if (sql[i] == '\n') {
            line++;
            column = 1;
        }
    }
    if (session->err->code == DW_USAGE)
        err_wrap(session->err, "SQL line %zu, column %zu", line, column);
}

static const char *after(const char *message, const char *prefix)
{
    return strncmp(message, prefix, strlen(prefix)) == 0 ? message + strlen(prefix) : NULL;
}

static const char *last_name(const char *path)
{
    const char *dot = strrchr(path, '.');
    return dot ? dot + 1 : path;
}

/* Where SQLite gives no place: that of the name which ends its message, else the statement's. */
static size_t find_place(const struct tokens *tokens, const char *message)
{
    if (after(message, "incomplete input"))
        return tokens->items[tokens->count - 1].to;
    const char *colon = strrchr(message, ':');
    for (size_t i = 0; colon && colon[1] && i < tokens->count; i++)
        if (token_spells(&tokens->items[i], last_name(colon + 2)))
            return tokens->items[i].from;
    return tokens->items[0].from;
}

static void fail_column(struct session *session, const char *path, bool double_quoted)
{
    struct buf names = {.err = session->err};
    for (const struct sql_table *table = session->tables; table; table = table->next) {
        for (size_t i = 0; i < shown_width(table->relation); i++) {
            const char *name = shown_name(table->relation, i);
            buf_add(&names, (const void *)&name, sizeof name);
        }
    }
    const char *near =
        dw_suggest(last_name(path), BUF_ITEMS(&names, const char *), BUF_COUNT(&names, char *));
    if (near && strcmp(near, last_name(path)) != 0)
        err_set(session->err, DW_USAGE, "no such column: %s; did you mean '%s'?", path, near);
    else
        err_set(session->err, DW_USAGE, "no such column: %s%s", path,
                double_quoted ? "; text goes in single quotes" : "");
    buf_free(&names);
}

static void fail_prepare(struct session *session, const struct tokens *tokens, int code)
{
    if (failed(session->err) || code == SQLITE_NOMEM) {
        err_memory(session->err);
        return;
    }
    const char *message = sqlite3_errmsg(session->db);
    int offset = sqlite3_error_offset(session->db);
    size_t place = offset >= 0 ? (size_t)offset : find_place(tokens, message);
    const char *table = after(message, "no such table: ");
    const char *column = after(message, "no such column: ");
    if (code == SQLITE_AUTH || strstr(message, " may not be "))
        err_set(session->err, DW_USAGE, READ_ONLY);
    else if (table)
        schema_require(session->txn.schema, table, session->err);
    else if (column)
        fail_column(session, column, tokens->sql[place] == '"');
    err_set(session->err, DW_USAGE, "%s", message);
    add_place(session, tokens->sql, place);
}

/* The first token from `offset` on that is no semicolon, or NULL. */
static const struct token *first_from(const struct tokens *tokens, size_t offset)
{
    for (size_t i = 0; i < tokens->count; i++)
        if (tokens->items[i].from >= offset && tokens->sql[tokens->items[i].from] != ';')
            return &tokens->items[i];
    return NULL;
}

static void check_prepared(struct session *session, const struct tokens *tokens,
                           sqlite3_stmt *statement, const char *tail)
{
    const struct token *more = first_from(tokens, (size_t)(tail - tokens->sql));
    size_t place = tokens->items[0].from;
    if (!sqlite3_stmt_readonly(statement) || sqlite3_column_count(statement) == 0) {
        err_set(session->err, DW_USAGE, READ_ONLY);
    } else if (more) {
        err_set(session->err, DW_USAGE, "a query is one statement, and a second starts here");
        place = more->from;
    } else if (sqlite3_bind_parameter_count(statement)) {
        err_set(session->err, DW_USAGE, "a query has no parameters, such as ? or :name");
    }
    add_place(session, tokens->sql, place);
}

/* SQLite 3.40 keeps the day from the table while it looks for matches, and so would find none. */
static void check_right_joins(struct session *session, const struct tokens *tokens)
{
    for (size_t i = 0; i < tokens->count && !failed(session->err); i++) {
        if (tokens_call_right_joined(tokens, i) &&
            named_by(session->txn.schema, &tokens->items[i], false)) {
            err_set(
                session->err, DW_USAGE,
                "a table as of a day cannot follow RIGHT JOIN: put it first, and use LEFT JOIN");
            add_place(session, tokens->sql, tokens->items[i].from);
        }
    }
}

sqlite3_stmt *statement_prepare(struct session *session, const struct tokens *tokens)
{
    if (!first_from(tokens, 0)) {
        err_set(session->err, DW_USAGE, "there is no SQL statement");
        return NULL;
    }
    check_right_joins(session, tokens);
    session->in_query = tokens_have_in_query(tokens);
    session->row_in = tokens_have_row_in(tokens);
    int code = connect_empty(session);
    if (code == SQLITE_OK)
        code = declare_named(session, tokens);
    if (code == SQLITE_OK)
        code = sqlite3_set_authorizer(session->db, authorize, session);
    if (code == SQLITE_OK)
        code = sqlite3_prepare_v2(session->db, "SELECT ?", -1, &session->exact.reader, NULL);
    if (code != SQLITE_OK || failed(session->err)) {
        statement_fail(session, code);
        return NULL;
    }

    sqlite3_stmt *statement = NULL;
    const char *tail = NULL;
    code = sqlite3_prepare_v2(session->db, tokens->sql, -1, &statement, &tail);
    if (code == SQLITE_OK && !failed(session->err))
        check_prepared(session, tokens, statement, tail);
    else
        fail_prepare(session, tokens, code);
    if (!failed(session->err))
        return statement;
    sqlite3_finalize(statement);
    return NULL;
}
