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

ALWAYS_INLINE bool start_reading(struct row_reader *reader, const struct layout *layout,
                                 struct bytes row)
{
    reader->in = unpack_of(row);
    reader->stored = take_varint(&reader->in);
    reader->read = 0;
    if (reader->stored > layout->slots)
        return false;
    reader->states = take_bytes(&reader->in, state_bytes(reader->stored)).data;
    return !reader->in.bad;
}

ALWAYS_INLINE bool read_on(struct row_reader *reader, const struct layout *layout, size_t slots,
                           struct cell *cells)
{
    struct unpack in = reader->in;
    const uint8_t *states = reader->states;
    size_t slot = reader->read;
    for (size_t stored = reader->stored < slots ? reader->stored : slots; slot < stored; slot++) {
        uint8_t state = states[slot / 4] >> (slot % 4 * 2) & 3;
        struct bytes value = {0};
        if (state >= CELL_VALUE) {
            in.bad |= state > CELL_VALUE || layout->shapes[slot] == SHAPE_KEY;
            value = take_value(&in, layout->shapes[slot]);
        }
        cells[slot] = (struct cell){value.data, (uint32_t)value.size, state};
    }
    for (; slot < slots; slot++)
        cells[slot] = (struct cell){0};
    reader->in = in;
    reader->read = slot;
    return !in.bad && (in.left == 0 || slot < reader->stored);
}

bool row_decode(const struct layout *layout, struct bytes row, struct cell *cells)
{
    struct row_reader reader;
    return start_reading(&reader, layout, row) && read_on(&reader, layout, layout->slots, cells);
}

bool row_reader_start(struct row_reader *reader, const struct layout *layout, struct bytes row)
{
    return start_reading(reader, layout, row);
}

bool row_reader_reach(struct row_reader *reader, const struct layout *layout, size_t slot,
                      struct cell *cells)
{
    return read_on(reader, layout, slot + 1, cells);
}
