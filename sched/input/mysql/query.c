/* Events that hold SQL: a transaction's bounds, DDL, and DML that was logged in place of rows. */
#include "input/mysql/event.h"

#include "log.h"

#include <ctype.h>
#include <stdio.h>

struct query {
    char database[NAME_BYTES]; /* the session's default */
    struct scanner scanner;
    unsigned collation; /* of the text; 0 if not told */
};

/* Reads the session's settings as far as they matter. Servers write these first. */
static void read_settings(struct query *query, struct cursor in)
{
    enum { FLAGS = 0, SQL_MODE = 1, AUTO_INCREMENT = 3, CHARSET = 4, CATALOG = 6 };
    enum { MODE_ANSI_QUOTES = 1 << 2, MODE_NO_BACKSLASH_ESCAPES = 1 << 20 };
    while (in.left) {
        uint64_t setting = take_number(&in, 1);
        if (setting == SQL_MODE) {
            uint64_t mode = take_number(&in, 8);
            query->scanner.ansi_quotes = mode & MODE_ANSI_QUOTES;
            query->scanner.no_backslash_escapes = mode & MODE_NO_BACKSLASH_ESCAPES;
        } else if (setting == FLAGS || setting == AUTO_INCREMENT || setting == CATALOG) {
            take(&in, setting == CATALOG ? take_number(&in, 1) : 4);
        } else {
            query->collation = setting == CHARSET ? (unsigned)take_number(&in, 2) : 0;
            return;
        }
    }
}

static bool to_utf8(struct binlog *log, unsigned collation, struct span *text, dw_error *err)
{
    uint8_t bits = 0;
    for (size_t i = 0; i < text->size; i++)
        bits |= text->data[i];
    if (bits < 0x80 || !collation)
        return true;
    struct charset *charset = charset_of_collation(&log->dialect->charsets, collation, err);
    return charset && charset_to_utf8(charset, text, &log->text, err);
}

static bool read_query(struct binlog *log, struct event *event, struct query *query, dw_error *err)
{
    enum { LOAD_HEADER_BYTES = 13 };
    struct cursor *in = &event->body;
    take(in, 8); /* the session and the duration */
    size_t database_size = take_number(in, 1);
    take(in, 2); /* an error */
    size_t settings_size = take_number(in, 2);
    take(in, event->type == EVENT_EXECUTE_LOAD_QUERY ? LOAD_HEADER_BYTES : 0);
    read_settings(query, cursor_of(take(in, settings_size)));
    struct span database = take(in, database_size);
    take(in, 1);
    struct span text = take_all(in);
    log->inflated.size = 0;
    if (in->bad || (event->type == EVENT_COMPRESSED_QUERY && !buffer_inflate(&log->inflated, text)))
        return log->inflated.failed ? fail_memory(err) : event_malformed(log, event, err);
    if (event->type == EVENT_COMPRESSED_QUERY)
        text = buffer_span(&log->inflated);
    snprintf(query->database, sizeof query->database, "%.*s", SPAN_ARGS(database));
    bool ok = to_utf8(log, query->collation, &text, err);
    query->scanner.in = cursor_of(text);
    return ok;
}

/* ---- The tables that a statement names ---- */

static void fold_case(char *name)
{
    for (; *name; name++)
        *name = (char)tolower((uint8_t)*name);
}

static bool take_table(const struct binlog *log, struct query *query, struct qualified_name *room,
                       struct table_name *name)
{
    if (!scanner_take_name(&query->scanner, room))
        return false;
    if (log->dialect->folds_names) {
        fold_case(room->database);
        fold_case(room->name);
    }
    *name =
        (struct table_name){*room->database ? room->database : query->database, NULL, room->name};
    return true;
}

/* Reports the name that the scanner is at, or passes over a token that is none. */
static bool doubt_next(struct binlog *log, struct query *query, enum doubt doubt)
{
    struct qualified_name room;
    struct table_name name;
    if (take_table(log, query, &room, &name))
        return log->sink->doubt(log->sink, &name, doubt);
    scanner_next(&query->scanner);
    return true;
}

static bool doubt_all(struct binlog *log, struct query *query, enum doubt doubt)
{
    bool ok = true;
    while (ok && query->scanner.token.kind != TOKEN_END)
        ok = doubt_next(log, query, doubt);
    return ok;
}

/* ALTER TABLE can also give its table another's name, or exchange a partition with another. */
static bool doubt_altered(struct binlog *log, struct query *query)
{
    static const char BEFORE_TABLE[] = "TABLE RENAME TO AS =";
    struct scanner *scanner = &query->scanner;
    bool ok = doubt_next(log, query, DOUBT_DDL);
    while (ok && scanner->token.kind != TOKEN_END) {
        if (!scanner_take(scanner, BEFORE_TABLE))
            scanner_next(scanner);
        else if (!scanner_is(scanner, BEFORE_TABLE))
            ok = doubt_next(log, query, DOUBT_DDL);
    }
    return ok;
}

