#include "catalog/forgotten.h"

#include "catalog/sides.h"

#include "base/hash.h"

enum { HASH_BYTES = 8 };

static struct bytes hash_of(struct bytes key, uint8_t room[HASH_BYTES])
{
    put_fixed(room, hash_bytes(key, 0), HASH_BYTES);
    return bytes_of(room, HASH_BYTES);
}

void forgotten_add(const struct txn *txn, const struct relation *relation, struct bytes key)
{
    uint8_t room[HASH_BYTES];
    kv_put(kv_side(txn->kv, SIDE_FORGOTTEN, relation->name), hash_of(key, room), (struct bytes){0});
}

struct kv_part *forgotten_keys(const struct txn *txn, const struct relation *relation)
{
    struct kv_part *keys = kv_side(txn->kv, SIDE_FORGOTTEN, relation->name);
    return kv_count(keys) ? keys : NULL;
}

bool forgotten_has(struct kv_part *keys, struct bytes key)
{
    uint8_t room[HASH_BYTES];
    struct bytes value;
    return keys && kv_get(keys, hash_of(key, room), &value);
}
