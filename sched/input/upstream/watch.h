/* Reading a table locks it against DDL, and the application's writes would wait behind that DDL. So
 * the reading is watched, from a thread of its own, since it may be waiting for the store. */
#ifndef UPSTREAM_WATCH_H
#define UPSTREAM_WATCH_H

#include "log.h"

/* The start of a driver's own struct. */
struct watch {
    /* Called five times a second. If another session waits for the reading, it has the server end
     * that, and returns true. A failure is one of a connection, which its next user will meet. */
    bool (*give_way)(struct watch *watch);
    bool gave_way; /* to be read after watch_stop */

    uv_thread_t thread;
    uv_sem_t done;
};

bool watch_start(struct watch *watch, dw_error *err);
void watch_stop(struct watch *watch);

#endif
