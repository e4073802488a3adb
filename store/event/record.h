/* An event's record: the entry that a source's partition holds for it.
 *
 *   key:    row key, stated time (7 bytes), identity (8 bytes)
 *   value:  its head (flags and place), [how far it is backdated], arrival, run, row
 *
 * An event that lies in another partition than that of its stated time is also in
 * `#moved/<source>`, under the same key, with its day. A truncate or a `--full` is a *mark* in
 * `#marks/<source>`: the same entry, with the day (3 bytes) for its row key and no row. */
#ifndef EVENT_RECORD_H
#define EVENT_RECORD_H

#include "catalog/sides.h"
#include "catalog/store.h"
#include "event/order.h"

enum {
    RECORD_SUFFIX_BYTES = 15,
    RECORD_TIME_BYTES = 7,
    PLACE_BYTES_MAX = 12 + 5 * VARINT_BYTES_MAX,
    RECORD_HEAD_BYTES_MAX = PLACE_BYTES_MAX + 3 * VARINT_BYTES_MAX
};

struct record {
    struct bytes key;
    dw_instant stated;
    int64_t backdated; /* how long before that its bootstrap started */
    uint64_t identity;
    enum op op;    /* insert, update or delete; a mark is OP_TRUNCATE */
    bool dated;    /* its day was given, and does not follow from its time */
    bool salted;   /* its identity is: see event/identity.h */
    bool restored; /* from another store's export: see event/exported.h */
    struct place place;
    uint64_t arrival; /* events are numbered as they reach the store */
    uint64_t run;
    struct bytes row; /* in the source's layout; empty for a delete */

    struct sort_key { /* not stored: order_records alone uses it */
        uint64_t sequence;
        bool log_outranks_time;
        dw_instant time;
        uint64_t rank;
    } sort;
};

/* The time that the event takes unless it follows another. */
static inline dw_instant record_own_time(const struct record *event)
{
    return event->stated - event->backdated;
}

/* False, with the transaction failed, if the entry of `part` is no event. */
bool record_decode(struct kv_part *part, const struct kv_entry *entry, struct record *event);

/* The same from the two halves of the key and the value, with no transaction to fail. */
bool record_unpack(struct bytes key, const uint8_t suffix[RECORD_SUFFIX_BYTES], struct bytes value,
                   struct record *event);
void record_suffix(const struct record *event, uint8_t suffix[RECORD_SUFFIX_BYTES]);

/* The key of the event's entry, kept in `room`. */
struct bytes record_key(const struct record *event, struct key *room);

/* A salted event as format 1 would have stored it. */
struct record record_unsalted(const struct record *event);

/* Writes the part of its value that comes before the row, and returns the end. */
uint8_t *put_record_head(uint8_t *out, const struct record *event);

/* A place by itself. Its time is stored as a difference from `base`. */
void place_encode(const struct place *place, dw_instant base, struct buf *out);
void place_take(struct unpack *in, dw_instant base, struct place *place);

#endif
