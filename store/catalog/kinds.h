/* The kinds of relation, as the definition knows them. How a kind of table is stored, loaded and
 * read is in table/kind.h. */
#ifndef CATALOG_KINDS_H
#define CATALOG_KINDS_H

#include <stdbool.h>
#include <stddef.h>

enum relation_kind {
    KIND_SOURCE,
    KIND_ZIPPER,
    KIND_SNAPSHOT,
    KIND_VIEW,
    KIND_SQL,
    KIND_LIVE,
    KIND_COUNT
};

/* What a shown column is: a declared one, or one that the kind adds after those. */
enum shown { SHOWN_COLUMN, SHOWN_START, SHOWN_END, SHOWN_OP, SHOWN_TIME, SHOWN_DT };

struct kind_traits {
    const char *name;
    bool is_table;  /* it is defined under "tables", */
    bool is_loaded; /* `load` writes its rows, and it has a struct table_kind */
    size_t added_count;
    enum shown added[3];
};

extern const struct kind_traits kind_traits[KIND_COUNT];

static inline const char *kind_name(enum relation_kind kind)
{
    return kind_traits[kind].name;
}

/* The name of any but SHOWN_COLUMN. */
const char *added_column_name(enum shown shown);

#endif
