#include "ingest/census.h"

#include "catalog/drift.h"
#include "catalog/state.h"
#include "ingest/ingest.h"

void census_free(struct census *self)
{
    buf_free(&self->seen);
    arena_free(&self->arena);
    self->inserts = NULL;
}

void census_add_name(struct census *self, const struct note *note)
{
    buf_varint(&self->seen, self->inserts ? self->inserts[note->relation].count : 0);
    note_add(&self->seen, note);
}

/* `missing` has slots in the order of the source's columns. */
static void add_partial_insert(struct census *self, const struct relation *source,
                               struct inserts *inserts, struct bytes missing)
{
    if (!inserts->last)
        inserts->last = arena_alloc(&self->arena, source->layout.slots, sizeof *inserts->last);
    struct unpack in = unpack_of(missing);
    uint64_t next_missing = take_varint(&in);
    for (size_t i = 0; inserts->last && i < source->column_count; i++) {
        size_t slot = source->columns[i].slot;
        if (slot == next_missing)
            next_missing = in.left ? take_varint(&in) : UINT64_MAX;
        else
            inserts->last[slot] = inserts->count;
    }
}

void census_add_insert(struct census *self, const struct schema *schema, size_t relation,
                       struct bytes notes)
{
    if (!self->inserts &&
        !(self->inserts = arena_alloc(&self->arena, schema->relation_count, sizeof *self->inserts)))
        return;
    struct inserts *inserts = &self->inserts[relation];
    struct note note;
    inserts->count++;
    if (note_find(notes, NOTE_MISSING, relation, &note))
        add_partial_insert(self, &schema->relations[relation], inserts, note.detail);
    else
        inserts->last_whole = inserts->count;
}

static void warn_if_merged(dw_ingest *ingest, const struct relation *source, enum seen_kind kind)
{
    bool databases = kind == SEEN_DATABASE;
    ingest->scratch.size = 0;
    if (relation_is_sharded(source) || seen_list(&ingest->txn, source, kind, &ingest->scratch) < 2)
        return;
    if (databases && source->from_database)
        return; /* its "from" names a schema, or has been changed */
    store_notice(ingest->store,
                 "%s is now fed by several %s (%s), whose keys may collide; set its \"from\" to "
                 "%s.%s for one, or to *.%s for all",
                 source->name, databases ? "databases" : "schemas", buf_string(&ingest->scratch),
                 databases ? "DATABASE" : "DATABASE.SCHEMA", source->from_table,
                 source->from_table);
}

static void write_name(dw_ingest *ingest, const struct note *note, bool after_inserts)
{
    const struct relation *source = batch_relation(ingest, note->relation);
    enum seen_kind kind = note->detail.data[0];
    if (!source || !seen_add(&ingest->txn, source, kind, note->name))
        return;
    if (kind != SEEN_COLUMN) {
        warn_if_merged(ingest, source, kind);
        return;
    }
    if (after_inserts || state_get(&ingest->txn, source).last_event)
        drift_put_newcomer(&ingest->txn, source, note->name);
    if (ingest->options.reading.kind != DW_INPUT_EVENTS) /* it may be a misspelt header */
        store_notice(ingest->store, "%s has no column \"%.*s\": it is not stored", source->name,
                     BYTES_ARGS(note->name));
}

static void write_inserts(dw_ingest *ingest, size_t index)
{
    const struct inserts *inserts = &ingest->census.inserts[index];
    const struct relation *source = inserts->count ? batch_relation(ingest, index) : NULL;
    if (!source || source->kind != KIND_SOURCE)
        return;
    uint64_t last[DW_COLUMNS_MAX];
    size_t slots = ingest->schema->relations[index].layout.slots;
    for (size_t slot = 0; slot < slots; slot++) {
        uint64_t partial = inserts->last ? inserts->last[slot] : 0;
        last[slot] = partial > inserts->last_whole ? partial : inserts->last_whole;
    }
    drift_put_inserts(&ingest->txn, source, inserts->count, last, slots);
}

void census_write(dw_ingest *ingest)
{
    struct census *self = &ingest->census;
    struct note note;
    for (struct unpack in = unpack_of(buf_view(&self->seen)); in.left && !failed(&ingest->err);) {
        bool after_inserts = take_varint(&in) > 0;
        if (note_take(&in, &note))
            write_name(ingest, &note, after_inserts);
    }
    for (size_t i = 0; self->inserts && i < ingest->schema->relation_count; i++)
        write_inserts(ingest, i);
    census_free(self);
}
