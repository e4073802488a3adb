/* Takes events out of a source, and leaves it as if they had never arrived: events that followed
 * one of them are lifted out too, and placed again in the order in which they came. */
#include <stdlib.h>

#include "ingest/source.h"

static bool is_removed(const struct record *event, uint64_t run)
{
    return run ? event->run == run : event->place.plain;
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
    struct kv_part *part = source_day(self, day)->part;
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
        source_make_stale(self, &event, day);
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
        record_unpack(key, copy, bytes_of(copy + RECORD_SUFFIX_BYTES, copies[i].size), &event);
        event.place.time = record_own_time(&event);
        dw_day own = calendar_day(&self->calendar, event.place.time);
        self->readings = (struct day_span){own, day};
        source_place(self, &event,
                     event.dated || own <= self->state.sealed_through ? copies[i].day : own);
    }
    buf_free(&lifted.events);
    buf_free(&lifted.copies);
}

static uint64_t remove_of_key(struct source_writer *self, struct kv_cursor *cursor,
                              struct bytes key, dw_day day, uint64_t run)
{
    struct kv_part *part = source_day(self, day)->part;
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
        } else if (event.place.time > record_own_time(&event) && event.arrival > last_follower) {
            last_follower = event.arrival;
        }
    }
    source_make_stale(self, &(struct record){.key = key}, day);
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
            count += !mark.place.plain;
            kv_cursor_delete(cursor);
            source_make_stale(self, &mark, day);
        }
    }
    kv_cursor_close(cursor);
    return count;
}

uint64_t source_remove(struct source_writer *self, dw_day day, uint64_t run)
{
    uint64_t count = remove_marks(self, day, run);
    struct kv_part *part = source_day(self, day)->part;
    struct kv_cursor *cursor = kv_cursor(part);
    struct kv_entry entry;
    struct record event;
    struct key key;
    bool had_dump = false;
    for (bool found = kv_next(cursor, &entry); found && record_decode(part, &entry, &event);) {
        if (is_removed(&event, run)) {
            had_dump |= event.place.plain && event.dated;
            key_set(&key, event.key);
            count += remove_of_key(self, cursor, key_view(&key), day, run);
            found = kv_seek(cursor, key_after(key_view(&key), &key), &entry);
        } else {
            found = kv_next(cursor, &entry);
        }
    }
    kv_cursor_close(cursor);
    if (had_dump)
        source_forget_dump(self, day);
    return count;
}
