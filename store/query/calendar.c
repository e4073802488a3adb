/* dw_calendar: how many events each day has, and how far the tables have got with it. It reads the
 * directory and the tables' states, and no partition. */
#include <stdlib.h>

#include "base/day.h"
#include "query/schedule.h"
#include "row/rows.h"
#include "table/kind.h"

enum { DAYS_MAX = 3660 };

struct calendar_day {
    uint64_t events;
    bool stale; /* in some table */
};

struct calendar {
    dw_day first, last; /* of `days` */
    struct calendar_day *days;
    dw_day due;

    /* Over all tables; each is DW_DAY_NONE if there is no such day. */
    dw_day begins;        /* the first day that has rows, or events to load */
    dw_day first_missing; /* the day after the last that all have loaded */
    dw_day first_work;    /* the first day that is not loaded and can change a table */
    dw_day first_stale;
};

static void add_source(const struct txn *txn, const struct relation *source, struct calendar *self)
{
    struct buf found = {.err = txn->err};
    kv_days(txn->kv, source->name, self->first, self->last, &found);
    for (size_t i = 0; i < BUF_COUNT(&found, struct kv_day); i++) {
        const struct kv_day *partition = &BUF_ITEMS(&found, struct kv_day)[i];
        self->days[partition->day - self->first].events += partition->rows;
    }
    buf_free(&found);
}

static void add_table(const struct txn *txn, const struct relation *table, struct calendar *self)
{
    struct state state = state_get(txn, table);
    dw_day work = table_kind(table)->next_day(txn, table, state.loaded_through + 1);
    dw_day stale = state_stale_from(txn, table);
    self->begins = day_earliest(self->begins, day_earliest(state.first_day, work));
    self->first_missing = day_earliest(self->first_missing, state.loaded_through + 1);
    self->first_work = day_earliest(self->first_work, work);
    self->first_stale = day_earliest(self->first_stale, stale);
    for (dw_day day = self->first; stale && day <= self->last && day <= state.loaded_through; day++)
        self->days[day - self->first].stale |= day >= stale;
}

static const char *state_of(const struct calendar *self, dw_day day)
{
    if (self->begins == DW_DAY_NONE || day < self->begins)
        return NULL;
    if (self->days[day - self->first].stale)
        return "stale";
    if (day < self->first_missing)
        return "loaded";
    return day <= self->due ? "due" : NULL;
}

/* A load goes straight to the first day that has work. Only with no day due does it just restate.
 */
static dw_day next_to_load(const struct calendar *self)
{
    if (self->first_work != DW_DAY_NONE && self->first_work <= self->due)
        return self->first_work;
    if (self->first_stale != DW_DAY_NONE)
        return self->first_stale;
    return self->first_missing != DW_DAY_NONE && self->first_missing <= self->due ? self->due
                                                                                  : DW_DAY_NONE;
}

static void list_days(const struct txn *txn, dw_day through, size_t count, struct list *list)
{
    const struct schema *schema = txn->schema;
    dw_instant now = store_now(txn->store);
    struct calendar self = {.last = through ? through : day_of_wall(zone_wall(schema->zone, now)),
                            .due = schedule_due(schema->zone, schema->load_at, now),
                            .days = alloc(txn->err, count, sizeof *self.days)};
    self.first = self.last < (dw_day)count ? DAY_FIRST : self.last - (dw_day)count + 1;
    if (!self.days)
        return;
    SCHEMA_EACH (relation, schema) {
        if (relation->kind == KIND_SOURCE)
            add_source(txn, relation, &self);
        else if (relation_is_loaded(relation))
            add_table(txn, relation, &self);
    }
    for (dw_day day = self.first; day <= self.last; day++) {
        list_day(list, day);
        list_int(list, self.days[day - self.first].events);
        list_text(list, state_of(&self, day));
        list_value(list, &(dw_value){.type = DW_BOOL, .integer = day == next_to_load(&self)});
    }
    free(self.days);
}

dw_status dw_calendar(dw_store *store, dw_day through, size_t days, dw_rows **rows, dw_error *err)
{
    static const char *const NAMES[] = {"day", "events", "state", "next"};
    err_clear(err);
    *rows = NULL;
    struct list *list = list_new(NAMES, COUNT_OF(NAMES), err);
    struct txn txn;
    if (days == 0 || days > DAYS_MAX) {
        err_set(err, DW_USAGE, "a calendar has 1 to %d days", DAYS_MAX);
    } else if (through < DW_DAY_NONE || through >= DW_DAY_OPEN) {
        err_set(err, DW_USAGE, "a calendar must end on a real day");
    } else if (txn_read(&txn, store, NULL, NULL, err)) {
        list_days(&txn, through, days, list);
        txn_abort(&txn);
    }
    return list_deliver(list, rows, err);
}
