/* The librdkafka client: its properties, and what it tells of itself. */
#include "kafka.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { COMPLAINT_GAP_MS = 60000 };

struct property {
    const char *name, *value;
};

static const struct property DEFAULTS[] = {
    {"client.id", "dwctl"},
    {"fetch.wait.max.ms", "200"}, /* a survey waits behind a fetch on the same connection */
    {"reconnect.backoff.max.ms", "5000"},
    {"socket.keepalive.enable", "true"},
    {"log_level", "4"},
};

/* These keep events from being lost, whatever the file says. */
static const struct property FIXED[] = {
    {"auto.offset.reset", "error"}, /* the default skips what retention has removed */
    {"enable.partition.eof", "true"},      {"enable.auto.commit", "false"},
    {"enable.auto.offset.store", "false"}, {"auto.commit.enable", "false"},
};

static void on_log(const rd_kafka_t *client, int level, const char *facility, const char *text)
{
    (void)client, (void)level;
    /* Failures reach on_error too; the warnings are about FIXED. */
    if (strcmp(facility, "FAIL") != 0 && strcmp(facility, "CONFWARN") != 0)
        log_line("kafka: %s", text);
}

/* A lost broker fails again every few seconds. */
static void on_error(rd_kafka_t *client, int error, const char *reason, void *context)
{
    static uint64_t quiet_until_ms;
    (void)client, (void)context;
    if (error == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN || steady_ms() < quiet_until_ms)
        return;
    quiet_until_ms = steady_ms() + COMPLAINT_GAP_MS;
    log_line("kafka: %s", reason);
}

/* Called on the broker's thread. */
static rd_kafka_resp_err_t on_broker_state(rd_kafka_t *client, int32_t broker, const char *protocol,
                                           const char *host, int port, const char *state,
                                           void *context)
{
    (void)client, (void)broker, (void)protocol, (void)host, (void)port;
    atomic_uint *connections = context;
    if (strcmp(state, "UP") == 0)
        ++*connections;
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

static rd_kafka_resp_err_t on_new(rd_kafka_t *client, const rd_kafka_conf_t *conf, void *context,
                                  char *why, size_t room)
{
    (void)conf, (void)why, (void)room;
    return rd_kafka_interceptor_add_on_broker_state_change(client, "dwctl", on_broker_state,
                                                           context);
}

static bool set(rd_kafka_conf_t *conf, const char *name, const char *value, dw_error *err)
{
    char why[512];
    return rd_kafka_conf_set(conf, name, value, why, sizeof why) == RD_KAFKA_CONF_OK ||
           fail(err, DW_USAGE, "%s", why);
}

static bool set_all(rd_kafka_conf_t *conf, const struct property *properties, size_t count,
                    dw_error *err)
{
    for (size_t i = 0; i < count; i++) {
        if (!set(conf, properties[i].name, properties[i].value, err))
            return false;
    }
    return true;
}

static char *trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    for (size_t size = strlen(text); size > 0 && isspace((unsigned char)text[size - 1]);)
        text[--size] = '\0';
    return text;
}

/* A line may hold a password, so no message quotes it. */
static bool set_line(rd_kafka_conf_t *conf, char *line, dw_error *err)
{
    line = trim(strncmp(line, "\xef\xbb\xbf", 3) == 0 ? line + 3 : line);
    if (*line == '\0' || *line == '#')
        return true;
    char *equals = strchr(line, '=');
    if (!equals)
        return fail(err, DW_USAGE, "expected name=value");
    *equals = '\0';
    const char *name = trim(line);
    if (strcmp(name, "group.id") == 0)
        return true; /* offsets are kept in the store */
    return set(conf, name, trim(equals + 1), err);
}

static bool set_from_file(rd_kafka_conf_t *conf, const char *path, dw_error *err)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return fail(err, DW_USAGE, "--kafka-config '%s': %s", path, strerror(errno));
    char *line = NULL;
    size_t capacity = 0;
    dw_error why;
    bool ok = true;
    for (unsigned number = 1; ok && getline(&line, &capacity, file) >= 0; number++)
        ok = set_line(conf, line, &why) ||
             fail(err, DW_USAGE, "%s line %u: %s", path, number, why.message);
    if (ok && !feof(file))
        ok = fail(err, DW_USAGE, "--kafka-config '%s': %s", path, strerror(errno));
    free(line);
    fclose(file);
    return ok;
}

rd_kafka_t *kafka_client(const struct options *options, atomic_uint *connections, dw_error *err)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_log_cb(conf, on_log);
    rd_kafka_conf_set_error_cb(conf, on_error);
    rd_kafka_conf_interceptor_add_on_new(conf, "dwctl", on_new, connections);
    rd_kafka_t *client = NULL;
    char why[512];
    if (set_all(conf, DEFAULTS, sizeof DEFAULTS / sizeof *DEFAULTS, err) &&
        (!options->kafka_config || set_from_file(conf, options->kafka_config, err)) &&
        set_all(conf, FIXED, sizeof FIXED / sizeof *FIXED, err) &&
        set(conf, "bootstrap.servers", options->kafka, err) &&
        !(client = rd_kafka_new(RD_KAFKA_CONSUMER, conf, why, sizeof why)))
        fail(err, DW_USAGE, "--kafka: %s", why);
    if (!client)
        rd_kafka_conf_destroy(conf);
    return client;
}
