#include "monitor.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

const struct gauge_text GAUGES[GAUGE_COUNT] = {
    [GAUGE_LAG_BYTES] = {"lag_bytes", "Bytes that an input holds and that have not been read."},
    [GAUGE_LAG_MESSAGES] = {"lag_messages", "Messages of a Kafka topic that have not been read."},
    [GAUGE_LAG_SECONDS] = {"lag_seconds", "How far the store is behind a database."},
    [GAUGE_HELD_BYTES] = {"held_bytes", "Bytes of its log that a database keeps for this store."},
};

/* An entry exists while its input has a gauge, a trouble, or a change that is not stored. */
struct entry {
    struct entry *next;
    struct input_state state;
    dw_instant current; /* see monitor_current */
    bool unstored;      /* the store has another trouble than this, or none */
    uint64_t stored_as; /* `writes`, when it was last stored */
};

struct monitor {
    pthread_mutex_t lock; /* never held while the store is called */
    struct entry *entries;
    uint64_t writes;
    struct totals totals;
    char load_trouble[1024];
};

struct monitor *monitor_new(void)
{
    struct monitor *monitor = calloc(1, sizeof *monitor);
    if (monitor)
        pthread_mutex_init(&monitor->lock, NULL);
    return monitor;
}

void monitor_free(struct monitor *monitor)
{
    if (!monitor)
        return;
    while (monitor->entries) {
        struct entry *entry = monitor->entries;
        monitor->entries = entry->next;
        free(entry);
    }
    pthread_mutex_destroy(&monitor->lock);
    free(monitor);
}

static bool has_gauge_or_trouble(const struct input_state *state)
{
    bool has = state->trouble[0] != '\0';
    for (enum gauge gauge = 0; gauge < GAUGE_COUNT; gauge++)
        has |= state->has_gauge[gauge];
    return has;
}

/* The link that holds the input's entry, or the empty one at the end. */
static struct entry **link_of(struct monitor *monitor, const char *input)
{
    struct entry **link = &monitor->entries;
    while (*link && strncmp((*link)->state.name, input, INPUT_NAME_BYTES - 1) != 0)
        link = &(*link)->next;
    return link;
}

/* NULL without memory. */
static struct entry *entry_for(struct monitor *monitor, const char *input)
{
    struct entry **link = link_of(monitor, input);
    if (!*link && (*link = calloc(1, sizeof **link)))
        snprintf((*link)->state.name, sizeof(*link)->state.name, "%s", input);
    return *link;
}

void monitor_trouble(struct monitor *monitor, const char *input, const char *format, ...)
{
    char text[sizeof monitor->entries->state.trouble];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    pthread_mutex_lock(&monitor->lock);
    struct entry *entry = entry_for(monitor, input);
    bool changed = !entry || strcmp(entry->state.trouble, text) != 0;
    if (entry && changed) {
        memcpy(entry->state.trouble, text, strlen(text) + 1);
        entry->unstored = true;
    }
    pthread_mutex_unlock(&monitor->lock);
    if (changed)
        log_line("%s: %s", input, text);
}

void monitor_well(struct monitor *monitor, const char *input)
{
    pthread_mutex_lock(&monitor->lock);
    struct entry *entry = *link_of(monitor, input);
    bool changed = entry && entry->state.trouble[0];
    if (changed) {
        entry->state.trouble[0] = '\0';
        entry->unstored = true;
    }
    pthread_mutex_unlock(&monitor->lock);
    if (changed)
        log_line("%s: the trouble is over", input);
}

void monitor_load_trouble(struct monitor *monitor, const char *trouble)
{
    pthread_mutex_lock(&monitor->lock);
    bool is_new = trouble && strcmp(trouble, monitor->load_trouble) != 0;
    snprintf(monitor->load_trouble, sizeof monitor->load_trouble, "%s", trouble ? trouble : "");
    pthread_mutex_unlock(&monitor->lock);
    if (is_new)
        log_line("%s", trouble);
}

bool monitor_load_failed(struct monitor *monitor)
{
    pthread_mutex_lock(&monitor->lock);
    bool failed = monitor->load_trouble[0] != '\0';
    pthread_mutex_unlock(&monitor->lock);
    return failed;
}

void monitor_inherit(struct monitor *monitor, const char *input, const char *trouble, bool stands)
{
    pthread_mutex_lock(&monitor->lock);
    struct entry *entry = entry_for(monitor, input);
    if (entry) {
        snprintf(entry->state.trouble, sizeof entry->state.trouble, "%s", stands ? trouble : "");
        entry->unstored = !stands;
    }
    pthread_mutex_unlock(&monitor->lock);
    if (stands)
        log_line("%s: at the last stop: %s", input, trouble);
}

