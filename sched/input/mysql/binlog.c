/* Events' framing, files, groups and positions. binlog.h has the invariants. */
#include "input/mysql/event.h"

#include "log.h"

#include <inttypes.h>
#include <zlib.h>
#include <zstd.h>

enum { HEADER_BYTES = 19, CHECKSUM_BYTES = 4, MAPPED_TABLES_MAX = 256 };

bool event_stop(struct binlog *log, const struct event *event, const char *why, dw_error *err)
{
    log->gap = true;
    return fail(err, DW_STORE, "%s: an event of type %u, after offset %" PRIu64 ", %s",
                log->position.file, event->type, log->position.offset, why);
}

bool event_malformed(struct binlog *log, const struct event *event, dw_error *err)
{
    return event_stop(log, event, "is malformed", err);
}

static struct event read_header(struct span bytes)
{
    struct cursor in = cursor_of(bytes);
    struct event event = {.seconds = (uint32_t)take_number(&in, 4)};
    event.type = (enum event_type)take_number(&in, 1);
    event.server = (uint32_t)take_number(&in, 4);
    event.size = (uint32_t)take_number(&in, 4);
    event.end = (uint32_t)take_number(&in, 4);
    event.flags = (uint16_t)take_number(&in, 2);
    event.body = in;
    return event;
}

/* ---- Groups ---- */

dw_instant group_time(const struct binlog *log, const struct event *event)
{
    return log->group.time ? log->group.time : event->seconds * INT64_C(1000000);
}

bool group_end(struct binlog *log, dw_error *err)
{
    if (log->group.has_gtid && !gtids_add(&log->position.gtids, &log->group.gtid))
        return fail_memory(err);
    log->position.anonymous = !log->group.has_gtid;
    log->delivered = mark_of(log->position.file, log->offset);
    log->group.open = false;
    if (log->table_count > MAPPED_TABLES_MAX)
        forget_tables(log);
    return true;
}

/* A group is cut short if the server crashed as it was logged, and has then rolled it back. */
static bool drop_open_group(struct binlog *log)
{
    bool was_open = log->group.open;
    log->group = (struct group){.number = log->group.number + 1};
    return !was_open || log->sink->rollback(log->sink);
}

/* MySQL 8 adds the time of the commit here, and on a replica also where it was first made. */
static void read_gtid(struct group *group, struct cursor *in)
{
    enum { LOGICAL_CLOCK_BYTES = 17, TIME_BYTES = 7, HAS_ORIGINAL_BIT = 55 };
    take(in, 1);
    for (size_t i = 0; i < sizeof group->gtid.uuid; i++)
        group->gtid.uuid[i] = (uint8_t)take_number(in, 1);
    group->gtid.first = group->gtid.last = take_number(in, 8);
    if (in->left < LOGICAL_CLOCK_BYTES + TIME_BYTES)
        return;
    take(in, LOGICAL_CLOCK_BYTES);
    uint64_t here = take_number(in, TIME_BYTES);
    uint64_t original = here >> HAS_ORIGINAL_BIT ? take_number(in, TIME_BYTES) : 0;
    group->time = (dw_instant)((original ? original : here) % (UINT64_C(1) << HAS_ORIGINAL_BIT));
}

/* Three numbers of a header, then fields in order, each after its number. */
static void read_tagged_gtid(struct group *group, struct cursor *in)
{
    enum { UUID = 1, NUMBER = 2, TAG = 3, TIME = 6, ORIGINAL_TIME = 7 };
    for (int i = 0; i < 3; i++)
        take_tagged_number(in);
    for (uint64_t field; in->left && (field = take_tagged_number(in)) <= ORIGINAL_TIME;) {
        for (size_t i = 0; field == UUID && i < sizeof group->gtid.uuid; i++)
            group->gtid.uuid[i] = (uint8_t)take_tagged_number(in);
        if (field == TAG)
            take_tag(in, group->gtid.tag);
        uint64_t value = field == UUID || field == TAG ? 0 : take_tagged_number(in);
        if (field == NUMBER)
            group->gtid.first = group->gtid.last = value >> 1; /* its lowest bit is its sign */
        if (field >= TIME && value)
            group->time = (dw_instant)(value & INT64_MAX);
    }
}

