#include "options.h"

#include "log.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

static void add_once(struct words *words, const char *word)
{
    for (size_t i = 0; i < words->count; i++) {
        if (strcmp(words->items[i], word) == 0)
            return;
    }
    words->items[words->count++] = word;
}

static const char *secret(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static bool check(const struct options *options, dw_error *err)
{
    if (!options->store || !options->dwctl)
        return fail(err, DW_USAGE, "this program is started by `dwctl serve`");
    if (options->kafka && options->topics.count == 0)
        return fail(err, DW_USAGE, "--kafka needs a --topic");
    if (!options->kafka && (options->topics.count > 0 || options->kafka_config || options->from))
        return fail(err, DW_USAGE, "--topic, --kafka-config and --from need --kafka");
    return true;
}

bool options_parse(int argc, char **argv, struct options *options, dw_error *err)
{
    static const struct option known[] = {
        {"store", required_argument, NULL, 0},
        {"dwctl", required_argument, NULL, 0},
        {"kafka", required_argument, NULL, 0},
        {"kafka-config", required_argument, NULL, 0},
        {"from", required_argument, NULL, 0},
        {"rejects", required_argument, NULL, 0},
        {"listen", required_argument, NULL, 0},
        {"on-load", required_argument, NULL, 0},
        {"on-failure", required_argument, NULL, 0},
        {"follow", required_argument, NULL, 'f'},
        {"topic", required_argument, NULL, 't'},
        {"sql", no_argument, NULL, 's'},
        {0},
    };
    const char **single[] = {
        &options->store,        &options->dwctl,   &options->kafka,
        &options->kafka_config, &options->from,    &options->rejects,
        &options->listen,       &options->on_load, &options->on_failure,
    };
    *options = (struct options){
        .follow.items = calloc((size_t)argc, sizeof(char *)),
        .topics.items = calloc((size_t)argc, sizeof(char *)),
        .token = secret("DW_TOKEN"),
        .mask_key = secret("DW_MASK_KEY"),
    };
    if (!options->follow.items || !options->topics.items)
        return fail_memory(err);

    opterr = 0;
    for (int index = 0, kind; (kind = getopt_long(argc, argv, "", known, &index)) != -1;) {
        if (kind == '?')
            return fail(err, DW_USAGE, "unknown option '%s'", argv[optind - 1]);
        if (kind == 's')
            options->sql = true;
        else if (*optarg == '\0')
            return fail(err, DW_USAGE, "--%s is empty", known[index].name);
        else if (kind == 0)
            *single[index] = optarg;
        else
            add_once(kind == 'f' ? &options->follow : &options->topics, optarg);
    }
    if (optind < argc)
        return fail(err, DW_USAGE, "unexpected argument '%s'", argv[optind]);
    return check(options, err);
}

void options_free(struct options *options)
{
    free(options->follow.items);
    free(options->topics.items);
}
