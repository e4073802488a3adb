/* What the encoder makes of an event, as bytes that pass from thread to thread. Relations are named
 * by their index in the schema that the event was encoded for. */
#ifndef INGEST_CHANGES_H
#define INGEST_CHANGES_H

#include "event/event.h"

/* What the event does to one key of one source or live table. */
struct change {
    size_t relation;
    enum op op;
    struct bytes key, row;
};

static inline void change_add(struct buf *out, const struct change *change)
{
    buf_varint(out, change->relation);
    buf_byte(out, (uint8_t)change->op);
    buf_counted(out, change->key);
    buf_counted(out, change->row);
}

static inline bool change_take(struct unpack *in, struct change *change)
{
    if (!in->left)
        return false;
    change->relation = take_varint(in);
    change->op = (enum op)take_fixed(in, 1);
    change->key = take_counted(in);
    change->row = take_counted(in);
    return true;
}

/* What else there is to say of the event. Most have no notes. */
enum note_kind {
    NOTE_SEEN,     /* `name` was met for the first time; `detail` is a byte, its enum seen_kind */
    NOTE_MISSING,  /* the insert lacks declared columns; `detail` has their slots, as varints */
    NOTE_UNFIT,    /* the column `name` was set to NULL; `detail` says why */
    NOTE_REJECTED, /* the source would have taken it; `name` is the column at fault, or empty */
    NOTE_KEY,      /* `name` is the key of a row that is rejected, or has an unfit value */
    NOTE_RESTORED, /* see restored_header */
    NOTE_OLD_KEY   /* `name` is the key that an update left, or that a delete may have left */
};

struct note {
    size_t relation;
    enum note_kind kind;
    struct bytes name, detail;
};

static inline void note_add(struct buf *out, const struct note *note)
{
    change_add(out,
               &(struct change){note->relation, (enum op)note->kind, note->name, note->detail});
}

static inline bool note_take(struct unpack *in, struct note *note)
{
    struct change change;
    if (!change_take(in, &change))
        return false;
    *note = (struct note){change.relation, (enum note_kind)change.op, change.key, change.row};
    return true;
}

/* The first note of that kind about the relation. */
static inline bool note_find(struct bytes notes, enum note_kind kind, size_t relation,
                             struct note *note)
{
    for (struct unpack in = unpack_of(notes); note_take(&in, note);)
        if (note->kind == kind && note->relation == relation)
            return true;
    return false;
}

#endif
