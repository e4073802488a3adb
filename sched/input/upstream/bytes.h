/* Taking the server's bytes apart, and building text. Both keep their first failure, so that code
 * reads straight down and checks once. */
#ifndef UPSTREAM_BYTES_H
#define UPSTREAM_BYTES_H

#include <string.h>

#include "dwstore.h"

struct span {
    const uint8_t *data;
    size_t size;
};

/* For printf: "%.*s", SPAN_ARGS(s). */
#define SPAN_ARGS(s) (int)(s).size, (const char *)(s).data

static inline struct span span_of(const void *data, size_t size)
{
    return (struct span){data, size};
}

static inline struct span span_text(const char *text)
{
    return span_of(text, strlen(text));
}

static inline bool span_equal(struct span a, struct span b)
{
    return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

/* These read at most 8 bytes. */
static inline uint64_t little_endian(struct span bytes)
{
    uint64_t value = 0;
    for (size_t i = bytes.size; i > 0; i--)
        value = value << 8 | bytes.data[i - 1];
    return value;
}

static inline uint64_t big_endian(struct span bytes)
{
    uint64_t value = 0;
    for (size_t i = 0; i < bytes.size; i++)
        value = value << 8 | bytes.data[i];
    return value;
}

/* Bit `index` of a bitmap whose first bit is its first byte's lowest; false past its end. */
static inline bool bit_at(struct span bitmap, size_t index)
{
    return index / 8 < bitmap.size && bitmap.data[index / 8] >> index % 8 & 1;
}

/* Reading past the end sets `bad`, uses up the rest, and gives zeros and empty spans. */
struct cursor {
    const uint8_t *at;
    size_t left;
    bool bad;
};

static inline struct cursor cursor_of(struct span bytes)
{
    return (struct cursor){bytes.data, bytes.size, false};
}

static inline struct span take(struct cursor *in, size_t size)
{
    struct span taken = {in->at, 0};
    if (size > in->left) {
        in->bad = true;
        in->left = 0;
    } else if (size) {
        taken.size = size;
        in->at += size;
        in->left -= size;
    }
    return taken;
}

static inline struct span take_all(struct cursor *in)
{
    return take(in, in->left);
}

/* A little-endian number of at most 8 bytes. */
static inline uint64_t take_number(struct cursor *in, size_t size)
{
    return little_endian(take(in, size));
}

/* The protocol's length-encoded integer. */
static inline uint64_t take_packed(struct cursor *in)
{
    uint64_t first = take_number(in, 1);
    return first < 252 ? first : take_number(in, first == 252 ? 2 : first == 253 ? 3 : 8);
}

static inline struct span take_packed_bytes(struct cursor *in)
{
    return take(in, take_packed(in));
}

/* Starts zeroed. When memory runs out, `failed` is set and the addition is dropped. */
struct buffer {
    uint8_t *data;
    size_t size, capacity;
    bool failed;
};

bool buffer_grow(struct buffer *out, size_t more);
void buffer_free(struct buffer *out);

/* Room for `more` bytes and a NUL, or NULL. The caller adds what it used to `size`. */
static inline uint8_t *buffer_room(struct buffer *out, size_t more)
{
    return out->capacity - out->size > more || buffer_grow(out, more) ? out->data + out->size
                                                                      : NULL;
}

static inline struct span buffer_span(const struct buffer *out)
{
    return span_of(out->data ? out->data : (const uint8_t *)"", out->size);
}

void buffer_add(struct buffer *out, struct span bytes);
void buffer_text(struct buffer *out, const char *text);
void buffer_format(struct buffer *out, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void buffer_number(struct buffer *out, uint64_t value, size_t size); /* little-endian */
void buffer_base64(struct buffer *out, struct span bytes);

/* The content as a C string; "" if memory has run out. */
const char *buffer_string(struct buffer *out);

/* Adds what MariaDB has compressed, in a column or an event: a byte of flags, the plain size, and
 * zlib's output. False if the bytes are no such thing, or memory runs out. */
bool buffer_inflate(struct buffer *out, struct span packed);

#endif
