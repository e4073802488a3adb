/* Where an event stands in time and in the log, and the rules that order two events of one key. */
#ifndef EVENT_ORDER_H
#define EVENT_ORDER_H

#include "base/day.h"
#include "event/event.h"

/* How much older an event can be than one that it follows: by the log, or by arrival alone. */
#define FOLLOW_LOGGED DAY_MICROS
#define FOLLOW_ARRIVED (60 * SECOND)

struct place {
    dw_instant time; /* the time that it took */
    struct position position;
    uint32_t stream; /* a hash of its Kafka topic and partition; 0 if it has none */
    uint64_t offset; /* in that partition */
};

int position_compare(const struct position *a, const struct position *b);

/* Whether the log orders the two: by binlog position, or else in one Kafka partition. */
bool place_log_order(const struct place *a, const struct place *b, int *order);

/* MySQL stamps a change with the time its statement began, so a later change can be the older one.
 * This is whether `late`, which arrived after `stored`, is such a one and takes its time. */
bool place_follows(const struct place *late, const struct place *stored);

/* Stored: a byte of flags, of which `extra` fills the low five bits, then only what the place has.
 * Its time is kept as a difference from `base`. */
enum { PLACE_EXTRA_BITS = 5, PLACE_BYTES_MAX = 5 + 5 * VARINT_BYTES_MAX };
uint8_t *put_place(uint8_t *out, const struct place *place, dw_instant base, unsigned extra);
void place_encode(const struct place *place, dw_instant base, struct buf *out);
unsigned place_take(struct unpack *in, dw_instant base, struct place *place);

#endif
