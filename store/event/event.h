/* The one event shape, which every reader yields. */
#ifndef EVENT_EVENT_H
#define EVENT_EVENT_H

#include "base/json.h"

enum op {
    OP_INSERT,
    OP_UPDATE,
    OP_DELETE,
    OP_TRUNCATE,
    OP_BOOTSTRAP_START,
    OP_BOOTSTRAP_COMPLETE,
    OP_IGNORED /* DDL, heartbeats, tombstones; the other members mean nothing, but for `doubt` */
};

/* A position in an upstream log, ordered by its members. */
struct position {
    bool known;
    uint32_t file; /* the number that ends the binlog's name; 0 for an LSN or SCN */
    uint64_t offset;
    uint32_t row; /* Debezium's `row` or Maxwell's `xoffset`; ROW_LAST on a commit line; else 0 */
};

#define ROW_LAST UINT32_MAX

/* What a line says of the log that its position is in. event/logs.h makes one log of that. */
struct log_clues {
    uint32_t name;   /* a hash of the binlog's name without its number; 0 for other logs */
    uint32_t server; /* its server_id; 0 if the line has none */
    uint64_t file;   /* a number that rises within one log; 0 if there is none */
};

/* What an input cannot settle by itself. ingest/doubts.c has the warning for each. */
enum doubt {
    DOUBT_NONE,
    DOUBT_STATEMENT, /* a statement that changes rows, which is harmless if those rows follow */
    DOUBT_XA_ROLLBACK,
    DOUBT_TRUNCATE,
    DOUBT_LOG,
    DOUBT_NO_OFFSET,
    DOUBT_UNSIGNED,
    DOUBT_BOOTSTRAP_ZONE,
    DOUBT_LOST_VALUE
};

struct event {
    enum op op;
    bool plain;       /* a plain row: it has only `op`, which is OP_INSERT, and `data` */
    bool reading;     /* a row of a snapshot or a bootstrap: a state, not a change */
    bool bootstrap;   /* that is, one of Maxwell's bootstrap-inserts */
    bool exact_order; /* straight from a database: it is no replay, and arrives in its true order */
    enum doubt doubt;
    struct bytes database;
    struct bytes schema; /* PostgreSQL's, between the database and the table; or empty */
    struct bytes table;
    dw_instant time;

    /* The position as the line has it. event_position() gives as much of it as orders events. */
    struct position position;
    struct log_clues log;
    bool row_restarts;     /* `position.row` starts again within one position, and orders nothing */
    bool position_is_salt; /* see event/identity.h */

    /* The upstream transaction: any number that tells it from its neighbours. */
    bool in_transaction;
    bool commit;   /* the transaction's last line */
    bool numbered; /* no other line of the transaction has its position */
    bool may_flip; /* nothing in the line tells a change that is made again from a replay */
    uint64_t transaction;

    /* Objects. Plain rows are named as the source's columns are, where they match one. */
    const struct json *data; /* the row after the change; of a delete, the row before it */
    const struct json *old;  /* of an update: values before it, changed or not; or NULL */
    bool old_implies_null;   /* a column in `old` and not in `data` is NULL */
    bool whole_row;          /* any column that is not in `data` is NULL */
    bool splits_key_change;  /* its producer sends one as a delete and an insert at one position */

    /* The whole line, if it is of event/exported.h. `table` is then a source, and only `op` and
     * `data` are set besides. */
    const struct json *exported;

    /* What some producers say of the table, for drafting a definition; else NULL. */
    bool all_strings;             /* the format has no bare numbers */
    const struct json *key_names; /* an array */
    const struct json *sql_types; /* an object: column -> "varchar(20)" */
};

#endif
