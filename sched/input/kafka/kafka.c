/* 1. The store alone keeps offsets: a partition's position is the next offset to read.
 * 2. A partition is started only at an offset that a survey has shown to exist. Any error stops
 *    it, because librdkafka would step over a batch that it cannot decode; the next survey starts
 *    it again where it was, or finds that retention has removed that place.
 * 3. There is no consumer group, so a writer that waits behind a load is never thrown out of one.
 */
#include "kafka.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    BATCH_BYTES = 256 << 10,
    BATCH_MESSAGES = 1000,
    PARTITIONS_MAX = 1 << 20,
    TOPIC_NAME_BYTES_MAX = 249,
    NO_OFFSET = -1,
};

static const char PREFIX[] = "kafka:";

enum from { FROM_STORED, FROM_BEGINNING, FROM_END, FROM_TIME };

enum state { WAITING, RUNNING, LOST };

struct partition {
    char input[sizeof PREFIX + TOPIC_NAME_BYTES_MAX + 12];
    enum state state;
    uint64_t wish; /* no earlier survey may start it */
    int64_t next;
    int64_t from; /* what --from came to, until a commit has stored it */
    int64_t high;
    int64_t goal;
    bool unsaved;
    bool troubled; /* by a fetch */
};

struct topic {
    char input[sizeof PREFIX + TOPIC_NAME_BYTES_MAX];
    rd_kafka_topic_t *handle;
    struct partition *partitions;
    int32_t count;
    bool surveyed;
    unsigned failures; /* surveys in a row */
    bool has_goal;
};

struct kafka {
    struct input input;
    struct monitor *monitor;
    rd_kafka_t *client;
    rd_kafka_queue_t *queue;
    struct surveyor *surveyor;
    struct topic *topics;
    rd_kafka_topic_t **handles;
    size_t count;
    enum from from;
    uint64_t goal_wish;
};

#define EACH_TOPIC(topic, kafka)                                                                   \
    for (struct topic * (topic) = (kafka)->topics; (topic) < (kafka)->topics + (kafka)->count;     \
         (topic)++)

static bool grow(struct topic *topic, int32_t count)
{
    if (count <= topic->count)
        return true;
    struct partition *partitions =
        reallocarray(topic->partitions, (size_t)count, sizeof *partitions);
    if (!partitions)
        return false;
    for (int32_t i = topic->count; i < count; i++) {
        partitions[i] = (struct partition){.next = NO_OFFSET, .from = NO_OFFSET};
        snprintf(partitions[i].input, sizeof partitions[i].input, "%s/%" PRId32, topic->input, i);
    }
    topic->partitions = partitions;
    topic->count = count;
    return true;
}

static void stop(struct topic *topic, int32_t number, uint64_t wish)
{
    struct partition *partition = &topic->partitions[number];
    if (partition->state == RUNNING)
        rd_kafka_consume_stop(topic->handle, number);
    partition->state = WAITING;
    partition->wish = wish;
}

/* ---- Starting partitions ---- */

static bool is_lost(const struct kafka *kafka, const struct partition *partition,
                    const struct bounds *bounds)
{
    if (partition->next < bounds->low)
        monitor_trouble(kafka->monitor, partition->input,
                        "%" PRId64 " events are gone: retention removed offsets %" PRId64
                        " to %" PRId64
                        " before they were read; start once with --from to go on without them",
                        bounds->low - partition->next, partition->next, bounds->low - 1);
    else if (partition->next > bounds->high)
        monitor_trouble(kafka->monitor, partition->input,
                        "the partition ends at offset %" PRId64 ", before the stored %" PRId64
                        ": the topic was made anew or cut short; start once with --from",
                        bounds->high, partition->next);
    else
        return false;
    return true;
}

static int64_t offset_from(enum from from, const struct bounds *bounds)
{
    return from == FROM_BEGINNING ? bounds->low : from == FROM_END ? bounds->high : bounds->at_time;
}

