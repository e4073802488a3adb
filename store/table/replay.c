/* A replay has a reader for each day of its range, and takes one key at a time through them.
 *
 * 1. The readers are in the order of their days.
 * 2. A reader only moves forward. None is beyond `passed`; to go to that key or an earlier one, all
 *    are placed anew. */
#include "table/replay.h"

#include <assert.h>
#include <stdlib.h>

#include "table/daily.h"
#include "table/kind.h"
#include "table/step.h"

struct replay {
    struct stepper stepper; /* first, so that its `look` can find the rest */
    struct buf days;        /* of struct source_day_reader */
    dw_day through;
    dw_instant until;  /* on the day `through` */
    struct key passed; /* no reader has gone beyond this key */

    struct key key;
    size_t next_day;
    struct version row;
    bool has_row;
    struct buf first_row;
};

static struct source_day_reader *reader_at(const struct replay *self, size_t index)
{
    return &BUF_ITEMS(&self->days, struct source_day_reader)[index];
}

static size_t day_count(const struct replay *self)
{
    return BUF_COUNT(&self->days, struct source_day_reader);
}

struct replay *replay_open(struct table *table, dw_day from, dw_day through)
{
    const struct txn *txn = table->txn;
    struct replay *self = alloc(txn->err, 1, sizeof *self);
    if (!self)
        return NULL;
    self->days.err = self->first_row.err = txn->err;
    self->through = through;
    self->until = END_OF_TIME;
    stepper_init(&self->stepper, table);
    for (dw_day day = from; (day = table_next_day(txn, table->relation, day)) && day <= through;
         day++) {
        struct source_day_reader *reader = buf_push(&self->days, sizeof *reader);
        if (reader)
            day_reader_open(reader, txn, table->relation->source, day);
    }
    if (!failed(txn->err))
        return self;
    replay_close(self);
    return NULL;
}

void replay_close(struct replay *self)
{
    if (!self)
        return;
    for (size_t i = 0; i < day_count(self); i++)
        day_reader_close(reader_at(self, i));
    stepper_free(&self->stepper);
    buf_free(&self->days);
    buf_free(&self->first_row);
    free(self);
}

/* Call before the readers go beyond `key`. `needs_key` says that they must read its own events. */
static void pass(struct replay *self, struct bytes key, bool needs_key)
{
    int order = bytes_compare(key, key_view(&self->passed));
    if (order < 0 || (order == 0 && needs_key))
        for (size_t i = 0; i < day_count(self); i++)
            reader_at(self, i)->placed = false;
    key_set(&self->passed, key);
}

bool replay_next_key(struct replay *self, struct bytes after, struct key *key)
{
    struct key room;
    struct bytes from = after.size ? key_after(after, &room) : after;
    struct bytes least = {0};
    pass(self, after, false);
    for (size_t i = 0; i < day_count(self); i++) {
        struct bytes found;
        if (day_reader_seek(reader_at(self, i), from, &found) &&
            (!least.size || bytes_compare(found, least) < 0))
            least = found;
    }
    key_set(key, least);
    return least.size && !failed(self->days.err);
}

void replay_start(struct replay *self, struct bytes key, dw_day from, const struct version *row)
{
    pass(self, key, true);
    key_set(&self->key, key);
    self->next_day = 0;
    for (size_t high = day_count(self); self->next_day < high;) {
        size_t middle = (self->next_day + high) / 2;
        if (reader_at(self, middle)->day < from)
            self->next_day = middle + 1;
        else
            high = middle;
    }
    self->has_row = row != NULL;
    if (row) {
        self->first_row.size = 0;
        buf_bytes(&self->first_row, row->row);
        self->row =
            (struct version){.start = row->start,
                             .dt = self->stepper.table->kind->partition_of ? row->dt : DW_DAY_OPEN,
                             .missed = row->missed,
                             .row = buf_view(&self->first_row)};
    }
}

static dw_instant until_on(const struct replay *self, dw_day day)
{
    return day == self->through ? self->until : END_OF_TIME;
}

bool replay_next(struct replay *self, dw_day *day, const struct version **row)
{
    struct bytes key = key_view(&self->key);
    assert(self->next_day <= day_count(self));
    while (self->next_day < day_count(self) && !failed(self->days.err)) {
        struct source_day_reader *reader = reader_at(self, self->next_day++);
        bool folded = fold_key(&self->stepper.fold, reader, key, until_on(self, reader->day));
        if (step_take(&self->stepper, key, reader->day, folded, self->has_row ? &self->row : NULL,
                      &self->row, row)) {
            self->has_row = *row != NULL;
            *day = reader->day;
            return true;
        }
    }
    return false;
}

void replay_write(struct replay *self)
{
    struct bytes key = key_view(&self->key);
    struct table *table = self->stepper.table;
    const struct version *next = NULL;
    struct version current;
    for (dw_day day = DW_DAY_NONE; replay_next(self, &day, &next);)
        step_write(&self->stepper, key, day, table_current(table, key, &current) ? &current : NULL,
                   next);
}

/* ---- To the second ---- */

static bool look_exactly(struct stepper *stepper, struct looked_up *in, dw_day day,
                         struct version *row);

/* Starts from the last day on which the table is right, and folds what has happened since. */
static bool row_at(struct table *table, struct bytes key, dw_day day, dw_instant until,
                   struct version *row, struct buf *room)
{
    dw_day stale = state_stale_from(table->txn, table->relation);
    dw_day base = stale ? stale - 1 : state_get(table->txn, table->relation).loaded_through;
    dw_day last_whole = until == END_OF_TIME ? day : day - 1;
    if (base > last_whole)
        base = last_whole;

    struct replay *self = replay_open(table, base + 1, day);
    if (!self)
        return false;
    self->until = until;
    self->stepper.look = look_exactly;
    replay_start(self, key, base + 1, table_as_stood(table, key, base, row) ? row : NULL);
    const struct version *next = NULL;
    for (dw_day changed = DW_DAY_NONE; replay_next(self, &changed, &next);)
        continue;
    bool found = self->has_row;
    if (found) {
        room->size = 0;
        buf_bytes(room, self->row.row);
        *row = self->row;
        row->row = buf_view(room);
    }
    replay_close(self);
    return found && !failed(table->txn->err);
}

static bool look_exactly(struct stepper *stepper, struct looked_up *in, dw_day day,
                         struct version *row)
{
    return row_at(&in->table, key_view(&in->key), day, until_on((struct replay *)stepper, day), row,
                  &in->room);
}

bool replay_at(struct table *table, struct bytes key, dw_instant at, struct version *row,
               struct buf *room)
{
    dw_day day = day_of_wall(zone_wall(table->txn->schema->zone, at));
    dw_day sealed = state_get(table->txn, table->relation).sealed_through;
    if (day <= sealed)
        return err_set(table->txn->err, DW_USAGE,
                       "'%s' is sealed: %s has no events left through %s, only its history by day",
                       DAY_TEXT(day), table->relation->name, DAY_TEXT(sealed));
    bool found = row_at(table, key, day, at, row, room);
    /* Before its first event, a key has the first version that `starts_on` lets start earlier. */
    struct version stored, current;
    bool present = table->relation->starts_on && table_current(table, key, &current);
    if (!table->relation->starts_on ||
        !table_as_of(table, key, present ? &current : NULL, day, &stored) || !stored.early_days)
        return found;
    if (found && row->start == stored.start)
        row->early_days = stored.early_days;
    if (found || day > stored.start)
        return found;
    table_restore_untracked(table, key, day, &stored);
    *row = stored;
    return true;
}
