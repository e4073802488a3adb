/* Just enough SQL to tell what kind of statement the log holds, and which tables it may name. */
#ifndef MYSQL_STATEMENT_H
#define MYSQL_STATEMENT_H

#include "input/upstream/bytes.h"

enum { NAME_BYTES = 64 * 4 + 1 };

enum token_kind { TOKEN_END, TOKEN_WORD, TOKEN_QUOTED, TOKEN_STRING, TOKEN_SIGN };

struct token {
    enum token_kind kind;
    struct span text; /* with its quotes */
};

/* Passes over comments, but reads those that the server runs, which start with '!' or "M!". */
struct scanner {
    struct cursor in;
    bool ansi_quotes, no_backslash_escapes; /* as in sql_mode */
    struct token token;                     /* the current one */
};

/* Moves to the next token, at first the first one. False at the end. */
bool scanner_next(struct scanner *scanner);

/* Whether the token is one of these upper-case words or signs, with spaces between them. */
bool scanner_is(const struct scanner *scanner, const char *words);

/* The same, and moves on if so. */
bool scanner_take(struct scanner *scanner, const char *words);

struct qualified_name {
    char database[NAME_BYTES]; /* empty if it is not given */
    char name[NAME_BYTES];
};

/* Takes `name` or `database.name`, and unquotes it. False if the token is no name. */
bool scanner_take_name(struct scanner *scanner, struct qualified_name *name);

enum statement_kind {
    STATEMENT_OTHER, /* it changes no table's rows or columns */
    STATEMENT_BEGIN,
    STATEMENT_COMMIT,
    STATEMENT_ROLLBACK,
    STATEMENT_SAVEPOINT,   /* before its name */
    STATEMENT_ROLLBACK_TO, /* before its name */
    STATEMENT_XA_COMMIT,   /* before its xid */
    STATEMENT_XA_ROLLBACK, /* before its xid */
    STATEMENT_TRUNCATE,    /* before its table */
    STATEMENT_CREATE,      /* before its table */
    STATEMENT_ALTER,       /* before its table; others may follow TABLE, TO, AS or RENAME */
    STATEMENT_TABLES,      /* DROP, RENAME or REPAIR: any name in it may be a table's */
    STATEMENT_DML          /* the same */
};

/* Reads the first words. */
enum statement_kind statement_begin(struct scanner *scanner);

#endif
