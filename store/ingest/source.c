#include "ingest/source.h"

#include <stdlib.h>

#include "catalog/route.h"

/* The search for an event to follow gives up after this many that are too late, or a busy key's
 * late file would cost the square of its events. */
enum { TOO_LATE_MAX = 1000 };

/* How many days on FOLLOW_LOGGED can reach, since a day can have 23 hours. */
enum { FOLLOW_DAYS = 2 };

struct fed_table {
    const struct relation *table;
    struct state state;
};

void source_writer_open(struct source_writer *self, const struct txn *txn,
                        const struct relation *source)
{
    *self = (struct source_writer){
        .txn = txn,
        .source = source,
        .state = state_get(txn, source),
        .tables.err = txn->err,
        .moved = kv_side(txn->kv, SIDE_MOVED, source->name),
        .calendar.zone = txn->schema->zone,
        .value.err = txn->err,
    };
    SCHEMA_EACH (table, txn->schema) {
        if (table->source == source) {
            struct fed_table fed = {table, state_get(txn, table)};
            buf_add(&self->tables, &fed, sizeof fed);
        }
    }
}

void source_writer_close(struct source_writer *self)
{
    const struct fed_table *fed = BUF_ITEMS(&self->tables, struct fed_table);
    for (size_t i = 0; i < BUF_COUNT(&self->tables, struct fed_table); i++)
        state_put(self->txn, fed[i].table, &fed[i].state);
    state_put(self->txn, self->source, &self->state);
    buf_free(&self->tables);
    buf_free(&self->value);
}

static struct source_day *day_at(struct source_writer *self, dw_day day)
{
    struct source_day *cached = &self->days[(uint32_t)day % SOURCE_DAYS_CACHED];
    if (cached->day != day || !cached->part)
        *cached = (struct source_day){day, kv_partition(self->txn->kv, self->source->name, day), 0};
    return cached;
}

static void make_stale(struct source_writer *self, const struct record *event, dw_day day)
{
    struct fed_table *fed = BUF_ITEMS(&self->tables, struct fed_table);
    for (size_t i = 0; i < BUF_COUNT(&self->tables, struct fed_table); i++) {
        if (event->op == OP_TRUNCATE)
            stale_all(&fed[i].state, day);
        else
            stale_key(self->txn, fed[i].table, &fed[i].state, event->key, day);
    }
}

static void note_touched(struct source_writer *self, uint64_t run, dw_day day)
{
    struct source_day *cached = day_at(self, day);
    if (cached->touched_by == run)
        return;
    cached->touched_by = run;
    self->value.size = 0;
    buf_fixed(&self->value, run, TOUCHED_RUN_BYTES);
    buf_fixed(&self->value, (uint64_t)day, DAY_BYTES);
    buf_bytes(&self->value, bytes_text(self->source->name));
    kv_put(kv_side(self->txn->kv, SIDE_TOUCHED, NULL), buf_view(&self->value), (struct bytes){0});
}

static void put_entry(struct source_writer *self, struct kv_part *part, struct bytes key,
                      const struct record *event, dw_day day)
{
    uint8_t head[RECORD_HEAD_BYTES_MAX];
    kv_put_pair(part, key, bytes_of(head, (size_t)(put_record_head(head, event) - head)),
                event->row);
    note_touched(self, event->run, day);
    make_stale(self, event, day);
    if (event->place.time > self->state.last_event)
        self->state.last_event = event->place.time;
}

/* ---- Adding ---- */

/* Whether events that are stated after `other` are hardly ones for `event` to follow. Only a
 * bootstrap row can take a time long before its stated one; and one that is later in the log than
 * `event` would have followed them too, and not have its own time. */
static bool is_too_late(const struct record *event, const struct record *other, dw_instant horizon)
{
    int order = 0;
    return other->stated > horizon || (place_log_order(&event->place, &other->place, &order) &&
                                       order < 0 && other->place.time == other->stated);
}

/* The latest time, if after `latest`, among the partition's events that `event` follows. */
static dw_instant followed_in(struct kv_part *part, const struct record *event, struct bytes from,
                              dw_instant latest)
{
    struct kv_entry entry;
    if (!kv_first_from(part, from, &entry) || !bytes_start(entry.key, event->key))
        return latest;
    bool logged = event->place.position.known || event->place.stream;
    dw_instant horizon = event->place.time + (logged ? FOLLOW_LOGGED : FOLLOW_ARRIVED);
    struct kv_cursor *cursor = kv_cursor(part);
    struct record other;
    size_t too_late = 0;
    for (bool found = kv_seek(cursor, from, &entry);
         found && bytes_start(entry.key, event->key) && too_late < TOO_LATE_MAX &&
         record_decode(part, &entry, &other);
         found = kv_next(cursor, &entry)) {
        too_late += is_too_late(event, &other, horizon);
        if (other.place.time > latest && other.arrival < event->arrival && !other.plain &&
            place_follows(&event->place, &other.place))
            latest = other.place.time;
    }
    kv_cursor_close(cursor);
    return latest;
}

