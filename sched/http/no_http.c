/* In place of http.c, in a build without libmicrohttpd. */
#include "http.h"

struct http *http_start(const struct options *options, dw_store *store, struct monitor *monitor,
                        dw_error *err)
{
    (void)options, (void)store, (void)monitor;
    fail(err, DW_USAGE, "--listen: this build has no HTTP server");
    return NULL;
}

void http_sweep(struct http *http)
{
    (void)http;
}

void http_stop(struct http *http)
{
    (void)http;
}

bool http_take_notice(const char *message)
{
    (void)message;
    return false;
}
