/* Writing Thrift's compact protocol, in which Parquet has its page headers and its footer. A field
 * is a header byte, with its type and how far its id is past the previous one's, then its value. */
#ifndef QUERY_OUTPUT_THRIFT_H
#define QUERY_OUTPUT_THRIFT_H

#include <assert.h>

#include "base/buf.h"

enum thrift_type {
    THRIFT_TRUE = 1,
    THRIFT_FALSE = 2,
    THRIFT_I32 = 5,
    THRIFT_I64 = 6,
    THRIFT_BINARY = 8,
    THRIFT_LIST = 9,
    THRIFT_STRUCT = 12
};

/* A struct that is being written. It starts as `{out}`, and its fields come in the order of their
 * ids. */
struct thrift {
    struct buf *out;
    int last_id;
};

static inline void thrift_field(struct thrift *self, int id, enum thrift_type type)
{
    assert(id > self->last_id && id - self->last_id < 16);
    buf_byte(self->out, (uint8_t)((id - self->last_id) << 4 | (int)type));
    self->last_id = id;
}

static inline void thrift_i32(struct thrift *self, int id, size_t value)
{
    assert(value <= INT32_MAX);
    thrift_field(self, id, THRIFT_I32);
    buf_varint(self->out, zigzag((int64_t)value));
}

static inline void thrift_i64(struct thrift *self, int id, uint64_t value)
{
    thrift_field(self, id, THRIFT_I64);
    buf_varint(self->out, zigzag((int64_t)value));
}

static inline void thrift_binary(struct thrift *self, int id, struct bytes value)
{
    thrift_field(self, id, THRIFT_BINARY);
    buf_counted(self->out, value);
}

/* The elements follow, with no headers. */
static inline void thrift_list(struct thrift *self, int id, enum thrift_type element, size_t count)
{
    thrift_field(self, id, THRIFT_LIST);
    buf_byte(self->out, (uint8_t)((count < 15 ? count : 15) << 4 | element));
    if (count >= 15)
        buf_varint(self->out, count);
}

/* A field that is a struct or a union. End it before the outer struct goes on. */
static inline struct thrift thrift_struct(struct thrift *self, int id)
{
    thrift_field(self, id, THRIFT_STRUCT);
    return (struct thrift){self->out, 0};
}

static inline void thrift_end(struct thrift *self)
{
    buf_byte(self->out, 0);
}

static inline void thrift_empty_struct(struct thrift *self, int id)
{
    thrift_field(self, id, THRIFT_STRUCT);
    buf_byte(self->out, 0);
}

#endif
