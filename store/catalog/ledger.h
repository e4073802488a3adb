/* The ledger of runs, and the newest rejects. */
#ifndef CATALOG_LEDGER_H
#define CATALOG_LEDGER_H

#include "catalog/store.h"

enum { REJECTS_KEPT = 10000 };

/* The order is part of the disk format. */
enum tally {
    TALLY_STORED,
    TALLY_DUPLICATE,
    TALLY_IGNORED,
    TALLY_UNROUTED,
    TALLY_REJECTED,
    TALLY_OPENED,   /* versions opened, or snapshot rows added */
    TALLY_CLOSED,   /* versions closed, or snapshot rows deleted */
    TALLY_UPDATED,  /* rows changed in place */
    TALLY_MOVED,    /* snapshot rows that changed partition */
    TALLY_MISSED,   /* lookups */
    TALLY_RESTATED, /* keys */
    TALLY_COUNT
};

enum outcome {
    RUN_UNFINISHED, /* under way, or killed */
    RUN_DONE,
    RUN_FAILED,
    RUN_RETRACTED
};

struct run {
    uint64_t number; /* 0 until it is first put */
    char command[16];
    dw_instant started;
    int64_t micros;
    enum outcome outcome;
    dw_day day;
    dw_day restated_from;
    uint64_t tallies[TALLY_COUNT];
    char detail[512]; /* what it was given, or why it failed */
};

/* Starts a run in memory. */
struct run run_start(const dw_store *store, const char *command, dw_day day);

/* Writes the run with its time so far, numbering it at first. */
void run_put(const struct txn *txn, struct run *run);

bool run_get(const struct txn *txn, uint64_t number, struct run *run);

/* Records in a transaction of its own, as far as the store allows, that the run failed; a failed
 * "load" also counts in the globals. `run` is as it was last committed, or has the number 0. */
void run_failed(dw_store *store, struct run *run, const dw_error *failure);

struct reject {
    struct bytes origin;
    uint64_t line;
    struct bytes reason;        /* a value in it is quoted, after its column's name and a colon */
    struct bytes relation, key; /* whose value that is; empty if the row has no key */
};

/* Appends the reason; without its value, if the key is forgotten. */
void reject_write_reason(const struct txn *txn, const struct reject *reject, struct buf *out);

/* Adds a reject with that reason, and drops the oldest beyond REJECTS_KEPT. */
void reject_put(const struct txn *txn, uint64_t run, const struct reject *reject);

/* Takes the values out of the stored reasons of a key, and of those whose key was not noted. */
void rejects_forget(const struct txn *txn, const struct relation *source, struct bytes key);

#endif
