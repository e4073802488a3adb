/* How far each relation has come, and what must be restated. */
#ifndef CATALOG_STATE_H
#define CATALOG_STATE_H

#include "catalog/sides.h"
#include "catalog/store.h"

struct state {
    dw_day sealed_through;
    dw_instant last_event; /* sources and live tables: the newest time that an event took */
    /* The same, but an event that is dated after it was stored counts as of that moment. A lag is
     * measured from this, so that one wrong clock cannot hide a dead producer. */
    dw_instant last_heard;

    /* Tables. */
    dw_day first_day; /* no load wrote a row for an earlier day */
    dw_day loaded_through;
    dw_day stale_keys_from; /* the earliest day in `#stale/<table>`: row key -> day (varint) */
    dw_day stale_all_from;  /* every key is to be restated from this day */
};

/* All zero if none was stored. */
struct state state_get(const struct txn *txn, const struct relation *relation);
void state_put(const struct txn *txn, const struct relation *relation, const struct state *state);
void state_remove(const struct txn *txn, const struct relation *relation);

/* Updates `*state` for an event of this time, for the caller to put. */
void state_note_event(struct state *state, dw_instant time);

/* The first loaded day that is wrong in the table or in one that it reads, or DW_DAY_NONE. */
dw_day state_stale_from(const struct txn *txn, const struct relation *table);

/* Notes that a key of the table, or every key, has changed on `day`. They update `*state`, for the
 * caller to put; days that are not loaded are passed over, and sealed ones count as the first day
 * after the seal. */
void stale_key(const struct txn *txn, const struct relation *table, struct state *state,
               struct bytes key, dw_day day);
void stale_all(struct state *state, dw_day day);

/* What the whole store counts and remembers. */
struct globals {
    uint64_t arrivals; /* events numbered so far */
    bool paused;       /* by a rollback */
    uint32_t load_failures;
    dw_instant last_load;
    int64_t last_load_micros;
};

struct globals globals_get(const struct txn *txn);
void globals_put(const struct txn *txn, const struct globals *globals);

#endif
