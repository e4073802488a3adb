#include "input/upstream/bytes.h"

#include <nettle/base64.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h>

bool buffer_grow(struct buffer *out, size_t more)
{
    size_t capacity = out->size + out->size / 2 + more + 64;
    uint8_t *data = more < SIZE_MAX / 4 ? realloc(out->data, capacity) : NULL;
    if (!data) {
        out->failed = true;
        return false;
    }
    out->data = data;
    out->capacity = capacity;
    return true;
}

void buffer_free(struct buffer *out)
{
    free(out->data);
    *out = (struct buffer){0};
}

void buffer_add(struct buffer *out, struct span bytes)
{
    uint8_t *room = buffer_room(out, bytes.size);
    if (room && bytes.size) {
        memcpy(room, bytes.data, bytes.size);
        out->size += bytes.size;
    }
}

void buffer_text(struct buffer *out, const char *text)
{
    buffer_add(out, span_text(text));
}

void buffer_format(struct buffer *out, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text;
    int size = vasprintf(&text, format, args);
    va_end(args);
    if (size < 0) {
        out->failed = true;
        return;
    }
    buffer_add(out, span_of(text, (size_t)size));
    free(text);
}

void buffer_number(struct buffer *out, uint64_t value, size_t size)
{
    uint64_t little = htole64(value);
    buffer_add(out, span_of(&little, size));
}

void buffer_base64(struct buffer *out, struct span bytes)
{
    size_t size = BASE64_ENCODE_RAW_LENGTH(bytes.size);
    uint8_t *room = buffer_room(out, size);
    if (room && size) {
        base64_encode_raw((char *)room, bytes.size, bytes.data);
        out->size += size;
    }
}

const char *buffer_string(struct buffer *out)
{
    uint8_t *end = buffer_room(out, 0);
    if (!end || out->failed)
        return "";
    *end = '\0';
    return (const char *)out->data;
}

bool buffer_inflate(struct buffer *out, struct span packed)
{
    enum { SIZE_BYTES = 0x07, HEADERLESS = 0x08, METHOD = 0xf0, ZLIB = 0x80, RATIO_MAX = 1032 };
    struct cursor in = cursor_of(packed);
    uint64_t flags = take_number(&in, 1);
    uint64_t size = big_endian(take(&in, flags & SIZE_BYTES));
    if (in.bad || (flags & METHOD) != ZLIB || size > UINT32_MAX || size / RATIO_MAX > in.left)
        return false;
    z_stream stream = {.next_in = in.at,
                       .avail_in = (uInt)in.left,
                       .next_out = buffer_room(out, size),
                       .avail_out = (uInt)size};
    if (!stream.next_out || inflateInit2(&stream, flags & HEADERLESS ? -MAX_WBITS : MAX_WBITS))
        return false;
    bool whole = inflate(&stream, Z_FINISH) == Z_STREAM_END && stream.avail_out == 0;
    inflateEnd(&stream);
    out->size += whole ? size : 0;
    return whole;
}
