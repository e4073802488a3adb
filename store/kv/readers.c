/* Readers that hold space back. LMDB never overwrites a page that a reader may still need. So while
 * one stays on an old commit, no page that was freed since is used again, and each write makes the
 * file longer. The free list shows how much that is: it is keyed by the commit that freed a page.
 */
#include <stdlib.h>

#include "kv/internal.h"

enum { FREE_LIST_DBI = 0 };

struct oldest {
    long pid;
    size_t commit;
};

/* LMDB lists its readers only as text: a pid, a thread in hexadecimal, and a commit or "-". */
static int note_reader(const char *line, void *context)
{
    struct oldest *oldest = context;
    char *thread = NULL, *number = NULL, *end = NULL;
    long pid = strtol(line, &thread, 10);
    (void)strtoull(thread, &number, 16);
    size_t commit = strtoull(number, &end, 10);
    if (pid > 0 && end != number && commit < oldest->commit)
        *oldest = (struct oldest){pid, commit};
    return 0;
}

/* Adds up the free pages: those that were freed before `commit`, and the others. */
static void count_free(struct kv_txn *txn, size_t commit, size_t pages[2])
{
    MDB_cursor *cursor = NULL;
    MDB_val key;
    MDB_val value;
    int result = mdb_cursor_open(txn->view->mdb, FREE_LIST_DBI, &cursor);
    while (!result && !(result = mdb_cursor_get(cursor, &key, &value, MDB_NEXT))) {
        size_t freed_by = 0, count = 0;
        if (key.mv_size != sizeof freed_by || value.mv_size < sizeof count) {
            result = MDB_CORRUPTED;
            break;
        }
        memcpy(&freed_by, key.mv_data, sizeof freed_by);
        memcpy(&count, value.mv_data, sizeof count);
        pages[freed_by >= commit] += count;
    }
    if (result != MDB_NOTFOUND)
        kv_ok(txn->kv, result, "read", txn->err);
    if (cursor)
        mdb_cursor_close(cursor);
}

bool kv_oldest_reader(struct kv_txn *txn, struct kv_reader *reader)
{
    const struct kv *kv = txn->kv;
    struct oldest oldest = {.commit = txn->commit};
    MDB_envinfo info;
    size_t free_pages[2] = {0};
    mdb_reader_check(kv->env, NULL);
    mdb_reader_list(kv->env, note_reader, &oldest);
    if (!oldest.pid || !kv_ok(kv, mdb_env_info(kv->env, &info), "read", txn->err))
        return false;
    count_free(txn, oldest.commit, free_pages);
    *reader = (struct kv_reader){
        .pid = oldest.pid,
        .commits_behind = txn->commit - oldest.commit,
        .held_bytes = free_pages[1] * kv->page_bytes,
        .used_bytes = (info.me_last_pgno + 1 - free_pages[0] - free_pages[1]) * kv->page_bytes};
    return !failed(txn->err);
}
