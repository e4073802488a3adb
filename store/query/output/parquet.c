/* A Parquet file's frame and footer: the schema, and where each column chunk lies. */
#include "query/output/parquet.h"

#include "query/output/thrift.h"

#define MAGIC "PAR1"

enum { REPETITION_OPTIONAL = 1, CODEC_ZSTD = 6, WIDE_DECIMAL_BYTES = 16 };
enum { CONVERTED_UTF8 = 0, CONVERTED_DECIMAL = 5, CONVERTED_DATE = 6 };
enum {
    LOGICAL_STRING = 1,
    LOGICAL_DECIMAL = 5,
    LOGICAL_DATE = 6,
    LOGICAL_TIMESTAMP = 8,
    UNIT_MICROS = 2
};

struct parquet {
    const struct format *format;
    struct batches *batches;
    uint64_t offset; /* in the file, of the next column chunk */
    uint64_t rows;
    size_t group_count;
    struct buf groups; /* the footer's RowGroup structs */
};

/* ---- The schema ---- */

/* An older reader knows only the converted type. That of a timestamp would mean UTC: it has none.
 */
static void add_converted_type(struct thrift *element, dw_column type)
{
    if (type.type == DW_TEXT || type.type == DW_DATE)
        thrift_i32(element, 6, type.type == DW_TEXT ? CONVERTED_UTF8 : CONVERTED_DATE);
    if (type.type == DW_DECIMAL) {
        thrift_i32(element, 6, CONVERTED_DECIMAL);
        thrift_i32(element, 7, (size_t)type.scale);
        thrift_i32(element, 8, (size_t)type.precision);
    }
}

static void add_logical_type(struct thrift *element, dw_column type)
{
    static const int IDS[] = {[DW_TEXT] = LOGICAL_STRING,
                              [DW_DECIMAL] = LOGICAL_DECIMAL,
                              [DW_DATE] = LOGICAL_DATE,
                              [DW_TIMESTAMP] = LOGICAL_TIMESTAMP};
    if (!IDS[type.type])
        return;
    struct thrift choice = thrift_struct(element, 10),
                  logical = thrift_struct(&choice, IDS[type.type]);
    if (type.type == DW_DECIMAL) {
        thrift_i32(&logical, 1, (size_t)type.scale);
        thrift_i32(&logical, 2, (size_t)type.precision);
    } else if (type.type == DW_TIMESTAMP) {
        thrift_field(&logical, 1, THRIFT_FALSE); /* isAdjustedToUTC */
        struct thrift unit = thrift_struct(&logical, 2);
        thrift_empty_struct(&unit, UNIT_MICROS);
        thrift_end(&unit);
    }
    thrift_end(&logical);
    thrift_end(&choice);
}

static void add_schema(const struct parquet *self, struct thrift *file)
{
    const struct format *format = self->format;
    thrift_list(file, 2, THRIFT_STRUCT, 1 + format->width);
    struct thrift root = {file->out, 0};
    thrift_binary(&root, 4, bytes_text("schema"));
    thrift_i32(&root, 5, format->width); /* num_children */
    thrift_end(&root);
    for (size_t i = 0; i < format->width; i++) {
        dw_column type = batches_type(self->batches, i);
        struct thrift element = {file->out, 0};
        thrift_i32(&element, 1, physical_type_of(type));
        if (physical_type_of(type) == PHYSICAL_FIXED_LEN_BYTE_ARRAY)
            thrift_i32(&element, 2, WIDE_DECIMAL_BYTES); /* type_length */
        thrift_i32(&element, 3, REPETITION_OPTIONAL);
        thrift_binary(&element, 4, bytes_text(format->names[i]));
        add_converted_type(&element, type);
        add_logical_type(&element, type);
        thrift_end(&element);
    }
}

/* ---- Row groups ---- */

static void add_statistics(struct thrift *meta, const struct vector *vector,
                           const struct chunk_facts *facts)
{
    struct thrift statistics = thrift_struct(meta, 12);
    thrift_i64(&statistics, 3, vector->nulls);
    if (facts->has_bounds) {
        thrift_binary(&statistics, 5, bytes_of(facts->max.bytes, facts->max.size));
        thrift_binary(&statistics, 6, bytes_of(facts->min.bytes, facts->min.size));
    }
    thrift_end(&statistics);
}

