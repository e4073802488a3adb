/* libdwstore: a data warehouse in one folder. This header is the library's manual.
 *
 * Errors. A call that can fail returns a dw_status and, unless that is DW_OK or DW_DONE, leaves a
 * sentence in `*err`, which is never NULL and need not be initialised. A call that fails sets its
 * other outputs to NULL. The library never prints and never exits.
 *
 * Lifetimes. Arguments are borrowed for the call only, unless it says otherwise. Close every
 * dw_rows and dw_ingest before their dw_store. Every close accepts NULL.
 *
 * Threads. Any number of threads may make calls on one dw_store at once. A dw_rows is used by one
 * thread at a time, and a dw_ingest only by the thread that opened it. Do not use a store across
 * fork().
 *
 * Processes. Any number may open one store, on a local file system. Readers see one commit and
 * never wait for another process. One writes at a time, and every commit is synced.
 *
 * Growth. A program compiled against this header runs on every later library. Only the structs
 * named dw_..._request grow, at their end. Their first member is their size, and zero is every
 * other member's default, so write `dw_scan_request request = {.size = sizeof request, ...}`.
 * The function dw_X_with takes the request; dw_X is its short form. A request that sets a member
 * which the linked library lacks is DW_USAGE.
 */
#ifndef DWSTORE_H
#define DWSTORE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define DW_API __attribute__((visibility("default")))

#define DW_VERSION "1.1.0"
#define DW_FORMAT_VERSION 2

/* The version of the library that is linked, as a static string. */
DW_API const char *dw_version(void);

/* ---- Errors and limits ------------------------------------------------------------------- */

/* The values up to DW_STORE are dwctl's exit statuses. */
typedef enum dw_status {
    DW_OK = 0,
    DW_NOT_FOUND = 1, /* a lookup found no row */
    DW_USAGE = 2,     /* a wrong call or definition */
    DW_DATA = 3,      /* bad input data */
    DW_STORE = 4,     /* the work could not be done: dw_error_cause says why */
    DW_DONE = 5       /* no more rows; not an error */
} dw_status;

typedef struct dw_error {
    dw_status code;
    char message[1024];
} dw_error;

/* Later libraries may add causes. */
typedef enum dw_cause {
    DW_CAUSE_NONE = 0, /* the status is not DW_STORE, or none of these applies */
    DW_CAUSE_DAMAGE,   /* the store's files do not hold what was written */
    DW_CAUSE_IO,       /* the system refused a read or a write; a full disk too */
    DW_CAUSE_MEMORY,   /* no memory, address space or thread was to be had */
    DW_CAUSE_BUSY,     /* others are using the store: the same call may succeed later */
    DW_CAUSE_CANCELLED /* by dw_cancel */
} dw_cause;

/* Why a call failed with DW_STORE. `err` is as the call left it, or a copy of the whole struct. */
DW_API dw_cause dw_error_cause(const dw_error *err);

typedef struct dw_wording {
    const char *phrase; /* the library's: a printf format, before any user's text is put in */
    const char *ours;   /* what to say instead, with the same conversions in the same order */
} dw_wording;

/* Messages name no flag or command. A program that has some can word the advice in its own terms,
 * as dwctl does. Call this before anything else: it holds for the process, which keeps the array.
 */
DW_API void dw_set_wording(const dw_wording *wording, size_t count);

enum {
    DW_LINE_BYTES_MAX = 16 << 20,
    DW_KEY_BYTES_MAX = 400,
    DW_KEY_COLUMNS_MAX = 16,
    DW_COLUMNS_MAX = 1000,
    DW_JSON_DEPTH_MAX = 100,
    DW_NAME_BYTES_MAX = 128,
    DW_LOOKUPS_MAX = 32
};

/* The candidate that `word` is most likely a misspelling of, or NULL if none is close. */
DW_API const char *dw_suggest(const char *word, const char *const *candidates, size_t count);

/* ---- Days and times ---------------------------------------------------------------------- */

/* A calendar day: 0001-01-01 is 1, and the day after `d` is `d + 1`. */
typedef int32_t dw_day;

/* Microseconds since 1970-01-01 00:00:00 UTC. */
typedef int64_t dw_instant;

