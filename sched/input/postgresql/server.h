/* A link to PostgreSQL, through libpq. Two things on the server are the store's concern: a
 * publication, which lists the tables whose changes are sent, and a slot, for which the server
 * keeps its log (WAL) until it is told that the store has it. */
#ifndef POSTGRESQL_SERVER_H
#define POSTGRESQL_SERVER_H

#include "input/postgresql/pgoutput.h"
#include "log.h"

#include <libpq-fe.h>
#include <stdatomic.h>

/* A link's connections. Each is opened at its first use. */
enum pg_role {
    PG_CONTROL,  /* short questions */
    PG_STREAM,   /* the log */
    PG_SNAPSHOT, /* the transaction that tables are read in */
    PG_ROLE_COUNT
};

enum { LSN_TEXT_BYTES = 18, SYSTEM_BYTES = 24, POSITION_BYTES = LSN_TEXT_BYTES + SYSTEM_BYTES };

struct pg_server {
    struct link link;
    struct link_setup *setup;
    struct buffer database;
    const char *sslmode; /* in place of the user's; NULL if that will do */
    bool unverified;     /* off loopback, with no CA */

    PGconn *connections[PG_ROLE_COUNT];
    atomic_bool cancelled;
    char states[PG_ROLE_COUNT][6]; /* the last statement's SQLSTATE, if the server refused it */
    char system[SYSTEM_BYTES];     /* the identifier that initdb gave the server */

    /* The snapshot. */
    char snapshot_position[POSITION_BYTES];
    size_t unscanned; /* tables, of the snapshot for which this link has made the slot */

    /* The stream. */
    struct pgoutput log;
    bool streaming;
    char *waiting; /* a message that has been received, and lies beyond the goal */
    size_t waiting_size;
    log_mark passed; /* no transaction that is yet to be delivered ends at or before it */
    log_mark heard;  /* in the last keepalive */
    uint64_t silent_ms;
    char position[POSITION_BYTES];
};

/* ---- connection.c ---- */

/* pg_check_url touches no network. */
bool pg_check_url(const char *url, dw_error *err);
bool pg_choose_tls(struct pg_server *self, dw_error *err);
void pg_disconnect(struct pg_server *self, enum pg_role role);

/* Fails with the result's error, or for NULL with the connection's. Frees the result. */
bool pg_fail(struct pg_server *self, enum pg_role role, PGresult *result, dw_error *err);

static inline bool pg_failed_with(const struct pg_server *self, enum pg_role role,
                                  const char *state)
{
    return strcmp(self->states[role], state) == 0;
}

/* Waits up to PG_WAIT_MS for more bytes from the server, and takes them in. */
enum { PG_WAIT_MS = 100 };
bool pg_wait(struct pg_server *self, enum pg_role role, dw_error *err);

/* Runs a statement, with each '?' replaced by the next argument as a string, each '#' by it as a
 * name, and each '@' by it as it is. pg_ask gives the result, for PQclear, or NULL. */
PGresult *pg_ask(struct pg_server *self, enum pg_role role, dw_error *err, const char *sql, ...);
#define pg_run(...) pg_done(pg_ask(__VA_ARGS__))

/* Adds the text as the sign, one of those three, would. */
void pg_quote(struct buffer *sql, PGconn *connection, char sign, const char *text);

static inline bool pg_done(PGresult *result)
{
    bool done = result != NULL;
    PQclear(result);
    return done;
}

/* The next result of the statement that is running; at its end, the last one. NULL for a failure.
 */
PGresult *pg_result(struct pg_server *self, enum pg_role role, dw_error *err);

static inline bool pg_true(const PGresult *rows, int row, int column)
{
    return *PQgetvalue(rows, row, column) == 't';
}

/* ---- settings.c ---- */

bool pg_learn(struct pg_server *self, dw_error *err);
bool pg_check(struct pg_server *self, bool first, dw_error *err);
bool pg_probe(struct pg_server *self, struct probe *probe, dw_error *err);
bool pg_clock(struct pg_server *self, dw_instant *now, dw_error *err);

/* ---- tables.c ---- */

bool pg_catalog(struct pg_server *self, enum pg_role role, const struct table_filter *filter,
                struct catalog *catalog, dw_error *err);

/* Whether the table is, at this moment, what it was when it was described. */
bool pg_is_unchanged(struct pg_server *self, const struct table *table, bool *unchanged,
                     dw_error *err);
uint32_t pg_column_oid(const struct table_column *column);

/* ---- publication.c ---- */

/* Sees to it that the publication exists, and has every change of these tables. */
bool pg_publish(struct pg_server *self, const struct catalog *tables, dw_error *err);

/* Takes every table but the usable ones of these out of a publication that the store has made. */
bool pg_unpublish_others(struct pg_server *self, const struct catalog *tables, dw_error *err);
bool pg_drop_publication(struct pg_server *self, dw_error *err);

/* ---- slot.c ---- */

/* Whether the store has made the "slot" or the "publication", under today's name, on this server;
 * and to record that it is about to, or has dropped it. */
bool pg_owns(const struct pg_server *self, const char *thing);
bool pg_own(struct pg_server *self, const char *thing, bool owned, dw_error *err);

/* Tells of what the store made under another name or on another server. */
void pg_name_strays(struct pg_server *self);

/* Makes a slot, whose snapshot becomes that of PG_SNAPSHOT's transaction: the store's own if
 * `lasting`, and else one that goes with the connection. */
bool pg_make_slot(struct pg_server *self, bool lasting, log_mark *mark, dw_error *err);
bool pg_drop_slot(struct pg_server *self, dw_error *err);

/* Drops the slot if it is the store's, and refuses if it is another's. */
bool pg_free_slot_name(struct pg_server *self, dw_error *err);

/* Finds the position's mark, if the slot can go on from there. */
bool pg_check_slot(struct pg_server *self, const char *position, log_mark *mark, dw_error *err);

/* A place in the log as the server writes it, "16/B374D848"; a position adds the server's name. */
log_mark lsn_parse(const char *text);
char *lsn_format(log_mark mark, char text[LSN_TEXT_BYTES]);
const char *pg_position(const struct pg_server *self, log_mark mark, char text[POSITION_BYTES]);

/* ---- snapshot.c ---- */

bool pg_snapshot(struct pg_server *self, const struct table_filter *filter, bool anew,
                 struct snapshot *snapshot, dw_error *err);
bool pg_scan(struct pg_server *self, const struct table *table, row_taker *taker, void *context,
             dw_error *err);
void pg_end_snapshot(struct pg_server *self);

/* ---- stream.c ---- */

bool pg_start(struct pg_server *self, const char *position, struct sink *sink, dw_error *err);
enum stream pg_read(struct pg_server *self, log_mark goal, dw_error *err);
bool pg_acknowledge(struct pg_server *self, log_mark stored, dw_error *err);
void pg_stop(struct pg_server *self);

#endif
