/* Turns the text of a chunk into events. One reader for each thread. */
#ifndef READ_READER_H
#define READ_READER_H

#include "event/event.h"
#include "read/input.h"

/* One event, or one thing to reject. It is borrowed until the next call. */
struct item {
    struct bytes text;   /* the line or record that it came from, without its line end */
    uint64_t line;       /* how many lines of the chunk come before that one */
    const char *problem; /* why it is rejected, quoting no data; or NULL */
    struct event event;
};

struct reader;

struct reader *reader_new(dw_error *err);
void reader_free(struct reader *reader);

/* Starts on a chunk, which is kept. */
void reader_start(struct reader *reader, const struct chunk *chunk);

/* Blank lines and empty rows give no item; a Canal line gives several. False at the end, or with
 * `err` failed: DW_STORE without memory; DW_DATA where the file as a whole cannot be trusted, and
 * `item->line` then says where. */
bool reader_next(struct reader *reader, struct item *item, dw_error *err);

#endif
