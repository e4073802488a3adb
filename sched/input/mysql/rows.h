/* The rows of a rows event, as changes for the sink. */
#ifndef MYSQL_ROWS_H
#define MYSQL_ROWS_H

#include "input/mysql/layout.h"
#include "input/upstream/driver.h"

struct rows_event {
    enum change change;
    bool partial_json; /* an update whose JSON values may be edits of the old ones */
    size_t column_count;
    struct span present[2]; /* bitmaps of the columns that its before and after images have */
    struct span rows;
};

/* The two images of the row at hand. Starts zeroed, and grows to the widest table. */
struct row_room {
    size_t width;
    struct logged_value *logged[2];
    dw_value *values[2];
    bool *absent[2];
};

void row_room_free(struct row_room *room);

/* DECODED_UNKNOWN if some rows were passed over. The layout must have a table. */
enum decoded rows_deliver(const struct rows_event *event, const struct layout *layout,
                          struct row_room *room, struct sink *sink, dw_error *err);

#endif
