#include "ingest/encode.h"

#include <stdlib.h>

void encodings_init(struct encodings *self, dw_error *err)
{
    *self = (struct encodings){.items.err = err, .bytes.err = err, .drift.err = err};
}

void encodings_clear(struct encodings *self)
{
    self->items.size = self->bytes.size = self->drift.size = 0;
}

void encodings_free(struct encodings *self)
{
    buf_free(&self->items);
    buf_free(&self->bytes);
    buf_free(&self->drift);
}

struct encoder *encoder_new(const struct encoder_setup *setup, dw_error *err)
{
    struct encoder *self = alloc(err, 1, sizeof *self);
    if (!self)
        return NULL;
    self->setup = setup;
    self->masker = setup->masker;
    self->rules = (struct value_rules){.masker = &self->masker,
                                       .date_order = setup->reading.date_order,
                                       .decimal_comma = setup->reading.decimal_comma,
                                       .arena = &self->arena};
    self->mappings.seed = setup->seed;
    self->mappings.arena.err = self->mappings.known.err = self->arena.err = &self->err;
    self->cells.err = self->rooms.err = self->row.err = &self->err;
    self->reader = reader_new(&self->err);
    if (err_copy(err, &self->err))
        return self;
    encoder_free(self);
    return NULL;
}

void encoder_free(struct encoder *self)
{
    if (!self)
        return;
    mappings_clear(&self->mappings);
    schema_release(self->mappings.schema);
    reader_free(self->reader);
    arena_free(&self->arena);
    buf_free(&self->cells);
    buf_free(&self->rooms);
    buf_free(&self->row);
    free(self);
}

void encoder_use(struct encoder *self, const struct schema *schema)
{
    if (self->mappings.schema == schema)
        return;
    mappings_clear(&self->mappings);
    schema_release(self->mappings.schema);
    self->mappings.schema = schema_retain(schema);
    self->mappings.only = self->setup->only ? schema_find(schema, self->setup->only) : NULL;
    if (self->setup->only && !self->mappings.only)
        err_set(&self->err, DW_USAGE, "the source '%s' was dropped meanwhile", self->setup->only);
    self->rules.zone = schema->zone;
}

/* One event on its way to one target. */
struct work {
    struct encoder *encoder;
    const struct event *event;
    const struct mapping *mapping;
    const struct target *target;
    struct cell *cells;
    struct room *rooms;
    dw_error *why;
};

static const struct json *member_of(const struct json *const *members,
                                    const struct target_column *column)
{
    return members[column->from] ? members[column->from] : members[column->name];
}

static bool parse_member(const struct work *work, size_t index, const struct json *member,
                         struct cell *cell, struct room *room)
{
    if (member->meaning == MEANING_ABSENT)
        *cell = (struct cell){.state = CELL_ABSENT};
    else if (member->type == JSON_NULL)
        *cell = (struct cell){.state = CELL_NULL};
    else if (!value_parse(&work->target->columns[index].type, member, &work->encoder->rules, cell,
                          room, work->why))
        err_wrap(work->why, "%s", work->target->relation->columns[index].name);
    return !failed(work->why);
}

static bool parse_row(const struct work *work)
{
    const struct relation *relation = work->target->relation;
    bool key_only = work->event->op == OP_DELETE;
    memset(work->cells, 0, relation->layout.slots * sizeof *work->cells);
    for (size_t i = 0; i < relation->column_count; i++) {
        const struct target_column *column = &work->target->columns[i];
        const struct json *member = member_of(work->mapping->data, column);
        struct cell *cell = &work->cells[relation->columns[i].slot];
        if (key_only && !relation->columns[i].in_key)
            continue;
        if (member && !parse_member(work, i, member, cell, &work->rooms[i]))
            return false;
        if (!member && (relation->absent_is_null ||
                        (work->event->old_implies_null && member_of(work->mapping->old, column))))
            cell->state = CELL_NULL;
    }
    return true;
}

/* The row's key; or with `before`, its key before an update. */
static bool make_key(const struct work *work, bool before, struct key *key)
{
    const struct relation *relation = work->target->relation;
    key_clear(key);
    for (size_t k = 0; k < relation->key_count; k++) {
        const struct column *column = relation->key[k];
        size_t index = (size_t)(column - relation->columns);
        const struct target_column *target = &work->target->columns[index];
        const struct json *old = before ? member_of(work->mapping->old, target) : NULL;
        struct cell cell = {0};
        struct room room;
        if (old && !parse_member(work, index, old, &cell, &room))
            return false;
        if (cell.state != CELL_VALUE)
            cell = work->cells[column->slot];
        if (cell.state != CELL_VALUE)
            return err_set(work->why, DW_DATA, "%s: no key: %s needs a value in this column",
                           column->name, relation->name);
        if (!key_add(key, &target->type, &cell))
            return err_set(work->why, DW_DATA, "%s: the key is over the limit of %d bytes",
                           column->name, DW_KEY_BYTES_MAX);
    }
    return true;
}

