#include "input/upstream/watch.h"

#include <time.h>

enum { PAUSE_NANOS = 200000000, SECOND_NANOS = 1000000000 };

static void keep_watch(void *argument)
{
    for (struct watch *self = argument; !self->gave_way;) {
        struct timespec until;
        clock_gettime(CLOCK_MONOTONIC, &until);
        long nanos = until.tv_nsec + PAUSE_NANOS;
        until = (struct timespec){until.tv_sec + nanos / SECOND_NANOS, nanos % SECOND_NANOS};
        if (sem_clockwait(&self->done, CLOCK_MONOTONIC, &until) == 0)
            return;
        self->gave_way = self->give_way(self);
    }
}

bool watch_start(struct watch *self, dw_error *err)
{
    uv_sem_init(&self->done, 0);
    if (start_thread(&self->thread, keep_watch, self, err))
        return true;
    uv_sem_destroy(&self->done);
    return false;
}

void watch_stop(struct watch *self)
{
    uv_sem_post(&self->done);
    uv_thread_join(&self->thread);
    uv_sem_destroy(&self->done);
}
