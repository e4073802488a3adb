/* A ZIP archive, written as a stream: each file's sizes and checksum follow its bytes. The records
 * are those of PKWARE's APPNOTE.TXT, without ZIP64. Failures go to the error of zip_open. */
#ifndef QUERY_OUTPUT_ZIP_H
#define QUERY_OUTPUT_ZIP_H

#include <zlib.h>

#include "query/output/format.h"

struct zip {
    const struct format *format;
    z_stream zlib;
    struct buf out;       /* not sent yet */
    struct buf directory; /* the central directory, so far */
    uint64_t sent;
    size_t files;

    const char *name; /* of the file that is being written */
    uint64_t start;   /* of its header, in the archive */
    uLong crc;
};

void zip_open(struct zip *zip, const struct format *format, dw_error *err);

/* One file: its name, which must outlive zip_end, its bytes in any number of pieces, and its end.
 */
void zip_begin(struct zip *zip, const char *name);
void zip_add(struct zip *zip, struct bytes bytes);
void zip_end(struct zip *zip);

/* Writes the central directory, unless something has failed: no reader takes an archive without. */
void zip_close(struct zip *zip);

#endif
