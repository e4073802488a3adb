/* A change of key may leave columns out: a minimal row image does, and PostgreSQL does for a long
 * value that has not changed. The new key *inherits* them from the old key's row, as the store has
 * it when the event arrives. The event is then stored whole, and no load needs to know.
 *
 * Debezium sends such a change as a delete and then an insert at one position, so the last delete
 * is remembered. */
#ifndef INGEST_INHERIT_H
#define INGEST_INHERIT_H

#include "event/record.h"
#include "ingest/encode.h"

/* Its buffers start with an error, and are freed by heritage_free. */
struct heritage {
    /* The last delete that may be half of a change of key. */
    uint64_t generation; /* of the schema that it was encoded for */
    uint64_t table;
    struct position position;
    uint64_t identity;
    struct buf old_keys;  /* its notes */
    struct buf live_rows; /* a change for each row that it has removed from a live table */

    bool has_begun;     /* the ingest has had an event */
    struct buf changes; /* the last result */
};

void heritage_free(struct heritage *heritage);

/* Call for each delete that has `splits_key_change`, whether it is applied or not. */
void inherit_note_delete(dw_ingest *ingest, const struct encoded *item, uint64_t identity,
                         struct bytes notes);

/* Call before a delete removes a row of a live table, which keeps no past to inherit from. */
void inherit_keep_row(struct heritage *heritage, size_t relation, const struct record *deletion,
                      struct bytes row);

/* Fills in the absent columns of an item that `inherits`: `*changes` are replaced, until the next
 * call. This writes the batch. False if an old key or its row is not known. */
bool inherit(dw_ingest *ingest, const struct encoded *item, const struct record *header, dw_day day,
             struct bytes notes, struct bytes *changes);

#endif
