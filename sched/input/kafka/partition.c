/* Reads one partition. An offset alone does not prove a position: a partition that is cut short (by
 * an unclean leader election, or by making the topic anew) and grows again has other messages at
 * the same offsets, and librdkafka 2.0 does not know the leader epochs that would tell. So a
 * position also has a hash of the last message that was read.
 *
 * A break is a moment at which the log may have changed unseen: a new connection to a broker, a
 * long pause in reading, or a message from another broker than the one before it.
 *
 * 1. A partition is started only at an offset that a survey has shown to exist.
 * 2. It is started at the last message that was read, if Kafka still has that, and no later message
 *    is fed until that one has come again with the same hash.
 * 3. Nothing that arrives after a break is fed: the partition is stopped and started again.
 * 4. Any error stops it too, because librdkafka would step over a batch that it cannot decode.
 * 5. `last` is before `next`. No message lies between them, only transaction markers and aborted
 *    messages, which take offsets and are never delivered.
 */
#include "kafka.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

static bool is_started(const struct partition *partition)
{
    return partition->state == STARTING || partition->state == READING;
}

void partition_stop(struct partition *partition, uint64_t request)
{
    if (is_started(partition))
        rd_kafka_consume_stop(partition->topic, partition->number);
    partition->state = WAITING;
    partition->request = request;
}

/* The first failure is tried again at once, and the next ones at the pace of the surveys. */
static void restart(struct partition *partition)
{
    partition_stop(partition,
                   surveyor_request(partition->consumer->surveyor, !partition->troubled));
}

/* ---- Starting ---- */

static bool is_out_of_bounds(const struct partition *partition, const struct bounds *bounds)
{
    struct monitor *monitor = partition->consumer->monitor;
    if (partition->next < bounds->low)
        monitor_trouble(monitor, partition->input,
                        "%" PRId64 " events are gone: retention removed offsets %" PRId64
                        " to %" PRId64
                        " before they were read; start once with --from to go on without them",
                        bounds->low - partition->next, partition->next, bounds->low - 1);
    else if (partition->next > bounds->high)
        monitor_trouble(monitor, partition->input,
                        "the partition ends at offset %" PRId64 ", before the stored %" PRId64
                        ": the topic was made anew or cut short; start once with --from",
                        bounds->high, partition->next);
    else
        return false;
    return true;
}

/* Where --from leads, or the beginning of a partition that has no position. */
static bool choose_offset(struct partition *partition, const struct bounds *bounds,
                          struct feed *feed)
{
    if (partition->from != FROM_STORED && partition->from_offset == NO_OFFSET)
        partition->from_offset = partition->from == FROM_BEGINNING ? bounds->low
                                 : partition->from == FROM_END     ? bounds->high
                                                                   : bounds->at_time;
    bool jumps = partition->from != FROM_STORED && !partition->unsaved;
    if (!jumps && partition->next != NO_OFFSET)
        return true;
    partition->next = jumps ? partition->from_offset : bounds->low;
    partition->last = NO_OFFSET;
    partition->unsaved = true;
    return feed_position(feed, partition->input, NULL); /* ends its upstream transaction */
}

static void start(struct partition *partition, const struct bounds *bounds)
{
    assert(partition->state == WAITING);
    assert(partition->last < partition->next); /* invariant 5 */
    struct consumer *consumer = partition->consumer;
    if (is_out_of_bounds(partition, bounds)) {
        partition->state = LOST;
        return;
    }
    partition->breaks = consumer->breaks;
    partition->broker = -1;
    partition->unchecked = partition->last >= bounds->low;
    int64_t offset = partition->unchecked ? partition->last : partition->next;
    if (rd_kafka_consume_start_queue(partition->topic, partition->number, offset,
                                     consumer->queue) != 0) {
        monitor_trouble(consumer->monitor, partition->input, "%s",
                        rd_kafka_err2str(rd_kafka_last_error()));
        return;
    }
    partition->state = STARTING;
    if (!partition->troubled)
        log_line("reading %s from offset %" PRId64, partition->input, partition->next);
}

