/* A table differs from a subquery in one way that can be made up for. A subquery's computed column
 * has no affinity, so a number in it can equal a text column's '7'; every column of a table has
 * one. Such a *loose* column is therefore renamed, and comes back under its own name as `+column`,
 * from a second join by rowid that has the operand's alias too. */
#include "query/sql/right_join.h"

#include <stdarg.h>

#include "query/sql/declare.h"
#include "query/sql/join_text.h"

struct operand {
    struct session *session;
    struct binder binder;
    const struct tokens *tokens;
    struct join join;
    int number;                      /* its table is `temp."(operand N)"` */
    sqlite3_stmt *alone;             /* gives its rows; never run */
    sqlite3_stmt *stored;            /* the same of its table */
    int equated_count, last_equated; /* of the columns that the join finds its rows by */
};

#define TABLE "\"(operand %d)\""
/* The two sides of the join by rowid. Both are columns, since `alias._rowid_` would be ambiguous.
 */
#define ROW "\"(row %d)\""
#define ROWID "\"(rowid %d)\""

/* A refusal by SQLite only ends the attempt: if it matters, the statement will meet it too. */
static bool succeeded(struct session *session, int code)
{
    if (code != SQLITE_ROW && code != SQLITE_DONE)
        session_fail(session, code);
    bool good = !failed(session->err);
    if (session->err->code == DW_USAGE)
        err_clear(session->err);
    return good;
}

static sqlite3_stmt *prepare_list(const struct operand *self, const char *format, va_list arguments)
{
    sqlite3_stmt *prepared = NULL;
    char *sql = sqlite3_vmprintf(format, arguments);
    int code = sql ? sqlite3_prepare_v2(self->session->db, sql, -1, &prepared, NULL) : SQLITE_NOMEM;
    sqlite3_free(sql);
    if (prepared)
        self->binder.bind(self->binder.context, prepared);
    if (succeeded(self->session, code))
        return prepared;
    sqlite3_finalize(prepared);
    return NULL;
}

/* The format is sqlite3_mprintf's. NULL on failure. */
static sqlite3_stmt *prepare(const struct operand *self, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    sqlite3_stmt *prepared = prepare_list(self, format, arguments);
    va_end(arguments);
    return prepared;
}

/* SQLITE_ROW if the statement gives a row, SQLITE_DONE if none, and else 0. */
static int run(const struct operand *self, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    sqlite3_stmt *prepared = prepare_list(self, format, arguments);
    va_end(arguments);
    int code = prepared ? sqlite3_step(prepared) : 0;
    if (prepared && !succeeded(self->session, code))
        code = 0;
    sqlite3_finalize(prepared);
    return code;
}

/* ---- The table ---- */

/* The sides of a UNION or of VALUES may differ in type, and a table would convert them to one. */
static bool mixes_types(const char *sql, dw_error *err)
{
    struct buf room = {.err = err};
    struct tokens tokens = tokens_of(sql, &room);
    bool mixes = false;
    for (size_t i = 0; i < tokens.count; i++)
        mixes |= TOKEN_IS_ANY(&tokens, i, "union", "values");
    buf_free(&room);
    return mixes;
}

static bool may_be_stored(const struct operand *self, const char *alone)
{
    const struct session *session = self->session;
    for (const struct vtab *table = session->vtabs.tables; table; table = table->next)
        if (token_spells(&self->tokens->items[self->join.operand], table->relation->name))
            return false; /* it has indexes of its own */
    for (size_t i = 0; i < BUF_COUNT(&session->views, struct view_text); i++)
        if (mixes_types(BUF_ITEMS(&session->views, struct view_text)[i].body, session->err))
            return false;
    return !mixes_types(alone, session->err);
}

static bool store(struct operand *self)
{
    struct buf text = {.err = self->session->err};
    if (join_operand_alone(self->tokens, self->join, &text) &&
        may_be_stored(self, buf_string(&text)))
        self->alone = prepare(self, "%s", buf_string(&text));
    if (self->alone &&
        run(self, "CREATE TEMP TABLE " TABLE " AS %s", self->number, buf_string(&text)))
        self->stored = prepare(self, "SELECT * FROM " TABLE, self->number);
    buf_free(&text);
    return self->stored;
}

