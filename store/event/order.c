#include "event/order.h"

#include <stdlib.h>

#include "event/record.h"

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* No event of a binlog lies before this offset. MariaDB 11.4 writes 0 where it does not know. */
enum { BINLOG_START = 4 };

struct position event_position(const struct event *event)
{
    struct position position = event->position;
    if (!position.known || event->reading || (event->log.name && position.offset < BINLOG_START))
        return (struct position){0};
    if (event->row_restarts)
        position.row = 0;
    return position;
}

int position_compare(const struct position *a, const struct position *b)
{
    if (a->file != b->file)
        return COMPARE(a->file, b->file);
    return a->offset != b->offset ? COMPARE(a->offset, b->offset) : COMPARE(a->row, b->row);
}

/* ---- Two events ---- */

static bool of_one_log(const struct place *a, const struct place *b)
{
    return a->position.known && b->position.known && a->log == b->log;
}

bool place_shares_position(const struct place *a, const struct place *b)
{
    return of_one_log(a, b) && position_compare(&a->position, &b->position) == 0;
}

int place_log_order(const struct place *a, const struct place *b)
{
    int order = of_one_log(a, b) ? position_compare(&a->position, &b->position) : 0;
    if (order == 0 && a->partition && a->partition == b->partition)
        order = COMPARE(a->offset, b->offset);
    return order;
}

static bool of_one_snapshot(const struct place *change, const struct place *other)
{
    return change->snapshot && !change->reading && change->snapshot == other->snapshot;
}

bool place_follows_reading(const struct place *late, const struct place *stored)
{
    return stored->reading && of_one_snapshot(late, stored) && late->time < stored->time;
}

bool place_follows(const struct place *late, const struct place *stored)
{
    int64_t older = stored->time - late->time;
    if (older <= 0 || late->plain || stored->plain || late->exact_order)
        return false;
    if (place_follows_reading(late, stored))
        return true;
    int order = place_log_order(late, stored);
    if (order)
        return order > 0 && older <= FOLLOW_LOGGED;
    bool of_two_partitions =
        late->partition && stored->partition && late->partition != stored->partition;
    return !of_two_partitions && older <= FOLLOW_ARRIVED;
}

bool place_doubts_log(const struct place *late, const struct place *stored)
{
    const int64_t long_statement = 3600 * SECOND;
    if (!of_one_log(late, stored))
        return false;
    if (position_compare(&late->position, &stored->position) < 0)
        return late->time > stored->time + FOLLOW_ARRIVED;
    return late->position.file > stored->position.file &&
           late->time < stored->time - long_statement;
}

bool place_supersedes(const struct place *late, const struct place *newest, dw_instant newest_own,
                      struct calendar *calendar)
{
    if (place_follows(late, newest))
        return true;
    int order = place_log_order(late, newest);
    /* Both may follow one earlier event, whose time the newest has taken. */
    bool same_leader = of_one_snapshot(late, newest) || place_shares_position(late, newest);
    if (same_leader && (order ? order > 0 : late->time >= newest_own - FOLLOW_ARRIVED))
        return true;
    if (order == 0)
        return late->time >= newest->time;
    bool log_decides = late->time == newest->time ||
                       (of_one_log(late, newest) &&
                        calendar_day(calendar, late->time) == calendar_day(calendar, newest->time));
    return log_decides ? order > 0 : late->time > newest->time;
}

bool record_precedes_key_change(const struct record *other, const struct record *change)
{
    if (other->op == OP_DELETE && (other->identity == change->identity ||
                                   place_shares_position(&other->place, &change->place)))
        return false;
    return place_log_order(&other->place, &change->place) <= 0 &&
           (other->place.time <= change->place.time ||
            place_follows(&change->place, &other->place));
}

/* ---- A day's events ----
 *
 * A *sequence* is the events of one log, or else of one Kafka partition. Each event gets a time and
 * a rank to be sorted by, which start as the time that it took and its arrival. Along a log, times
 * are raised so that they never fall: that is what following would have done, had the events
 * arrived in the log's order. Among events of one sequence and time, the ranks are dealt out anew
 * in the sequence's order. */

static int by_time_and_rank(const void *left, const void *right)
{
    const struct sort_key *a = &((const struct record *)left)->sort;
    const struct sort_key *b = &((const struct record *)right)->sort;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->rank, b->rank);
}

static int by_sequence(const void *left, const void *right)
{
    const struct record *a = left;
    const struct record *b = right;
    if (a->sort.sequence != b->sort.sequence)
        return COMPARE(a->sort.sequence, b->sort.sequence);
    int order = a->place.position.known ? position_compare(&a->place.position, &b->place.position)
                                        : COMPARE(a->place.offset, b->place.offset);
    bool time_first = !a->sort.log_outranks_time && a->sort.time != b->sort.time;
    return order && !time_first ? order : by_time_and_rank(a, b);
}

static int by_number(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* Returns whether any event is in a sequence. */
static bool make_sort_keys(struct record *events, size_t count)
{
    bool all_positioned = true;
    bool sequenced = false;
    for (size_t i = 0; i < count; i++)
        all_positioned &= events[i].place.position.known;
    for (size_t i = 0; i < count; i++) {
        const struct place *place = &events[i].place;
        bool known = place->position.known;
        events[i].sort = (struct sort_key){
            .sequence = known ? UINT64_C(1) << 32 | place->log : place->partition,
            .log_outranks_time = known && (place->log || all_positioned),
            .time = place->time,
            .rank = events[i].arrival | (uint64_t)!place->plain << 63,
        };
        sequenced |= events[i].sort.sequence != 0;
    }
    return sequenced;
}

static void deal_ranks(struct record *events, size_t count, struct buf *spare)
{
    spare->size = 0;
    uint64_t *ranks = buf_push(spare, count * sizeof *ranks);
    if (!ranks)
        return;
    for (size_t i = 0; i < count; i++)
        ranks[i] = events[i].sort.rank;
    qsort(ranks, count, sizeof *ranks, by_number);
    for (size_t i = 0; i < count; i++)
        events[i].sort.rank = ranks[i];
}

/* Whether `next`, which comes after `first` in their sequence, is to be sorted at its time. */
static bool shares_time(const struct sort_key *first, const struct sort_key *next)
{
    return first->sequence && first->sequence == next->sequence &&
           (next->log_outranks_time ? next->time <= first->time : next->time == first->time);
}

void order_records(struct record *events, size_t count, struct buf *spare)
{
    if (count < 2)
        return;
    if (make_sort_keys(events, count)) {
        qsort(events, count, sizeof *events, by_sequence);
        for (size_t start = 0, end = 1; start < count; start = end++) {
            for (; end < count && shares_time(&events[start].sort, &events[end].sort); end++)
                events[end].sort.time = events[start].sort.time;
            if (end - start > 1)
                deal_ranks(events + start, end - start, spare);
        }
    }
    qsort(events, count, sizeof *events, by_time_and_rank);
}
