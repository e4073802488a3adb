/* A vector as a Parquet column chunk. Its values, without the NULLs, are first listed as cells:
 * each is its bytes in the physical type. They are then written PLAIN, or, where most are repeats,
 * once each in a dictionary page and as their indexes in the data page. */
#include <math.h>
#include <stdlib.h>
#include <zstd.h>

#include "base/hash.h"
#include "query/output/parquet.h"
#include "query/output/thrift.h"

enum { ZSTD_LEVEL = 1, PAGE_DATA = 0, PAGE_DICTIONARY = 2 };
/* At most a quarter of the cells enter a dictionary, so its hash table stays half empty. */
enum { ENTRIES_SHARE = 4, TABLE_SLOTS = 2 * BATCH_ROWS / ENTRIES_SHARE };

struct encoder {
    struct batch *batch;
    ZSTD_CCtx *zstd;
    struct buf page, packed; /* a page before and after compression */

    enum physical_type physical;
    struct chunk_facts facts;
    size_t cell_count, entry_count;
    struct bytes cells[BATCH_ROWS];
    struct bytes entries[BATCH_ROWS / ENTRIES_SHARE];
    uint16_t indexes[BATCH_ROWS]; /* of each cell in `entries` */
    uint16_t table[TABLE_SLOTS];  /* 1 + an index; 0 is free */
};

enum physical_type physical_type_of(dw_column type)
{
    switch (type.type) {
    case DW_BOOL:
        return PHYSICAL_BOOLEAN;
    case DW_DATE:
        return PHYSICAL_INT32;
    case DW_FLOAT:
        return PHYSICAL_DOUBLE;
    case DW_TEXT:
        return PHYSICAL_BYTE_ARRAY;
    case DW_DECIMAL:
        return type.precision <= 9    ? PHYSICAL_INT32
               : type.precision <= 18 ? PHYSICAL_INT64
                                      : PHYSICAL_FIXED_LEN_BYTE_ARRAY;
    default:
        return PHYSICAL_INT64;
    }
}

/* ---- Cells ---- */

/* A wide decimal, unlike all else, is big-endian. */
static void reverse_slots(struct vector *vector)
{
    uint64_t *halves = BUF_ITEMS(&vector->data, uint64_t);
    for (size_t i = 0; i < BUF_COUNT(&vector->data, uint64_t); i += 2) {
        uint64_t low = halves[i];
        halves[i] = __builtin_bswap64(halves[i + 1]);
        halves[i + 1] = __builtin_bswap64(low);
    }
}

static void list_cells(struct encoder *self, struct vector *vector)
{
    if (self->physical == PHYSICAL_FIXED_LEN_BYTE_ARRAY)
        reverse_slots(vector);
    size_t size = self->physical == PHYSICAL_INT32   ? 4
                  : self->physical == PHYSICAL_INT64 ? 8
                                                     : vector->slot_bytes;
    const int32_t *offsets = BUF_ITEMS(&vector->offsets, int32_t);
    const uint8_t *data = vector->data.data ? vector->data.data : (const uint8_t *)"";
    struct bytes *cell = self->cells;
    for (size_t row = 0; row < self->batch->rows; row++) {
        if (!vector->present.data[row])
            continue;
        *cell++ = size ? bytes_of(data + row * vector->slot_bytes, size)
                       : bytes_of(data + offsets[row], (size_t)(offsets[row + 1] - offsets[row]));
    }
    self->cell_count = (size_t)(cell - self->cells);
}

/* False if too many cells differ for a dictionary to pay. */
static bool make_dictionary(struct encoder *self)
{
    memset(self->table, 0, sizeof self->table);
    self->entry_count = 0;
    for (size_t i = 0; i < self->cell_count; i++) {
        struct bytes cell = self->cells[i];
        size_t slot = hash_bytes(cell, 0) % TABLE_SLOTS;
        while (self->table[slot] && !bytes_equal(self->entries[self->table[slot] - 1], cell))
            slot = (slot + 1) % TABLE_SLOTS;
        if (!self->table[slot]) {
            if (self->entry_count == self->cell_count / ENTRIES_SHARE)
                return false;
            self->entries[self->entry_count++] = cell;
            self->table[slot] = (uint16_t)self->entry_count;
        }
        self->indexes[i] = (uint16_t)(self->table[slot] - 1);
    }
    return self->entry_count > 0;
}