static bool start(struct kafka *kafka, struct topic *topic, int32_t number,
                  const struct bounds *bounds, struct feed *feed)
{
    struct partition *partition = &topic->partitions[number];
    bool jumps = partition->from != NO_OFFSET && !partition->unsaved;
    if (jumps || partition->next == NO_OFFSET) {
        partition->next = jumps ? partition->from : bounds->low;
        partition->unsaved = true;
        if (!feed_position(feed, partition->input, NULL)) /* ends its upstream transaction */
            return false;
    }
    if (is_lost(kafka, partition, bounds)) {
        partition->state = LOST;
    } else if (rd_kafka_consume_start_queue(topic->handle, number, partition->next, kafka->queue) !=
               0) {
        monitor_trouble(kafka->monitor, partition->input, "%s",
                        rd_kafka_err2str(rd_kafka_last_error()));
    } else {
        partition->state = RUNNING;
        if (!partition->troubled) {
            monitor_well(kafka->monitor, partition->input);
            log_line("reading %s from offset %" PRId64, partition->input, partition->next);
        }
    }
    return true;
}

static bool take_topic(struct kafka *kafka, struct topic *topic, const struct topic_survey *found,
                       uint64_t wish, struct feed *feed)
{
    if (found->error) {
        if (++topic->failures == 2) /* one failure may be a change of leader */
            monitor_trouble(kafka->monitor, topic->input, "%s; it is tried again without end",
                            rd_kafka_err2str(found->error));
        return true;
    }
    topic->failures = 0;
    monitor_well(kafka->monitor, topic->input);
    if (!grow(topic, found->count))
        return fail_memory(&feed->err);

    /* --from is for the partitions of now: one that is added later starts at its beginning. */
    for (int32_t i = 0; !topic->surveyed && kafka->from != FROM_STORED && i < found->count; i++)
        topic->partitions[i].from = offset_from(kafka->from, &found->partitions[i]);
    topic->surveyed = true;

    bool sets_goal = !topic->has_goal && wish >= kafka->goal_wish;
    for (int32_t i = 0; i < found->count; i++) {
        struct partition *partition = &topic->partitions[i];
        partition->high = found->partitions[i].high;
        if (sets_goal)
            partition->goal = partition->high;
        if (partition->state == WAITING && wish >= partition->wish &&
            !start(kafka, topic, i, &found->partitions[i], feed))
            return false;
    }
    topic->has_goal |= sets_goal;
    return true;
}

static bool take_survey(struct kafka *kafka, struct feed *feed)
{
    struct survey *survey = surveyor_take(kafka->surveyor);
    bool ok = true;
    for (size_t i = 0; survey && ok && i < kafka->count; i++)
        ok = take_topic(kafka, &kafka->topics[i], &survey->topics[i], survey->wish, feed);
    survey_free(survey);
    return ok;
}

/* ---- Reading ---- */

static struct topic *topic_of(const struct kafka *kafka, const rd_kafka_message_t *message)
{
    EACH_TOPIC (topic, kafka) {
        if (topic->handle == message->rkt && message->partition >= 0 &&
            message->partition < topic->count)
            return topic;
    }
    return NULL;
}

static void fetch_failed(struct kafka *kafka, struct topic *topic,
                         const rd_kafka_message_t *message)
{
    struct partition *partition = &topic->partitions[message->partition];
    stop(topic, message->partition, surveyor_wish(kafka->surveyor, !partition->troubled));
    partition->troubled = true;
    monitor_trouble(kafka->monitor, partition->input, "cannot read offset %" PRId64 ": %s",
                    partition->next, rd_kafka_message_errstr(message));
}

static bool take_message(struct kafka *kafka, const rd_kafka_message_t *message, struct feed *feed)
{
    struct topic *topic = topic_of(kafka, message);
    struct partition *partition = topic ? &topic->partitions[message->partition] : NULL;
    if (!partition || partition->state != RUNNING)
        return true;
    if (message->err && message->err != RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        fetch_failed(kafka, topic, message);
        return true;
    }
    if (partition->troubled)
        monitor_well(kafka->monitor, partition->input);
    partition->troubled = false;

    /* The end can lie past the last message: transaction markers take offsets too. */
    int64_t next = message->err ? message->offset : message->offset + 1;
    if (next <= partition->next)
        return true;
    partition->next = next;
    partition->unsaved = feed->uncommitted = true;
    dw_chunk chunk = {
        .data = message->payload ? message->payload : "",
        .size = message->len,
        .origin = partition->input,
        .line = (uint64_t)message->offset,
        .input = partition->input,
        .message = true,
        .offset = message->offset,
    };
    return message->err || feed_chunk(feed, &chunk);
}

