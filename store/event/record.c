/* A head is one or two bytes of flags, and then only the members that they name:
 *
 *   flags, [more flags], [time], [file, offset, row], [partition (4), offset], [log (4)],
 *   [snapshot (2)]
 *
 * Format 1 had the first byte alone, and used all of its bits. But its plain rows were always
 * dated, so "plain and not dated" there says that a second byte follows, which has those two bits
 * again. */
#include "event/record.h"

#include "event/identity.h"

enum {
    OP_BITS = 3,
    IS_PLAIN = 1 << 2,
    IS_DATED = 1 << 3,
    IS_BACKDATED = 1 << 4,
    HAS_TIME = 1 << 5,
    HAS_POSITION = 1 << 6,
    HAS_PARTITION = 1 << 7,

    PLAIN_AND_DATED = IS_PLAIN | IS_DATED,
    HAS_LOG = 1 << 8,
    HAS_SNAPSHOT = 1 << 9,
    /* Bits 10 and 11 are where the second byte keeps IS_PLAIN and IS_DATED. */
    IS_READING = 1 << 12,
    IS_EXACT = 1 << 13,
    IS_SALTED = 1 << 14,
    IS_RESTORED = 1 << 15
};

static uint8_t *put_flags(uint8_t *out, unsigned flags)
{
    unsigned moved = flags & PLAIN_AND_DATED;
    if (flags <= UINT8_MAX && moved != IS_PLAIN) {
        *out++ = (uint8_t)flags;
    } else {
        *out++ = (uint8_t)((flags ^ moved) | IS_PLAIN);
        *out++ = (uint8_t)(flags >> 8 | moved);
    }
    return out;
}

static unsigned take_flags(struct unpack *in)
{
    unsigned flags = (unsigned)take_fixed(in, 1);
    if ((flags & PLAIN_AND_DATED) != IS_PLAIN)
        return flags;
    unsigned more = (unsigned)take_fixed(in, 1);
    unsigned moved = more & PLAIN_AND_DATED;
    return (flags ^ IS_PLAIN) | moved | (more ^ moved) << 8;
}

static uint8_t *put_place(uint8_t *out, const struct place *place, dw_instant base, unsigned flags)
{
    flags |= (place->time != base ? HAS_TIME : 0) | (place->position.known ? HAS_POSITION : 0) |
             (place->partition ? HAS_PARTITION : 0) | (place->log ? HAS_LOG : 0) |
             (place->snapshot ? HAS_SNAPSHOT : 0) | (place->reading ? IS_READING : 0) |
             (place->plain ? IS_PLAIN : 0) | (place->exact_order ? IS_EXACT : 0);
    out = put_flags(out, flags);
    if (flags & HAS_TIME)
        out = put_varint(out, zigzag(place->time - base));
    if (flags & HAS_POSITION) {
        uint32_t row = place->position.row + 1; /* so that ROW_LAST, the commonest, is 0 */
        out = put_varint(put_varint(out, place->position.file), place->position.offset);
        out = put_varint(out, row);
    }
    if (flags & HAS_PARTITION)
        out = put_varint(put_fixed(out, place->partition, 4), place->offset);
    if (flags & HAS_LOG)
        out = put_fixed(out, place->log, 4);
    return flags & HAS_SNAPSHOT ? put_fixed(out, place->snapshot, 2) : out;
}

/* Returns the flags. */
static unsigned take_place(struct unpack *in, dw_instant base, struct place *place)
{
    unsigned flags = take_flags(in);
    *place = (struct place){.time = base,
                            .reading = flags & IS_READING,
                            .plain = flags & IS_PLAIN,
                            .exact_order = flags & IS_EXACT};
    if (flags & HAS_TIME)
        place->time = (dw_instant)((uint64_t)base + (uint64_t)unzigzag(take_varint(in)));
    if (flags & HAS_POSITION) {
        place->position.known = true;
        place->position.file = (uint32_t)take_varint(in);
        place->position.offset = take_varint(in);
        place->position.row = (uint32_t)take_varint(in) - 1;
    }
    if (flags & HAS_PARTITION) {
        place->partition = (uint32_t)take_fixed(in, 4);
        place->offset = take_varint(in);
    }
    if (flags & HAS_LOG)
        place->log = (uint32_t)take_fixed(in, 4);
    if (flags & HAS_SNAPSHOT)
        place->snapshot = (uint16_t)take_fixed(in, 2);
    return flags;
}

void place_encode(const struct place *place, dw_instant base, struct buf *out)
{
    uint8_t room[PLACE_BYTES_MAX];
    buf_add(out, room, (size_t)(put_place(room, place, base, 0) - room));
}

void place_take(struct unpack *in, dw_instant base, struct place *place)
{
    take_place(in, base, place);
}

uint8_t *put_record_head(uint8_t *out, const struct record *event)
{
    unsigned flags = event->op | (event->dated ? IS_DATED : 0) |
                     (event->backdated ? IS_BACKDATED : 0) | (event->salted ? IS_SALTED : 0) |
                     (event->restored ? IS_RESTORED : 0);
    out = put_place(out, &event->place, record_own_time(event), flags);
    if (event->backdated)
        out = put_varint(out, (uint64_t)event->backdated);
    return put_varint(put_varint(out, event->arrival), event->run);
}

bool record_unpack(struct bytes key, const uint8_t suffix[RECORD_SUFFIX_BYTES], struct bytes value,
                   struct record *event)
{
    struct unpack in = unpack_of(value);
    event->key = key;
    event->stated = (dw_instant)(get_fixed(suffix, 8) >> 8);
    event->identity = get_fixed(suffix + RECORD_TIME_BYTES, 8);
    unsigned flags = take_place(&in, event->stated, &event->place);
    event->op = (enum op)(flags & OP_BITS);
    event->dated = flags & IS_DATED;
    event->salted = flags & IS_SALTED;
    event->restored = flags & IS_RESTORED;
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
    put_fixed(suffix + RECORD_TIME_BYTES, event->identity, 8);
}

struct bytes record_key(const struct record *event, struct key *room)
{
    key_set(room, event->key);
    record_suffix(event, room->bytes + room->size);
    return bytes_of(room->bytes, room->size + RECORD_SUFFIX_BYTES);
}

struct record record_unsalted(const struct record *event)
{
    struct record unsalted = *event;
    unsalted.identity -= identity_salt(&event->place.position);
    return unsalted;
}
