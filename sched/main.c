/* dwsched, the program behind `dwctl serve`. The loop's thread has the clock, the signals and the
 * child processes, and never waits for the store's write lock. Each input (input/) and the HTTP
 * server (http/) have threads of their own. */
#include "dwctl_wording.h"
#include "http/http.h"
#include "input/upstream/command.h"
#include "schedule.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum { TICK_MS = 500 };

struct daemon {
    struct options options;
    dw_store *store;
    int lock_fd;
    struct monitor *monitor;
    struct inputs *inputs;
    struct http *http;
    struct schedule schedule;

    uv_loop_t loop;
    uv_timer_t tick;
    uv_async_t wake;
    uv_signal_t signals[2];
};

static void on_notice(void *context, const char *message)
{
    (void)context;
    if (!http_take_notice(message))
        log_line("%s", message);
}

static void on_tick(uv_timer_t *tick)
{
    struct daemon *daemon = tick->loop->data;
    http_sweep(daemon->http);
    schedule_tick(&daemon->schedule);
}

static void on_wake(uv_async_t *wake)
{
    struct daemon *daemon = wake->loop->data;
    schedule_tick(&daemon->schedule);
    if (inputs_ended(daemon->inputs))
        uv_unref((uv_handle_t *)wake); /* the loop now ends with the last job */
}

static void on_signal(uv_signal_t *handle, int number)
{
    struct daemon *daemon = handle->loop->data;
    log_line("%s: stopping", strsignal(number));
    uv_timer_stop(&daemon->tick);
    schedule_stop(&daemon->schedule);
    inputs_stop(daemon->inputs);
}

/* The lock goes with the process, however that ends. */
static bool lock_store(struct daemon *daemon, dw_error *err)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/serve.lock", daemon->options.store);
    daemon->lock_fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0660);
    if (daemon->lock_fd >= 0 && flock(daemon->lock_fd, LOCK_EX | LOCK_NB) == 0)
        return true;
    if (errno == EWOULDBLOCK)
        return fail(err, DW_STORE, "another daemon is serving %s", daemon->options.store);
    return fail(err, DW_STORE, "cannot lock %s: %s", path, strerror(errno));
}

static bool watch_signals(struct daemon *daemon)
{
    static const int numbers[] = {SIGTERM, SIGINT};
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* a limit on file size is one more full disk */
    for (size_t i = 0; i < 2; i++) {
        if (uv_signal_init(&daemon->loop, &daemon->signals[i]) != 0 ||
            uv_signal_start(&daemon->signals[i], on_signal, numbers[i]) != 0)
            return false;
        uv_unref((uv_handle_t *)&daemon->signals[i]);
    }
    return true;
}

static bool start(struct daemon *daemon, dw_error *err)
{
    const struct options *options = &daemon->options;
    dw_options library = {.mask_key = options->mask_key, .notice = on_notice};
    if (!watch_signals(daemon) || uv_async_init(&daemon->loop, &daemon->wake, on_wake) != 0)
        return fail(err, DW_STORE, "cannot set up the event loop");
    if (dw_open(options->store, &library, &daemon->store, err) != DW_OK || !lock_store(daemon, err))
        return false;
    if (!(daemon->monitor = monitor_new()))
        return fail_memory(err);
    if (options->listen &&
        !(daemon->http = http_start(options, daemon->store, daemon->monitor, err)))
        return false;
    daemon->inputs = inputs_start(options, daemon->store, daemon->monitor, &daemon->wake, err);
    if (!daemon->inputs)
        return false;

    daemon->schedule = (struct schedule){.loop = &daemon->loop,
                                         .options = options,
                                         .store = daemon->store,
                                         .monitor = daemon->monitor,
                                         .inputs = daemon->inputs};
    uv_timer_init(&daemon->loop, &daemon->tick);
    uv_timer_start(&daemon->tick, on_tick, 0, TICK_MS);
    log_line("serving %s", options->store);
    return true;
}

static void close_handle(uv_handle_t *handle, void *context)
{
    (void)context;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

static bool serve(struct daemon *daemon, dw_error *err)
{
    if (uv_loop_init(&daemon->loop) != 0)
        return fail(err, DW_STORE, "cannot set up the event loop");
    daemon->loop.data = daemon;
    bool ok = start(daemon, err);
    if (ok)
        uv_run(&daemon->loop, UV_RUN_DEFAULT);

    http_stop(daemon->http);
    if (!inputs_close(daemon->inputs))
        ok = fail(err, DW_STORE, "the last commit failed; the next start reads those events again");
    monitor_free(daemon->monitor);
    dw_close(daemon->store);
    if (daemon->lock_fd >= 0)
        close(daemon->lock_fd);
    uv_walk(&daemon->loop, close_handle, NULL);
    uv_run(&daemon->loop, UV_RUN_DEFAULT);
    uv_loop_close(&daemon->loop);
    return ok;
}

/* For each reader, LMDB asks for megabytes of zeros and touches little of them. Left to itself,
 * glibc comes to serve those from the heap, where they are resident and leave holes behind. */
static void tune_allocator(void)
{
#ifdef __GLIBC__
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
    mallopt(M_TRIM_THRESHOLD, 2 << 20);
#endif
}

int main(int argc, char **argv)
{
    struct daemon daemon = {.lock_fd = -1};
    dw_error err;
    tune_allocator();
    use_dwctl_wording();
    if (is_upstream_command(argc, argv))
        return run_upstream_command(argv);
    bool ok = options_parse(argc, argv, &daemon.options, &err) && serve(&daemon, &err);
    options_free(&daemon.options);
    if (!ok) {
        fprintf(stderr, "dwctl serve: %s\n", err.message);
        return (int)err.code;
    }
    log_line("stopped");
    return 0;
}
