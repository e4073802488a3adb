/* Finding one key in a table or a live table. */
#ifndef QUERY_LOOKUP_H
#define QUERY_LOOKUP_H

#include "query/shown.h"
#include "table/kind.h"

/* A table or a live table in a read transaction; it needs no closing. */
struct finder {
    const struct relation *relation;
    struct kv_part *live;
    struct table table;
};

/* Fails the transaction (DW_USAGE) for a source, which has no one row for a key. */
bool finder_open(struct finder *finder, const struct txn *txn, const struct relation *relation);

/* The key's row as of a day, or its current one for DW_DAY_NONE. `row->key` is `key`. After false,
 * `*row` shows as a miss. */
bool finder_find(struct finder *finder, struct bytes key, dw_day as_of, struct row_ref *row);

static inline struct row_ref row_of_version(struct bytes key, const struct version *version)
{
    return (struct row_ref){
        .key = key, .row = version->row, .start = version_start_date(version), .dt = version->dt};
}

/* What relation_key_parse needs, for one thread. */
struct key_rules {
    struct value_rules rules;
    struct masker masker;
    struct arena arena; /* the caller frees it */
};

/* Fails the transaction if the key is masked with another secret than the store was opened with,
 * under which every lookup would miss. */
bool key_rules_init(struct key_rules *rules, struct txn *txn, const struct relation *relation);

#endif
