/* The Kafka input: every partition of the topics, through one client.
 *
 * 1. The store alone keeps offsets, under the name kafka:TOPIC/PARTITION.
 * 2. There is no consumer group, so a writer that waits behind a load is never thrown out of one.
 * 3. A partition in trouble holds up no other.
 */
#include "kafka.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    BATCH_BYTES = 256 << 10,
    BATCH_MESSAGES = 1000,
    PARTITIONS_MAX = 1 << 20,
    LONG_PAUSE_MS = 10000, /* between reads; librdkafka stops fetching once its queue is full */
};

static const char PREFIX[] = "kafka:";

/* The goal of a partition that no survey has reached since the goal was set. */
static const int64_t GOAL_UNKNOWN = INT64_MAX;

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
    struct consumer consumer;
    struct topic *topics;
    rd_kafka_topic_t **handles;
    size_t count;
    enum from from;
    uint64_t goal_request; /* the first survey after it sets the goals */
    uint64_t read_ms;
};

#define EACH_TOPIC(topic, kafka)                                                                   \
    for (struct topic * (topic) = (kafka)->topics; (topic) < (kafka)->topics + (kafka)->count;     \
         (topic)++)

static bool grow(struct kafka *kafka, struct topic *topic, int32_t count)
{
    if (count <= topic->count)
        return true;
    struct partition *partitions =
        reallocarray(topic->partitions, (size_t)count, sizeof *partitions);
    if (!partitions)
        return false;
    for (int32_t i = topic->count; i < count; i++) {
        partitions[i] = (struct partition){.consumer = &kafka->consumer,
                                           .topic = topic->handle,
                                           .number = i,
                                           .next = NO_OFFSET,
                                           .last = NO_OFFSET,
                                           .from_offset = NO_OFFSET};
        snprintf(partitions[i].input, sizeof partitions[i].input, "%s/%" PRId32, topic->input, i);
    }
    topic->partitions = partitions;
    topic->count = count;
    return true;
}

/* ---- Reading ---- */

static bool take_topic(struct kafka *kafka, struct topic *topic, const struct topic_survey *found,
                       uint64_t request, struct feed *feed)
{
    if (found->error) {
        if (++topic->failures == FAILURES_FOR_TROUBLE)
            monitor_trouble(kafka->consumer.monitor, topic->input,
                            "%s; it is tried again without end", rd_kafka_err2str(found->error));
        return true;
    }
    topic->failures = 0;
    monitor_well(kafka->consumer.monitor, topic->input);
    if (!grow(kafka, topic, found->count))
        return fail_memory(&feed->err);

    /* --from is for the partitions of the first survey: a later one starts at its beginning. */
    for (int32_t i = 0; !topic->surveyed && i < found->count; i++)
        topic->partitions[i].from = kafka->from;
    topic->surveyed = true;

    bool sets_goal = !topic->has_goal && request >= kafka->goal_request;
    for (int32_t i = 0; i < found->count; i++) {
        struct partition *partition = &topic->partitions[i];
        const struct bounds *bounds = &found->partitions[i];
        if (sets_goal || partition->goal == GOAL_UNKNOWN)
            partition->goal = bounds->error ? GOAL_UNKNOWN : bounds->high;
        if (!partition_take_bounds(partition, bounds, request, feed))
            return false;
    }
    topic->has_goal |= sets_goal;
    return true;
}

static bool take_survey(struct kafka *kafka, struct feed *feed)
{
    struct survey *survey = surveyor_take(kafka->consumer.surveyor);
    bool ok = true;
    for (size_t i = 0; survey && ok && i < kafka->count; i++)
        ok = take_topic(kafka, &kafka->topics[i], &survey->topics[i], survey->request, feed);
    survey_free(survey);
    return ok;
}

static struct partition *partition_of(const struct kafka *kafka, const rd_kafka_message_t *message)
{
    EACH_TOPIC (topic, kafka) {
        if (topic->handle == message->rkt && message->partition >= 0 &&
            message->partition < topic->count)
            return &topic->partitions[message->partition];
    }
    return NULL;
}