static void read_mariadb_gtid(struct group *group, struct event *event)
{
    enum { STANDALONE = 1 };
    group->gtid.server = event->server;
    group->gtid.last = take_number(&event->body, 8);
    group->gtid.domain = (uint32_t)take_number(&event->body, 4);
    group->many = !(take_number(&event->body, 1) & STANDALONE);
}

static bool starts_group(enum event_type type)
{
    return type == EVENT_GTID || type == EVENT_ANONYMOUS_GTID || type == EVENT_TAGGED_GTID ||
           type == EVENT_MARIADB_GTID;
}

static bool start_group(struct binlog *log, struct event *event, dw_error *err)
{
    struct group *group = &log->group;
    if (!drop_open_group(log))
        return false;
    group->open = true;
    group->has_gtid = event->type != EVENT_ANONYMOUS_GTID;
    if (event->type == EVENT_MARIADB_GTID)
        read_mariadb_gtid(group, event);
    else
        (event->type == EVENT_TAGGED_GTID ? read_tagged_gtid : read_gtid)(group, &event->body);
    bool numbered = group->gtid.first || !group->has_gtid || event->type == EVENT_MARIADB_GTID;
    return (!event->body.bad && numbered) || event_malformed(log, event, err);
}

/* ---- Events within a group ---- */

static bool is_of_no_interest(const struct event *event)
{
    enum { IGNORABLE = 0x80 };
    static const uint8_t TYPES[] = {
        EVENT_STOP,       EVENT_INTVAR,          EVENT_APPEND_BLOCK,        EVENT_DELETE_FILE,
        EVENT_RAND,       EVENT_USER_VAR,        EVENT_BEGIN_LOAD_QUERY,    EVENT_HEARTBEAT,
        EVENT_ROWS_QUERY, EVENT_VIEW_CHANGE,     EVENT_TRANSACTION_CONTEXT, EVENT_ANNOTATE_ROWS,
        EVENT_CHECKPOINT, EVENT_START_ENCRYPTION};
    return event->flags & IGNORABLE || memchr(TYPES, (int)event->type, sizeof TYPES);
}

static bool take_in_group(struct binlog *log, struct event *event, dw_error *err)
{
    bool (*taker)(struct binlog *, struct event *, dw_error *) = NULL;
    if (is_rows_event(event->type))
        taker = take_rows;
    else if (event->type == EVENT_TABLE_MAP)
        taker = take_table_map;
    else if (event->type == EVENT_QUERY || event->type == EVENT_COMPRESSED_QUERY ||
             event->type == EVENT_EXECUTE_LOAD_QUERY)
        taker = take_query;
    else if (event->type == EVENT_XA_PREPARE)
        taker = take_xa_prepare;
    else if (event->type == EVENT_INCIDENT)
        return event_stop(log, event, "says that the server could not log some changes", err);
    else if (event->type != EVENT_XID)
        return is_of_no_interest(event) || event_stop(log, event, "is unknown", err);
    if (!log->group.open)
        return event_stop(log, event, "is outside any transaction", err);
    if (taker)
        return taker(log, event, err);
    return log->sink->commit(log->sink, group_time(log, event)) && group_end(log, err);
}

/* MySQL compresses a transaction's events, but for its GTID, into one. They are unpacked one at a
 * time, since the whole may be many times larger than memory allows. */
struct payload {
    ZSTD_inBuffer in;
    bool compressed;
};