/* Adds a column to the lists of those to index and of the loose ones. False to give up. */
static bool sort_column(struct operand *self, int column, sqlite3_str *indexed, sqlite3_str *loose)
{
    const char *name = sqlite3_column_name(self->stored, column);
    const char *type = sqlite3_column_decltype(self->stored, column);
    bool computed = !sqlite3_column_origin_name(self->alone, column);
    /* `cast(x AS decimal)` keeps 4.0, of which a table makes 4. */
    if (!name || sqlite3_stricmp(name, "_rowid_") == 0 ||
        (computed && type && strcmp(type, "NUM") == 0))
        return false;
    int numbers =
        !computed || (type && *type)
            ? SQLITE_DONE
            : run(self, "SELECT 1 FROM " TABLE " WHERE typeof(\"%w\") IN ('integer', 'real')",
                  self->number, name);
    if (numbers == SQLITE_DONE && join_equates(self->tokens, self->join, name)) {
        sqlite3_str_appendf(indexed, ", \"%w\"", name);
        self->equated_count++;
        self->last_equated = column;
    }
    if (numbers != SQLITE_ROW)
        return numbers == SQLITE_DONE;
    sqlite3_str_appendf(loose, ", +\"(%w)\" AS \"%w\"", name, name);
    return !join_mentions(self->tokens, self->join, name) &&
           !join_is_starred(self->tokens, self->join) &&
           run(self, "ALTER TABLE " TABLE " RENAME \"%w\" TO \"(%w)\"", self->number, name, name);
}

static bool number_rows(const struct operand *self)
{
    return run(self, "ALTER TABLE " TABLE " ADD " ROW " INTEGER", self->number, self->number) &&
           run(self, "UPDATE " TABLE " SET " ROW " = _rowid_", self->number, self->number);
}

/* Copies the table into one whose rowid is the column, which is quicker to make and to join than an
 * index is. False if the column holds anything but distinct integers: SQLite refuses the copy. */
static bool key_by(struct operand *self, int key)
{
    const char *key_type = sqlite3_column_decltype(self->stored, key);
    if (!key_type || strcmp(key_type, "INT") != 0)
        return false;
    sqlite3_str *columns = sqlite3_str_new(NULL), *values = sqlite3_str_new(NULL);
    for (int i = 0; i < sqlite3_column_count(self->stored); i++) {
        const char *name = sqlite3_column_name(self->stored, i);
        sqlite3_str_appendf(columns, ", \"%w\" %s", name,
                            i == key ? "INTEGER PRIMARY KEY"
                                     : sqlite3_column_decltype(self->stored, i));
        /* For NULL, SQLite would make a rowid up. */
        sqlite3_str_appendf(values, i == key ? ", coalesce(\"%w\", '')" : ", \"%w\"", name);
    }
    int copy = self->number + 1;
    bool copied =
        succeeded(self->session, sqlite3_str_errcode(columns)) &&
        succeeded(self->session, sqlite3_str_errcode(values)) &&
        run(self, "CREATE TEMP TABLE " TABLE "(%s)", copy, sqlite3_str_value(columns) + 1) &&
        run(self, "INSERT INTO " TABLE " SELECT %s FROM " TABLE, copy,
            sqlite3_str_value(values) + 1, self->number);
    sqlite3_free(sqlite3_str_finish(columns));
    sqlite3_free(sqlite3_str_finish(values));
    if (copied)
        self->number = copy;
    return copied;
}

/* Makes the rows quick to find by the `indexed` columns. */
static bool index_rows(struct operand *self, const char *indexed, bool has_loose)
{
    if (self->equated_count == 1 && !has_loose && key_by(self, self->last_equated))
        return true;
    return run(self, "CREATE INDEX \"(index %d)\" ON " TABLE "(%s)", self->number, self->number,
               indexed);
}

/* ---- The text ---- */