enum {
    DW_DAY_NONE = 0,       /* not given; before every day */
    DW_DAY_OPEN = 3652060, /* 9999-99-99; after every day */
    DW_DAY_TEXT_BYTES = 11
};

/* Reads `YYYY-MM-DD` or `9999-99-99`. DW_USAGE for anything else. */
DW_API dw_status dw_day_parse(const char *text, dw_day *day, dw_error *err);

/* Writes the day with a final NUL, and returns `text`. */
DW_API char *dw_day_format(dw_day day, char text[DW_DAY_TEXT_BYTES]);

/* ---- Rows: every answer and every report --------------------------------------------------- */

typedef struct dw_store dw_store;
typedef struct dw_rows dw_rows;

typedef enum dw_type {
    DW_NULL = 0,
    DW_INT,       /* integer */
    DW_DECIMAL,   /* text: every digit, such as -16.20 */
    DW_FLOAT,     /* real */
    DW_BOOL,      /* integer: 0 or 1 */
    DW_TEXT,      /* text: UTF-8, which may hold NUL bytes */
    DW_DATE,      /* integer: a dw_day */
    DW_TIMESTAMP, /* integer: microseconds since 1970-01-01 00:00:00 on the wall clock */
    DW_JSON       /* text: a live table's number, array or object, as JSON */
} dw_type;

typedef struct dw_value {
    dw_type type;
    bool plain; /* the text is known to hold only ASCII letters and digits */
    union {
        int64_t integer;
        double real;
        const char *text; /* `size` bytes, with no final NUL */
    };
    size_t size;
} dw_value;

/* Moves to the next row, at first the first one. DW_DONE after the last; DW_STORE for a damaged
 * row. Rows read from tables pin one commit until they are closed, and no page freed since can be
 * used again meanwhile: do not keep them open for hours. */
DW_API dw_status dw_rows_next(dw_rows *rows, dw_error *err);

/* The number of columns, and a column's name, which lives until `rows` is closed. */
DW_API size_t dw_rows_width(const dw_rows *rows);
DW_API const char *dw_rows_name(const dw_rows *rows, size_t column);

/* Every value of a column has the column's type, or is NULL. A live table's columns are DW_JSON,
 * and also hold DW_TEXT and DW_BOOL. */
typedef struct dw_column {
    dw_type type;  /* DW_NULL if only the values tell, as for most SQL expressions */
    int precision; /* of a decimal: its digits, and */
    int scale;     /* how many of them follow the point */
} dw_column;

/* A column's type, which is known before the first row. All zero if there is no such column. */
DW_API dw_column dw_rows_column(const dw_rows *rows, size_t column);

/* A value of the current row, by position or by name; NULL if there is no such column. It is
 * borrowed until the next dw_rows_next. A row's values lie in one array. */
DW_API const dw_value *dw_rows_value(const dw_rows *rows, size_t column);
DW_API const dw_value *dw_rows_find(const dw_rows *rows, const char *name);

DW_API void dw_rows_close(dw_rows *rows);

typedef enum dw_format {
    DW_FORMAT_JSONL = 0,
    DW_FORMAT_TABLE,
    DW_FORMAT_CSV,
    DW_FORMAT_TSV,
    DW_FORMAT_HIVE,    /* Hive text: no header */
    DW_FORMAT_JSON,    /* one array of objects */
    DW_FORMAT_PARQUET, /* one file; the open end is 9999-12-31 unless `open_end` is given */
    DW_FORMAT_SQLITE,  /* for an export only */
    DW_FORMAT_EVENTS,  /* for an export only: a source's events, as lines that an ingest reads */
    DW_FORMAT_XLSX     /* a workbook of one sheet; the open end is as for Parquet */
} dw_format;

typedef struct dw_output {
    dw_format format;
    dw_day open_end;  /* printed in place of 9999-99-99, if given */
    bool terminal;    /* control characters are escaped in every format */
    bool spreadsheet; /* CSV and TSV: text that a spreadsheet would compute stays text */
    /* Takes the next bytes, on the calling thread. Returns 0, or an errno that ends the call. */
    int (*write)(void *context, const char *bytes, size_t size);
    void *context;
} dw_output;

