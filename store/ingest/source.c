#include "ingest/source.h"

#include <assert.h>

#include "catalog/sides.h"
#include "table/reads.h"

/* The search for an event to follow gives up after this many that are too late, or a busy key's
 * late file would cost the square of its events. */
enum { TOO_LATE_MAX = 1000 };

struct fed_table {
    const struct relation *table;
    struct state state;
};

static struct kv_part *side_part(const struct source_writer *self, const char *side)
{
    return kv_side(self->txn->kv, side, self->source->name);
}

void source_writer_open(struct source_writer *self, const struct txn *txn,
                        const struct relation *source)
{
    *self = (struct source_writer){
        .txn = txn,
        .source = source,
        .state = state_get(txn, source),
        .moved = kv_side(txn->kv, SIDE_MOVED, source->name),
        .calendar.zone = txn->schema->zone,
    };
    self->tables.err = self->value.err = self->cells.err = self->refilled.err = txn->err;
    SCHEMA_EACH (table, txn->schema) {
        if (table->source == source) {
            struct fed_table fed = {table, state_get(txn, table)};
            buf_add(&self->tables, &fed, sizeof fed);
        }
    }
}

/* A column that joined a table later than its source is filled only from the day `since`. If it
 * was refilled on an earlier one, the table is to show that too. Says whether any column was. */
static bool reach_back(const struct source_writer *self, struct fed_table *fed)
{
    bool moved = false;
    for (size_t i = 0; self->refilled.size && i < fed->table->column_count; i++) {
        const struct column *column = &fed->table->columns[i];
        dw_day day =
            column->lookup ? DW_DAY_NONE : BUF_ITEMS(&self->refilled, dw_day)[column->origin->slot];
        if (day == DW_DAY_NONE || day >= column->since)
            continue;
        slots_set_since(self->txn->kv, fed->table, column->slot, day);
        stale_all(&fed->state, day);
        moved = true;
    }
    return moved;
}

bool source_writer_close(struct source_writer *self)
{
    struct fed_table *fed = BUF_ITEMS(&self->tables, struct fed_table);
    bool changed_schema = false;
    for (size_t i = 0; i < BUF_COUNT(&self->tables, struct fed_table); i++) {
        changed_schema |= reach_back(self, &fed[i]);
        state_put(self->txn, fed[i].table, &fed[i].state);
    }
    state_put(self->txn, self->source, &self->state);
    buf_free(&self->tables);
    buf_free(&self->value);
    buf_free(&self->cells);
    buf_free(&self->refilled);
    return changed_schema;
}

struct source_day *source_day(struct source_writer *self, dw_day day)
{
    struct source_day *cached = &self->days[(uint32_t)day % SOURCE_DAYS_CACHED];
    if (cached->day != day || !cached->part)
        *cached = (struct source_day){.day = day,
                                      .part = kv_partition(self->txn->kv, self->source->name, day)};
    return cached;
}

void source_make_stale(struct source_writer *self, const struct record *event, dw_day day)
{
    struct fed_table *fed = BUF_ITEMS(&self->tables, struct fed_table);
    for (size_t i = 0; i < BUF_COUNT(&self->tables, struct fed_table); i++) {
        if (event->op == OP_TRUNCATE)
            stale_all(&fed[i].state, day);
        else
            stale_key(self->txn, fed[i].table, &fed[i].state, event->key, day);
    }
    struct source_day *cached = source_day(self, day);
    if (!cached->told_readers)
        readers_tell(self->txn, self->source, day, day, day);
    cached->told_readers = true;
}

static void note_touched(struct source_writer *self, uint64_t run, dw_day day)
{
    struct source_day *cached = source_day(self, day);
    if (cached->touched_by == run)
        return;
    cached->touched_by = run;
    self->value.size = 0;
    buf_fixed(&self->value, run, TOUCHED_RUN_BYTES);
    buf_fixed(&self->value, (uint64_t)day, DAY_BYTES);
    buf_bytes(&self->value, bytes_text(self->source->name));
    kv_put(kv_side(self->txn->kv, SIDE_TOUCHED, NULL), buf_view(&self->value), (struct bytes){0});
}

