/* libdwstore, for a program that reads a database's log: `dwctl sync` and `dwctl serve` are built
 * on this. The rules at the top of dwstore.h hold here too.
 *
 * An upstream is an entry of the definition's "upstreams". A dw_sync takes its changes as typed
 * rows, masks and encodes them at once, and holds them until their transaction ends. It is used
 * only by the thread that opened it. After a failure every call gives that failure again; what was
 * not saved is dropped.
 */
#ifndef DWSYNC_H
#define DWSYNC_H

#include "dwstore.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A row for each upstream: `upstream`, `url`, `password_env`, `slot`, `reread_minutes`. */
DW_API dw_status dw_upstreams(dw_store *store, dw_rows **rows, dw_error *err);

/* As dw_tables. If the definition has upstreams, a row for each follows, of the kind "upstream",
 * and all rows also have `position`, `lag_seconds` and `trouble`. The lag is the time since the
 * last moment through which the store is known to have every change. */
DW_API dw_status dw_sync_status(dw_store *store, dw_rows **rows, dw_error *err);

/* DW_USAGE unless an upstream can have this URL. The message does not quote it. */
DW_API dw_status dw_upstream_check_url(const char *url, dw_error *err);

/* Whether `pattern`, in which only `*` is special, matches all of `text`. */
DW_API bool dw_matches(const char *pattern, const char *text);

/* ---- Opening and saving ---------------------------------------------------------------------- */

typedef struct dw_sync dw_sync;

/* Only one may be open for an upstream, in all processes: the caller sees to that. */
DW_API dw_status dw_sync_open(dw_store *store, const char *upstream, dw_sync **sync, dw_error *err);
DW_API void dw_sync_close(dw_sync *sync);

/* Names the database that the URL leads to. Tables of any other are captured only by a `from` that
 * has a database. Call it before dw_sync_table. */
DW_API dw_status dw_sync_home(dw_sync *sync, const char *database, dw_error *err);

/* Takes up the newest definition and routes, right after a save. `*generation` differs from an
 * earlier one if they may have changed. */
DW_API dw_status dw_sync_refresh(dw_sync *sync, uint64_t *generation, dw_error *err);

/* Notes are text that the caller keeps in the store, such as what it knows of the upstream's
 * tables. The rows have `name` and `text`. Two names mean something here: "position" is the one
 * saved last, and while "owned" exists, dw_apply refuses to drop the upstream. */
DW_API dw_status dw_sync_notes(dw_sync *sync, dw_rows **rows, dw_error *err);

/* Sets a note for the next save; NULL removes it. */
DW_API dw_status dw_sync_note(dw_sync *sync, const char *name, const char *text, dw_error *err);

/* Stores the transactions and readings that have ended, the notes and the position (unless NULL),
 * in one synced commit. No transaction may be open. `current` is the moment, by this machine's
 * clock, through which the store then has every change, or 0 if that is not known. */
DW_API dw_status dw_sync_save(dw_sync *sync, const char *position, dw_instant current,
                              dw_error *err);

/* Whether to save now, as dw_ingest_due says of a commit. */
DW_API bool dw_sync_due(const dw_sync *sync);

/* The counts as of the last save; and the counts of several upstreams as a report. */
DW_API dw_counts dw_sync_counts(const dw_sync *sync);
DW_API dw_status dw_sync_report(const char *const *upstreams, const dw_counts *counts, size_t count,
                                dw_rows **report, dw_error *err);

/* ---- Tables ---------------------------------------------------------------------------------- */

typedef struct dw_sync_table dw_sync_table;

/* `schema` is PostgreSQL's, or NULL. Close the table before its dw_sync. */
DW_API dw_status dw_sync_table_open(dw_sync *sync, const char *database, const char *schema,
                                    const char *name, dw_sync_table **table, dw_error *err);
DW_API void dw_sync_table_close(dw_sync_table *table);

/* Whether a source or a route takes the table's rows, or they are routes. */
DW_API bool dw_sync_captures(dw_sync_table *table);

/* Whether a source or live table takes rows of both: they must then be read together. */
DW_API bool dw_sync_shares(dw_sync_table *table, dw_sync_table *other);

/* Whether a source or live table that takes it has had no reading of it with its present columns.
 */
DW_API dw_status dw_sync_unread(dw_sync_table *table, bool *unread, dw_error *err);

enum {
    DW_COLUMN_UTC = 1, /* its timestamps are in UTC, and go to the warehouse's zone */

