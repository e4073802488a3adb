/* The definition and the routes, compiled. A schema is immutable, counted, and shared by threads.
 */
#ifndef CATALOG_SCHEMA_H
#define CATALOG_SCHEMA_H

#include <stdatomic.h>

#include "catalog/kinds.h"
#include "row/key.h"

struct column {
    const char *name;
    struct type type;
    size_t slot;
    bool in_key;

    const char *from;        /* sources and live tables: the upstream name; never NULL there */
    const char **older_from; /* sources: the further names of a list in `from` */
    size_t older_from_count;
    const char *was;       /* sources: the option `was`, or NULL; see also apply/columns.c */
    const char *zone_name; /* sources: the option `zone`, or NULL */
    const char *bootstrap_zone_name;
    enum mask live_mask; /* live tables: the mask of a source that takes the route's table */

    /* Tables. */
    const struct column *origin; /* in the source, or in the table that `lookup` names */
    const struct lookup *lookup; /* NULL for a column of the source */
    bool tracked;
    dw_day since; /* events of earlier days do not fill it: it joined the table later */
};

struct lookup {
    const struct relation *table;
    /* Columns of the snapshot, of the types of `table`'s key; perhaps from an earlier lookup. */
    const struct column *on[DW_KEY_COLUMNS_MAX];
};

/* A source, a table or a live table. */
struct relation {
    const char *name; /* "live.<sink>" for a live table; the family of its partitions */
    enum relation_kind kind;
    struct column *columns; /* in the order in which they are shown */
    size_t column_count;
    const struct column *key[DW_KEY_COLUMNS_MAX];
    size_t key_count;
    /* Slots of dropped columns stay. Key columns have SHAPE_KEY, except in a live table, whose
     * rows keep the key's JSON form. */
    struct layout layout;

    /* Sources and live tables. */
    const char *from_database; /* a pattern; NULL for any */
    const char *from_table;    /* a pattern; NULL for a live table whose route is gone */
    bool apply_deletes;
    bool absent_is_null;
    bool made_in_format_1;       /* a source or live table that release 1.0.0 made, */
    dw_instant format_1_through; /* and the newest event that it stored there */
    bool follows_schema;         /* an upstream adds and widens its columns */
    bool unfit_is_null;

    /* Tables. */
    const struct relation **reads; /* the sources and tables that its rows are made from */
    size_t read_count;

    /* Views and SQL tables. */
    const char *sql;  /* NULL for any other relation */
    dw_day first_day; /* a SQL table's option, or DW_DAY_NONE */

    /* Tables that are folded from a source. */
    const struct relation *source; /* NULL for any other relation */
    bool keep_on_null;
    struct lookup *lookups;
    size_t lookup_count;
    const struct column **complete_on;
    size_t complete_count;
    const struct column *starts_on; /* or NULL */
};

struct schema {
    atomic_size_t references;
    uint64_t format;     /* of the store; below DW_FORMAT_VERSION only in a read transaction */
    uint64_t generation; /* grows with each change to the definition, a route, a seal or a forget */
    struct zone *zone;
    const char *zone_name;
    struct relation *relations; /* sources, then tables, then live tables */
    size_t relation_count;
    const struct relation **order; /* the tables, each after all that it reads */
    size_t table_count;
    const char **routes_from;
    size_t routes_from_count;
    struct upstream *upstreams; /* see upstream.h */
    size_t upstream_count;
    int64_t load_at; /* microseconds after local midnight */
    uint32_t retain_days;
    bool keyed;          /* some column has the mask hmac-sha256 */
    bool keyed_identity; /* it was so at init: event identities are seeded with the secret */
    struct arena arena;
    struct buf zones; /* every struct zone * that it owns */
};

#define SCHEMA_EACH(relation_, schema)                                                             \
    for (const struct relation *(relation_) = (schema)->relations;                                 \
         (relation_) < (schema)->relations + (schema)->relation_count; (relation_)++)