static void put_record(struct source_writer *self, struct kv_part *part, const struct record *event,
                       dw_day day)
{
    uint8_t head[RECORD_HEAD_BYTES_MAX];
    struct key room;
    kv_put_pair(part, record_key(event, &room),
                bytes_of(head, (size_t)(put_record_head(head, event) - head)), event->row);
    source_make_stale(self, event, day);
}

static void put_new_record(struct source_writer *self, struct kv_part *part,
                           const struct record *event, dw_day day)
{
    put_record(self, part, event, day);
    note_touched(self, event->run, day);
    state_note_event(&self->state, event->place.time);
}

/* ---- A dump beside changes ----
 *
 * Plain rows that were given only a day take its last instant, and so hide that day's changes. A
 * day that has such rows is in `#dumps/<source>`: day (3) -> a byte, 1 once the user has been told.
 */

static bool is_change(const struct record *event)
{
    return !event->place.plain && !event->place.reading;
}

static bool has_change(struct kv_part *part)
{
    struct kv_cursor *cursor = kv_cursor(part);
    struct kv_entry entry;
    struct record event;
    bool found = false;
    while (!found && kv_next(cursor, &entry) && record_decode(part, &entry, &event))
        found = is_change(&event);
    kv_cursor_close(cursor);
    return found;
}

COLD_PATH static void note_dump_or_change(struct source_writer *self, struct source_day *day,
                                          bool is_dump)
{
    uint8_t key[DAY_BYTES];
    struct bytes told;
    put_fixed(key, (uint64_t)day->day, DAY_BYTES);
    *(is_dump ? &day->noted_dump : &day->noted_change) = true;
    bool had_dump = kv_get(side_part(self, SIDE_DUMPS), bytes_of(key, DAY_BYTES), &told);
    if (is_dump ? had_dump : !had_dump || bytes_are(told, "\1"))
        return;
    uint8_t meet = !is_dump || has_change(day->part);
    kv_put(side_part(self, SIDE_DUMPS), bytes_of(key, DAY_BYTES), bytes_of(&meet, 1));
    if (meet)
        store_notice(self->txn->store,
                     "%s has both change events and a dump on %s, and the dump counts as the day's "
                     "end, so it hides any change made after it; %s",
                     self->source->name, DAY_TEXT(day->day),
                     worded("give the moment at which it was taken"));
}

void source_forget_dump(struct source_writer *self, dw_day day)
{
    uint8_t key[DAY_BYTES];
    put_fixed(key, (uint64_t)day, DAY_BYTES);
    kv_delete(side_part(self, SIDE_DUMPS), bytes_of(key, DAY_BYTES));
}

/* ---- Following: see event/order.h ---- */

static bool is_logged(const struct record *event)
{
    return event->place.position.known || event->place.partition;
}

static dw_day last_day_by_log(const struct record *event, dw_day day)
{
    return day + (event->dated ? 0 : is_logged(event) ? FOLLOW_DAYS : 1);
}

static bool may_follow_reading(const struct record *event)
{
    return event->place.snapshot && !event->place.reading;
}

dw_day last_day_to_follow(const struct record *event, dw_day day, const struct day_span *readings)
{
    dw_day last = last_day_by_log(event, day);
    /* A reading may itself have followed an event into the next day. */
    return may_follow_reading(event) && !event->dated && readings->through >= last
               ? readings->through + 1
               : last;
}

/* Whether `other`, and so most of what is stated after it, cannot be followed: it is too far ahead,
 * or it is later in the log and has kept its own time, so it has met no earlier event to follow. */
static bool is_too_late(const struct record *event, const struct record *other)
{
    dw_instant reach = is_logged(event) ? FOLLOW_LOGGED : FOLLOW_ARRIVED;
    return other->stated > event->place.time + reach ||
           (place_log_order(&event->place, &other->place) < 0 &&
            other->place.time == other->stated);
}

