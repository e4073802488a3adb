/* An upstream as an input of the daemon. It saves by itself, and leaves the writer's ingest alone:
 * the writer gives it a thread, its goals, and the pauses between attempts. */
#include "input/input.h"
#include "input/upstream/upstream.h"
#include "input/writer.h"

#include <stdlib.h>
#include <string.h>

enum {
    TURN_MS = 250,       /* of streaming, between two looks at everything else */
    DUE_MS = 1000,       /* at least this long between readings that are due at once */
    CATALOG_MS = 60000,  /* between comparisons with the server's catalog */
    CATALOG_SHARE = 200, /* which hold up the stream for at most this part of the time */
    HELD_GIB_MAX = 4     /* of log that the server keeps for this store, before that is trouble */
};

struct upstream_input {
    struct input input;
    struct host host;
    struct upstream upstream;
    struct monitor *monitor;
    char held_name[sizeof(((struct upstream *)NULL)->input) + 8];
    dw_counts counted;
    bool streaming;
    bool goal_open;
    atomic_bool waits; /* for the server, perhaps for long */
    uint64_t caught_up_ms, reread_ms;
};

static struct upstream_input *self_of(const struct input *input)
{
    return OWNER_OF(input, struct upstream_input, input);
}

static void log_notice(const char *message)
{
    log_line("%s", message);
}

static void report(struct input *input)
{
    struct upstream_input *self = self_of(input);
    const struct upstream *upstream = &self->upstream;
    if (upstream->current)
        monitor_current(self->monitor, input->name, upstream->current);
    if (!upstream->driver || !upstream->driver->acknowledge)
        return;
    uint64_t held = upstream->probe.held_bytes;
    monitor_gauge(self->monitor, input->name, GAUGE_HELD_BYTES, held);
    if (held >> 30 < HELD_GIB_MAX)
        monitor_well(self->monitor, self->held_name);
    else
        monitor_trouble(
            self->monitor, self->held_name,
            "the server keeps over %d GiB of log for this store, and its disk may fill; "
            "with the daemon stopped, `dwctl sync --detach %s` lets go of it",
            HELD_GIB_MAX, upstream->name);
}

static void on_saved(struct host *host)
{
    struct upstream_input *self = OWNER_OF(host, struct upstream_input, host);
    dw_counts counts = self->upstream.counts;
    counts_add(&counts, dw_sync_counts(self->upstream.sync));
    monitor_add(self->monitor, &(struct totals){.events = counts_since(counts, self->counted)});
    self->counted = counts;
    report(&self->input);
}

static void disconnect(struct input *input)
{
    struct upstream_input *self = self_of(input);
    upstream_disconnect(&self->upstream);
    upstream_unlock(&self->upstream);
    self->streaming = false;
}

/* ---- A turn ---- */

struct comparison {
    const struct upstream *upstream;
    bool defined, same;
};

static bool compare_settings(void *context, const char *name, struct settings *settings,
                             dw_error *err)
{
    (void)err;
    struct comparison *comparison = context;
    const struct settings *own = &comparison->upstream->settings;
    if (strcmp(name, comparison->upstream->name) == 0) {
        comparison->defined = true;
        comparison->same = same_text(own->url, settings->url) &&
                           same_text(own->slot, settings->slot) &&
                           own->reread_minutes == settings->reread_minutes;
    }
    return true;
}

static bool catch_up(struct upstream_input *self, bool cascades)
{
    struct upstream *upstream = &self->upstream;
    if (cascades)
        self->reread_ms = steady_ms();
    self->waits = true;
    bool ok = upstream_goes_on(upstream) &&
              upstream_catch_up(upstream, &(struct reading_plan){.cascades = cascades});
    self->waits = false;
    self->caught_up_ms = steady_ms();
    self->goal_open &= !ok;
    if (ok && upstream->unread[0])
        monitor_trouble(self->monitor, self->input.name, "%s", upstream->unread);
    else if (ok)
        monitor_well(self->monitor, self->input.name);
    return ok;
}

static bool start(struct upstream_input *self)
{
    struct upstream *upstream = &self->upstream;
    self->waits = true;
    self->streaming = upstream_connect(upstream) && upstream_start(upstream, false, DW_READ_STORE);
    self->waits = false;
    /* The monitor does not know of a trouble that a failed `sync` has stored. */
    return self->streaming && catch_up(self, false) &&
           (upstream->unread[0] ||
            dw_input_trouble(self->host.store, upstream->input, NULL, &upstream->err) == DW_OK);
}

static uint64_t catalog_gap_ms(const struct upstream *upstream)
{
    uint64_t paced = upstream->driver->logs_ddl ? CATALOG_SHARE * upstream->catalog_ms : 0;
    return paced > CATALOG_MS ? paced : CATALOG_MS;
}

