/* A folded table as it stood after loading an earlier day, the *horizon*.
 *
 * A *departure* is a row leaving a dated partition: it was deleted, or moved to another. Every
 * departure has a before-image, but finding them there means reading all before-images. So a table
 * that SQL tables read also lists them in `#left/<table>`, under the row key and the partition.
 *
 * 1. `#left` is used only while it has its mark, which says that it lacks no departure.
 * 2. It may list more: whoever reads it checks where the row stood. */
#ifndef TABLE_PAST_H
#define TABLE_PAST_H

#include "table/table.h"

/* Turns a version that was found today into what it was at the horizon: one that held then is open,
 * and has that day's untracked columns. False if it was not there yet. */
bool past_version(struct table *table, struct bytes key, dw_day horizon, struct version *version);

/* Whether a seal takes nothing from the table's past. */
bool past_survives_seal(const struct relation *table);

/* Notes a departure from the partition `dt`, if the table lists them. */
void past_note_departure(struct table *table, struct bytes key, dw_day dt);

/* Makes the table list its departures, if it can have any. */
void past_list_departures(const struct txn *txn, const struct relation *table);

/* Whether the key lies after `through`, a key or the start of one; an empty one is no bound. */
static inline bool key_is_beyond(struct bytes key, struct bytes through)
{
    return through.size && bytes_compare(key, through) > 0 && !bytes_start(key, through);
}

/* Walks the dated partitions as they stood, in order, each in key order. */
struct past_walk {
    struct table *table;
    dw_day horizon;
    struct bytes from, through; /* keys */
    dw_day dt, dt_through;      /* at first, `dt` is the day before the range */

    struct buf departures;
    size_t taken;
    struct kv_part *part;
    struct kv_cursor *cursor;
    struct kv_entry entry;
    bool has_entry;
};

/* The caller sets the first six members, of a walk that is otherwise all zero or was used before.
 */
void past_start(struct past_walk *walk);
bool past_next(struct past_walk *walk, struct bytes *key, struct version *version);
void past_close(struct past_walk *walk);

#endif
