/* Comparing two sets of rows of one relation, the old and the new, key by key.
 *
 * A difference is shown as the key's columns, `_change`, `_column`, `_old` and `_new`. A changed
 * key has a row for each column that differs, with the values as text. A key that was added or
 * removed has one row, with NULL in the last three. */
#ifndef QUERY_DIFF_H
#define QUERY_DIFF_H

#include "catalog/schema.h"

/* A key and its rows in the relation's layout. A side that lacks the key has an empty row. */
struct diff_pair {
    struct bytes key, old, new;
};

/* ---- Pairing rows that come in key order ---- */

struct diff_side {
    /* Gives the next row, borrowed until the next call. False at the end, or on a failure. */
    bool (*next)(void *context, struct bytes *key, struct bytes *row);
    void *context;

    /* Zero at first. */
    enum { SIDE_IS_TAKEN, SIDE_IS_WAITING, SIDE_IS_ENDED } state;
    struct bytes key, row;
};

/* The next key that either side has. It cannot tell a side's failure from its end: check yours. */
bool diff_merge_next(struct diff_side *old, struct diff_side *new, struct diff_pair *pair);

/* ---- Comparing a pair ---- */

struct diff {
    const struct relation *relation;
    bool only_given; /* a cell that is absent from the new row is not compared; else it is NULL */
    dw_error *err;

    const char *change; /* of the pair at hand; NULL once all of its rows are shown */
    bool is_changed;
    size_t column; /* the next one that differs */
    struct cell *old, *new;
    struct key_room key_room;
    struct room rooms[DW_KEY_COLUMNS_MAX + 2];
};

/* Free it whatever this returns. `err` is kept. */
bool diff_init(struct diff *diff, const struct relation *relation, bool only_given, dw_error *err);
void diff_free(struct diff *diff);

/* Whether the pair's rows differ. They must live until diff_next_row has shown how. */
bool diff_compare(struct diff *diff, const struct diff_pair *pair);

/* Sets diff_width() values, which live until the next call. False after the pair's last row. */
bool diff_next_row(struct diff *diff, dw_value *values);

enum { DIFF_WIDTH_MAX = DW_KEY_COLUMNS_MAX + 4 };

size_t diff_width(const struct relation *relation);
const char *diff_name(const struct relation *relation, size_t column);
dw_column diff_column(const struct relation *relation, size_t column);

#endif
