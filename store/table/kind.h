/* A kind of table: all that code outside this folder may know of how one is stored, loaded and
 * read. Its name and the columns that it adds are the definition's: see catalog/kinds.h.
 *
 * 1. Outside table/ and catalog/, nothing names a kind of table; .ci/layers checks that.
 * 2. A kind that stores nothing (see relation_is_loaded) needs none of the calls.
 * 3. The calls that take a `struct state` update it, for the caller to put. */
#ifndef TABLE_KIND_H
#define TABLE_KIND_H

#include "base/sorter.h"
#include "table/check.h"

struct table_kind {
    /* ---- Reading: table/table.h describes each call ---- */

    /* Sets those of the table's parts that depend on the kind. */
    void (*open)(struct table *table);
    bool (*current)(struct table *table, struct bytes key, struct version *version);
    /* The current row from its entry in `table->present`. */
    bool (*of_present)(struct table *table, const struct kv_entry *entry, struct version *version);
    /* Called only if the key has no current row, or one that starts after `day`. */
    bool (*as_of)(struct table *table, struct bytes key, const struct version *current, dw_day day,
                  struct version *version);
    void (*history)(struct table *table, struct bytes key, struct buf *versions);
    /* Adds to the sorter, with no value, at least the keys whose rows differ between the two days,
     * `first` being the earlier. False, or NULL, where that would take a look at every key. */
    bool (*list_changed)(struct table *table, dw_day first, dw_day last, struct sorter *keys);
    bool history_is_rows;   /* the partitions hold a key's whole history, not just its last row */
    bool keeps_sealed_days; /* it can be read as of a day before its seal */

    /* ---- Loading: the tables that it reads have been brought up first ---- */

    /* The first day from `from` on that can change the table, or DW_DAY_NONE. */
    dw_day (*next_day)(const struct txn *txn, const struct relation *table, dw_day from);
    /* Mends the days that are stale, and makes stale what has read them. */
    void (*restate)(struct table *table, struct state *state);
    /* Loads the days after `state->loaded_through`, up to `through`. */
    void (*load)(struct table *table, struct state *state, dw_day through);
    /* Goes back to how the table stood after loading `day`, which is not before its seal. */
    void (*roll_back)(struct table *table, struct state *state, dw_day day);

    /* ---- Its rule, if it is folded from a source by table/step.h ---- */

    /* The partition of a current row, from its cells; NULL if that is always the open one. */
    dw_day (*partition_of)(const struct relation *table, const struct cell *cells);
    void (*write)(struct table *table, struct bytes key, dw_day day, const struct version *current,
                  const struct version *next);
    void (*undo)(struct table *table, struct bytes key, dw_day day);

    /* ---- What `verify` checks; an entry with no `check` ends the list ---- */

    const struct part_check *checks;
};

extern const struct table_kind zipper_kind, snapshot_kind, sql_kind;

/* The relation must be a table. */
const struct table_kind *table_kind(const struct relation *table);

#endif
