/* Asks the brokers which partitions the topics have, and which offsets each holds. librdkafka fails
 * a request for offsets as a whole, so each leader is asked apart, and none for a partition that
 * has no leader. */
#include "kafka.h"

#include <stdlib.h>
#include <uv.h>

enum { REQUEST_MS = 3000, GAP_MS = 5000, GAP_AFTER_FAILURE_MS = 1000 };

struct surveyor {
    rd_kafka_t *client;
    rd_kafka_topic_t *const *topics;
    size_t count;
    int64_t time_ms;
    uv_thread_t thread;
    atomic_bool stopping;

    uv_mutex_t lock; /* of the rest */
    uv_cond_t wanted;
    bool urgent;
    uint64_t request;
    struct survey *newest;
};

/* Kafka's one request for offsets: by time, or with the times that stand for the two ends. */
static rd_kafka_resp_err_t ask_offsets(const struct surveyor *surveyor,
                                       rd_kafka_topic_partition_list_t *list, int64_t time,
                                       struct topic_survey *topic)
{
    for (int i = 0; i < list->cnt; i++)
        list->elems[i].offset = time;
    rd_kafka_resp_err_t error =
        surveyor->stopping ? RD_KAFKA_RESP_ERR__DESTROY
                           : rd_kafka_offsets_for_times(surveyor->client, list, REQUEST_MS);
    for (int i = 0; !error && i < list->cnt; i++) {
        const rd_kafka_topic_partition_t *answer = &list->elems[i];
        struct bounds *bounds = &topic->partitions[answer->partition];
        if (answer->err || (time < 0 && answer->offset < 0))
            bounds->error = answer->err ? answer->err : RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
        else if (time == RD_KAFKA_OFFSET_BEGINNING)
            bounds->low = answer->offset;
        else if (time == RD_KAFKA_OFFSET_END)
            bounds->high = answer->offset;
        else
            bounds->at_time = answer->offset < 0 ? bounds->high : answer->offset;
    }
    return error;
}

static void ask_leader(const struct surveyor *surveyor,
                       const struct rd_kafka_metadata_topic *metadata, int32_t leader,
                       struct topic_survey *topic)
{
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(0);
    for (int i = 0; i < metadata->partition_cnt; i++) {
        int32_t number = metadata->partitions[i].id;
        if (metadata->partitions[i].leader == leader && number >= 0 && number < topic->count) {
            rd_kafka_topic_partition_list_add(list, metadata->topic, number);
            topic->partitions[number].error = RD_KAFKA_RESP_ERR_NO_ERROR;
        }
    }
    rd_kafka_resp_err_t error = RD_KAFKA_RESP_ERR_NO_ERROR;
    const int64_t times[] = {RD_KAFKA_OFFSET_BEGINNING, RD_KAFKA_OFFSET_END, surveyor->time_ms};
    for (int i = 0; list->cnt > 0 && !error && i < (surveyor->time_ms >= 0 ? 3 : 2); i++)
        error = ask_offsets(surveyor, list, times[i], topic);
    for (int i = 0; error && i < list->cnt; i++)
        topic->partitions[list->elems[i].partition].error = error;
    rd_kafka_topic_partition_list_destroy(list);
}

