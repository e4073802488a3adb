/* All that depends on the order in which events arrive, on one thread: which of several identical
 * lines an event is, which log and which snapshot it belongs to, and its time and day. */
#include <inttypes.h>

#include "event/identity.h"
#include "ingest/ingest.h"
#include "ingest/reroute.h"

#define YEAR_2000 (INT64_C(946684800) * SECOND)

/* One item while it is being taken. */
struct taking {
    const struct encoded *item;
    const struct origin *origin;
    struct bytes changes; /* or the reason for a reject */
    struct bytes notes;
    struct record header; /* what the records of all its changes share */
};

/* ---- Rejects and notes ---- */

static uint64_t line_of(const struct taking *taking)
{
    return taking->origin->first_line + taking->item->line;
}

/* The reason is about that relation; or with SIZE_MAX, about the last one that the event reached.
 */
static struct reject reject_of(const dw_ingest *self, const struct taking *taking,
                               struct bytes reason, size_t relation)
{
    struct reject reject = {bytes_text(taking->origin->name), line_of(taking), .reason = reason};
    struct note note;
    for (struct unpack in = unpack_of(taking->notes); note_take(&in, &note);) {
        if (note.kind == NOTE_KEY && (relation == SIZE_MAX || relation == note.relation)) {
            reject.relation = bytes_text(self->schema->relations[note.relation].name);
            reject.key = note.name;
        }
    }
    return reject;
}

static void reject(dw_ingest *self, const struct taking *taking, struct bytes reason)
{
    self->run.tallies[TALLY_REJECTED]++;
    rejects_add(&self->rejects, reject_of(self, taking, reason, SIZE_MAX), taking->item->text);
}

/* For an event that was encoded, and has turned out to be no good. */
static void reject_taken(dw_ingest *self, const struct taking *taking, const dw_error *why)
{
    struct change change;
    reject(self, taking, bytes_text(why->message));
    for (struct unpack in = unpack_of(taking->changes); change_take(&in, &change);)
        rejects_blame(&self->rejects, &self->schema->relations[change.relation], DRIFT_REJECTED,
                      (struct bytes){0});
}

static void take_notes(dw_ingest *self, const struct taking *taking, bool is_stored)
{
    struct note note;
    for (struct unpack in = unpack_of(taking->notes); note_take(&in, &note);) {
        const struct relation *relation = &self->schema->relations[note.relation];
        if (note.kind == NOTE_SEEN && !is_stored) {
            census_add_name(&self->census, &note);
        } else if (note.kind == NOTE_REJECTED) {
            rejects_blame(&self->rejects, relation, DRIFT_REJECTED, note.name);
        } else if (note.kind == NOTE_UNFIT && is_stored) {
            rejects_blame(&self->rejects, relation, DRIFT_UNFIT, note.name);
            rejects_add_unfit(&self->rejects, reject_of(self, taking, note.detail, note.relation));
        }
    }
}

/* ---- Identity ---- */

static uint64_t number_for_key(const struct taking *taking, struct bytes key, struct images images,
                               uint64_t number)
{
    const struct encoded *item = taking->item;
    return flips_number(&taking->origin->input->flips, &item->event, hash_bytes(key, item->table),
                        item->identity, &images, number);
}

/* A change of key takes a row from one key and gives it to another. If it is a flip for either, it
 * is stored for both, so both must know. */
static uint64_t number_key_change(const struct taking *taking, struct bytes old_key,
                                  struct bytes new_key, uint64_t number)
{
    struct images row = taking->item->images;
    struct images taken = {row.before, NO_ROW_IMAGE};
    struct images given = {row.before ? NO_ROW_IMAGE : 0, row.after};
    uint64_t of_old = number_for_key(taking, old_key, taken, number);
    uint64_t of_both = number_for_key(taking, new_key, given, of_old);
    return of_both > of_old ? number_for_key(taking, old_key, taken, of_both) : of_both;
}

/* Format 1 took a flip for a replay. Stored now, it would come after the changes that followed. */
static bool is_of_format_1(const dw_ingest *self, const struct taking *taking)
{
    struct change change;
    for (struct unpack in = unpack_of(taking->changes); change_take(&in, &change);)
        if (taking->item->event.time <= self->schema->relations[change.relation].format_1_through)
            return true;
    return false;
}

