/* An upstream's table: who takes its rows, and a typed row as the members that the encoder reads.
 */
#include <math.h>
#include <stdlib.h>

#include "row/moment.h"
#include "sync/sync.h"

static const char *keep(dw_sync_table *self, const char *text)
{
    return arena_string(&self->arena, bytes_text(text ? text : ""));
}

dw_status dw_sync_table_open(dw_sync *sync, const char *database, const char *schema,
                             const char *name, dw_sync_table **table, dw_error *err)
{
    dw_sync_table *self = *table = alloc(sync->err, 1, sizeof *self);
    if (self) {
        self->sync = sync;
        self->arena.err = self->columns.err = self->takers.err = sync->err;
        self->nodes.err = self->rooms.err = sync->err;
        self->name =
            (struct upstream_table){keep(self, database), keep(self, schema), keep(self, name)};
        sync->entry.size = 0;
        buf_printf(&sync->entry, "%s.%s%s%s", database, schema ? schema : "", schema ? "." : "",
                   name);
        self->label = keep(self, buf_string(&sync->entry));
    }
    if (failed(sync->err)) {
        dw_sync_table_close(self);
        *table = NULL;
    }
    return sync_result(sync, err);
}

void dw_sync_table_close(dw_sync_table *self)
{
    if (!self)
        return;
    dw_sync_columns_clear(self);
    buf_free(&self->columns);
    buf_free(&self->nodes);
    buf_free(&self->rooms);
    buf_free(&self->takers);
    arena_free(&self->arena);
    free(self);
}

/* ---- Takers ---- */

/* Whether a `from` names the database itself, since it would not take the table from any other. */
static bool is_asked_for(const dw_sync_table *self, const struct schema *schema)
{
    struct upstream_table elsewhere = self->name;
    elsewhere.database = "";
    SCHEMA_EACH (relation, schema) {
        if (relation_is_fed(relation, &self->name) && relation->from_database &&
            (strchr(relation->from_database, '*') || !relation_is_fed(relation, &elsewhere)))
            return true;
    }
    return schema_routes_from(schema, &self->name) && !schema_routes_from(schema, &elsewhere);
}

/* Two upstreams may be two databases of one server, whose log has both. */
static bool is_in_reach(const dw_sync_table *self, const struct schema *schema)
{
    const dw_sync *sync = self->sync;
    if (!sync->home || strcmp(self->name.database, sync->home) == 0)
        return true;
    for (size_t i = 0; i < schema->upstream_count; i++) {
        if (strcmp(schema->upstreams[i].database, self->name.database) == 0)
            return false;
    }
    return is_asked_for(self, schema);
}

void sync_table_update(dw_sync_table *self)
{
    const struct schema *schema = self->sync->ingest->schema;
    if (self->is_known && self->generation == schema->generation)
        return;
    self->is_known = true;
    self->generation = schema->generation;
    self->takers.size = 0;
    bool in_reach = is_in_reach(self, schema);
    self->has_routes = in_reach && schema_routes_from(schema, &self->name);
    for (size_t i = 0; in_reach && i < schema->relation_count; i++) {
        if (relation_is_fed(&schema->relations[i], &self->name))
            buf_add(&self->takers, &i, sizeof i);
    }
}

bool dw_sync_captures(dw_sync_table *self)
{
    sync_table_update(self);
    return self->takers.size || self->has_routes;
}

bool dw_sync_shares(dw_sync_table *self, dw_sync_table *other)
{
    sync_table_update(self);
    sync_table_update(other);
    TAKER_EACH (own, self) {
        TAKER_EACH (theirs, other) {
            if (*own == *theirs)
                return true;
        }
    }
    return false;
}

/* ---- Columns ---- */

void dw_sync_columns_clear(dw_sync_table *self)
{
    for (size_t i = 0; i < BUF_COUNT(&self->columns, struct sync_column); i++)
        free(BUF_ITEMS(&self->columns, struct sync_column)[i].name.text);
    self->columns.size = 0;
}

