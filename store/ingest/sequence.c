/* All that depends on the order in which events arrive, on one thread. */
#include <inttypes.h>

#include "ingest/ingest.h"
#include "ingest/reroute.h"

#define YEAR_2000 (INT64_C(946684800) * SECOND)

static void reject(dw_ingest *self, const struct encoded *item, const struct origin *origin,
                   struct bytes reason)
{
    self->run.tallies[TALLY_REJECTED]++;
    rejects_add(&self->rejects, origin->name, origin->first_line + item->line, reason, item->text);
}

static bool check_time(const dw_ingest *self, dw_instant time, dw_error *why)
{
    if (time < YEAR_2000)
        return err_set(why, DW_DATA, "the event's time is before 2000");
    return time <= self->now + DAY_MICROS ||
           err_set(why, DW_DATA, "the event's time is over a day ahead of the clock");
}

static bool check_seals(const dw_ingest *self, struct bytes changes, dw_day day, dw_error *why)
{
    for (struct unpack in = unpack_of(changes); in.left;) {
        size_t index = take_varint(&in);
        take_bytes(&in, 1);
        take_counted(&in);
        take_counted(&in);
        if (day <= BUF_ITEMS(&self->sealed, dw_day)[index])
            return err_set(why, DW_DATA, "the event's day, %s, is sealed in %s", DAY_TEXT(day),
                           self->schema->relations[index].name);
    }
    return true;
}

static void note_bootstrap(dw_ingest *self, const struct encoded *item)
{
    dw_error why;
    err_clear(&why);
    bool starts = item->event.op == OP_BOOTSTRAP_START && check_time(self, item->event.time, &why);
    struct bootstrap *bootstrap = bootstrap_find(self, item->upstream, starts);
    if (bootstrap)
        *bootstrap = (struct bootstrap){item->upstream, starts ? item->event.time : 0, true};
}

/* Gives a taken event its times, and returns its day; DW_DAY_NONE if `why` fails. */
static dw_day date_event(dw_ingest *self, const struct encoded *item, struct record *header,
                         dw_error *why)
{
    const struct event *event = &item->event;
    header->stated = header->place.time = event->plain ? self->day_end : event->time;
    if (!event->plain && !check_time(self, event->time, why))
        return DW_DAY_NONE;
    const struct bootstrap *bootstrap =
        event->bootstrap ? bootstrap_find(self, item->upstream, false) : NULL;
    if (bootstrap && bootstrap->start && bootstrap->start < event->time)
        header->backdated = event->time - bootstrap->start;
    header->place.time -= header->backdated;
    return header->dated ? self->options.day : calendar_day(&self->calendar, header->place.time);
}

/* `route` is the event itself if it is a route. */
static void take(dw_ingest *self, const struct encoded *item, struct bytes bytes,
                 const struct event *route, const struct origin *origin)
{
    const struct event *event = &item->event;
    struct record header = {
        .plain = event->plain,
        .dated = self->options.day != DW_DAY_NONE,
        .place = {.position = event->position,
                  .stream = origin->partition,
                  .offset = origin->offset},
    };
    if (event->op != OP_IGNORED)
        header.identity = repeats_number(&origin->stream->repeats, event, item->identity);
    if (event->op == OP_BOOTSTRAP_START || event->op == OP_BOOTSTRAP_COMPLETE)
        note_bootstrap(self, item);
    if (item->verdict == VERDICT_REJECTED)
        reject(self, item, origin, bytes);
    else if (item->verdict != VERDICT_TAKEN)
        self->run.tallies[item->verdict == VERDICT_IGNORED ? TALLY_IGNORED : TALLY_UNROUTED]++;
    if (item->verdict != VERDICT_TAKEN)
        return;

    dw_error why;
    err_clear(&why);
    dw_day day = date_event(self, item, &header, &why);
    bool rerouted = day && check_seals(self, bytes, day, &why) && route &&
                    reroute(&self->txn, route, &header, &why);
    if (why.code == DW_STORE)
        err_copy(&self->err, &why);
    else if (failed(&why))
        reject(self, item, origin, bytes_text(why.message));
    else
        batch_add(self, &header, day, bytes, rerouted ? FATE_STORED : FATE_DUPLICATE);
}

static struct bytes bytes_of_item(const struct encodings *encodings, const struct encoded *item)
{
    return item->size ? bytes_of(encodings->bytes.data + item->offset, item->size)
                      : (struct bytes){0};
}

static void start_chunk(dw_ingest *self, const struct origin *origin)
{
    self->now = store_now(self->store);
    self->rejects.last_text = NULL;
    self->uncommitted = origin->stream->fed = true;
}

void sequence_encodings(dw_ingest *self, const struct encodings *encodings,
                        const struct origin *origin)
{
    start_chunk(self, origin);
    buf_bytes(&self->drift, buf_view(&encodings->drift));
    const struct encoded *items = BUF_ITEMS(&encodings->items, struct encoded);
    for (size_t i = 0; i < BUF_COUNT(&encodings->items, struct encoded) && !failed(&self->err); i++)
        take(self, &items[i], bytes_of_item(encodings, &items[i]), NULL, origin);
}

static void take_item(dw_ingest *self, const struct item *item, const struct origin *origin)
{
    encoder_use(self->encoder, self->schema);
    encodings_clear(&self->encodings);
    const struct encoded *encoded = encode_item(self->encoder, item, &self->encodings);
    if (!encoded)
        return;
    buf_bytes(&self->drift, buf_view(&self->encodings.drift));
    bool barrier = encoded_is_barrier(encoded);
    if (barrier)
        batch_write(self);
    if (failed(&self->err))
        return;
    take(self, encoded, bytes_of_item(&self->encodings, encoded),
         encoded->is_route ? &item->event : NULL, origin);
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
