/* `#runs` and `#rejects` are both keyed by a serial number of 8 bytes, counted from 1 with no gaps.
 */
#include "catalog/ledger.h"

#include <stdio.h>

#include "base/hash.h"
#include "base/request.h"
#include "catalog/catalog.h"
#include "catalog/forgotten.h"
#include "catalog/state.h"
#include "row/rows.h"

enum { SERIAL_BYTES = 8 };

#define SERIAL_KEY(number) serial_key(number, (uint8_t[SERIAL_BYTES]){0})

static struct bytes serial_key(uint64_t number, uint8_t room[SERIAL_BYTES])
{
    put_fixed(room, number, SERIAL_BYTES);
    return bytes_of(room, SERIAL_BYTES);
}

static uint64_t serial_of(struct kv_part *part, const struct kv_entry *entry)
{
    if (entry->key.size == SERIAL_BYTES)
        return get_fixed(entry->key.data, SERIAL_BYTES);
    kv_damaged(part, "a key that is no serial number");
    return 0;
}

static uint64_t last_serial(struct kv_part *part)
{
    struct kv_entry entry;
    return kv_last(part, &entry) ? serial_of(part, &entry) : 0;
}

struct run run_start(const dw_store *store, const char *command, dw_day day)
{
    struct run run = {.started = store_now(store), .day = day};
    snprintf(run.command, sizeof run.command, "%s", command);
    return run;
}

void run_put(const struct txn *txn, struct run *run)
{
    struct kv_part *runs = kv_side(txn->kv, SIDE_RUNS, NULL);
    if (!run->number)
        run->number = last_serial(runs) + 1;
    if (run->outcome != RUN_RETRACTED) { /* which happens long after it has ended */
        dw_instant now = store_now(txn->store);
        run->micros = now > run->started ? now - run->started : 0;
    }
    struct buf value = {.err = txn->err};
    buf_counted(&value, bytes_text(run->command));
    buf_varint(&value, zigzag(run->started));
    buf_varint(&value, (uint64_t)run->micros);
    buf_varint(&value, run->outcome);
    buf_varint(&value, (uint64_t)run->day);
    buf_varint(&value, (uint64_t)run->restated_from);
    for (size_t i = 0; i < TALLY_COUNT; i++)
        buf_varint(&value, run->tallies[i]);
    buf_counted(&value, bytes_text(run->detail));
    kv_put(runs, SERIAL_KEY(run->number), buf_view(&value));
    buf_free(&value);
}

static void take_string(struct unpack *in, char *out, size_t size)
{
    struct bytes text = take_counted(in);
    snprintf(out, size, "%.*s", BYTES_ARGS(text));
}

static bool run_decode(struct kv_part *runs, uint64_t number, struct bytes value, struct run *run)
{
    struct unpack in = unpack_of(value);
    *run = (struct run){.number = number};
    take_string(&in, run->command, sizeof run->command);
    run->started = unzigzag(take_varint(&in));
    run->micros = (int64_t)take_varint(&in);
    uint64_t outcome = take_varint(&in);
    run->day = catalog_day(&in);
    run->restated_from = catalog_day(&in);
    for (size_t i = 0; i < TALLY_COUNT; i++)
        run->tallies[i] = take_varint(&in);
    take_string(&in, run->detail, sizeof run->detail);
    if (in.bad || outcome > RUN_RETRACTED)
        return kv_damaged(runs, "a run");
    run->outcome = (enum outcome)outcome;
    return true;
}

bool run_get(const struct txn *txn, uint64_t number, struct run *run)
{
    struct kv_part *runs = kv_side(txn->kv, SIDE_RUNS, NULL);
    struct bytes value;
    return kv_get(runs, SERIAL_KEY(number), &value) && run_decode(runs, number, value, run);
}

void run_failed(dw_store *store, struct run *run, const dw_error *failure)
{
    dw_error err;
    err_clear(&err);
    struct txn txn;
    if (!txn_write(&txn, store, &err))
        return;
    struct run ended = *run;
    ended.outcome = RUN_FAILED;
    snprintf(ended.detail, sizeof ended.detail, "%.*s", (int)sizeof ended.detail - 1,
             failure->message);
    run_put(&txn, &ended);
    if (strcmp(ended.command, "load") == 0) {
        struct globals globals = globals_get(&txn);
        globals.load_failures++;
        globals.last_load = ended.started + ended.micros;
        globals.last_load_micros = ended.micros;
        globals_put(&txn, &globals);
    }
    if (txn_commit(&txn))
        *run = ended;
}

/* Appends a reason such as `age: "x" is not a number` without its value. Where the quotes do not
 * show where the value ends, the cause goes too. */
