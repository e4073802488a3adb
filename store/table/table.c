/* What the kinds of table share: stored rows, before-images and the walk over keys.
 *
 *   value:         early_days * 2^22 + start, missed * 16 + the number of end days, the end days,
 * the row before-image:  dt, then the same */
#include <assert.h>
#include <stdlib.h>

#include "base/day.h"
#include "table/stored.h"

enum { END_COUNT_BITS = 4, DAY_BITS = 22 };

static_assert(DW_DAY_OPEN < 1 << DAY_BITS, "two days share a varint");

const struct table_kind *table_kind(const struct relation *table)
{
    static const struct table_kind *const kinds[KIND_COUNT] = {
        [KIND_ZIPPER] = &zipper_kind,
        [KIND_SNAPSHOT] = &snapshot_kind,
        [KIND_SQL] = &sql_kind,
    };
    assert(kinds[table->kind]);
    return kinds[table->kind];
}

void table_open(struct table *table, const struct txn *txn, const struct relation *relation)
{
    assert(relation_is_loaded(relation));
    *table = (struct table){
        .txn = txn,
        .relation = relation,
        .kind = table_kind(relation),
        .open = kv_partition(txn->kv, relation->name, DW_DAY_OPEN),
        .before = kv_side(txn->kv, SIDE_BEFORE, relation->name),
        .kept.err = txn->err,
    };
    table->kind->open(table);
}

void table_close(struct table *table)
{
    buf_free(&table->kept);
}

/* ---- Stored rows ---- */

bool version_decode(struct kv_part *part, dw_day dt, struct bytes value, struct version *version)
{
    struct unpack in = unpack_of(value);
    version->dt = dt;
    uint64_t days = take_varint(&in);
    version->start = (dw_day)(days & ((1 << DAY_BITS) - 1));
    version->early_days = (dw_day)((days >> DAY_BITS) & ((1 << DAY_BITS) - 1));
    in.bad |=
        days >> 2 * DAY_BITS || (version->early_days && version_start_date(version) < DAY_FIRST);
    uint64_t counts = take_varint(&in);
    version->missed = (uint32_t)(counts >> END_COUNT_BITS);
    version->ends.count = counts & ((1 << END_COUNT_BITS) - 1);
    in.bad |= version->ends.count > ENDS_MAX;
    for (uint32_t i = 0; i < version->ends.count && !in.bad; i++)
        version->ends.days[i] = (dw_day)take_varint(&in);
    version->row = take_rest(&in);
    if (in.bad)
        kv_damaged(part, "an entry is no row of a table");
    return !in.bad;
}

void version_put_in(struct kv_part *part, struct bytes key, const struct version *version,
                    bool is_image)
{
    assert(version->ends.count <= ENDS_MAX);
    uint8_t head[(3 + ENDS_MAX) * VARINT_BYTES_MAX];
    uint8_t *end = is_image ? put_varint(head, (uint64_t)version->dt) : head;
    end = put_varint(end, (uint64_t)version->early_days << DAY_BITS | (uint64_t)version->start);
    end = put_varint(end, (uint64_t)version->missed << END_COUNT_BITS | version->ends.count);
    end = put_ends(end, &version->ends);
    kv_put_pair(part, key, bytes_of(head, (size_t)(end - head)), version->row);
}

static struct kv_part *partition_of(const struct table *table, dw_day dt)
{
    return dt == DW_DAY_OPEN ? table->open
                             : kv_partition(table->txn->kv, table->relation->name, dt);
}

bool version_get(struct table *table, struct bytes key, dw_day dt, struct version *version)
{
    struct kv_part *part = partition_of(table, dt);
    struct bytes value;
    if (kv_get(part, key, &value))
        return version_decode(part, dt, value, version);
    kv_damaged(part, "a row that an index names is missing");
    return false;
}

void version_put(struct table *table, struct bytes key, const struct version *version)
{
    version_put_in(partition_of(table, version->dt), key, version, false);
}

void version_keep(struct table *table, struct version *version)
{
    table->kept.size = 0;
    buf_bytes(&table->kept, version->row);
    version->row = buf_view(&table->kept);
}

