/* The listening socket, and which `Host` headers name it. */
#ifndef SCHED_HTTP_LISTEN_H
#define SCHED_HTTP_LISTEN_H

#include "log.h"

struct listener {
    int fd;
    bool loopback;
    char host[256]; /* as given, without brackets */
};

/* `address` is [HOST:]PORT. Refuses any address but loopback unless there is a token. */
bool listener_open(struct listener *listener, const char *address, bool has_token, dw_error *err);

/* A web page can point a name of its own at 127.0.0.1, and so have a browser read from there. */
bool listener_accepts_host(const struct listener *listener, const char *header);

#endif
