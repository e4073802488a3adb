/* Warnings about input that may be giving wrong rows, where it cannot say so itself. Each names the
 * setting that would settle it, and is given once in an ingest. */
#ifndef INGEST_DOUBTS_H
#define INGEST_DOUBTS_H

#include "catalog/store.h"
#include "event/event.h"

/* Starts zeroed. */
struct doubts {
    unsigned told;          /* a bit for each enum doubt */
    bool statement_pending; /* no row has come since a DOUBT_STATEMENT */
};

void doubts_tell(struct doubts *doubts, const dw_store *store, enum doubt doubt);

/* Call for each line that is an event or raises a doubt. */
static inline void doubts_meet(struct doubts *doubts, const dw_store *store, enum doubt doubt)
{
    if (doubt == DOUBT_STATEMENT ? doubts->statement_pending : doubt != DOUBT_NONE)
        doubts_tell(doubts, store, doubt);
    doubts->statement_pending = doubt == DOUBT_STATEMENT;
}

/* Call at the end of the input. */
static inline void doubts_end(struct doubts *doubts, const dw_store *store)
{
    if (doubts->statement_pending)
        doubts_tell(doubts, store, DOUBT_STATEMENT);
}

#endif
