/* Decodes the messages of `pgoutput`, PostgreSQL's own plug-in for logical replication, in version
 * 1 of its protocol: whole transactions in the order of their commits. It touches no network. */
#ifndef POSTGRESQL_PGOUTPUT_H
#define POSTGRESQL_PGOUTPUT_H

#include "input/upstream/bytes.h"
#include "input/upstream/driver.h"

/* Starts zeroed, but for the first two members. A stored table has a `detail` if it is partitioned:
 * its own oid and its partitions', each between spaces. */
struct pgoutput {
    struct sink *sink;
    const char *database;

    void *relations;               /* a tree of tsearch */
    const struct table *described; /* by the last message, if that was a description */
    bool in_transaction;
    uint64_t transactions; /* that have begun */
    log_mark delivered;    /* where the last one ended */
    bool unreadable;       /* the last failure was the message's fault */
};

/* Delivers a message to the sink. Its bytes may be overwritten. */
bool pgoutput_read(struct pgoutput *self, uint8_t *message, size_t size, dw_error *err);

/* If the message begins a transaction, where that one's commit record starts; else 0. */
log_mark pgoutput_commit_ahead(struct span message);

void pgoutput_free(struct pgoutput *self);

/* A big-endian number of at most 8 bytes. */
static inline uint64_t take_network(struct cursor *in, size_t size)
{
    return big_endian(take(in, size));
}

#endif
