/* LMDB keeps a transaction's pages in memory, then copies them to the file, then syncs, all on one
 * thread. This one makes room in the file beforehand, and starts written pages on their way to the
 * disk early. Both are only hints: the commit's own writes and sync report any failure, and a
 * thread that cannot start is not missed. */
#include <fcntl.h>
#include <unistd.h>

#include "base/thread.h"
#include "kv/internal.h"

enum {
    PAUSE_MS = 5,
    ROOM_FROM_BYTES = 96 << 20, /* a smaller transaction does not gain */
    ROOM_STEP_BYTES = 8 << 20,
    READ_BYTES = 64 << 10
};

/* Allocates the next blocks that the appends will need and, by reading them, their pages of the
 * system's cache. Where free pages are used instead, the room stays for later growth. */
static bool make_room(struct writeback *self)
{
    size_t appended = atomic_load_explicit(&self->appended_bytes, memory_order_relaxed);
    off_t offset = (off_t)(self->end_bytes + self->room_bytes);
    if (appended < ROOM_FROM_BYTES || appended < self->room_bytes + ROOM_STEP_BYTES)
        return false;
    self->room_bytes += ROOM_STEP_BYTES;
    if (fallocate(self->fd, 0, offset, ROOM_STEP_BYTES) != 0)
        return false;
    uint8_t zeros[READ_BYTES];
    for (off_t done = 0; done < ROOM_STEP_BYTES; done += READ_BYTES)
        if (pread(self->fd, zeros, sizeof zeros, offset + done) <= 0)
            return false;
    return true;
}

static void *run(void *argument)
{
    struct writeback *self = argument;
    pthread_mutex_lock(&self->mutex);
    while (!self->stop) {
        pthread_mutex_unlock(&self->mutex);
        sync_file_range(self->fd, 0, 0, SYNC_FILE_RANGE_WRITE);
        struct timespec deadline = thread_deadline(make_room(self) ? 0 : PAUSE_MS);
        pthread_mutex_lock(&self->mutex);
        if (!self->stop)
            thread_wait(&self->stopping, &self->mutex, &deadline);
    }
    pthread_mutex_unlock(&self->mutex);
    return NULL;
}

void writeback_start(struct writeback *self, const struct kv *kv)
{
    MDB_envinfo info;
    if (mdb_env_info(kv->env, &info) != MDB_SUCCESS ||
        mdb_env_get_fd(kv->env, &self->fd) != MDB_SUCCESS)
        return;
    self->end_bytes = (info.me_last_pgno + 1) * kv->page_bytes;
    self->mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    self->stopping = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    self->running = thread_start(&self->thread, run, self) == 0;
}

void writeback_stop(struct writeback *self)
{
    if (!self->running)
        return;
    pthread_mutex_lock(&self->mutex);
    self->stop = true;
    pthread_cond_signal(&self->stopping);
    pthread_mutex_unlock(&self->mutex);
    pthread_join(self->thread, NULL);
    self->running = false;
}