/* How many identical lines came before this one, each a separate event. */
static uint64_t number_line(const dw_ingest *self, const struct taking *taking)
{
    const struct encoded *item = taking->item;
    uint64_t number = repeats_number(&taking->origin->input->repeats, &item->event, item->identity);
    struct unpack in = unpack_of(taking->changes);
    struct change change;
    if (!item->event.may_flip || item->verdict != VERDICT_TAKEN || is_of_format_1(self, taking) ||
        !change_take(&in, &change))
        return number;
    /* The keys of one target are enough. An update that changes the key has two. */
    struct note old;
    if (item->event.op != OP_UPDATE ||
        !note_find(taking->notes, NOTE_OLD_KEY, change.relation, &old))
        return number_for_key(taking, change.key, item->images, number);
    if (change.op == OP_DELETE)
        change_take(&in, &change);
    return number_key_change(taking, old.name, change.key, number);
}

/* ---- Time ---- */

bool sequence_check_time(const dw_ingest *self, dw_instant time, dw_error *why)
{
    if (time < YEAR_2000)
        return err_set(why, DW_DATA, "the event's time is before 2000");
    return time <= self->now + DAY_MICROS ||
           err_set(why, DW_DATA, "the event's time is over a day ahead of the clock");
}

static bool check_seals(const dw_ingest *self, struct bytes changes, dw_day day, dw_error *why)
{
    struct change change;
    for (struct unpack in = unpack_of(changes); change_take(&in, &change);)
        if (day <= BUF_ITEMS(&self->sealed, dw_day)[change.relation])
            return err_set(why, DW_DATA, "the event's day, %s, is sealed in %s", DAY_TEXT(day),
                           self->schema->relations[change.relation].name);
    return true;
}

static void note_bootstrap(dw_ingest *self, const struct encoded *item)
{
    dw_error why;
    err_clear(&why);
    bool starts =
        item->event.op == OP_BOOTSTRAP_START && sequence_check_time(self, item->event.time, &why);
    struct bootstrap *bootstrap = bootstrap_find(self, item->table, starts);
    if (bootstrap)
        *bootstrap = (struct bootstrap){item->table, starts ? item->event.time : 0, true};
}

/* Gives a taken event its times, and returns its day; DW_DAY_NONE if `why` fails. */
static dw_day date_event(dw_ingest *self, struct taking *taking, dw_error *why)
{
    const struct event *event = &taking->item->event;
    struct record *header = &taking->header;
    header->stated = event->plain ? self->rows_time : event->time;
    if (!event->plain && !sequence_check_time(self, event->time, why))
        return DW_DAY_NONE;
    const struct bootstrap *bootstrap =
        event->bootstrap ? bootstrap_find(self, taking->item->table, false) : NULL;
    if (bootstrap && bootstrap->start && bootstrap->start < event->time)
        header->backdated = event->time - bootstrap->start;
    header->place.time = record_own_time(header);
    header->dated = self->options.day != DW_DAY_NONE;
    return header->dated ? self->options.day : calendar_day(&self->calendar, header->place.time);
}

/* ---- Place ---- */

COLD_PATH static void tell_restart(const dw_ingest *self, const struct taking *taking)
{
    store_notice(
        self->store,
        "%s:%" PRIu64 ": the upstream's log has started again, as after a failover or a "
        "restore: time orders its events against earlier ones; after a failover, Maxwell's "
        "output_server_id=true says so sooner",
        taking->origin->name, line_of(taking));
}

/* An input's snapshot is named after its first reading, so it is the same when it is run again.
 * The time is part of the name, since the next snapshot may well begin with the same row. */
static uint16_t snapshot_name(const struct record *first)
{
    uint64_t time = htole64((uint64_t)first->stated);
    return (uint16_t)(hash_bytes(bytes_of(&time, sizeof time), first->identity) | 1);
}

