#include "event/watermark.h"

bool watermark_decode(struct watermark *self, struct bytes bytes)
{
    struct unpack in = unpack_of(bytes);
    self->known = bytes.size > 0;
    self->recent.size = 0;
    if (!self->known)
        return true;
    self->own_time = (dw_instant)take_fixed(&in, RECORD_TIME_BYTES);
    place_take(&in, self->own_time, &self->place);
    if (in.bad || in.left % RECORD_SUFFIX_BYTES)
        return false;
    buf_bytes(&self->recent, take_rest(&in));
    return true;
}

void watermark_encode(const struct watermark *self, struct buf *out)
{
    buf_fixed(out, (uint64_t)self->own_time, RECORD_TIME_BYTES);
    place_encode(&self->place, self->own_time, out);
    buf_bytes(out, buf_view(&self->recent));
}

bool watermark_is_before(const struct watermark *self, const struct place *place,
                         struct calendar *calendar)
{
    return !self->known || place_supersedes(place, &self->place, self->own_time, calendar);
}

/* Whether `recent` has the event. `*at` is the offset at which it is, or belongs. */
static bool find_recent(const struct watermark *self, const struct record *event, size_t *at)
{
    uint8_t suffix[RECORD_SUFFIX_BYTES];
    record_suffix(event, suffix);
    size_t low = 0;
    for (size_t high = self->recent.size / sizeof suffix; low < high;) {
        size_t middle = (low + high) / 2;
        if (memcmp(self->recent.data + middle * sizeof suffix, suffix, sizeof suffix) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    *at = low * sizeof suffix;
    return *at < self->recent.size && memcmp(self->recent.data + *at, suffix, sizeof suffix) == 0;
}

static bool is_replay(const struct watermark *self, const struct record *event)
{
    size_t at = 0;
    if (find_recent(self, event, &at))
        return true;
    if (!event->salted)
        return false;
    struct record unsalted = record_unsalted(event);
    return find_recent(self, &unsalted, &at);
}

/* Adds the event to the recent ones, and drops those that are over a minute older. */
static void remember(struct watermark *self, const struct record *event)
{
    struct buf *recent = &self->recent;
    size_t at = 0;
    find_recent(self, event, &at);
    size_t after = recent->size - at;
    if (!buf_push(recent, RECORD_SUFFIX_BYTES))
        return;
    memmove(recent->data + at + RECORD_SUFFIX_BYTES, recent->data + at, after);
    record_suffix(event, recent->data + at);

    find_recent(self, &(struct record){.stated = event->place.time - FOLLOW_ARRIVED}, &at);
    recent->size -= at;
    memmove(recent->data, recent->data + at, recent->size);
}

bool watermark_admit(struct watermark *self, const struct record *event, struct calendar *calendar)
{
    if (!event->place.exact_order) {
        if (is_replay(self, event) || !watermark_is_before(self, &event->place, calendar))
            return false;
        remember(self, event);
    }
    dw_instant floor = self->known ? self->place.time : 0;
    self->known = true;
    self->own_time = event->place.time;
    self->place = event->place;
    if (self->place.time < floor)
        self->place.time = floor;
    return !failed(self->recent.err);
}
