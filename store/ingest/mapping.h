/* A *mapping* says what one upstream table feeds, and where the members of its rows go. Each thread
 * works this out once for each table that it meets. */
#ifndef INGEST_MAPPING_H
#define INGEST_MAPPING_H

#include "catalog/seen.h"
#include "event/flips.h"
#include "ingest/changes.h"

struct target_column {
    struct type type; /* in a live table, with the mask that a source gives the column */
    /* Its spellings, the preferred one first, as indexes into the mapping's names. */
    uint32_t from;
    uint32_t other_count;
    uint32_t *others;
};

/* A source or a live table that the upstream table feeds. */
struct target {
    const struct relation *relation;
    size_t index;                  /* in the schema */
    struct target_column *columns; /* as the relation's */
    bool masks_later;              /* some column's type does */
};

/* One of the rows of the event at hand. */
struct members {
    const struct json *row;
    const struct json **wanted; /* the member with each wanted name, or NULL */
};

struct mapping {
    uint64_t hash;       /* of its database, schema and table */
    uint64_t table_hash; /* identity_of_table */
    uint32_t owner;      /* for logs_identify: a hash of its first target's name */
    const char *database, *schema, *table;
    bool has_routes; /* its rows are routes */
    struct target *targets;
    size_t target_count;
    struct buf names; /* of struct member_name; the first `wanted` are some column's */
    size_t wanted;
    bool other_case; /* two of the names differ only in letter case */
    uint32_t first;  /* the name that came first in the last row */
    struct members data, old;
};

struct mappings {
    const struct schema *schema;
    const struct relation *only; /* the one source that is fed, or NULL */
    uint64_t seed;               /* of identities */
    struct buf *notes;           /* where each NOTE_SEEN goes */
    struct arena arena;
    struct buf known; /* of struct mapping * */
    struct mapping *last;
};

/* Forgets every table; the members above `arena` can then be changed. */
void mappings_clear(struct mappings *mappings);

/* NULL if memory runs out. */
struct mapping *mappings_find(struct mappings *mappings, const struct event *event);

/* Sets `data` and `old` from the event, and gives its identity; and `*images`, if it may flip.
 * Fails `why` if a wanted name comes twice. */
uint64_t mapping_match(struct mappings *mappings, struct mapping *mapping,
                       const struct event *event, struct images *images, dw_error *why);

const struct json *mapping_member_in_other_case(const struct mapping *mapping,
                                                const struct members *members,
                                                const struct target_column *column);

/* The member that fills the column, or NULL. An exact name comes before one in another case. */
static inline const struct json *mapping_member(const struct mapping *mapping,
                                                const struct members *members,
                                                const struct target_column *column)
{
    const struct json *member = members->wanted[column->from];
    for (uint32_t i = 0; !member && i < column->other_count; i++)
        member = members->wanted[column->others[i]];
    return member || !mapping->other_case ? member
                                          : mapping_member_in_other_case(mapping, members, column);
}

#endif