static uint16_t snapshot_of(dw_ingest *self, struct input_state *input, const struct record *header)
{
    if (header->place.reading) {
        input->snapshot = input->snapshot ? input->snapshot : snapshot_name(header);
        day_span_add(&input->readings, calendar_day(&self->calendar, header->place.time));
        if (header->place.time > input->last_reading)
            input->last_reading = header->place.time;
        return input->snapshot;
    }
    if (header->place.time >= input->last_reading)
        return 0;
    day_span_add(&self->readings, input->readings.from);
    day_span_add(&self->readings, input->readings.through);
    return input->snapshot;
}

static void place_event(dw_ingest *self, struct taking *taking)
{
    const struct event *event = &taking->item->event;
    struct place *place = &taking->header.place;
    place->plain = event->plain;
    place->exact_order = event->exact_order;
    if (event->plain || event->exact_order)
        return;
    place->reading = event->reading;
    place->partition = taking->origin->partition;
    place->offset = taking->origin->offset;
    place->position = event_position(event);
    place->snapshot = snapshot_of(self, taking->origin->input, &taking->header);
    taking->header.salted = event->position_is_salt;
    bool restart = false;
    if (place->position.known)
        place->log = logs_identify(&self->logs, taking->item->owner, event, &restart);
    if (restart)
        tell_restart(self, taking);
}

/* ---- One item ---- */

/* A `from` with no star takes its table from every database and schema. As with shards, a truncate
 * of one must not close the rows of the others. It is a barrier, so all of them have been noted. */
COLD_PATH static bool check_truncate(dw_ingest *self, const struct taking *taking, dw_error *why)
{
    const struct event *event = &taking->item->event;
    if (event->exact_order) /* an upstream's: it names no table here */
        return true;
    struct arena arena = {.err = &self->err};
    struct upstream_table table = {arena_string(&arena, event->database),
                                   arena_string(&arena, event->schema),
                                   arena_string(&arena, event->table)};
    struct change change;
    for (struct unpack in = unpack_of(taking->changes);
         !failed(&self->err) && !failed(why) && change_take(&in, &change);) {
        const struct relation *source = batch_relation(self, change.relation);
        self->scratch.size = 0;
        if (source && source->kind == KIND_SOURCE &&
            seen_elsewhere(&self->txn, source, &table, &self->scratch))
            err_set(why, DW_DATA,
                    "%s was truncated, and %s has the rows of that table in %s too; ingest a full "
                    "dump of them all to close the right rows, or name one in its \"from\"",
                    table.name, source->name, buf_string(&self->scratch));
    }
    arena_free(&arena);
    return !failed(why);
}

/* Adds the event to the batch, unless `why` fails. `route` is the event itself if it is a route. */
static void admit(dw_ingest *self, struct taking *taking, const struct event *route, dw_error *why)
{
    const struct encoded *item = taking->item;
    dw_day day = date_event(self, taking, why);
    if (!day || !check_seals(self, taking->changes, day, why) ||
        (item->event.op == OP_TRUNCATE && !check_truncate(self, taking, why)))
        return;
    place_event(self, taking);
    bool rerouted = route && reroute(&self->txn, route, &taking->header, why);
    if (failed(why))
        return;
    bool inherited = item->inherits &&
                     inherit(self, item, &taking->header, day, taking->notes, &taking->changes);
    if (item->event.doubt == DOUBT_LOST_VALUE && !inherited)
        doubts_tell(&self->doubts, self->store, DOUBT_LOST_VALUE);
    take_notes(self, taking, true);
    struct change change;
    for (struct unpack in = unpack_of(taking->changes);
         item->event.op == OP_INSERT && change_take(&in, &change);)
        census_add_insert(&self->census, self->schema, change.relation, taking->notes);
    batch_add(self, &taking->header, day, taking->changes, rerouted ? FATE_STORED : FATE_DUPLICATE);
}

/* An exported event brings its identity, its times, its place and its day along. */
COLD_PATH static void admit_restored(dw_ingest *self, struct taking *taking, dw_error *why)
{
    struct record *header = &taking->header;
    dw_day day = restored_header(taking->notes, header);
    dw_day latest = calendar_day(&self->calendar, self->now) + 1;
    /* A day that was given ends up to two days ahead, so it is the day that is checked. */
    if (header->stated < YEAR_2000 - DAY_MICROS ||
        header->place.time > self->now + 3 * DAY_MICROS ||
        header->stated > self->now + 3 * DAY_MICROS || day > latest)
        err_set(why, DW_DATA, "the event's time is before 2000, or over a day ahead of the clock");
    else if (check_seals(self, taking->changes, day, why)) {
        /* Its day may be another than that of its time, as under another time zone. */
        header->dated |= day != calendar_day(&self->calendar, header->place.time);
        batch_add(self, header, day, taking->changes, FATE_DUPLICATE);
    }
}

