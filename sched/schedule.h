/* Carries out what decide() says, one job at a time, and runs the hooks. */
#ifndef SCHED_SCHEDULE_H
#define SCHED_SCHEDULE_H

#include "decide.h"
#include "input/inputs.h"

struct hook;

/* Set the first five members and leave the rest zero. */
struct schedule {
    uv_loop_t *loop;
    const struct options *options;
    dw_store *store;
    struct monitor *monitor;
    struct inputs *inputs;

    struct attempts attempts;
    struct decision decision; /* the last one, which is that of the job if one runs */
    struct child *job;
    uint64_t job_started_ms;
    struct hook *hooks;
    bool stopping;
};

/* Looks at the clock and the store, and starts what is due. Timers stop in suspend and ignore a
 * stepped clock, so call it every second instead of sleeping until the next load. */
void schedule_tick(struct schedule *schedule);

/* Ends a running job, which keeps the days that it has committed. Hooks run on. */
void schedule_stop(struct schedule *schedule);

#endif
