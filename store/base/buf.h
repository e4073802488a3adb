/* Borrowed bytes, growing buffers, and the integers of the disk format. */
#ifndef BASE_BUF_H
#define BASE_BUF_H

#include <endian.h>
#include <string.h>

#include "base/error.h"

#ifdef __OPTIMIZE__
#define ALWAYS_INLINE __attribute__((always_inline)) static inline
#else
#define ALWAYS_INLINE static inline
#endif

enum { CACHE_LINE_BYTES = 64 }; /* how much of memory a processor fetches at once */

/* Goes between members that different threads write all the time. In one cache line, or in two that
 * are fetched as a pair, each write would take the other thread's members out of its cache. */
struct thread_gap {
    char unused[2 * CACHE_LINE_BYTES];
};

struct bytes {
    const uint8_t *data;
    size_t size;
};

/* For printf: "%.*s", BYTES_ARGS(b). */
#define BYTES_ARGS(b) (int)(b).size, (const char *)(b).data

static inline struct bytes bytes_of(const void *data, size_t size)
{
    return (struct bytes){data, size};
}

static inline struct bytes bytes_text(const char *text)
{
    return bytes_of(text, strlen(text));
}

static inline uint64_t load_word(const uint8_t *at, size_t size)
{
    uint64_t word = 0;
    memcpy(&word, at, size);
    return word;
}

/* Names and keys are mostly short, and two overlapping words then cost less than a call. */
ALWAYS_INLINE bool bytes_equal(struct bytes a, struct bytes b)
{
    size_t size = a.size;
    if (size != b.size)
        return false;
    if (size < 4)
        return size == 0 || (a.data[0] == b.data[0] && a.data[size / 2] == b.data[size / 2] &&
                             a.data[size - 1] == b.data[size - 1]);
    if (size < 8)
        return load_word(a.data, 4) == load_word(b.data, 4) &&
               load_word(a.data + size - 4, 4) == load_word(b.data + size - 4, 4);
    if (size <= 16)
        return load_word(a.data, 8) == load_word(b.data, 8) &&
               load_word(a.data + size - 8, 8) == load_word(b.data + size - 8, 8);
    return memcmp(a.data, b.data, size) == 0;
}

/* As mempcpy, which under -std=c11 is always a call; this is quicker for the few bytes that a cell
 * or a key mostly has. */
ALWAYS_INLINE uint8_t *put_bytes(uint8_t *out, struct bytes bytes)
{
    size_t size = bytes.size;
    if (size > 32) {
        memcpy(out, bytes.data, size);
    } else if (size >= 16) {
        memcpy(out, bytes.data, 16);
        memcpy(out + size - 16, bytes.data + size - 16, 16);
    } else if (size >= 8) {
        memcpy(out, bytes.data, 8);
        memcpy(out + size - 8, bytes.data + size - 8, 8);
    } else if (size >= 4) {
        memcpy(out, bytes.data, 4);
        memcpy(out + size - 4, bytes.data + size - 4, 4);
    } else if (size) {
        out[0] = bytes.data[0];
        out[size / 2] = bytes.data[size / 2];
        out[size - 1] = bytes.data[size - 1];
    }
    return out + size;
}

static inline bool bytes_are(struct bytes a, const char *text)
{
    return bytes_equal(a, bytes_text(text));
}

static inline bool bytes_start(struct bytes a, struct bytes prefix)
{
    return a.size >= prefix.size && bytes_equal(bytes_of(a.data, prefix.size), prefix);
}