/* ---- Statistics, by which readers skip row groups ---- */

#define CELL_AS(type, cell) (*(const type *)(const void *)(cell).data)

static bool cell_less(enum physical_type physical, struct bytes a, struct bytes b)
{
    if (physical == PHYSICAL_INT32)
        return CELL_AS(int32_t, a) < CELL_AS(int32_t, b);
    if (physical == PHYSICAL_INT64)
        return CELL_AS(int64_t, a) < CELL_AS(int64_t, b);
    if (physical == PHYSICAL_DOUBLE)
        return CELL_AS(double, a) < CELL_AS(double, b);
    if (physical == PHYSICAL_FIXED_LEN_BYTE_ARRAY && a.data[0] != b.data[0])
        return (int8_t)a.data[0] < (int8_t)b.data[0];
    return bytes_compare(a, b) < 0;
}

static void set_bound(struct bound *bound, struct bytes cell)
{
    bound->size = cell.size;
    put_bytes(bound->bytes, cell);
}

static void find_bounds(struct encoder *self, const struct bytes *cells, size_t count)
{
    bool real = self->physical == PHYSICAL_DOUBLE;
    struct bytes min = cells[0], max = cells[0];
    for (size_t i = 0; i < count; i++) {
        if (real && isnan(CELL_AS(double, cells[i])))
            return;
        if (cell_less(self->physical, max, cells[i]))
            max = cells[i];
        else if (cell_less(self->physical, cells[i], min))
            min = cells[i];
    }
    static const double ZEROS[] = {-0.0, 0.0}; /* a bound of zero must take in both */
    if (real && CELL_AS(double, min) == 0)
        min = bytes_of(&ZEROS[0], sizeof(double));
    if (real && CELL_AS(double, max) == 0)
        max = bytes_of(&ZEROS[1], sizeof(double));
    self->facts.has_bounds = min.size <= BOUND_BYTES_MAX && max.size <= BOUND_BYTES_MAX;
    if (self->facts.has_bounds) {
        set_bound(&self->facts.min, min);
        set_bound(&self->facts.max, max);
    }
}

/* ---- Pages ----
 * Levels and indexes are *runs*. A run starts with a varint: its number of repeats times two,
 * before one value; or its number of groups times two plus one, before groups of eight bit-packed
 * values. */

/* Which rows have a value: Parquet's definition levels, after their size. */
static void add_levels(struct buf *page, const struct vector *vector)
{
    size_t rows = vector->present.size;
    assert(page->size == 0);
    buf_fixed(page, 0, sizeof(uint32_t));
    if (vector->nulls == 0 || vector->nulls == rows) {
        buf_varint(page, rows * 2);
        buf_byte(page, vector->nulls == 0);
    } else {
        buf_varint(page, (rows + 7) / 8 * 2 + 1);
        add_bits(page, buf_view(&vector->present));
    }
    if (!failed(page->err))
        *BUF_ITEMS(page, uint32_t) = (uint32_t)(page->size - sizeof(uint32_t));
}

static void add_indexes(struct encoder *self)
{
    unsigned width = 1;
    while (self->entry_count > 1U << width)
        width++;
    size_t groups = (self->cell_count + 7) / 8;
    buf_byte(&self->page, (uint8_t)width);
    buf_varint(&self->page, groups * 2 + 1);
    uint8_t *out = buf_push(&self->page, groups * width);
    uint32_t waiting = 0; /* bits that fill no byte yet */
    for (size_t i = 0, held = 0; out && i < groups * 8; i++) {
        waiting |= (uint32_t)(i < self->cell_count ? self->indexes[i] : 0) << held;
        for (held += width; held >= 8; held -= 8, waiting >>= 8)
            *out++ = (uint8_t)waiting;
    }
}

