/* How the kinds of table store rows. Only this folder includes this. */
#ifndef TABLE_STORED_H
#define TABLE_STORED_H

#include "table/kind.h"

/* The row of a key in the partition `dt`, which an index says is there. */
bool version_get(struct table *table, struct bytes key, dw_day dt, struct version *version);

/* Into the partition `version->dt`. Its row must not point into the table. */
void version_put(struct table *table, struct bytes key, const struct version *version);

/* The same into a side part; a before-image starts with its partition. */
void version_put_in(struct kv_part *part, struct bytes key, const struct version *version,
                    bool is_image);

/* Moves the version's row into `table->kept`, where it outlives writes. */
void version_keep(struct table *table, struct version *version);

/* The day of a date or timestamp column in a decoded row; DW_DAY_NONE for NULL. */
dw_day column_day(const struct column *column, const struct cell *cells);

/* Before-images: what the load of a day overwrote. before_find returns the day of the first load
 * after `day` that did so, or DW_DAY_NONE; before_drop removes those of all such loads. */
void before_put(struct table *table, struct bytes key, dw_day day, const struct version *version);
dw_day before_find(struct table *table, struct bytes key, dw_day day, struct version *version);
void before_drop(struct table *table, struct bytes key, dw_day day);

#endif
