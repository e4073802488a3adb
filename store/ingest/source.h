/* Adds events to a source's partitions and takes them out again, keeping all that goes with them in
 * step: the note of a moved event, the days that a run touched, and what has become stale. */
#ifndef INGEST_SOURCE_H
#define INGEST_SOURCE_H

#include "base/calendar.h"
#include "catalog/state.h"
#include "event/record.h"

enum { SOURCE_DAYS_CACHED = 64 };

struct source_writer {
    const struct txn *txn;
    const struct relation *source;
    struct state state;
    struct buf tables; /* of struct fed_table */
    struct kv_part *moved;
    struct calendar calendar;
    struct source_day {
        dw_day day;
        struct kv_part *part;
        uint64_t touched_by; /* a run that is known to be noted for the day */
    } days[SOURCE_DAYS_CACHED];
    struct buf value;
};

void source_writer_open(struct source_writer *writer, const struct txn *txn,
                        const struct relation *source);

/* Stores the states. */
void source_writer_close(struct source_writer *writer);

/* Stores an event under `day`, or under the time and day of one that it follows; or a mark, whose
 * key is ignored. False if it was stored before. Quickest in key order. */
bool source_add(struct source_writer *writer, struct record *event, dw_day day);

/* Removes the day's events and marks of one run, or with a `run` of 0 its plain rows and their
 * marks. Events that followed them take their own times again. Returns how many were removed. */
uint64_t source_remove(struct source_writer *writer, dw_day day, uint64_t run);

/* An entry of `#touched` says that a run stored events in a partition, and has only a key: the run
 * (8 bytes), the day and the source's name. */
enum { TOUCHED_RUN_BYTES = 8 };

#endif
