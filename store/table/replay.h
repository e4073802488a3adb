/* Folds a key's events over a range of days again, in memory. Restatement, `get --at` and
 * `verify --deep` are all this, and it takes the same steps as the daily load. */
#ifndef TABLE_REPLAY_H
#define TABLE_REPLAY_H

#include "table/table.h"

struct replay;

/* Over the days in [from, through] on which anything can happen to the table. It asks for the
 * source partitions; a snapshot's lookups ask for the looked-up partitions as they go. */
struct replay *replay_open(struct table *table, dw_day from, dw_day through);
void replay_close(struct replay *replay); /* before the transaction ends; accepts NULL */

/* The first key after `after` (empty: the first of all) that has an event in the range. */
bool replay_next_key(struct replay *replay, struct bytes after, struct key *key);

/* The same from `from` on, which may be only the start of a key. */
bool replay_key_from(struct replay *replay, struct bytes from, struct key *key);

/* Starts on a key from its row as it stood before the day `from`, or NULL. Quickest with keys in
 * ascending order. */
void replay_start(struct replay *replay, struct bytes key, dw_day from, const struct version *row);

/* Goes on to the next day that changes the key. `*row` is then its row after that day, as an open
 * version, or NULL if it is deleted; it is borrowed until the next call. */
bool replay_next(struct replay *replay, dw_day *day, const struct version **row);

/* Goes through all the days that are left, and writes each change to the table. */
void replay_write(struct replay *replay);

/* The key's row at an instant, exact to the event, also where the table is stale or not loaded.
 * The row is kept in `room`, or in the store. Fails (DW_USAGE) on a sealed day. */
bool replay_at(struct table *table, struct bytes key, dw_instant at, struct version *row,
               struct buf *room);

/* The same for many keys and times. `until` is a time of `day`, or END_OF_TIME. The row is borrowed
 * until the next call, and is of no load after `horizon`, which is not before `day`. */
struct replay *replay_open_timed(struct table *table);
bool replay_set_time(struct replay *replay, dw_day day, dw_instant until);
bool replay_row(struct replay *replay, struct bytes key, dw_day horizon, struct version *row);

#endif
