/* An event's identity: a hash of all that makes it this event, so that a replay is found by one
 * seek. It covers the table, the operation, the transaction, the position, and the members of the
 * rows whatever their order and spacing. It is part of the disk format:
 *
 * 1. A line has the same identity in every release, or its replay would be stored twice. So it is
 *    made of the line's values as they were written, not of what a column makes of them.
 * 2. Format 1 did not read the positions of SQL Server and Oracle. Those are added to the hash as a
 *    *salt*, which can be taken off again to find the event as format 1 stored it. Debezium's
 *    snapshot rows are salted too, unless they have a position that format 1 read.
 * 3. Identical lines that are separate events add their number: see repeats.h and flips.h. */
#ifndef EVENT_IDENTITY_H
#define EVENT_IDENTITY_H

#include "base/hash.h"
#include "event/event.h"

/* The hash of a row is the sum of this over its members. `name_hash` is of the member's name. */
uint64_t identity_of_member(const struct json *member, uint64_t name_hash);

/* `data` and `old` are the hashes of the event's rows, and `table` is identity_of_table's. Never 0.
 */
uint64_t identity_of_event(const struct event *event, uint64_t data, uint64_t old, uint64_t table);

static inline uint64_t identity_of_table(const struct event *event)
{
    return hash_bytes(event->table, hash_bytes(event->database, 0));
}

uint64_t identity_salt(const struct position *position);

/* The identity of a line that has come `number` times before, as a separate event each time. */
static inline uint64_t identity_numbered(uint64_t identity, uint64_t number)
{
    return identity + number * UINT64_C(0x9e3779b97f4a7c15);
}

#endif