/* Adds that many bytes to `unpacked`, or fewer at the payload's end or if it is malformed. */
static bool unpack(struct binlog *log, struct payload *payload, size_t size)
{
    enum { STEP_BYTES = 1 << 20 };
    while (size) {
        size_t step = size < STEP_BYTES ? size : STEP_BYTES, before = payload->in.pos;
        ZSTD_outBuffer out = {buffer_room(&log->unpacked, step), step, 0};
        if (!out.dst)
            return false;
        if (!payload->compressed) {
            out.pos = step < payload->in.size - before ? step : payload->in.size - before;
            memcpy(out.dst, (const uint8_t *)payload->in.src + before, out.pos);
            payload->in.pos += out.pos;
        } else if (ZSTD_isError(ZSTD_decompressStream(log->zstd, &out, &payload->in))) {
            return false;
        }
        if (!out.pos && payload->in.pos == before)
            return false;
        log->unpacked.size += out.pos;
        size -= out.pos;
    }
    return true;
}

static bool take_payload(struct binlog *log, struct event *event, dw_error *err)
{
    enum { FIELDS_END = 0, COMPRESSION = 2, ZSTD = 0, NONE = 255 };
    uint64_t compression = NONE;
    for (uint64_t field; (field = take_packed(&event->body)) != FIELDS_END;) {
        struct cursor value = cursor_of(take_packed_bytes(&event->body));
        compression = field == COMPRESSION ? take_packed(&value) : compression;
    }
    if (compression != ZSTD && compression != NONE)
        return event_stop(log, event, "is compressed in an unknown way", err);
    if (!log->zstd && !(log->zstd = ZSTD_createDCtx()))
        return fail_memory(err);
    ZSTD_DCtx_reset(log->zstd, ZSTD_reset_session_only);
    struct payload payload = {{event->body.at, event->body.left, 0}, compression == ZSTD};
    do { /* the last of them ends the group */
        log->unpacked.size = 0;
        uint32_t size =
            unpack(log, &payload, HEADER_BYTES) ? read_header(buffer_span(&log->unpacked)).size : 0;
        if (size < HEADER_BYTES || !unpack(log, &payload, size - HEADER_BYTES))
            return log->unpacked.failed ? fail_memory(err) : event_malformed(log, event, err);
        struct event inner = read_header(buffer_span(&log->unpacked));
        if (!take_in_group(log, &inner, err))
            return false;
    } while (log->group.open);
    return true;
}

/* ---- Files ---- */

/* It ends a file, and the server also makes one up to name each file that it starts to send. */
static bool take_rotate(struct binlog *log, struct event *event, dw_error *err)
{
    struct position *position = &log->position;
    uint64_t offset = take_number(&event->body, 8);
    struct span name = take_all(&event->body);
    if (!name.size || name.size >= sizeof position->file)
        return event_malformed(log, event, err);
    if (!span_equal(name, span_text(position->file))) {
        memcpy(position->file, name.data, name.size);
        position->file[name.size] = '\0';
        position->created = 0;
    }
    log->offset = offset;
    return drop_open_group(log);
}

/* It starts each file, and ends with the kind of checksum and room for one. */
static bool take_format(struct binlog *log, struct event *event, dw_error *err)
{
    take(&event->body, event->body.left - 1 - CHECKSUM_BYTES);
    log->checksums = take_number(&event->body, 1);
    if (event->body.bad)
        return event_malformed(log, event, err);
    if (log->position.created && log->position.created != event->seconds) {
        log->gap = true;
        return fail(err, DW_STORE,
                    "the server's %s is not the file that was read: its log was reset, or it is "
                    "another server",
                    log->position.file);
    }
    log->position.created = event->seconds;
    log->began = log->began ? log->began : event->seconds * INT64_C(1000000);
    forget_tables(log); /* their ids start anew when the server does */
    return true;
}