static void add_change(const struct work *work, enum op op, struct bytes key, struct bytes row,
                       struct buf *out)
{
    const struct schema *schema = work->encoder->mappings.schema;
    buf_varint(out, (uint64_t)(work->target->relation - schema->relations));
    buf_byte(out, (uint8_t)op);
    buf_counted(out, key);
    buf_counted(out, row);
}

static void encode_for_target(struct work *work, struct buf *out)
{
    const struct relation *relation = work->target->relation;
    struct encoder *self = work->encoder;
    const struct bytes none = {0};
    enum op op = work->event->op;
    if ((op == OP_DELETE || op == OP_TRUNCATE) && !relation->apply_deletes)
        return;
    if (op == OP_TRUNCATE) {
        add_change(work, op, none, none, out);
        return;
    }
    struct key key;
    struct key before;
    work->cells =
        (struct cell *)buf_room(&self->cells, relation->layout.slots * sizeof *work->cells);
    work->rooms =
        (struct room *)buf_room(&self->rooms, relation->column_count * sizeof *work->rooms);
    if (failed(&self->err) || !parse_row(work) || !make_key(work, false, &key))
        return;
    if (op == OP_UPDATE && work->event->old && make_key(work, true, &before) &&
        !bytes_equal(key_view(&before), key_view(&key))) {
        if (relation->apply_deletes)
            add_change(work, OP_DELETE, key_view(&before), none, out);
        op = OP_INSERT;
    }
    self->row.size = 0;
    if (op != OP_DELETE)
        row_encode(&relation->layout, work->cells, &self->row);
    add_change(work, op, key_view(&key), buf_view(&self->row), out);
}

static enum verdict encode_event(struct encoder *self, const struct event *event,
                                 struct encoded *encoded, struct buf *out, dw_error *why)
{
    struct mapping *mapping =
        event->op == OP_IGNORED ? NULL : mappings_find(&self->mappings, event);
    if (!mapping)
        return VERDICT_IGNORED;
    encoded->upstream = mapping->hash;
    if (event->op == OP_BOOTSTRAP_START || event->op == OP_BOOTSTRAP_COMPLETE)
        return VERDICT_IGNORED;
    if (!mapping->target_count && !mapping->has_routes)
        return VERDICT_UNROUTED;

    uint64_t identity = mapping_match(&self->mappings, mapping, event, why);
    struct work work = {.encoder = self, .event = event, .mapping = mapping, .why = why};
    for (size_t t = 0; t < mapping->target_count && !failed(why); t++) {
        work.target = &mapping->targets[t];
        encode_for_target(&work, out);
    }
    if (self->arena.blocks)
        arena_free(&self->arena);
    if (failed(why))
        return VERDICT_REJECTED;
    encoded->is_route = mapping->has_routes && event->op != OP_TRUNCATE;
    if (out->size == encoded->offset && !encoded->is_route)
        return VERDICT_IGNORED;
    encoded->identity = identity;
    return VERDICT_TAKEN;
}

HOT_PATH struct encoded *encode_item(struct encoder *self, const struct item *item,
                                     struct encodings *out)
{
    struct encoded *encoded = failed(&self->err) ? NULL : buf_push(&out->items, sizeof *encoded);
    dw_error why;
    err_clear(&why);
    if (encoded) {
        *encoded = (struct encoded){.verdict = VERDICT_REJECTED,
                                    .event.op = OP_IGNORED,
                                    .text = item->text,
                                    .line = item->line,
                                    .offset = out->bytes.size};
        self->mappings.drift = &out->drift;
        if (!item->problem) {
            encoded->event = item->event;
            encoded->verdict = encode_event(self, &item->event, encoded, &out->bytes, &why);
        }
        if (encoded->verdict == VERDICT_REJECTED) {
            out->bytes.size = encoded->offset;
            buf_bytes(&out->bytes, bytes_text(item->problem ? item->problem : why.message));
        }
        encoded->size = out->bytes.size - encoded->offset;
    }
    if (why.code == DW_STORE)
        err_copy(&self->err, &why);
    return err_copy(&self->err, out->items.err) && !failed(&self->err) ? encoded : NULL;
}

bool encode_chunk(struct encoder *self, const struct schema *schema, const struct chunk *chunk,
                  struct encodings *out)
{
    struct item item;
    encoder_use(self, schema);
    encodings_clear(out);
    reader_start(self->reader, chunk);
    while (reader_next(self->reader, &item, &self->err)) {
        const struct encoded *encoded = encode_item(self, &item, out);
        if (!encoded || encoded_is_barrier(encoded))
            return false;
    }
    return !failed(&self->err);
}
