/* What one upstream table feeds, and where the members of its rows go. Each thread works this out
 * once for each table that it meets. */
#ifndef INGEST_MAPPING_H
#define INGEST_MAPPING_H

#include "catalog/seen.h"
#include "event/event.h"

struct target_column {
    struct type type; /* in a live table, with the mask that a source gives the column */
    uint32_t from;    /* its two names, as indexes into the upstream's */
    uint32_t name;
};

struct target {
    const struct relation *relation;
    struct target_column *columns; /* as the relation's */
};

struct mapping {
    uint64_t hash;
    const char *database;
    const char *table;
    bool has_routes; /* its rows are routes */
    struct target *targets;
    size_t target_count;
    struct buf names; /* of struct member_name; the first `wanted` are some column's */
    size_t wanted;
    uint32_t first; /* the name that came first in the last row */
    /* Of the event at hand: the member with each wanted name, or NULL. */
    const struct json **data, **old;
};

struct mappings {
    const struct schema *schema;
    const struct relation *only; /* the one source that is fed, or NULL */
    uint64_t seed;               /* of identities */
    struct buf *drift;           /* for seen_add: relation (varint), kind, counted name */
    struct arena arena;
    struct buf known; /* of struct mapping * */
    struct mapping *last;
};

/* Forgets every table; the members above `arena` can then be changed. */
void mappings_clear(struct mappings *mappings);

/* NULL if memory runs out. */
struct mapping *mappings_find(struct mappings *mappings, const struct event *event);

/* Sets `data` and `old` from the event, and gives the hash of all that makes it this event,
 * whatever the order and spacing of its members. Fails `why` if a wanted name comes twice. */
uint64_t mapping_match(struct mappings *mappings, struct mapping *mapping,
                       const struct event *event, dw_error *why);

#endif
