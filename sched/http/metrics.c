/* /metrics, in Prometheus's text format. */
#include "routes.h"

#include <inttypes.h>

/* 1970-01-01, as a dw_day. */
enum { UNIX_DAY = 719163 };

static void describe(FILE *out, const char *name, const char *type, const char *help)
{
    fprintf(out, "# HELP dwctl_%s %s\n# TYPE dwctl_%s %s\n", name, help, name, type);
}

static void single(FILE *out, const char *name, const char *type, const char *help, double value)
{
    describe(out, name, type, help);
    fprintf(out, "dwctl_%s %.15g\n", name, value);
}

static void print_totals(const struct site *site, FILE *out)
{
    struct totals totals = monitor_totals(site->monitor);
    const struct {
        const char *name;
        uint64_t value;
    } counts[] = {
        {"stored", totals.events.stored},     {"duplicate", totals.events.duplicate},
        {"ignored", totals.events.ignored},   {"unrouted", totals.events.unrouted},
        {"rejected", totals.events.rejected},
    };
    describe(out, "events_total", "counter",
             "Events committed by this daemon, by what became of them.");
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++)
        fprintf(out, "dwctl_events_total{count=\"%s\"} %" PRIu64 "\n", counts[i].name,
                counts[i].value);
    single(out, "write_failures_total", "counter", "Commits of this daemon that failed.",
           (double)totals.write_failures);
    single(out, "loads_total", "counter", "Loads and restatements by this daemon that went well.",
           (double)totals.loads);
    single(out, "load_failures_total", "counter",
           "Loads and restatements by this daemon that failed.", (double)totals.load_failures);
}

struct family {
    FILE *out;
    const char *name;
    enum gauge gauge;
};

static void print_gauge(void *context, const struct input_state *state)
{
    const struct family *family = context;
    if (!state->has_gauge[family->gauge])
        return;
    fprintf(family->out, "dwctl_%s{input=\"", family->name);
    for (const char *input = state->name; *input; input++) {
        if (*input == '"' || *input == '\\' || *input == '\n')
            fputc('\\', family->out);
        fputc(*input == '\n' ? 'n' : *input, family->out);
    }
    fprintf(family->out, "\"} %" PRIu64 "\n", state->gauges[family->gauge]);
}

static void print_inputs(const struct site *site, FILE *out)
{
    for (enum gauge gauge = 0; gauge < GAUGE_COUNT; gauge++) {
        char name[64];
        snprintf(name, sizeof name, "input_%s", GAUGES[gauge].name);
        describe(out, name, "gauge", GAUGES[gauge].help);
        monitor_each_input(site->monitor, print_gauge, &(struct family){out, name, gauge});
    }
}

/* A day is given as its midnight in UTC. Table names need no escaping. */
static bool print_tables(const struct site *site, FILE *out, const char *column, const char *name,
                         const char *help, dw_error *err)
{
    dw_rows *rows;
    dw_status status = dw_tables(site->store, &rows, err);
    describe(out, name, "gauge", help);
    while (status == DW_OK && (status = dw_rows_next(rows, err)) == DW_OK) {
        const dw_value *table = dw_rows_find(rows, "table"), *value = dw_rows_find(rows, column);
        if (value->type != DW_NULL)
            fprintf(out, "dwctl_%s{table=\"%.*s\"} %" PRId64 "\n", name, (int)table->size,
                    table->text,
                    value->type == DW_DATE ? (value->integer - UNIX_DAY) * 86400 : value->integer);
    }
    dw_rows_close(rows);
    return status == DW_DONE;
}

static bool print_schedule(const struct site *site, FILE *out, dw_error *err)
{
    dw_schedule schedule;
    if (dw_schedule_at(site->store, wall_clock(), &schedule, err) != DW_OK)
        return false;
    single(out, "today_timestamp_seconds", "gauge",
           "Today in the warehouse's zone, as its midnight in UTC.",
           (double)(schedule.today - UNIX_DAY) * 86400);
    single(out, "due_day_timestamp_seconds", "gauge",
           "The newest day that is due, as its midnight in UTC.",
           (double)(schedule.due - UNIX_DAY) * 86400);
    single(out, "schedule_paused", "gauge", "1 while a rollback has paused the schedule.",
           schedule.paused);
    single(out, "load_failures_in_a_row", "gauge",
           "Failed loads in the ledger since the last good one.", schedule.failures);
    if (schedule.last_event)
        single(out, "last_event_timestamp_seconds", "gauge", "The source time of the newest event.",
               (double)schedule.last_event / 1e6);
    if (schedule.last_load) {
        single(out, "last_load_timestamp_seconds", "gauge", "When the newest load ended.",
               (double)schedule.last_load / 1e6);
        single(out, "last_load_duration_seconds", "gauge", "How long the newest load took.",
               schedule.last_load_seconds);
    }
    return true;
}

static void print_disk(const struct site *site, FILE *out)
{
    struct disk disk = disk_measure(site);
    if (disk.store_bytes >= 0)
        single(out, "store_size_bytes", "gauge", "The size of the data file.", disk.store_bytes);
    if (disk.free_bytes >= 0)
        single(out, "disk_free_bytes", "gauge", "Free space on the store's file system.",
               disk.free_bytes);
}

bool print_metrics(const struct site *site, FILE *out, dw_error *err)
{
    print_totals(site, out);
    print_inputs(site, out);
    print_disk(site, out);
    return print_schedule(site, out, err) &&
           print_tables(site, out, "rows", "table_rows", "Rows of a table, or events of a source.",
                        err) &&
           print_tables(site, out, "loaded_through", "table_loaded_through_timestamp_seconds",
                        "A table's last loaded day, as its midnight in UTC.", err) &&
           print_tables(site, out, "stale_from", "table_stale_from_timestamp_seconds",
                        "A stale table's first wrong day, as its midnight in UTC.", err);
}
