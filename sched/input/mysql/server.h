/* A link to MySQL or MariaDB. libmariadb connects, logs in, encrypts and carries packets; its own
 * binlog parser is not used, since it misreads MySQL's events. */
#ifndef MYSQL_SERVER_H
#define MYSQL_SERVER_H

#include "input/mysql/binlog.h"
#include "input/mysql/url.h"
#include "log.h"

#include <mysql.h>
#include <pthread.h>
#include <stdatomic.h>

/* A link's connections. Each is opened at its first use. */
enum role {
    ROLE_CONTROL,  /* short questions */
    ROLE_STREAM,   /* the log */
    ROLE_SNAPSHOT, /* the transaction that tables are read in */
    ROLE_WATCH,    /* whether anything waits for that */
    ROLE_BRIEF,    /* closed after each use: a lock, or a look at a file's head */
    ROLE_COUNT
};

struct server {
    struct link link;
    struct link_setup *setup;
    struct url url;

    MYSQL *connections[ROLE_COUNT];
    pthread_mutex_t mutex;   /* guards `sockets` */
    int sockets[ROLE_COUNT]; /* copies, for another thread to shut down; -1 if closed */
    atomic_bool cancelled;
    bool offers_tls;
    unsigned error; /* the server's number for the last failure */

    /* Learned on connecting. */
    struct dialect dialect;
    unsigned long version; /* such as 80402 */
    char name[SERVER_NAME_BYTES];
    char account[2 * NAME_BYTES]; /* as GRANT names it */
    bool has_gtids, logs_cascades;

    struct binlog log;
    struct span waiting; /* an event that has been read, and lies beyond the goal */
    struct buffer position_text, snapshot_position;
};

/* ---- connection.c ---- */

MYSQL *server_connection(struct server *self, enum role role, dw_error *err);
void server_disconnect(struct server *self, enum role role);
void server_cancel(struct server *self);

/* Fails with the connection's last error. */
bool fail_server(struct server *self, enum role role, dw_error *err);

/* Runs a statement, with each '?' replaced by the next argument as a string, and each '#' by it as
 * a name. `ask` gives its rows, for mysql_free_result, or NULL; `run` is for one that has none. */
MYSQL_RES *ask(struct server *self, enum role role, dw_error *err, const char *sql, ...);
bool run(struct server *self, enum role role, dw_error *err, const char *sql, ...);

/* The first value of the answer; empty if there is none, or it is NULL. */
bool ask_value(struct server *self, enum role role, struct buffer *value, dw_error *err,
               const char *sql, ...);

void add_name(struct buffer *sql, const char *name);

/* ---- settings.c ---- */

bool learn_server(struct server *self, dw_error *err);
bool check_server(struct server *self, bool first, dw_error *err);

/* The log's end: `file`, `offset`, and on MySQL the GTIDs. `position` is zeroed or freed. */
bool find_log_end(struct server *self, struct position *position, dw_error *err);
bool read_clock(struct server *self, dw_instant *now, dw_error *err);

/* If the last failure was for want of this privilege, says how to grant it. Returns false. */
bool explain_denial(struct server *self, const char *privilege, const char *database,
                    dw_error *err);

/* ---- tables.c ---- */

bool read_catalog(struct server *self, const struct table_filter *filter, struct catalog *catalog,
                  dw_error *err);

/* Adds the table with its columns and key, but no cascades, if there is one. */
bool describe_table(struct server *self, const struct table_name *name, struct catalog *catalog,
                    dw_error *err);

/* ---- snapshot.c ---- */

bool open_snapshot(struct server *self, const struct table_filter *filter,
                   struct snapshot *snapshot, dw_error *err);
bool scan_snapshot(struct server *self, const struct table *table, row_taker *taker, void *context,
                   dw_error *err);

/* ---- stream.c ---- */

bool start_stream(struct server *self, const char *position, struct sink *sink, dw_error *err);
enum stream read_stream(struct server *self, log_mark goal, dw_error *err);
const char *stream_position(struct server *self);

/* Sets `created` from the head of the position's file, which also shows that the account may read
 * the log. */
bool find_creation(struct server *self, struct position *position, dw_error *err);

#endif