/* Writes the rows that are left, on several threads where that pays. DW_STORE if `write` fails. */
DW_API dw_status dw_rows_write(dw_rows *rows, const dw_output *output, dw_error *err);

struct ArrowArrayStream; /* of Arrow's C stream interface */

/* Makes the rows that are left an Arrow stream, with the column types of DW_FORMAT_PARQUET. A SQL
 * result is read to its end first. On success the stream owns `rows` and, unless it is NULL,
 * `handle`, such as the clone that they were read through: releasing it closes both. */
DW_API dw_status dw_rows_arrow(dw_rows *rows, dw_store *handle, struct ArrowArrayStream *stream,
                               dw_error *err);

/* Copies text that may quote anyone's data, such as a message, with its control characters and
 * stray bytes escaped as for a terminal. `out` has `room` bytes, at least 8, and ends with a NUL.
 * Returns how many bytes of the text went in. Any thread may call it, and it cannot fail. */
DW_API size_t dw_escape(const char *text, size_t size, char *out, size_t room);

/* ---- Opening a store ------------------------------------------------------------------------ */

typedef struct dw_progress {
    const char *task; /* such as "load dim_user_info 2020-06-14" */
    const char *unit; /* such as "bytes" or "events" */
    uint64_t done;
    uint64_t total; /* 0 if unknown */
} dw_progress;

/* Every member may be NULL. Callbacks run on the thread that made the call, and must not call the
 * library. */
typedef struct dw_options {
    const char *mask_key;             /* the secret of hmac-sha256 masks; copied */
    dw_instant (*now)(void *context); /* default: the system's clock */
    void (*notice)(void *context, const char *message); /* warnings, and "waiting for ..." */
    void (*progress)(void *context, const dw_progress *progress); /* often, during long work */
    void *context;                                                /* kept until dw_close */
} dw_options;

/* The definition of a built-in preset, as a static string. DW_USAGE for an unknown name. */
DW_API dw_status dw_preset(const char *name, const char **definition, dw_error *err);

/* Creates a store in `folder` from a JSON definition. DW_USAGE for a wrong definition or a folder
 * that holds a store. `options` may be NULL, here and below. */
DW_API dw_status dw_init(const char *folder, const char *definition, size_t size,
                         const dw_options *options, dw_error *err);

/* DW_USAGE if `folder` holds no store; DW_STORE if it is damaged or of a newer format. */
DW_API dw_status dw_open(const char *folder, const dw_options *options, dw_store **store,
                         dw_error *err);

/* No other thread may be using the store. */
DW_API void dw_close(dw_store *store);

/* The same for a process that is about to exit, and milliseconds quicker: the map and the file
 * locks are left for the system to release. */
DW_API void dw_close_at_exit(dw_store *store);

typedef struct dw_clone_request {
    size_t size;
    /* Every read through the clone sees the commit that is newest now, which stays pinned as by
     * open rows. A write through it is DW_USAGE. */
    bool one_commit;
} dw_clone_request;

/* Another handle on the store, with the same options. It is cheap, and keeps the store open
 * until it is closed too. `request` may be NULL. */
DW_API dw_status dw_clone(dw_store *store, const dw_clone_request *request, dw_store **clone,
                          dw_error *err);

/* Stops the work on this handle for good: its calls and rows, running or later, fail with
 * DW_CAUSE_CANCELLED. A scan, query, export, verify or backup stops at once; a call that writes, in
 * place of its next commit. Other handles, clones too, go on. Any thread or signal handler may call
 * it. */
DW_API void dw_cancel(dw_store *store);

/* The definition as it was given, with a final NUL. The caller frees it with free(). */
DW_API dw_status dw_definition(dw_store *store, char **definition, dw_error *err);

typedef struct dw_apply_options {
    bool dry_run;
    bool drop; /* columns, tables and sources that are left out are deleted */
} dw_apply_options;

/* Changes the definition in one transaction; the report has a row per change. DW_USAGE for a
 * change that is refused. Here and below, `report` may be NULL; else the caller closes it. */
DW_API dw_status dw_apply(dw_store *store, const char *definition, size_t size,
                          const dw_apply_options *options, dw_rows **report, dw_error *err);

