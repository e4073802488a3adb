/* What the files of kv/ share.
 *
 *   environment  LMDB's open data file. The *main* one, of which a process has one for each store,
 *                is known to the lock file; write transactions run in it.
 *   handle       LMDB's number for an open sub-database. An environment has only so many, finds
 *                them by a linear search, and lets only one transaction at a time open any.
 *   view         an LMDB transaction with the handles of its environment. A reader's view has an
 *                environment to itself, and so opens and closes handles as it likes: see view.c.
 *   attached     is a part while it holds a handle: see part.c.
 *
 * Locks are taken in this order: `writing`, the gate, the write lock, LMDB's own. The two named
 * `mutex` are held only for a moment, so a reader never waits for a writer. */
#ifndef KV_INTERNAL_H
#define KV_INTERNAL_H

#include <lmdb.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/types.h>

#include "kv/kv.h"

enum {
    KV_WRITER_HANDLES_MAX = KV_COMMIT_PARTITIONS_MAX + 16384, /* side parts; and what it reads */
    KV_READER_HANDLES_MAX = 32768, /* LMDB clears 49 bytes for each whenever a view begins anew */
    KV_NEWCOMERS = 64,
    KV_CHECKSUM_BYTES = 4,
    KV_FILE_MODE = 0660
};

#define KV_DATA_FILE "data.mdb"
#define KV_LOCK_FILE "lock.mdb"
#define KV_DIRECTORY "#parts"
#define KV_DISCARDED "#discarded"
#define KV_JUMPED UINT64_MAX

/* A hash table of things that start with a struct named. */
struct named {
    struct named *next;
    uint64_t hash;
    char name[KV_NAME_BYTES_MAX];
};

struct names {
    struct named **buckets;
    size_t bucket_count;
    size_t count;
};

struct named *names_find(const struct names *names, const char *name, uint64_t hash);

/* A new zeroed item of `size` bytes, or NULL if memory runs out. */
struct named *names_add(struct names *names, const char *name, uint64_t hash, size_t size);

/* Frees one item. */
void names_delete(struct names *names, struct named *item);

/* Frees the items for which `release` returns true; and, once none is left, the table. */
void names_remove(struct names *names, bool (*release)(struct named *item));

struct kv {
    struct kv *next; /* among this process's stores */
    size_t references;
    dev_t device; /* of the folder */
    ino_t inode;
    enum kv_mode mode;
    char *folder;               /* as it was given, for messages */
    char *data_path;            /* absolute, since the process may change its directory */
    int folder_fd, presence_fd; /* see presence.c; the second is the data file, read-only */
    int gate_fd, write_lock_fd;
    int unwritable; /* the errno that keeps this process from writing, or 0 */
    bool unlisted;  /* it reads without the lock file: see presence.c */
    MDB_env *env;   /* the main one */
    size_t page_bytes;
    pthread_mutex_t writing;
    pthread_mutex_t mutex; /* guards the rest */
    struct kv_txn *idle;   /* read transactions that have ended, and are kept for reuse */
    size_t idle_count;
};

struct handle {
    struct named named;
    MDB_dbi dbi;
    size_t users;
};

struct view {
    MDB_env *env;
    MDB_txn *mdb;
    MDB_txn *pin;  /* a reader's transaction in the main environment */
    MDB_dbi names; /* the unnamed database, whose keys are the names of all others */

    pthread_mutex_t mutex; /* guards the rest, for kv_read_same */
    struct names handles;
    bool opened; /* some handle, since it began */
};

struct kv_cursor {
    struct kv_part *part;
    MDB_cursor *mdb; /* made at the first move */
    uint64_t use;    /* of the transaction, that `mdb` was made or renewed in */
    struct kv_cursor *next, **link;

    /* Read transactions. */
    struct bytes at; /* its key, if that is known to be sound */
    uint64_t walked; /* entries met since the first one, or KV_JUMPED */
    uintptr_t page;  /* the address of the one in which kv_get last found a key */
};

struct kv_part {
    struct named named;
    struct kv_txn *txn;
    bool exists;           /* else it is empty */
    bool discarded;        /* its sub-database has entries that do not count: see discard.c */
    bool counted;          /* by kv_get_surely */
    uint8_t visits;        /* as a newcomer */
    size_t absent_in;      /* 1 + the id of the commit that did not have it */
    struct handle *handle; /* NULL unless it is attached */
    size_t cursors;        /* from kv_cursor, and not closed */
    struct kv_cursor own;  /* for gets and puts, which are quick when they are near each other */

    /* Write transactions. */
    bool written;
    bool unlisted; /* its entry in the directory is out of date */
    struct kv_part *next_unlisted;
    uint64_t revision;   /* to be listed with */
    uintptr_t last_node; /* where the last append went */
    size_t page_room;    /* a guess at what the last page has free */
    bool bounded;        /* no key is above `bound`, which is empty if there is none */
    size_t bound_size;
    uint8_t bound[];
};

struct writeback {
    bool running, stop;
    atomic_size_t appended_bytes; /* by the transaction */
    size_t end_bytes;             /* of the pages in use when it began */
    size_t room_bytes;            /* made after them */
    int fd;
    pthread_t thread;
    pthread_mutex_t mutex;
    pthread_cond_t stopping;
};

