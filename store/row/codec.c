#include "row/codec.h"

static size_t state_bytes(size_t slots)
{
    return (slots + 3) / 4;
}

ALWAYS_INLINE void encode(const struct layout *layout, const struct cell *cells, struct buf *out,
                          uint32_t *places)
{
    /* Local copies: the compiler must assume that any byte written could be one of these. */
    const size_t slots = layout->slots;
    const uint8_t *shapes = layout->shapes;
    size_t most = (slots + 1) * VARINT_BYTES_MAX;
    for (size_t slot = 0; slot < slots; slot++)
        most += cells[slot].state == CELL_VALUE ? cells[slot].size : 0;
    uint8_t *start = buf_room(out, most);
    if (!start)
        return;

    uint8_t *states = put_varint(start, slots);
    uint8_t *end = states + state_bytes(slots);
    unsigned packed = 0;
    for (size_t slot = 0; slot < slots; slot++) {
        struct cell cell = cells[slot];
        uint8_t shape = shapes[slot];
        unsigned state = shape == SHAPE_KEY ? CELL_ABSENT : cell.state;
        packed = (slot % 4 ? packed : 0) | state << (slot % 4 * 2);
        states[slot / 4] = (uint8_t)packed;
        if (state != CELL_VALUE)
            continue;
        end = shape == SHAPE_COUNTED ? put_varint(end, cell.size) : end;
        if (places)
            places[slot] = (uint32_t)(end - start);
        end = put_bytes(end, cell_bytes(&cell));
    }
    out->size += (size_t)(end - start);
}

void row_encode(const struct layout *layout, const struct cell *cells, struct buf *out)
{
    encode(layout, cells, out, NULL);
}

void row_encode_placed(const struct layout *layout, const struct cell *cells, struct buf *out,
                       uint32_t *places)
{
    encode(layout, cells, out, places);
}

static struct bytes take_value(struct unpack *in, uint8_t shape)
{
    if (shape == SHAPE_COUNTED)
        return take_counted(in);
    if (shape != SHAPE_VARINT)
        return take_bytes(in, shape);
    size_t size = 1;
    while (size < in->left && in->at[size - 1] >= 0x80)
        size++;
    return take_bytes(in, size);
}

bool row_decode(const struct layout *layout, struct bytes row, struct cell *cells)
{
    struct unpack in = unpack_of(row);
    uint64_t slots = take_varint(&in);
    if (slots > layout->slots)
        return false;
    const uint8_t *states = take_bytes(&in, state_bytes(slots)).data;
    if (in.bad)
        return false;
    for (size_t slot = 0; slot < slots; slot++) {
        uint8_t state = states[slot / 4] >> (slot % 4 * 2) & 3;
        struct bytes value = {0};
        if (state >= CELL_VALUE) {
            in.bad |= state > CELL_VALUE || layout->shapes[slot] == SHAPE_KEY;
            value = take_value(&in, layout->shapes[slot]);
        }
        cells[slot] = (struct cell){value.data, (uint32_t)value.size, state};
    }
    for (size_t slot = slots; slot < layout->slots; slot++)
        cells[slot] = (struct cell){0};
    return !in.bad && in.left == 0;
}
