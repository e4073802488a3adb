/* The *reach* of a commit: how many partitions of sources its events fall in. A commit's cost grows
 * with the square of that, and kv/ has a limit. So it is counted as the events arrive, and an
 * ingest commits in time, or else refuses before it has written any of them. */
#ifndef INGEST_REACH_H
#define INGEST_REACH_H

#include "base/buf.h"

enum { REACH_DAYS = 16384 }; /* days that lie 44 years apart count as one */

struct source_reach {
    dw_day latest;
    uint8_t days[REACH_DAYS / 8]; /* a bit for each */
};

/* Starts with an error in `sources`. */
struct reach {
    struct buf sources; /* a struct source_reach for each, by its index in the schema */
    uint64_t partitions;
    uint64_t events;
    uint64_t backward; /* events of an earlier day than their source's latest */
};

/* For reach_add alone. */
void reach_add_other_day(struct reach *reach, size_t source, dw_day day);

/* Counts an event. Past the limit of one commit, it fails the error. */
static inline void reach_add(struct reach *reach, size_t source, dw_day day)
{
    reach->events++;
    if (source >= BUF_COUNT(&reach->sources, struct source_reach) ||
        BUF_ITEMS(&reach->sources, struct source_reach)[source].latest != day)
        reach_add_other_day(reach, source, day);
}

/* Whether an ingest that may commit should do so now. */
bool reach_is_due(const struct reach *reach);

void reach_clear(struct reach *reach);

#endif
