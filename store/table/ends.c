/* table/ends.h has the definitions and the invariants. The values that are stored:
 *
 *   #ends      the block's number, from 1; the day under which the block that it skips to is
 *              stored, or 0; its end days
 *   #deleted   the end days of the head */
#include "table/ends.h"

#include "base/day.h"
#include "kv/kv.h"

struct block {
    uint32_t number;
    dw_day skip;
    struct ends ends;
};

uint8_t *put_ends(uint8_t *out, const struct ends *ends)
{
    for (uint32_t i = 0; i < ends->count; i++)
        out = put_varint(out, (uint64_t)ends->days[i]);
    return out;
}

static bool take_days(struct unpack *in, struct ends *ends)
{
    for (ends->count = 0; in->left && ends->count < ENDS_MAX && !in->bad;)
        ends->days[ends->count++] = (dw_day)take_varint(in);
    return ends->count && !in->left && !in->bad;
}

/* ---- Blocks ---- */

static struct bytes block_key(dw_day next, struct bytes key, uint8_t room[KV_KEY_BYTES_MAX])
{
    put_fixed(room, (uint64_t)next, DAY_BYTES);
    put_bytes(room + DAY_BYTES, key);
    return bytes_of(room, DAY_BYTES + key.size);
}

/* Both of a block's links lead to earlier days, so every walk ends. */
static bool block_get(struct kv_part *blocks, struct bytes key, dw_day next, struct block *block)
{
    uint8_t room[KV_KEY_BYTES_MAX];
    struct bytes value;
    if (!kv_get(blocks, block_key(next, key, room), &value))
        return false;
    struct unpack in = unpack_of(value);
    block->number = (uint32_t)take_varint(&in);
    block->skip = (dw_day)take_varint(&in);
    if (take_days(&in, &block->ends) && block->ends.days[0] < next && block->skip < next)
        return true;
    kv_damaged(blocks, "an entry is no block of end days");
    return false;
}

static void block_add(struct kv_part *blocks, struct bytes key, dw_day next,
                      const struct ends *ends)
{
    struct block older;
    dw_day skip = ends->days[0];
    bool found = block_get(blocks, key, skip, &older);
    uint32_t number = found ? older.number + 1 : 1;
    while (found && older.number > (number & (number - 1))) {
        skip = older.skip;
        found = block_get(blocks, key, skip, &older);
    }
    uint8_t room[KV_KEY_BYTES_MAX];
    uint8_t value[(2 + ENDS_MAX) * VARINT_BYTES_MAX];
    uint8_t *end = put_varint(put_varint(value, number), found ? (uint64_t)skip : DW_DAY_NONE);
    end = put_ends(end, ends);
    kv_put(blocks, block_key(next, key, room), bytes_of(value, (size_t)(end - value)));
}

/* Goes back to the newest block that starts by `day`, or else to the oldest, and returns the end
 * day that follows what it found. A head is followed by DW_DAY_NONE. */
static dw_day go_back(struct kv_part *blocks, struct bytes key, dw_day day, struct block *block)
{
    dw_day next = DW_DAY_NONE;
    while (block->ends.count && block->ends.days[0] > day) {
        dw_day link = block->skip > day ? block->skip : block->ends.days[0];
        if (!block_get(blocks, key, link, block))
            break;
        next = link;
    }
    return next;
}

/* ---- A key's days ---- */

void ends_push(struct kv_part *blocks, struct bytes key, struct ends *head, dw_day end)
{
    if (head->count == ENDS_MAX) {
        block_add(blocks, key, end, head);
        head->count = 0;
    }
    head->days[head->count++] = end;
}

dw_day ends_pop(struct kv_part *blocks, struct bytes key, struct ends *head, dw_day from)
{
    if (head->count == 0 || head->days[head->count - 1] < from)
        return DW_DAY_NONE;
    uint8_t room[KV_KEY_BYTES_MAX];
    dw_day end = head->days[head->count - 1];
    if (head->count == 1 && ends_older(blocks, key, head))
        kv_delete(blocks, block_key(end, key, room));
    else
        head->count--;
    return end;
}

dw_day ends_find(struct kv_part *blocks, struct bytes key, const struct ends *head, dw_day from)
{
    struct block block = {.ends = *head};
    dw_day next = go_back(blocks, key, from, &block);
    for (uint32_t i = 0; i < block.ends.count; i++)
        if (block.ends.days[i] >= from)
            return block.ends.days[i];
    return next;
}

bool ends_older(struct kv_part *blocks, struct bytes key, struct ends *ends)
{
    struct block block;
    if (!block_get(blocks, key, ends->days[0], &block))
        return false;
    *ends = block.ends;
    return true;
}

bool ends_reach(struct kv_part *blocks, struct bytes key, const struct ends *head, dw_day next)
{
    struct block block = {.ends = *head};
    return go_back(blocks, key, next - 1, &block) == next;
}

/* ---- Deleted keys ---- */

struct ends ends_get_deleted(struct kv_part *deleted, struct bytes key)
{
    struct ends head = {0};
    struct bytes value;
    if (kv_get(deleted, key, &value)) {
        struct unpack in = unpack_of(value);
        if (!take_days(&in, &head))
            kv_damaged(deleted, "an entry is no list of end days");
    }
    return head;
}

void ends_put_deleted(struct kv_part *deleted, struct bytes key, const struct ends *head)
{
    uint8_t value[ENDS_MAX * VARINT_BYTES_MAX];
    if (head->count)
        kv_put(deleted, key, bytes_of(value, (size_t)(put_ends(value, head) - value)));
}
