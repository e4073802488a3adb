/* A driver knows one kind of database server: its protocol, its catalog and its values. The engine
 * beside this file does the rest for every kind: it holds transactions to their end, stores
 * positions and catalogs, reads tables again, follows the schema, reconnects and reports.
 *
 *   link      a driver's connections to one server
 *   position  text from which the log can be resumed, between two transactions; it is stored, and
 *             may be given to another server, such as a promoted replica
 *   mark      a number that orders the places in the log of the server at hand; it is not stored
 *   captured  of a table: some source or route takes its rows
 *
 * 1. One thread makes all calls on a link, `cancel` aside, and the calls block. Minutes may pass
 *    between two calls, while a load has the store: the driver sets its sessions' timeouts so that
 *    the server waits.
 * 2. A call that fails returns false with `err` set: DW_USAGE for a wrong URL, setting or grant,
 *    with the statement that mends it on the same line, and else DW_STORE. The engine adds the
 *    upstream's name, closes the link, and may open another. No message holds the password.
 * 3. When a call to the sink returns false, `err` is set, and the driver's own call fails with it.
 * 4. A snapshot holds exactly the transactions that end at or before its mark.
 * 5. The stream and a snapshot can be open at once, and `probe` and `catalog` be called meanwhile.
 *    To read a table again, the engine opens a snapshot, streams on to its mark, and then scans.
 * 6. A row is never decoded by a table that is not known to fit it. */
#ifndef UPSTREAM_DRIVER_H
#define UPSTREAM_DRIVER_H

#include "input/upstream/catalog.h"

#define OWNER_OF(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* PostgreSQL's LSN; or the binlog's number, shifted left by 40, plus the offset in it. */
typedef uint64_t log_mark;
#define MARK_NEVER UINT64_MAX

/* ---- What a driver delivers ---- */

/* A value for each column of the table, borrowed for the call. It is DW_NULL, or:
 *
 *   DW_INT, DW_FLOAT, DW_BOOL
 *   DW_DECIMAL             the digits of any exact number, also of an integer past 2^63
 *   DW_DATE, DW_TIMESTAMP  of the years 1 to 9999; in a `utc` column, the wall clock of UTC
 *   DW_TEXT                UTF-8; bytes are in base64
 *
 * A number, date or timestamp may also be DW_TEXT, as the server prints it, and one that has no
 * other form must be: "NaN", "2020-00-15". The library then finds whether it fits its column. */
struct image {
    const dw_value *values;
    const bool *absent; /* for each column, whether the server left it out; NULL if it left none */
};

enum change { CHANGE_INSERT, CHANGE_UPDATE, CHANGE_DELETE, CHANGE_TRUNCATE };

/* Why the rows in the log do not tell all that became of a table. */
enum doubt {
    DOUBT_DDL,       /* DDL names it: its columns and its rows may have changed */
    DOUBT_UNDECODED, /* rows were passed over: no table is known to fit them, or they hold a JSON
                        difference without the document */
    DOUBT_STATEMENT  /* a statement that names it was logged in place of its rows */
};

/* The engine, as the stream sees it. The changes since the last `commit`, `rollback` or `prepare`
 * are the open transaction; nothing announces its beginning. */
struct sink {
    /* Whether the table is captured. If so, `*stored` is the table as it is at this place in the
     * log, or NULL if that is not known. Ask anew in each transaction: it is quick. */
    bool (*captures)(struct sink *sink, const struct table_name *name, const struct table **stored);

    /* A change of a captured table. `table` is the stored one, or one that the driver has built
     * from the log, with at least each column's name and `utc`. An insert has only `after`, a
     * delete only `before`, and a truncate neither. An update has `after`, in which a column that
     * is absent has kept its value, and `before` unless the key is the same. */
    bool (*change)(struct sink *sink, const struct table *table, enum change change,
                   const struct image *before, const struct image *after);

    /* Rows of a table that is not captured were passed over. It may be a cascade's parent. */
    void (*passed)(struct sink *sink, const struct table_name *name, enum change change);

    /* The engine has the table read again, or stops; its history begins after this. A name that is
     * not captured is ignored, so a driver may report every word of a statement. */
    bool (*doubt)(struct sink *sink, const struct table_name *name, enum doubt doubt);

    /* Within the open transaction. */
    bool (*savepoint)(struct sink *sink, const char *name);
    bool (*rollback_to)(struct sink *sink, const char *name);

    /* Each of these ends the open transaction, which may be empty, as that of DDL is. */
    bool (*commit)(struct sink *sink, dw_instant time);
    bool (*rollback)(struct sink *sink);

    /* XA: ends the open transaction, whose changes wait for `resolve` under the name `xid`, which
     * is printable. During this call `position` must still be the one before the transaction: from
     * there the engine fetches it again after a restart. */
    bool (*prepare)(struct sink *sink, const char *xid);

    /* XA COMMIT or XA ROLLBACK, which is a transaction of its own and is ended by this call. */
    bool (*resolve)(struct sink *sink, const char *xid, bool commit, dw_instant time);
};

/* Takes a row of a snapshot, with no column absent. */
typedef bool row_taker(void *context, const dw_value *values);

/* Chooses among a server's tables. */
struct table_filter {
    bool (*wants)(void *context, const struct table_name *name);
    void *context;
};

