/* The one row codec. A row is an array of cells, one for each *slot* of its relation. Slots are
 * only ever added, so a row written under an older definition is a shorter row.
 *
 * A value has exactly one encoding, so cells are merged and compared without knowing their types.
 *
 *   row:  slots (varint), two bits of state a slot, then each value in its slot's shape */
#ifndef ROW_CODEC_H
#define ROW_CODEC_H

#include "base/buf.h"

enum cell_state { CELL_ABSENT, CELL_NULL, CELL_VALUE };

struct cell {
    const uint8_t *data; /* without a length prefix */
    uint32_t size;
    uint8_t state;
};

/* How the end of a value is found. Any other shape is a fixed width in bytes: 8, 16 or 32. */
enum {
    SHAPE_KEY = 0, /* not stored: the value is in the key */
    SHAPE_VARINT = 1,
    SHAPE_COUNTED = 2
};

struct layout {
    size_t slots;
    const uint8_t *shapes;
};

static inline struct bytes cell_bytes(const struct cell *cell)
{
    return bytes_of(cell->data, cell->size);
}

/* NULL and absent are equal here: a table shows both as NULL. */
static inline bool cell_equal(const struct cell *a, const struct cell *b)
{
    if (a->state != CELL_VALUE || b->state != CELL_VALUE)
        return a->state != CELL_VALUE && b->state != CELL_VALUE;
    return bytes_equal(cell_bytes(a), cell_bytes(b));
}

/* Appends the row. */
void row_encode(const struct layout *layout, const struct cell *cells, struct buf *out);

/* The same; and for each slot with a value, `places` gets the offset of its bytes in the row. */
void row_encode_placed(const struct layout *layout, const struct cell *cells, struct buf *out,
                       uint32_t *places);

/* Sets every slot's cell, pointing into `row`. False if the bytes are no row of this layout. */
bool row_decode(const struct layout *layout, struct bytes row, struct cell *cells);

/* The same, only as far as it is needed. */
struct row_reader {
    struct unpack in;
    const uint8_t *states;
    size_t stored, read; /* numbers of slots */
};

bool row_reader_start(struct row_reader *reader, const struct layout *layout, struct bytes row);

/* Sets the cells through that slot which it has not set yet. */
bool row_reader_reach(struct row_reader *reader, const struct layout *layout, size_t slot,
                      struct cell *cells);

/* Replaces each cell for which `newer` has a value or NULL. */
static inline void row_overlay(const struct layout *layout, struct cell *cells,
                               const struct cell *newer)
{
    for (size_t slot = 0; slot < layout->slots; slot++)
        if (newer[slot].state != CELL_ABSENT)
            cells[slot] = newer[slot];
}

#endif
