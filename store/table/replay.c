/* A replay has a reader for each day of its range, and takes one key at a time through them.
 *
 * 1. The readers are in the order of their days.
 * 2. A reader only moves forward. None is beyond `passed`; to go to that key or an earlier one, all
 *    are placed anew. */
#include "table/replay.h"

#include <assert.h>
#include <stdlib.h>

#include "base/day.h"
#include "table/daily.h"
#include "table/kind.h"
#include "table/step.h"

struct replay {
    struct stepper stepper; /* first, so that its `look` can find the rest */
    struct buf days;        /* of struct source_day_reader */
    dw_day from, through;
    dw_day right_through, sealed_through; /* of the table, for a replay to a time */
    dw_instant until;                     /* on the day `through` */
    struct key passed;                    /* no reader has gone beyond this key */

    struct key key;
    size_t next_day;
    struct version row;
    bool has_row;
    bool writes;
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

static void close_days(struct replay *self)
{
    for (size_t i = 0; i < day_count(self); i++)
        day_reader_close(reader_at(self, i));
    self->days.size = 0;
}

static void open_days(struct replay *self, dw_day from, dw_day through)
{
    const struct table *table = self->stepper.table;
    self->from = from;
    self->through = through;
    for (dw_day day = from;
         day <= through && (day = table_next_day(table->txn, table->relation, day)) &&
         day <= through;
         day++) {
        struct source_day_reader *reader = buf_push(&self->days, sizeof *reader);
        if (reader)
            day_reader_open(reader, table->txn, table->relation->source, day);
    }
}

struct replay *replay_open(struct table *table, dw_day from, dw_day through)
{
    dw_error *err = table->txn->err;
    struct replay *self = alloc(err, 1, sizeof *self);
    if (!self)
        return NULL;
    self->days.err = self->first_row.err = err;
    self->until = END_OF_TIME;
    stepper_init(&self->stepper, table);
    open_days(self, from, through);
    if (!failed(err))
        return self;
    replay_close(self);
    return NULL;
}

void replay_close(struct replay *self)
{
    if (!self)
        return;
    close_days(self);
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

bool replay_key_from(struct replay *self, struct bytes from, struct key *key)
{
    struct bytes least = {0};
    pass(self, from, true);
    for (size_t i = 0; i < day_count(self); i++) {
        struct bytes found;
        if (day_reader_seek(reader_at(self, i), from, &found) &&
            (!least.size || bytes_compare(found, least) < 0))
            least = found;
    }
    key_set(key, least);
    return least.size && !failed(self->days.err);
}

bool replay_next_key(struct replay *self, struct bytes after, struct key *key)
{
    struct key room;
    return replay_key_from(self, after.size ? key_after(after, &room) : after, key);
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
        if (self->writes && folded && self->has_row)
            step_keep(&self->stepper, key, reader->day, &self->row);
    }
    return false;
}

void replay_write(struct replay *self)
{
    struct bytes key = key_view(&self->key);
    struct table *table = self->stepper.table;
    const struct version *next = NULL;
    struct version current;
    self->writes = true;
    for (dw_day day = DW_DAY_NONE; replay_next(self, &day, &next);)
        step_write(&self->stepper, key, day, table_current(table, key, &current) ? &current : NULL,
                   next);
}

/* ---- To the second ---- */

static bool look_exactly(struct stepper *stepper, struct looked_up *in, dw_day day,
                         struct version *row);

struct replay *replay_open_timed(struct table *table)
{
    struct replay *self = replay_open(table, DAY_FIRST, DW_DAY_NONE);
    if (!self)
        return NULL;
    struct state state = state_get(table->txn, table->relation);
    dw_day stale = state_stale_from(table->txn, table->relation);
    self->right_through = stale ? stale - 1 : state.loaded_through;
    self->sealed_through = state.sealed_through;
    self->stepper.look = look_exactly;
    return self;
}

/* The range starts after the last day on which the table is right. */
static void aim(struct replay *self, dw_day day, dw_instant until)
{
    dw_day last_whole = until == END_OF_TIME ? day : day - 1;
    dw_day from = (self->right_through < last_whole ? self->right_through : last_whole) + 1;
    self->until = until;
    if (from == self->from && day == self->through)
        return;
    close_days(self);
    open_days(self, from, day);
}

bool replay_set_time(struct replay *self, dw_day day, dw_instant until)
{
    const struct table *table = self->stepper.table;
    if (day <= self->sealed_through)
        return err_set(table->txn->err, DW_USAGE,
                       "'%s' is sealed: %s has no events left through %s, only its history by day",
                       DAY_TEXT(day), table->relation->name, DAY_TEXT(self->sealed_through));
    aim(self, day, until);
    return !failed(table->txn->err);
}

static bool fold_to_time(struct replay *self, struct bytes key, struct version *row)
{
    bool stood = table_as_stood(self->stepper.table, key, self->from - 1, row);
    replay_start(self, key, self->from, stood ? row : NULL);
    const struct version *next = NULL;
    for (dw_day changed = DW_DAY_NONE; replay_next(self, &changed, &next);)
        continue;
    *row = self->row;
    return self->has_row && !failed(self->days.err);
}

bool replay_row(struct replay *self, struct bytes key, dw_day horizon, struct version *row)
{
    struct table *table = self->stepper.table;
    bool found = fold_to_time(self, key, row);
    if (!table->relation->starts_on)
        return found;
    /* Before its first event, a key has the first version that `starts_on` lets start earlier. */
    struct version stored, current;
    bool present = table_current(table, key, &current);
    if (!table_as_of(table, key, present ? &current : NULL, self->through, &stored) ||
        !stored.early_days || stored.start > horizon)
        return found;
    if (found && row->start == stored.start)
        row->early_days = stored.early_days;
    if (found || self->through > stored.start)
        return found;
    table_restore_untracked(table, key, self->through, &stored);
    *row = stored;
    row->dt = DW_DAY_OPEN; /* at that time it had not ended */
    return true;
}

/* Closes the replay, after moving the row that it has found, if any, into `room`. */
static bool close_with_row(struct replay *self, bool found, struct version *row, struct buf *room)
{
    if (found) {
        room->size = 0;
        buf_bytes(room, row->row);
        row->row = buf_view(room);
    }
    replay_close(self);
    return found && !failed(room->err);
}

static bool look_exactly(struct stepper *stepper, struct looked_up *in, dw_day day,
                         struct version *row)
{
    struct replay *self = replay_open_timed(&in->table);
    if (self)
        aim(self, day, until_on((struct replay *)stepper, day));
    return close_with_row(self, self && fold_to_time(self, key_view(&in->key), row), row,
                          &in->room);
}

bool replay_at(struct table *table, struct bytes key, dw_instant at, struct version *row,
               struct buf *room)
{
    struct replay *self = replay_open_timed(table);
    dw_day day = day_of_wall(zone_wall(table->txn->schema->zone, at));
    bool found = self && replay_set_time(self, day, at) && replay_row(self, key, DW_DAY_OPEN, row);
    return close_with_row(self, found, row, room);
}
