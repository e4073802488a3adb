/* The engine that keeps a store in step with one upstream, through a driver (driver.h, which also
 * has the terms) and the library (dwsync.h).
 *
 *   upstream.c   opening, connecting, catching up
 *   stream.c     the log's transactions, and when to save them
 *   reading.c    which tables to read, and reading them from a snapshot
 *   captures.c   what is known of each table; cascades
 *   notes.c      that knowledge as the store keeps it
 *   input.c, command.c, draft.c   `serve`; `sync`; `infer URL`
 *
 * 1. A save stores whole transactions, their position, and the notes as they are at that position.
 * 2. A table whose rows the log has not fully told is `due`, in the notes too, until a reading of
 *    it is saved.
 * 3. A table is read only while the stream stands exactly at the snapshot's mark.
 * 4. After any failure all that is in memory is dropped, and the store says where to go on.
 * 5. One process at a time reads an upstream. The daemon steps aside for a command. */
#ifndef UPSTREAM_UPSTREAM_H
#define UPSTREAM_UPSTREAM_H

#include "dwsync.h"
#include "input/upstream/driver.h"
#include "log.h"

#include <pthread.h>
#include <stdatomic.h>

#define SECOND INT64_C(1000000)

/* What the engine runs in: the daemon, or a command. */
struct host {
    dw_store *store;
    const char *folder;
    const atomic_bool *stopping; /* may be NULL */
    bool prompt;                 /* a change is to be readable within a fraction of a second */
    void (*notice)(const char *message);
    void (*progress)(const dw_progress *progress); /* may be NULL */
    void (*saved)(struct host *host);              /* may be NULL */
};

/* An entry of the definition's "upstreams". */
struct settings {
    char *url, *password_env, *slot;
    uint64_t reread_minutes;
};

enum due {
    DUE_NOT,
    DUE_LATER, /* for a cause that recurs, such as a cascade: the daemon reads it now and then */
    DUE_NOW
};

/* A table that the engine has met: a captured one, a cascade's parent, or one that it passes over.
 */
struct capture {
    struct table *table; /* as it was last read; only its name, if it never was */
    dw_sync_table *handle;
    uint64_t described; /* the serial of the table whose columns `handle` has */
    bool fits;          /* `table` is known to fit the rows at the stream's position */
    enum due due;
    bool unsaved; /* its note is out of date */
    bool warned;
    bool chosen; /* for the reading at hand */
    bool listed; /* by the server's catalog, when that was last asked */

    struct child {
        struct capture *capture;
        const struct cascade *cascade;
    } * children;
    size_t child_count;
    uint64_t cascaded; /* the `cascade_round` in which a cascade last reached it */
};

/* An XA transaction that waits for its outcome. */
struct prepared {
    struct prepared *next;
    char *xid;
    char *position; /* before it */
    bool overtaken; /* a table was read meanwhile, and did not show its changes */
};

struct savepoint {
    struct savepoint *earlier;
    uint64_t held;
    char name[];
};

/* What the stream's transactions are taken for. */
enum purpose {
    FOR_PREPARED, /* only the one that is `sought`, if any: the stream has not yet been resumed */
    FOR_HISTORY,
    FOR_STORING
};

struct upstream {
    struct host *host;
    char name[DW_NAME_BYTES_MAX + 1];
    char input[DW_NAME_BYTES_MAX + 16]; /* what positions, lags and troubles call it */
    dw_error err;
    dw_counts counts; /* of the connections that have ended */
    int lock;
    pthread_mutex_t link_mutex; /* guards `link` against upstream_cancel */

    /* The rest lasts from upstream_connect to upstream_disconnect. */
    struct settings settings;
    const struct driver *driver;
    struct link_setup setup;
    struct link *link;
    struct sink sink;
    dw_sync *sync;
    uint64_t generation; /* of the definition and routes, at the last look at the catalog */
    uint64_t catalog_ms; /* how long that took */
    log_mark followed;   /* the definition has followed the DDL up to here */
    bool met_ddl;        /* of a captured table, since the stream's last step */
    char unread[sizeof(dw_error)]; /* a captured table that cannot be read, and why; or "" */
    char *owned;
    char *position; /* as saved; NULL before the first snapshot */

    struct capture **captures; /* in the order of their names */
    size_t capture_count;
    struct capture *last_changed;
    uint64_t cascade_round;
    enum due most_due;

    enum purpose purpose;
    struct savepoint *savepoints;
    struct prepared *prepared;
    const struct prepared *sought; /* FOR_PREPARED: until it has come */
    bool prepared_unsaved;
    bool stuck; /* at a statement in place of rows, or a change that the store refuses */
    uint64_t statement_round; /* the `cascade_round` in which one last put every table in doubt */

    bool unsaved; /* there are changes to save */
    uint64_t saved_ms;
    struct probe probe;
    int64_t clock_ahead; /* the server's, of this machine's */
    dw_instant current;  /* by this machine's clock: every change up to then has been taken */
};

/* Which tables to read besides those that need it, and how. */
struct reading_plan {
    bool cascades;     /* those that are DUE_LATER */
    const char *again; /* those that this pattern matches; may be NULL */
    dw_reading_mode mode;
    dw_rows *differences; /* what DW_READ_COMPARE has found */
};

/* Unless they say otherwise, these return false with `upstream->err` set. */

