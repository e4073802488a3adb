/* The parts of the Kafka input: kafka.c has the topics and the calls of input.h, partition.c reads
 * one partition, survey.c asks the brokers what they hold, and client.c configures librdkafka. */
#ifndef SCHED_INPUT_KAFKA_KAFKA_H
#define SCHED_INPUT_KAFKA_KAFKA_H

#include "input/input.h"

#include <librdkafka/rdkafka.h>

/* ---- client.c ---- */

/* A consumer with the properties of --kafka-config. It joins no group and commits no offset. Each
 * connection that it makes adds one to `*connections`, before anything is fetched over it. */
rd_kafka_t *kafka_client(const struct options *options, atomic_uint *connections, dw_error *err);

/* ---- survey.c ---- */

/* What a partition holds. */
struct bounds {
    rd_kafka_resp_err_t error; /* if set, the rest is not known */
    int64_t low, high;         /* the first offset that is kept, and the one after the last */
    int64_t at_time;           /* the first offset at or after the time of --from */
};

struct topic_survey {
    rd_kafka_resp_err_t error; /* if set, there are no partitions */
    int32_t count;
    struct bounds *partitions;
};

/* What the brokers said about each topic. Requests for a survey are numbered, and this one was
 * begun after number `request` was made. */
struct survey {
    uint64_t request;
    size_t count;
    struct topic_survey topics[];
};

/* A thread that makes a survey every few seconds, so that reading never waits for a dead broker. */
struct surveyor;

/* `time_ms` is negative if `at_time` is not needed. `client` and `topics` must outlive it. */
struct surveyor *surveyor_start(rd_kafka_t *client, rd_kafka_topic_t *const *topics, size_t count,
                                int64_t time_ms, dw_error *err);
void surveyor_stop(struct surveyor *surveyor);

/* Asks for a fresh survey, at once if `urgent`, and returns the number of the request. */
uint64_t surveyor_request(struct surveyor *surveyor, bool urgent);

/* The newest survey that has not been taken, or NULL. The caller frees it. */
struct survey *surveyor_take(struct surveyor *surveyor);
void survey_free(struct survey *survey);

/* ---- partition.c ---- */

enum { NO_OFFSET = -1, TOPIC_NAME_BYTES_MAX = 249, POSITION_BYTES = 64 };

/* One failed survey may be no more than a change of leader. */
enum { FAILURES_FOR_TROUBLE = 2 };

/* What all partitions share. */
struct consumer {
    struct monitor *monitor;
    rd_kafka_t *client;
    rd_kafka_queue_t *queue;
    struct surveyor *surveyor;
    atomic_uint breaks; /* counts the moments at which a log may have changed unseen */
};

enum from { FROM_STORED, FROM_BEGINNING, FROM_END, FROM_TIME };

enum partition_state {
    WAITING,  /* for a survey that shows where to start */
    STARTING, /* for the first message, or the end */
    READING,
    LOST /* Kafka lacks the stored position; only --from gets past that */
};

struct partition {
    struct consumer *consumer;
    rd_kafka_topic_t *topic;
    int32_t number;
    char input[sizeof "kafka:/" + TOPIC_NAME_BYTES_MAX + 12];

    /* The position. */
    int64_t next;       /* the offset to read next, or NO_OFFSET */
    int64_t last;       /* that of the last message that was read, or NO_OFFSET */
    uint64_t last_hash; /* of that message's key and value */
    bool unsaved;

    enum from from;      /* FROM_STORED once a commit has stored where --from leads */
    int64_t from_offset; /* where that is, or NO_OFFSET before the first survey */

    enum partition_state state;
    uint64_t request;  /* no survey from before this request may start it */
    unsigned breaks;   /* the consumer's, at the start */
    int32_t broker;    /* that has sent its messages since the start, or -1 */
    bool unchecked;    /* the message at `last` has not come again since the start */
    bool troubled;     /* by a fetch or a survey */
    unsigned failures; /* surveys in a row */
    int64_t high;      /* as of the last good survey */
    int64_t goal;
};

/* Takes what a survey says of it, and starts it if it waits for that. False if the feed failed. */
bool partition_take_bounds(struct partition *partition, const struct bounds *bounds,
                           uint64_t request, struct feed *feed);

/* Takes a message, an error or the end of the partition. False if the feed failed. */
bool partition_take_message(struct partition *partition, const rd_kafka_message_t *message,
                            struct feed *feed);

/* It then waits for a survey that was begun after this request. */
void partition_stop(struct partition *partition, uint64_t request);

/* The position as it is stored. Parsing returns false for other text. */
void partition_format_position(const struct partition *partition, char text[POSITION_BYTES]);
bool partition_parse_position(struct partition *partition, const char *text);

#endif