dw_status dw_sync_column(dw_sync_table *self, const char *name, const char *type, unsigned flags,
                         dw_error *err)
{
    struct sync_column *column = buf_push(&self->columns, sizeof *column);
    if (!column)
        return sync_result(self->sync, err);
    *column = (struct sync_column){.name = {strdup(name), strlen(name)}, .flags = flags};
    if (!column->name.text)
        err_memory(self->sync->err);
    if (type && !type_parse(type, &column->type))
        err_set(self->sync->err, DW_USAGE, "%s.%s: unknown type \"%s\"", self->label, name, type);
    return sync_result(self->sync, err);
}

/* ---- Rows ---- */

bool dw_sync_same_value(const dw_value *a, const dw_value *b)
{
    if (a->type != b->type || a->type == DW_NULL)
        return a->type == b->type;
    if (a->type == DW_TEXT || a->type == DW_DECIMAL)
        return bytes_equal(bytes_of(a->text, a->size), bytes_of(b->text, b->size));
    return a->type == DW_FLOAT ? a->real == b->real : a->integer == b->integer;
}

static bool is_digit(uint8_t byte)
{
    return byte >= '0' && byte <= '9';
}

/* Tells a server's number from its "NaN" and "-Infinity". */
static bool is_numeral(const struct sync_column *column, struct bytes text)
{
    dw_type type = column->type.id;
    return (type == DW_INT || type == DW_DECIMAL || type == DW_FLOAT) && text.size &&
           is_digit(text.data[text.size - 1]);
}

/* A live table keeps a value as it is spelled, so a timestamp is spelled in one way. */
static dw_value as_timestamp(const dw_value *value)
{
    struct moment moment;
    if (moment_scan(bytes_of(value->text, value->size), DW_DATES_YMD, &moment) != SPELLING_GOOD)
        return *value;
    int64_t wall = day_midnight(moment.day) + moment.clock - (moment.zoned ? moment.offset : 0);
    return wall_in_range(wall) ? (dw_value){.type = DW_TIMESTAMP, .integer = wall} : *value;
}

static void set_text(struct json *node, const struct sync_column *column)
{
    node->type = is_numeral(column, node->text) ? JSON_NUMBER : JSON_STRING;
    if (!utf8_valid(node->text)) {
        node->meaning = MEANING_UNREADABLE;
        node->text = bytes_text("the text is not UTF-8");
    }
}

static void set_member(struct json *node, const struct sync_column *column, const dw_value *given,
                       struct room *room)
{
    *node = (struct json){.name = bytes_of(column->name.text, column->name.size), .span = 1};
    if (!given) {
        node->meaning = MEANING_ABSENT;
        return;
    }
    dw_value value =
        given->type == DW_TEXT && column->type.id == DW_TIMESTAMP ? as_timestamp(given) : *given;
    node->text = value_text(&value, room);
    if (value.type == DW_TEXT)
        set_text(node, column);
    else if (value.type == DW_INT || value.type == DW_DECIMAL ||
             (value.type == DW_FLOAT && isfinite(value.real)))
        node->type = JSON_NUMBER;
    else if (value.type != DW_NULL)
        node->type = value.type == DW_BOOL ? JSON_BOOL : JSON_STRING;
    if (value.type == DW_TIMESTAMP && column->flags & DW_COLUMN_UTC) {
        room->bytes[node->text.size++] = 'Z';
        node->meaning = MEANING_INSTANT;
    }
}

/* NULL if the image lacks it. */
static const dw_value *value_in(struct row_image image, size_t column)
{
    return image.values && !(image.absent && image.absent[column]) ? &image.values[column] : NULL;
}

/* The event's row has each value from after the change, or else from before it. Its old values are
 * those that have changed. */
