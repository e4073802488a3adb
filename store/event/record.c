#include "event/record.h"

enum { TIME_BYTES = 7, OP_BITS = 3, IS_PLAIN = 4, IS_DATED = 8, IS_BACKDATED = 16 };

bool record_unpack(struct bytes key, const uint8_t suffix[RECORD_SUFFIX_BYTES], struct bytes value,
                   struct record *event)
{
    struct unpack in = unpack_of(value);
    event->key = key;
    event->stated = (dw_instant)(get_fixed(suffix, 8) >> 8);
    event->identity = get_fixed(suffix + TIME_BYTES, 8);
    unsigned flags = place_take(&in, event->stated, &event->place);
    event->op = (enum op)(flags & OP_BITS);
    event->plain = flags & IS_PLAIN;
    event->dated = flags & IS_DATED;
    event->backdated = flags & IS_BACKDATED ? (int64_t)(take_varint(&in) & INT64_MAX >> 8) : 0;
    event->place.time -= event->backdated;
    event->arrival = take_varint(&in);
    event->run = take_varint(&in);
    event->row = take_rest(&in);
    return !in.bad;
}

bool record_decode(struct kv_part *part, const struct kv_entry *entry, struct record *event)
{
    size_t size = entry->key.size - RECORD_SUFFIX_BYTES;
    if (entry->key.size > RECORD_SUFFIX_BYTES && size <= KEY_BYTES_MAX &&
        record_unpack(bytes_of(entry->key.data, size), entry->key.data + size, entry->value, event))
        return true;
    kv_damaged(part, "an entry is no event");
    return false;
}

void record_suffix(const struct record *event, uint8_t suffix[RECORD_SUFFIX_BYTES])
{
    put_fixed(suffix, (uint64_t)event->stated << 8, 8);
    put_fixed(suffix + TIME_BYTES, event->identity, 8);
}

struct bytes record_key(const struct record *event, struct key *room)
{
    key_set(room, event->key);
    record_suffix(event, room->bytes + room->size);
    return bytes_of(room->bytes, room->size + RECORD_SUFFIX_BYTES);
}

uint8_t *put_record_head(uint8_t *out, const struct record *event)
{
    unsigned flags = event->op | (event->plain ? IS_PLAIN : 0) | (event->dated ? IS_DATED : 0) |
                     (event->backdated ? IS_BACKDATED : 0);
    out = put_place(out, &event->place, event->stated - event->backdated, flags);
    if (event->backdated)
        out = put_varint(out, (uint64_t)event->backdated);
    return put_varint(put_varint(out, event->arrival), event->run);
}