/* Gives the event the time of the latest one that it follows, and returns that one's day. What
 * took a later time than it states took it from one that states it, so stated times suffice. Plain
 * rows are not in the log, and nothing follows them. */
static dw_day follow(struct source_writer *self, struct record *event, dw_day day)
{
    struct key room;
    struct record later = {.key = event->key, .stated = event->place.time + 1};
    struct bytes from = record_key(&later, &room);
    bool logged = event->place.position.known || event->place.stream;
    dw_day last = day + (event->dated ? 0 : logged ? FOLLOW_DAYS : 1);
    dw_instant latest = event->place.time;
    for (dw_day other = day; other <= last; other++) {
        dw_instant found = followed_in(day_at(self, other)->part, event, from, latest);
        if (found > latest)
            day = other;
        latest = found;
    }
    event->place.time = latest;
    return day;
}

static void place_event(struct source_writer *self, struct record *event, struct bytes key,
                        dw_day day)
{
    day = follow(self, event, day);
    put_entry(self, day_at(self, day)->part, key, event, day);
    if (day != calendar_day(&self->calendar, event->stated)) {
        uint8_t value[DAY_BYTES];
        put_fixed(value, (uint64_t)day, DAY_BYTES);
        kv_put(self->moved, key, bytes_of(value, DAY_BYTES));
    }
}

static bool add_mark(struct source_writer *self, const struct record *event, dw_day day)
{
    struct kv_part *marks = kv_side(self->txn->kv, SIDE_MARKS, self->source->name);
    struct kv_cursor *cursor = kv_cursor(marks);
    struct record mark;
    bool known = false;
    for (struct kv_entry entry;
         !known && kv_next(cursor, &entry) && record_decode(marks, &entry, &mark);)
        known = mark.stated == event->stated && mark.identity == event->identity;
    kv_cursor_close(cursor);
    if (known)
        return false;
    uint8_t day_key[DAY_BYTES];
    struct key room;
    put_fixed(day_key, (uint64_t)day, DAY_BYTES);
    mark = *event;
    mark.key = bytes_of(day_key, DAY_BYTES);
    put_entry(self, marks, record_key(&mark, &room), &mark, day);
    return true;
}

bool source_add(struct source_writer *self, struct record *event, dw_day day)
{
    if (event->op == OP_TRUNCATE)
        return add_mark(self, event, day);
    struct key room;
    struct bytes key = record_key(event, &room);
    struct bytes value;
    struct kv_part *stated = day_at(self, calendar_day(&self->calendar, event->stated))->part;
    if (kv_get(stated, key, &value) || kv_get(self->moved, key, &value))
        return false;
    place_event(self, event, key, day);
    return true;
}

/* ---- Removing ---- */

static bool is_removed(const struct record *event, uint64_t run)
{
    return run ? event->run == run : event->plain;
}

static dw_instant own_time(const struct record *event)
{
    return event->stated - event->backdated;
}

/* One key's events, while they are out of the store. */
struct lifted {
    struct buf events; /* of struct lifted_event */
    struct buf copies; /* each one's suffix and value */
};

struct lifted_event {
    uint64_t arrival;
    dw_day day;
    size_t offset, size;
};

static void delete_event(struct source_writer *self, struct kv_cursor *cursor,
                         const struct record *event)
{
    struct key room;
    struct bytes key = record_key(event, &room);
    kv_cursor_delete(cursor);
    kv_delete(self->moved, key);
}

static void lift_events(struct source_writer *self, struct bytes key, dw_day day, uint64_t after,
                        struct lifted *lifted)
{
    struct kv_part *part = day_at(self, day)->part;
    struct kv_cursor *cursor = kv_cursor(part);
    struct kv_entry entry;
    struct record event;
    for (bool found = kv_seek(cursor, key, &entry);
         found && bytes_start(entry.key, key) && record_decode(part, &entry, &event);
         found = kv_next(cursor, &entry)) {
        if (event.arrival < after)
            continue;
        struct lifted_event copy = {event.arrival, day, lifted->copies.size, entry.value.size};
        buf_add(&lifted->events, &copy, sizeof copy);
        buf_add(&lifted->copies, entry.key.data + key.size, RECORD_SUFFIX_BYTES);
        buf_bytes(&lifted->copies, entry.value);
        make_stale(self, &event, day);
        delete_event(self, cursor, &event);
    }
    kv_cursor_close(cursor);
}