/* What can be done only between transactions. */
static bool look_around(struct upstream_input *self)
{
    struct upstream *upstream = &self->upstream;
    uint64_t generation = 0, now = steady_ms();
    if (dw_sync_refresh(upstream->sync, &generation, &upstream->err) != DW_OK)
        return false;
    bool redefined = generation != upstream->generation;
    struct comparison settings = {upstream, true, !redefined};
    if (redefined && !each_upstream(self->host.store, compare_settings, &settings, &upstream->err))
        return false;
    if (!settings.same || upstream_is_wanted(upstream)) {
        bool saved = stream_save(upstream);
        disconnect(&self->input);
        return saved;
    }
    bool cascades =
        upstream->most_due == DUE_LATER &&
        (!self->reread_ms || now - self->reread_ms >= upstream->settings.reread_minutes * 60000);
    uint64_t gap_ms = upstream->most_due == DUE_NOW ? DUE_MS : catalog_gap_ms(upstream);
    if (redefined || cascades || self->goal_open || now - self->caught_up_ms >= gap_ms)
        return catch_up(self, cascades);
    return true;
}

static bool stream_a_turn(struct upstream_input *self)
{
    struct upstream *upstream = &self->upstream;
    for (uint64_t end = steady_ms() + TURN_MS; steady_ms() < end || dw_sync_held(upstream->sync);) {
        if (stream_step(upstream, MARK_NEVER) == STREAM_FAILED)
            return false;
    }
    return look_around(self);
}

/* One that an `apply` has dropped has nothing to catch up with. */
static bool is_defined(struct upstream_input *self)
{
    struct comparison settings = {&self->upstream, false, false};
    dw_error err;
    if (!each_upstream(self->host.store, compare_settings, &settings, &err) || settings.defined)
        return true;
    self->goal_open = false;
    monitor_well(self->monitor, self->input.name);
    return false;
}

static enum flow read_upstream(struct input *input, struct feed *feed)
{
    struct upstream_input *self = self_of(input);
    struct upstream *upstream = &self->upstream;
    self->host.stopping = feed->stopping;
    if (!self->streaming && !(is_defined(self) && upstream_try_lock(upstream)))
        return FLOW_DRAINED;
    if (self->streaming ? stream_a_turn(self) : start(self))
        return FLOW_MORE;
    upstream_explain(upstream);
    feed->err = upstream->err;
    report(input);
    disconnect(input); /* so that `sync` can mend it during the pause */
    return *feed->stopping ? FLOW_DRAINED : FLOW_DOWN;
}

/* ---- The other calls ---- */

static void set_goal(struct input *input)
{
    self_of(input)->goal_open = true;
}

static bool at_goal(const struct input *input)
{
    return !self_of(input)->goal_open;
}

static bool owns(const struct input *input, const char *name)
{
    return strcmp(name, input->name) == 0 || strcmp(name, self_of(input)->held_name) == 0;
}

static void interrupt(struct input *input)
{
    if (self_of(input)->waits)
        upstream_cancel(&self_of(input)->upstream);
}

static void close_upstream(struct input *input)
{
    upstream_close(&self_of(input)->upstream);
    free(self_of(input));
}

static bool add_upstream(void *argument, const char *name, struct settings *settings, dw_error *err)
{
    static const struct input_calls calls = {.rewind = disconnect,
                                             .read = read_upstream,
                                             .set_goal = set_goal,
                                             .at_goal = at_goal,
                                             .report = report,
                                             .owns = owns,
                                             .interrupt = interrupt,
                                             .close = close_upstream};
    const struct input_context *context = argument;
    if (!driver_of(settings->url, err))
        return false;
    struct upstream_input *self = calloc(1, sizeof *self);
    if (!self)
        return fail_memory(err);
    self->input = (struct input){&calls, self->upstream.input};
    self->monitor = context->monitor;
    self->host = (struct host){.store = context->store,
                               .folder = context->options->store,
                               .prompt = true,
                               .notice = log_notice,
                               .saved = on_saved};
    if (!upstream_init(&self->upstream, &self->host, name)) {
        *err = self->upstream.err;
        close_upstream(&self->input);
        return false;
    }
    snprintf(self->held_name, sizeof self->held_name, "%s/log", self->upstream.input);
    return input_add(context, &self->input, err);
}

bool upstreams_open(const struct input_context *context, dw_error *err)
{
    struct input_context borrowed = *context;
    return each_upstream(context->store, add_upstream, &borrowed, err);
}

struct password_search {
    const char *text;
    bool is_password;
};

static bool is_variable(const char *text, const char *name)
{
    return name && strncmp(text, name, strlen(name)) == 0 && text[strlen(name)] == '=';
}

static bool check_variable(void *context, const char *name, struct settings *settings,
                           dw_error *err)
{
    (void)name, (void)err;
    struct password_search *search = context;
    search->is_password |= is_variable(search->text, settings->password_env);
    return true;
}

bool upstreams_hide(dw_store *store, const char *variable)
{
    struct password_search search = {variable, is_variable(variable, "DW_PASSWORD")};
    dw_error err;
    return !each_upstream(store, check_variable, &search, &err) || search.is_password;
}