/* MariaDB starts a file with the last GTID of each domain and server, the domain's newest last. */
static bool take_gtid_list(struct binlog *log, struct event *event, dw_error *err)
{
    enum { COUNT_BITS = 0x0fffffff };
    struct cursor *in = &event->body;
    uint64_t count = log->position.gtids.count ? 0 : take_number(in, 4) & COUNT_BITS;
    for (; count; count--) {
        struct gtid_range gtid = {.domain = (uint32_t)take_number(in, 4)};
        gtid.server = (uint32_t)take_number(in, 4);
        gtid.last = take_number(in, 8);
        if (in->bad || !gtids_add(&log->position.gtids, &gtid))
            return event_malformed(log, event, err);
    }
    return true;
}

/* An event tells only the low 32 bits of its end, and MariaDB 11 none within a group. Events may
 * have been left out before it, and those of a file's head are sent again on each start. */
static uint64_t offset_after(const struct binlog *log, const struct event *event)
{
    uint32_t ahead = event->end - (uint32_t)log->offset;
    if (!event->end)
        return log->offset + (log->group.open ? event->size : 0);
    return log->offset + (ahead <= INT32_MAX ? ahead : 0);
}

static bool cut_checksum(struct binlog *log, struct event *event, struct span bytes, dw_error *err)
{
    if (!log->checksums || event->type == EVENT_FORMAT_DESCRIPTION)
        return true;
    if (event->body.left < CHECKSUM_BYTES)
        return event_malformed(log, event, err);
    size_t size = bytes.size - CHECKSUM_BYTES;
    event->body.left -= CHECKSUM_BYTES;
    return crc32_z(0, bytes.data, size) ==
               little_endian(span_of(bytes.data + size, CHECKSUM_BYTES)) ||
           event_stop(log, event, "has a wrong checksum", err);
}

static bool take_event(struct binlog *log, struct event *event, dw_error *err)
{
    if (event->type == EVENT_ROTATE)
        return take_rotate(log, event, err);
    if (event->type == EVENT_HEARTBEAT &&
        !span_equal(take_all(&event->body), span_text(log->position.file)))
        return true;
    log->offset = offset_after(log, event);
    if (event->type == EVENT_FORMAT_DESCRIPTION)
        return take_format(log, event, err);
    if (log->skip_to && mark_of(log->position.file, log->offset) <= log->skip_to)
        return true;
    log->skip_to = 0;
    if (starts_group(event->type))
        return start_group(log, event, err);
    if (event->type == EVENT_PREVIOUS_GTIDS)
        return gtids_add_encoded(&log->position.gtids, take_all(&event->body)) ||
               event_malformed(log, event, err);
    if (event->type == EVENT_GTID_LIST)
        return take_gtid_list(log, event, err);
    if (event->type == EVENT_TRANSACTION_PAYLOAD)
        return take_payload(log, event, err);
    return take_in_group(log, event, err);
}

bool binlog_take(struct binlog *log, struct span bytes, dw_error *err)
{
    struct event event = read_header(bytes);
    if (event.body.bad)
        return event_malformed(log, &event, err);
    if (!cut_checksum(log, &event, bytes, err) || !take_event(log, &event, err))
        return false;
    if (!log->group.open && !log->skip_to) /* invariant 1 */
        log->position.offset = log->offset;
    return true;
}

bool binlog_is_beyond(const struct binlog *log, struct span bytes, log_mark mark)
{
    struct event event = read_header(bytes);
    return starts_group(event.type) &&
           mark_of(log->position.file, offset_after(log, &event)) > mark;
}

bool binlog_is_heartbeat(struct span bytes)
{
    return read_header(bytes).type == EVENT_HEARTBEAT;
}

void binlog_free(struct binlog *log)
{
    forget_tables(log);
    row_room_free(&log->row);
    position_free(&log->position);
    buffer_free(&log->inflated);
    buffer_free(&log->text);
    buffer_free(&log->unpacked);
    ZSTD_freeDCtx(log->zstd);
    *log = (struct binlog){0};
}
