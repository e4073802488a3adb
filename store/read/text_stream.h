/* The bytes of a file or pipe as UTF-8 text: read, then inflated, then converted. */
#ifndef READ_TEXT_STREAM_H
#define READ_TEXT_STREAM_H

#include <iconv.h>
#include <stdatomic.h>
#include <zlib.h>

#include "base/buf.h"

enum { STREAM_STEP_BYTES = 1 << 20 };

struct text_stream {
    int fd;
    bool regular;
    uint64_t size; /* of a regular file */
    atomic_uint_least64_t offset;
    uint64_t dropped; /* from the system's cache */
    atomic_bool cancelled;
    bool ended; /* all text has been given */

    bool file_ended;
    bool started; /* it is known whether the file is gzip */
    bool checked; /* and that what it holds can be text */

    bool gzip;
    bool in_member;
    z_stream zlib;
    struct buf packed; /* what zlib is reading */

    char *encoding; /* NULL for UTF-8 */
    iconv_t converter;
    struct buf foreign; /* what is not converted yet */
};

/* `stream` is zeroed, and must be closed even after a failure. `path` is "-" for standard input. */
bool text_stream_open(struct text_stream *stream, const char *path, const char *encoding,
                      dw_error *err);
void text_stream_close(struct text_stream *stream);

/* Appends about STREAM_STEP_BYTES at most, perhaps nothing, and reads the file at most once. False
 * after the end, once cancelled, or with `out->err` failed; the message does not name the file. */
bool text_stream_step(struct text_stream *stream, struct buf *out);

/* Whether a step would not wait. */
bool text_stream_ready(const struct text_stream *stream);

#endif
