/* Turns the events of a binary log into calls of a sink. It touches no network.
 *
 *   group  the events from a GTID to the end of its transaction; DDL is a group of one statement
 *
 * 1. `position` moves only between groups, and only once the sink has taken the group's end.
 * 2. Rows are decoded only by a TABLE_MAP of their own group.
 * 3. An event that is not known, or is malformed, is never passed over: it sets `gap`. */
#ifndef MYSQL_BINLOG_H
#define MYSQL_BINLOG_H

#include "input/mysql/position.h"
#include "input/mysql/rows.h"

struct group {
    uint64_t number; /* counts up from 1 */
    bool open;
    bool many; /* it has many statements, and ends with a COMMIT of some kind */
    bool has_gtid;
    struct gtid_range gtid;
    dw_instant time; /* of its commit, if its GTID event tells that; else 0 */
};

/* Starts zeroed but for the first two members, `position`, and what applies of the next two. */
struct binlog {
    struct sink *sink;
    struct dialect *dialect;
    struct position position;

    /* What ends at or before this mark was delivered by an earlier stream. */
    log_mark skip_to;

    /* The stream was asked for by GTIDs, and transactions that `position` has may lie anywhere
     * before this mark. Until then, its file and offset are no place to resume at. */
    log_mark by_gtids_to;

    uint64_t offset;    /* in position.file, after the last event */
    log_mark delivered; /* the end of the last group */
    dw_instant began;   /* when the first file was created */
    bool checksums;     /* the events of this file end with one */
    bool gap;
    struct group group;
    struct mapped_table *tables;
    size_t table_count;
    struct row_room row;
    struct buffer inflated, text, unpacked;
    void *zstd;
};

/* Takes one event as the server sends it. */
bool binlog_take(struct binlog *log, struct span event, dw_error *err);

/* Whether the event starts a group that begins at or after the mark. */
bool binlog_is_beyond(const struct binlog *log, struct span event, log_mark mark);
bool binlog_is_heartbeat(struct span event);

/* Leaves it zeroed. */
void binlog_free(struct binlog *log);

#endif
