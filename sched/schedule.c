#include "schedule.h"

#include "input/input.h"

#include "child.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { HOOK_MS_MAX = 3600 * 1000, HOOK_VARIABLES = 5 };

struct hook {
    struct hook *next;
    struct schedule *schedule;
    struct child *child;
    const char *option;
};

static const char *job_name(enum action action)
{
    return action == ACTION_LOAD ? "load" : action == ACTION_RESTATE ? "restate" : "prune";
}

/* ---- Hooks ---- */

static void on_hook_ended(void *context, const struct child_result *result)
{
    struct hook *hook = context;
    log_line("%s ended with %s", hook->option, result->ending);
    struct hook **link = &hook->schedule->hooks;
    while (*link != hook)
        link = &(*link)->next;
    *link = hook->next;
    free(hook);
}

static bool is_overridden(const char *variable, char *const *own)
{
    for (size_t i = 0; i < HOOK_VARIABLES; i++) {
        if (strncmp(variable, own[i], strcspn(own[i], "=") + 1) == 0)
            return true;
    }
    return false;
}

static void free_environment(char **environment)
{
    for (size_t i = 0; environment && i < HOOK_VARIABLES; i++)
        free(environment[i]);
    free(environment);
}

/* The hook's own variables, then the daemon's but for passwords. NULL without memory. */
static char **hook_environment(const struct schedule *schedule, const char *report,
                               const char *error)
{
    char day[DW_DAY_TEXT_BYTES];
    const char *own[HOOK_VARIABLES][2] = {
        {"DW_STORE", schedule->options->store},
        {"DW_JOB", job_name(schedule->decision.action)},
        {"DW_DAY", dw_day_format(schedule->decision.day, day)},
        {"DW_REPORT", report},
        {"DW_ERROR", error},
    };
    size_t count = 0;
    while (environ[count])
        count++;
    char **environment = calloc(HOOK_VARIABLES + count + 1, sizeof(char *));
    for (count = 0; environment && count < HOOK_VARIABLES; count++) {
        if (asprintf(&environment[count], "%s=%s", own[count][0], own[count][1]) < 0) {
            environment[count] = NULL;
            free_environment(environment);
            return NULL;
        }
    }
    for (char **variable = environ; environment && *variable; variable++) {
        if (!is_overridden(*variable, environment) && !upstreams_hide(schedule->store, *variable))
            environment[count++] = *variable;
    }
    return environment;
}

/* The command is the user's own; nothing is ever spliced into it. */
static void run_hook(struct schedule *schedule, const char *option, const char *command,
                     const char *report, const char *error)
{
    if (!command)
        return;
    char **environment = hook_environment(schedule, report, error);
    struct hook *hook = malloc(sizeof *hook);
    struct child_options options = {
        .arguments = (const char *[]){"/bin/sh", "-c", command, NULL},
        .environment = (const char *const *)environment,
        .background = true,
        .timeout_ms = HOOK_MS_MAX,
        .ended = on_hook_ended,
        .context = hook,
    };
    struct child *child = environment && hook ? child_start(schedule->loop, &options) : NULL;
    free_environment(environment);
    if (!child) {
        log_line("%s was not run: out of memory", option);
        free(hook);
        return;
    }
    *hook = (struct hook){schedule->hooks, schedule, child, option};
    schedule->hooks = hook;
}

/* ---- Jobs ---- */

static void log_lines(const char *job, const char *text)
{
    while (*text) {
        size_t size = strcspn(text, "\n");
        log_line("%s: %.*s", job, (int)size, text);
        text += size + (text[size] == '\n');
    }
}

static void job_failed(struct schedule *schedule, const char *job,
                       const struct child_result *result)
{
    const char *last_line = strrchr(result->errors, '\n');
    char error[1024];
    snprintf(error, sizeof error, "%s ended with %s%s%s", job, result->ending,
             *result->errors ? ": " : "", last_line ? last_line + 1 : result->errors);
    if (schedule->decision.action == ACTION_PRUNE) {
        log_line("%s", error);
    } else {
        monitor_add(schedule->monitor, &(struct totals){.load_failures = 1});
        monitor_load_trouble(schedule->monitor, error);
        log_line("%s failed; the next try is in %u min", job,
                 retry_minutes(++schedule->attempts.failures));
    }
    run_hook(schedule, "--on-failure", schedule->options->on_failure, result->output, error);
}

static void load_done(struct schedule *schedule, const struct child_result *result)
{
    dw_schedule store = {0};
    dw_error err;
    bool known = dw_schedule_at(schedule->store, wall_clock(), &store, &err) == DW_OK;
    schedule->attempts.failures = 0;
    schedule->attempts.fruitless = !known || store.loaded_through < schedule->decision.day;
    monitor_load_trouble(schedule->monitor, NULL);
    if (known && store.paused) /* a rollback came first, and the load did nothing */
        return;
    monitor_add(schedule->monitor, &(struct totals){.loads = 1});
    run_hook(schedule, "--on-load", schedule->options->on_load, result->output, "");
}