static enum flow kafka_read(struct input *input, struct feed *feed)
{
    struct kafka *kafka = (struct kafka *)input;
    rd_kafka_poll(kafka->client, 0); /* for its error callback */
    if (!take_survey(kafka, feed))
        return FLOW_FAILED;
    for (size_t count = 0, bytes = 0; count < BATCH_MESSAGES && bytes < BATCH_BYTES; count++) {
        rd_kafka_message_t *message = rd_kafka_consume_queue(kafka->queue, 0);
        if (!message)
            return FLOW_DRAINED;
        bytes += message->len;
        bool ok = take_message(kafka, message, feed);
        rd_kafka_message_destroy(message);
        if (!ok)
            return FLOW_FAILED;
    }
    return FLOW_MORE;
}

/* ---- Positions ---- */

static void kafka_rewind(struct input *input)
{
    struct kafka *kafka = (struct kafka *)input;
    uint64_t wish = surveyor_wish(kafka->surveyor, true);
    EACH_TOPIC (topic, kafka) {
        for (int32_t i = 0; i < topic->count; i++) {
            stop(topic, i, wish);
            topic->partitions[i].next = NO_OFFSET;
            topic->partitions[i].unsaved = false;
        }
    }
}

/* The topic that an input's name starts with; `*rest` is what follows. */
static struct topic *topic_named(const struct kafka *kafka, const char *name, const char **rest)
{
    size_t size = strcspn(name, "/");
    *rest = name + size;
    EACH_TOPIC (topic, kafka) {
        if (strlen(topic->input) == size && memcmp(topic->input, name, size) == 0)
            return topic;
    }
    return NULL;
}

static bool kafka_resume(struct input *input, const char *name, const char *position, dw_error *err)
{
    const char *rest;
    struct topic *topic = topic_named((struct kafka *)input, name, &rest);
    if (!topic || *rest != '/')
        return true;
    char *end;
    long number = strtol(rest + 1, NULL, 10);
    int64_t offset = strtoll(position, &end, 10);
    if (number < 0 || number >= PARTITIONS_MAX || offset < 0 || *end != '\0')
        return fail(err, DW_STORE, "the stored position of %s is damaged", name);
    if (!grow(topic, (int32_t)number + 1))
        return fail_memory(err);
    topic->partitions[number].next = offset;
    return true;
}

static bool kafka_save(struct input *input, struct feed *feed)
{
    EACH_TOPIC (topic, (struct kafka *)input) {
        for (int32_t i = 0; i < topic->count; i++) {
            const struct partition *partition = &topic->partitions[i];
            char position[24];
            snprintf(position, sizeof position, "%" PRId64, partition->next);
            if (partition->unsaved && !feed_position(feed, partition->input, position))
                return false;
        }
    }
    return true;
}

static void kafka_saved(struct input *input)
{
    EACH_TOPIC (topic, (struct kafka *)input) {
        for (int32_t i = 0; i < topic->count; i++) {
            if (topic->partitions[i].unsaved)
                topic->partitions[i].from = NO_OFFSET;
            topic->partitions[i].unsaved = false;
        }
    }
}

/* ---- How far behind ---- */

static void kafka_set_goal(struct input *input)
{
    struct kafka *kafka = (struct kafka *)input;
    kafka->goal_wish = surveyor_wish(kafka->surveyor, true);
    for (size_t i = 0; i < kafka->count; i++)
        kafka->topics[i].has_goal = false;
}

static bool kafka_at_goal(const struct input *input)
{
    EACH_TOPIC (topic, (const struct kafka *)input) {
        if (!topic->has_goal)
            return false;
        for (int32_t i = 0; i < topic->count; i++) {
            if (topic->partitions[i].state == LOST ||
                topic->partitions[i].next < topic->partitions[i].goal)
                return false;
        }
    }
    return true;
}

static void kafka_report(struct input *input)
{
    struct kafka *kafka = (struct kafka *)input;
    EACH_TOPIC (topic, kafka) {
        uint64_t lag = 0;
        for (int32_t i = 0; i < topic->count; i++) {
            const struct partition *partition = &topic->partitions[i];
            if (partition->next != NO_OFFSET && partition->high > partition->next)
                lag += (uint64_t)(partition->high - partition->next);
        }
        if (topic->surveyed)
            monitor_gauge(kafka->monitor, topic->input, GAUGE_LAG_MESSAGES, lag);
    }
}

