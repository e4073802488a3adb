#include "catalog/sides.h"

#define SIDE_DEFINE(constant, name, owners, key) const char constant[] = name;
SIDE_PARTS(SIDE_DEFINE)

#define SIDE_ENTRY(constant, name, owners, key) {constant, owners, key},
const struct side sides[] = {SIDE_PARTS(SIDE_ENTRY){0}};

bool side_belongs_to(const struct side *side, const struct relation *owner)
{
    return owner ? (side->owners >> owner->kind) & 1 : side->owners == OF_STORE;
}

const struct side *side_find(const char *name, const struct relation *owner)
{
    SIDE_EACH (side) {
        if (strcmp(side->name, name) == 0 && side_belongs_to(side, owner))
            return side;
    }
    return NULL;
}

void sides_erase_key(struct kv_txn *kv, const struct relation *owner, struct bytes key)
{
    SIDE_EACH (side) {
        if (side->key == BY_OTHER || !side_belongs_to(side, owner))
            continue;
        /* No row key is a prefix of another. */
        struct kv_cursor *cursor = kv_cursor(kv_side(kv, side->name, owner->name));
        for (struct kv_entry entry; kv_seek(cursor, key, &entry) && bytes_start(entry.key, key);)
            kv_cursor_delete(cursor);
        kv_cursor_close(cursor);
    }
}