static int compare_lifted(const void *left, const void *right)
{
    const struct lifted_event *a = left;
    const struct lifted_event *b = right;
    return (a->arrival > b->arrival) - (a->arrival < b->arrival);
}

/* Stores the key's events that came after the arrival `after` as if they arrived anew. One that
 * goes back to its own time can come within reach of an older one, so the days before are included.
 */
static void place_again(struct source_writer *self, struct bytes key, dw_day day, uint64_t after)
{
    struct lifted lifted = {.events.err = self->txn->err, .copies.err = self->txn->err};
    for (dw_day earlier = day;
         earlier >= day - 2 * FOLLOW_DAYS && earlier > self->state.sealed_through; earlier--)
        lift_events(self, key, earlier, after, &lifted);
    struct lifted_event *copies = BUF_ITEMS(&lifted.events, struct lifted_event);
    size_t count = failed(self->txn->err) ? 0 : BUF_COUNT(&lifted.events, struct lifted_event);
    if (count)
        qsort(copies, count, sizeof *copies, compare_lifted);
    for (size_t i = 0; i < count; i++) {
        const uint8_t *copy = lifted.copies.data + copies[i].offset;
        struct record event;
        struct key room;
        record_unpack(key, copy, bytes_of(copy + RECORD_SUFFIX_BYTES, copies[i].size), &event);
        event.place.time = own_time(&event);
        dw_day own = calendar_day(&self->calendar, event.place.time);
        place_event(self, &event, record_key(&event, &room),
                    event.dated || own <= self->state.sealed_through ? copies[i].day : own);
    }
    buf_free(&lifted.events);
    buf_free(&lifted.copies);
}

static uint64_t remove_of_key(struct source_writer *self, struct kv_cursor *cursor,
                              struct bytes key, dw_day day, uint64_t run)
{
    struct kv_part *part = day_at(self, day)->part;
    struct kv_entry entry;
    struct record event;
    uint64_t count = 0;
    uint64_t first_removed = UINT64_MAX;
    uint64_t last_follower = 0;
    for (bool found = kv_seek(cursor, key, &entry);
         found && bytes_start(entry.key, key) && record_decode(part, &entry, &event);
         found = kv_next(cursor, &entry)) {
        if (is_removed(&event, run)) {
            count++;
            first_removed = event.arrival < first_removed ? event.arrival : first_removed;
            delete_event(self, cursor, &event);
        } else if (event.place.time > own_time(&event) && event.arrival > last_follower) {
            last_follower = event.arrival;
        }
    }
    make_stale(self, &(struct record){.key = key}, day);
    if (last_follower > first_removed)
        place_again(self, key, day, first_removed);
    return count;
}

static uint64_t remove_marks(struct source_writer *self, dw_day day, uint64_t run)
{
    struct kv_part *marks = kv_side(self->txn->kv, SIDE_MARKS, self->source->name);
    struct kv_cursor *cursor = kv_cursor(marks);
    struct record mark;
    uint64_t count = 0;
    for (struct kv_entry entry; kv_next(cursor, &entry) && record_decode(marks, &entry, &mark);) {
        struct unpack key = unpack_of(mark.key);
        if ((dw_day)take_fixed(&key, DAY_BYTES) == day && is_removed(&mark, run)) {
            count += !mark.plain;
            kv_cursor_delete(cursor);
            make_stale(self, &mark, day);
        }
    }
    kv_cursor_close(cursor);
    return count;
}

uint64_t source_remove(struct source_writer *self, dw_day day, uint64_t run)
{
    uint64_t count = remove_marks(self, day, run);
    struct kv_part *part = day_at(self, day)->part;
    struct kv_cursor *cursor = kv_cursor(part);
    struct kv_entry entry;
    struct record event;
    struct key key;
    for (bool found = kv_next(cursor, &entry); found && record_decode(part, &entry, &event);) {
        if (is_removed(&event, run)) {
            key_set(&key, event.key);
            count += remove_of_key(self, cursor, key_view(&key), day, run);
            found = kv_seek(cursor, key_after(key_view(&key), &key), &entry);
        } else {
            found = kv_next(cursor, &entry);
        }
    }
    kv_cursor_close(cursor);
    return count;
}