dw_day column_day(const struct column *column, const struct cell *cells)
{
    struct room room;
    dw_value value;
    value_of_cell(&column->type, &cells[column->slot], &value, &room);
    if (value.type == DW_NULL)
        return DW_DAY_NONE;
    return value.type == DW_DATE ? (dw_day)value.integer : day_of_wall(value.integer);
}

/* ---- Before-images ---- */

static struct bytes key_with_day(struct bytes key, dw_day day, struct key *room)
{
    key_set(room, key);
    put_fixed(room->bytes + room->size, (uint64_t)day, DAY_BYTES);
    return bytes_of(room->bytes, room->size + DAY_BYTES);
}

dw_day split_dated_key(struct bytes dated, struct bytes *key)
{
    *key = dated;
    if (dated.size <= DAY_BYTES)
        return DW_DAY_NONE;
    key->size -= DAY_BYTES;
    return (dw_day)get_fixed(key->data + key->size, DAY_BYTES);
}

/* The day of the key's first entry from `from` on; DW_DAY_NONE if it has none. */
static dw_day find_with_day(struct kv_part *part, struct bytes key, dw_day from,
                            struct bytes *value)
{
    struct key room;
    struct kv_entry entry;
    if (!kv_first_from(part, key_with_day(key, from, &room), &entry) ||
        entry.key.size != key.size + DAY_BYTES || !bytes_start(entry.key, key))
        return DW_DAY_NONE;
    *value = entry.value;
    dw_day day = (dw_day)get_fixed(entry.key.data + key.size, DAY_BYTES);
    if (day >= from)
        return day;
    kv_damaged(part, "its keys are out of order");
    return DW_DAY_NONE;
}

bool image_decode(struct kv_part *part, struct bytes value, struct version *version)
{
    struct unpack in = unpack_of(value);
    dw_day dt = (dw_day)take_varint(&in);
    return version_decode(part, dt, take_rest(&in), version);
}

void before_put(struct table *table, struct bytes key, dw_day day, const struct version *version)
{
    struct key room;
    struct version image = *version;
    version_keep(table, &image);
    version_put_in(table->before, key_with_day(key, day, &room), &image, true);
}

dw_day before_find(struct table *table, struct bytes key, dw_day day, struct version *version)
{
    struct bytes value = {0};
    dw_day found = find_with_day(table->before, key, day + 1, &value);
    return found && image_decode(table->before, value, version) ? found : DW_DAY_NONE;
}

void before_drop(struct table *table, struct bytes key, dw_day day)
{
    struct key room;
    struct bytes value;
    while ((day = find_with_day(table->before, key, day + 1, &value)))
        kv_delete(table->before, key_with_day(key, day, &room));
}

/* ---- By kind ---- */

bool table_current(struct table *table, struct bytes key, struct version *version)
{
    return table->kind->current(table, key, version);
}

bool table_as_of(struct table *table, struct bytes key, const struct version *current, dw_day day,
                 struct version *version)
{
    if (!current || version_start_date(current) > day)
        return table->kind->as_of(table, key, current, day, version);
    *version = *current;
    return true;
}

void table_restore_untracked(struct table *table, struct bytes key, dw_day day,
                             struct version *version)
{
    struct version image;
    if (before_find(table, key, day, &image) && image.start == version->start)
        version->row = image.row;
}

bool table_as_stood(struct table *table, struct bytes key, dw_day day, struct version *version)
{
    struct version room;
    const struct version *current = table_current(table, key, &room) ? &room : NULL;
    if (!table_as_of(table, key, current, day, version) || version->start > day)
        return false;
    table_restore_untracked(table, key, day, version);
    return true;
}

void table_history(struct table *table, struct bytes key, struct buf *versions)
{
    table->kind->history(table, key, versions);
}

static int by_day(const void *left, const void *right)
{
    return *(const dw_day *)left - *(const dw_day *)right;
}

static void add_day(struct buf *days, dw_day day, dw_day from)
{
    if (day >= from)
        buf_add(days, &day, sizeof day);
}

