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
    OP_IGNORED /* DDL, heartbeats, tombstones; the other members mean nothing */
};

/* A place in the upstream log, ordered by its members. */
struct position {
    bool known;
    uint32_t file; /* the number that ends the binlog's name; 0 for an LSN */
    uint64_t offset;
    uint32_t row; /* Debezium's `row` or Maxwell's `xoffset`; ROW_LAST on a commit line; else 0 */
};

#define ROW_LAST UINT32_MAX

struct event {
    enum op op;
    bool bootstrap; /* a Maxwell bootstrap-insert */
    bool plain;     /* a plain row: it has only `op`, which is OP_INSERT, and `data` */
    struct bytes database;
    struct bytes table;
    dw_instant time;
    struct position position;

    /* The upstream transaction: any number that tells it from its neighbours. */
    bool in_transaction;
    uint64_t transaction;
    bool commit;   /* the transaction's last line */
    bool numbered; /* `position.row` was given, so the event has no twin in its transaction */

    /* Objects. Plain rows are named as the source's columns are, where they match one. */
    const struct json *data; /* the row after the change; of a delete, the row before it */
    const struct json *old;  /* of an update: values before it, changed or not; or NULL */
    bool old_implies_null;   /* a column in `old` and not in `data` is NULL */

    /* What some producers say of the table, for drafting a definition; else NULL. */
    const struct json *key_names; /* an array */
    const struct json *sql_types; /* an object: column -> "varchar(20)" */
    bool all_strings;             /* the format has no bare numbers */
};

#endif
