#include "catalog/seen.h"

#include "catalog/sides.h"

#include <stdio.h>
#include <strings.h>

#include "catalog/names.h"

/* Columns stop short of the limit, so that they cannot crowd out the databases. */
enum { SEEN_MAX = 1000, SEEN_COLUMNS_MAX = 900 };

bool seen_add(const struct txn *txn, const struct relation *source, enum seen_kind kind,
              struct bytes name)
{
    struct kv_part *seen = kv_side(txn->kv, SIDE_SEEN, source->name);
    if (!name.size || name.size > COLUMN_NAME_BYTES_MAX ||
        kv_count(seen) >= (kind == SEEN_COLUMN ? SEEN_COLUMNS_MAX : SEEN_MAX))
        return false;
    uint8_t bytes[1 + COLUMN_NAME_BYTES_MAX] = {(uint8_t)kind};
    memcpy(bytes + 1, name.data, name.size);
    struct bytes key = bytes_of(bytes, 1 + name.size), value;
    if (kv_get(seen, key, &value))
        return false;
    kv_put(seen, key, bytes_text(""));
    return !failed(txn->err);
}

static bool spells(struct bytes name, const char *other)
{
    return strlen(other) == name.size &&
           strncasecmp(other, (const char *)name.data, name.size) == 0;
}

static bool declares(const struct relation *source, struct bytes name)
{
    for (size_t i = 0; i < source->column_count; i++) {
        const char *spelling;
        for (size_t j = 0; (spelling = column_spelling(&source->columns[i], j)); j++)
            if (spells(name, spelling))
                return true;
    }
    return false;
}

size_t seen_list(const struct txn *txn, const struct relation *source, enum seen_kind kind,
                 struct buf *out)
{
    struct kv_cursor *cursor = kv_cursor(kv_side(txn->kv, SIDE_SEEN, source->name));
    struct kv_entry entry;
    uint8_t prefix = (uint8_t)kind;
    size_t count = 0;
    for (bool found = kv_seek(cursor, bytes_of(&prefix, 1), &entry);
         found && entry.key.data[0] == prefix; found = kv_next(cursor, &entry)) {
        struct bytes name = bytes_of(entry.key.data + 1, entry.key.size - 1);
        if (kind != SEEN_COLUMN || !declares(source, name))
            buf_printf(out, "%s%.*s", count++ ? ", " : "", BYTES_ARGS(name));
    }
    kv_cursor_close(cursor);
    return count;
}

bool seen_elsewhere(const struct txn *txn, const struct relation *source,
                    const struct upstream_table *table, struct buf *other)
{
    struct kv_cursor *cursor = kv_cursor(kv_side(txn->kv, SIDE_SEEN, source->name));
    bool found = false;
    for (struct kv_entry entry; !found && kv_next(cursor, &entry);) {
        char name[COLUMN_NAME_BYTES_MAX + 1];
        snprintf(name, sizeof name, "%.*s", (int)entry.key.size - 1, entry.key.data + 1);
        struct upstream_table twin = *table;
        const char **part = *entry.key.data == SEEN_DATABASE ? &twin.database : &twin.schema;
        if (*entry.key.data == SEEN_COLUMN || !**part || strcmp(*part, name) == 0)
            continue;
        *part = name;
        found = relation_is_fed(source, &twin);
        if (found)
            buf_printf(other, "%s", name);
    }
    kv_cursor_close(cursor);
    return found;
}