static void write_unquoted(struct bytes reason, struct buf *out)
{
    const uint8_t *end = reason.data + reason.size;
    const uint8_t *open = reason.size ? memmem(reason.data, reason.size, ": \"", 3) : NULL;
    buf_bytes(out, open ? bytes_of(reason.data, (size_t)(open - reason.data)) : reason);
    if (!open)
        return;
    const uint8_t *close = memchr(open + 3, '"', (size_t)(end - open - 3));
    struct bytes cause = close ? bytes_of(close + 1, (size_t)(end - close - 1)) : bytes_text("\"");
    buf_printf(out, ": the value");
    buf_bytes(out, memchr(cause.data, '"', cause.size) ? bytes_text(" does not fit") : cause);
}

/* What a reject keeps of its row's key: a hash, which is 0 for none. */
static uint64_t owner_of(struct bytes relation, struct bytes key)
{
    return key.size ? hash_bytes(key, hash_bytes(relation, 0)) | 1 : 0;
}

void reject_write_reason(const struct txn *txn, const struct reject *reject, struct buf *out)
{
    bool forgotten = false;
    SCHEMA_EACH (relation, txn->schema)
        if (bytes_are(reject->relation, relation->name))
            forgotten = forgotten_has(forgotten_keys(txn, relation), reject->key);
    if (forgotten)
        write_unquoted(reject->reason, out);
    else
        buf_bytes(out, reject->reason);
}

void reject_put(const struct txn *txn, uint64_t run, const struct reject *reject)
{
    struct kv_part *rejects = kv_side(txn->kv, SIDE_REJECTS, NULL);
    uint64_t serial = last_serial(rejects) + 1;
    struct buf value = {.err = txn->err};
    struct buf reason = {.err = txn->err};
    reject_write_reason(txn, reject, &reason);
    buf_varint(&value, run);
    buf_counted(&value, reject->origin);
    buf_varint(&value, reject->line);
    buf_counted(&value, buf_view(&reason));
    buf_varint(&value, zigzag(store_now(txn->store)));
    buf_varint(&value, owner_of(reject->relation, reject->key));
    kv_put(rejects, SERIAL_KEY(serial), buf_view(&value));
    if (serial > REJECTS_KEPT)
        kv_delete(rejects, SERIAL_KEY(serial - REJECTS_KEPT));
    buf_free(&reason);
    buf_free(&value);
}

/* Appends a stored reject with its reason unquoted, unless it is known to be another owner's. */
static void rewrite_reject(struct bytes stored, uint64_t owner, struct buf *out)
{
    struct unpack in = unpack_of(stored);
    take_varint(&in);
    take_counted(&in);
    take_varint(&in);
    struct bytes head = bytes_of(stored.data, stored.size - in.left);
    struct bytes quoted = take_counted(&in);
    struct bytes tail = bytes_of(in.at, in.left);
    if (in.left)
        take_varint(&in); /* its time */
    if (in.bad || (in.left && take_varint(&in) != owner))
        return;
    struct buf reason = {.err = out->err};
    write_unquoted(quoted, &reason);
    buf_bytes(out, head);
    buf_counted(out, buf_view(&reason));
    buf_bytes(out, tail);
    buf_free(&reason);
}

void rejects_forget(const struct txn *txn, const struct relation *source, struct bytes key)
{
    struct kv_part *rejects = kv_side(txn->kv, SIDE_REJECTS, NULL);
    uint64_t owner = owner_of(bytes_text(source->name), key);
    struct buf value = {.err = txn->err};
    struct bytes stored;
    for (uint64_t serial = last_serial(rejects); kv_get(rejects, SERIAL_KEY(serial), &stored);
         serial--) {
        value.size = 0;
        rewrite_reject(stored, owner, &value);
        if (value.data && value.size && !bytes_equal(buf_view(&value), stored))
            kv_put(rejects, SERIAL_KEY(serial), buf_view(&value));
    }
    buf_free(&value);
}

/* A file's name may be any bytes, and a message may be cut inside a character; rows are UTF-8. */
static void list_message(const struct txn *txn, struct list *list, struct bytes text)
{
    struct buf clean = {.err = txn->err};
    for (size_t at = 0, size; at < text.size; at += size) {
        uint8_t lead = text.data[at];
        size = 1 + (size_t)(lead >= 0xc0) + (lead >= 0xe0) + (lead >= 0xf0);
        if (lead < 0x80 || (size <= text.size - at && utf8_valid(bytes_of(text.data + at, size)))) {
            buf_add(&clean, text.data + at, size);
        } else {
            buf_bytes(&clean, bytes_text("\xef\xbf\xbd"));
            size = 1;
        }
    }
    if (clean.size)
        list_bytes(list, buf_view(&clean));
    else
        list_null(list);
    buf_free(&clean);
}

static uint64_t tally_sum(const struct run *run, enum tally from, enum tally end)
{
    uint64_t sum = 0;
    for (size_t i = from; i < end; i++)
        sum += run->tallies[i];
    return sum;
}

static void list_count(struct list *list, uint64_t count, bool applies)
{
    if (applies || count)
        list_int(list, count);
    else
        list_null(list);
}

