/* An *exported* event is a source's record as a line of JSON, from which another store *restores*
 * it:
 *
 *   {"dwctl_source":"s","type":"update","day":"2020-06-14","record":"...","data":{"id":1,"v":"a"}}
 *
 * `day` is its partition, and `record` is in hex its key's suffix and its head (event/record.h),
 * with an arrival and a run of 0. `data` has the source's own names, digests for masked columns,
 * and no absent column. If there are keyed masks, `secret` is the start of their secret's
 * fingerprint.
 *
 * 1. A restored event keeps its identity, its day and the time that it took. It follows nothing.
 * 2. A day's lines are in the order of their arrival, which the other store then gives them too.
 * 3. Runs are not kept. So a restored `--full` spares every key with a restored event on its day,
 * and where it did delete such a key, the export has a line for that delete. */
#ifndef EVENT_EXPORTED_H
#define EVENT_EXPORTED_H

#include "event/event.h"

#define EXPORTED_SOURCE "dwctl_source"

enum { EXPORTED_SECRET_BYTES = 4 };

static inline const char *exported_type(enum op op)
{
    return op == OP_INSERT   ? "insert"
           : op == OP_UPDATE ? "update"
           : op == OP_DELETE ? "delete"
                             : "truncate";
}

#endif
