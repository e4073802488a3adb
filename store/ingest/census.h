/* Which names the batch's events had: undeclared columns, databases and schemas for
 * catalog/seen.h, and the declared columns of its inserts for catalog/drift.h. */
#ifndef INGEST_CENSUS_H
#define INGEST_CENSUS_H

#include "catalog/store.h"
#include "ingest/changes.h"

struct inserts {
    uint64_t count;
    uint64_t last_whole; /* the number of the last one that had every declared column */
    uint64_t *last;      /* for each slot, the same among the others; NULL while there are none */
};

/* Relations are those of the ingest's schema. Starts with an error in `seen` and `arena`. */
struct census {
    struct buf seen;         /* for each NOTE_SEEN: the inserts before it (varint), then the note */
    struct inserts *inserts; /* for each relation; NULL while the batch has none */
    struct arena arena;
};

void census_free(struct census *census);

void census_add_name(struct census *census, const struct note *note);

/* Counts an insert into a relation, of whatever kind. `notes` are the event's. */
void census_add_insert(struct census *census, const struct schema *schema, size_t relation,
                       struct bytes notes);

/* Stores what was gathered, before the batch's events are, and starts anew. */
void census_write(dw_ingest *ingest);

#endif
