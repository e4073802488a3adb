/* What a comparison finds, as rows: `_table`, the key's columns, `_change`, `_column`, `_old` and
 * `_new`. Where the tables that differ have other keys, there is a column for each name. */
#ifndef SYNC_DIFFERENCES_H
#define SYNC_DIFFERENCES_H

#include "catalog/schema.h"

struct difference {
    size_t relation; /* its index in the schema */
    const char *table;
    struct bytes key;
    const char *change;
    const struct column *column; /* NULL for a key that is added or removed */
    const struct cell *old, *new;
};

struct differences;

/* They wait in a temporary file in `folder`, which is kept. */
struct differences *differences_new(const struct schema *schema, const char *folder, dw_error *err);
void differences_free(struct differences *differences);
void differences_add(struct differences *differences, const struct difference *difference);

/* NULL if there are none. Else the rows own them, and `*differences` is set to NULL. */
dw_rows *differences_rows(struct differences **differences);

#endif