void table_change_days(struct table *table, struct bytes key, dw_day from, struct buf *versions,
                       struct buf *days)
{
    versions->size = days->size = 0;
    add_day(days, from, from);
    table_history(table, key, versions);
    for (size_t i = 0; i < BUF_COUNT(versions, struct version); i++) {
        const struct version *version = &BUF_ITEMS(versions, struct version)[i];
        add_day(days, version->start, from);
        if (relation_is_versioned(table->relation) && version->dt != DW_DAY_OPEN)
            add_day(days, version->dt + 1, from);
    }
    struct version image;
    for (dw_day day = from; (day = before_find(table, key, day, &image));)
        add_day(days, day, from);
    if (days->size)
        qsort(days->data, BUF_COUNT(days, dw_day), sizeof(dw_day), by_day);
}

void table_write(struct table *table, struct bytes key, dw_day day, const struct version *current,
                 const struct version *next)
{
    assert(!next || next->start <= day || (current && next->start == current->start));
    if (current || next)
        table->kind->write(table, key, day, current, next);
}

void table_undo(struct table *table, struct bytes key, dw_day day)
{
    table->kind->undo(table, key, day);
}

/* ---- The walk over keys ---- */

static void walk_start(struct table_walk *walk, struct kv_part *part, struct bytes from)
{
    if (!walk->cursor && part)
        walk->cursor = kv_cursor(part);
    walk->has_entry = part && kv_seek(walk->cursor, from, &walk->entry);
}

static void walk_on(struct table_walk *walk)
{
    walk->has_entry = kv_next(walk->cursor, &walk->entry);
}

static void find_least(struct table_keys *keys)
{
    struct table_walk *least = keys->levels;
    for (struct table_walk *walk = least + 1; walk < keys->levels + keys->level_count; walk++)
        if (walk->has_entry &&
            (!least->has_entry || bytes_compare(walk->entry.key, least->entry.key) < 0))
            least = walk;
    keys->present = least;
}

void table_keys_start(struct table_keys *keys, struct table *table, struct bytes from)
{
    keys->table = table;
    keys->level_count = 1;
    for (size_t i = 0; i < TABLE_LEVELS; i++) {
        walk_start(&keys->levels[i], table_level(table, i), from);
        keys->level_count = keys->levels[i].has_entry ? i + 1 : keys->level_count;
    }
    find_least(keys);
    walk_start(&keys->past, table->past, from);
    walk_start(&keys->recent, table->recent, from);
}

void table_keys_close(struct table_keys *keys)
{
    for (size_t i = 0; i < TABLE_LEVELS; i++)
        kv_cursor_close(keys->levels[i].cursor);
    kv_cursor_close(keys->past.cursor);
    kv_cursor_close(keys->recent.cursor);
    *keys = (struct table_keys){0};
}

static struct bytes past_key(const struct table_keys *keys)
{
    struct bytes key = keys->past.entry.key;
    size_t suffix = keys->table->past_suffix_bytes;
    return bytes_of(key.data, key.size > suffix ? key.size - suffix : 0);
}

static void take_present(struct table_keys *keys, struct version *row)
{
    struct table *table = keys->table;
    int order = keys->recent.has_entry
                    ? bytes_compare(keys->recent.entry.key, keys->present->entry.key)
                    : 1;
    if (order < 0)
        kv_damaged(table->recent, "it has a row that the open partition lacks");
    table->kind->of_present(table, order ? &keys->present->entry : &keys->recent.entry, row);
    if (order == 0)
        walk_on(&keys->recent);
    walk_on(keys->present);
    find_least(keys);
}

bool table_keys_next(struct table_keys *keys, struct bytes *key, struct version *room,
                     const struct version **current)
{
    *current = NULL;
    if (keys->present->has_entry &&
        (!keys->past.has_entry || bytes_compare(keys->present->entry.key, past_key(keys)) <= 0)) {
        *key = keys->present->entry.key;
        *current = room;
        take_present(keys, room);
    } else if (keys->past.has_entry) {
        *key = past_key(keys);
    } else {
        return false;
    }
    while (keys->past.has_entry && bytes_equal(past_key(keys), *key))
        walk_on(&keys->past);
    return !failed(keys->table->txn->err);
}