static void add_chunk(struct parquet *self, const struct batch *batch, size_t column)
{
    const struct chunk_facts *facts = &BUF_ITEMS(&batch->facts, struct chunk_facts)[column];
    struct buf *out = &self->groups;
    struct thrift chunk = {out, 0};
    thrift_i64(&chunk, 2, 0); /* file_offset, which is required and unused */
    struct thrift meta = thrift_struct(&chunk, 3);
    thrift_i32(&meta, 1, physical_type_of(batch->vectors[column].type));
    thrift_list(&meta, 2, THRIFT_I32, facts->dictionary_bytes ? 3 : 2); /* encodings */
    buf_varint(out, zigzag(ENCODING_PLAIN));
    buf_varint(out, zigzag(ENCODING_RLE));
    if (facts->dictionary_bytes)
        buf_varint(out, zigzag(ENCODING_RLE_DICTIONARY));
    thrift_list(&meta, 3, THRIFT_BINARY, 1); /* path_in_schema */
    buf_counted(out, bytes_text(self->format->names[column]));
    thrift_i32(&meta, 4, CODEC_ZSTD);
    thrift_i64(&meta, 5, batch->rows); /* num_values */
    thrift_i64(&meta, 6, facts->unpacked_bytes);
    thrift_i64(&meta, 7, facts->bytes);
    thrift_i64(&meta, 9, self->offset + facts->dictionary_bytes); /* data_page_offset */
    if (facts->dictionary_bytes)
        thrift_i64(&meta, 11, self->offset); /* dictionary_page_offset */
    add_statistics(&meta, &batch->vectors[column], facts);
    thrift_end(&meta);
    thrift_end(&chunk);
    self->offset += facts->bytes;
}

static void add_group(struct parquet *self, const struct batch *batch)
{
    uint64_t unpacked_bytes = 0;
    struct thrift group = {&self->groups, 0};
    thrift_list(&group, 1, THRIFT_STRUCT, batch->width);
    for (size_t i = 0; i < batch->width; i++) {
        add_chunk(self, batch, i);
        unpacked_bytes += BUF_ITEMS(&batch->facts, struct chunk_facts)[i].unpacked_bytes;
    }
    thrift_i64(&group, 2, unpacked_bytes); /* total_byte_size */
    thrift_i64(&group, 3, batch->rows);
    thrift_end(&group);
    self->rows += batch->rows;
    self->group_count++;
}

/* ---- The file ---- */

static void add_footer(const struct parquet *self, struct buf *out)
{
    size_t start = out->size;
    struct thrift file = {out, 0};
    thrift_i32(&file, 1, 1); /* version */
    add_schema(self, &file);
    thrift_i64(&file, 3, self->rows);
    thrift_list(&file, 4, THRIFT_STRUCT, self->group_count);
    buf_bytes(out, buf_view(&self->groups));
    thrift_binary(&file, 6, bytes_text("dwctl version " DW_VERSION)); /* created_by */
    thrift_list(&file, 7, THRIFT_STRUCT,
                self->format->width); /* column_orders: without them, readers ignore the bounds */
    for (size_t i = 0; i < self->format->width; i++) {
        struct thrift order = {out, 0};
        thrift_empty_struct(&order, 1); /* TYPE_ORDER */
        thrift_end(&order);
    }
    thrift_end(&file);
    buf_add(out, &(uint32_t){(uint32_t)(out->size - start)}, sizeof(uint32_t));
    buf_bytes(out, bytes_text(MAGIC));
}

void parquet_write(const struct format *format, dw_rows *rows, dw_error *err)
{
    if (format->output.terminal) {
        err_set(err, DW_USAGE, "Parquet is not for a terminal: send it to a file or a pipe");
        return;
    }
    struct parquet self = {format, batches_open(rows, format->output.open_end, parquet_encode, err),
                           .offset = strlen(MAGIC), .groups.err = err};
    if (!self.batches)
        return;
    struct buf out = {.err = err};
    buf_bytes(&out, bytes_text(MAGIC));
    for (struct batch *batch;
         (batch = batches_next(self.batches, err)) && format_send(format, &out);) {
        add_group(&self, batch);
        struct buf chunks = {.data = batch->encoded.data, .size = batch->encoded.size, .err = err};
        format_send(format, &chunks);
    }
    add_footer(&self, &out);
    format_send(format, &out);
    batches_close(self.batches);
    buf_free(&self.groups);
    buf_free(&out);
}
