/* A run is one dw_ingest and one row of the ledger; a writer starts a new one each hour. A goal is
 * where the input ended when it was asked to catch up.
 *
 * 1. An input's position is committed with the events before it, or not at all.
 * 2. After any failure the run is dropped and the input goes back to its stored position.
 * 3. An input is read only as fast as it is committed: there is no queue.
 * 4. The write lock is never held while this thread sleeps.
 * 5. Nothing is committed after a read that ended with FLOW_UNFINISHED.
 * 6. A goal counts as reached only while nothing is uncommitted.
 */
#include "writer.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum {
    IDLE_MS = 20,
    COMMIT_GAP_MS = 200,           /* between commits, while the input is drained */
    BACKLOG_COMMIT_MS = 800,       /* and while it is not: larger batches cost less */
    LONG_BACKLOG_COMMIT_MS = 3000, /* once a backlog has outlasted a commit, and is late anyway */
    REPORT_MS = 250,
    RETRY_MS_MIN = 1000,
    RETRY_MS_MAX = 30000,
};

bool feed_chunk(struct feed *feed, const dw_chunk *chunk)
{
    feed->uncommitted = true;
    return dw_ingest_feed(feed->ingest, chunk, &feed->err) == DW_OK;
}

bool feed_position(struct feed *feed, const char *input, const char *position)
{
    feed->uncommitted = true;
    return dw_ingest_position(feed->ingest, input, position, &feed->err) == DW_OK;
}

/* ---- What the store remembers of the inputs ---- */

static bool visit_input(dw_rows *rows, const char *column, input_visitor *visit, void *context,
                        dw_error *err)
{
    const dw_value *name = dw_rows_find(rows, "input");
    const dw_value *value = dw_rows_find(rows, column);
    if (value->type != DW_TEXT || value->size == 0)
        return true;
    char *name_text = strndup(name->text, name->size);
    char *value_text = strndup(value->text, value->size);
    bool ok =
        name_text && value_text ? visit(context, name_text, value_text, err) : fail_memory(err);
    free(name_text);
    free(value_text);
    return ok;
}

bool each_stored_input(dw_store *store, const char *column, input_visitor *visit, void *context,
                       dw_error *err)
{
    dw_rows *rows;
    dw_status status = dw_inputs(store, &rows, err);
    while (status == DW_OK && (status = dw_rows_next(rows, err)) == DW_OK) {
        if (!visit_input(rows, column, visit, context, err))
            status = err->code;
    }
    dw_rows_close(rows);
    return status == DW_DONE;
}

static bool resume_input(void *context, const char *name, const char *position, dw_error *err)
{
    struct input *input = context;
    return !input->calls->resume || input->calls->resume(input, name, position, err);
}

/* ---- Runs and commits ---- */

static int64_t hour_now(void)
{
    return wall_clock() / 1000000 / 3600;
}

static bool open_run(struct writer *writer)
{
    assert(!writer->feed.ingest);
    dw_ingest_options options = {.rejects_path = writer->context->options->rejects};
    writer->run_hour = hour_now();
    writer->counted = (dw_counts){0};
    return dw_ingest_open(writer->context->store, &options, &writer->feed.ingest,
                          &writer->feed.err) == DW_OK;
}

static void drop_run(struct writer *writer)
{
    dw_ingest_close(writer->feed.ingest);
    writer->feed.ingest = NULL;
    writer->feed.uncommitted = false;
}

/* A run that has stored nothing stays out of the ledger. */
static bool finish_run(struct writer *writer)
{
    assert(!writer->feed.uncommitted);
    dw_status status = DW_OK;
    if (writer->counted.run != 0)
        status = dw_ingest_finish(writer->feed.ingest, NULL, &writer->feed.err);
    drop_run(writer);
    return status == DW_OK || status == DW_DATA; /* nothing but bad lines is no failure here */
}

dw_counts counts_since(dw_counts now, dw_counts then)
{
    return (dw_counts){
        .read = now.read - then.read,
        .stored = now.stored - then.stored,
        .duplicate = now.duplicate - then.duplicate,
        .ignored = now.ignored - then.ignored,
        .unrouted = now.unrouted - then.unrouted,
        .rejected = now.rejected - then.rejected,
    };
}

static void end_failure(struct writer *writer)
{
    if (writer->retry_gap_ms != 0)
        monitor_well(writer->context->monitor, writer->input->name);
    writer->retry_gap_ms = 0;
}

static bool commit(struct writer *writer)
{
    assert(writer->flow != FLOW_UNFINISHED); /* invariant 5 */
    struct input *input = writer->input;
    struct feed *feed = &writer->feed;
    if (!feed->uncommitted)
        return true;
    writer->committed_ms = steady_ms();
    if (input->calls->save && !input->calls->save(input, feed))
        return false;
    if (dw_ingest_commit(feed->ingest, &feed->err) != DW_OK)
        return false;
    feed->uncommitted = false;
    if (input->calls->saved)
        input->calls->saved(input);

    dw_counts counts = dw_ingest_counts(feed->ingest);
    monitor_add(writer->context->monitor,
                &(struct totals){.events = counts_since(counts, writer->counted)});
    writer->counted = counts;
    end_failure(writer);
    return true;
}

