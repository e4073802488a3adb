/* For a zipper whose keys are rewritten one by one: compares what lookups find of each, before and
 * after, and makes stale the rows that looked it up on a day on which that differs. */
#ifndef TABLE_ASKERS_H
#define TABLE_ASKERS_H

#include "table/table.h"

struct askers {
    struct table *zipper;
    struct buf slots; /* the size_t of each column that is looked up */
    bool any;         /* some snapshot looks the table up */
    struct buf before, after, days, versions, cells;
    uint64_t seeks; /* for lookup_index_make_stale */
};

void askers_open(struct askers *askers, struct table *zipper);
void askers_close(struct askers *askers);

/* The key does not change before the day `from`. */
void askers_before(struct askers *askers, struct bytes key, dw_day from);
void askers_after(struct askers *askers, struct bytes key, dw_day from);

#endif
