/* Adds events to a source's partitions and takes them out again, keeping all that goes with them in
 * step: the note of a moved event, the days that a run touched, and what has become stale. */
#ifndef INGEST_SOURCE_H
#define INGEST_SOURCE_H

#include "catalog/state.h"
#include "event/record.h"

enum {
    SOURCE_DAYS_CACHED = 64,
    FOLLOW_DAYS = 2 /* how many days on FOLLOW_LOGGED can reach, since a day can have 23 hours */
};

/* The days from one through another. Starts zeroed, with none. */
struct day_span {
    dw_day from, through;
};

static inline void day_span_add(struct day_span *span, dw_day day)
{
    span->from = day_earliest(span->from, day);
    span->through = day > span->through ? day : span->through;
}

/* The last day on which an event of `day` can find one to follow. `readings` are the days of the
 * snapshot that it may have come after. */
dw_day last_day_to_follow(const struct record *event, dw_day day, const struct day_span *readings);

struct source_writer {
    const struct txn *txn;
    const struct relation *source;
    struct day_span readings; /* the caller sets these two after opening, if need be */
    bool refills;
    bool doubts_log; /* for the caller to read: place_doubts_log has held for two events */

    struct state state;
    struct buf tables; /* of struct fed_table */
    struct kv_part *moved;
    struct calendar calendar;
    struct source_day {
        dw_day day;
        struct kv_part *part;
        uint64_t touched_by; /* a run that is known to be noted for the day */
        bool noted_dump, noted_change, told_readers;
    } days[SOURCE_DAYS_CACHED];
    struct buf value, cells;
    struct buf refilled; /* for each slot, the earliest dw_day on which an event gained it */
};

void source_writer_open(struct source_writer *writer, const struct txn *txn,
                        const struct relation *source);

/* Stores the states. True if a refill has changed a table's columns: the caller then calls
 * txn_schema_changed. */
bool source_writer_close(struct source_writer *writer);

/* Stores an event under `day`, or under the time and day of one that it follows; or a mark, whose
 * key is ignored. False if it was stored before, unless the writer `refills` and the stored copy
 * gains a column. Quickest in key order. */
bool source_add(struct source_writer *writer, struct record *event, dw_day day);

/* Removes the day's events and marks of one run, or with a `run` of 0 its plain rows and their
 * marks. Events that followed them take their own times again. Returns how many were removed. */
uint64_t source_remove(struct source_writer *writer, dw_day day, uint64_t run);

/* An entry of `#touched` says that a run stored events in a partition, and has only a key: the run
 * (8 bytes), the day and the source's name. */
enum { TOUCHED_RUN_BYTES = 8 };

/* ---- Between source.c and source_remove.c ---- */

struct source_day *source_day(struct source_writer *writer, dw_day day);

/* Notes in each table of the source that the event's key has changed on that day. */
void source_make_stale(struct source_writer *writer, const struct record *event, dw_day day);

/* As source_add, for an event that is known not to be stored. */
void source_place(struct source_writer *writer, struct record *event, dw_day day);

/* Forgets that the day has plain rows which were dated to its last instant. */
void source_forget_dump(struct source_writer *writer, dw_day day);

#endif
