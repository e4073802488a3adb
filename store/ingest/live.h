/* Upserts into a live table. One key's row is held in memory while its events come. */
#ifndef INGEST_LIVE_H
#define INGEST_LIVE_H

#include "base/calendar.h"
#include "catalog/state.h"
#include "event/watermark.h"

struct live_writer {
    const struct txn *txn;
    const struct relation *table;
    struct state state;
    struct kv_part *rows, *gone;
    struct calendar calendar;
    struct watermark truncated;
    struct cell *cells; /* two rows' worth */

    struct key key; /* empty if none is held */
    struct watermark watermark;
    struct buf row; /* empty if the key is deleted */
    bool changed;
    struct buf scratch;
};

void live_writer_open(struct live_writer *writer, const struct txn *txn,
                      const struct relation *table);
void live_writer_close(struct live_writer *writer);

/* The key's row, or empty bytes, until the next call. */
struct bytes live_peek(struct live_writer *writer, struct bytes key);

/* Takes an insert, an update, a delete or a truncate. False for a replay or an older event. */
bool live_add(struct live_writer *writer, const struct record *event);

#endif