/* ---- upstream.c ---- */

/* Calls `visit` with each upstream of the definition, until it returns false with `err` set. It may
 * take the strings out of the settings. */
typedef bool upstream_visitor(void *context, const char *name, struct settings *settings,
                              dw_error *err);
bool each_upstream(dw_store *store, upstream_visitor *visit, void *context, dw_error *err);

/* NULL, with `err` set, if this build has none for the URL. */
const struct driver *driver_of(const char *url, dw_error *err);

/* What the variable holds, or else DW_PASSWORD if it is NULL. NULL if that is empty. */
const char *password_from(const char *variable);

/* Touches no network. Call upstream_close whatever it returns. */
bool upstream_init(struct upstream *upstream, struct host *host, const char *name);
void upstream_close(struct upstream *upstream);

/* The lock of invariant 5. A command waits for it; the daemon tries, and asks whether one waits. */
bool upstream_lock(struct upstream *upstream);
bool upstream_try_lock(struct upstream *upstream);
bool upstream_is_wanted(const struct upstream *upstream);
void upstream_unlock(struct upstream *upstream);

/* Reads the settings and the notes, and logs in. */
bool upstream_connect(struct upstream *upstream);
void upstream_disconnect(struct upstream *upstream);

/* From any thread: what waits for the server fails. */
void upstream_cancel(struct upstream *upstream);

/* Starts the stream at the stored position; or, if there is none or `anew` is set, at a snapshot of
 * all tables, which is read in `mode`. */
bool upstream_start(struct upstream *upstream, bool anew, dw_reading_mode mode);

/* Streams to where the log ends now, and then reads the tables that need it. */
bool upstream_catch_up(struct upstream *upstream, struct reading_plan *plan);

/* Ends a failure: saves the transactions before a gap, and names the way out of it. Returns whether
 * it was a gap. */
bool upstream_explain(struct upstream *upstream);

void upstream_notice(const struct upstream *upstream, const char *format, ...) PRINTF_LIKE(2);

void counts_add(dw_counts *total, dw_counts more);

/* False if the host is stopping. */
bool upstream_goes_on(struct upstream *upstream);

/* ---- stream.c ---- */

void stream_init(struct upstream *upstream);
void stream_free(struct upstream *upstream);

/* Starts at the saved position, after fetching the prepared transactions from before it. */
bool stream_resume(struct upstream *upstream);

/* Takes what the driver reads next, and saves if it is time to. */
enum stream stream_step(struct upstream *upstream, log_mark goal);
bool stream_to(struct upstream *upstream, log_mark goal);

/* Saves what has been streamed; or a reading that starts the stream anew at `position`. */
bool stream_save(struct upstream *upstream);
bool stream_save_at(struct upstream *upstream, const char *position);

bool prepared_add(struct upstream *upstream, const char *xid, const char *position, bool overtaken);
void prepared_clear(struct upstream *upstream);

/* ---- reading.c ---- */

/* Compares the server's catalog with the notes, and reads the tables that need it or that the plan
 * names. `*any` says whether there were some. */
bool read_tables(struct upstream *upstream, struct reading_plan *plan, bool *any);

/* Right after a save: has the definition follow the server's catalog as it is now, so that the
 * changes after DDL are stored with its new columns and types. */
bool follow_ahead(struct upstream *upstream);

/* Reads every captured table from a new snapshot, and saves its position. */
bool read_anew(struct upstream *upstream, dw_reading_mode mode);

/* Whether the pattern, which is written as a source's `from` is, matches the table. */
bool name_matches(const char *pattern, const struct table_name *name);

/* ---- captures.c ---- */

/* NULL if the engine has not met the table. */
struct capture *capture_find(const struct upstream *upstream, const struct table_name *name);

/* Finds the table, or adds it. NULL on failure. */
struct capture *capture_get(struct upstream *upstream, const struct table_name *name);

/* Makes `table` the one that was last read. The capture owns it from here on. */
void capture_adopt(struct capture *capture, struct table *table);

/* Tells the library the columns of the rows that follow, and how they differ from the last read. */
bool capture_describe(struct upstream *upstream, struct capture *capture,
                      const struct table *table);

/* The log does not tell all that became of the table; or of those that a change of it cascades to.
 * Without images, any of its columns may have changed. */
void capture_doubt(struct upstream *upstream, struct capture *capture, enum due due);
void capture_cascade(struct upstream *upstream, const struct capture *parent, enum change change,
                     const struct table *table, const struct image *before,
                     const struct image *after);

/* Links parents to children, and drops the tables that are of no interest. */
bool captures_link(struct upstream *upstream);
void captures_free(struct upstream *upstream);

/* A column's type as a definition spells it; NULL if it is not known. */
const char *column_type(const struct table_column *column, char room[DW_TYPE_TEXT_BYTES]);

/* Such as "shop.users", for a message. It lives to the end of the block. */
#define NAME_TEXT(name) name_text(name, &(struct name_room){""})
struct name_room {
    char text[800];
};
const char *name_text(const struct table_name *name, struct name_room *room);

/* ---- notes.c ---- */

/* Loads the notes of tables, which need the link; or else all the others. */
bool notes_load(struct upstream *upstream, bool tables);

/* Hands the library the notes that are out of date, for the next save. */
bool notes_write(struct upstream *upstream);

#endif
