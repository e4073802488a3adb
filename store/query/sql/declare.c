#include "query/sql/declare.h"

#include <strings.h>

#include "base/day.h"
#include "query/sql/mistake.h"

const char *sql_name(const struct relation *relation)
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

static bool is_among(const struct buf *relations, const struct relation *relation)
{
    for (size_t i = 0; i < BUF_COUNT(relations, const struct relation *); i++)
        if (BUF_ITEMS(relations, const struct relation *)[i] == relation)
            return true;
    return false;
}

/* ---- Views ---- */

/* SQLite refuses a parameter in CREATE VIEW, so it is asked to write the day into the text. */
static void add_with_day(struct session *session, sqlite3_stmt *prepared, sqlite3_str *text)
{
    for (int i = 1; i <= sqlite3_bind_parameter_count(prepared); i++) {
        const char *name = sqlite3_bind_parameter_name(prepared, i);
        dw_day day = session_day(session);
        if (!name || strcmp(name, ":day") != 0)
            err_set(session->err, DW_USAGE, "its only parameter is :day, not %s",
                    name ? name : "?");
        else if (day)
            session_fail(session,
                         sqlite3_bind_text(prepared, i, DAY_TEXT(day), -1, SQLITE_TRANSIENT));
    }
    char *expanded = sqlite3_expanded_sql(prepared);
    if (expanded)
        sqlite3_str_appendall(text, expanded);
    else
        err_memory(session->err);
    sqlite3_free(expanded);
}

/* The names are those that the statement has by itself, before any day is written into it. */
static void add_names(struct session *session, sqlite3_stmt *prepared, sqlite3_str *text)
{
    for (int i = 0; i < sqlite3_column_count(prepared); i++) {
        const char *name = sqlite3_column_name(prepared, i);
        if (!name)
            err_memory(session->err);
        sqlite3_str_appendf(text, "%s\"%w\"", i ? ", " : "", name ? name : "");
    }
}

static void add_body(struct session *session, const struct relation *view, sqlite3_stmt *prepared,
                     sqlite3_str *text)
{
    struct buf cut = {.err = session->err};
    bool is_cut = session->rules.cut_down && text_cut_down(view->sql, &cut, &session->mixed);
    sqlite3_stmt *cut_down = is_cut ? session_prepare(session, buf_string(&cut)) : NULL;
    add_with_day(session, cut_down ? cut_down : prepared, text);
    sqlite3_finalize(cut_down);
    buf_free(&cut);
}

/* It is temporary because only such a view may read the schema `live`. */
void declare_view_anew(struct session *session, const struct view_text *view, const char *body)
{
    char *sql =
        sqlite3_mprintf("DROP VIEW IF EXISTS temp.\"%w\"; CREATE TEMP VIEW \"%w\"(%s) AS %s",
                        view->name, view->name, view->columns, body);
    if (!failed(session->err))
        session_fail(session,
                     sql ? sqlite3_exec(session->db, sql, NULL, NULL, NULL) : SQLITE_NOMEM);
    sqlite3_free(sql);
}

static void create_view(struct session *session, const struct relation *view,
                        sqlite3_stmt *prepared)
{
    sqlite3_str *columns = sqlite3_str_new(session->db), *body = sqlite3_str_new(session->db);
    add_names(session, prepared, columns);
    add_body(session, view, prepared, body);
    struct view_text text = {view->name, sqlite3_str_finish(columns), sqlite3_str_finish(body)};
    struct view_text *kept = buf_push(&session->views, sizeof text);
    if (!kept) {
        sqlite3_free(text.columns);
        sqlite3_free(text.body);
        return;
    }
    *kept = text;
    if (!text.columns || !text.body)
        err_memory(session->err);
    session->declaring = true;
    declare_view_anew(session, &text, text.body);
    session->declaring = false;
}

/* Preparing its statement declares what that reads. */
static void declare_view(struct session *session, const struct relation *view)
{
    if (is_among(&session->unfinished, view)) {
        err_set(session->err, DW_USAGE, "%s reads itself", view->name);
        return;
    }
    size_t outer = session->unfinished.size;
    buf_add(&session->unfinished, (const void *)&view, sizeof(const struct relation *));
    sqlite3_stmt *prepared = failed(session->err) ? NULL : session_prepare(session, view->sql);
    if (prepared)
        create_view(session, view, prepared);
    sqlite3_finalize(prepared);
    session->unfinished.size = outer;
    if (session->err->code == DW_USAGE && view != session->rules.owner)
        err_wrap(session->err, "the view %s", view->name);
}

/* ---- Any relation ---- */

static void declare_table(struct session *session, const struct relation *relation)
{
    if (relation->kind == KIND_LIVE && session_must_repeat(session))
        session_fail_unrepeatable(session, relation->name);
    if (relation->kind == KIND_LIVE)
        scan_check_as_of(session->txn, relation, session->rules.as_of);
    session->declaring = true;
    session_fail(session, vtab_declare(&session->vtabs, session->db, relation));
    session->declaring = false;
}

/* False if there is nothing to declare, or that fails. */
static bool declare(struct session *session, const struct relation *relation)
{
    if (!relation || is_among(&session->declared, relation))
        return false;
    if (relation_is_view(relation))
        declare_view(session, relation);
    else
        declare_table(session, relation);
    buf_add(&session->declared, (const void *)&relation, sizeof(const struct relation *));
    return !failed(session->err);
}

bool declare_missing(struct session *session)
{
    const char *name = mistake_missing_table(session);
    const struct relation *relation = name ? find_relation(session, name) : NULL;
    /* SQLite would take `live.x` for a bare `x` too, and never miss that. */
    const struct relation *bare =
        relation && relation->kind == KIND_LIVE ? find_relation(session, sql_name(relation)) : NULL;
    bool declared = !is_among(&session->unfinished, bare) && declare(session, bare);
    return declare(session, relation) || (declared && !failed(session->err));
}

void declare_yield_names(struct session *session)
{
    static const char *const names[] = {"json_each", "json_tree", "generate_series"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (find_relation(session, names[i]))
            session_fail(session, sqlite3_create_module(session->db, names[i], NULL, NULL));
}
