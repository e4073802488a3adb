/* An entry of `#reads` is, for each read: its relation's name (counted) and its four days. */
#include "table/reads.h"

#include <stdlib.h>

#include "base/day.h"
#include "base/hash.h"
#include "table/past.h"
#include "table/stored.h"

enum { READS_EXACT_MAX = 128 };

static dw_day lower(dw_day a, dw_day b)
{
    return a < b ? a : b;
}

static dw_day higher(dw_day a, dw_day b)
{
    return a > b ? a : b;
}

/* ---- A day's reads ---- */

static bool covers(const struct read *a, const struct read *b)
{
    return a->dt_from <= b->dt_from && b->dt_through <= a->dt_through &&
           a->stood_from <= b->stood_from && b->stood_through <= a->stood_through;
}

/* Whether the two overlap, or with a `gap` of 1 at least touch. */
static bool meet(const struct read *a, const struct read *b, dw_day gap)
{
    return a->dt_from <= b->dt_through + gap && b->dt_from <= a->dt_through + gap &&
           a->stood_from <= b->stood_through + gap && b->stood_from <= a->stood_through + gap;
}

/* Whether one read can stand for both, and for nothing more. */
static bool merges(const struct read *a, const struct read *b)
{
    bool same_dt = a->dt_from == b->dt_from && a->dt_through == b->dt_through;
    bool same_stood = a->stood_from == b->stood_from && a->stood_through == b->stood_through;
    return covers(a, b) || ((same_dt || same_stood) && meet(a, b, 1));
}

void reads_add(struct buf *reads, struct read read)
{
    size_t count = BUF_COUNT(reads, struct read);
    for (size_t i = count; i-- > 0;) {
        struct read *known = &BUF_ITEMS(reads, struct read)[i];
        if (known->relation != read.relation || (count < READS_EXACT_MAX && !merges(known, &read)))
            continue;
        *known = (struct read){read.relation, lower(known->dt_from, read.dt_from),
                               higher(known->dt_through, read.dt_through),
                               lower(known->stood_from, read.stood_from),
                               higher(known->stood_through, read.stood_through)};
        return;
    }
    buf_add(reads, &read, sizeof read);
}

static void add_own_timed(struct buf *reads, const struct relation *table, dw_day day,
                          dw_day horizon)
{
    dw_day dt_from = relation_is_versioned(table) ? DW_DAY_OPEN : DAY_FIRST;
    reads_add(reads, (struct read){table, dt_from, DW_DAY_OPEN, day - 1, day});
    reads_add(reads, (struct read){table->source, day, day, horizon, horizon});
}

void reads_add_timed(struct buf *reads, const struct relation *table, dw_day day, dw_day horizon)
{
    add_own_timed(reads, table, day, horizon);
    if (table->starts_on) /* a version that was loaded later may start by then */
        reads_add(reads, (struct read){table, day, DW_DAY_OPEN, horizon, horizon});
    for (size_t i = 0; i < table->lookup_count; i++)
        add_own_timed(reads, table->lookups[i].table, day, horizon);
}

static struct kv_part *reads_part(const struct txn *txn, const struct relation *table)
{
    return kv_side(txn->kv, SIDE_READS, table->name);
}

static struct bytes day_key(dw_day day, uint8_t room[DAY_BYTES])
{
    put_fixed(room, (uint64_t)day, DAY_BYTES);
    return bytes_of(room, DAY_BYTES);
}

/* It lives to the end of the enclosing block. */
#define DAY_KEY(day) day_key(day, (uint8_t[DAY_BYTES]){0})

static dw_day day_of_entry(const struct kv_entry *entry)
{
    struct unpack in = unpack_of(entry->key);
    return (dw_day)take_fixed(&in, DAY_BYTES);
}

void reads_put(const struct table *table, dw_day day, const struct buf *reads)
{
    struct buf value = {.err = table->txn->err};
    for (size_t i = 0; i < BUF_COUNT(reads, struct read); i++) {
        const struct read *read = &BUF_ITEMS(reads, struct read)[i];
        dw_day days[] = {read->dt_from, read->dt_through, read->stood_from, read->stood_through};
        buf_counted(&value, bytes_text(read->relation->name));
        for (size_t d = 0; d < COUNT_OF(days); d++)
            buf_varint(&value, (uint64_t)days[d]);
    }
    kv_put(reads_part(table->txn, table->relation), DAY_KEY(day), buf_view(&value));
    buf_free(&value);
}

bool reads_exist(const struct table *table, dw_day day)
{
    struct bytes value;
    return kv_get(reads_part(table->txn, table->relation), DAY_KEY(day), &value);
}

