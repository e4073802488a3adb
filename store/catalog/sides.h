/* The registry of side parts. docs/storage.md has what each one holds.
 *
 * A new side part is one line of SIDE_PARTS, which also declares the SIDE_ name to pass to kv_side.
 *
 * 1. `verify` reports a part that is not listed here, or whose owner is not as listed.
 * 2. `forget` erases a key from every part whose keys start with a row key.
 * 3. The store's own parts are made with it. One that an older store lacks is empty.
 * 4. A relation's parts are emptied when it is dropped. `backup` and `compact` copy all parts. */
#ifndef CATALOG_SIDES_H
#define CATALOG_SIDES_H

#include "catalog/schema.h"
#include "kv/kv.h"

/* Whose a part is: the store's, `#<name>`, or that of some kinds of relation, `#<name>/<owner>`. */
enum {
    OF_STORE = 0,
    OF_SOURCE = 1 << KIND_SOURCE,
    OF_ZIPPER = 1 << KIND_ZIPPER,
    OF_SNAPSHOT = 1 << KIND_SNAPSHOT,
    OF_SQL = 1 << KIND_SQL,
    OF_LIVE = 1 << KIND_LIVE,
};

enum side_key {
    BY_ROW,     /* a row key of its owner */
    BY_ROW_DAY, /* a row key, then a day */
    BY_EVENT,   /* as an event in a source's partition, which starts with a row key */
    BY_OTHER    /* if it holds a row's key or values, `forget` needs code of its own for it */
};

#define SIDE_PARTS(X)                                                                              \
    X(SIDE_CATALOG, "catalog", OF_STORE, BY_OTHER)                                                 \
    X(SIDE_STATE, "state", OF_STORE, BY_OTHER)                                                     \
    X(SIDE_RUNS, "runs", OF_STORE, BY_OTHER)                                                       \
    X(SIDE_REJECTS, "rejects", OF_STORE, BY_OTHER)                                                 \
    X(SIDE_ROUTES, "routes", OF_STORE, BY_OTHER)                                                   \
    X(SIDE_INPUTS, "inputs", OF_STORE, BY_OTHER)                                                   \
    X(SIDE_ROUTE_STAMPS, "route-stamps", OF_STORE, BY_OTHER)                                       \
    X(SIDE_BOOTSTRAPS, "bootstraps", OF_STORE, BY_OTHER)                                           \
    X(SIDE_TOUCHED, "touched", OF_STORE, BY_OTHER)                                                 \
    X(SIDE_LOGS, "logs", OF_STORE, BY_OTHER)                                                       \
    X(SIDE_MOVED, "moved", OF_SOURCE, BY_EVENT)                                                    \
    X(SIDE_MARKS, "marks", OF_SOURCE, BY_OTHER)                                                    \
    X(SIDE_SEEN, "seen", OF_SOURCE, BY_OTHER)                                                      \
    X(SIDE_DUMPS, "dumps", OF_SOURCE, BY_OTHER)                                                    \
    X(SIDE_DRIFT, "drift", OF_SOURCE, BY_OTHER)                                                    \
    X(SIDE_FORGOTTEN, "forgotten", OF_SOURCE | OF_LIVE, BY_OTHER)                                  \
    X(SIDE_READ, "read", OF_SOURCE | OF_LIVE, BY_OTHER)                                            \
    X(SIDE_GONE, "gone", OF_LIVE, BY_ROW)                                                          \
    X(SIDE_TRUNCATED, "truncated", OF_LIVE, BY_OTHER)                                              \
    X(SIDE_RECENT, "recent", OF_ZIPPER, BY_ROW)                                                    \
    X(SIDE_SWEEP, "sweep", OF_ZIPPER | OF_SNAPSHOT, BY_OTHER)                                      \
    X(SIDE_DELETED, "deleted", OF_ZIPPER, BY_ROW)                                                  \
    X(SIDE_ENDS, "ends", OF_ZIPPER, BY_OTHER)                                                      \
    X(SIDE_WHERE, "where", OF_SNAPSHOT, BY_ROW)                                                    \
    X(SIDE_WHERE_1, "where1", OF_SNAPSHOT, BY_ROW)                                                 \
    X(SIDE_WHERE_2, "where2", OF_SNAPSHOT, BY_ROW)                                                 \
    X(SIDE_WHERE_3, "where3", OF_SNAPSHOT, BY_ROW)                                                 \
    X(SIDE_FOUND, "found", OF_SNAPSHOT, BY_OTHER)                                                  \
    X(SIDE_ASKED, "asked", OF_SNAPSHOT, BY_OTHER)                                                  \
    X(SIDE_LEFT, "left", OF_SNAPSHOT, BY_ROW_DAY)                                                  \
    X(SIDE_READS, "reads", OF_SQL, BY_OTHER)                                                       \
    X(SIDE_BEFORE, "before", OF_ZIPPER | OF_SNAPSHOT, BY_ROW_DAY)                                  \
    X(SIDE_STALE, "stale", OF_ZIPPER | OF_SNAPSHOT, BY_ROW)

#define SIDE_DECLARE(constant, name, owners, key) extern const char(constant)[];
SIDE_PARTS(SIDE_DECLARE)

struct side {
    const char *name; /* NULL ends the list */
    unsigned owners;
    enum side_key key;
};

extern const struct side sides[];

#define SIDE_EACH(side_) for (const struct side *(side_) = sides; (side_)->name; (side_)++)

/* A NULL `owner` is the store, in both. side_find returns NULL if it has no part of that name. */
bool side_belongs_to(const struct side *side, const struct relation *owner);
const struct side *side_find(const char *name, const struct relation *owner);

/* Erases a row key from those of the owner's side parts that are keyed by it. */
void sides_erase_key(struct kv_txn *kv, const struct relation *owner, struct bytes key);

#endif
