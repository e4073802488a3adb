#include "event/flips.h"

#include "event/identity.h"
#include "event/record.h"

/* 32 MiB. With more changes than that in its last seconds, the table starts empty again. */
enum { SLOTS_MIN = 8, SLOTS_MAX = 1 << 20 };

#define KEPT_MICROS (5 * SECOND)

struct flip_entry {
    uint64_t hash; /* of a key, or of a line and its key; 0 in a free slot */
    dw_instant time;
    uint64_t last;  /* of a key: the hash of its last line; of a line: its highest number */
    uint64_t after; /* of a key: the image that its last line left */
};

static void flips_clear(struct flips *self)
{
    self->table.size = self->used = 0;
}

static struct flip_entry *find_slot(const struct buf *table, uint64_t hash)
{
    size_t mask = BUF_COUNT(table, struct flip_entry) - 1;
    struct flip_entry *slots = BUF_ITEMS(table, struct flip_entry);
    size_t at = hash >> 1 & mask;
    while (slots[at].hash && slots[at].hash != hash)
        at = (at + 1) & mask;
    return &slots[at];
}

static bool is_within(const struct flips *self, const struct flip_entry *entry, int64_t age)
{
    return entry->hash && entry->time >= self->time - age && entry->time <= self->time + DAY_MICROS;
}

static bool add_slots(struct buf *table, size_t slots)
{
    void *room = buf_push(table, slots * sizeof(struct flip_entry));
    return room && memset(room, 0, table->size);
}

/* Makes room for a line's three entries in a table that is at most half full, dropping old ones. */
static bool make_room(struct flips *self)
{
    size_t slots = BUF_COUNT(&self->table, struct flip_entry);
    if (slots == 0)
        return add_slots(&self->table, SLOTS_MIN);
    if (2 * self->used < slots)
        return true;
    const struct flip_entry *entries = BUF_ITEMS(&self->table, struct flip_entry);
    size_t kept = 0;
    size_t wanted = SLOTS_MIN;
    for (size_t i = 0; i < slots; i++)
        kept += is_within(self, &entries[i], KEPT_MICROS);
    while (wanted < 4 * kept)
        wanted *= 2;
    if (wanted > SLOTS_MAX) {
        flips_clear(self);
        return add_slots(&self->table, SLOTS_MIN);
    }
    struct buf table = {.err = self->table.err};
    if (!add_slots(&table, wanted))
        return false;
    for (size_t i = 0; i < slots; i++)
        if (is_within(self, &entries[i], KEPT_MICROS))
            *find_slot(&table, entries[i].hash) = entries[i];
    buf_free(&self->table);
    self->table = table;
    self->used = kept;
    return true;
}

/* The entry with that hash; `*known` says whether it was there. */
static struct flip_entry *entry_of(struct flips *self, uint64_t hash, dw_instant time, bool *known)
{
    struct flip_entry *entry = find_slot(&self->table, hash | 1);
    *known = entry->hash != 0;
    if (!*known) {
        *entry = (struct flip_entry){.hash = hash | 1, .time = time};
        self->used++;
    }
    return entry;
}

uint64_t flips_number(struct flips *self, const struct event *event, uint64_t key,
                      uint64_t identity, const struct images *images, uint64_t number)
{
    struct position position = event_position(event);
    if (position_compare(&position, &self->position) != 0)
        flips_clear(self);
    self->position = position;
    self->time = event->time;
    if (!make_room(self))
        return number;

    bool known = false;
    uint64_t line = identity_numbered(identity + key, (uint64_t)event->time);
    struct flip_entry *row = entry_of(self, key, event->time, &known);
    if (known && row->time > event->time + KEPT_MICROS)
        return number;
    if (known) {
        /* Most keys change once in a while, so their lines are entered only from the second. */
        entry_of(self, row->last, row->time, &known);
        struct flip_entry *seen = entry_of(self, line, event->time, &known);
        bool undone = row->last != line && row->time <= event->time &&
                      (!images->before || images->before == row->after);
        if (known && !undone && number <= seen->last)
            return number; /* a replay, which leaves the row as it is */
        if (known && number <= seen->last)
            number = seen->last + 1;
        seen->last = number;
    }
    *row = (struct flip_entry){row->hash, event->time, line, images->after};
    return number;
}

void flips_encode(const struct flips *self, struct buf *out)
{
    if (self->used == 0)
        return;
    place_encode(&(struct place){.time = self->time, .position = self->position}, 0, out);
    for (size_t i = 0; i < BUF_COUNT(&self->table, struct flip_entry); i++) {
        const struct flip_entry *entry = &BUF_ITEMS(&self->table, struct flip_entry)[i];
        if (!is_within(self, entry, SECOND))
            continue;
        buf_fixed(out, entry->hash, 8);
        buf_varint(out, zigzag(entry->time - self->time));
        buf_varint(out, entry->last);
        buf_varint(out, entry->after);
    }
}

void flips_take(struct flips *self, struct unpack *in)
{
    struct place place;
    flips_clear(self);
    if (in->left == 0)
        return;
    place_take(in, 0, &place);
    self->time = place.time;
    self->position = place.position;
    /* They come in the table's order, which would pile up in a table that is still growing. */
    size_t slots = SLOTS_MIN;
    while (slots < in->left / 4 && slots < SLOTS_MAX)
        slots *= 2;
    for (add_slots(&self->table, slots); in->left && !in->bad && make_room(self);) {
        bool known = false;
        struct flip_entry *entry = entry_of(self, take_fixed(in, 8), 0, &known);
        entry->time = (dw_instant)((uint64_t)self->time + (uint64_t)unzigzag(take_varint(in)));
        entry->last = take_varint(in);
        entry->after = take_varint(in);
    }
}
