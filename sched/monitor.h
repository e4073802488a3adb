/* What the daemon knows about itself: troubles, lags and counts. Any thread may call these. */
#ifndef SCHED_MONITOR_H
#define SCHED_MONITOR_H

#include "log.h"

#include <stdio.h>

struct monitor;

enum { INPUT_NAME_BYTES = 400 };

/* What can be measured of an input. */
enum gauge {
    GAUGE_LAG_BYTES,
    GAUGE_LAG_MESSAGES,
    GAUGE_LAG_SECONDS,
    GAUGE_HELD_BYTES,
    GAUGE_COUNT
};

/* `name` is a field of /v1/inputs and, after `dwctl_input_`, a metric. */
extern const struct gauge_text {
    const char *name, *help;
} GAUGES[GAUGE_COUNT];

struct input_state {
    char name[INPUT_NAME_BYTES];
    char trouble[1024]; /* empty if all is well */
    bool has_gauge[GAUGE_COUNT];
    uint64_t gauges[GAUGE_COUNT];
};

/* Since the daemon started. */
struct totals {
    dw_counts events;
    uint64_t write_failures;
    uint64_t loads;
    uint64_t load_failures;
};

struct monitor *monitor_new(void);
void monitor_free(struct monitor *monitor);

/* Says why an input is in trouble, or that it no longer is. Only a change is logged. */
void monitor_trouble(struct monitor *monitor, const char *input, const char *format, ...)
    PRINTF_LIKE(3);
void monitor_well(struct monitor *monitor, const char *input);

/* Why the last load failed, or NULL. It is never stored: a load records its own failure, unless it
 * crashes or the disk is full. */
void monitor_load_trouble(struct monitor *monitor, const char *trouble);
bool monitor_load_failed(struct monitor *monitor);

/* Takes over a trouble that an earlier daemon left in the store; unless it `stands`, only to
 * remove it from there. */
void monitor_inherit(struct monitor *monitor, const char *input, const char *trouble, bool stands);

/* Writes changed troubles to the store, for `status --check`; what fails is tried by the next
 * call. It waits for the write lock, so only the thread of inputs.c calls it. */
void monitor_store(struct monitor *monitor, dw_store *store);

/* How many changes monitor_store has written. */
uint64_t monitor_writes(struct monitor *monitor);

/* A line for each trouble that the store did not have after so many `writes`, as when the disk is
 * full. Take that count before reading the store, so that no trouble passes between the two. */
void monitor_print_unstored(struct monitor *monitor, uint64_t writes, FILE *out);

void monitor_gauge(struct monitor *monitor, const char *input, enum gauge gauge, uint64_t value);

/* The store has the input's changes through that moment. GAUGE_LAG_SECONDS is the time since then,
 * so it grows while the input's thread is held up. */
void monitor_current(struct monitor *monitor, const char *input, dw_instant moment);

/* Visits each input that has a gauge or a trouble. `visit` must not call the monitor. */
void monitor_each_input(struct monitor *monitor,
                        void (*visit)(void *context, const struct input_state *state),
                        void *context);

void monitor_add(struct monitor *monitor, const struct totals *more);
struct totals monitor_totals(struct monitor *monitor);

#endif
