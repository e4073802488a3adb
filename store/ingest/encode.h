/* The part of ingest that needs no store and no order, and so runs on every core: from an item to
 * the masked and encoded rows that its targets take. */
#ifndef INGEST_ENCODE_H
#define INGEST_ENCODE_H

#include "event/record.h"
#include "ingest/convert.h"
#include "read/reader.h"

enum verdict { VERDICT_TAKEN, VERDICT_IGNORED, VERDICT_UNROUTED, VERDICT_REJECTED };

/* A stretch of a buffer. */
struct extent {
    size_t offset, size;
};

struct encoded {
    enum verdict verdict;
    bool is_route;
    bool inherits;        /* see inherit.h */
    bool bad_key;         /* it is rejected for a column of a key */
    struct event event;   /* without what it borrowed; OP_IGNORED if the line was no event */
    uint64_t table;       /* identity_of_table */
    uint64_t identity;    /* 0 unless it is taken */
    uint32_t owner;       /* for logs_identify */
    struct images images; /* if the event may flip */
    struct bytes text;
    uint64_t line;
    struct extent bytes; /* its changes, or the reason for a reject */
    struct extent notes;
};

/* What a chunk's items became: see changes.h. */
struct encodings {
    struct buf items; /* of struct encoded */
    struct buf bytes;
    struct buf notes;
};

void encodings_init(struct encodings *encodings, dw_error *err);
void encodings_clear(struct encodings *encodings);
void encodings_free(struct encodings *encodings);

/* What all encoders of one ingest share. */
struct encoder_setup {
    const char *only; /* the name of the one source that is fed, or NULL */
    uint64_t seed;
    struct masker masker;
    dw_reading reading;
};

struct encoder {
    const struct encoder_setup *setup;
    struct reader *reader;
    struct mappings mappings;
    struct masker masker;
    struct arena arena;
    struct converter converter;
    dw_error err;
};

/* NULL if memory runs out. `setup` is kept. */
struct encoder *encoder_new(const struct encoder_setup *setup, dw_error *err);
void encoder_free(struct encoder *encoder);

/* The schema, which is retained, that the next items are encoded for. */
void encoder_use(struct encoder *encoder, const struct schema *schema);

/* Appends the item, and returns it; NULL with `encoder->err` failed if memory runs out. */
struct encoded *encode_item(struct encoder *encoder, const struct item *item,
                            struct encodings *out);

/* Replaces `out` with all of a chunk. False at a barrier, and at a fault: the sequence must then
 * take the chunk item by item, and meets either in its place. */
bool encode_chunk(struct encoder *encoder, const struct schema *schema, const struct chunk *chunk,
                  struct encodings *out);

/* restore.c: encodes an exported event; and, from the notes of one that was taken, gives its record
 * without key and row, and its day. */
enum verdict restore_encode(struct encoder *encoder, const struct event *event,
                            struct encodings *out, dw_error *why);
dw_day restored_header(struct bytes notes, struct record *header);

/* Whether what comes after it must wait until it is stored: a route, or a truncate. */
static inline bool encoded_is_barrier(const struct encoded *item)
{
    return item->verdict == VERDICT_TAKEN && (item->is_route || item->event.op == OP_TRUNCATE);
}

#endif