void reads_drop(const struct txn *txn, const struct relation *table, dw_day from, dw_day through)
{
    struct kv_cursor *cursor = kv_cursor(reads_part(txn, table));
    struct kv_entry entry;
    for (bool found = kv_seek(cursor, DAY_KEY(from), &entry);
         found && day_of_entry(&entry) <= through; found = kv_next(cursor, &entry))
        kv_cursor_delete(cursor);
    kv_cursor_close(cursor);
}

/* A read, and the day of a table that made it. */
struct watch {
    const struct relation *table;
    dw_day day; /* DW_DAY_NONE: not a read, but the days before the table's start */
    struct read read;
};

static dw_day take_day(struct unpack *in)
{
    uint64_t day = take_varint(in);
    in->bad |= day > DW_DAY_OPEN;
    return in->bad ? DW_DAY_NONE : (dw_day)day;
}

/* Appends a struct watch for each read of the relation by the table's days from `from` on. */
static void find_reads(const struct txn *txn, const struct relation *table, dw_day from,
                       const struct relation *relation, struct buf *watches)
{
    struct kv_part *part = reads_part(txn, table);
    struct kv_cursor *cursor = kv_cursor(part);
    struct kv_entry entry;
    for (bool found = kv_seek(cursor, DAY_KEY(from), &entry); found;
         found = kv_next(cursor, &entry)) {
        struct unpack in = unpack_of(entry.value);
        while (in.left && !in.bad) {
            struct watch watch = {table, day_of_entry(&entry), {.relation = relation}};
            bool wanted = bytes_are(take_counted(&in), relation->name);
            watch.read.dt_from = take_day(&in);
            watch.read.dt_through = take_day(&in);
            watch.read.stood_from = take_day(&in);
            watch.read.stood_through = take_day(&in);
            if (wanted)
                buf_add(watches, &watch, sizeof watch);
        }
        if (in.bad)
            kv_damaged(part, "an entry is no list of reads");
    }
    kv_cursor_close(cursor);
}

dw_day read_allows_seal(const struct read *read)
{
    if (read->relation->kind == KIND_SOURCE)
        return read->dt_from - 1;
    return past_survives_seal(read->relation) ? DW_DAY_OPEN : read->stood_from;
}

dw_day reads_allow_seal(const struct txn *txn, const struct relation *table, dw_day sealed,
                        const struct relation *relation)
{
    dw_day allowed = DW_DAY_OPEN;
    struct buf watches = {.err = txn->err};
    find_reads(txn, table, DAY_FIRST, relation, &watches);
    for (size_t i = 0; i < BUF_COUNT(&watches, struct watch); i++) {
        const struct watch *watch = &BUF_ITEMS(&watches, struct watch)[i];
        dw_day seal = read_allows_seal(&watch->read);
        /* The first day after the seal is taken to look as far back as any before it did. */
        if (watch->day <= sealed && seal != DW_DAY_NONE)
            seal += sealed + 1 - watch->day;
        allowed = lower(allowed, seal);
    }
    buf_free(&watches);
    return allowed;
}

/* ---- Telling the readers ---- */

/* A table that is read at a time is folded again from its source, and from what it looks up. */
/* NOLINTNEXTLINE(misc-no-recursion): what tables read has no circle */
static bool rests_on(const struct relation *table, const struct relation *other)
{
    for (size_t i = 0; i < table->read_count; i++)
        if (table->reads[i] == other ||
            (table->reads[i]->source && rests_on(table->reads[i], other)))
            return true;
    return false;
}

static bool may_read(const struct relation *table, const struct relation *relation)
{
    return relation_is_daily(table) && (table == relation || rests_on(table, relation));
}

static void find_watches(const struct txn *txn, const struct relation *relation, dw_day from,
                         struct buf *watches)
{
    SCHEMA_EACH (table, txn->schema) {
        if (!may_read(table, relation))
            continue;
        struct state state = state_get(txn, table);
        if (from > state.loaded_through)
            continue;
        find_reads(txn, table, higher(from, state.sealed_through + 1), relation, watches);
        dw_day before_start = state.first_day ? state.first_day - 1 : state.loaded_through;
        struct watch start = {
            table,
            DW_DAY_NONE,
            {relation, DAY_FIRST, DW_DAY_OPEN, state.sealed_through + 1, before_start}};
        if (!table->first_day && table != relation && before_start > state.sealed_through)
            buf_add(watches, &start, sizeof start);
    }
}

