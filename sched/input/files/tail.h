/* Reads one growing file, plain or gzip, in whole lines. */
#ifndef SCHED_INPUT_FILES_TAIL_H
#define SCHED_INPUT_FILES_TAIL_H

#include "input/input.h"

#include <zlib.h>

/* Room for the longest line with its CRLF. */
enum { TAIL_BUFFER_BYTES = DW_LINE_BYTES_MAX + 2 };

/* How far a file has been fed. All zero at its start. */
struct tail_position {
    uint64_t offset;      /* in its text */
    uint64_t lines;       /* line ends before `offset` */
    uint64_t extent;      /* in the file, which differs for gzip; its size only once all is fed */
    uint64_t fingerprint; /* of the first and the last bytes before `extent` */
    bool skipping;        /* inside a line that was too long */
};

struct tail {
    struct tail_position position;
    int fd; /* -1 while closed */
    gzFile gzip;
    char *unpacked; /* text that was taken from `gzip` and lies after `position` */
    size_t unpacked_size;
};

/* What becomes of a last line that has no line end. */
enum last_line { LAST_LINE_WAITS, LAST_LINE_IF_WHOLE, LAST_LINE_COUNTS };

enum tail_result {
    TAIL_MORE,
    TAIL_END,
    TAIL_HALF_LINE,  /* at the end, but for a line that waits */
    TAIL_REPLACED,   /* the file no longer has what was read from it; nothing was fed */
    TAIL_UNREADABLE, /* `why` says why */
    TAIL_FAILED      /* the feed did */
};

struct tail_request {
    struct feed *feed;
    const char *input;
    const char *path;
    enum last_line last_line;
    char *buffer; /* of TAIL_BUFFER_BYTES */
    /* Asked after each read until a line has been fed. True makes the result TAIL_REPLACED. */
    bool (*was_emptied)(void *context);
    void *context;
    dw_error why;
};

/* Feeds the next lines of an open file, and moves `position` past them. */
enum tail_result tail_read(struct tail *tail, struct tail_request *request);

/* Whether another file has what was read from this one, as it is or packed with gzip. If so,
 * `position` is where to go on in it. */
bool tail_is_in(const struct tail *tail, int fd, struct tail_position *position);

/* Keeps `position`. */
void tail_close(struct tail *tail);

#endif
