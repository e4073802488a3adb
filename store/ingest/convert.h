/* One event on its way to one target: its members become a masked row and a key. */
#ifndef INGEST_CONVERT_H
#define INGEST_CONVERT_H

#include "ingest/mapping.h"
#include "row/md5.h"

/* One for each thread. Its buffers and `rules.arena` share one error. */
struct converter {
    struct value_rules rules;
    struct buf cells, rooms, row, missing;
    struct md5_queue
        digests; /* that the changes still lack: flush it before they are read or cut */
};

struct conversion {
    struct converter *converter;
    const struct event *event;
    const struct mapping *mapping;
    struct buf *changes, *notes; /* are appended to */

    /* Results, over all of the event's targets. */
    dw_error *why;               /* fails (DW_DATA) if the event is to be rejected */
    const struct column *faulty; /* the column that it failed for, or NULL */
    bool inherits;               /* its key may have changed, and it leaves columns out */
    enum doubt doubt;

    /* Of the target at hand. */
    const struct target *target;
    struct cell *cells;
    struct room *rooms;
};

void convert_for_target(struct conversion *conversion, const struct target *target);

#endif
