#include "event/logs.h"

#include "base/hash.h"
#include "catalog/sides.h"
#include "event/order.h"

enum { LOGS_KEPT = 8 };

struct log {
    uint32_t id;
    dw_instant start; /* of the event that started it; 0 for a lineage's first */
    dw_instant time;  /* the newest among the events that had the highest file when they came */
    uint64_t first_file, last_file;
};

struct lineage {
    uint32_t owner, first_id;
    uint32_t name, server;
    struct log logs[LOGS_KEPT]; /* the newest first */
    size_t count;
    bool changed;
};

static struct lineage *lineage_at(const struct logs *self, size_t index)
{
    bool exists = index < BUF_COUNT(&self->lineages, struct lineage);
    return exists ? BUF_ITEMS(&self->lineages, struct lineage) + index : NULL;
}

/* ---- In the store ---- */

static bool lineage_decode(const struct kv_entry *entry, struct lineage *lineage)
{
    struct unpack key = unpack_of(entry->key);
    struct unpack in = unpack_of(entry->value);
    lineage->owner = (uint32_t)take_fixed(&key, 4);
    lineage->first_id = (uint32_t)take_fixed(&key, 4);
    lineage->name = (uint32_t)take_varint(&in);
    lineage->server = (uint32_t)take_varint(&in);
    while (in.left && lineage->count < LOGS_KEPT) {
        struct log *log = &lineage->logs[lineage->count++];
        log->id = (uint32_t)take_varint(&in);
        log->start = (dw_instant)take_varint(&in);
        log->time = (dw_instant)take_varint(&in);
        log->first_file = take_varint(&in);
        log->last_file = take_varint(&in);
    }
    return !key.bad && !in.bad && lineage->count;
}

void logs_read(struct logs *self, const struct txn *txn)
{
    struct kv_part *part = kv_side(txn->kv, SIDE_LOGS, NULL);
    struct kv_cursor *cursor = kv_cursor(part);
    self->lineages.size = self->last = 0;
    for (struct kv_entry entry; kv_next(cursor, &entry);) {
        struct lineage lineage = {0};
        if (lineage_decode(&entry, &lineage))
            buf_add(&self->lineages, &lineage, sizeof lineage);
        else
            kv_damaged(part, "an entry describes no log");
    }
    kv_cursor_close(cursor);
}

static void lineage_put(const struct lineage *lineage, const struct txn *txn)
{
    uint8_t key[8];
    uint8_t value[(2 + 5 * LOGS_KEPT) * VARINT_BYTES_MAX];
    uint8_t *end = put_varint(put_varint(value, lineage->name), lineage->server);
    for (const struct log *log = lineage->logs; log < lineage->logs + lineage->count; log++) {
        end = put_varint(put_varint(end, log->id), (uint64_t)log->start);
        end = put_varint(end, (uint64_t)log->time);
        end = put_varint(put_varint(end, log->first_file), log->last_file);
    }
    put_fixed(put_fixed(key, lineage->owner, 4), lineage->first_id, 4);
    kv_put(kv_side(txn->kv, SIDE_LOGS, NULL), bytes_of(key, sizeof key),
           bytes_of(value, (size_t)(end - value)));
}

void logs_write(const struct logs *self, const struct txn *txn)
{
    const struct lineage *lineage = NULL;
    for (size_t n = 0; (lineage = lineage_at(self, n)); n++)
        if (lineage->changed)
            lineage_put(lineage, txn);
}

/* ---- The rules ---- */

/* Ids are hashes, so that ingests which run side by side give one log the same. */
static struct log new_log(const struct log_clues *clues, dw_instant start)
{
    const uint64_t facts[] = {htole64((uint64_t)clues->name << 32 | clues->server),
                              htole64((uint64_t)start)};
    uint32_t id = (uint32_t)hash_bytes(bytes_of(facts, sizeof facts), 0) | 1;
    return (struct log){id, start, start, clues->file, clues->file};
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
        if ((!clues->server || !lineage->server) &&
            (!found || lineage->logs[0].time > found->logs[0].time))
            found = lineage;
    }
    if (!found && (found = buf_push(&self->lineages, sizeof *found))) {
        struct log log = new_log(clues, 0);
        *found = (struct lineage){
            .owner = owner, .first_id = log.id, .name = clues->name, .logs = {log}, .count = 1};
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
        if (other->name == own->name && other->server == own->server &&
            other->logs[0].start > own->logs[0].time)
            return true;
    return false;
}

static void start_again(struct lineage *lineage, const struct event *event)
{
    memmove(lineage->logs + 1, lineage->logs, (LOGS_KEPT - 1) * sizeof *lineage->logs);
    lineage->logs[0] = new_log(&event->log, event->time);
    lineage->count += lineage->count < LOGS_KEPT;
}

static uint64_t distance(uint64_t a, uint64_t b)
{
    return a > b ? a - b : b - a;
}

/* Rule 3. */
static bool is_before_log(const struct event *event, const struct log *log, const struct log *older)
{
    uint64_t file = event->log.file;
    bool fits_older = event->time <= older->time && file >= older->first_file;
    return event->time < log->start &&
           (fits_older || distance(file, older->last_file) <= distance(file, log->first_file));
}

uint32_t logs_identify(struct logs *self, uint32_t owner, const struct event *event, bool *restart)
{
    const struct log_clues *clues = &event->log;
    struct lineage *lineage = lineage_at(self, self->last);
    if (!lineage || !is_named(lineage, owner, clues) || lineage->server != clues->server)
        lineage = find_lineage(self, owner, clues);
    if (!lineage)
        return 1;
    self->last = (size_t)(lineage - lineage_at(self, 0));
    lineage->changed = true;

    struct log *log = lineage->logs;
    if (clues->file < log->last_file && event->time > log->time + FOLLOW_ARRIVED) {
        *restart = !restart_is_known(self, lineage);
        start_again(lineage, event);
    }
    if (clues->file >= log->last_file && event->time >= log->start) {
        log->last_file = clues->file;
        log->time = event->time > log->time ? event->time : log->time;
    }
    while (log + 1 < lineage->logs + lineage->count && is_before_log(event, log, log + 1))
        log++;
    return log->id;
}
