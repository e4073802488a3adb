/* Row keys: bytes that memcmp orders as their values are ordered. No key is a prefix of another
 * key of the same relation, so side parts append a day or a time and stay grouped by key. */
#ifndef ROW_KEY_H
#define ROW_KEY_H

#include "row/value.h"

/* The limit counts values after escaping; each column may add a tag and a terminator. */
enum { KEY_BYTES_MAX = DW_KEY_BYTES_MAX + 2 * DW_KEY_COLUMNS_MAX };

struct key {
    size_t size;
    size_t framing;                    /* bytes of `size` that do not count towards the limit */
    uint8_t bytes[KEY_BYTES_MAX + 16]; /* with room for a suffix */
};

static inline void key_clear(struct key *key)
{
    key->size = key->framing = 0;
}

static inline struct bytes key_view(const struct key *key)
{
    return bytes_of(key->bytes, key->size);
}

/* Copies an encoded key. Stored bytes are input: what cannot be a key is cut. */
static inline void key_set(struct key *key, struct bytes bytes)
{
    key->size = bytes.size < KEY_BYTES_MAX ? bytes.size : KEY_BYTES_MAX;
    key->framing = 0;
    if (key->size)
        memmove(key->bytes, bytes.data, key->size);
}

/* Where to seek for the next row key: bytes, kept in `room`, that sort after every entry which
 * starts with `key`, and before every later key. */
static inline struct bytes key_after(struct bytes key, struct key *room)
{
    key_set(room, key);
    room->bytes[room->size] = 0xff; /* no time or day starts with it */
    return bytes_of(room->bytes, room->size + 1);
}

/* Appends a column, whose cell has a value. False if the key passes DW_KEY_BYTES_MAX. Under
 * DW_JSON, `1` and `"1"` are one key, and integers sort as numbers, before all other text. */
bool key_add(struct key *key, const struct type *type, const struct cell *cell);

/* Where the cells of one decoded key are kept. Set `used` to 0 before its first column. */
struct key_room {
    size_t used;
    uint8_t bytes[KEY_BYTES_MAX + 24 * DW_KEY_COLUMNS_MAX];
};

/* Takes the next column off a key. False if the bytes are no such key. */
bool key_take(struct unpack *key, const struct type *type, struct cell *cell,
              struct key_room *room);

#endif
