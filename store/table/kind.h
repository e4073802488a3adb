/* What a kind of table implements, and what the kinds share. See table/table.h for each call. */
#ifndef TABLE_KIND_H
#define TABLE_KIND_H

#include "table/table.h"

struct table_kind {
    const char *index; /* the kind of its side part */
    bool (*current)(struct table *table, struct bytes key, struct version *version);
    /* The current row from its entry in `present`. */
    bool (*of_present)(struct table *table, const struct kv_entry *entry, struct version *version);
    bool (*as_of)(struct table *table, struct bytes key, const struct version *current, dw_day day,
                  struct version *version);
    void (*history)(struct table *table, struct bytes key, struct buf *versions);
    void (*write)(struct table *table, struct bytes key, dw_day day, const struct version *current,
                  const struct version *next);
    void (*undo)(struct table *table, struct bytes key, dw_day day);
};

extern const struct table_kind zipper_kind;
extern const struct table_kind snapshot_kind;

/* The row of a key in the partition `dt`, which an index says is there. */
bool version_get(struct table *table, struct bytes key, dw_day dt, struct version *version);

/* Into the partition `version->dt`. Its row must not point into the table. */
void version_put(struct table *table, struct bytes key, const struct version *version);

/* The same into a side part; a before-image starts with its partition. */
void version_put_in(struct kv_part *part, struct bytes key, const struct version *version,
                    bool is_image);

/* Moves the version's row into `table->kept`, where it outlives writes. */
void version_keep(struct table *table, struct version *version);

/* Before-images: what the load of a day overwrote. before_find returns the day of the first load
 * after `day` that did so, or DW_DAY_NONE; before_drop removes those of all such loads. */
void before_put(struct table *table, struct bytes key, dw_day day, const struct version *version);
dw_day before_find(struct table *table, struct bytes key, dw_day day, struct version *version);
void before_drop(struct table *table, struct bytes key, dw_day day);

#endif
