/* Entries that are read back in the order in which they were added. What does not fit in memory
 * goes to an unnamed file, which no crash can leave behind. */
#ifndef SYNC_SPOOL_H
#define SYNC_SPOOL_H

#include "base/buf.h"

struct spool {
    const char *folder;
    int file; /* -1 until it is needed */
    uint64_t file_bytes;
    struct buf tail; /* what comes after the file */
    uint64_t count;
};

/* Reads from the start. The spool must not be added to meanwhile. */
struct spool_reader {
    const struct spool *spool;
    uint64_t offset; /* of the next entry */
    uint64_t window_offset;
    struct buf window;
};

/* `folder` is kept, and is where the file is made. */
struct spool spool_new(const char *folder, dw_error *err);
void spool_free(struct spool *spool);
void spool_add(struct spool *spool, struct bytes entry);

/* Keeps only the first `count` entries. */
void spool_cut(struct spool *spool, uint64_t count);

struct spool_reader spool_read(const struct spool *spool);
void spool_reader_free(struct spool_reader *reader);

/* The entry is borrowed until the next call. False at the end, and on a failure. */
bool spool_next(struct spool_reader *reader, struct bytes *entry);

#endif