static bool copy_unstored(struct monitor *monitor, struct entry *copy)
{
    pthread_mutex_lock(&monitor->lock);
    const struct entry *entry = monitor->entries;
    while (entry && !entry->unstored)
        entry = entry->next;
    if (entry)
        *copy = *entry;
    pthread_mutex_unlock(&monitor->lock);
    return entry != NULL;
}

static void mark_stored(struct monitor *monitor, const struct entry *copy)
{
    pthread_mutex_lock(&monitor->lock);
    struct entry **link = link_of(monitor, copy->state.name);
    struct entry *entry = *link;
    if (entry && strcmp(entry->state.trouble, copy->state.trouble) == 0) {
        entry->unstored = false;
        entry->stored_as = ++monitor->writes;
        if (!has_gauge_or_trouble(&entry->state)) {
            *link = entry->next;
            free(entry);
        }
    }
    pthread_mutex_unlock(&monitor->lock);
}

void monitor_store(struct monitor *monitor, dw_store *store)
{
    struct entry copy;
    dw_error err;
    while (copy_unstored(monitor, &copy) &&
           dw_input_trouble(store, copy.state.name,
                            copy.state.trouble[0] ? copy.state.trouble : NULL, &err) == DW_OK)
        mark_stored(monitor, &copy);
}

uint64_t monitor_writes(struct monitor *monitor)
{
    pthread_mutex_lock(&monitor->lock);
    uint64_t writes = monitor->writes;
    pthread_mutex_unlock(&monitor->lock);
    return writes;
}

void monitor_print_unstored(struct monitor *monitor, uint64_t writes, FILE *out)
{
    pthread_mutex_lock(&monitor->lock);
    if (monitor->load_trouble[0])
        fprintf(out, "%s\n", monitor->load_trouble);
    for (const struct entry *entry = monitor->entries; entry; entry = entry->next) {
        if ((entry->unstored || entry->stored_as > writes) && entry->state.trouble[0])
            fprintf(out, "%s: %s\n", entry->state.name, entry->state.trouble);
    }
    pthread_mutex_unlock(&monitor->lock);
}

void monitor_gauge(struct monitor *monitor, const char *input, enum gauge gauge, uint64_t value)
{
    pthread_mutex_lock(&monitor->lock);
    struct entry *entry = entry_for(monitor, input);
    if (entry) {
        entry->state.has_gauge[gauge] = true;
        entry->state.gauges[gauge] = value;
    }
    pthread_mutex_unlock(&monitor->lock);
}

void monitor_current(struct monitor *monitor, const char *input, dw_instant moment)
{
    pthread_mutex_lock(&monitor->lock);
    struct entry *entry = entry_for(monitor, input);
    if (entry) {
        entry->state.has_gauge[GAUGE_LAG_SECONDS] = true;
        entry->current = moment;
    }
    pthread_mutex_unlock(&monitor->lock);
}

void monitor_each_input(struct monitor *monitor,
                        void (*visit)(void *context, const struct input_state *state),
                        void *context)
{
    pthread_mutex_lock(&monitor->lock);
    for (struct entry *entry = monitor->entries; entry; entry = entry->next) {
        dw_instant lag = wall_clock() - entry->current;
        entry->state.gauges[GAUGE_LAG_SECONDS] = lag > 0 ? (uint64_t)lag / 1000000 : 0;
        if (has_gauge_or_trouble(&entry->state))
            visit(context, &entry->state);
    }
    pthread_mutex_unlock(&monitor->lock);
}

void monitor_add(struct monitor *monitor, const struct totals *more)
{
    pthread_mutex_lock(&monitor->lock);
    struct totals *totals = &monitor->totals;
    totals->events.read += more->events.read;
    totals->events.stored += more->events.stored;
    totals->events.duplicate += more->events.duplicate;
    totals->events.ignored += more->events.ignored;
    totals->events.unrouted += more->events.unrouted;
    totals->events.rejected += more->events.rejected;
    totals->write_failures += more->write_failures;
    totals->loads += more->loads;
    totals->load_failures += more->load_failures;
    pthread_mutex_unlock(&monitor->lock);
}

struct totals monitor_totals(struct monitor *monitor)
{
    pthread_mutex_lock(&monitor->lock);
    struct totals totals = monitor->totals;
    pthread_mutex_unlock(&monitor->lock);
    return totals;
}