struct leader {
    dw_instant time;
    dw_day day;
    bool by_snapshot; /* one of those that are followed is a reading of the event's input */
};

/* Raises `*leader` to the latest of the day's events, from the entry `from` on, that are followed.
 */
static void find_leader(struct source_writer *self, dw_day day, const struct record *event,
                        struct bytes from, struct leader *leader)
{
    struct kv_part *part = source_day(self, day)->part;
    struct kv_entry entry;
    if (!kv_first_from(part, from, &entry) || !bytes_start(entry.key, event->key))
        return;
    struct kv_cursor *cursor = kv_cursor(part);
    struct record other;
    size_t too_late = 0;
    for (bool found = kv_seek(cursor, from, &entry);
         found && bytes_start(entry.key, event->key) && too_late < TOO_LATE_MAX &&
         record_decode(part, &entry, &other);
         found = kv_next(cursor, &entry)) {
        too_late += is_too_late(event, &other);
        if (other.arrival >= event->arrival || !place_follows(&event->place, &other.place))
            continue;
        self->doubts_log |= place_doubts_log(&event->place, &other.place);
        leader->by_snapshot |= place_follows_reading(&event->place, &other.place);
        if (other.place.time > leader->time) {
            leader->time = other.place.time;
            leader->day = day;
        }
    }
    kv_cursor_close(cursor);
}

/* Whether the day has events of the key. One of them is enough to doubt the log, since a log that
 * starts again does so for many keys. */
static bool meet_first_event(struct source_writer *self, dw_day day, const struct record *event)
{
    struct kv_part *part = source_day(self, day)->part;
    struct kv_entry entry;
    struct record first;
    if (!kv_first_from(part, event->key, &entry) || !bytes_start(entry.key, event->key))
        return false;
    self->doubts_log |= record_decode(part, &entry, &first) && first.arrival < event->arrival &&
                        place_doubts_log(&event->place, &first.place);
    return true;
}

/* Gives the event the time of the latest one that it follows, and returns that one's day. Only
 * events that state a later time than this one are read. One that states an earlier time and has
 * taken a later one took it from an event that is among them. */
static dw_day follow(struct source_writer *self, struct record *event, dw_day day)
{
    struct key room;
    struct record later = {.key = event->key, .stated = event->place.time + 1};
    struct bytes from = record_key(&later, &room);
    struct leader leader = {event->place.time, day, false};
    dw_day near = last_day_by_log(event, day);
    dw_day last = last_day_to_follow(event, day, &self->readings);
    bool alone = event->place.position.known && !meet_first_event(self, day, event);
    for (dw_day other = day + alone; other <= last; other++) {
        if (other > near && other < self->readings.from)
            other = self->readings.from;
        find_leader(self, other, event, from, &leader);
    }
    event->place.time = leader.time;
    if (may_follow_reading(event) && !leader.by_snapshot)
        event->place.snapshot = 0;
    return leader.day;
}

static void put_on_day(struct source_writer *self, const struct record *event, dw_day day)
{
    struct source_day *cached = source_day(self, day);
    bool is_dump = event->place.plain && event->dated;
    if (is_dump ? !cached->noted_dump : is_change(event) && !cached->noted_change)
        note_dump_or_change(self, cached, is_dump);
    put_new_record(self, cached->part, event, day);
    if (day != calendar_day(&self->calendar, event->stated)) {
        uint8_t value[DAY_BYTES];
        struct key room;
        put_fixed(value, (uint64_t)day, DAY_BYTES);
        kv_put(self->moved, record_key(event, &room), bytes_of(value, DAY_BYTES));
    }
}

void source_place(struct source_writer *self, struct record *event, dw_day day)
{
    assert(event->op != OP_TRUNCATE && event->place.time == record_own_time(event));
    if (!event->place.plain && !event->place.exact_order)
        day = follow(self, event, day);
    put_on_day(self, event, day);
}

/* ---- Replays ---- */

