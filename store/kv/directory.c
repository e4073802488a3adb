/* The *directory*, `#parts`, lists a table's partitions without opening them, and is a checked copy
 * of what LMDB records unchecked. A *family* is the partitions of one relation.
 *
 *   <part>      its number of entries (varint), then its revision (8), unless format 1 wrote it
 *   <family>/   the sum of those numbers over the family, and how many partitions it has (varints)
 *
 * 1. A part is listed if and only if it has entries; but for the directory itself and `#discarded`.
 * 2. A family's total sorts just ahead of its partitions, and these by day.
 * 3. A write transaction brings it up to date before it reads it, and before it commits. */
#include <assert.h>
#include <stdio.h>

#include "base/day.h"
#include "kv/internal.h"

enum { REVISION_BYTES = 8 };

bool directory_covers(const char *name)
{
    return strcmp(name, KV_DIRECTORY) != 0 && strcmp(name, KV_DISCARDED) != 0;
}

static uint64_t count_of(struct bytes value)
{
    struct unpack in = unpack_of(value);
    return take_varint(&in);
}

uint64_t directory_count(struct kv_txn *txn, const char *name)
{
    struct bytes value;
    return kv_get(kv_part(txn, KV_DIRECTORY), bytes_text(name), &value) ? count_of(value) : 0;
}

uint64_t kv_revision(struct kv_part *part)
{
    struct bytes value;
    directory_update(part->txn);
    if (!kv_get(kv_part(part->txn, KV_DIRECTORY), bytes_text(part->named.name), &value))
        return 0;
    struct unpack in = unpack_of(value);
    take_varint(&in);
    return in.left ? take_fixed(&in, REVISION_BYTES) : 0;
}

void kv_keep_revision(struct kv_part *copy, struct kv_part *original)
{
    copy->revision = kv_revision(original);
}

static bool is_total(struct bytes key)
{
    return key.size > 0 && key.data[key.size - 1] == '/';
}

static struct kv_total total_of(struct bytes value)
{
    struct unpack in = unpack_of(value);
    uint64_t rows = take_varint(&in);
    return (struct kv_total){.rows = rows, .partitions = take_varint(&in)};
}

static struct kv_total total_at(struct kv_part *directory, struct bytes key)
{
    struct bytes value;
    return kv_get(directory, key, &value) ? total_of(value) : (struct kv_total){0};
}

struct kv_total kv_total(struct kv_txn *txn, const char *family)
{
    char key[KV_NAME_BYTES_MAX];
    snprintf(key, sizeof key, "%s/", family);
    directory_update(txn);
    return total_at(kv_part(txn, KV_DIRECTORY), bytes_text(key));
}

/* `more` is a total's number of partitions, or a part's revision. */
static void put_or_delete(struct kv_part *directory, struct bytes key, uint64_t rows, uint64_t more)
{
    uint8_t value[2 * VARINT_BYTES_MAX];
    uint8_t *end = put_varint(value, rows);
    if (is_total(key)) {
        end = put_varint(end, more);
    } else if (more) {
        put_fixed(end, more, REVISION_BYTES);
        end += REVISION_BYTES;
    }
    if (rows == 0)
        kv_delete(directory, key);
    else
        kv_put(directory, key, bytes_of(value, (size_t)(end - value)));
}

void directory_set(struct kv_txn *txn, const char *name, uint64_t count, uint64_t revision)
{
    assert(directory_covers(name));
    struct kv_part *directory = kv_part(txn, KV_DIRECTORY);
    uint64_t before = directory_count(txn, name);
    put_or_delete(directory, bytes_text(name), count, revision);
    const char *slash = strchr(name, '/');
    if (count == before || name[0] == '#' || !slash)
        return;
    struct bytes key = bytes_of(name, (size_t)(slash + 1 - name));
    struct kv_total total = total_at(directory, key);
    put_or_delete(directory, key, total.rows + count - before,
                  total.partitions + (count > 0) - (before > 0));
}

