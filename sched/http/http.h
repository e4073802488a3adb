/* The read-only HTTP server. It answers on threads of its own. */
#ifndef SCHED_HTTP_HTTP_H
#define SCHED_HTTP_HTTP_H

#include "monitor.h"
#include "options.h"

struct http;

struct http *http_start(const struct options *options, dw_store *store, struct monitor *monitor,
                        dw_error *err);

/* These two accept NULL. The sweep drops clients that take too long; call it every second or so. */
void http_sweep(struct http *http);
void http_stop(struct http *http);

/* If this thread is answering a request, adds the library's notice to that answer. */
bool http_take_notice(const char *message);

#endif