/* Lost events are no less lost after a restart, and a broker no less away. */
static bool kafka_owns(const struct input *input, const char *name)
{
    const struct kafka *kafka = (const struct kafka *)input;
    const char *rest;
    return kafka->from == FROM_STORED && topic_named(kafka, name, &rest);
}

/* ---- Opening ---- */

static void kafka_close(struct input *input)
{
    struct kafka *kafka = (struct kafka *)input;
    surveyor_stop(kafka->surveyor);
    EACH_TOPIC (topic, kafka) {
        for (int32_t i = 0; i < topic->count; i++)
            stop(topic, i, 0);
        free(topic->partitions);
    }
    if (kafka->queue)
        rd_kafka_queue_destroy(kafka->queue);
    for (size_t i = 0; i < kafka->count; i++)
        rd_kafka_topic_destroy(kafka->handles[i]);
    if (kafka->client)
        rd_kafka_destroy(kafka->client);
    free(kafka->topics);
    free(kafka->handles);
    free(kafka);
}

static bool parse_from(struct kafka *kafka, const char *text, dw_store *store, int64_t *time_ms,
                       dw_error *err)
{
    dw_instant instant;
    if (!text)
        kafka->from = FROM_STORED;
    else if (strcmp(text, "beginning") == 0)
        kafka->from = FROM_BEGINNING;
    else if (strcmp(text, "end") == 0)
        kafka->from = FROM_END;
    else if (dw_instant_parse(store, text, &instant, err) == DW_OK)
        kafka->from = FROM_TIME;
    else
        return fail(err, err->code,
                    "--from '%s': expected beginning, end or a time such as "
                    "'2020-06-14 08:00:00'",
                    text);
    if (kafka->from == FROM_TIME)
        *time_ms = instant < 0 ? 0 : instant / 1000;
    return true;
}

static bool add_topic(struct kafka *kafka, const char *name, dw_error *err)
{
    size_t size = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-");
    if (name[size] != '\0' || size > TOPIC_NAME_BYTES_MAX)
        return fail(err, DW_USAGE, "--topic '%s' is no Kafka topic; give --topic once for each",
                    name);
    struct topic *topic = &kafka->topics[kafka->count];
    if (!(topic->handle = rd_kafka_topic_new(kafka->client, name, NULL)))
        return fail(err, DW_USAGE, "--topic '%s': %s", name,
                    rd_kafka_err2str(rd_kafka_last_error()));
    snprintf(topic->input, sizeof topic->input, "%s%s", PREFIX, name);
    kafka->handles[kafka->count++] = topic->handle;
    return true;
}

static bool connect_to_brokers(struct kafka *kafka, const struct options *options, dw_store *store,
                               dw_error *err)
{
    int64_t time_ms = -1;
    if (!kafka->topics || !kafka->handles)
        return fail_memory(err);
    if (!parse_from(kafka, options->from, store, &time_ms, err) ||
        !(kafka->client = kafka_client(options, err)))
        return false;
    kafka->queue = rd_kafka_queue_new(kafka->client);
    for (size_t i = 0; i < options->topics.count; i++) {
        if (!add_topic(kafka, options->topics.items[i], err))
            return false;
    }
    kafka->surveyor = surveyor_start(kafka->client, kafka->handles, kafka->count, time_ms, err);
    return kafka->surveyor != NULL;
}

bool kafka_open(const struct input_context *context, dw_error *err)
{
    static const struct input_calls calls = {
        .rewind = kafka_rewind,
        .resume = kafka_resume,
        .read = kafka_read,
        .save = kafka_save,
        .saved = kafka_saved,
        .set_goal = kafka_set_goal,
        .at_goal = kafka_at_goal,
        .report = kafka_report,
        .owns = kafka_owns,
        .close = kafka_close,
    };
    const struct options *options = context->options;
    if (!options->kafka)
        return true;
    struct kafka *kafka = malloc(sizeof *kafka);
    if (!kafka)
        return fail_memory(err);
    *kafka = (struct kafka){
        .input = {&calls, "kafka"},
        .monitor = context->monitor,
        .topics = calloc(options->topics.count, sizeof(struct topic)),
        .handles = calloc(options->topics.count, sizeof(rd_kafka_topic_t *)),
    };
    if (connect_to_brokers(kafka, options, context->store, err))
        return input_add(context, &kafka->input, err);
    kafka_close(&kafka->input);
    return false;
}
