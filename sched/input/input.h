/* An input is a stream of events that the daemon reads without end: the followed files, the Kafka
 * topics, one database. Each gets a writer (writer.c): a thread and a dw_ingest of its own, so that
 * one that is slow or down holds up no other. Only that thread makes the calls below, but for
 * `owns` and `close`, which are made before it starts and after it has ended.
 *
 * An input tells how it is doing in three ways, each under its name or the name of a part of it,
 * such as a partition. /healthz, /metrics and the page show them with no further code.
 *
 *   position   feed_position     committed with the events; `resume` gets it back
 *   lag        monitor_gauge     kept in memory
 *   trouble    monitor_trouble   also stored, for `dwctl status --check`
 */
#ifndef SCHED_INPUT_INPUT_H
#define SCHED_INPUT_INPUT_H

#include "monitor.h"
#include "options.h"

#include <stdatomic.h>

/* Where an input puts what it reads. */
struct feed {
    dw_ingest *ingest;
    bool uncommitted; /* there is something to commit; the two calls below set it */
    dw_error err;
    const atomic_bool *stopping; /* a `read` that waits must return soon after this is set */
};

bool feed_chunk(struct feed *feed, const dw_chunk *chunk);
bool feed_position(struct feed *feed, const char *input, const char *position);

/* How a `read` ended. After the last two the writer drops what is uncommitted, reports `feed->err`
 * as the input's trouble, waits for 1 to 30 s, and starts over with `rewind`. */
enum flow {
    FLOW_DRAINED,    /* all that has arrived is fed */
    FLOW_MORE,       /* more has arrived */
    FLOW_UNFINISHED, /* inside something that must be committed whole, so do not commit yet */
    FLOW_DOWN,       /* what it reads from has failed */
    FLOW_FAILED      /* the store has */
};

/* The first member of each kind's own struct. */
struct input {
    const struct input_calls *calls;
    const char *name; /* unique; a failed `read` or commit is a trouble under this name */
};

/* Those marked "optional" may be NULL. */
struct input_calls {
    /* Forgets how far it has read. `resume` (optional) is then called with every position in the
     * store, those of other inputs too. */
    void (*rewind)(struct input *input);
    bool (*resume)(struct input *input, const char *name, const char *position, dw_error *err);

    /* Feeds a few milliseconds' worth of what has arrived. It may wait, as for a connection, but
     * not while dw_ingest_due says that the write lock is held. */
    enum flow (*read)(struct input *input, struct feed *feed);

    /* Just before a commit, to hand over its positions, and after a good one (both optional). */
    bool (*save)(struct input *input, struct feed *feed);
    void (*saved)(struct input *input);

    /* A load waits until every input has caught up. `set_goal` notes where the input ends at this
     * moment, and `at_goal` says whether all up to there has been fed. */
    void (*set_goal)(struct input *input);
    bool (*at_goal)(const struct input *input);

    /* Gives the monitor its lags; called a few times a second. */
    void (*report)(struct input *input);

    /* Whether a trouble that an earlier daemon stored under this name still holds, until the input
     * ends it with monitor_well (optional). A stored trouble that no input owns is removed. */
    bool (*owns)(const struct input *input, const char *name);

    /* Called from another thread when the daemon stops, to end a wait for a server (optional). */
    void (*interrupt)(struct input *input);

    void (*close)(struct input *input);
};

/* What is at hand to open inputs with. The struct is borrowed; what it points to outlives them. */
struct input_context {
    const struct options *options;
    dw_store *store;
    struct monitor *monitor;
    struct inputs *inputs;
};

/* Hands an input to the daemon, which closes it, also if this fails. */
bool input_add(const struct input_context *context, struct input *input, dw_error *err);

/* One function for each kind of input, listed in inputs.c. It adds as many inputs as the options or
 * the definition ask for, without waiting for a server. A failure keeps the daemon from starting.
 */
bool follow_open(const struct input_context *context, dw_error *err);
bool kafka_open(const struct input_context *context, dw_error *err);
bool upstreams_open(const struct input_context *context, dw_error *err);

/* Whether an entry of the environment, "NAME=value", is or may be an upstream's password. */
bool upstreams_hide(dw_store *store, const char *variable);

#endif