/* ---- Routes ---------------------------------------------------------------------------------- */

typedef struct dw_route {
    const char *source_table;
    const char *sink_table;
    const char *sink_columns; /* comma-separated */
    const char *sink_pk;      /* comma-separated; NULL means "id" */
    bool apply_deletes;
} dw_route;

/* Adds or replaces the route to `live.<sink_table>`. DW_USAGE for a bad name or key. */
DW_API dw_status dw_route_add(dw_store *store, const dw_route *route, dw_error *err);

/* Stops the feed and keeps the table. DW_USAGE if there is no such route. */
DW_API dw_status dw_route_remove(dw_store *store, const char *sink_table, dw_error *err);

DW_API dw_status dw_routes(dw_store *store, dw_rows **rows, dw_error *err);

/* ---- Ingest ---------------------------------------------------------------------------------- */

/* One run in the ledger. After any failure only dw_ingest_counts and dw_ingest_close are of use;
 * what was not committed is dropped, and can be ingested again. */
typedef struct dw_ingest dw_ingest;

typedef enum dw_input_kind {
    DW_INPUT_EVENTS = 0, /* Maxwell, Debezium and Canal lines */
    DW_INPUT_ROWS,       /* plain rows, of the kind that each file's extension names */
    DW_INPUT_CSV,
    DW_INPUT_TSV,
    DW_INPUT_HIVE,
    DW_INPUT_JSONL,
    DW_INPUT_SQL /* a dump of MySQL or MariaDB, whose rows go where events would */
} dw_input_kind;

typedef enum dw_date_order { DW_DATES_YMD = 0, DW_DATES_DMY, DW_DATES_MDY } dw_date_order;

/* How to read a file. All zero: events in UTF-8. */
typedef struct dw_reading {
    dw_input_kind kind;
    const char *encoding; /* an iconv name */
    dw_date_order date_order;
    bool decimal_comma;
} dw_reading;

typedef struct dw_ingest_options {
    dw_reading reading;
    /* The source that takes plain rows, or a table, which stands for its source. With events, it
     * is the only thing fed. */
    const char *source;
    dw_day day;               /* the day of every event; required for plain rows */
    bool strict;              /* one commit, and none if anything is rejected */
    bool dry_run;             /* count, and store nothing */
    bool full;                /* the rows are the whole table; implies `strict` */
    bool replace;             /* first remove the day's plain rows */
    const char *rejects_path; /* rejected lines are appended to this file */
} dw_ingest_options;

typedef struct dw_counts {
    uint64_t run; /* 0 until the first commit, and in a dry run */
    uint64_t read, stored, duplicate, ignored, unrouted, rejected;
} dw_counts;

/* `options` may be NULL; its strings are kept until dw_ingest_close. DW_USAGE for options that do
 * not fit together, or a missing or wrong mask key. */
DW_API dw_status dw_ingest_open(dw_store *store, const dw_ingest_options *options,
                                dw_ingest **ingest, dw_error *err);

typedef struct dw_ingest_request {
    size_t size;
    dw_reading reading; /* this and the next seven are as in dw_ingest_options */
    const char *source;
    dw_day day;
    bool strict, dry_run, full, replace;
    const char *rejects_path;
    /* In place of `day`, for plain rows: the moment at which they were read, written as in dw_when.
     * Changes made after it come after them. */
    const char *at;
    bool refill; /* a replayed event gives its stored copy the columns that were declared since */
} dw_ingest_request;

DW_API dw_status dw_ingest_open_with(dw_store *store, const dw_ingest_request *request,
                                     dw_ingest **ingest, dw_error *err);

/* Reads files, folders of files, and "-" for standard input, on every core, committing on the
 * way. A bad line is rejected and is no error; DW_DATA for a file that cannot be read as a whole,
 * DW_USAGE for one that does not exist. */
DW_API dw_status dw_ingest_files(dw_ingest *ingest, const char *const *paths, size_t count,
                                 dw_error *err);

