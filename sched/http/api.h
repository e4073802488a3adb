/* What the HTTP server answers: api.c has the paths, metrics.c the one for Prometheus. */
#ifndef SCHED_API_H
#define SCHED_API_H

#include "monitor.h"

#include <microhttpd.h>

struct api {
    dw_store *store;
    const char *folder;
    struct monitor *monitor;
};

struct answer {
    unsigned status;
    const char *type;
    char *body; /* to be freed; NULL with a size of 0, also where memory ran out */
    size_t size;
};

/* `path`, and the connection's arguments, are still percent-encoded. */
struct answer api_answer(const struct api *api, struct MHD_Connection *connection,
                         const char *path);

/* {"error": message} */
struct answer api_error(unsigned status, const char *message);

struct answer api_page(unsigned status);

bool metrics_print(const struct api *api, FILE *out, dw_error *err);

#endif
