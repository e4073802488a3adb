/* Identical lines inside one upstream transaction are separate events: a→b, b→a, a→b ends at b. So
 * each line is numbered among those that are identical to it, the same way whenever the transaction
 * is replayed. Lines that name no transaction are left to event/flips.h. */
#ifndef EVENT_REPEATS_H
#define EVENT_REPEATS_H

#include "event/event.h"

/* The open transaction of one input. Starts as `{.counts.err = err}`; free `counts`. */
struct repeats {
    bool open;
    uint64_t transaction;
    struct position position; /* of its last line */
    struct buf counts;        /* a hash table: the top of an identity, and how often it came */
    size_t used;
};

/* Moves on to a line, and returns how many identical ones its transaction has had. Only the
 * transaction and the position of `event` are read. An `identity` of 0 is of a line that is not
 * stored. */
uint64_t repeats_number(struct repeats *repeats, const struct event *event, uint64_t identity);

void repeats_end(struct repeats *repeats);

/* For an input that resumes inside a transaction. Nothing is written for a closed one. */
void repeats_encode(const struct repeats *repeats, struct buf *out);
void repeats_decode(struct repeats *repeats, struct bytes bytes);

#endif