/* Whole lines of events in memory. */
typedef struct dw_chunk {
    const char *data;
    size_t size;
    const char *origin; /* what rejects call the input; may be NULL */
    uint64_t line;      /* the number of the first line */
    /* Names an input that is resumed after a restart (at most 400 bytes); may be NULL. An upstream
     * transaction that is open at a commit is then carried on by the input's next chunk. */
    const char *input;
    /* The chunk is one message of the Kafka partition `input`, at this offset. */
    bool message;
    int64_t offset;
} dw_chunk;

/* Takes a chunk. Nothing is stored before the next commit. After a route
 * event or a truncate the write lock is held until then: see dw_ingest_due. */
DW_API dw_status dw_ingest_feed(dw_ingest *ingest, const dw_chunk *chunk, dw_error *err);

/* Whether to commit now: the write lock is held, or the events fall in thousands of
 * partitions. Memory is no reason to: what does not fit waits in a temporary file. */
DW_API bool dw_ingest_due(const dw_ingest *ingest);

/* Sets the text that says how far `input` has been fed; it is stored by the next commit, with the
 * events. NULL forgets the input and ends its open upstream transaction. */
DW_API dw_status dw_ingest_position(dw_ingest *ingest, const char *input, const char *position,
                                    dw_error *err);

/* Stores what was fed, in one synced transaction. Under `strict`, `full`, `replace`, `refill` and
 * `dry_run` it commits nothing and still returns DW_OK: such a run is stored, if at all, by
 * dw_ingest_finish. */
DW_API dw_status dw_ingest_commit(dw_ingest *ingest, dw_error *err);

/* Commits and ends the run; the report has one row, the counts. DW_DATA if all events were
 * rejected, or any under `strict`: the report is made all the same. */
DW_API dw_status dw_ingest_finish(dw_ingest *ingest, dw_rows **report, dw_error *err);

/* The counts as of the last commit. */
DW_API dw_counts dw_ingest_counts(const dw_ingest *ingest);

DW_API void dw_ingest_close(dw_ingest *ingest);

/* Sets why `input` has stopped, for dw_check; NULL clears that. A NULL input clears all. */
DW_API dw_status dw_input_trouble(dw_store *store, const char *input, const char *trouble,
                                  dw_error *err);

/* The stored inputs: `input`, `position`, `trouble`. */
DW_API dw_status dw_inputs(dw_store *store, dw_rows **rows, dw_error *err);

/* Drafts a definition that takes the files' events or rows; what to check goes to `notice`. The
 * caller frees it with free(). DW_DATA if the files hold nothing to go by. */
DW_API dw_status dw_infer(const char *const *paths, size_t count, const dw_reading *reading,
                          const dw_options *options, char **definition, dw_error *err);

/* A definition that is drafted table by table, from a database's catalog: each gets a source and a
 * zipper. A failure is kept until dw_draft_finish. One thread at a time. */
typedef struct dw_draft dw_draft;

/* `notice` names the tables that are left out, and the personal-looking columns with no mask. */
DW_API dw_status dw_draft_open(const dw_options *options, dw_draft **draft, dw_error *err);

/* Before the first table: adds this upstream, which every source then follows. */
DW_API void dw_draft_upstream(dw_draft *draft, const char *name, const char *url);

/* Starts a table. `from` is as in a source; `stem` is made into what follows `ods_` and `dim_`. */
DW_API void dw_draft_table(dw_draft *draft, const char *from, const char *stem);

/* Adds a column to it. `type` is as in a definition; with a `mask`, which may be NULL, it is text.
 * `key_place` counts from 1, and is 0 outside the key. A table with no key is left out. */
DW_API void dw_draft_column(dw_draft *draft, const char *name, const char *type, size_t key_place,
                            const char *mask);

/* The caller frees the definition with free(). With no `timezone` it has UTC, and a notice says
 * so. DW_DATA if no table got a source. */
DW_API dw_status dw_draft_finish(dw_draft *draft, const char *timezone, char **definition,
                                 dw_error *err);
DW_API void dw_draft_close(dw_draft *draft);

enum { DW_TYPE_TEXT_BYTES = 16 };

/* The column type for a type of MySQL or MariaDB, such as "decimal(20,0)" for "bigint unsigned".
 * Writes it to `room`, and returns that. */
DW_API const char *dw_mysql_type(const char *mysql_type, char room[DW_TYPE_TEXT_BYTES]);

