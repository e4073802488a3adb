/* How a table's rows lie in the log. A TABLE_MAP event gives the columns' types. Their names,
 * signs, character sets and members come from the same event if binlog_row_metadata is FULL, and
 * else from the table that was stored with the last snapshot, for as long as no DDL has named it.
 */
#ifndef MYSQL_LAYOUT_H
#define MYSQL_LAYOUT_H

#include "input/mysql/column.h"
#include "input/mysql/statement.h"
#include "input/upstream/catalog.h"

/* A table's `detail` if it is system-versioned, and that of the column that ends its period. Any
 * other column's `detail` is its character set. */
#define DETAIL_VERSIONED "system versioning"
#define DETAIL_ROW_END "row end"

/* The server, as far as decoding depends on it. */
struct dialect {
    bool mariadb;
    bool bare_doubles; /* see json.h */
    bool folds_names;  /* it keeps table names in lower case */
    struct charsets charsets;
    /* Adds the table as it is today, if there is one. */
    bool (*describe)(struct dialect *dialect, const struct table_name *name,
                     struct catalog *catalog, dw_error *err);
};

struct layout {
    uint64_t id;
    struct buffer event; /* a copy of the TABLE_MAP's body */
    struct table_name name;

    /* Set by layout_resolve. */
    const struct table *table; /* its columns are the first of those below; NULL if none fits */
    struct column *columns;    /* with those that MariaDB adds and hides */
    size_t column_count;
    size_t row_end; /* the column by which a row is current or history; 0 if there is none */
    bool differs;   /* from the stored table */
    struct table *built;
};

/* Fills a zeroed layout's first three members. */
enum decoded layout_open(struct layout *layout, struct span event, dw_error *err);

/* `stored` may be NULL; it must outlive the use of `table`. DECODED_UNKNOWN if no table fits. */
enum decoded layout_resolve(struct layout *layout, const struct table *stored,
                            struct dialect *dialect, dw_error *err);
void layout_free(struct layout *layout);

#endif
