#include "ingest/convert.h"

/* ---- Values ---- */

static void doubt(struct conversion *self, enum doubt doubt)
{
    self->doubt = self->doubt ? self->doubt : doubt;
}

/* A value that its producer has written in a form of its own, as it was meant. The reader leaves
 * the text alone, since that is what the event's identity is made of. */
COLD_PATH static struct json as_meant(struct conversion *self, const struct type *type,
                                      struct json member)
{
    int64_t wrapped = 0;
    if (member.meaning == MEANING_ISO_LOCAL) {
        member.text.size -= member.text.size && member.text.data[member.text.size - 1] == 'Z';
    } else if (member.meaning == MEANING_UNSIGNED && int_of_text(member.text, &wrapped)) {
        char *text = arena_alloc(self->converter->rules.arena, 20, 1);
        if (text)
            member.text = bytes_of(text, (size_t)(unsigned_print(text, (uint64_t)wrapped) - text));
    } else if (type->id == DW_DECIMAL && type->precision == 20 && type->scale == 0) {
        doubt(self, DOUBT_UNSIGNED); /* that is the type for a BIGINT UNSIGNED */
    }
    member.meaning = member.meaning == MEANING_MAYBE_UNSIGNED ? MEANING_DEBEZIUM : MEANING_NONE;
    return member;
}

/* Maxwell's bootstrap writes a TIMESTAMP in its JVM's zone, and its stream in UTC. */
COLD_PATH static struct type bootstrap_type(struct conversion *self, struct type type)
{
    if (type.bootstrap_zone)
        type.zone = type.bootstrap_zone;
    else
        doubt(self, DOUBT_BOOTSTRAP_ZONE);
    return type;
}

static bool parse_value(struct conversion *self, size_t index, const struct json *member,
                        struct cell *cell, struct room *room)
{
    const struct type *type = &self->target->columns[index].type;
    struct type other_type;
    struct json other_member;
    if (member->meaning == MEANING_ABSENT || member->type == JSON_NULL) {
        *cell = (struct cell){.state = member->meaning == MEANING_ABSENT ? CELL_ABSENT : CELL_NULL};
        return true;
    }
    if (member->meaning >= MEANING_ISO_LOCAL) {
        other_member = as_meant(self, type, *member);
        member = &other_member;
    }
    if (self->event->bootstrap && (type->zone || type->bootstrap_zone)) {
        other_type = bootstrap_type(self, *type);
        type = &other_type;
    }
    if (value_parse(type, member, &self->converter->rules, cell, room, self->why))
        return true;
    self->faulty = &self->target->relation->columns[index];
    err_wrap(self->why, "%s", self->faulty->name);
    return false;
}

static bool make_key(struct conversion *self, bool before, struct key *key);

/* A reason may quote a value, so it must be known whose it is: the key may be forgotten. This works
 * on a copy of the conversion, whose failure it keeps. */
COLD_PATH static void note_key(struct conversion self)
{
    const struct relation *relation = self.target->relation;
    struct key key;
    dw_error why;
    err_clear(&why);
    self.why = &why;
    for (size_t k = 0; k < relation->key_count && !failed(&why); k++) {
        size_t index = (size_t)(relation->key[k] - relation->columns);
        const struct json *member =
            mapping_member(self.mapping, &self.mapping->data, &self.target->columns[index]);
        if (member)
            parse_value(&self, index, member, &self.cells[relation->key[k]->slot],
                        &self.rooms[index]);
    }
    if (make_key(&self, false, &key))
        note_add(self.notes, &(struct note){self.target->index, NOTE_KEY, key_view(&key), {0}});
}

/* Under `"unfit": "null"`, takes back the failure of a value outside the key. */
COLD_PATH static bool excuse(struct conversion *self, const struct column *column,
                             struct cell *cell)
{
    if (!self->target->relation->unfit_is_null || column->in_key || self->why->code != DW_DATA)
        return false;
    note_add(self->notes, &(struct note){self->target->index, NOTE_UNFIT, bytes_text(column->name),
                                         bytes_text(self->why->message)});
    err_clear(self->why);
    note_key(*self);
    self->faulty = NULL;
    *cell = (struct cell){.state = CELL_NULL};
    return true;
}