/* Takes back what an ingest stored in sources. DW_USAGE if `run` is no ingest, or has events on a
 * sealed day. */
DW_API dw_status dw_retract(dw_store *store, uint64_t run, dw_rows **report, dw_error *err);

/* ---- Loads ----------------------------------------------------------------------------------- */

typedef struct dw_load_options {
    dw_day day;        /* default: yesterday */
    const char *table; /* only this table and those that it looks up; default: all */
    bool dry_run;
    bool scheduled; /* not by hand: does nothing while a rollback has paused the schedule */
} dw_load_options;

/* Restates what is stale, in one transaction, then loads each missing day in one of its own. The
 * report has a row per table. DW_USAGE for a day after today. DW_DATA if a SQL table's statement
 * failed: the tables that do not read it are loaded, and the report is made, all the same. */
DW_API dw_status dw_load(dw_store *store, const dw_load_options *options, dw_rows **report,
                         dw_error *err);

/* Takes every table back to how it stood after loading `day`, and pauses the schedule. DW_USAGE
 * if that would undo a sealed day. */
DW_API dw_status dw_rollback(dw_store *store, dw_day day, dw_rows **report, dw_error *err);

/* ---- Questions -------------------------------------------------------------------------------
 * Each returns rows for the caller to close, and DW_USAGE for an unknown table or a malformed key.
 * A key is its columns as text. An answer from a stale table or a day not loaded comes with a
 * notice. */

/* Give at most one; with neither, the current row. */
typedef struct dw_when {
    dw_day as_of;
    const char *at; /* a time in the warehouse's zone, or with an offset */
} dw_when;

/* One row, or DW_NOT_FOUND. `when` may be NULL. */
DW_API dw_status dw_get(dw_store *store, const char *table, const char *const *key, size_t count,
                        const dw_when *when, dw_rows **rows, dw_error *err);

/* A row for each CSV line (key columns, then an optional day that overrides `as_of`) of the file
 * `path`, or of standard input for "-", in order. A miss has only its key. dw_rows_next gives
 * DW_DATA for a malformed line. `reading` may be NULL. */
DW_API dw_status dw_get_keys(dw_store *store, const char *table, const char *path, dw_day as_of,
                             const dw_reading *reading, dw_rows **rows, dw_error *err);

/* Every version of a key, oldest first, or DW_NOT_FOUND. */
DW_API dw_status dw_history(dw_store *store, const char *table, const char *const *key,
                            size_t count, dw_rows **rows, dw_error *err);

/* For each row of dw_history, in its order, the days on which it held: `start_date` and `end_date`.
 * So a snapshot table's changes get their dates, and a delete shows as a gap, or as a last period
 * that is not open. DW_USAGE for a source or a live table. */
DW_API dw_status dw_periods(dw_store *store, const char *table, const char *const *key,
                            size_t count, dw_rows **rows, dw_error *err);

/* Give at most one; with neither, every row, partition by partition. */
typedef struct dw_scan_options {
    dw_day partition;
    dw_day as_of;
} dw_scan_options;

/* Rows in key order. `options` may be NULL. */
DW_API dw_status dw_scan(dw_store *store, const char *table, const dw_scan_options *options,
                         dw_rows **rows, dw_error *err);

/* A key's columns as text: all, or the first few. */
typedef struct dw_key {
    const char *const *columns;
    size_t count;
} dw_key;

typedef struct dw_scan_request {
    size_t size;
    const char *table;
    dw_day partition, as_of;    /* as in dw_scan_options */
    const char *const *columns; /* only these, in this order; none is all */
    size_t column_count;
    dw_key from,
        through; /* inclusive, so a key that starts with `through` is inside; none is no bound */
} dw_scan_request;

DW_API dw_status dw_scan_with(dw_store *store, const dw_scan_request *request, dw_rows **rows,
                              dw_error *err);

/* One read-only SQL statement over one commit. DW_USAGE for a mistake, with its place. */
DW_API dw_status dw_query(dw_store *store, const char *sql, dw_rows **rows, dw_error *err);

