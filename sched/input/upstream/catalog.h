/* What a database server says of its tables. A driver builds these; the engine keeps a copy of each
 * captured table in the store, as it was when the table was last read. */
#ifndef UPSTREAM_CATALOG_H
#define UPSTREAM_CATALOG_H

#include "dwstore.h"

struct table_name {
    const char *database;
    const char *schema; /* PostgreSQL's; NULL in MySQL */
    const char *table;
};

/* Every string but `name` may be NULL. */
struct table_column {
    const char *name;
    const char *sql_type; /* as the server spells it: "bigint(20) unsigned", "numeric(20,6)" */
    const char *type;     /* as a definition spells it; NULL stands for dw_mysql_type(sql_type) */
    const char *detail;   /* whatever else the driver needs to decode it, such as a character set */
    unsigned key_place;   /* 1 for the key's first column, and so on; 0 outside the key */
    bool utc;             /* its timestamps are moments in UTC, not readings of a wall clock */
};

/* A foreign key by which the server changes a table's rows without logging that: its own, or one
 * of a table that it refers to so, to any depth. */
struct cascade {
    struct table_name parent;
    const char *column; /* of the parent; a key of several columns has a cascade for each */
    bool on_delete, on_update;
};

struct table {
    uint64_t serial; /* no other table of this process has had it */
    struct table_name name;
    struct table_column *columns; /* in the order of a row's values */
    size_t column_count;
    struct cascade *cascades;
    size_t cascade_count;

    /* The driver sets these itself; a string is table_keep's, or NULL. */
    const char *unusable; /* why it cannot be captured, such as "it has no replica identity" */
    const char *stamp;  /* when this differs, its rows may too: PostgreSQL's files and partitions */
    const char *detail; /* whatever else the driver needs to decode it */
    uint64_t rows;      /* an estimate, for progress; 0 if unknown */

    struct kept_text *kept;
};

struct catalog {
    struct table **tables;
    size_t count;
};

/* These copy the strings that they are given, and fail only for want of memory. A table is not
 * changed once a row of it has been delivered: make a new one. */
struct table *table_new(const struct table_name *name, dw_error *err);
bool table_add_column(struct table *table, const struct table_column *column, dw_error *err);
bool table_add_cascade(struct table *table, const struct cascade *cascade, dw_error *err);

/* Sets `*kept` to a copy of the text, which may be NULL, that lives as long as the table. */
bool table_keep(struct table *table, const char *text, const char **kept, dw_error *err);
void table_free(struct table *table);

bool same_text(const char *a, const char *b); /* either may be NULL */

/* NULL if it has none, or the table is NULL. */
const struct table_column *column_named(const struct table *table, const char *name);
bool table_has_key(const struct table *table);

/* Whether their columns agree in what a log tells of them: their names, order and `utc`. */
bool table_has_same_names(const struct table *a, const struct table *b);

/* Whether they have the same columns, key, stamp and detail. */
bool table_is_same(const struct table *a, const struct table *b);
bool table_has_same_cascades(const struct table *a, const struct table *b);

/* The catalog owns the table from here on, even if this fails. */
bool catalog_add(struct catalog *catalog, struct table *table, dw_error *err);
struct table *catalog_find(const struct catalog *catalog, const struct table_name *name);

/* Frees the tables, and leaves the catalog empty. */
void catalog_clear(struct catalog *catalog);

/* An order of names, as strcmp gives. */
int table_name_compare(const struct table_name *a, const struct table_name *b);

#endif
