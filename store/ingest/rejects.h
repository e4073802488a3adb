/* An ingest's rejects until they are committed: where and why for the store, the lines themselves
 * for the user's file, and a warning for the first few. */
#ifndef INGEST_REJECTS_H
#define INGEST_REJECTS_H

#include "catalog/drift.h"
#include "catalog/ledger.h"

struct rejects {
    dw_store *store;
    const struct txn *writing; /* the ingest's transaction, which may not have begun */
    const char *path;
    int file; /* -1 if there is none */
    bool unsynced;
    struct buf lines;
    const void *last_text; /* of the chunk at hand: one line can hold several events */
    struct bytes header;   /* of the file at hand, until its first rejected line is written */
    struct buf pending;    /* the members of each struct reject, counted or as a varint */
    size_t pending_count;
    uint64_t since_commit;
    struct buf faults; /* each a counted source, a byte of enum drift_fault and a counted column */
};

void rejects_open(struct rejects *rejects, dw_store *store, const struct txn *writing,
                  const char *path, dw_error *err);
void rejects_close(struct rejects *rejects);

/* Whether `path` is the file that rejected lines go to. */
bool rejects_go_to(const struct rejects *rejects, const char *path);

void rejects_add(struct rejects *rejects, struct reject reject, struct bytes text);

/* Lists a value that was set to NULL in an event that is stored. */
void rejects_add_unfit(struct rejects *rejects, struct reject reject);

/* Notes what a reject means for a relation, if that is a source. `column` may be empty. */
void rejects_blame(struct rejects *rejects, const struct relation *relation, enum drift_fault fault,
                   struct bytes column);

/* Syncs the file and, unless `txn` is NULL, stores the pending rejects. The file comes first: after
 * a kill a line may be there twice, but is never missing. */
void rejects_flush(struct rejects *rejects, const struct txn *txn, uint64_t run);

#endif