/* A value for the `:name` of a statement. It is never read as SQL. */
typedef struct dw_parameter {
    const char *name; /* without the colon */
    dw_value value;
} dw_parameter;

typedef struct dw_query_request {
    size_t size;
    const char *sql;
    const dw_parameter *parameters; /* copied */
    size_t parameter_count;
    /* The statement sees the store as it stood after loading this day, which is its `:day`. By
     * default it sees everything, and `:day` is the last day that every table has loaded. */
    dw_day as_of;
    bool refuse_mask; /* mask() is DW_USAGE: for callers who must not test guesses at a value */
} dw_query_request;

/* Unlike dw_query, it gives a timestamp column as DW_TIMESTAMP, not as text. */
DW_API dw_status dw_query_with(dw_store *store, const dw_query_request *request, dw_rows **rows,
                               dw_error *err);

typedef struct dw_diff_request {
    size_t size;
    const char *table; /* a zipper or snapshot table */
    dw_day from; /* the old rows are the table's of this day; default, with a file: the last */
    dw_day to;   /* the new rows are the table's of this day, or else */
    const char *against; /* those of this file or folder of plain rows; "-" is standard input */
    dw_reading reading;  /* of those; by default, as their extensions say */
} dw_diff_request;

/* What differs, in key order: the key's columns, `_change` (added, removed or changed), and for
 * each column that changed, `_column` with `_old` and `_new` as text. Only a file's own columns are
 * compared. `*differs` says whether there is a row. DW_DATA, here or from dw_rows_next, for a file
 * with a row that cannot be read or a key that is doubled. */
DW_API dw_status dw_diff(dw_store *store, const dw_diff_request *request, bool *differs,
                         dw_rows **rows, dw_error *err);

/* `dt` and `rows` of each partition that has rows. */
DW_API dw_status dw_partitions(dw_store *store, const char *table, dw_rows **rows, dw_error *err);

/* A row per source, table and live table, as `dwctl status` prints. */
DW_API dw_status dw_tables(dw_store *store, dw_rows **rows, dw_error *err);

/* A row for each column of `table`, or of all for NULL: `table`, `column`, `type`, `key` (its place
 * in the key, from 1, or NULL) and `mask`. */
DW_API dw_status dw_describe(dw_store *store, const char *table, dw_rows **rows, dw_error *err);

/* A row for each source or table that a table is built from: `table` and `reads`. */
DW_API dw_status dw_reads(dw_store *store, dw_rows **rows, dw_error *err);

/* A row for each of the `days` days (1 to 3,660) up to `through`, or up to today for DW_DAY_NONE:
 * `day`; its `events` in all sources; its `state`, which is "stale" if it is in any table, "loaded"
 * if it is in all, "due", or NULL for a day before the first event or not yet due; and `next`, true
 * for the day that the next load starts with, which is where a failed one stopped. */
DW_API dw_status dw_calendar(dw_store *store, dw_day through, size_t days, dw_rows **rows,
                             dw_error *err);

/* The newest `limit` runs or rejects (0: all that are kept), oldest first. */
DW_API dw_status dw_runs(dw_store *store, size_t limit, dw_rows **rows, dw_error *err);
DW_API dw_status dw_rejects(dw_store *store, size_t limit, dw_rows **rows, dw_error *err);

typedef struct dw_rejects_request {
    size_t size;
    size_t limit;
    bool times; /* adds the column `time`: when it was stored, or NULL if that is not known */
} dw_rejects_request;

DW_API dw_status dw_rejects_with(dw_store *store, const dw_rejects_request *request, dw_rows **rows,
                                 dw_error *err);

/* Ends the troubles that rejects and drift have raised so far. The list of rejects stays. */
DW_API dw_status dw_rejects_clear(dw_store *store, dw_error *err);

/* ---- The schedule ---------------------------------------------------------------------------- */

/* What the clock and the store say at one moment. */
typedef struct dw_schedule {
    dw_day today;
    dw_day due; /* the newest day whose time to be loaded has come */
    bool has_tables;
    dw_day loaded_through; /* by every table */
    dw_day stale_from;     /* the earliest of any table */
    bool paused;           /* by a rollback */
    uint32_t failures;     /* loads that have failed since the last good one */
    dw_instant last_load;  /* when the newest load ended; 0 if none */
    double last_load_seconds;
    dw_instant last_event;    /* the newest event's time; 0 if none */
    uint32_t retain_days;     /* 0: keep everything */
    dw_day oldest_source_day; /* the oldest source partition that has rows */
} dw_schedule;

