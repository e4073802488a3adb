/* Two lines that share the top 44 bits of their identities count as identical. That is harmless:
 * they stay different, and get the same numbers in a replay. */
#include "event/repeats.h"

#include "event/record.h"

enum {
    COUNT_BITS = 20,
    SLOTS_MIN = 16,
    /* 64 MiB. A transaction with over 4 million different lines starts over there. */
    SLOTS_MAX = 8 << 20
};

#define COUNT_MASK ((UINT64_C(1) << COUNT_BITS) - 1)

static void clear(struct repeats *self)
{
    self->counts.size = self->used = 0;
}

void repeats_end(struct repeats *self)
{
    self->open = false;
    clear(self);
}

static uint64_t *find_slot(const struct buf *counts, uint64_t identity)
{
    size_t mask = BUF_COUNT(counts, uint64_t) - 1;
    uint64_t *slots = BUF_ITEMS(counts, uint64_t);
    size_t at = identity >> COUNT_BITS & mask;
    while (slots[at] && (slots[at] ^ identity) >> COUNT_BITS)
        at = (at + 1) & mask;
    return &slots[at];
}

static bool add_slots(struct buf *counts, size_t slots)
{
    void *room = buf_push(counts, slots * sizeof(uint64_t));
    return room && memset(room, 0, counts->size);
}

/* Keeps the table at most half full. */
static bool make_room(struct repeats *self)
{
    if (2 * self->used >= SLOTS_MAX)
        clear(self);
    size_t slots = BUF_COUNT(&self->counts, uint64_t);
    if (slots == 0)
        return add_slots(&self->counts, SLOTS_MIN);
    if (2 * self->used < slots)
        return true;
    struct buf grown = {.err = self->counts.err};
    if (!add_slots(&grown, 2 * slots))
        return false;
    for (size_t i = 0; i < slots; i++) {
        uint64_t entry = BUF_ITEMS(&self->counts, uint64_t)[i];
        if (entry)
            *find_slot(&grown, entry) = entry;
    }
    buf_free(&self->counts);
    self->counts = grown;
    return true;
}

/* How many identical lines came before. */
static uint64_t count_line(struct repeats *self, uint64_t identity)
{
    if (!make_room(self))
        return 0;
    uint64_t *slot = find_slot(&self->counts, identity);
    uint64_t before = *slot & COUNT_MASK;
    self->used += *slot == 0;
    *slot = (identity & ~COUNT_MASK) | (before < COUNT_MASK ? before + 1 : 1);
    return before;
}

uint64_t repeats_number(struct repeats *self, const struct event *event, uint64_t identity)
{
    bool went_back = event->position.known && self->position.known &&
                     position_compare(&event->position, &self->position) < 0;
    if (!event->in_transaction || event->transaction != self->transaction || went_back)
        repeats_end(self);
    bool alone = !event->in_transaction || event->numbered || (event->commit && !self->open);
    uint64_t number = identity && !alone ? count_line(self, identity) : 0;
    self->open = event->in_transaction;
    self->transaction = event->transaction;
    self->position = event->position;
    if (event->commit)
        repeats_end(self);
    return number;
}

void repeats_encode(const struct repeats *self, struct buf *out)
{
    if (!self->open)
        return;
    buf_varint(out, self->transaction);
    place_encode(&(struct place){.position = self->position}, 0, out);
    for (size_t i = 0; i < BUF_COUNT(&self->counts, uint64_t); i++)
        if (BUF_ITEMS(&self->counts, uint64_t)[i])
            buf_fixed(out, BUF_ITEMS(&self->counts, uint64_t)[i], 8);
}

void repeats_decode(struct repeats *self, struct bytes bytes)
{
    struct unpack in = unpack_of(bytes);
    struct place place;
    repeats_end(self);
    self->open = bytes.size > 0;
    self->transaction = take_varint(&in);
    place_take(&in, 0, &place);
    self->position = place.position;
    /* They come in the table's order, which would pile up in a table that is still growing. */
    size_t slots = SLOTS_MIN;
    while (slots < in.left / 4 && slots < SLOTS_MAX)
        slots *= 2;
    for (add_slots(&self->counts, slots); in.left >= 8 && make_room(self); self->used++) {
        uint64_t entry = take_fixed(&in, 8);
        *find_slot(&self->counts, entry) = entry;
    }
}