/* Returns the offset in `out` at which the operand ends. */
static size_t write_join(const struct operand *self, const char *loose, struct buf *out)
{
    const struct tokens *tokens = self->tokens;
    struct join join = self->join;
    struct bytes alias = join_alias(tokens, join);
    buf_bytes(out, bytes_of(tokens->sql, tokens->items[join.operand].from));
    buf_printf(out, TABLE, self->number);
    size_t end = out->size;
    buf_printf(out, " %.*s %.*s", BYTES_ARGS(alias),
               BYTES_ARGS(tokens_text(tokens, join.condition, join.end)));
    if (loose)
        buf_printf(
            out,
            " LEFT JOIN (SELECT _rowid_ AS " ROWID "%s FROM " TABLE ") %.*s ON " ROWID " = " ROW,
            self->number, loose, self->number, BYTES_ARGS(alias), self->number, self->number);
    buf_printf(out, " %s", tokens->sql + tokens->items[join.end - 1].to);
    return end;
}

/* As write_join, or 0 if the operand stays. */
static size_t replace(struct operand *self, struct buf *out)
{
    sqlite3_str *indexed = sqlite3_str_new(NULL), *loose = sqlite3_str_new(NULL);
    self->equated_count = 0;
    bool good = store(self);
    for (int i = 0; good && i < sqlite3_column_count(self->stored); i++)
        good = sort_column(self, i, indexed, loose);
    good = good && succeeded(self->session, sqlite3_str_errcode(indexed)) &&
           succeeded(self->session, sqlite3_str_errcode(loose)) &&
           (!sqlite3_str_length(loose) || number_rows(self)) &&
           (!sqlite3_str_length(indexed) ||
            index_rows(self, sqlite3_str_value(indexed) + 1, sqlite3_str_length(loose)));
    size_t end = good ? write_join(self, sqlite3_str_value(loose), out) : 0;
    sqlite3_free(sqlite3_str_finish(indexed));
    sqlite3_free(sqlite3_str_finish(loose));
    sqlite3_finalize(self->alone);
    sqlite3_finalize(self->stored);
    self->alone = self->stored = NULL;
    return end;
}

/* The statement with all the operands replaced that can be; NULL if that is none. */
static sqlite3_stmt *rewrite(struct operand *self, const char *sql)
{
    dw_error *err = self->session->err;
    struct buf text = {.err = err}, room = {.err = err};
    struct tokens tokens = tokens_of(sql, &room);
    self->tokens = &tokens;
    for (size_t done = 0; !failed(err) && join_find(&tokens, done, &self->join);) {
        struct buf next = {.err = err};
        self->number += 2; /* one may have gone to a copy that was refused */
        size_t end = run(self, "PRAGMA temp.cache_size = -65536") ? replace(self, &next) : 0;
        done = end ? end : tokens.items[self->join.alias - 1].to;
        if (!end)
            continue;
        buf_free(&text);
        text = next;
        room.size = 0;
        tokens = tokens_of(buf_string(&text), &room);
    }
    self->tokens = NULL;
    sqlite3_stmt *prepared = text.size ? prepare(self, "%s", buf_string(&text)) : NULL;
    buf_free(&text);
    buf_free(&room);
    return prepared;
}

void right_joins_index(struct session *session, sqlite3_stmt **prepared, struct binder binder)
{
    /* A table has no collations; and a WITH table that is named twice would be run twice. */
    if (!session->survey.joins_right || session->survey.collates || session->unrepeatable ||
        sqlite3_stmt_isexplain(*prepared))
        return;
    struct operand operand = {.session = session, .binder = binder};
    session->declaring = true;
    for (size_t i = 0; i < BUF_COUNT(&session->views, struct view_text); i++) {
        const struct view_text *view = &BUF_ITEMS(&session->views, struct view_text)[i];
        sqlite3_stmt *body = rewrite(&operand, view->body);
        if (body)
            declare_view_anew(session, view, sqlite3_sql(body));
        sqlite3_finalize(body);
    }
    sqlite3_stmt *rewritten = rewrite(&operand, sqlite3_sql(*prepared));
    if (rewritten) {
        sqlite3_finalize(*prepared);
        *prepared = rewritten;
    }
    session->declaring = false;
}