static void list_run(const struct txn *txn, struct kv_part *runs, const struct kv_entry *entry,
                     struct list *list)
{
    static const char *const outcomes[] = {[RUN_UNFINISHED] = "unfinished",
                                           [RUN_DONE] = "done",
                                           [RUN_FAILED] = "failed",
                                           [RUN_RETRACTED] = "retracted"};
    struct run run;
    if (!run_decode(runs, serial_of(runs, entry), entry->value, &run))
        return;
    char seconds[32];
    snprintf(seconds, sizeof seconds, "%.3f", (double)run.micros / SECOND);
    list_int(list, run.number);
    list_text(list, run.command);
    list_wall(list, zone_wall(txn->schema->zone, run.started - run.started % SECOND));
    list_value(list, &(dw_value){.type = DW_DECIMAL, .text = seconds, .size = strlen(seconds)});
    list_text(list, outcomes[run.outcome]);
    list_day(list, run.day);
    list_day(list, run.restated_from);
    bool ingest = strcmp(run.command, "ingest") == 0, load = strcmp(run.command, "load") == 0;
    list_count(list, tally_sum(&run, TALLY_STORED, TALLY_OPENED), ingest);
    for (size_t i = 0; i < TALLY_COUNT; i++)
        list_count(list, run.tallies[i], i < TALLY_OPENED ? ingest : load);
    list_message(txn, list, bytes_text(run.detail));
}

/* Returns the reject's time; 0 if it has none, as in format 1. */
static dw_instant list_reject_fields(const struct txn *txn, struct kv_part *rejects,
                                     const struct kv_entry *entry, struct list *list)
{
    struct unpack in = unpack_of(entry->value);
    list_int(list, take_varint(&in));
    list_message(txn, list, take_counted(&in));
    list_int(list, take_varint(&in));
    list_message(txn, list, take_counted(&in));
    dw_instant time = in.left ? unzigzag(take_varint(&in)) : 0;
    if (in.bad)
        kv_damaged(rejects, "a reject");
    return time;
}

static void list_reject(const struct txn *txn, struct kv_part *rejects,
                        const struct kv_entry *entry, struct list *list)
{
    list_reject_fields(txn, rejects, entry, list);
}

static void list_timed_reject(const struct txn *txn, struct kv_part *rejects,
                              const struct kv_entry *entry, struct list *list)
{
    dw_instant time = list_reject_fields(txn, rejects, entry, list);
    if (time)
        list_wall(list, zone_wall(txn->schema->zone, time - time % SECOND));
    else
        list_null(list);
}

struct book {
    const char *part;
    const char *const *names;
    size_t width;
    void (*list_entry)(const struct txn *txn, struct kv_part *part, const struct kv_entry *entry,
                       struct list *list);
};

static dw_status list_newest(dw_store *store, const struct book *book, size_t limit, dw_rows **rows,
                             dw_error *err)
{
    err_clear(err);
    struct list *list = list_new(book->names, book->width, err);
    struct txn txn;
    if (txn_read(&txn, store, NULL, NULL, err)) {
        struct kv_part *part = kv_side(txn.kv, book->part, NULL);
        uint64_t last = last_serial(part), first = limit && limit < last ? last - limit + 1 : 1;
        struct kv_cursor *cursor = kv_cursor(part);
        struct kv_entry entry;
        for (bool found = kv_seek(cursor, SERIAL_KEY(first), &entry); found;
             found = kv_next(cursor, &entry))
            book->list_entry(&txn, part, &entry, list);
    }
    txn_abort(&txn);
    return list_deliver(list, rows, err);
}

dw_status dw_runs(dw_store *store, size_t limit, dw_rows **rows, dw_error *err)
{
    static const char *const names[] = {
        "run",    "command", "started",   "seconds", "outcome",  "day",      "restated_from",
        "read",   "stored",  "duplicate", "ignored", "unrouted", "rejected", "opened",
        "closed", "updated", "moved",     "missed",  "restated", "detail"};
    static const struct book runs = {SIDE_RUNS, names, COUNT_OF(names), list_run};
    return list_newest(store, &runs, limit, rows, err);
}

dw_status dw_rejects_with(dw_store *store, const dw_rejects_request *request, dw_rows **rows,
                          dw_error *err)
{
    static const char *const names[] = {"run", "origin", "line", "reason", "time"};
    static const struct book plain = {SIDE_REJECTS, names, COUNT_OF(names) - 1, list_reject};
    static const struct book timed = {SIDE_REJECTS, names, COUNT_OF(names), list_timed_reject};
    dw_rejects_request asked;
    err_clear(err);
    *rows = NULL;
    if (!REQUEST_READ(&asked, request, err))
        return err->code;
    return list_newest(store, asked.times ? &timed : &plain, asked.limit, rows, err);
}

dw_status dw_rejects(dw_store *store, size_t limit, dw_rows **rows, dw_error *err)
{
    dw_rejects_request request = {.size = sizeof request, .limit = limit};
    return dw_rejects_with(store, &request, rows, err);
}
