/* What the server answers to a GET: routes.c has the paths and those that read the store, health.c
 * and metrics.c those about the daemon. */
#ifndef SCHED_HTTP_ROUTES_H
#define SCHED_HTTP_ROUTES_H

#include "answer.h"
#include "monitor.h"
#include "options.h"
#include "request.h"

/* What answers are made from. */
struct site {
    const struct options *options;
    dw_store *store;
    struct monitor *monitor;
};

/* `path`, and the connection's arguments, are still percent-encoded. */
struct answer route(const struct site *site, struct MHD_Connection *connection, const char *path);

/* ---- health.c ---- */

/* A line for each trouble; none if all is well. */
bool print_troubles(const struct site *site, FILE *out, dw_error *err);

struct answer answer_daemon(const struct site *site, struct request *request);
struct answer answer_inputs(const struct site *site, struct request *request);

/* The size of the data file, and the free space beside it. Negative where they are not known. */
struct disk {
    double store_bytes, free_bytes;
};

struct disk disk_measure(const struct site *site);

/* ---- metrics.c ---- */

bool print_metrics(const struct site *site, FILE *out, dw_error *err);

#endif
