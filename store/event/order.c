#include "event/order.h"

enum { HAS_TIME = 1 << PLACE_EXTRA_BITS, HAS_POSITION = HAS_TIME << 1, HAS_STREAM = HAS_TIME << 2 };

static int compare(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

int position_compare(const struct position *a, const struct position *b)
{
    if (a->file != b->file)
        return compare(a->file, b->file);
    return a->offset != b->offset ? compare(a->offset, b->offset) : compare(a->row, b->row);
}

bool place_log_order(const struct place *a, const struct place *b, int *order)
{
    if (a->position.known && b->position.known)
        *order = position_compare(&a->position, &b->position);
    else if (a->stream && a->stream == b->stream)
        *order = compare(a->offset, b->offset);
    else
        return false;
    return true;
}

bool place_follows(const struct place *late, const struct place *stored)
{
    int64_t older = stored->time - late->time;
    int order = 0;
    if (older <= 0)
        return false;
    if (place_log_order(late, stored, &order))
        return order > 0 && older <= FOLLOW_LOGGED;
    return !(late->stream && stored->stream) && older <= FOLLOW_ARRIVED;
}

uint8_t *put_place(uint8_t *out, const struct place *place, dw_instant base, unsigned extra)
{
    *out++ =
        (uint8_t)(extra | (place->time != base ? HAS_TIME : 0) |
                  (place->position.known ? HAS_POSITION : 0) | (place->stream ? HAS_STREAM : 0));
    if (place->time != base)
        out = put_varint(out, zigzag(place->time - base));
    if (place->position.known) {
        out = put_varint(put_varint(out, place->position.file), place->position.offset);
        out = put_varint(out,
                         (uint32_t)(place->position.row + 1)); /* ROW_LAST, the commonest, is 0 */
    }
    return place->stream ? put_varint(put_fixed(out, place->stream, 4), place->offset) : out;
}

void place_encode(const struct place *place, dw_instant base, struct buf *out)
{
    uint8_t room[PLACE_BYTES_MAX];
    buf_add(out, room, (size_t)(put_place(room, place, base, 0) - room));
}

unsigned place_take(struct unpack *in, dw_instant base, struct place *place)
{
    unsigned flags = (unsigned)take_fixed(in, 1);
    *place = (struct place){.time = base};
    if (flags & HAS_TIME)
        place->time = (dw_instant)((uint64_t)base + (uint64_t)unzigzag(take_varint(in)));
    if (flags & HAS_POSITION) {
        place->position.known = true;
        place->position.file = (uint32_t)take_varint(in);
        place->position.offset = take_varint(in);
        place->position.row = (uint32_t)take_varint(in) - 1;
    }
    if (flags & HAS_STREAM) {
        place->stream = (uint32_t)take_fixed(in, 4);
        place->offset = take_varint(in);
    }
    return flags & (HAS_TIME - 1);
}
