/* Rows that stand for a whole table (`full`), or for a source's whole day (`replace`). With plain
 * rows that is the one source; with a dump, whatever takes one of its tables, even an empty one. */
#ifndef INGEST_WHOLE_H
#define INGEST_WHOLE_H

#include "catalog/store.h"
#include "read/mysqldump/dump.h"

/* Starts as `{.members.err = err}`. */
struct whole {
    struct buf members; /* the sources and live tables that are covered */
    uint64_t digest;    /* of all rows so far */
    bool written_early; /* a batch was written before the last row was read */
    bool ending;        /* the last row has been read */
};

/* Covers a source or a live table, if the ingest is `full` or `replace`. */
void whole_cover(dw_ingest *ingest, const struct relation *relation);

/* Covers what takes a dump's table. That must be done before its rows enter the batch. */
void whole_cover_table(dw_ingest *ingest, const char *database, const char *table);

/* At the end of a dump: covers its empty tables too, and warns of those that it gives no types. */
void whole_end_dump(dw_ingest *ingest, const struct dump *dump, const char *origin);

/* Warns if the dump does not say what zone a table's times are in, or which of its columns have
 * one. */
void dump_warn_of_times(const dw_store *store, const struct schema *schema,
                        const struct dump_table *table, const char *origin);

/* Around the writing of a batch. The first returns what to add to the identities of its rows; the
 * second takes that, and the arrival that follows theirs, which it moves on if it uses it. */
uint64_t whole_before_batch(dw_ingest *ingest);
void whole_after_batch(dw_ingest *ingest, uint64_t salt, uint64_t *arrival);

#endif