struct kv_txn {
    struct kv *kv;
    struct view *view; /* `own_view`, or another's under kv_read_same */
    struct view own_view;
    dw_error *err;
    bool writable;
    uint64_t use;    /* counts the times that it was begun */
    uint64_t commit; /* LMDB's id of the one that it reads, or will make */
    struct kv_cursor *cursors;
    struct kv_txn *next_idle;

    struct names parts;
    struct kv_part *newcomers[KV_NEWCOMERS]; /* a ring of the last ones */
    size_t next_newcomer;
    size_t regulars; /* that were attached since the last sweep */

    /* Write transactions. */
    bool holds_folder; /* exclusively, until it ends */
    uint64_t revision; /* of what it writes */
    uint64_t writes;
    size_t written_parts;
    size_t appended_bytes;
    struct kv_part *unlisted;
    struct writeback writeback;

    /* What is handed out after a failure, so that callers need not check for NULL. */
    struct kv_part *no_part;
    struct kv_cursor no_cursor;
};

static inline MDB_val val_of(struct bytes bytes)
{
    return (MDB_val){bytes.size, (void *)bytes.data};
}

static inline struct bytes bytes_of_val(MDB_val val)
{
    return bytes_of(val.mv_data, val.mv_size);
}

/* Whether LMDB's result is success; else fails `err`, naming the store and what was being done. */
__attribute__((noinline)) bool kv_ok(const struct kv *kv, int result, const char *doing,
                                     dw_error *err);

/* ---- check.c ---- */

/* Whether the page layout of the LMDB that is loaded is known. */
bool kv_check_library(dw_error *err);

/* Whether both meta pages are sound and of neighbouring commits. */
bool kv_check_head(struct kv *kv, dw_error *err);

/* ---- presence.c ---- */

/* Locks the folder and the data file as the mode asks; and lets go of the folder again. */
bool presence_enter(struct kv *kv, dw_error *err);
void presence_release_folder(const struct kv *kv);

/* Makes this process an unlisted reader, which cannot write the lock file for that errno. */
bool presence_read_unlisted(const struct kv *kv, int refusal, dw_error *err);

/* Fails unless this process may write, and no unlisted reader has the store open. */
bool presence_may_write(const struct kv *kv, dw_error *err);

/* Fails unless the open file is the data file that this process has locked. */
bool presence_check_file(const struct kv *kv, int fd, dw_error *err);

/* Opens a lock file, making it if need be, as open() does. */
int presence_open_lock(const struct kv *kv, const char *name, int access_mode);

/* ---- write_lock.c, writeback.c ---- */

bool write_lock_take(struct kv *kv, void (*waiting)(void *context), void *context, dw_error *err);
void write_lock_release(struct kv *kv);

/* Sends written pages to the disk while the transaction goes on, so that its sync is short. */
void writeback_start(struct writeback *writeback, const struct kv *kv);
void writeback_stop(struct writeback *writeback);

/* ---- view.c ---- */

/* A view starts zeroed. A reader's may begin again after it has ended. */
bool view_begin_read(struct view *view, const struct kv *kv, dw_error *err);
void view_end_read(struct view *view);
void view_unpin(struct view *view); /* gives up the reader slot of one that has ended */
void view_close_read(struct view *view);

bool view_begin_write(struct view *view, const struct kv *kv, dw_error *err);
int view_end_write(struct view *view, bool commit); /* LMDB's result; closes every handle */

/* The handle of a sub-database, which `create` makes if need be. NULL on failure. */
struct handle *handle_take(struct kv_txn *txn, const struct named *name, bool create);
void handle_drop(struct view *view, struct handle *handle);

/* ---- part.c, txn.c ---- */

/* Whether LMDB has a sub-database of that name. */
bool part_exists(struct kv_txn *txn, const char *name);

/* The part, if the transaction has been asked for it. */
struct kv_part *part_known(struct kv_txn *txn, const char *name);

/* Gives a part that exists a handle, unless it has one. Other parts may lose theirs. */
bool part_attach(struct kv_part *part);

/* Readies a part for its first write in the transaction, making its sub-database if need be. */
bool part_begin_writing(struct kv_part *part);

/* Frees every part, for a transaction that is ending. Written parts leave their handles open. */
void parts_free(struct kv_txn *txn);

void txns_free_idle(struct kv *kv);

/* ---- directory.c ---- */

/* Whether the directory lists such a part: all but those of kv/ itself. */
bool directory_covers(const char *name);

uint64_t directory_count(struct kv_txn *txn, const char *name);
void directory_set(struct kv_txn *txn, const char *name, uint64_t count, uint64_t revision);

/* Brings the entries of written parts up to date. */
void directory_update(struct kv_txn *txn);

/* Fails the transaction unless each listed part exists, and each total is its partitions' sum. */
void directory_check(struct kv_txn *txn);

/* ---- discard.c ---- */

bool discard_has(struct kv_txn *txn, const char *name);
bool discard_pending(struct kv_txn *txn);

/* Empties the sub-database of a discarded part that is attached. */
void discard_finish(struct kv_part *part);

/* Does so for as many discarded parts as suit one transaction. */
void discard_finish_some(struct kv_txn *txn);

#endif