    /* What has happened to it since the table was last read. */
    DW_COLUMN_ADDED = 2,
    DW_COLUMN_RETYPED = 4,
    DW_COLUMN_JOINED_KEY = 8,

    DW_COLUMN_KEY = 16 /* it is in the table's key */
};

/* Forgets the table's columns, and adds one: each row that follows has a value for each. `type` is
 * as in a definition, or NULL if it is not known. */
DW_API void dw_sync_columns_clear(dw_sync_table *table);
DW_API dw_status dw_sync_column(dw_sync_table *table, const char *name, const char *type,
                                unsigned flags, dw_error *err);

/* Right after a save: adds and widens columns of the table's sources that have "schema": "follow",
 * as dw_apply would. What it cannot follow goes to `notice`; DW_STORE if that is the key. So does
 * a column of the table's key that is not in a source's. With `ahead`, the table is as it will be
 * later in the log, and those notices are left to the call that precedes its reading. */
DW_API dw_status dw_sync_follow(dw_sync_table *table, bool ahead, dw_error *err);

/* ---- Transactions ---------------------------------------------------------------------------- */

typedef enum dw_change { DW_INSERT, DW_UPDATE, DW_DELETE, DW_TRUNCATE } dw_change;

/* Adds a change to the open transaction. An insert has `after`, a delete `before`, an update
 * `after` and, if its key changes, `before`; what a change lacks is NULL. An `absent` array, which
 * may be NULL, marks the values that the server left out. A number or a time may be given as
 * DW_TEXT. A value that does not fit is rejected or NULL, as its source says; a key that does not
 * is DW_STORE.
 */
DW_API dw_status dw_sync_change(dw_sync_table *table, dw_change change, const dw_value *before,
                                const bool *before_absent, const dw_value *after,
                                const bool *after_absent, dw_error *err);

/* Whether two values of one column are given alike. */
DW_API bool dw_sync_same_value(const dw_value *a, const dw_value *b);

/* The number of changes in the open transaction; and taking back those after the first `count`. */
DW_API uint64_t dw_sync_held(const dw_sync *sync);
DW_API dw_status dw_sync_rewind(dw_sync *sync, uint64_t count, dw_error *err);

/* Sets the open transaction aside under a name, as XA PREPARE does. */
DW_API dw_status dw_sync_prepare(dw_sync *sync, const char *name, dw_error *err);

/* Makes it the open one again. DW_NOT_FOUND, which is no failure, if there is none of that name or
 * the definition has changed since. */
DW_API dw_status dw_sync_recall(dw_sync *sync, const char *name, dw_error *err);

/* Ends the open transaction. Its changes take this time, or that of the one before if it is later.
 */
DW_API dw_status dw_sync_commit(dw_sync *sync, dw_instant time, dw_error *err);

/* ---- Readings -------------------------------------------------------------------------------- */

/* A reading is all rows of some tables at the place in the log where the last save stands. Begin it
 * right after that save, add each table, give its rows, and end it. Only what differs from the
 * store is kept, deletes too, under the reading's time. */
typedef enum dw_reading_mode {
    DW_READ_STORE,
    DW_READ_COMPARE, /* store nothing, and list the differences */
    /* After the rows, give every transaction from the oldest that the log has up to the reading.
     * Empty sources get the past that those show. */
    DW_READ_HISTORY
} dw_reading_mode;

DW_API dw_status dw_sync_read_begin(dw_sync *sync, dw_reading_mode mode, dw_instant time,
                                    dw_error *err);
DW_API dw_status dw_sync_read_table(dw_sync_table *table, dw_error *err);
DW_API dw_status dw_sync_read_row(dw_sync_table *table, const dw_value *values, dw_error *err);

/* In DW_READ_HISTORY: when the log begins; and that it does not tell all that has become of a
 * table, whose past therefore begins with the next commit. */
DW_API void dw_sync_log_began(dw_sync *sync, dw_instant time);
DW_API void dw_sync_log_misses(dw_sync_table *table);

/* In DW_READ_COMPARE, `*differences` is NULL if there are none, and else has `_table`, the key's
 * columns, `_change`, `_column`, `_old` and `_new`; `_change` is "doubled" for a key that several
 * rows have. In other modes `differences` may be NULL. */
DW_API dw_status dw_sync_read_end(dw_sync *sync, dw_rows **differences, dw_error *err);

#ifdef __cplusplus
}
#endif
#endif