static void set_rows(dw_sync_table *self, struct row_image before, struct row_image after,
                     struct event *event)
{
    size_t count = BUF_COUNT(&self->columns, struct sync_column);
    const struct sync_column *columns = BUF_ITEMS(&self->columns, struct sync_column);
    struct json *data = (struct json *)buf_room(&self->nodes, 2 * (count + 1) * sizeof *data);
    struct room *rooms = (struct room *)buf_room(&self->rooms, 2 * count * sizeof *rooms);
    if (!data || !rooms)
        return;
    struct json *old = data + count + 1;
    *data = (struct json){.type = JSON_OBJECT, .span = (uint32_t)count + 1};
    *old = (struct json){.type = JSON_OBJECT, .span = 1};
    for (size_t i = 0; i < count; i++) {
        const dw_value *was = value_in(before, i), *is = value_in(after, i);
        set_member(&data[i + 1], &columns[i], is ? is : was, &rooms[i]);
        if (was && is && !dw_sync_same_value(was, is))
            set_member(&old[old->span++], &columns[i], was, &rooms[count + i]);
    }
    event->data = data;
    event->old = old->span > 1 ? old : NULL;
}

static void write_object(struct buf *out, const struct json *object)
{
    size_t start = out->size;
    JSON_EACH (member, object) {
        if (member->meaning == MEANING_ABSENT)
            continue;
        buf_byte(out, out->size == start ? '{' : ',');
        json_write_string(out, member->name);
        buf_byte(out, ':');
        if (member->type == JSON_NULL)
            buf_bytes(out, bytes_text("null"));
        else
            json_write_string(out, member->text);
    }
    buf_bytes(out, bytes_text(out->size == start ? "{}" : "}"));
}

COLD_PATH static struct bytes write_route(struct buf *out, const struct event *event)
{
    out->size = 0;
    buf_byte(out, '[');
    write_object(out, event->data);
    buf_byte(out, ',');
    write_object(out, event->old);
    buf_byte(out, ']');
    return buf_view(out);
}

/* A name is noted only with the first row that has it, and that row may never be stored. */
COLD_PATH static void count_names(dw_ingest *ingest, struct bytes notes)
{
    struct note note;
    for (struct unpack in = unpack_of(notes); note_take(&in, &note);) {
        if (note.kind == NOTE_SEEN)
            census_add_name(&ingest->census, &note);
    }
}

bool sync_encode(dw_sync_table *self, enum op op, struct row_image before, struct row_image after,
                 struct sync_item *item, bool *bad_key)
{
    dw_sync *sync = self->sync;
    dw_ingest *ingest = sync->ingest;
    struct item given = {.event = {.op = op,
                                   .exact_order = true,
                                   .whole_row = true,
                                   .database = bytes_text(self->name.database),
                                   .schema = bytes_text(self->name.schema),
                                   .table = bytes_text(self->name.name)}};
    if (op != OP_TRUNCATE)
        set_rows(self, before, after, &given.event);
    if (failed(sync->err))
        return false;
    encoder_use(ingest->encoder, ingest->schema);
    encodings_clear(&ingest->encodings);
    const struct encoded *encoded = encode_item(ingest->encoder, &given, &ingest->encodings);
    if (!err_copy(sync->err, &ingest->encoder->err) || !encoded)
        return false;
    *bad_key = encoded->verdict == VERDICT_REJECTED && encoded->bad_key;
    *item = (struct sync_item){.verdict = encoded->verdict,
                               .op = op,
                               .inherits = encoded->inherits,
                               .changes = buf_view(&ingest->encodings.bytes),
                               .notes = buf_view(&ingest->encodings.notes)};
    if (item->notes.size || item->verdict == VERDICT_REJECTED) {
        item->label = bytes_of(self->label, strlen(self->label) + 1);
        count_names(ingest, item->notes);
    }
    if (encoded->is_route)
        item->route = write_route(&sync->route, &given.event);
    return !failed(sync->err);
}

void sync_refuse_key(dw_sync_table *self, const struct sync_item *item)
{
    err_store(self->sync->err, DW_CAUSE_NONE,
              "a key of %s does not fit: %.*s; mend that row upstream, or put a source or a route "
              "with a key that does in the place of that one",
              self->label, BYTES_ARGS(item->changes));
}