static inline bool relation_is_table(const struct relation *relation)
{
    return kind_traits[relation->kind].is_table;
}

/* Whether it is a table whose rows are stored, day by day, by `load`. */
static inline bool relation_is_loaded(const struct relation *relation)
{
    return kind_traits[relation->kind].is_loaded;
}

/* Whether it stores nothing, and is read by running its statement. */
static inline bool relation_is_view(const struct relation *relation)
{
    return relation->sql && !relation_is_loaded(relation);
}

/* Whether it is a SQL table: each day's partition is a whole result. */
static inline bool relation_is_daily(const struct relation *relation)
{
    return relation->sql && relation_is_loaded(relation);
}

/* Whether its rows are versions, with a start_date and an end_date. */
static inline bool relation_is_versioned(const struct relation *relation)
{
    return kind_traits[relation->kind].added[0] == SHOWN_START;
}

/* The names under which input can give a column, the preferred one first: those of `from`, then its
 * own. NULL after the last. */
static inline const char *column_spelling(const struct column *column, size_t index)
{
    size_t from_count = column->from ? 1 + column->older_from_count : 0;
    if (index < from_count)
        return index ? column->older_from[index - 1] : column->from;
    return index == from_count && column->name != column->from ? column->name : NULL;
}

/* Whether `name` is one of them, whatever its case. */
bool column_is_spelled(const struct column *column, const char *name);

struct schema *schema_new(dw_error *err); /* empty, with one reference */
const struct schema *schema_retain(const struct schema *schema);
void schema_release(const struct schema *schema); /* accepts NULL */

/* NULL if there is none; schema_require then fails `err` (DW_USAGE) with a suggestion. */
const struct relation *schema_find(const struct schema *schema, const char *name);
const struct relation *schema_require(const struct schema *schema, const char *name, dw_error *err);
const struct column *relation_column(const struct relation *relation, const char *name);

/* Sets `order` from each table's `reads`; tables otherwise keep their order. Returns NULL, or a
 * table that reads itself through others. */
const struct relation *schema_order(struct schema *schema);

/* A table of an upstream database. NULL stands for any database or schema, and "" for none. */
struct upstream_table {
    const char *database, *schema, *name;
};

/* Whether the relation takes the events of that table; or of one so named in any schema. */
bool relation_is_fed(const struct relation *relation, const struct upstream_table *table);
bool relation_takes(const struct relation *relation, const char *database, const char *table);
bool schema_routes_from(const struct schema *schema, const struct upstream_table *table);

/* Whether the `from` of a source, or of a live table that has a route, has a `*`. */
bool relation_is_sharded(const struct relation *relation);

/* Whether `pattern`, in which only `*` is special, matches all of `text`. */
bool pattern_matches(struct bytes pattern, struct bytes text);

/* The mask of a column that a route takes from that upstream table: the strongest that a source of
 * the table has, in any database. */
enum mask schema_live_mask(const struct schema *schema, const char *table, const char *name);

bool relation_looks_up(const struct relation *snapshot, const struct relation *zipper);

/* Puts a stored key's columns into their slots of `cells`; does nothing for a live table. */
bool relation_key_cells(const struct relation *relation, struct bytes key, struct cell *cells,
                        struct key_room *room);

/* A stored key as text for a message, such as `12, "a"`. Appends to `out`. */
void relation_key_text(const struct relation *relation, struct bytes key, struct buf *out);

/* A key from its columns as users type them; a masked column may be clear or its digest. Fails
 * `err` (DW_USAGE) for a wrong count or value. */
bool relation_key_parse(const struct relation *relation, const struct bytes *columns, size_t count,
                        const struct value_rules *rules, struct key *key, dw_error *err);

/* The same for a key's first columns. */
bool relation_prefix_parse(const struct relation *relation, const struct bytes *columns,
                           size_t count, const struct value_rules *rules, struct key *key,
                           dw_error *err);

#endif
