/* A relation's rows as they are shown: its columns, then those that its kind adds
 * (catalog/kinds.h). */
#ifndef QUERY_SHOWN_H
#define QUERY_SHOWN_H

#include "catalog/store.h"

/* A stored row. Its bytes live as long as the read transaction, but for the key of an `exact` scan,
 * which lives until that scan is started again. */
struct row_ref {
    struct bytes key;
    struct bytes row; /* in the relation's layout; empty where only the key is known */
    dw_instant time;  /* an event's */
    dw_day start;     /* a zipper's start_date */
    dw_day dt;        /* DW_DAY_NONE for a key that was not found */
    uint8_t op;       /* an event's enum op */
};

/* The number of shown columns, and what each is. Those of SHOWN_COLUMN come first, and have their
 * index in `relation->columns`. */
size_t shown_width(const struct relation *relation);
enum shown shown_role(const struct relation *relation, size_t column);
const char *shown_name(const struct relation *relation, size_t column);
dw_column shown_column(const struct relation *relation, size_t column);

/* One row taken apart. It lies in decoded_size() bytes, aligned as malloc's, and owns nothing. */
struct decoded;

size_t decoded_size(const struct relation *relation);

/* Makes a view of the row in `memory`, finding its cells and converting none. NULL, with `err`
 * failed, if the row is damaged. Needs no transaction, so any thread may call it. */
struct decoded *decoded_of(void *memory, const struct schema *schema,
                           const struct relation *relation, const struct row_ref *row,
                           dw_error *err);

/* The same, but it finds no cell yet. Ask for one of the relation's own columns right after
 * decoded_find, which fails as above. */
struct decoded *decoded_lazily(void *memory, const struct schema *schema,
                               const struct relation *relation, const struct row_ref *row,
                               dw_error *err);
bool decoded_find(struct decoded *view, size_t column, dw_error *err);

/* One value, or the first `count`. Text lives until the view's memory is used again. */
void decoded_value(struct decoded *view, size_t column, dw_value *value);
void decoded_values(struct decoded *view, size_t count, dw_value *values);

#endif
