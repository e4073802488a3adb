/* The thread that reads one input, feeds the store and commits. */
#ifndef SCHED_INPUT_WRITER_H
#define SCHED_INPUT_WRITER_H

#include "input.h"

#include <uv.h>

struct writer {
    struct writer *next;
    struct input *input;
    const struct input_context *context;
    uv_async_t *wake; /* sent when a goal is reached */
    uv_thread_t thread;
    bool running;

    /* Requests to catch up are numbered. Any thread may ask; the two are equal once it has. */
    atomic_uint goal_asked, goal_reached;

    /* The rest belongs to the thread while that runs. */
    struct feed feed;
    enum flow flow;    /* of the last read */
    bool behind;       /* the input has not been drained since before the last commit */
    unsigned goal_set; /* the request that the input knows of */
    int64_t run_hour;
    dw_counts counted; /* of this run, already given to the monitor */
    uint64_t committed_ms, reported_ms;
    uint64_t clean_ms;     /* when nothing was last uncommitted */
    uint64_t retry_gap_ms; /* 0 unless the last attempt failed */
    bool last_commit_failed;
};

/* False for what will not mend itself, such as a wrong mask key or rejects file. */
bool writer_can_ingest(struct writer *writer, dw_error *err);

/* The thread ends after `feed.stopping` is set. Joining one that does not run does nothing. */
bool writer_start(struct writer *writer, dw_error *err);
void writer_join(struct writer *writer);

/* Visits each stored input that has something in this column of dw_inputs. */
typedef bool input_visitor(void *context, const char *name, const char *value, dw_error *err);
bool each_stored_input(dw_store *store, const char *column, input_visitor *visit, void *context,
                       dw_error *err);

dw_counts counts_since(dw_counts now, dw_counts then);

#endif
