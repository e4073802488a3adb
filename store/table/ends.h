/* The end days of a zipper key's closed versions: each names a partition that holds one of them.
 *
 * 1. The newest, up to ENDS_MAX, are the key's *head*. That is in its current row or, if it has
 *    none, in `#deleted/<table>`. It is empty only if the key has no closed version.
 * 2. A full head becomes a *block* of `#ends/<table>`, under the end day that follows it and the
 *    row key. The day comes first so that a load appends: under the row key, each block would
 *    dirty a page of its own, and a day would cost more as the history grew.
 * 3. So the first day of a head or a block names the block before it. Block number n also names
 *    number n & (n - 1), which lets a search skip most of a long history. */
#ifndef TABLE_ENDS_H
#define TABLE_ENDS_H

#include "base/buf.h"

enum { ENDS_MAX = 8 };

struct ends {
    uint32_t count;
    dw_day days[ENDS_MAX]; /* oldest first */
};

/* Writes the days as varints, without their count, and returns the end. */
uint8_t *put_ends(uint8_t *out, const struct ends *ends);

struct kv_part;

/* `blocks` is `#ends/<table>` in all of these. */

/* Adds a day, later than all others, to the head. */
void ends_push(struct kv_part *blocks, struct bytes key, struct ends *head, dw_day end);

/* Removes the newest day and returns it, if it is `from` or later; otherwise DW_DAY_NONE. */
dw_day ends_pop(struct kv_part *blocks, struct bytes key, struct ends *head, dw_day from);

/* The first day from `from` on, or DW_DAY_NONE. */
dw_day ends_find(struct kv_part *blocks, struct bytes key, const struct ends *head, dw_day from);

/* Replaces a head or a block, which is not empty, with the block before it. False if none is. */
bool ends_older(struct kv_part *blocks, struct bytes key, struct ends *ends);

/* Whether a search from the head comes to the block that is stored under `next`. */
bool ends_reach(struct kv_part *blocks, struct bytes key, const struct ends *head, dw_day next);

/* The head of a key without a current row, in `#deleted/<table>`. An empty one is not stored. */
struct ends ends_get_deleted(struct kv_part *deleted, struct bytes key);
void ends_put_deleted(struct kv_part *deleted, struct bytes key, const struct ends *head);

#endif
