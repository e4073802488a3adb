/* The *write lock* lets one transaction write at a time, in all processes together. LMDB has a lock
 * for that, but one that is released and asked for again at once nearly always goes back to the
 * same process, so a busy writer would starve the others. Hence two flocks ahead of it:
 *
 *   turn.lock   the write lock itself
 *   gate.lock   the *gate*, held by the one process that is next in line
 *
 * 1. The write lock is asked for only with the gate held, and the gate is let go once it is taken.
 *    So a writer that has just committed waits at the gate until the next one has begun.
 * 2. An flock belongs to the open file, which a process's threads share; `writing` is held
 *    throughout, and keeps them apart. */
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/thread.h"
#include "kv/internal.h"

enum { PATIENCE_MS = 500, POLL_MICROS = 1000 };

struct wait {
    struct timespec patience;
    void (*tell)(void *context); /* NULL once it has been called */
    void *context;
};

/* Polls for as long as there is someone left to tell of a long wait, and then blocks. */
static bool lock_file(struct kv *kv, const char *name, int *fd, struct wait *wait, dw_error *err)
{
    if (*fd < 0)
        *fd = presence_open_lock(kv, name, O_RDONLY);
    while (*fd >= 0) {
        if (flock(*fd, wait->tell ? LOCK_EX | LOCK_NB : LOCK_EX) == 0)
            return true;
        if (errno != EWOULDBLOCK && errno != EINTR)
            break;
        if (wait->tell && thread_past(&wait->patience)) {
            wait->tell(wait->context);
            wait->tell = NULL;
        }
        usleep(POLL_MICROS);
    }
    return err_system(err, errno, "cannot lock %s/%s", kv->folder, name);
}

bool write_lock_take(struct kv *kv, void (*waiting)(void *context), void *context, dw_error *err)
{
    struct wait wait = {thread_deadline(PATIENCE_MS), waiting, context};
    pthread_mutex_lock(&kv->writing);
    bool taken = lock_file(kv, "gate.lock", &kv->gate_fd, &wait, err);
    if (taken) {
        taken = lock_file(kv, "turn.lock", &kv->write_lock_fd, &wait, err);
        flock(kv->gate_fd, LOCK_UN);
    }
    if (!taken)
        pthread_mutex_unlock(&kv->writing);
    return taken;
}

void write_lock_release(struct kv *kv)
{
    flock(kv->write_lock_fd, LOCK_UN);
    pthread_mutex_unlock(&kv->writing);
}
