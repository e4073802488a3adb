/* Takes an ingest's events out of the partitions that it touched. */
#include <inttypes.h>
#include <stdio.h>

#include "catalog/ledger.h"
#include "catalog/route.h"
#include "ingest/source.h"
#include "row/rows.h"

/* The newest time in the source's last partition; 0 if it has none. */
static dw_instant newest_time(const struct txn *txn, const struct relation *source)
{
    dw_day last = DW_DAY_NONE;
    for (dw_day day; (day = kv_first_day(txn->kv, source->name, last + 1));)
        last = day;
    if (last == DW_DAY_NONE)
        return 0;
    struct kv_part *part = kv_partition(txn->kv, source->name, last);
    struct kv_cursor *cursor = kv_cursor(part);
    struct record event;
    dw_instant newest = 0;
    for (struct kv_entry entry; kv_next(cursor, &entry) && record_decode(part, &entry, &event);)
        newest = event.place.time > newest ? event.place.time : newest;
    kv_cursor_close(cursor);
    return newest;
}

/* A wrong file's time must not stand as the newest: it would hide a lag from `status --check`.
 * Of pruned events only the last day is known. */
static void mend_last_event(struct source_writer *writer)
{
    struct state *state = &writer->state;
    state->last_event = newest_time(writer->txn, writer->source);
    if (!state->last_event && state->sealed_through != DW_DAY_NONE)
        state->last_event =
            zone_instant(writer->txn->schema->zone, day_midnight(state->sealed_through + 1)) -
            SECOND;
    if (state->last_heard > state->last_event)
        state->last_heard = state->last_event;
}

static uint64_t retract_partition(struct txn *txn, uint64_t run, const char *name, dw_day day)
{
    const struct relation *source = schema_find(txn->schema, name);
    if (!source || source->kind != KIND_SOURCE)
        return 0;
    struct source_writer writer;
    source_writer_open(&writer, txn, source);
    if (day <= writer.state.sealed_through)
        err_set(txn->err, DW_USAGE, "run %" PRIu64 " stored events of %s in %s, which is sealed",
                run, DAY_TEXT(day), name);
    uint64_t count = source_remove(&writer, day, run);
    if (!kv_first_day(txn->kv, name, day + 1))
        mend_last_event(&writer);
    source_writer_close(&writer);
    return count;
}

static void check_reach(struct kv_part *touched, struct bytes prefix, dw_error *err)
{
    struct kv_cursor *cursor = kv_cursor(touched);
    struct kv_entry entry;
    uint64_t partitions = 0;
    for (bool found = kv_seek(cursor, prefix, &entry); found && bytes_start(entry.key, prefix);
         found = kv_next(cursor, &entry))
        partitions++;
    kv_cursor_close(cursor);
    kv_check_reach(partitions, "this run is too large to retract; restore a backup", err);
}

static uint64_t retract_events(struct txn *txn, uint64_t run)
{
    struct kv_part *touched = kv_side(txn->kv, SIDE_TOUCHED, NULL);
    uint8_t number[TOUCHED_RUN_BYTES];
    struct bytes prefix = bytes_of(number, sizeof number);
    struct kv_entry entry;
    struct key key;
    uint64_t count = 0;
    put_fixed(number, run, sizeof number);
    check_reach(touched, prefix, txn->err);
    while (kv_first_from(touched, prefix, &entry) && bytes_start(entry.key, prefix)) {
        key_set(&key, entry.key);
        key.bytes[key.size] = '\0';
        struct unpack in = unpack_of(key_view(&key));
        take_bytes(&in, sizeof number);
        dw_day day = (dw_day)take_fixed(&in, DAY_BYTES);
        count += retract_partition(txn, run, (const char *)in.at, day);
        kv_delete(touched, key_view(&key));
        store_progress(txn->store, "retract", "events", count, 0);
    }
    return count;
}

dw_status dw_retract(dw_store *store, uint64_t run, dw_rows **report, dw_error *err)
{
    static const char *const names[] = {"run", "retracted", "events"};
    err_clear(err);
    struct list *list = list_new(names, COUNT_OF(names), err);
    struct run own = run_start(store, "retract", DW_DAY_NONE);
    struct run ingest;
    struct txn txn;
    if (!txn_write(&txn, store, err))
        return list_deliver(list, report, err);
    if (!run_get(&txn, run, &ingest)) {
        err_set(err, DW_USAGE, "there is no run '%" PRIu64 "'%s", run, worded(" in the ledger"));
    } else if (strcmp(ingest.command, "ingest") != 0) {
        err_set(err, DW_USAGE, "run '%" PRIu64 "' is a %s; only an ingest can be retracted", run,
                ingest.command);
    } else {
        uint64_t count = retract_events(&txn, run);
        ingest.outcome = RUN_RETRACTED;
        run_put(&txn, &ingest);
        own.outcome = RUN_DONE;
        snprintf(own.detail, sizeof own.detail, "run %" PRIu64 "; events taken back: %" PRIu64, run,
                 count);
        run_put(&txn, &own);
        list_int(list, own.number);
        list_int(list, run);
        list_int(list, count);
    }
    if (!txn_commit(&txn) && err->code == DW_STORE) {
        own.number = 0;
        run_failed(store, &own, err);
    }
    return list_deliver(list, report, err);
}
