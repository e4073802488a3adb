/* Writers take turns. A lock that is released and asked for again at once nearly always goes back
 * to the same process, so a writer first passes a gate, and holds that until it has the turn: the
 * one who has just written then finds the gate shut. */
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
        *fd = openat(kv->folder_fd, name, O_RDONLY | O_CREAT | O_CLOEXEC, 0660);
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
        taken = lock_file(kv, "turn.lock", &kv->turn_fd, &wait, err);
        flock(kv->gate_fd, LOCK_UN);
    }
    if (!taken)
        pthread_mutex_unlock(&kv->writing);
    return taken;
}

void write_lock_release(struct kv *kv)
{
    flock(kv->turn_fd, LOCK_UN);
    pthread_mutex_unlock(&kv->writing);
}
