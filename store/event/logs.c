#include "event/logs.h"

#include "base/hash.h"
#include "catalog/sides.h"
#include "event/order.h"

struct lineage {
    uint32_t owner, first_id;
    uint32_t name, server;

    uint32_t id;      /* of its newest log */
    dw_instant start; /* of that log; 0 for the first */
    uint64_t first_file;
    uint64_t file;   /* the highest so far */
    dw_instant time; /* the newest among the events that had the highest file when they came */

    uint32_t previous_id;
    uint64_t previous_file; /* where that log ended */
    bool changed;
};

static struct lineage *lineage_at(const struct logs *self, size_t index)
{
    bool exists = index < BUF_COUNT(&self->lineages, struct lineage);
    return exists ? BUF_ITEMS(&self->lineages, struct lineage) + index : NULL;
}

void logs_read(struct logs *self, const struct txn *txn)
{
    struct kv_part *part = kv_side(txn->kv, SIDE_LOGS, NULL);
    struct kv_cursor *cursor = kv_cursor(part);
    self->lineages.size = self->last = 0;
    for (struct kv_entry entry; kv_next(cursor, &entry);) {
        struct unpack key = unpack_of(entry.key);
        struct unpack in = unpack_of(entry.value);
        struct lineage lineage = {0};
        lineage.owner = (uint32_t)take_fixed(&key, 4);
        lineage.first_id = (uint32_t)take_fixed(&key, 4);
        lineage.name = (uint32_t)take_varint(&in);
        lineage.server = (uint32_t)take_varint(&in);
        lineage.id = (uint32_t)take_varint(&in);
        lineage.start = (dw_instant)take_varint(&in);
        lineage.first_file = take_varint(&in);
        lineage.file = take_varint(&in);
        lineage.time = (dw_instant)take_varint(&in);
        lineage.previous_id = (uint32_t)take_varint(&in);
        lineage.previous_file = take_varint(&in);
        if (key.bad || in.bad)
            kv_damaged(part, "an entry describes no log");
        buf_add(&self->lineages, &lineage, sizeof lineage);
    }
    kv_cursor_close(cursor);
}

void logs_write(const struct logs *self, const struct txn *txn)
{
    const struct lineage *lineage = NULL;
    for (size_t n = 0; (lineage = lineage_at(self, n)); n++) {
        if (!lineage->changed)
            continue;
        const uint64_t members[] = {lineage->name,
                                    lineage->server,
                                    lineage->id,
                                    (uint64_t)lineage->start,
                                    lineage->first_file,
                                    lineage->file,
                                    (uint64_t)lineage->time,
                                    lineage->previous_id,
                                    lineage->previous_file};
        uint8_t key[8];
        uint8_t value[COUNT_OF(members) * VARINT_BYTES_MAX];
        uint8_t *end = value;
        put_fixed(put_fixed(key, lineage->owner, 4), lineage->first_id, 4);
        for (size_t i = 0; i < COUNT_OF(members); i++)
            end = put_varint(end, members[i]);
        kv_put(kv_side(txn->kv, SIDE_LOGS, NULL), bytes_of(key, sizeof key),
               bytes_of(value, (size_t)(end - value)));
    }
}

/* Ids are hashes, so that ingests which run side by side give one log the same. */
static uint32_t log_id(const struct log_clues *clues, dw_instant start)
{
    const uint64_t facts[] = {htole64((uint64_t)clues->name << 32 | clues->server),
                              htole64((uint64_t)start)};
    return (uint32_t)hash_bytes(bytes_of(facts, sizeof facts), 0) | 1;
}

static bool is_named(const struct lineage *lineage, uint32_t owner, const struct log_clues *clues)
{
    return lineage->owner == owner && lineage->name == clues->name;
}

/* Rule 1. NULL if memory runs out. */
static struct lineage *find_lineage(struct logs *self, uint32_t owner,
                                    const struct log_clues *clues)
{
    struct lineage *lineage = NULL;
    struct lineage *found = NULL;
    for (size_t n = 0; (lineage = lineage_at(self, n)); n++) {
        if (!is_named(lineage, owner, clues))
            continue;
        if (clues->server && lineage->server == clues->server)
            return lineage;
        if ((!clues->server || !lineage->server) && (!found || lineage->time > found->time))
            found = lineage;
    }
    if (!found && (found = buf_push(&self->lineages, sizeof *found))) {
        uint32_t id = log_id(clues, 0);
        *found = (struct lineage){.owner = owner, .first_id = id, .name = clues->name, .id = id};
    }
    if (found && clues->server)
        found->server = clues->server;
    return found;
}

/* Whether another source has seen a log of this name start since this one last had an event. */
static bool restart_is_known(const struct logs *self, const struct lineage *own)
{
    const struct lineage *other = NULL;
    for (size_t n = 0; (other = lineage_at(self, n)); n++)
        if (other->name == own->name && other->server == own->server && other->start > own->time)
            return true;
    return false;
}

static void start_again(struct lineage *lineage, const struct event *event)
{
    lineage->previous_id = lineage->id;
    lineage->previous_file = lineage->file;
    lineage->id = log_id(&event->log, event->time);
    lineage->start = event->time;
    lineage->first_file = lineage->file = event->log.file;
}

static uint64_t distance(uint64_t a, uint64_t b)
{
    return a > b ? a - b : b - a;
}

uint32_t logs_identify(struct logs *self, uint32_t owner, const struct event *event, bool *restart)
{
    const struct log_clues *clues = &event->log;
    struct lineage *lineage = lineage_at(self, self->last);
    if (!lineage || !is_named(lineage, owner, clues) || lineage->server != clues->server)
        lineage = find_lineage(self, owner, clues);
    if (!lineage)
        return 1;
    self->last = (size_t)(lineage - BUF_ITEMS(&self->lineages, struct lineage));
    lineage->changed = true;

    if (clues->file < lineage->file && event->time > lineage->time + FOLLOW_ARRIVED) {
        *restart = !restart_is_known(self, lineage);
        start_again(lineage, event);
    }
    if (event->time < lineage->start &&
        distance(clues->file, lineage->previous_file) <= distance(clues->file, lineage->first_file))
        return lineage->previous_id;
    if (clues->file >= lineage->file && event->time >= lineage->start) {
        lineage->file = clues->file;
        lineage->time = event->time > lineage->time ? event->time : lineage->time;
    }
    return lineage->id;
}
