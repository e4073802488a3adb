/* A live table's row as it is stored. The table is the partition 9999-99-99 of its family.
 *
 *   value:  a counted watermark (event/watermark.h), then the row
 *
 * `#gone/<live table>` has the watermarks of deleted keys. */
#ifndef EVENT_LIVE_RECORD_H
#define EVENT_LIVE_RECORD_H

#include "base/buf.h"

static inline struct bytes live_row(struct bytes value)
{
    struct unpack in = unpack_of(value);
    take_counted(&in);
    return take_rest(&in);
}

#endif
