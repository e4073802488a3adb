/* Which log a position is in. Positions of two logs say nothing about order.
 *
 * A *lineage* is what one source has seen of one server's logs of one name. Its log *starts again*,
 * without saying so, at a RESET MASTER, a restore or a switch of replica.
 *
 * 1. Another server_id or another name is another lineage. A line without a server_id belongs to
 *    the newest lineage of its name, and a lineage without one takes the first that it meets.
 * 2. An event that is over a minute newer than the lineage's newest position, and yet has a lower
 *    file number, starts a new log.
 * 3. Later arrivals are of that log. But one that is older than its start is a late or replayed
 *    event of the log before, if its time and file both lie within that one, or if its file is
 * nearer to where that one ended.
 *
 *   #logs:  owner (4), the id of the lineage's first log (4) -> name, server, then for each of its
 *           last eight logs: id, start, newest time, first file, last file */
#ifndef EVENT_LOGS_H
#define EVENT_LOGS_H

#include "catalog/store.h"
#include "event/event.h"

/* The lineages, in memory between two commits. Starts as `{.lineages.err = err}`; free that. */
struct logs {
    struct buf lineages;
    size_t last; /* the index of the one that was used last */
};

/* Replaces them with the stored ones; and stores those that have changed. */
void logs_read(struct logs *logs, const struct txn *txn);
void logs_write(const struct logs *logs, const struct txn *txn);

/* The id, never 0, of the log of an event that has a position. `owner` is a hash of its source.
 * Sets `*restart` if the event starts a new log, unless another source has met that restart. */
uint32_t logs_identify(struct logs *logs, uint32_t owner, const struct event *event, bool *restart);

#endif
