/* The invariants of what ingest writes: source partitions and live tables. */
#include "care/verify.h"

#include "base/day.h"
#include "event/live_record.h"
#include "event/record.h"

static dw_day day_of(const struct verify *verify, dw_instant instant)
{
    return day_of_wall(zone_wall(verify->txn.schema->zone, instant));
}

static struct kv_part *side_part(const struct verify *verify, const char *side)
{
    return kv_side(verify->txn.kv, side, verify->relation->name);
}

static dw_day moved_day(struct bytes value)
{
    struct unpack in = unpack_of(value);
    return (dw_day)take_fixed(&in, DAY_BYTES);
}

static bool is_counted(struct verify *verify, const struct record *event, dw_day day)
{
    return verify_that(verify, day > verify->state.sealed_through, "an event is on a sealed day") &&
           verify_that(verify, event->arrival <= verify->globals.arrivals,
                       "an event has a number that was never given out");
}

void verify_event(struct verify *verify, struct bytes key, const struct kv_entry *entry)
{
    struct record event;
    struct bytes moved;
    if (!record_decode(verify->part, entry, &event) || !is_counted(verify, &event, verify->dt))
        return;
    if (event.op != OP_DELETE)
        verify_row(verify, key, event.row);
    dw_day stated = day_of(verify, event.stated);
    if (stated == verify->dt)
        return;
    /* A follower whose leader was retracted stays where it is if its own day is sealed. */
    verify_that(verify,
                event.dated || event.place.time != event.stated ||
                    stated <= verify->state.sealed_through,
                "an event is in the wrong partition");
    verify_that(verify,
                kv_get(side_part(verify, SIDE_MOVED), entry->key, &moved) &&
                    moved_day(moved) == verify->dt,
                "an event that lies outside its stated day is not indexed");
}

void verify_moved(struct verify *verify, struct bytes key, const struct kv_entry *entry)
{
    (void)key;
    dw_day day = moved_day(entry->value);
    struct bytes event;
    verify_that(
        verify,
        day >= DAY_FIRST && day <= DAY_LAST &&
            kv_get(kv_partition(verify->txn.kv, verify->relation->name, day), entry->key, &event),
        "it names an event that is not there");
}

void verify_mark(struct verify *verify, struct bytes key, const struct kv_entry *entry)
{
    (void)key;
    struct record mark;
    if (record_decode(verify->part, entry, &mark) &&
        verify_that(verify, mark.op == OP_TRUNCATE && mark.key.size == DAY_BYTES,
                    "an entry is no mark"))
        is_counted(verify, &mark, (dw_day)get_fixed(mark.key.data, DAY_BYTES));
}

void verify_live_row(struct verify *verify, struct bytes key, const struct kv_entry *entry)
{
    verify_that(verify, verify->dt == DW_DAY_OPEN, "a row is in the wrong partition");
    verify_row(verify, key, live_row(entry->value));
}

void verify_gone(struct verify *verify, struct bytes key, const struct kv_entry *entry)
{
    (void)entry;
    struct kv_part *rows = kv_partition(verify->txn.kv, verify->relation->name, DW_DAY_OPEN);
    struct bytes row;
    verify_that(verify, !kv_get(rows, key, &row), "a deleted key has a row");
}
