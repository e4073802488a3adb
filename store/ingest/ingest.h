/* An ingest from inside. An event passes four stages:
 *
 *   read/      text to items           on every core
 *   encode.c   items to changes        on every core
 *   sequence.c changes into the batch  in arrival order: repeats, bootstraps, days, rejects
 *   batch.c    the batch to the store  in key order: replays, followers, live rows
 *
 * 1. Every change in the batch was encoded for `schema`; the batch is written before that changes.
 * 2. What a commit stores is whole: the events of some chunks, their rejects, the positions of
 * their inputs, and the run's counts.
 * 3. The write lock is held while reading only after a barrier, or for a file of plain rows. */
#ifndef INGEST_INGEST_H
#define INGEST_INGEST_H

#include "base/calendar.h"
#include "base/sorter.h"
#include "catalog/ledger.h"
#include "event/record.h"
#include "event/repeats.h"
#include "ingest/encode.h"
#include "ingest/rejects.h"

/* An input, as far as its order matters. */
struct stream {
    struct stream *next;
    char *name; /* NULL for one that is not resumed */
    struct repeats repeats;
    bool fed; /* since the last commit */
    bool has_position;
    struct buf position; /* to be stored, if `has_position` */
};

/* Where the items at hand come from. */
struct origin {
    const char *name;
    uint64_t first_line;
    struct stream *stream;
    uint32_t partition; /* see struct place */
    uint64_t offset;
};

/* An upstream table whose bootstrap is under way. */
struct bootstrap {
    uint64_t upstream;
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
    dw_instant day_end; /* the last instant of `options.day` */

    const struct schema *schema;
    struct buf sealed; /* a dw_day for each of its relations */
    struct txn txn;

    struct encoder *encoder; /* this thread's */
    struct encodings encodings;
    struct encoder *second_encoder; /* for half of a large chunk in memory */
    struct encodings second_encodings;
    struct chunk chunk;
    struct stream *streams; /* the first has no name */
    struct buf bootstraps;
    struct calendar calendar;
    dw_instant now;

    struct sorter *batch;
    uint64_t batch_events;
    struct buf fates; /* two bits for each of them */
    struct buf drift;
    struct buf scratch;
    uint64_t digest; /* of all rows, for `--full` */
    bool replaced;   /* `--replace` has removed the old rows */

    struct rejects rejects;
    bool uncommitted;
    struct run run;
    struct run committed;
};

/* Whether nothing may be committed before the end. */
static inline bool ingest_is_atomic(const dw_ingest *ingest)
{
    return ingest->options.strict || ingest->options.dry_run || ingest->options.replace;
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

/* batch.c: adds an event, whose times and identity are in `header`, with its changes. */
void batch_add(dw_ingest *ingest, const struct record *header, dw_day day, struct bytes changes,
               enum fate fate);

/* Begins the write transaction if need be, and empties the batch into it. */
void batch_write(dw_ingest *ingest);

/* resume.c: what is carried from one ingest to the next. NULL names the stream that is not. */
struct stream *stream_find(dw_ingest *ingest, const char *name);
void bootstraps_read(dw_ingest *ingest, const struct txn *txn);
struct bootstrap *bootstrap_find(dw_ingest *ingest, uint64_t upstream, bool add);
void resume_write(dw_ingest *ingest);
void resume_free(dw_ingest *ingest);

#endif