static enum flow kafka_read(struct input *input, struct feed *feed)
{
    struct kafka *kafka = (struct kafka *)input;
    if (steady_ms() - kafka->read_ms >= LONG_PAUSE_MS)
        kafka->consumer.breaks++;
    kafka->read_ms = steady_ms();
    rd_kafka_poll(kafka->consumer.client, 0); /* for its error callback */
    if (!take_survey(kafka, feed))
        return FLOW_FAILED;
    for (size_t count = 0, bytes = 0; count < BATCH_MESSAGES && bytes < BATCH_BYTES; count++) {
        rd_kafka_message_t *message = rd_kafka_consume_queue(kafka->consumer.queue, 0);
        if (!message)
            return FLOW_DRAINED;
        bytes += message->len;
        struct partition *partition = partition_of(kafka, message);
        bool ok = !partition || partition_take_message(partition, message, feed);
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
    uint64_t request = surveyor_request(kafka->consumer.surveyor, true);
    EACH_TOPIC (topic, kafka) {
        for (int32_t i = 0; i < topic->count; i++) {
            partition_stop(&topic->partitions[i], request);
            topic->partitions[i].next = topic->partitions[i].last = NO_OFFSET;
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
    long number = strtol(rest + 1, NULL, 10);
    bool numbered = number >= 0 && number < PARTITIONS_MAX;
    if (numbered && !grow((struct kafka *)input, topic, (int32_t)number + 1))
        return fail_memory(err);
    return (numbered && partition_parse_position(&topic->partitions[number], position)) ||
           fail(err, DW_STORE, "the stored position of %s is damaged", name);
}

static bool kafka_save(struct input *input, struct feed *feed)
{
    EACH_TOPIC (topic, (struct kafka *)input) {
        for (int32_t i = 0; i < topic->count; i++) {
            const struct partition *partition = &topic->partitions[i];
            char position[POSITION_BYTES];
            partition_format_position(partition, position);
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
                topic->partitions[i].from = FROM_STORED;
            topic->partitions[i].unsaved = false;
        }
    }
}

/* ---- How far behind ---- */

static void kafka_set_goal(struct input *input)
{
    struct kafka *kafka = (struct kafka *)input;
    kafka->goal_request = surveyor_request(kafka->consumer.surveyor, true);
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
            monitor_gauge(kafka->consumer.monitor, topic->input, GAUGE_LAG_MESSAGES, lag);
    }
}

/* A restart mends neither lost events nor a dead broker, so their troubles stay, unless --from is
 * given. */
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
    surveyor_stop(kafka->consumer.surveyor);
    EACH_TOPIC (topic, kafka) {
        for (int32_t i = 0; i < topic->count; i++)
            partition_stop(&topic->partitions[i], 0);
        free(topic->partitions);
    }
    if (kafka->consumer.queue)
        rd_kafka_queue_destroy(kafka->consumer.queue);
    for (size_t i = 0; i < kafka->count; i++)
        rd_kafka_topic_destroy(kafka->handles[i]);
    if (kafka->consumer.client)
        rd_kafka_destroy(kafka->consumer.client);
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
    if (!(topic->handle = rd_kafka_topic_new(kafka->consumer.client, name, NULL)))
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
        !(kafka->consumer.client = kafka_client(options, &kafka->consumer.breaks, err)))
        return false;
    kafka->consumer.queue = rd_kafka_queue_new(kafka->consumer.client);
    for (size_t i = 0; i < options->topics.count; i++) {
        if (!add_topic(kafka, options->topics.items[i], err))
            return false;
    }
    kafka->consumer.surveyor =
        surveyor_start(kafka->consumer.client, kafka->handles, kafka->count, time_ms, err);
    return kafka->consumer.surveyor != NULL;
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
        .consumer.monitor = context->monitor,
        .topics = calloc(options->topics.count, sizeof(struct topic)),
        .handles = calloc(options->topics.count, sizeof(rd_kafka_topic_t *)),
    };
    if (connect_to_brokers(kafka, options, context->store, err))
        return input_add(context, &kafka->input, err);
    kafka_close(&kafka->input);
    return false;
}
