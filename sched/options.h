/* What `dwctl serve` hands over: each option as one `--name=value`, or `--name` for a flag. */
#ifndef SCHED_OPTIONS_H
#define SCHED_OPTIONS_H

#include "dwstore.h"

struct words {
    const char **items;
    size_t count;
};

/* The strings are argv's or the environment's; NULL if not given. */
struct options {
    const char *store;
    const char *dwctl;
    struct words follow;
    const char *kafka;
    struct words topics;
    const char *kafka_config;
    const char *from;
    const char *rejects;
    const char *listen;
    bool sql;
    const char *on_load;
    const char *on_failure;
    const char *token;
    const char *mask_key;
};

/* Call options_free whatever this returns. */
bool options_parse(int argc, char **argv, struct options *options, dw_error *err);
void options_free(struct options *options);

#endif