/* The day of the partition that has the event already, or DW_DAY_NONE. */
static dw_day stored_day(struct source_writer *self, const struct record *event)
{
    struct key room;
    struct bytes key = record_key(event, &room);
    struct bytes value;
    dw_day stated = calendar_day(&self->calendar, event->stated);
    if (kv_get(source_day(self, stated)->part, key, &value))
        return stated;
    if (!kv_get(self->moved, key, &value))
        return DW_DAY_NONE;
    struct unpack in = unpack_of(value);
    return (dw_day)take_fixed(&in, DAY_BYTES);
}

static void note_refilled(struct source_writer *self, size_t slot, dw_day day)
{
    size_t size = self->source->layout.slots * sizeof(dw_day);
    if (!self->refilled.size && buf_push(&self->refilled, size))
        memset(self->refilled.data, 0, size);
    dw_day *days = BUF_ITEMS(&self->refilled, dw_day);
    if (days)
        days[slot] = day_earliest(days[slot], day);
}

/* Gives the stored copy of `event`, on that day, the columns that only `event` has. A NULL counts
 * as lacking too: where the same line now gives a value, that NULL stood for one that did not fit,
 * or that came under a name which was not declared. */
COLD_PATH static bool refill(struct source_writer *self, const struct record *event, dw_day day)
{
    const struct layout *layout = &self->source->layout;
    struct kv_part *part = source_day(self, day)->part;
    struct cell *held = (struct cell *)buf_room(&self->cells, 2 * layout->slots * sizeof *held);
    struct key room;
    struct kv_entry entry = {.key = record_key(event, &room)};
    struct record stored;
    if (event->op == OP_DELETE || !held || !kv_get(part, entry.key, &entry.value) ||
        !record_decode(part, &entry, &stored))
        return false;
    struct cell *given = held + layout->slots;
    if (!row_decode(layout, stored.row, held) || !row_decode(layout, event->row, given))
        return kv_damaged(part, "a row does not fit the source's columns");
    bool gains = false;
    for (size_t slot = 0; slot < layout->slots; slot++) {
        if (held[slot].state != CELL_VALUE && given[slot].state != CELL_ABSENT &&
            given[slot].state != held[slot].state) {
            held[slot] = given[slot];
            note_refilled(self, slot, day);
            gains = true;
        }
    }
    if (!gains)
        return false;
    self->value.size = 0;
    row_encode(layout, held, &self->value);
    stored.row = buf_view(&self->value);
    put_record(self, part, &stored, day);
    return true;
}

static bool add_mark(struct source_writer *self, const struct record *event, dw_day day)
{
    struct kv_part *marks = side_part(self, SIDE_MARKS);
    struct kv_cursor *cursor = kv_cursor(marks);
    uint64_t unsalted = event->salted ? record_unsalted(event).identity : event->identity;
    struct record mark;
    bool known = false;
    for (struct kv_entry entry;
         !known && kv_next(cursor, &entry) && record_decode(marks, &entry, &mark);)
        known = mark.stated == event->stated &&
                (mark.identity == event->identity || mark.identity == unsalted);
    kv_cursor_close(cursor);
    if (known)
        return false;
    uint8_t day_key[DAY_BYTES];
    put_fixed(day_key, (uint64_t)day, DAY_BYTES);
    mark = *event;
    mark.key = bytes_of(day_key, DAY_BYTES);
    put_new_record(self, marks, &mark, day);
    return true;
}

bool source_add(struct source_writer *self, struct record *event, dw_day day)
{
    if (event->op == OP_TRUNCATE)
        return add_mark(self, event, day);
    dw_day stored =
        event->place.exact_order && !event->restored ? DW_DAY_NONE : stored_day(self, event);
    if (!stored && event->salted) {
        struct record unsalted = record_unsalted(event);
        stored = stored_day(self, &unsalted);
        event->identity = stored ? unsalted.identity : event->identity;
    }
    if (stored)
        return self->refills && refill(self, event, stored);
    if (event->restored)
        put_on_day(self, event, day);
    else
        source_place(self, event, day);
    return true;
}
