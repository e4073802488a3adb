/* An ingest from inside. An event passes four stages:
 *
 *   read/       text to items                        on every core
 *   encode.c    items to changes, masked             on every core
 *   sequence.c  changes into the *batch*, in memory  in order of arrival: identity, log, day
 *   batch.c     the batch into the store             in key order: replays, following, live rows
 *
 * A *barrier* is an event that later ones must wait for until it is written: a route or a truncate.
 *
 * 1. Every change in the batch was encoded for `schema`; the batch is written before that changes.
 * 2. What a commit stores is whole: the events of some chunks, their rejects, the positions of
 *    their inputs, and the run's counts.
 * 3. The write lock is held while reading only after a barrier or a change of key that inherits,
 *    or for a file of plain rows. */
#ifndef INGEST_INGEST_H
#define INGEST_INGEST_H

#include "base/calendar.h"
#include "base/sorter.h"
#include "catalog/ledger.h"
#include "event/logs.h"
#include "event/repeats.h"
#include "ingest/census.h"
#include "ingest/doubts.h"
#include "ingest/inherit.h"
#include "ingest/reach.h"
#include "ingest/rejects.h"
#include "ingest/source.h"
#include "ingest/whole.h"

/* What an input's earlier lines mean for its later ones. An input is a followed file or a Kafka
 * partition, which have names and are resumed after a restart; or else all that an ingest reads. */
struct input_state {
    struct input_state *next;
    char *name; /* NULL for the one that is not resumed */
    struct repeats repeats;
    struct flips flips;

    uint16_t snapshot; /* see struct place; 0 until it has had a reading */
    struct day_span readings;
    dw_instant last_reading;

    bool fed; /* since the last commit */
    bool has_position;
    struct buf position; /* to be stored, if `has_position` */
};

/* Where the items at hand come from. */
struct origin {
    const char *name;
    uint64_t first_line;
    struct input_state *input;
    uint32_t partition; /* see struct place */
    uint64_t offset;
};

/* An upstream table whose bootstrap is under way. */
struct bootstrap {
    uint64_t table;
    dw_instant start; /* 0 once it is complete */
    bool changed;
};

/* What became of an event of the batch; the greatest of its changes' counts. */
enum fate { FATE_DUPLICATE, FATE_FORGOTTEN, FATE_STORED };

struct dw_ingest {
    dw_store *store;
    dw_ingest_request options;
    dw_error err;
    struct encoder_setup setup;
    char only[DW_NAME_BYTES_MAX + 1];
    dw_instant rows_time; /* of plain rows: `options.at`, or the last instant of `options.day` */

    const struct schema *schema;
    struct buf sealed; /* a dw_day for each of its relations */
    struct txn txn;

    struct encoder *encoder; /* this thread's */
    struct encodings encodings;
    struct encoder *second_encoder; /* for half of a large chunk in memory */
    struct encodings second_encodings;
    struct chunk chunk;
    struct input_state *inputs;
    struct day_span readings; /* of the snapshots that its changes may follow */
    struct logs logs;
    struct heritage heritage;
    struct doubts doubts;
    struct buf bootstraps;
    struct calendar calendar;
    dw_instant now;

    struct sorter *batch;
    uint64_t batch_events;
    struct buf fates; /* two bits for each of them */
    struct census census;
    struct reach reach; /* of the next commit */
    struct buf scratch;
    struct whole whole;

    struct rejects rejects;
    bool uncommitted;
    struct run run;
    struct run committed;
};

/* Whether nothing may be committed before the end. */
static inline bool ingest_is_atomic(const dw_ingest *ingest)
{
    return ingest->options.strict || ingest->options.dry_run || ingest->options.replace ||
           ingest->options.refill;
}

/* Whether to commit now: the write lock is held, or the events reach very many partitions. */
static inline bool ingest_is_due(const dw_ingest *ingest)
{
    return ingest->txn.kv || reach_is_due(&ingest->reach);
}

/* ingest.c: follows a change of the definition or the routes; and makes `txn`'s schema its own. */
void ingest_refresh(dw_ingest *ingest);
void ingest_adopt(dw_ingest *ingest, const struct txn *txn);
void ingest_commit(dw_ingest *ingest);

/* Ends a public call: after a failure, drops the transaction and tells the ledger. */
dw_status ingest_result(dw_ingest *ingest, dw_error *err);

/* sequence.c: takes what another thread encoded, which has no barrier; or a chunk, item by item. */
void sequence_encodings(dw_ingest *ingest, const struct encodings *encodings,
                        const struct origin *origin);
void sequence_chunk(dw_ingest *ingest, const struct chunk *chunk, const struct origin *origin);

/* Fails `why` unless an event can have that time. */
bool sequence_check_time(const dw_ingest *ingest, dw_instant time, dw_error *why);

/* batch.c: adds an event, whose times and identity are in `header`, with its changes. */
void batch_add(dw_ingest *ingest, const struct record *header, dw_day day, struct bytes changes,
               enum fate fate);

/* Begins the write transaction if need be, and empties the batch into it. */
void batch_write(dw_ingest *ingest);

/* A relation of `schema` as the write transaction has it; NULL if it has been dropped. */
const struct relation *batch_relation(dw_ingest *ingest, size_t index);

/* resume.c: what is carried from one ingest to the next. A NULL `name` is the input that has none.
 */
struct input_state *input_state_find(dw_ingest *ingest, const char *name);
struct bootstrap *bootstrap_find(dw_ingest *ingest, uint64_t table, bool add);

void resume_read(dw_ingest *ingest, const struct txn *txn); /* the bootstraps and the logs */
void resume_write(dw_ingest *ingest);
void resume_free(dw_ingest *ingest);

#endif