/* ---- The row and its key ---- */

static const struct json *old_member(const struct conversion *self, size_t index)
{
    return mapping_member(self->mapping, &self->mapping->old, &self->target->columns[index]);
}

/* For the mark of an unchanged value: the value in the row before, if that has it. */
COLD_PATH static const struct json *unchanged_value(struct conversion *self, size_t index,
                                                    const struct json *mark)
{
    const struct json *old = old_member(self, index);
    if (self->event->op == OP_INSERT)
        doubt(self, DOUBT_LOST_VALUE); /* unless it is inherited: see inherit.h */
    return old && old->type != JSON_NULL ? old : mark;
}

static void leave_out(struct conversion *self, size_t index, struct cell *cell)
{
    const struct relation *relation = self->target->relation;
    if (relation->absent_is_null || self->event->whole_row ||
        (self->event->old_implies_null && old_member(self, index)))
        cell->state = CELL_NULL;
    if (self->event->op == OP_INSERT && relation->kind == KIND_SOURCE)
        buf_varint(&self->converter->missing, relation->columns[index].slot);
}

static bool parse_row(struct conversion *self)
{
    const struct relation *relation = self->target->relation;
    bool key_only = self->event->op == OP_DELETE;
    memset(self->cells, 0, relation->layout.slots * sizeof *self->cells);
    self->converter->missing.size = 0;
    for (size_t i = 0; i < relation->column_count; i++) {
        const struct column *column = &relation->columns[i];
        struct cell *cell = &self->cells[column->slot];
        if (key_only && !column->in_key)
            continue;
        const struct json *member =
            mapping_member(self->mapping, &self->mapping->data, &self->target->columns[i]);
        if (member && member->meaning == MEANING_ABSENT)
            member = unchanged_value(self, i, member);
        if (!member)
            leave_out(self, i, cell);
        else if (!parse_value(self, i, member, cell, &self->rooms[i]) &&
                 !excuse(self, column, cell))
            return false;
    }
    return true;
}

/* The row's key; or with `before`, its key before an update. */
static bool make_key(struct conversion *self, bool before, struct key *key)
{
    const struct relation *relation = self->target->relation;
    key_clear(key);
    for (size_t k = 0; k < relation->key_count && !failed(self->why); k++) {
        const struct column *column = relation->key[k];
        size_t index = (size_t)(column - relation->columns);
        const struct json *old = before ? old_member(self, index) : NULL;
        struct cell cell = {0};
        struct room room;
        if (old && !parse_value(self, index, old, &cell, &room))
            return false;
        if (cell.state != CELL_VALUE)
            cell = self->cells[column->slot];
        if (cell.state != CELL_VALUE)
            err_set(self->why, DW_DATA, "%s: no key: %s needs a value in this column", column->name,
                    relation->name);
        else if (!key_add(key, &self->target->columns[index].type, &cell))
            err_set(self->why, DW_DATA, "%s: the key is over the limit of %d bytes", column->name,
                    DW_KEY_BYTES_MAX);
        if (failed(self->why))
            self->faulty = column;
    }
    return !failed(self->why);
}

static bool has_absent_column(const struct conversion *self)
{
    const struct relation *relation = self->target->relation;
    for (size_t i = 0; i < relation->column_count; i++)
        if (self->cells[relation->columns[i].slot].state == CELL_ABSENT)
            return true;
    return false;
}

/* ---- The changes ---- */

static void add_change(const struct conversion *self, enum op op, struct bytes key,
                       struct bytes row)
{
    change_add(self->changes, &(struct change){self->target->index, op, key, row});
}

