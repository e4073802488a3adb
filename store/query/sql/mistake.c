#include "query/sql/mistake.h"

#define READ_ONLY "a query can only read: SELECT, WITH, VALUES or EXPLAIN"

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
static size_t find_place(const struct session *session, const char *sql, const char *message)
{
    const char *colon = strrchr(message, ':');
    const char *name = colon && colon[1] ? last_name(colon + 2) : NULL;
    struct places places = text_places(sql, name, session->err);
    return after(message, "incomplete input") ? places.end : places.name;
}

static void fail_column(struct session *session, const char *path, bool double_quoted)
{
    struct buf names = {.err = session->err};
    for (const struct vtab *table = session->vtabs.tables; table; table = table->next) {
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

const char *mistake_missing_table(const struct session *session)
{
    return after(sqlite3_errmsg(session->db), "no such table: ");
}

bool mistake_day_withheld(const struct session *session)
{
    return after(sqlite3_errmsg(session->db), "no query solution") && session->vtabs.day_withheld;
}

void mistake_explain(struct session *session, const char *sql, int code)
{
    if (failed(session->err) || code == SQLITE_NOMEM) {
        err_memory(session->err);
        return;
    }
    const char *message = sqlite3_errmsg(session->db);
    int offset = sqlite3_error_offset(session->db);
    size_t place = offset >= 0 ? (size_t)offset : find_place(session, sql, message);
    const char *table = mistake_missing_table(session);
    const char *column = after(message, "no such column: ");
    if (code == SQLITE_AUTH || (strstr(message, " may not be ") && !strstr(message, "window")) ||
        after(message, "cannot modify"))
        err_set(session->err, DW_USAGE, READ_ONLY);
    else if (mistake_day_withheld(session))
        err_set(session->err, DW_USAGE,
                "%s is not given its day. A table as of a day is written name('2020-06-14'), and "
                "after RIGHT JOIN its day cannot come from another table",
                session->vtabs.day_withheld->name);
    else if (table)
        schema_require(session->txn->schema, table, session->err);
    else if (column)
        fail_column(session, column, sql[place] == '"');
    err_set(session->err, DW_USAGE, "%s", message);
    add_place(session, sql, place);
}

void mistake_check(struct session *session, const char *sql, sqlite3_stmt *prepared,
                   const char *tail)
{
    struct places more = text_places(tail, NULL, session->err);
    if (!prepared) {
        err_set(session->err, DW_USAGE, "there is no SQL statement");
    } else if (!sqlite3_stmt_readonly(prepared) || sqlite3_column_count(prepared) == 0) {
        err_set(session->err, DW_USAGE, READ_ONLY);
        add_place(session, sql, text_places(sql, NULL, session->err).start);
    } else if (more.end) {
        err_set(session->err, DW_USAGE, "a query is one statement, and a second starts here");
        add_place(session, sql, (size_t)(tail - sql) + more.start);
    }
}
