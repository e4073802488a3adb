/* The parts of the Kafka input: kafka.c reads, kafka_client.c configures, kafka_survey.c asks. */
#ifndef SCHED_KAFKA_H
#define SCHED_KAFKA_H

#include "input/input.h"

#include <librdkafka/rdkafka.h>

/* A consumer with the properties of --kafka-config. It joins no group and commits no offset. */
rd_kafka_t *kafka_client(const struct options *options, dw_error *err);

struct bounds {
    int64_t low, high; /* the first offset that is kept, and the one after the last */
    int64_t at_time;   /* the first offset at or after the survey's time */
};

struct topic_survey {
    rd_kafka_resp_err_t error; /* if set, there are no partitions */
    int32_t count;
    struct bounds *partitions;
};

/* What the brokers said about each topic, at a moment after wish number `wish` was made. */
struct survey {
    uint64_t wish;
    size_t count;
    struct topic_survey topics[];
};

/* A thread that asks the brokers every few seconds, so that the writer never waits for one. */
struct surveyor;

/* `time_ms` is negative if `at_time` is not needed. `client` and `topics` must outlive it. */
struct surveyor *surveyor_start(rd_kafka_t *client, rd_kafka_topic_t *const *topics, size_t count,
                                int64_t time_ms, dw_error *err);
void surveyor_stop(struct surveyor *surveyor);

/* Asks for a fresh survey, at once if `urgent`, and returns the number of the wish. */
uint64_t surveyor_wish(struct surveyor *surveyor, bool urgent);

/* The newest survey that has not been taken, or NULL. The caller frees it. */
struct survey *surveyor_take(struct surveyor *surveyor);
void survey_free(struct survey *survey);

#endif
