#include "ingest/reroute.h"

#include "catalog/route.h"
#include "event/watermark.h"

/* Empty if the row names none. */
static struct bytes sink_of(const struct json *row)
{
    const struct json *sink = json_member(row, "sink_table");
    return sink && sink->type == JSON_STRING ? sink->text : (struct bytes){0};
}

/* Removes the route if `row` is NULL. */
static bool change(struct txn *txn, struct bytes sink, const struct json *row,
                   const struct record *header, dw_error *why)
{
    struct kv_part *watermarks = kv_side(txn->kv, SIDE_ROUTE_STAMPS, NULL);
    struct calendar calendar = {.zone = txn->schema->zone};
    struct watermark watermark = {.recent.err = txn->err};
    struct buf encoded = {.err = txn->err};
    struct bytes value = {0};
    bool storable = sink.size <= DW_NAME_BYTES_MAX;
    if (storable && kv_get(watermarks, sink, &value) && !watermark_decode(&watermark, value))
        kv_damaged(watermarks, "an entry is no watermark");

    bool taken = watermark_admit(&watermark, header, &calendar);
    if (taken && row)
        taken = route_put(txn, sink, row, why);
    else if (taken && storable)
        route_remove(txn, sink);
    if (taken && storable) {
        watermark_encode(&watermark, &encoded);
        kv_put(watermarks, sink, buf_view(&encoded));
    }
    buf_free(&watermark.recent);
    buf_free(&encoded);
    return taken;
}

bool reroute(struct txn *txn, const struct event *event, const struct record *header, dw_error *why)
{
    struct bytes sink = sink_of(event->data);
    if (sink.size == 0)
        return err_set(why, DW_DATA, "sink_table: a route needs one");
    if (event->op == OP_DELETE)
        return change(txn, sink, NULL, header, why);
    bool taken = change(txn, sink, event->data, header, why);
    struct bytes former = sink_of(event->old);
    if (!failed(why) && former.size && !bytes_equal(former, sink))
        taken |= change(txn, former, NULL, header, why);
    return taken;
}
