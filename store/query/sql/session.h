/* A session is one statement's SQLite connection, inside the caller's transaction.
 *
 * 1. The connection holds no data of the store's: it is made for the statement, in memory, and
 * closed with it.
 * 2. It can only read. Without a store (`txn->kv` is NULL) it can prepare, but not run. The
 * transaction may be a write transaction, but is not written to while the session is open.
 * 3. A table is declared when SQLite reports it missing, so the declared tables are those that the
 *    statement reads, and a store of many tables costs nothing more.
 * 4. A callback that fails puts the cause in `err`, which is the transaction's, and gives SQLite a
 *    bare code. So a failure of `err` always outranks SQLite's own message. */
#ifndef QUERY_SQL_SESSION_H
#define QUERY_SQL_SESSION_H

#include "query/sql/text.h"
#include "query/sql/vtab/vtab.h"

struct session_rules {
    dw_day as_of; /* or DW_DAY_NONE */
    /* The view or SQL table whose own statement it is, or NULL. A SQL table's must give the same
     * result whenever it is run. */
    const struct relation *owner;
    struct buf *reads; /* when a SQL table's day is run: see struct vtab_set */
    bool refuse_mask;
    bool cut_down; /* views are declared cut down, to learn types: see text.h */
};

/* How a view was declared: `CREATE TEMP VIEW name(columns) AS body`. Both texts are SQLite's to
 * free. */
struct view_text {
    const char *name;
    char *columns, *body;
};

struct session {
    struct session_rules rules;
    struct clock_guard *clock;
    sqlite3 *db;
    struct txn *txn;
    dw_error *err;
    struct exact exact;
    sqlite3_stmt *any_date; /* see quick.c */
    struct vtab_set vtabs;
    struct survey survey;  /* of every text that it has prepared */
    bool mixed;            /* as text_cut_down says of its views */
    struct buf declared;   /* const struct relation *: tables and views */
    struct buf unfinished; /* the same: the views that are being declared, outermost first */
    struct buf views;      /* struct view_text, each after those that it reads */
    bool day_told;         /* session_day has had its say */
    bool unrepeatable;     /* it calls random() or the like */
    bool declaring;        /* the SQL that is being prepared is ours, and may write */
};

/* Close it whatever this returns, after finalizing what it prepared. It must not be moved. */
bool session_open(struct session *session, struct txn *txn, struct session_rules rules);
void session_close(struct session *session);

/* NULL, with the session failed, for a mistake, or anything but one statement that reads. */
sqlite3_stmt *session_prepare(struct session *session, const char *sql);

/* What `:day` stands for; DW_DAY_NONE is NULL. Gives a notice if one table holds it back. */
dw_day session_day(struct session *session);

/* Call between preparing the statement and binding or running it. */
void session_ready(struct session *session);

/* Whether the statement is a SQL table's; and the failure, naming what it uses, of one that is not
 * repeatable. */
bool session_must_repeat(const struct session *session);
bool session_fail_unrepeatable(struct session *session, const char *what);

/* Fails the session with a code from SQLite, unless that is SQLITE_OK. */
void session_fail(struct session *session, int code);

#endif