static struct bytes slice(const struct buf *buf, struct extent extent)
{
    return extent.size ? bytes_of(buf->data + extent.offset, extent.size) : (struct bytes){0};
}

static void take(dw_ingest *self, const struct encodings *encodings, const struct encoded *item,
                 const struct event *route, const struct origin *origin)
{
    const struct event *event = &item->event;
    struct taking taking = {.item = item,
                            .origin = origin,
                            .changes = slice(&encodings->bytes, item->bytes),
                            .notes = slice(&encodings->notes, item->notes)};
    take_notes(self, &taking, false);
    if (event->op != OP_IGNORED || event->doubt)
        doubts_meet(&self->doubts, self->store,
                    event->doubt == DOUBT_LOST_VALUE ? DOUBT_NONE : event->doubt);
    if (event->op != OP_IGNORED && !event->exported)
        taking.header.identity = identity_numbered(item->identity, number_line(self, &taking));
    if (event->op == OP_BOOTSTRAP_START || event->op == OP_BOOTSTRAP_COMPLETE)
        note_bootstrap(self, item);
    if (event->op == OP_DELETE && event->splits_key_change)
        inherit_note_delete(self, item, taking.header.identity, taking.notes);

    dw_error why;
    err_clear(&why);
    if (item->verdict == VERDICT_TAKEN && event->exported)
        admit_restored(self, &taking, &why);
    else if (item->verdict == VERDICT_TAKEN)
        admit(self, &taking, route, &why);
    else if (item->verdict == VERDICT_REJECTED)
        reject(self, &taking, taking.changes);
    else
        self->run.tallies[item->verdict == VERDICT_IGNORED ? TALLY_IGNORED : TALLY_UNROUTED]++;
    if (why.code == DW_STORE)
        err_copy(&self->err, &why);
    else if (failed(&why))
        reject_taken(self, &taking, &why);
    self->heritage.has_begun |= event->op != OP_IGNORED;
}

/* ---- Chunks ---- */

static void start_chunk(dw_ingest *self, const struct origin *origin)
{
    self->now = store_now(self->store);
    self->rejects.last_text = NULL;
    self->uncommitted = origin->input->fed = true;
}

void sequence_encodings(dw_ingest *self, const struct encodings *encodings,
                        const struct origin *origin)
{
    start_chunk(self, origin);
    const struct encoded *items = BUF_ITEMS(&encodings->items, struct encoded);
    for (size_t i = 0; i < BUF_COUNT(&encodings->items, struct encoded) && !failed(&self->err); i++)
        take(self, encodings, &items[i], NULL, origin);
}

static void take_item(dw_ingest *self, const struct item *item, const struct origin *origin)
{
    encoder_use(self->encoder, self->schema);
    encodings_clear(&self->encodings);
    const struct encoded *encoded = encode_item(self->encoder, item, &self->encodings);
    if (!encoded)
        return;
    bool barrier = encoded_is_barrier(encoded);
    if (barrier)
        batch_write(self);
    if (failed(&self->err))
        return;
    take(self, &self->encodings, encoded, encoded->is_route ? &item->event : NULL, origin);
    if (barrier) {
        batch_write(self);
        ingest_adopt(self, &self->txn);
    }
}

void sequence_chunk(dw_ingest *self, const struct chunk *chunk, const struct origin *origin)
{
    struct encoder *encoder = self->encoder;
    struct item item = {0};
    start_chunk(self, origin);
    reader_start(encoder->reader, chunk);
    while (!failed(&self->err) && !failed(&encoder->err) &&
           reader_next(encoder->reader, &item, &encoder->err))
        take_item(self, &item, origin);
    if (encoder->err.code == DW_DATA)
        err_wrap(&encoder->err, "%s:%" PRIu64, origin->name, origin->first_line + item.line);
    err_copy(&self->err, &encoder->err);
}