ALWAYS_INLINE int bytes_compare(struct bytes a, struct bytes b)
{
    size_t common = a.size < b.size ? a.size : b.size;
    if (common >= 4 && load_word(a.data, 4) != load_word(b.data, 4))
        return be64toh(load_word(a.data, 4)) < be64toh(load_word(b.data, 4)) ? -1 : 1;
    int order = common ? memcmp(a.data, b.data, common) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

/* Starts as `{.err = err}`. When memory runs out, `err` fails and the addition is dropped. A buffer
 * also serves as an array of structs: see buf_push. */
struct buf {
    uint8_t *data;
    size_t size;
    size_t capacity;
    dw_error *err;
};

COLD_PATH bool buf_grow(struct buf *buf, size_t more);
void buf_free(struct buf *buf);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF(2);

/* Room for `more` bytes at the end, or NULL. The caller adds what it used to `size`. */
static inline uint8_t *buf_room(struct buf *buf, size_t more)
{
    return buf->capacity - buf->size > more || buf_grow(buf, more) ? buf->data + buf->size : NULL;
}

/* Adds `size` bytes for the caller to fill, or returns NULL. */
static inline void *buf_push(struct buf *buf, size_t size)
{
    uint8_t *room = buf_room(buf, size);
    if (room)
        buf->size += size;
    return room;
}

static inline void buf_add(struct buf *buf, const void *data, size_t size)
{
    void *room = buf_push(buf, size);
    if (room && size)
        memcpy(room, data, size);
}

static inline void buf_bytes(struct buf *buf, struct bytes bytes)
{
    uint8_t *room = buf_push(buf, bytes.size);
    if (room)
        put_bytes(room, bytes);
}

static inline void buf_byte(struct buf *buf, uint8_t byte)
{
    buf_add(buf, &byte, 1);
}

static inline struct bytes buf_view(const struct buf *buf)
{
    return bytes_of(buf->data, buf->size);
}

/* The content as a C string; "" if memory has run out. */
const char *buf_string(struct buf *buf);

/* Writes all of the bytes to a file. Returns 0 or an errno. */
int write_all(int fd, struct bytes bytes);

#define BUF_ITEMS(buf, type) ((type *)(void *)(buf)->data)
#define BUF_COUNT(buf, type) ((buf)->size / sizeof(type))

/* Varints hold seven bits a byte, low bits first. Fixed widths are big-endian, so that they sort.
 */
enum { VARINT_BYTES_MAX = 10 };

static inline uint8_t *put_varint(uint8_t *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

static inline uint8_t *put_fixed(uint8_t *out, uint64_t value, size_t width)
{
    uint64_t word = width ? htobe64(value << (64 - 8 * width)) : 0;
    memcpy(out, &word, width);
    return out + width;
}

static inline uint64_t get_fixed(const uint8_t *in, size_t width)
{
    if (width == 8 || width == 4)
        return be64toh(load_word(in, width)) >> (64 - 8 * width);
    uint64_t value = 0;
    for (size_t i = 0; i < width; i++)
        value = value << 8 | in[i];
    return value;
}

static inline uint64_t zigzag(int64_t value)
{
    return (uint64_t)value << 1 ^ (value < 0 ? UINT64_MAX : 0);
}

static inline int64_t unzigzag(uint64_t value)
{
    return (int64_t)(value >> 1) ^ -(int64_t)(value & 1);
}

static inline void buf_varint(struct buf *buf, uint64_t value)
{
    uint8_t *room = buf_room(buf, VARINT_BYTES_MAX);
    if (room)
        buf->size += (size_t)(put_varint(room, value) - room);
}

static inline void buf_fixed(struct buf *buf, uint64_t value, size_t width)
{
    uint8_t *room = buf_push(buf, width);
    if (room)
        put_fixed(room, value, width);
}

/* A varint length, then the bytes. */
static inline void buf_counted(struct buf *buf, struct bytes bytes)
{
    buf_varint(buf, bytes.size);
    buf_bytes(buf, bytes);
}

/* Takes stored bytes apart. Reading past the end sets `bad` and gives zeros and empty bytes. */
struct unpack {
    const uint8_t *at;
    size_t left;
    bool bad;
};

static inline struct unpack unpack_of(struct bytes bytes)
{
    return (struct unpack){bytes.data, bytes.size, false};
}

static inline struct bytes take_bytes(struct unpack *in, size_t size)
{
    struct bytes taken = {in->at, 0};
    if (size > in->left) {
        in->bad = true;
    } else if (size) {
        taken.size = size;
        in->at += size;
        in->left -= size;
    }
    return taken;
}

static inline uint64_t take_varint(struct unpack *in)
{
    uint64_t value = 0;
    for (unsigned shift = 0; in->left && shift < 64; shift += 7) {
        uint8_t byte = *in->at++;
        in->left--;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    in->bad = true;
    return 0;
}

static inline uint64_t take_fixed(struct unpack *in, size_t width)
{
    struct bytes taken = take_bytes(in, width);
    return taken.size == width ? get_fixed(taken.data, width) : 0;
}

static inline struct bytes take_counted(struct unpack *in)
{
    return take_bytes(in, take_varint(in));
}

static inline struct bytes take_rest(struct unpack *in)
{
    return take_bytes(in, in->left);
}

#endif
