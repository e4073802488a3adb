#include "query/shown.h"

#include "base/day.h"
#include "event/event.h"

struct decoded {
    const struct schema *schema;
    const struct relation *relation;
    struct row_ref row;
    struct row_reader reader; /* these two of a lazy view */
    bool has_key;
    struct key_room key_room;
    struct cell cells[]; /* one a slot; after them, a struct room for each column */
};

size_t shown_width(const struct relation *relation)
{
    return relation->column_count + kind_traits[relation->kind].added_count;
}

enum shown shown_role(const struct relation *relation, size_t column)
{
    if (column < relation->column_count)
        return SHOWN_COLUMN;
    return kind_traits[relation->kind].added[column - relation->column_count];
}

const char *shown_name(const struct relation *relation, size_t column)
{
    enum shown shown = shown_role(relation, column);
    return shown == SHOWN_COLUMN ? relation->columns[column].name : added_column_name(shown);
}

dw_column shown_column(const struct relation *relation, size_t column)
{
    enum shown shown = shown_role(relation, column);
    if (shown != SHOWN_COLUMN)
        return (dw_column){.type = shown == SHOWN_OP     ? DW_TEXT
                                   : shown == SHOWN_TIME ? DW_TIMESTAMP
                                                         : DW_DATE};
    const struct type *type = &relation->columns[column].type;
    return (dw_column){type->id, type->precision, type->scale};
}

size_t decoded_size(const struct relation *relation)
{
    return sizeof(struct decoded) + relation->layout.slots * sizeof(struct cell) +
           relation->column_count * sizeof(struct room);
}

/* A delete, or a key that was not found. Unlike its rows, a live table's key is then decoded. */
static bool only_key(struct decoded *decoded)
{
    const struct relation *relation = decoded->relation;
    memset(decoded->cells, 0, relation->layout.slots * sizeof(struct cell));
    struct unpack key = unpack_of(decoded->row.key);
    decoded->key_room.used = 0;
    for (size_t i = 0; i < relation->key_count; i++) {
        const struct column *column = relation->key[i];
        if (!key_take(&key, &column->type, &decoded->cells[column->slot], &decoded->key_room))
            return false;
    }
    return true;
}

static bool whole_row(struct decoded *decoded)
{
    return row_decode(&decoded->relation->layout, decoded->row.row, decoded->cells) &&
           relation_key_cells(decoded->relation, decoded->row.key, decoded->cells,
                              &decoded->key_room);
}

COLD_PATH static bool fail_unfit(const struct relation *relation, dw_day dt, dw_error *err)
{
    return err_damage(err,
                      worded("%s/%s is damaged: a row does not fit its columns; verify the store"),
                      relation->name, DAY_TEXT(dt));
}

struct decoded *decoded_of(void *memory, const struct schema *schema,
                           const struct relation *relation, const struct row_ref *row,
                           dw_error *err)
{
    struct decoded *decoded = memory;
    decoded->schema = schema;
    decoded->relation = relation;
    decoded->row = *row;
    if (row->row.size ? whole_row(decoded) : only_key(decoded))
        return decoded;
    fail_unfit(relation, row->dt, err);
    return NULL;
}

struct decoded *decoded_lazily(void *memory, const struct schema *schema,
                               const struct relation *relation, const struct row_ref *row,
                               dw_error *err)
{
    struct decoded *decoded = memory;
    decoded->has_key = !row->row.size;
    if (!row->row.size || !row_reader_start(&decoded->reader, &relation->layout, row->row)) {
        decoded->reader.read = relation->layout.slots;
        return decoded_of(memory, schema, relation, row, err);
    }
    decoded->schema = schema;
    decoded->relation = relation;
    decoded->row = *row;
    return decoded;
}

bool decoded_find(struct decoded *decoded, size_t column, dw_error *err)
{
    const struct relation *relation = decoded->relation;
    size_t slot = relation->columns[column].slot;
    bool good = true;
    if (relation->layout.shapes[slot] == SHAPE_KEY) {
        good = decoded->has_key ||
               relation_key_cells(relation, decoded->row.key, decoded->cells, &decoded->key_room);
        decoded->has_key = true;
    } else if (slot >= decoded->reader.read) {
        good = row_reader_reach(&decoded->reader, &relation->layout, slot, decoded->cells);
        decoded->has_key = false; /* reading on clears the key's slots that it passes */
    }
    return good || fail_unfit(relation, decoded->row.dt, err);
}

static void added_value(const struct decoded *decoded, enum shown shown, dw_value *value)
{
    const struct row_ref *row = &decoded->row;
    if (row->dt == DW_DAY_NONE) {
        *value = (dw_value){.type = DW_NULL};
    } else if (shown == SHOWN_OP) {
        const char *op = row->op == OP_INSERT   ? "insert"
                         : row->op == OP_UPDATE ? "update"
                                                : "delete";
        *value = (dw_value){.type = DW_TEXT, .plain = true, .text = op, .size = strlen(op)};
    } else if (shown == SHOWN_TIME) {
        *value = (dw_value){.type = DW_TIMESTAMP,
                            .integer = zone_wall(decoded->schema->zone, row->time)};
    } else {
        *value =
            (dw_value){.type = DW_DATE, .integer = shown == SHOWN_START ? row->start : row->dt};
    }
}

static struct room *rooms_of(struct decoded *decoded)
{
    return (struct room *)(decoded->cells + decoded->relation->layout.slots);
}

void decoded_value(struct decoded *decoded, size_t column, dw_value *value)
{
    if (column < decoded->relation->column_count) {
        const struct column *own = &decoded->relation->columns[column];
        value_of_cell(&own->type, &decoded->cells[own->slot], value, &rooms_of(decoded)[column]);
    } else {
        added_value(decoded, shown_role(decoded->relation, column), value);
    }
}

void decoded_values(struct decoded *decoded, size_t count, dw_value *values)
{
    const struct column *columns = decoded->relation->columns;
    struct room *rooms = rooms_of(decoded);
    size_t own = decoded->relation->column_count < count ? decoded->relation->column_count : count;
    for (size_t i = 0; i < own; i++)
        value_of_cell(&columns[i].type, &decoded->cells[columns[i].slot], &values[i], &rooms[i]);
    for (size_t i = own; i < count; i++)
        added_value(decoded, shown_role(decoded->relation, i), &values[i]);
}
