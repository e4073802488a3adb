/* `dwctl sync`: each upstream in turn, so that one that fails does not keep the others from it. */
#include "input/upstream/command.h"

#include "input/upstream/upstream.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { ERASE_MICROS = 20000, TRIES_MAX = 5 };

struct sync {
    char **argv;
    struct host host;
    const char *again;
    bool history, dry_run;

    char **names; /* of the upstreams that were synced */
    dw_counts *counts;
    size_t count;
    bool matched; /* `again`, some table */
    bool differs;
    dw_error failure; /* the last one */
};

const char *command_option(char **argv, const char *name)
{
    size_t size = strlen(name);
    for (; *argv; argv++) {
        if (strncmp(*argv, name, size) == 0 && (*argv)[size] == '=')
            return *argv + size + 1;
    }
    return NULL;
}

/* ---- To dwctl ---- */

static void send_line(const char *head, const char *text)
{
    char line[4 * sizeof(dw_error)];
    dw_escape(text, strlen(text), line, sizeof line);
    fprintf(stderr, "%s%s\n", head, line);
}

void command_notice(const char *message)
{
    send_line("", message);
}

static void send_progress(const dw_progress *progress)
{
    char head[128];
    snprintf(head, sizeof head, "\1%" PRIu64 " %" PRIu64 " %s ", progress->done, progress->total,
             progress->unit);
    send_line(head, progress->task);
}

static void on_notice(void *context, const char *message)
{
    (void)context;
    command_notice(message);
}

static void on_progress(void *context, const dw_progress *progress)
{
    (void)context;
    send_progress(progress);
}

/* A reader that has left is no failure. */
static int write_out(void *context, const char *bytes, size_t size)
{
    (void)context;
    bool written = fwrite(bytes, 1, size, stdout) == size && fflush(stdout) == 0;
    return written || errno == EPIPE ? 0 : errno;
}

static bool print_rows(const struct sync *sync, dw_rows *rows, dw_error *err)
{
    const char *format = command_option(sync->argv, "--format");
    dw_output output = {.format = format ? (dw_format)strtol(format, NULL, 10) : DW_FORMAT_JSONL,
                        .terminal = isatty(STDOUT_FILENO),
                        .spreadsheet = command_option(sync->argv, "--spreadsheet"),
                        .write = write_out};
    if (output.terminal) { /* dwctl erases its line of progress; the rows must not overtake that */
        send_line("\1", "");
        usleep(ERASE_MICROS);
    }
    dw_status status = dw_rows_write(rows, &output, err);
    dw_rows_close(rows);
    return status == DW_OK;
}

/* ---- One upstream ---- */

static bool again_matches(const struct sync *sync, const struct upstream *upstream, bool all)
{
    for (size_t i = 0; sync->again && i < upstream->capture_count; i++) {
        const struct capture *capture = upstream->captures[i];
        if (capture->table->column_count && dw_sync_captures(capture->handle) &&
            name_matches(sync->again, &capture->table->name) != all)
            return !all;
    }
    return all && sync->again;
}

static dw_reading_mode first_mode(const struct sync *sync, const struct upstream *upstream)
{
    if (!sync->history)
        return DW_READ_STORE;
    if (!upstream->driver->has_history)
        upstream_notice(upstream, "--history is passed over: this server does not show its past");
    else if (upstream->position)
        upstream_notice(upstream, "--history is passed over: only a first sync rebuilds the past");
    else
        return DW_READ_HISTORY;
    return DW_READ_STORE;
}

static bool compare(struct sync *sync, struct upstream *upstream)
{
    struct reading_plan plan = {.again = sync->again, .mode = DW_READ_COMPARE};
    bool any;
    bool ok = read_tables(upstream, &plan, &any);
    sync->differs |= plan.differences != NULL;
    return plan.differences ? print_rows(sync, plan.differences, &upstream->err) && ok : ok;
}

static bool follow(struct sync *sync, struct upstream *upstream)
{
    struct reading_plan plan = {.cascades = true, .again = sync->dry_run ? NULL : sync->again};
    if (!upstream_connect(upstream))
        return false;
    if (upstream_start(upstream, false, first_mode(sync, upstream)) &&
        upstream_catch_up(upstream, &plan) && (!sync->dry_run || compare(sync, upstream)))
        return true;
    if (!upstream_explain(upstream) || sync->dry_run || !again_matches(sync, upstream, true))
        return false;
    upstream_notice(upstream, "the log has a gap, so it is read from a new snapshot");
    upstream_disconnect(upstream);
    return upstream_connect(upstream) && upstream_start(upstream, true, DW_READ_STORE) &&
           upstream_catch_up(upstream, &(struct reading_plan){.cascades = true});
}

/* DDL can overtake a snapshot at any time, and is seldom in the way twice. */
static bool follow_persistently(struct sync *sync, struct upstream *upstream)
{
    for (int tries = 1; !follow(sync, upstream); tries++) {
        if (tries == TRIES_MAX || !upstream->link || !upstream->link->overtaken)
            return false;
        upstream_disconnect(upstream);
    }
    return true;
}

