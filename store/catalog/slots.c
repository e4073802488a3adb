/* `#catalog` has "slots/<relation>": for each slot its column's name (counted), its shape and its
 * `since` (varints).
 *
 * 1. Slots are only appended, so every stored row stays readable. A slot keeps its shape, unless
 * its column is widened and its rows are rewritten in the same transaction.
 * 2. A retired slot has an empty name and is never used again: a column that comes back gets a new
 *    slot, and does not show what it held before it was dropped. */
#include <stdio.h>

#include "catalog/catalog.h"

struct slot {
    struct bytes name;
    uint64_t shape;
    uint64_t since;
};

struct entry_name {
    char text[KV_NAME_BYTES_MAX];
};

static const char *name_entry(const struct relation *relation, struct entry_name *name)
{
    snprintf(name->text, sizeof name->text, "slots/%s", relation->name);
    return name->text;
}

static struct unpack stored_slots(struct kv_txn *kv, const struct relation *relation)
{
    struct entry_name name;
    return unpack_of(catalog_get(kv, name_entry(relation, &name)));
}

static bool take_slot(struct kv_txn *kv, struct unpack *in, struct slot *slot)
{
    if (!in->left)
        return false;
    slot->name = take_counted(in);
    slot->shape = take_varint(in);
    slot->since = take_varint(in);
    bool shaped =
        slot->shape <= SHAPE_COUNTED || slot->shape == 8 || slot->shape == 16 || slot->shape == 32;
    return (!in->bad && shaped && slot->since <= DW_DAY_OPEN) ||
           catalog_damaged(kv, "a list of slots");
}

static void add_slot(struct buf *out, const struct slot *slot)
{
    buf_counted(out, slot->name);
    buf_varint(out, slot->shape);
    buf_varint(out, slot->since);
}

static uint8_t shape_of(const struct relation *relation, const struct column *column)
{
    if (relation->kind == KIND_LIVE)
        return SHAPE_COUNTED;
    return column->in_key ? SHAPE_KEY : type_shape(&column->type);
}

/* Slots mostly follow the order of the columns, so the search starts at `*next`. */
static struct column *column_of(const struct relation *relation, const struct slot *slot,
                                size_t *next)
{
    for (size_t i = 0; i < relation->column_count; i++) {
        size_t at = (*next + i) % relation->column_count;
        if (bytes_are(slot->name, relation->columns[at].name)) {
            *next = at + 1;
            return &relation->columns[at];
        }
    }
    return NULL;
}

/* The column that keeps a stored slot under a new definition, in which it may be renamed. */
static const struct column *heir_of(const struct relation *relation, const struct slot *slot,
                                    size_t *next)
{
    for (size_t i = 0; i < relation->column_count; i++) {
        if (relation->columns[i].was && bytes_are(slot->name, relation->columns[i].was))
            return &relation->columns[i];
    }
    const struct column *column = column_of(relation, slot, next);
    return column && !column->was ? column : NULL;
}

/* Appends the stored slots as the relation would change them, and returns how many. */
static size_t merge_slots(struct kv_txn *kv, const struct relation *relation, struct buf *out)
{
    bool placed[DW_COLUMNS_MAX] = {0};
    struct unpack in = stored_slots(kv, relation);
    struct slot slot;
    size_t count = 0, next = 0;
    for (; take_slot(kv, &in, &slot); count++) {
        const struct column *column = heir_of(relation, &slot, &next);
        slot.name = bytes_text(column ? column->name : "");
        if (column) {
            placed[column - relation->columns] = true;
            slot.shape = shape_of(relation, column);
        }
        add_slot(out, &slot);
    }
    for (size_t i = 0; i < relation->column_count; i++) {
        const struct column *column = &relation->columns[i];
        if (placed[i])
            continue;
        add_slot(out, &(struct slot){bytes_text(column->name), shape_of(relation, column),
                                     (uint64_t)column->since});
        count++;
    }
    return count;
}

bool slots_suffice(struct kv_txn *kv, const struct relation *relation)
{
    struct buf slots = {.err = kv_error(kv)};
    size_t count = merge_slots(kv, relation, &slots);
    buf_free(&slots);
    return count <= DW_COLUMNS_MAX;
}

void slots_save(struct kv_txn *kv, const struct relation *relation)
{
    struct buf slots = {.err = kv_error(kv)};
    struct entry_name name;
    merge_slots(kv, relation, &slots);
    catalog_put(kv, name_entry(relation, &name), buf_view(&slots));
    buf_free(&slots);
}

void slots_set_since(struct kv_txn *kv, const struct relation *table, size_t index, dw_day since)
{
    struct buf slots = {.err = kv_error(kv)};
    struct entry_name name;
    struct unpack in = stored_slots(kv, table);
    struct slot slot;
    for (size_t i = 0; take_slot(kv, &in, &slot); i++) {
        slot.since = i == index ? (uint64_t)since : slot.since;
        add_slot(&slots, &slot);
    }
    catalog_put(kv, name_entry(table, &name), buf_view(&slots));
    buf_free(&slots);
}

void slots_load(struct kv_txn *kv, struct relation *relation, struct arena *arena)
{
    uint8_t shapes[DW_COLUMNS_MAX];
    struct unpack in = stored_slots(kv, relation);
    struct slot slot;
    size_t count = 0, next = 0, placed = 0;
    for (; count < DW_COLUMNS_MAX && take_slot(kv, &in, &slot); count++) {
        struct column *column = column_of(relation, &slot, &next);
        shapes[count] = (uint8_t)slot.shape;
        if (column && slot.shape == shape_of(relation, column)) {
            column->slot = count;
            column->since = (dw_day)slot.since;
            placed++;
        }
    }
    if (in.left || placed != relation->column_count)
        catalog_damaged(kv, "slots that do not fit the definition");
    relation->layout.slots = count;
    relation->layout.shapes = (uint8_t *)arena_string(arena, bytes_of(shapes, count));
}

void slots_remove(struct kv_txn *kv, const struct relation *relation)
{
    struct entry_name name;
    catalog_remove(kv, name_entry(relation, &name));
}