DW_API dw_status dw_schedule_at(dw_store *store, dw_instant now, dw_schedule *schedule,
                                dw_error *err);

/* A row, `trouble`, for each thing that needs attention; none if all is well. The age of the
 * newest event, and each upstream's lag, count only if `max_lag_seconds` is positive. */
DW_API dw_status dw_check(dw_store *store, int64_t max_lag_seconds, dw_rows **rows, dw_error *err);

/* Reads a time in the warehouse's zone, or with an offset. DW_USAGE if it is none. */
DW_API dw_status dw_instant_parse(dw_store *store, const char *text, dw_instant *instant,
                                  dw_error *err);

/* ---- Care ------------------------------------------------------------------------------------ */

/* Checks every checksum and invariant; `deep` also folds the unsealed days again. Each fault goes
 * to `notice`, and the result is then DW_STORE with DW_CAUSE_DAMAGE; any other cause means that the
 * check could not be made. LMDB trusts its own pages, so a damaged file can
 * raise SIGSEGV or SIGBUS in any call: check a suspect store in a process of its own. */
DW_API dw_status dw_verify(dw_store *store, bool deep, dw_rows **report, dw_error *err);

/* Copies one commit to `folder` and syncs it. DW_USAGE if the folder holds a store. */
DW_API dw_status dw_backup(dw_store *store, const char *folder, dw_rows **report, dw_error *err);

/* Empties the loaded source partitions and before-images of the days before `before`, and seals
 * those days. */
DW_API dw_status dw_prune(dw_store *store, dw_day before, dw_rows **report, dw_error *err);

/* Erases a key of `source` everywhere; its later events are ignored. */
DW_API dw_status dw_forget(dw_store *store, const char *source, const char *const *key,
                           size_t count, dw_rows **report, dw_error *err);

typedef struct dw_prune_request {
    size_t size;
    dw_day before;
    bool dry_run; /* report, and change nothing */
} dw_prune_request;

typedef struct dw_forget_request {
    size_t size;
    const char *source;
    const char *const *key;
    size_t count;
    bool dry_run;
} dw_forget_request;

DW_API dw_status dw_prune_with(dw_store *store, const dw_prune_request *request, dw_rows **report,
                               dw_error *err);
DW_API dw_status dw_forget_with(dw_store *store, const dw_forget_request *request, dw_rows **report,
                                dw_error *err);

/* Rebuilds the data file without its free pages. DW_STORE if anyone has the store open. */
DW_API dw_status dw_compact(const char *folder, const dw_options *options, dw_rows **report,
                            dw_error *err);

/* Writes a table in Hive's layout, as DW_FORMAT_HIVE or DW_FORMAT_CSV. `open_end` is as in
 * dw_output. DW_USAGE if the folder is not empty. */
DW_API dw_status dw_export(dw_store *store, const char *table, const char *folder, dw_format format,
                           dw_day open_end, dw_rows **report, dw_error *err);

typedef struct dw_export_request {
    size_t size;
    const char *table; /* NULL: every table, view and live table, as Parquet or SQLite */
    const char *path;  /* a folder; for SQLite, a file */
    dw_format format;  /* Hive text, CSV, Parquet, SQLite or events */
    dw_day open_end;
    bool update; /* `path` may hold an earlier export of the same; not for Hive text or CSV */
} dw_export_request;

/* All from one commit. The report has a row for each table. */
DW_API dw_status dw_export_with(dw_store *store, const dw_export_request *request, dw_rows **report,
                                dw_error *err);

/* Reads Hive's layout into an empty table, as loaded through `day` and sealed. Overlapping
 * versions and doubled keys go to `notice`, and the result is then DW_DATA. */
DW_API dw_status dw_import(dw_store *store, const char *table, const char *folder, dw_day day,
                           bool dry_run, dw_rows **report, dw_error *err);

#ifdef __cplusplus
}
#endif
#endif
