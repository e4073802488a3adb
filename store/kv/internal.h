/* What the files of kv/ share. LMDB's sub-database handles shape all of it:
 *
 * 1. A transaction that opens a handle must be the only such one in the process, from before it
 *    begins until it ends. It is the *opener*, and holds `opening`. Every write transaction is one.
 * 2. A handle exists for others only once its opener has committed, and only in transactions begun
 *    after that. `published` counts those commits, and each handle knows its own.
 * 3. A handle is closed only while no transaction is open.
 *
 * Locks are taken in this order: `writing`, the gate file, the turn file, `opening`, LMDB's write
 * lock, `mutex`. So a writer that waits for another process holds nothing that a reader needs. */
#ifndef KV_INTERNAL_H
#define KV_INTERNAL_H

#include <lmdb.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/types.h>

#include "kv/kv.h"

enum { KV_HANDLES_MAX = 131072, KV_CHECKSUM_BYTES = 4 };

#define KV_DIRECTORY "#parts"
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

/* Frees the items for which `release` returns true; and, once none is left, the table. */
void names_remove(struct names *names, bool (*release)(struct named *item, void *context),
                  void *context);

struct handle {
    struct named named;
    MDB_dbi dbi;
    uint64_t published; /* 0 until its opener has committed */
};

struct kv {
    struct kv *next; /* among this process's environments */
    size_t references;
    dev_t device;
    ino_t inode;
    enum kv_mode mode;
    char *folder;
    int folder_fd; /* flocked: shared, or exclusive under KV_ALONE */
    int data_fd;   /* LMDB's */
    int gate_fd, turn_fd;
    MDB_env *env;
    size_t page_bytes;
    pthread_mutex_t writing;
    pthread_mutex_t opening;
    pthread_mutex_t mutex; /* guards the rest */
    struct names handles;
    uint64_t published;
    size_t active;       /* transactions */
    struct kv_txn *idle; /* read transactions that were reset */
};

struct kv_cursor {
    struct kv_part *part;
    MDB_cursor *mdb; /* made at the first move */
    uint64_t use;    /* of the transaction, that `mdb` was made or renewed in */
    struct kv_cursor *next, **link;

    /* Read transactions. */
    struct bytes at; /* its key, if that is known to be sound */
    uint64_t walked; /* entries met since the first one, or KV_JUMPED */
};

struct kv_part {
    struct named named;
    struct kv_txn *txn;
    bool open;        /* else it is empty */
    size_t absent_in; /* 1 + the id of the commit that did not have it */
    MDB_dbi dbi;
    struct kv_cursor own; /* for gets and puts, which are quick when they are near each other */

    /* Write transactions. */
    bool unlisted; /* its count in the directory is out of date */
    struct kv_part *next_unlisted;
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
    MDB_txn *mdb;
    dw_error *err;
    bool writable;
    bool opener;
    bool preparing; /* a missing handle is no fault: it sets `wants_handles` */
    bool wants_handles;
    bool opened;        /* some handle */
    uint64_t published; /* when it began */
    uint64_t use;       /* counts the times that a read transaction was begun */
    uint64_t writes;
    size_t appended_bytes;
    struct names parts;
    struct kv_part *unlisted;
    struct kv_cursor *cursors;
    struct writeback writeback;
    struct kv_txn *next_idle;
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

/* Whether both meta pages are sound and of neighbouring commits. */
bool kv_check_head(struct kv *kv, dw_error *err);

/* The write turn, which is fair where LMDB's lock is not. */
bool write_lock_take(struct kv *kv, void (*waiting)(void *context), void *context, dw_error *err);
void write_lock_release(struct kv *kv);

/* Sends written pages to the disk while the transaction goes on, so that its sync is short. */
void writeback_start(struct writeback *writeback, const struct kv *kv);
void writeback_stop(struct writeback *writeback);

/* Opens the part's handle, making the sub-database if `create` says so. */
bool part_open(struct kv_part *part, bool create);

/* These are called with `mutex` held. */
void handles_settle(struct kv *kv, bool committed);
void handles_close_partitions(struct kv *kv);
void txns_free_idle(struct kv *kv);

/* The directory's count for a part; and bringing the counts of written parts up to date. */
uint64_t directory_count(struct kv_txn *txn, const char *name);
void directory_update(struct kv_txn *txn);

/* Fails the transaction unless each family's total is the sum of its partitions. */
void directory_check(struct kv_txn *txn);

#endif