bool partition_take_bounds(struct partition *partition, const struct bounds *bounds,
                           uint64_t request, struct feed *feed)
{
    if (bounds->error) {
        if (++partition->failures == FAILURES_FOR_TROUBLE && partition->state != LOST) {
            partition_stop(partition, request); /* so that its next start ends the trouble */
            partition->troubled = true;
            monitor_trouble(partition->consumer->monitor, partition->input,
                            "%s; it is tried again without end", rd_kafka_err2str(bounds->error));
        }
        return true;
    }
    partition->failures = 0;
    partition->high = bounds->high;
    if (partition->state != WAITING || request < partition->request)
        return true;
    if (!choose_offset(partition, bounds, feed))
        return false;
    start(partition, bounds);
    return true;
}

/* ---- Reading ---- */

static uint64_t hash_of(const rd_kafka_message_t *message)
{
    return XXH3_64bits_withSeed(message->payload, message->len,
                                XXH3_64bits(message->key, message->key_len));
}

static bool follows_a_break(struct partition *partition, const rd_kafka_message_t *message)
{
    int32_t before = partition->broker;
    if (!message->err)
        partition->broker = rd_kafka_message_broker_id(message);
    return partition->breaks != partition->consumer->breaks ||
           (before >= 0 && before != partition->broker);
}

/* Whether Kafka has something else than was read, at an offset before `next`. If the last message
 * is missing there, compaction may have removed it, so that proves nothing. */
static bool contradicts_position(struct partition *partition, const rd_kafka_message_t *message)
{
    bool is_old = !message->err && message->offset < partition->next;
    if (partition->unchecked && !is_old)
        log_line("%s: offset %" PRId64 ", which was read last, holds no message any more; "
                 "compaction is taken to have removed it",
                 partition->input, partition->last);
    partition->unchecked = false;
    return is_old &&
           (message->offset != partition->last || hash_of(message) != partition->last_hash);
}

static bool feed_message(struct partition *partition, const rd_kafka_message_t *message,
                         struct feed *feed)
{
    assert(partition->state == READING && !partition->unchecked); /* invariant 2 */
    bool at_end = message->err != RD_KAFKA_RESP_ERR_NO_ERROR;
    int64_t next = at_end ? message->offset : message->offset + 1;
    if (next <= partition->next)
        return true;
    partition->next = next;
    partition->unsaved = feed->uncommitted = true;
    if (at_end)
        return true;
    partition->last = message->offset;
    partition->last_hash = hash_of(message);
    dw_chunk chunk = {
        .data = message->payload ? message->payload : "",
        .size = message->len,
        .origin = partition->input,
        .line = (uint64_t)message->offset,
        .input = partition->input,
        .message = true,
        .offset = message->offset,
    };
    return feed_chunk(feed, &chunk);
}

bool partition_take_message(struct partition *partition, const rd_kafka_message_t *message,
                            struct feed *feed)
{
    struct monitor *monitor = partition->consumer->monitor;
    if (!is_started(partition))
        return true;
    if (message->err && message->err != RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        restart(partition);
        partition->troubled = true;
        monitor_trouble(monitor, partition->input, "cannot read offset %" PRId64 ": %s",
                        partition->next, rd_kafka_message_errstr(message));
        return true;
    }
    if (follows_a_break(partition, message)) {
        restart(partition);
        return true;
    }
    if (contradicts_position(partition, message)) {
        partition_stop(partition, 0);
        partition->state = LOST;
        monitor_trouble(monitor, partition->input,
                        "offset %" PRId64 " holds another message than was read there: the topic "
                        "was made anew or cut short, and has grown again; start once with --from",
                        message->offset);
        return true;
    }
    if (partition->state == STARTING)
        monitor_well(monitor, partition->input);
    partition->state = READING;
    partition->troubled = false;
    return feed_message(partition, message, feed);
}

/* ---- The stored position: `next`, and once a message was read, `last` and its hash ---- */

void partition_format_position(const struct partition *partition, char text[POSITION_BYTES])
{
    if (partition->last == NO_OFFSET)
        snprintf(text, POSITION_BYTES, "%" PRId64, partition->next);
    else
        snprintf(text, POSITION_BYTES, "%" PRId64 " %" PRId64 " %016" PRIx64, partition->next,
                 partition->last, partition->last_hash);
}

bool partition_parse_position(struct partition *partition, const char *text)
{
    char *end;
    partition->next = strtoll(text, &end, 10);
    partition->last = NO_OFFSET;
    if (*end == ' ') {
        partition->last = strtoll(end, &end, 10);
        partition->last_hash = strtoull(end, &end, 16);
    }
    return *end == '\0' && partition->last >= NO_OFFSET && partition->last < partition->next;
}
