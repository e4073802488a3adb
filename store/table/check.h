/* What `verify` checks in a table. Each kind lists a check for each of its parts, which is called
 * on every entry and fails the transaction with kv_damaged. */
#ifndef TABLE_CHECK_H
#define TABLE_CHECK_H

#include "table/table.h"

struct table_check {
    struct table *table;
    const struct state *state;
    struct kv_part *part; /* the one that is being walked */
    dw_day dt;            /* its day, if it is a partition */
    struct cell *cells;   /* room for a row */
    struct key_room *room;
    struct buf *versions; /* scratch */
};

/* `key` is the row key that starts the entry's key, or empty in a part that is keyed otherwise. */
typedef void table_entry_check(const struct table_check *check, struct bytes key,
                               const struct kv_entry *entry);

struct part_check {
    const char *side; /* NULL for the partitions */
    table_entry_check *check;
};

/* ---- For the kinds ---- */

/* Fails on the part that is being walked, unless `sound`; returns `sound`. */
bool check_that(const struct table_check *check, bool sound, const char *fault);

bool check_is_loaded(const struct table_check *check, dw_day day);

/* Decodes an entry into `version`, and its key and row into `check->cells`. */
bool check_decode(const struct table_check *check, const struct kv_entry *entry,
                  struct version *version);

void check_start(const struct table_check *check, const struct version *version);

table_entry_check check_before_image, check_stale_key;

#endif