static void note_old_key(const struct conversion *self, const struct key *key)
{
    note_add(self->notes, &(struct note){self->target->index, NOTE_OLD_KEY, key_view(key), {0}});
}

/* A truncate would reach every key of the target, and does not say which came from its table. */
static void convert_truncate(struct conversion *self)
{
    const struct relation *relation = self->target->relation;
    if (!relation->apply_deletes)
        return;
    if (relation_is_sharded(relation))
        err_set(
            self->why, DW_DATA,
            "%s was truncated, and %s has the rows of other tables too, by a * in its \"from\"; "
            "ingest a full dump of them all to close the right rows",
            self->mapping->table, relation->name);
    add_change(self, OP_TRUNCATE, (struct bytes){0}, (struct bytes){0});
}

static void convert_delete(struct conversion *self)
{
    bool applies = self->target->relation->apply_deletes;
    struct key key;
    if (!applies && !self->event->splits_key_change)
        return;
    if (parse_row(self) && make_key(self, false, &key)) {
        if (applies)
            add_change(self, OP_DELETE, key_view(&key), (struct bytes){0});
        if (self->event->splits_key_change)
            note_old_key(self, &key);
    } else if (!applies && self->why->code == DW_DATA) {
        err_clear(self->why); /* an ignored delete needs no key */
    }
}

/* For the row that ends the changes. */
static void queue_digests(const struct conversion *self, const uint32_t *places)
{
    const struct relation *relation = self->target->relation;
    size_t row = self->changes->size - self->converter->row.size;
    for (size_t i = 0; i < relation->column_count; i++) {
        size_t slot = relation->columns[i].slot;
        if (self->cells[slot].data != DIGEST_DUE)
            continue;
        struct bytes text;
        memcpy(&text, self->rooms[i].bytes, sizeof text);
        md5_queue_add(&self->converter->digests, text, self->changes, row + places[slot]);
    }
}

/* An update that changes the key is a delete of the old key and an insert of the new one. */
static void convert_row(struct conversion *self)
{
    const struct relation *relation = self->target->relation;
    const struct event *event = self->event;
    struct converter *converter = self->converter;
    struct key key;
    struct key before;
    if (!parse_row(self) || !make_key(self, false, &key))
        return;
    bool rekeyed = event->op == OP_UPDATE && event->old && make_key(self, true, &before) &&
                   !bytes_equal(key_view(&before), key_view(&key));
    if (rekeyed && relation->apply_deletes)
        add_change(self, OP_DELETE, key_view(&before), (struct bytes){0});
    if (rekeyed)
        note_old_key(self, &before);
    if (rekeyed || (event->op == OP_INSERT && event->splits_key_change))
        self->inherits |= has_absent_column(self);
    if (converter->missing.size)
        note_add(
            self->notes,
            &(struct note){self->target->index, NOTE_MISSING, {0}, buf_view(&converter->missing)});
    converter->row.size = 0;
    uint32_t places[DW_COLUMNS_MAX];
    row_encode_placed(&relation->layout, self->cells, &converter->row, places);
    add_change(self, rekeyed ? OP_INSERT : event->op, key_view(&key), buf_view(&converter->row));
    if (self->target->masks_later && !failed(self->changes->err) && !failed(converter->row.err))
        queue_digests(self, places);
}

void convert_for_target(struct conversion *self, const struct target *target)
{
    struct converter *converter = self->converter;
    const struct relation *relation = target->relation;
    self->target = target;
    self->cells =
        (struct cell *)buf_room(&converter->cells, relation->layout.slots * sizeof *self->cells);
    self->rooms =
        (struct room *)buf_room(&converter->rooms, relation->column_count * sizeof *self->rooms);
    if (!self->cells || !self->rooms)
        return;
    if (self->event->op == OP_TRUNCATE)
        convert_truncate(self);
    else if (self->event->op == OP_DELETE)
        convert_delete(self);
    else
        convert_row(self);
    if (self->faulty && failed(self->why))
        note_key(*self);
}
