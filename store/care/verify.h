/* What the files of `verify` share. A check that finds a fault fails the transaction with
 * kv_damaged; the caller then reports it with its key, and goes on. */
#ifndef CARE_VERIFY_H
#define CARE_VERIFY_H

#include "care/parts.h"
#include "table/kind.h"

struct verify {
    struct txn txn;
    struct meter meter;
    uint64_t parts, faults, refolded;
    struct globals globals;
    struct buf text;

    /* The relation that is being checked. */
    const struct relation *relation;
    struct state state;
    struct table table; /* if it is one */
    struct cell *cells; /* room for two of its rows */
    struct key_room room;
    struct buf versions;

    /* The part that is being walked, and its day if it is a partition. */
    struct kv_part *part;
    dw_day dt;
};

/* If the transaction has failed on damage, reports that and clears it. `key` is a row key, or
 * empty. Returns whether to go on. */
bool verify_settle(struct verify *verify, struct bytes key);

/* Fails on the part that is being walked, unless `sound`; returns `sound`. */
bool verify_that(struct verify *verify, bool sound, const char *fault);

/* Decodes a row and its key into `cells`. */
bool verify_row(struct verify *verify, struct bytes key, struct bytes row);

/* Each checks one entry of a part, whose key starts with the row key `key`. */
typedef void entry_check(struct verify *verify, struct bytes key, const struct kv_entry *entry);

entry_check verify_event, verify_moved, verify_mark, verify_live_row, verify_gone;

/* Folds the table's days again, but for the sealed and the stale ones, and compares. */
void verify_refold(struct verify *verify);

/* The same for a SQL table, whose statement is run again. */
void verify_rerun(struct verify *verify);

#endif