static rd_kafka_resp_err_t ask_leaders(const struct surveyor *surveyor,
                                       const struct rd_kafka_metadata *metadata,
                                       struct topic_survey *topic)
{
    const struct rd_kafka_metadata_topic *found =
        metadata->topic_cnt == 1 ? metadata->topics : NULL;
    if (!found || found->err || found->partition_cnt <= 0)
        return found && found->err ? found->err : RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
    if (!(topic->partitions = calloc((size_t)found->partition_cnt, sizeof *topic->partitions)))
        return RD_KAFKA_RESP_ERR__CRIT_SYS_RESOURCE;
    topic->count = found->partition_cnt;
    for (int32_t i = 0; i < topic->count; i++)
        topic->partitions[i].error = RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
    for (int i = 0; i < metadata->broker_cnt; i++)
        ask_leader(surveyor, found, metadata->brokers[i].id, topic);
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

/* Returns whether all of the topic could be surveyed. */
static bool survey_topic(const struct surveyor *surveyor, rd_kafka_topic_t *handle,
                         struct topic_survey *topic)
{
    const struct rd_kafka_metadata *metadata;
    if ((topic->error = rd_kafka_metadata(surveyor->client, 0, handle, &metadata, REQUEST_MS)))
        return false;
    topic->error = ask_leaders(surveyor, metadata, topic);
    rd_kafka_metadata_destroy(metadata);
    bool whole = !topic->error;
    for (int32_t i = 0; i < topic->count; i++)
        whole &= !topic->partitions[i].error;
    return whole;
}

/* NULL without memory. */
static struct survey *survey_all(const struct surveyor *surveyor, uint64_t request, bool *failed)
{
    struct survey *survey = calloc(1, sizeof *survey + surveyor->count * sizeof *survey->topics);
    if (!survey)
        return NULL;
    survey->request = request;
    survey->count = surveyor->count;
    for (size_t i = 0; i < survey->count && !surveyor->stopping; i++)
        *failed |= !survey_topic(surveyor, surveyor->topics[i], &survey->topics[i]);
    return survey;
}

void survey_free(struct survey *survey)
{
    for (size_t i = 0; survey && i < survey->count; i++)
        free(survey->topics[i].partitions);
    free(survey);
}

static void run(void *argument)
{
    struct surveyor *surveyor = argument;
    uv_mutex_lock(&surveyor->lock);
    while (!surveyor->stopping) {
        uint64_t request = surveyor->request;
        bool failed = false;
        surveyor->urgent = false;
        uv_mutex_unlock(&surveyor->lock);
        struct survey *survey = survey_all(surveyor, request, &failed);
        uv_mutex_lock(&surveyor->lock);
        survey_free(surveyor->newest);
        surveyor->newest = survey;
        uint64_t gap_ms = failed ? GAP_AFTER_FAILURE_MS : GAP_MS;
        if (!surveyor->urgent)
            uv_cond_timedwait(&surveyor->wanted, &surveyor->lock, gap_ms * 1000000);
    }
    uv_mutex_unlock(&surveyor->lock);
}

struct surveyor *surveyor_start(rd_kafka_t *client, rd_kafka_topic_t *const *topics, size_t count,
                                int64_t time_ms, dw_error *err)
{
    struct surveyor *surveyor = malloc(sizeof *surveyor);
    if (!surveyor) {
        fail_memory(err);
        return NULL;
    }
    *surveyor =
        (struct surveyor){.client = client, .topics = topics, .count = count, .time_ms = time_ms};
    if (uv_mutex_init(&surveyor->lock) == 0 && uv_cond_init(&surveyor->wanted) == 0 &&
        uv_thread_create(&surveyor->thread, run, surveyor) == 0)
        return surveyor;
    free(surveyor);
    fail(err, DW_STORE, "cannot start a thread");
    return NULL;
}

void surveyor_stop(struct surveyor *surveyor)
{
    if (!surveyor)
        return;
    surveyor->stopping = true;
    surveyor_request(surveyor, true);
    uv_thread_join(&surveyor->thread);
    survey_free(surveyor->newest);
    uv_cond_destroy(&surveyor->wanted);
    uv_mutex_destroy(&surveyor->lock);
    free(surveyor);
}

uint64_t surveyor_request(struct surveyor *surveyor, bool urgent)
{
    uv_mutex_lock(&surveyor->lock);
    uint64_t request = ++surveyor->request;
    surveyor->urgent |= urgent;
    if (urgent)
        uv_cond_signal(&surveyor->wanted);
    uv_mutex_unlock(&surveyor->lock);
    return request;
}

struct survey *surveyor_take(struct surveyor *surveyor)
{
    uv_mutex_lock(&surveyor->lock);
    struct survey *survey = surveyor->newest;
    surveyor->newest = NULL;
    uv_mutex_unlock(&surveyor->lock);
    return survey;
}