static void describe_job(const struct schedule *schedule, char job[64])
{
    char day[DW_DAY_TEXT_BYTES];
    enum action action = schedule->decision.action;
    snprintf(job, 64, "%s %s %s", job_name(action), action == ACTION_PRUNE ? "before" : "through",
             dw_day_format(schedule->decision.day, day));
}

static void on_job_ended(void *context, const struct child_result *result)
{
    struct schedule *schedule = context;
    bool pruning = schedule->decision.action == ACTION_PRUNE;
    char job[64];
    describe_job(schedule, job);
    schedule->job = NULL;
    *(pruning ? &schedule->attempts.prune_ended : &schedule->attempts.load_ended) = wall_clock();
    log_lines(job, result->errors);
    log_lines(job, result->output);

    if (result->ok) {
        log_line("%s: done in %.1f s", job,
                 (double)(steady_ms() - schedule->job_started_ms) / 1000);
        if (!pruning)
            load_done(schedule, result);
    } else if (schedule->stopping) {
        log_line("%s: stopped; the next start carries on", job);
    } else {
        job_failed(schedule, job, result);
    }
    if (schedule->stopping)
        schedule_stop(schedule); /* lets go of the hook too */
}

/* A process of its own, so that a load that crashes cannot stop the stream. */
static void start_job(struct schedule *schedule)
{
    const struct options *options = schedule->options;
    char day[DW_DAY_TEXT_BYTES], job[64];
    dw_day_format(schedule->decision.day, day);
    const char *load[] = {options->dwctl, "--store", options->store, "load",  "--scheduled",
                          "--date",       day,       "--format",     "jsonl", NULL};
    const char *prune[] = {options->dwctl, "--store",  options->store,
                           "prune",        "--before", day,
                           "--format",     "jsonl",    NULL};
    struct child_options child = {
        .arguments = schedule->decision.action == ACTION_PRUNE ? prune : load,
        .ended = on_job_ended,
        .context = schedule,
    };
    describe_job(schedule, job);
    schedule->job_started_ms = steady_ms();
    schedule->job = child_start(schedule->loop, &child);
    log_line("%s: %s", job, schedule->job ? "started" : "out of memory");
}

static void carry_out(struct schedule *schedule, struct decision decision, dw_instant now)
{
    char day[DW_DAY_TEXT_BYTES];
    bool is_new = decision.action != schedule->decision.action;
    schedule->decision = decision;
    switch (decision.action) {
    case ACTION_PAUSED:
        if (is_new)
            log_line("the schedule is paused by a rollback, until `dwctl load` is run by hand");
        break;
    case ACTION_CATCH_UP:
        log_line("%s is due; the inputs catch up first", dw_day_format(decision.day, day));
        inputs_catch_up(schedule->inputs);
        schedule->attempts.asked_for = decision.day;
        schedule->attempts.asked_at = now;
        schedule->attempts.fruitless = false;
        break;
    case ACTION_LOAD:
        if (!schedule->attempts.caught_up)
            log_line("the inputs have not caught up in an hour; what comes later will be restated");
        start_job(schedule);
        break;
    case ACTION_RESTATE:
    case ACTION_PRUNE:
        start_job(schedule);
        break;
    case ACTION_NONE:
    case ACTION_WAIT:
        break;
    }
}

void schedule_tick(struct schedule *schedule)
{
    if (schedule->job || schedule->stopping)
        return;
    dw_schedule store;
    dw_error err;
    dw_instant now = wall_clock();
    if (dw_schedule_at(schedule->store, now, &store, &err) != DW_OK) {
        monitor_load_trouble(schedule->monitor, err.message);
        return;
    }
    schedule->attempts.caught_up = inputs_caught_up(schedule->inputs);
    struct decision decision = decide(&store, &schedule->attempts, now);
    if (decision.action == ACTION_NONE || decision.action == ACTION_PRUNE)
        schedule->attempts.failures = 0; /* a load by hand has done what ours could not */
    if (schedule->attempts.failures == 0)
        monitor_load_trouble(schedule->monitor, NULL);
    carry_out(schedule, decision, now);
}

void schedule_stop(struct schedule *schedule)
{
    schedule->stopping = true;
    if (schedule->job)
        child_kill(schedule->job, SIGTERM);
    while (schedule->hooks) {
        struct hook *hook = schedule->hooks;
        schedule->hooks = hook->next;
        child_abandon(hook->child);
        free(hook);
    }
}
