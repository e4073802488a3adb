#include "event/watermark.h"

enum { TIME_BYTES = 7 };

bool watermark_decode(struct watermark *watermark, struct bytes bytes)
{
    struct unpack in = unpack_of(bytes);
    watermark->known = bytes.size > 0;
    watermark->recent.size = 0;
    if (!watermark->known)
        return true;
    place_take(&in, (dw_instant)take_fixed(&in, TIME_BYTES), &watermark->place);
    if (in.bad || in.left % RECORD_SUFFIX_BYTES)
        return false;
    buf_bytes(&watermark->recent, take_rest(&in));
    return true;
}

void watermark_encode(const struct watermark *watermark, struct buf *out)
{
    buf_fixed(out, (uint64_t)watermark->place.time, TIME_BYTES);
    place_encode(&watermark->place, watermark->place.time, out);
    buf_bytes(out, buf_view(&watermark->recent));
}

bool watermark_is_before(const struct watermark *watermark, const struct place *place,
                         struct calendar *calendar)
{
    const struct place *newest = &watermark->place;
    int order = 0;
    if (!watermark->known || place_follows(place, newest))
        return true;
    if (!place_log_order(place, newest, &order))
        return place->time >= newest->time;
    if (place->time == newest->time)
        return order >= 0;
    if (place->position.known && newest->position.known &&
        calendar_day(calendar, place->time) == calendar_day(calendar, newest->time) && order != 0)
        return order > 0;
    return place->time > newest->time || order == 0;
}

/* The offset in `recent` of the first suffix that is not below the event's, which it writes. */
static size_t find_recent(const struct watermark *watermark, const struct record *event,
                          uint8_t suffix[RECORD_SUFFIX_BYTES])
{
    record_suffix(event, suffix);
    size_t low = 0;
    for (size_t high = watermark->recent.size / RECORD_SUFFIX_BYTES; low < high;) {
        size_t middle = (low + high) / 2;
        if (memcmp(watermark->recent.data + middle * RECORD_SUFFIX_BYTES, suffix,
                   RECORD_SUFFIX_BYTES) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low * RECORD_SUFFIX_BYTES;
}

bool watermark_admit(struct watermark *watermark, const struct record *event,
                     struct calendar *calendar)
{
    struct buf *recent = &watermark->recent;
    uint8_t suffix[RECORD_SUFFIX_BYTES];
    size_t at = find_recent(watermark, event, suffix);
    if ((at < recent->size && memcmp(recent->data + at, suffix, sizeof suffix) == 0) ||
        !watermark_is_before(watermark, &event->place, calendar) ||
        !buf_push(recent, sizeof suffix))
        return false;
    memmove(recent->data + at + sizeof suffix, recent->data + at,
            recent->size - at - sizeof suffix);
    memcpy(recent->data + at, suffix, sizeof suffix);

    dw_instant floor = watermark->known ? watermark->place.time : 0;
    watermark->known = true;
    watermark->place = event->place;
    if (watermark->place.time < floor)
        watermark->place.time = floor;

    size_t old = find_recent(
        watermark, &(struct record){.stated = event->place.time - FOLLOW_ARRIVED}, suffix);
    recent->size -= old;
    if (old)
        memmove(recent->data, recent->data + old, recent->size);
    return true;
}
