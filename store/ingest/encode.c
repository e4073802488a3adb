#include "ingest/encode.h"

#include <stdlib.h>

void encodings_init(struct encodings *self, dw_error *err)
{
    *self = (struct encodings){.items.err = err, .bytes.err = err, .notes.err = err};
}

void encodings_clear(struct encodings *self)
{
    self->items.size = self->bytes.size = self->notes.size = 0;
}

void encodings_free(struct encodings *self)
{
    buf_free(&self->items);
    buf_free(&self->bytes);
    buf_free(&self->notes);
}

struct encoder *encoder_new(const struct encoder_setup *setup, dw_error *err)
{
    struct encoder *self = alloc(err, 1, sizeof *self);
    if (!self)
        return NULL;
    self->setup = setup;
    self->masker = setup->masker;
    self->converter.rules = (struct value_rules){.masker = &self->masker,
                                                 .date_order = setup->reading.date_order,
                                                 .decimal_comma = setup->reading.decimal_comma,
                                                 .arena = &self->arena};
    self->mappings.seed = setup->seed;
    self->mappings.arena.err = self->mappings.known.err = self->arena.err = &self->err;
    self->converter.cells.err = self->converter.rooms.err = &self->err;
    self->converter.row.err = self->converter.missing.err = &self->err;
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
    buf_free(&self->converter.cells);
    buf_free(&self->converter.rooms);
    buf_free(&self->converter.row);
    buf_free(&self->converter.missing);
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
    self->converter.rules.zone = schema->zone;
}

/* Each source of the table has lost the event, whichever target had the fault. */
COLD_PATH static enum verdict blame_targets(const struct mapping *mapping,
                                            const struct column *faulty, struct encodings *out)
{
    struct bytes name = bytes_text(faulty ? faulty->name : "");
    for (size_t t = 0; mapping && t < mapping->target_count; t++)
        note_add(&out->notes, &(struct note){mapping->targets[t].index, NOTE_REJECTED, name, {0}});
    return VERDICT_REJECTED;
}

static enum verdict encode_event(struct encoder *self, const struct event *event,
                                 struct encoded *encoded, struct encodings *out, dw_error *why)
{
    if (event->exported)
        return restore_encode(self, event, out, why);
    struct mapping *mapping =
        event->op == OP_IGNORED ? NULL : mappings_find(&self->mappings, event);
    if (!mapping)
        return VERDICT_IGNORED;
    encoded->table = mapping->table_hash;
    encoded->owner = mapping->owner;
    if (event->op == OP_BOOTSTRAP_START || event->op == OP_BOOTSTRAP_COMPLETE)
        return VERDICT_IGNORED;
    if (!mapping->target_count && !mapping->has_routes)
        return VERDICT_UNROUTED;

    uint64_t identity = mapping_match(&self->mappings, mapping, event, &encoded->images, why);
    struct conversion conversion = {.converter = &self->converter,
                                    .event = event,
                                    .mapping = mapping,
                                    .changes = &out->bytes,
                                    .notes = &out->notes,
                                    .why = why,
                                    .doubt = event->doubt};
    for (size_t t = 0; t < mapping->target_count && !failed(why); t++)
        convert_for_target(&conversion, &mapping->targets[t]);
    if (self->arena.blocks)
        arena_free(&self->arena);
    if (failed(why)) {
        encoded->bad_key = conversion.faulty && conversion.faulty->in_key;
        return blame_targets(mapping, conversion.faulty, out);
    }
    encoded->is_route = mapping->has_routes && event->op != OP_TRUNCATE;
    if (out->bytes.size == encoded->bytes.offset && !encoded->is_route)
        return VERDICT_IGNORED;
    encoded->identity = identity;
    encoded->inherits = conversion.inherits;
    encoded->event.doubt = conversion.doubt;
    return VERDICT_TAKEN;
}

/* As encode_item, but digests may be left in the converter's queue. */
HOT_PATH static struct encoded *encode_next(struct encoder *self, const struct item *item,
                                            struct encodings *out)
{
    struct encoded *encoded = failed(&self->err) ? NULL : buf_push(&out->items, sizeof *encoded);
    const struct event *event = &item->event;
    dw_error why;
    err_clear(&why);
    if (encoded) {
        *encoded = (struct encoded){.verdict = VERDICT_REJECTED,
                                    .event.op = OP_IGNORED,
                                    .text = item->text,
                                    .line = item->line,
                                    .bytes.offset = out->bytes.size,
                                    .notes.offset = out->notes.size};
        self->mappings.notes = &out->notes;
        if (!item->problem) {
            encoded->event = *event;
            encoded->verdict = encode_event(self, event, encoded, out, &why);
        } else if (event->plain || event->table.size) {
            blame_targets(mappings_find(&self->mappings, event), NULL, out);
        }
        if (encoded->verdict == VERDICT_REJECTED) {
            md5_queue_flush(&self->converter.digests, &out->bytes);
            out->bytes.size = encoded->bytes.offset;
            buf_bytes(&out->bytes, bytes_text(item->problem ? item->problem : why.message));
        }
        encoded->bytes.size = out->bytes.size - encoded->bytes.offset;
        encoded->notes.size = out->notes.size - encoded->notes.offset;
    }
    if (why.code == DW_STORE)
        err_copy(&self->err, &why);
    return err_copy(&self->err, out->items.err) && !failed(&self->err) ? encoded : NULL;
}

struct encoded *encode_item(struct encoder *self, const struct item *item, struct encodings *out)
{
    struct encoded *encoded = encode_next(self, item, out);
    md5_queue_flush(&self->converter.digests, &out->bytes);
    return encoded;
}

bool encode_chunk(struct encoder *self, const struct schema *schema, const struct chunk *chunk,
                  struct encodings *out)
{
    struct item item;
    encoder_use(self, schema);
    encodings_clear(out);
    reader_start(self->reader, chunk);
    bool whole = true;
    while (whole && reader_next(self->reader, &item, &self->err)) {
        const struct encoded *encoded = encode_next(self, &item, out);
        whole = encoded && !encoded_is_barrier(encoded);
    }
    md5_queue_flush(&self->converter.digests, &out->bytes);
    return whole && !failed(&self->err);
}
