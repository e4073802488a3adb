/* Files and pipes, cut into chunks of whole records: gzip, encodings, byte-order marks, headers. */
#ifndef READ_INPUT_H
#define READ_INPUT_H

#include "base/arena.h"
#include "catalog/schema.h"

/* What a file's first lines said about the rest: its kind, separator and columns. */
struct dialect;

/* The header as it was written, in UTF-8 and without its line end; empty if there is none, or if
 * `dialect` is NULL. */
struct bytes dialect_header(const struct dialect *dialect);

struct chunk {
    struct buf text;                  /* UTF-8; JSON_PADDING_BYTES more can be read after it */
    const struct dialect *dialect;    /* NULL for events; lives as long as its input */
    const struct dump_insert *insert; /* of a dump's rows, else NULL; lives as long, too */
    uint64_t first_line;              /* counted from 1 */
    bool message;                     /* all of it is one record, as from Kafka; it may be empty */
};

/* Appends a `const char *` for each file that the paths name: a folder stands for its files, in
 * name order, without those that start with '.' or '_'. DW_USAGE for a path that does not exist. */
bool input_list(const char *const *paths, size_t count, struct arena *arena, struct buf *files,
                dw_error *err);

struct input;

/* `path` is "-" for standard input. `source`, which is kept, has the columns that plain rows are
 * matched with; it is NULL for events, and where any header will do. Only its `name`, `kind`, key
 * and its columns' `name`, `from` (which may be NULL) and masks are used. Reads nothing yet.
 * A failure of this call or of input_next names the file. */
struct input *input_open(const char *path, const dw_reading *reading, const struct relation *source,
                         dw_error *err);

/* As input_open, for CSV with no header and any number of fields a record: each event's `data` is
 * an array of strings and nulls. The separator is the comma, unless the first record has none and
 * has a tab or a semicolon. Of `reading`, which may be NULL, only the encoding is used. */
struct input *input_open_fields(const char *path, const dw_reading *reading, dw_error *err);

void input_close(struct input *input);

/* Replaces the chunk with the next megabyte or so; from a pipe, with the whole records that have
 * arrived, waiting only for the first. Of a line over the limit only its first DW_LINE_BYTES_MAX +
 * 1 bytes are kept. False at the end, or with `err` failed. One thread at a time. */
bool input_next(struct input *input, struct chunk *chunk, dw_error *err);

/* The dump that the input reads, or NULL if it is of another kind. */
const struct dump *input_dump(const struct input *input);

/* These three may be called from any thread. */
void input_cancel(struct input *input);           /* a waiting input_next returns false soon */
uint64_t input_size(const struct input *input);   /* in bytes; 0 unless it is a regular file */
uint64_t input_offset(const struct input *input); /* how many of them were read */

#endif