void directory_update(struct kv_txn *txn)
{
    for (struct kv_part *part; (part = txn->unlisted);) {
        txn->unlisted = part->next_unlisted;
        part->unlisted = false;
        if (directory_covers(part->named.name))
            directory_set(txn, part->named.name, kv_count(part), part->revision);
    }
}

static void check_totals(struct kv_part *directory)
{
    struct kv_cursor *cursor = kv_cursor(directory);
    struct kv_total left = {0};
    for (struct kv_entry entry; kv_next(cursor, &entry);) {
        if (is_total(entry.key)) {
            if (left.rows || left.partitions)
                break;
            left = total_of(entry.value);
        } else if (!bytes_start(entry.key, bytes_text("#"))) {
            left.rows -= count_of(entry.value);
            left.partitions--;
        }
    }
    kv_cursor_close(cursor);
    if (left.rows || left.partitions)
        kv_damaged(directory, "a total is not the sum of its partitions");
}

void directory_check(struct kv_txn *txn)
{
    char name[KV_NAME_BYTES_MAX] = "";
    for (uint64_t rows = 0; kv_next_part(txn, name, &rows);)
        if (!part_exists(txn, name))
            kv_damaged(kv_part(txn, name), "it does not have as many entries as were stored");
    check_totals(kv_part(txn, KV_DIRECTORY));
}

/* Moves the directory's own cursor to the family's first partition from `from` on, or with
 * DW_DAY_NONE to its next one. */
static bool find_day(struct kv_txn *txn, const char *family, dw_day from, struct kv_day *found)
{
    struct kv_part *directory = kv_part(txn, KV_DIRECTORY);
    struct kv_entry entry;
    size_t size = strlen(family);
    if (from != DW_DAY_NONE) {
        char name[KV_NAME_BYTES_MAX];
        snprintf(name, sizeof name, "%s/%s", family, DAY_TEXT(from));
        directory_update(txn);
        if (from > DW_DAY_OPEN || !kv_first_from(directory, bytes_text(name), &entry))
            return false;
    } else if (!kv_next(&directory->own, &entry)) {
        return false;
    }
    if (entry.key.size <= size || entry.key.data[size] != '/' ||
        memcmp(entry.key.data, family, size) != 0)
        return false;
    found->day = day_of_text(bytes_of(entry.key.data + size + 1, entry.key.size - size - 1));
    found->rows = count_of(entry.value);
    return true;
}

void kv_days(struct kv_txn *txn, const char *family, dw_day from, dw_day through, struct buf *days)
{
    struct kv_day found;
    for (from = from > DAY_FIRST ? from : DAY_FIRST;
         find_day(txn, family, from, &found) && found.day <= through; from = DW_DAY_NONE)
        buf_add(days, &found, sizeof found);
}

uint64_t kv_count_days(struct kv_txn *txn, const char *family, dw_day from, dw_day through)
{
    struct kv_day found;
    uint64_t count = 0;
    for (from = from > DAY_FIRST ? from : DAY_FIRST;
         find_day(txn, family, from, &found) && found.day <= through; from = DW_DAY_NONE)
        count++;
    return count;
}

dw_day kv_first_day(struct kv_txn *txn, const char *family, dw_day from)
{
    struct kv_day found;
    return find_day(txn, family, from > DAY_FIRST ? from : DAY_FIRST, &found) ? found.day
                                                                              : DW_DAY_NONE;
}

bool kv_next_part(struct kv_txn *txn, char name[KV_NAME_BYTES_MAX], uint64_t *rows)
{
    directory_update(txn);
    struct kv_part *directory = kv_part(txn, KV_DIRECTORY);
    struct kv_entry entry;
    struct bytes above = bytes_of(name, strlen(name) + 1);
    if (!kv_first_from(directory, above, &entry) ||
        (is_total(entry.key) && !kv_next(&directory->own, &entry)))
        return false;
    if (entry.key.size >= KV_NAME_BYTES_MAX || bytes_compare(entry.key, above) < 0)
        return kv_damaged(directory, "a name is out of order, or too long");
    *(char *)mempcpy(name, entry.key.data, entry.key.size) = '\0';
    *rows = count_of(entry.value);
    return true;
}