static bool commit_is_due(const struct writer *writer)
{
    uint64_t now = steady_ms();
    if (!writer->feed.uncommitted || writer->flow == FLOW_UNFINISHED)
        return false;
    if (dw_ingest_due(writer->feed.ingest))
        return true;
    if (writer->flow == FLOW_DRAINED)
        return now - writer->committed_ms >= COMMIT_GAP_MS;
    return now - writer->clean_ms >= (writer->behind ? LONG_BACKLOG_COMMIT_MS : BACKLOG_COMMIT_MS);
}

/* ---- The loop ---- */

static bool between_commits(struct writer *writer)
{
    assert(!writer->feed.uncommitted); /* invariant 6 */
    struct input *input = writer->input;
    if (writer->goal_set != writer->goal_reached && input->calls->at_goal(input)) {
        end_failure(writer); /* whatever failed before, nothing is left to write */
        writer->goal_reached = writer->goal_set;
        uv_async_send(writer->wake);
    }
    if (steady_ms() - writer->reported_ms >= REPORT_MS) {
        writer->reported_ms = steady_ms();
        input->calls->report(input);
    }
    return hour_now() == writer->run_hour || (finish_run(writer) && open_run(writer));
}

static bool step(struct writer *writer)
{
    struct input *input = writer->input;
    if (!writer->feed.uncommitted)
        writer->clean_ms = steady_ms();
    if (writer->goal_set != writer->goal_asked) {
        writer->goal_set = writer->goal_asked;
        input->calls->set_goal(input);
    }
    writer->flow = input->calls->read(input, &writer->feed);
    if (writer->flow == FLOW_DOWN || writer->flow == FLOW_FAILED)
        return false;

    bool due = commit_is_due(writer);
    writer->behind = writer->flow != FLOW_DRAINED && (writer->behind || due);
    if (due && !commit(writer))
        return false;
    if (!writer->feed.uncommitted && writer->flow != FLOW_UNFINISHED && !between_commits(writer))
        return false;
    if (writer->flow == FLOW_DRAINED) {
        assert(!dw_ingest_due(writer->feed.ingest)); /* invariant 4 */
        uv_sleep(IDLE_MS);
    }
    return true;
}

static bool start_over(struct writer *writer)
{
    writer->input->calls->rewind(writer->input);
    writer->flow = FLOW_DRAINED;
    writer->goal_set = writer->goal_reached;
    return open_run(writer) && each_stored_input(writer->context->store, "position", resume_input,
                                                 writer->input, &writer->feed.err);
}

/* What is unfinished at a stop is read again by the next start. */
static bool end_last_run(struct writer *writer)
{
    if (writer->flow != FLOW_UNFINISHED)
        return commit(writer) && finish_run(writer);
    drop_run(writer);
    return true;
}

static void note_failure(struct writer *writer)
{
    struct monitor *monitor = writer->context->monitor;
    bool in_store = writer->flow != FLOW_DOWN;
    drop_run(writer);
    writer->last_commit_failed = in_store && *writer->feed.stopping;
    monitor_add(monitor, &(struct totals){.write_failures = in_store});
    monitor_trouble(monitor, writer->input->name, "%s%s", writer->feed.err.message,
                    in_store ? "; the inputs wait" : "");
    writer->goal_asked++; /* reaching it ends the trouble, also if no commit is needed for that */
}

static void wait_to_retry(struct writer *writer)
{
    uint64_t gap = writer->retry_gap_ms ? 2 * writer->retry_gap_ms : RETRY_MS_MIN;
    writer->retry_gap_ms = gap < RETRY_MS_MAX ? gap : RETRY_MS_MAX;
    for (uint64_t until = steady_ms() + writer->retry_gap_ms;
         !*writer->feed.stopping && steady_ms() < until;)
        uv_sleep(IDLE_MS);
}

static void run(void *argument)
{
    struct writer *writer = argument;
    while (!*writer->feed.stopping) {
        bool ok = start_over(writer);
        while (ok && !*writer->feed.stopping)
            ok = step(writer);
        if (ok && end_last_run(writer))
            break;
        note_failure(writer);
        wait_to_retry(writer);
    }
}

/* ---- Called from other threads ---- */

bool writer_can_ingest(struct writer *writer, dw_error *err)
{
    assert(!writer->running);
    bool ok = open_run(writer);
    drop_run(writer);
    if (!ok)
        *err = writer->feed.err;
    return ok;
}

bool writer_start(struct writer *writer, dw_error *err)
{
    writer->running = start_thread(&writer->thread, run, writer, err);
    return writer->running;
}

void writer_join(struct writer *writer)
{
    if (writer->running)
        uv_thread_join(&writer->thread);
    writer->running = false;
}