/* Makes stale each day whose read meets the change, and stops watching that read. */
static void tell(const struct txn *txn, struct buf *watches, const struct read *change)
{
    for (size_t i = BUF_COUNT(watches, struct watch); i-- > 0;) {
        struct watch *watch = &BUF_ITEMS(watches, struct watch)[i];
        if (!meet(&watch->read, change, 0))
            continue;
        struct state state = state_get(txn, watch->table);
        dw_day day = watch->day ? watch->day : higher(change->stood_from, watch->read.stood_from);
        state.stale_keys_from = day_earliest(state.stale_keys_from, day);
        state_put(txn, watch->table, &state);
        kv_delete(reads_part(txn, watch->table), DAY_KEY(watch->day));
        watches->size -= sizeof *watch;
        *watch = BUF_ITEMS(watches, struct watch)[BUF_COUNT(watches, struct watch)];
    }
}

void readers_tell(const struct txn *txn, const struct relation *relation, dw_day dt_from,
                  dw_day dt_through, dw_day day)
{
    struct buf watches = {.err = txn->err};
    find_watches(txn, relation, day, &watches);
    tell(txn, &watches, &(struct read){relation, dt_from, dt_through, day, DW_DAY_OPEN});
    buf_free(&watches);
}

/* ---- What restating a key changed ---- */

/* The days on which a row stood in a partition. */
struct stay {
    dw_day dt, from, through;
    uint64_t row; /* a hash of all that is shown of it */
};

static void add_stay(const struct readers *self, struct buf *stays, struct stay stay,
                     const struct version *version)
{
    bool versioned = relation_is_versioned(self->table->relation);
    stay.row = hash_bytes(version->row, versioned ? (uint64_t)version_start_date(version) : 0);
    buf_add(stays, &stay, sizeof stay);
}

/* The key's stays from a day on. Those of one partition are in order. */
static void find_stays(struct readers *self, struct bytes key, dw_day from, struct buf *stays)
{
    bool versioned = relation_is_versioned(self->table->relation);
    stays->size = 0;
    table_change_days(self->table, key, from, &self->versions, &self->days);
    for (size_t i = 0; i < BUF_COUNT(&self->versions, struct version); i++) {
        const struct version *version = &BUF_ITEMS(&self->versions, struct version)[i];
        if (versioned && version->dt != DW_DAY_OPEN && version->dt + 1 >= from)
            add_stay(self, stays, (struct stay){version->dt, version->dt + 1, DW_DAY_OPEN, 0},
                     version);
    }
    struct version row;
    const dw_day *days = BUF_ITEMS(&self->days, dw_day);
    size_t count = BUF_COUNT(&self->days, dw_day);
    for (size_t i = 0; i < count; i++) {
        dw_day through = i + 1 < count ? days[i + 1] - 1 : DW_DAY_OPEN;
        if (days[i] <= through && table_as_stood(self->table, key, days[i], &row))
            add_stay(self, stays,
                     (struct stay){versioned ? DW_DAY_OPEN : row.dt, days[i], through, 0}, &row);
    }
}

/* Tells of the days of each stay in `these` that `others` lacks. */
static void tell_differences(struct readers *self, const struct buf *these,
                             const struct buf *others)
{
    for (size_t i = 0; i < BUF_COUNT(these, struct stay); i++) {
        const struct stay *stay = &BUF_ITEMS(these, struct stay)[i];
        struct read change = {self->table->relation, stay->dt, stay->dt, stay->from, 0};
        for (size_t j = 0; j < BUF_COUNT(others, struct stay); j++) {
            const struct stay *other = &BUF_ITEMS(others, struct stay)[j];
            if (other->dt != stay->dt || other->row != stay->row || other->from > stay->through)
                continue;
            change.stood_through = other->from - 1;
            if (change.stood_from <= change.stood_through)
                tell(self->table->txn, &self->watches, &change);
            change.stood_from = higher(change.stood_from, other->through + 1);
        }
        change.stood_through = stay->through;
        if (change.stood_from <= change.stood_through)
            tell(self->table->txn, &self->watches, &change);
    }
}

void readers_open(struct readers *self, struct table *table, dw_day from)
{
    struct buf empty = {.err = table->txn->err};
    *self = (struct readers){table, empty, empty, empty, empty, empty};
    find_watches(table->txn, table->relation, from, &self->watches);
}

void readers_before(struct readers *self, struct bytes key, dw_day from)
{
    if (self->watches.size)
        find_stays(self, key, from, &self->before);
}

void readers_after(struct readers *self, struct bytes key, dw_day from)
{
    if (!self->watches.size)
        return;
    find_stays(self, key, from, &self->after);
    tell_differences(self, &self->before, &self->after);
    tell_differences(self, &self->after, &self->before);
}

void readers_close(struct readers *self)
{
    buf_free(&self->watches);
    buf_free(&self->before);
    buf_free(&self->after);
    buf_free(&self->versions);
    buf_free(&self->days);
}
