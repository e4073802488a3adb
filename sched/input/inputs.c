/* The list of inputs, and one thread beside their writers that does what they share: it copies
 * troubles to the store, which waits for the write lock, and logs the counts. */
#include "inputs.h"

#include "writer.h"

#include <inttypes.h>
#include <stdlib.h>

enum { TICK_MS = 20, LOG_MS = 60000, STORE_MS = 250 };

static bool (*const KINDS[])(const struct input_context *context, dw_error *err) = {
    follow_open,
    kafka_open,
    upstreams_open,
};

struct inputs {
    struct input_context context;
    uv_async_t *wake;
    struct writer *writers; /* a list, fixed once the threads run */
    uv_thread_t thread;
    bool started;
    atomic_bool stopping, ended;

    /* These belong to the thread. */
    dw_counts logged;
    uint64_t logged_ms;
};

bool input_add(const struct input_context *context, struct input *input, dw_error *err)
{
    struct inputs *inputs = context->inputs;
    struct writer *writer = malloc(sizeof *writer);
    if (!writer) {
        input->calls->close(input);
        return fail_memory(err);
    }
    *writer = (struct writer){.next = inputs->writers,
                              .input = input,
                              .context = &inputs->context,
                              .wake = inputs->wake,
                              .feed.stopping = &inputs->stopping};
    inputs->writers = writer;
    return true;
}

/* ---- The shared thread ---- */

static void log_counts(struct inputs *inputs)
{
    dw_counts total = monitor_totals(inputs->context.monitor).events;
    dw_counts fresh = counts_since(total, inputs->logged);
    if (fresh.read == 0)
        return;
    log_line("read %" PRIu64 " events: %" PRIu64 " stored, %" PRIu64 " duplicate, %" PRIu64
             " ignored, %" PRIu64 " unrouted, %" PRIu64 " rejected",
             fresh.read, fresh.stored, fresh.duplicate, fresh.ignored, fresh.unrouted,
             fresh.rejected);
    inputs->logged = total;
    inputs->logged_ms = steady_ms();
}

static void join_writers(struct inputs *inputs)
{
    for (struct writer *writer = inputs->writers; writer; writer = writer->next)
        writer_join(writer);
}

static void run(void *argument)
{
    struct inputs *inputs = argument;
    for (uint64_t stored_ms = 0; !inputs->stopping; uv_sleep(TICK_MS)) {
        if (steady_ms() - stored_ms >= STORE_MS) {
            monitor_store(inputs->context.monitor, inputs->context.store);
            stored_ms = steady_ms();
        }
        if (steady_ms() - inputs->logged_ms >= LOG_MS)
            log_counts(inputs);
    }
    join_writers(inputs);
    log_counts(inputs);
    monitor_store(inputs->context.monitor, inputs->context.store);
    inputs->ended = true;
    uv_async_send(inputs->wake);
}

/* ---- Called from the loop's thread ---- */

static bool inherit_trouble(void *context, const char *name, const char *trouble, dw_error *err)
{
    (void)err;
    const struct inputs *inputs = context;
    bool owned = false;
    for (const struct writer *writer = inputs->writers; writer; writer = writer->next) {
        const struct input *input = writer->input;
        owned |= input->calls->owns && input->calls->owns(input, name);
    }
    monitor_inherit(inputs->context.monitor, name, trouble, owned);
    return true;
}

static bool open_and_start(struct inputs *inputs, dw_error *err)
{
    for (size_t i = 0; i < sizeof KINDS / sizeof *KINDS; i++) {
        if (!KINDS[i](&inputs->context, err))
            return false;
    }
    if (inputs->writers && !writer_can_ingest(inputs->writers, err))
        return false;
    if (!each_stored_input(inputs->context.store, "trouble", inherit_trouble, inputs, err))
        return false;
    for (struct writer *writer = inputs->writers; writer; writer = writer->next) {
        if (!writer_start(writer, err))
            return false;
    }
    inputs->started = start_thread(&inputs->thread, run, inputs, err);
    return inputs->started;
}

struct inputs *inputs_start(const struct options *options, dw_store *store, struct monitor *monitor,
                            uv_async_t *wake, dw_error *err)
{
    struct inputs *inputs = calloc(1, sizeof *inputs);
    if (!inputs) {
        fail_memory(err);
        return NULL;
    }
    inputs->context = (struct input_context){options, store, monitor, inputs};
    inputs->wake = wake;
    if (open_and_start(inputs, err))
        return inputs;
    inputs_close(inputs);
    return NULL;
}

void inputs_catch_up(struct inputs *inputs)
{
    for (struct writer *writer = inputs->writers; writer; writer = writer->next)
        writer->goal_asked++;
}

bool inputs_caught_up(const struct inputs *inputs)
{
    for (const struct writer *writer = inputs->writers; writer; writer = writer->next) {
        if (writer->goal_reached != writer->goal_asked)
            return false;
    }
    return true;
}

void inputs_stop(struct inputs *inputs)
{
    inputs->stopping = true;
    for (struct writer *writer = inputs->writers; writer; writer = writer->next) {
        if (writer->input->calls->interrupt)
            writer->input->calls->interrupt(writer->input);
    }
}

bool inputs_ended(const struct inputs *inputs)
{
    return inputs->ended;
}

bool inputs_close(struct inputs *inputs)
{
    if (!inputs)
        return true;
    inputs_stop(inputs);
    if (inputs->started)
        uv_thread_join(&inputs->thread);
    join_writers(inputs);
    bool ok = true;
    while (inputs->writers) {
        struct writer *writer = inputs->writers;
        inputs->writers = writer->next;
        ok &= !writer->last_commit_failed;
        writer->input->calls->close(writer->input);
        free(writer);
    }
    free(inputs);
    return ok;
}