static void add_plain(struct encoder *self, const struct bytes *cells, size_t count)
{
    struct buf *out = self->physical == PHYSICAL_BOOLEAN ? &self->packed : &self->page;
    self->packed.size = 0;
    for (size_t i = 0; i < count; i++) {
        if (self->physical == PHYSICAL_BYTE_ARRAY)
            buf_add(out, &(uint32_t){(uint32_t)cells[i].size}, sizeof(uint32_t));
        buf_bytes(out, cells[i]);
    }
    if (self->physical == PHYSICAL_BOOLEAN)
        add_bits(&self->page, buf_view(out));
}

/* Moves `page` to the batch's bytes, compressed and after its header. */
static void emit_page(struct encoder *self, size_t page_type, size_t count, enum encoding encoding)
{
    struct buf *out = &self->batch->encoded;
    size_t start = out->size, room = ZSTD_compressBound(self->page.size);
    self->packed.size = 0;
    if (failed(out->err) || !buf_room(&self->packed, room))
        return;
    size_t size = ZSTD_compressCCtx(self->zstd, self->packed.data, room, self->page.data,
                                    self->page.size, ZSTD_LEVEL);
    if (ZSTD_isError(size)) { /* with that much room, only memory can be lacking */
        err_memory(out->err);
        return;
    }
    struct thrift header = {out, 0};
    thrift_i32(&header, 1, page_type);
    thrift_i32(&header, 2, self->page.size); /* uncompressed_page_size */
    thrift_i32(&header, 3, size);            /* compressed_page_size */
    struct thrift own = thrift_struct(&header, page_type == PAGE_DATA ? 5 : 7);
    thrift_i32(&own, 1, count); /* num_values */
    thrift_i32(&own, 2, encoding);
    if (page_type == PAGE_DATA) {
        thrift_i32(&own, 3, ENCODING_RLE); /* definition_level_encoding */
        thrift_i32(&own, 4, ENCODING_RLE); /* repetition_level_encoding */
    }
    thrift_end(&own);
    thrift_end(&header);
    self->facts.unpacked_bytes += out->size - start + self->page.size;
    buf_add(out, self->packed.data, size);
    self->facts.bytes += out->size - start;
    self->page.size = 0;
}

static void encode_vector(struct encoder *self, struct vector *vector)
{
    self->facts = (struct chunk_facts){0};
    self->physical = physical_type_of(vector->type);
    list_cells(self, vector);
    if (self->physical != PHYSICAL_BOOLEAN && make_dictionary(self)) {
        find_bounds(self, self->entries, self->entry_count);
        add_plain(self, self->entries, self->entry_count);
        emit_page(self, PAGE_DICTIONARY, self->entry_count, ENCODING_PLAIN);
        self->facts.dictionary_bytes = self->facts.bytes;
        if (failed(self->page.err))
            return;
        add_levels(&self->page, vector);
        add_indexes(self);
        emit_page(self, PAGE_DATA, self->batch->rows, ENCODING_RLE_DICTIONARY);
    } else {
        if (self->cell_count)
            find_bounds(self, self->cells, self->cell_count);
        add_levels(&self->page, vector);
        add_plain(self, self->cells, self->cell_count);
        emit_page(self, PAGE_DATA, self->batch->rows, ENCODING_PLAIN);
    }
    buf_add(&self->batch->facts, &self->facts, sizeof self->facts);
}

void parquet_encode(struct batch *batch)
{
    struct encoder *self = alloc(&batch->err, 1, sizeof *self);
    if (!self)
        return;
    self->batch = batch;
    self->page.err = self->packed.err = &batch->err;
    self->zstd = ZSTD_createCCtx();
    if (!self->zstd)
        err_memory(&batch->err);
    for (size_t i = 0; i < batch->width && !failed(&batch->err); i++)
        encode_vector(self, &batch->vectors[i]);
    ZSTD_freeCCtx(self->zstd);
    buf_free(&self->page);
    buf_free(&self->packed);
    free(self);
}
