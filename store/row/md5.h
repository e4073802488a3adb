/* MD5 of the short texts that masks mostly hash: one at a time, or several side by side. */
#ifndef ROW_MD5_H
#define ROW_MD5_H

#include "base/buf.h"

enum {
    MD5_BYTES = 16,
    MD5_SHORT_BYTES = 55, /* so much fits one block, with its padding */
    MD5_LANES = 16
};

void md5_of(struct bytes text, uint8_t digest[MD5_BYTES]);

/* Short texts that wait to be hashed together. Each has a place for its digest in one buffer. The
 * queue starts as all zero. */
struct md5_queue {
    size_t count;
    size_t places[MD5_LANES];
    uint8_t blocks[MD5_LANES][64];
};

/* Copies the text. Its digest is written at that offset of `out`, by the next flush at the latest.
 */
void md5_queue_add(struct md5_queue *queue, struct bytes text, struct buf *out, size_t place);
void md5_queue_flush(struct md5_queue *queue, struct buf *out);

#endif
