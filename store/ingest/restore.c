/* Takes in the events that another store exported: see event/exported.h. */
#include <assert.h>
#include <nettle/base16.h>

#include "catalog/catalog.h"
#include "event/exported.h"
#include "ingest/encode.h"

static bool is_record(struct bytes packed, struct record *record)
{
    return packed.size > RECORD_SUFFIX_BYTES &&
           record_unpack(
               (struct bytes){0}, packed.data,
               bytes_of(packed.data + RECORD_SUFFIX_BYTES, packed.size - RECORD_SUFFIX_BYTES),
               record) &&
           record->row.size == 0 && record->restored &&
           record->place.time >= record_own_time(record);
}

/* Notes the line's day and record, for the sequence. */
static bool note_record(const struct event *event, size_t source, struct buf *notes, dw_error *why)
{
    const struct json *day = json_member(event->exported, "day"),
                      *hex = json_member(event->exported, "record");
    uint8_t packed[RECORD_SUFFIX_BYTES + RECORD_HEAD_BYTES_MAX];
    size_t size = 0;
    struct base16_decode_ctx decoder;
    struct record record;
    base16_decode_init(&decoder);
    if (!day || !day_of_text(day->text) || !hex || hex->text.size > 2 * sizeof packed ||
        !base16_decode_update(&decoder, &size, packed, hex->text.size,
                              (const char *)hex->text.data) ||
        !is_record(bytes_of(packed, size), &record))
        return err_set(why, DW_DATA, "its \"day\" or \"record\" is not as an export wrote it");
    note_add(notes, &(struct note){source, NOTE_RESTORED, day->text, bytes_of(packed, size)});
    return true;
}

dw_day restored_header(struct bytes notes, struct record *header)
{
    struct unpack in = unpack_of(notes);
    struct note note = {0};
    note_take(&in, &note);
    assert(note.kind == NOTE_RESTORED);
    is_record(note.detail, header);
    return day_of_text(note.name);
}

static bool check_secret(const struct encoder *self, const struct event *event, dw_error *why)
{
    const struct json *secret = json_member(event->exported, "secret");
    if (!secret)
        return true;
    uint8_t digest[MASK_BYTES_MAX] = {0};
    char ours[2 * EXPORTED_SECRET_BYTES];
    if (self->masker.keyed)
        catalog_fingerprint(&self->masker, digest);
    hex_print(ours, bytes_of(digest, EXPORTED_SECRET_BYTES));
    return bytes_equal(secret->text, bytes_of(ours, sizeof ours)) ||
           err_set(why, DW_DATA, "it was exported from a store with another mask key");
}

static bool parse_cells(struct encoder *self, const struct relation *source,
                        const struct json *data, struct cell *cells, struct room *rooms,
                        dw_error *why)
{
    /* The values are as they are printed: masked, and in the warehouse's zone. */
    struct value_rules rules = {.zone = self->mappings.schema->zone, .arena = &self->arena};
    memset(cells, 0, source->layout.slots * sizeof *cells);
    size_t at =
        0; /* members come in the order of the columns, so the search starts at the last one */
    JSON_EACH (member, data) {
        size_t tried = 0;
        for (; tried < source->column_count && !bytes_are(member->name, source->columns[at].name);
             tried++)
            at = (at + 1) % source->column_count;
        if (tried == source->column_count)
            return err_set(
                why, DW_DATA,
                "%s has no column \"%.*s\": apply the definition of the store that exported it",
                source->name, BYTES_ARGS(member->name));
        const struct column *column = &source->columns[at];
        struct type type = column->type;
        type.zone = NULL;
        if (member->type == JSON_NULL)
            cells[column->slot] = (struct cell){.state = CELL_NULL};
        else if (!value_parse(&type, member, &rules, &cells[column->slot], &rooms[at], why)) {
            err_wrap(why, "%s", column->name);
            return false;
        }
    }
    return true;
}

static bool make_key(const struct relation *source, const struct cell *cells, struct key *key,
                     dw_error *why)
{
    for (size_t k = 0; k < source->key_count; k++) {
        const struct column *column = source->key[k];
        if (cells[column->slot].state != CELL_VALUE ||
            !key_add(key, &column->type, &cells[column->slot]))
            return err_set(why, DW_DATA, "%s: it has no value that fits the key of %s",
                           column->name, source->name);
    }
    return true;
}

COLD_PATH enum verdict restore_encode(struct encoder *self, const struct event *event,
                                      struct encodings *out, dw_error *why)
{
    const struct schema *schema = self->mappings.schema;
    const struct relation *source = NULL;
    SCHEMA_EACH (relation, schema) {
        if (relation->kind == KIND_SOURCE && bytes_are(event->table, relation->name))
            source = relation;
    }
    if (!source || (self->mappings.only && source != self->mappings.only))
        return VERDICT_UNROUTED;
    size_t index = (size_t)(source - schema->relations);
    struct converter *converter = &self->converter;
    struct cell *cells =
        (struct cell *)buf_room(&converter->cells, source->layout.slots * sizeof *cells);
    struct room *rooms =
        (struct room *)buf_room(&converter->rooms, source->column_count * sizeof *rooms);
    struct key key;
    key_clear(&key);
    bool good =
        cells && rooms && check_secret(self, event, why) &&
        note_record(event, index, &out->notes, why) &&
        (event->op == OP_TRUNCATE || (parse_cells(self, source, event->data, cells, rooms, why) &&
                                      make_key(source, cells, &key, why)));
    converter->row.size = 0;
    if (good && (event->op == OP_INSERT || event->op == OP_UPDATE))
        row_encode(&source->layout, cells, &converter->row);
    if (good)
        change_add(&out->bytes,
                   &(struct change){index, event->op, key_view(&key), buf_view(&converter->row)});
    arena_free(&self->arena);
    return good ? VERDICT_TAKEN : VERDICT_REJECTED;
}