/* The position goes too: what the server no longer keeps cannot be resumed. */
static bool detach(struct upstream *upstream)
{
    if (!upstream_try_lock(upstream))
        return fail(&upstream->err, DW_USAGE,
                    "another process reads it, and would attach it again: stop that first");
    if (!upstream_connect(upstream))
        return false;
    if (!upstream->owned) {
        upstream_notice(upstream, "the store has made nothing on the server");
        return true;
    }
    return upstream->driver->detach(upstream->link, &upstream->err) &&
           dw_sync_note(upstream->sync, "position", NULL, &upstream->err) == DW_OK &&
           dw_sync_save(upstream->sync, NULL, 0, &upstream->err) == DW_OK;
}

static bool add_to_report(struct sync *sync, const struct upstream *upstream, dw_error *err)
{
    char **names = reallocarray(sync->names, sync->count + 1, sizeof(char *));
    sync->names = names ? names : sync->names;
    dw_counts *counts = reallocarray(sync->counts, sync->count + 1, sizeof *counts);
    sync->counts = counts ? counts : sync->counts;
    if (!names || !counts || !(names[sync->count] = strdup(upstream->name)))
        return fail_memory(err);
    counts[sync->count++] = upstream->counts;
    return true;
}

static bool sync_upstream(void *context, const char *name, struct settings *settings, dw_error *err)
{
    (void)settings;
    struct sync *sync = context;
    const char *detached = command_option(sync->argv, "--detach");
    if (detached && strcmp(detached, name) != 0)
        return true;
    struct upstream upstream;
    bool ok = upstream_init(&upstream, &sync->host, name) &&
              (detached ? detach(&upstream)
                        : upstream_lock(&upstream) && follow_persistently(sync, &upstream));
    sync->matched |= again_matches(sync, &upstream, false);
    upstream_disconnect(&upstream);
    if (!ok && sync->failure.code != DW_OK)
        command_notice(sync->failure.message);
    if (!ok)
        fail(&sync->failure, upstream.err.code, "%s: %s", name, upstream.err.message);
    dw_error unheard; /* the failure itself is the one to tell */
    const char *trouble = ok ? upstream.unread : upstream.err.message;
    dw_status noted = detached && !ok
                          ? DW_OK
                          : dw_input_trouble(sync->host.store, upstream.input,
                                             *trouble ? trouble : NULL, ok ? err : &unheard);
    upstream_close(&upstream);
    return (noted == DW_OK || !ok) && add_to_report(sync, &upstream, err);
}

/* ---- All of them ---- */

static bool conclude(const struct sync *sync, dw_error *err)
{
    const char *detached = command_option(sync->argv, "--detach");
    dw_rows *report = NULL;
    if (sync->count == 0 && detached)
        return fail(err, DW_USAGE, "the definition has no upstream '%s'", detached);
    if (sync->count == 0)
        return fail(err, DW_USAGE,
                    "the definition has no \"upstreams\"; `dwctl infer URL` drafts one that has");
    if (!detached && !sync->dry_run &&
        (dw_sync_report((const char *const *)sync->names, sync->counts, sync->count, &report,
                        err) != DW_OK ||
         !print_rows(sync, report, err)))
        return false;
    if (sync->failure.code != DW_OK) {
        *err = sync->failure;
        return false;
    }
    if (sync->again && !sync->matched)
        return fail(err, DW_USAGE, "--again '%s' names no table that the store takes", sync->again);
    return !sync->differs || fail(err, DW_NOT_FOUND, "the store differs from the upstream");
}

static bool command_sync(char **argv, const dw_options *options, dw_error *err)
{
    struct sync sync = {.argv = argv,
                        .host = {.folder = command_option(argv, "--store"),
                                 .notice = command_notice,
                                 .progress = send_progress},
                        .again = command_option(argv, "--again"),
                        .history = command_option(argv, "--history"),
                        .dry_run = command_option(argv, "--dry-run")};
    if (!sync.host.folder)
        return fail(err, DW_USAGE, "this program is started by `dwctl sync`");
    bool ok = dw_open(sync.host.folder, options, &sync.host.store, err) == DW_OK &&
              each_upstream(sync.host.store, sync_upstream, &sync, err) && conclude(&sync, err);
    dw_close(sync.host.store);
    for (size_t i = 0; i < sync.count; i++)
        free(sync.names[i]);
    free(sync.names);
    free(sync.counts);
    return ok;
}

bool is_upstream_command(int argc, char **argv)
{
    return argc > 1 && (strcmp(argv[1], "sync") == 0 || strcmp(argv[1], "draft") == 0);
}

int run_upstream_command(char **argv)
{
    const char *mask_key = getenv("DW_MASK_KEY");
    dw_options options = {.mask_key = mask_key, .notice = on_notice, .progress = on_progress};
    dw_error err = {0};
    signal(SIGPIPE, SIG_IGN);
    if (strcmp(argv[1], "sync") == 0 ? command_sync(argv, &options, &err)
                                     : command_draft(argv, &options, &err))
        return 0;
    send_line("\2", err.message);
    return (int)err.code;
}