/* A statement that involves a temporary table may mean one that hides a table of its name. */
static bool truncate_table(struct binlog *log, const struct event *event, struct query *query)
{
    enum { USES_TEMPORARY_TABLE = 0x4 };
    struct qualified_name room;
    struct table_name name;
    const struct table *stored = NULL;
    if (!take_table(log, query, &room, &name) || !log->sink->captures(log->sink, &name, &stored))
        return true;
    if (!stored || event->flags & USES_TEMPORARY_TABLE)
        return log->sink->doubt(log->sink, &name, DOUBT_DDL);
    return log->sink->change(log->sink, stored, CHANGE_TRUNCATE, NULL, NULL);
}

static bool take_statement(struct binlog *log, const struct event *event, struct query *query,
                           enum statement_kind kind)
{
    struct qualified_name savepoint;
    switch (kind) {
    case STATEMENT_SAVEPOINT:
        return !scanner_take_name(&query->scanner, &savepoint) ||
               log->sink->savepoint(log->sink, savepoint.name);
    case STATEMENT_ROLLBACK_TO:
        return !scanner_take_name(&query->scanner, &savepoint) ||
               log->sink->rollback_to(log->sink, savepoint.name);
    case STATEMENT_TRUNCATE:
        return truncate_table(log, event, query);
    case STATEMENT_CREATE:
        return doubt_next(log, query, DOUBT_DDL);
    case STATEMENT_ALTER:
        return doubt_altered(log, query);
    case STATEMENT_TABLES:
        return doubt_all(log, query, DOUBT_DDL);
    case STATEMENT_DML:
        return doubt_all(log, query, DOUBT_STATEMENT);
    default:
        return true;
    }
}

/* ---- XA: a transaction is named as its XA COMMIT is logged, such as X'6162',X'',1 ---- */

enum { XID_PART_BYTES = 64, XID_TEXT_BYTES = 4 * XID_PART_BYTES + 32 };

static void print_xid_part(struct span part, struct buffer *out)
{
    buffer_text(out, "X'");
    for (size_t i = 0; i < part.size; i++)
        buffer_format(out, "%02x", part.data[i]);
    buffer_text(out, "',");
}

bool take_xa_prepare(struct binlog *log, struct event *event, dw_error *err)
{
    struct cursor *in = &event->body;
    bool one_phase = take_number(in, 1);
    uint64_t format = take_number(in, 4), first = take_number(in, 4), second = take_number(in, 4);
    log->text.size = 0;
    print_xid_part(take(in, first), &log->text);
    print_xid_part(take(in, second), &log->text);
    buffer_format(&log->text, "%u", (unsigned)format);
    const char *xid = buffer_string(&log->text);
    if (in->bad || first > XID_PART_BYTES || second > XID_PART_BYTES)
        return event_malformed(log, event, err);
    if (log->text.failed)
        return fail_memory(err);
    return (one_phase ? log->sink->commit(log->sink, group_time(log, event))
                      : log->sink->prepare(log->sink, xid)) &&
           group_end(log, err);
}

static bool resolve_xa(struct binlog *log, const struct event *event, struct scanner *scanner,
                       bool commit)
{
    char xid[XID_TEXT_BYTES];
    int size = (int)(scanner->token.text.size + scanner->in.left);
    snprintf(xid, sizeof xid, "%.*s", size, (const char *)scanner->token.text.data);
    return log->sink->resolve(log->sink, xid, commit, group_time(log, event));
}

bool take_query(struct binlog *log, struct event *event, dw_error *err)
{
    struct query query = {0};
    if (!read_query(log, event, &query, err))
        return false;
    enum statement_kind kind = statement_begin(&query.scanner);
    if (kind == STATEMENT_BEGIN)
        return log->group.many = true;
    if (kind == STATEMENT_ROLLBACK)
        return log->sink->rollback(log->sink) && group_end(log, err);
    if (kind == STATEMENT_XA_COMMIT || kind == STATEMENT_XA_ROLLBACK)
        return resolve_xa(log, event, &query.scanner, kind == STATEMENT_XA_COMMIT) &&
               group_end(log, err);
    if (!take_statement(log, event, &query, kind))
        return false;
    if (log->group.many && kind != STATEMENT_COMMIT)
        return true;
    return log->sink->commit(log->sink, group_time(log, event)) && group_end(log, err);
}