/* ---- What the engine gives a link, and asks of it ---- */

/* It outlives the link. */
struct link_setup {
    const char *name;     /* of the upstream */
    const char *url;      /* it holds no password */
    const char *password; /* NULL: the client library's own file may have one */
    const char *slot; /* PostgreSQL's slot and publication: "dwctl_NAME", unless it is defined */

    /* What this store has made on the server, in the driver's own words; "" if nothing. `own`
     * changes it in a commit of its own: call it before making a thing, and after dropping it. */
    const char *owned;
    bool (*own)(struct link_setup *setup, const char *owned, dw_error *err);

    void (*notice)(struct link_setup *setup, const char *message);
};

/* The start of a driver's own struct. */
struct link {
    const char *database; /* the one that the URL names */

    /* Set with a failure that no retry can mend, since the log cannot be continued: it was purged,
     * the slot is lost or ahead, the server is another, an event is unknown. The message names the
     * cause, and the engine adds the way out. */
    bool gap;

    /* Set when `scan` fails because DDL has changed the table since the snapshot began, or waits
     * to. The link is still of use, and another snapshot may succeed. */
    bool overtaken;
};

/* The server at one moment. */
struct probe {
    log_mark end;        /* every transaction that has been committed ends at or before it */
    dw_instant now;      /* by the server's clock */
    uint64_t held_bytes; /* of log that the server keeps only for this store */
};

struct snapshot {
    struct catalog catalog; /* the tables as they are at `mark`; the engine frees it */
    log_mark mark;
    const char *position; /* of `mark`; the link's, until the snapshot ends */
    dw_instant time;      /* by the server's clock */
};

enum stream {
    STREAM_FAILED,
    STREAM_MORE,   /* something was read, and more may be waiting */
    STREAM_IDLE,   /* nothing has come for about 100 ms */
    STREAM_AT_GOAL /* between transactions; all that end at or before the goal are delivered */
};

struct driver {
    const char *scheme; /* of its URLs */
    bool logs_ddl;      /* so its catalog seldom has news that the log has not told */

    /* Reads the URL, and touches no network. NULL if that fails. */
    struct link *(*open)(struct link_setup *setup, dw_error *err);
    bool (*connect)(struct link *link, dw_error *err);
    void (*close)(struct link *link);

    /* From any thread, between `open` and `close`: the call under way soon fails, as do all later
     * ones. */
    void (*cancel)(struct link *link);

    /* Checks the server's settings and the account's grants, and changes nothing. `first` is set
     * before a store's first snapshot: advice, such as that TLS is unverified, then goes to
     * `notice`. */
    bool (*check)(struct link *link, bool first, dw_error *err);

    /* Adds the tables that the account can see and the filter wants, as they are now, with no views
     * and none of the server's own. The key is the primary one, or a unique one with no NULLs. */
    bool (*catalog)(struct link *link, const struct table_filter *filter, struct catalog *catalog,
                    dw_error *err);
    bool (*probe)(struct link *link, struct probe *probe, dw_error *err);

    /* Opens a snapshot of the tables that the filter wants, and sees to it that the stream has
     * their changes from its mark on. With `anew` no stream is open, the filter wants every
     * captured table, and the stream will start at this snapshot: PostgreSQL makes its slot, in
     * place of one that it owns. One snapshot is open at a time. */
    bool (*snapshot)(struct link *link, const struct table_filter *filter, bool anew,
                     struct snapshot *snapshot, dw_error *err);

    /* Delivers every row of one of the snapshot's tables, in any order, or fails. */
    bool (*scan)(struct link *link, const struct table *table, row_taker *take, void *context,
                 dw_error *err);
    void (*end_snapshot)(struct link *link);

    /* Starts the stream, in place of one that is open. A NULL position is the start of the oldest
     * log that the server has, and is given only to a driver that `has_history`. */
    bool (*start)(struct link *link, const char *position, struct sink *sink, dw_error *err);
    bool has_history;

    /* Delivers what comes next, about a packet's worth, with at most one transaction's end, and
     * nothing of a transaction that ends after `goal`. STREAM_AT_GOAL needs no waiting if the
     * stream is there already. */
    enum stream (*read)(struct link *link, log_mark goal, dw_error *err);

    /* Where the last transaction that the stream has delivered ends, or where it was started. The
     * log can be ahead of what a snapshot sees, and the engine then opens another. */
    log_mark (*delivered)(struct link *link);

    /* The position after the last transaction that has ended, or further if the log has nothing of
     * interest up to there; the link's, until its next call. NULL if memory runs out. */
    const char *(*position)(struct link *link);

    /* The time at which the log that was started with a NULL position begins; 0 until it is read.
     */
    dw_instant (*log_began)(struct link *link);

    /* The store has committed this position, so the server may drop the log before it. May be NULL.
     */
    bool (*acknowledge)(struct link *link, const char *position, dw_error *err);

    /* Drops what the store owns on the server. May be NULL. */
    bool (*detach)(struct link *link, dw_error *err);
};

/* Each is linked only if its client library was found: see WITH_MYSQL and WITH_POSTGRESQL. */
extern const struct driver mysql_driver, postgresql_driver;

#endif
