/* The only way to LMDB. A *part* is a sub-database: `<family>/<dt>` for a partition, or a side
 * part, whose name starts with '#'.
 *
 * 1. Every value carries a checksum of its part's name, its key and itself. It is added and
 *    checked here, so nothing above sees a damaged entry.
 * 2. A transaction shares its operation's dw_error. Once that has failed, reads find nothing,
 *    writes do nothing, and a commit aborts.
 * 3. A part that does not exist is empty; it is made by its first put, and never dropped.
 * 4. Bytes that were read live as long as a read transaction. In a write transaction they die at
 *    the next write, unless their part has not been written to in it.
 */
#ifndef KV_KV_H
#define KV_KV_H

#include "base/buf.h"

enum { KV_KEY_BYTES_MAX = 511, KV_NAME_BYTES_MAX = 192, KV_COMMIT_PARTITIONS_MAX = 131072 };

struct kv;
struct kv_txn;
struct kv_part;
struct kv_cursor;

/* ---- The environment: one for each store in a process, however often it is opened ---- */

enum kv_mode {
    KV_SHARED,
    KV_CREATE, /* makes the data file */
    KV_ALONE   /* fails if anyone has the store open, and keeps them out */
};

struct kv *kv_open(const char *folder, enum kv_mode mode, dw_error *err);
void kv_close(struct kv *kv);

/* Gives up the reader slots, and leaves all else to the end of the process. */
void kv_close_at_exit(struct kv *kv);

/* Whether the folder has a data file, sound or not. */
bool kv_exists(const char *folder);

/* Checks LMDB's own structure: the directory against the sub-databases, the free list, and that
 * every page is accounted for and in the file. It waits for the write lock, as kv_write does. */
bool kv_check(struct kv *kv, void (*waiting)(void *context), void *context, dw_error *err);

/* ---- Transactions ---- */

/* Begins a read transaction, and calls `prepare` (unless NULL) in it. Returns the transaction, or
 * NULL if either failed `err`. */
struct kv_txn *kv_read(struct kv *kv, void (*prepare)(struct kv_txn *txn, void *context),
                       void *context, dw_error *err);

/* One more read transaction on the commit of `base`, for any thread. End it before `base`. */
struct kv_txn *kv_read_same(const struct kv_txn *base, dw_error *err);

/* Waits for the write lock, calling `waiting` (unless NULL) once if that takes a while. The
 * transaction belongs to this thread, which must begin no other until it ends. NULL on failure. */
struct kv_txn *kv_write(struct kv *kv, void (*waiting)(void *context), void *context,
                        dw_error *err);

/* Both end the transaction, close its cursors, and accept NULL. Only a writer commits. */
bool kv_commit(struct kv_txn *txn);
void kv_abort(struct kv_txn *txn);

/* Whether a write transaction has written so many parts that each further one costs more. Work that
 * can be divided should commit then. */
bool kv_crowded(const struct kv_txn *txn);

/* Fails `err`, with the advice, if one commit cannot write so many partitions. Work that cannot be
 * divided asks this first: left to meet the limit by itself, a transaction takes many minutes. */
bool kv_check_reach(uint64_t partitions, const char *advice, dw_error *err);

/* Until this write transaction ends, keeps everyone from opening the store. Fails it if a process
 * of release 1.0.0 has the store open; those of later releases do not count. */
bool kv_exclude_first_release(struct kv_txn *txn);

/* Fails the transaction if its data file is not the folder's any more. */
bool kv_check_in_place(struct kv_txn *txn);

dw_error *kv_error(const struct kv_txn *txn);

/* ---- Parts: never NULL, and owned by the transaction ---- */

struct kv_part *kv_partition(struct kv_txn *txn, const char *family, dw_day day);

/* `#<kind>/<owner>`, or `#<kind>` if `owner` is NULL. */
struct kv_part *kv_side(struct kv_txn *txn, const char *kind, const char *owner);

/* By the name that kv_next_part gave. */
struct kv_part *kv_part(struct kv_txn *txn, const char *name);

/* Frees all parts of a read transaction, unless a cursor is open; their pointers die, and bytes
 * that were read do not. It keeps the memory of a walk over the whole store small. */
void kv_release_parts(struct kv_txn *txn);

const char *kv_name(const struct kv_part *part);
uint64_t kv_count(struct kv_part *part);

/* A random number that changes with each commit that writes the part. It is 0 if the part is empty,
 * or was last written in format 1. */
uint64_t kv_revision(struct kv_part *part);

/* Gives a part that is being written the revision of the one that it is a copy of. */
void kv_keep_revision(struct kv_part *copy, struct kv_part *original);

/* Fails the transaction: an entry of the part has the right checksum and makes no sense. */
COLD_PATH bool kv_damaged(struct kv_part *part, const char *what);

bool kv_get(struct kv_part *part, struct bytes key, struct bytes *value);
/* For a small part, where a key that a damaged page hides would do harm: before it first says that
 * a key is not there, it counts the part's entries. */
bool kv_get_surely(struct kv_part *part, struct bytes key, struct bytes *value);
void kv_put(struct kv_part *part, struct bytes key, struct bytes value);
void kv_put_pair(struct kv_part *part, struct bytes key, struct bytes head,
                 struct bytes tail); /* one value */
bool kv_delete(struct kv_part *part, struct bytes key);
void kv_empty(struct kv_part *part);

struct kv_entry {
    struct bytes key;
    struct bytes value;
};

/* The first entry at or after `key`; and the last entry of the part. */
bool kv_first_from(struct kv_part *part, struct bytes key, struct kv_entry *entry);
bool kv_last(struct kv_part *part, struct kv_entry *entry);

/* ---- Cursors: never NULL; those left open are closed with the transaction ---- */

struct kv_cursor *kv_cursor(struct kv_part *part);
void kv_cursor_close(struct kv_cursor *cursor);

/* To the first entry at or after `key`, which may be empty. */
bool kv_seek(struct kv_cursor *cursor, struct bytes key, struct kv_entry *entry);

/* A new cursor moves to the first entry. To change the part that is being walked,
 * copy the key, write, and seek again; or use kv_cursor_delete, after which kv_next goes on. */
bool kv_next(struct kv_cursor *cursor, struct kv_entry *entry);
void kv_cursor_delete(struct kv_cursor *cursor);

/* ---- The directory: the parts that have entries, as of this transaction's writes ---- */

struct kv_day {
    dw_day day;
    uint64_t rows;
};

/* Appends a struct kv_day for each partition of the family in [from, through], in order. */
void kv_days(struct kv_txn *txn, const char *family, dw_day from, dw_day through, struct buf *days);

struct kv_total {
    uint64_t rows;
    uint64_t partitions;
};

/* Of all the family's partitions. It costs one lookup. */
struct kv_total kv_total(struct kv_txn *txn, const char *family);

/* How many partitions the family has in [from, through]. */
uint64_t kv_count_days(struct kv_txn *txn, const char *family, dw_day from, dw_day through);

/* The family's first partition on or after `from`, or DW_DAY_NONE. */
dw_day kv_first_day(struct kv_txn *txn, const char *family, dw_day from);

/* Replaces `name` (at first "") with the next part's, and gives its recorded number of entries. */
bool kv_next_part(struct kv_txn *txn, char name[KV_NAME_BYTES_MAX], uint64_t *rows);

/* Empties the family's partitions through a day, however many, and counts the entries they had. */
uint64_t kv_empty_days(struct kv_txn *txn, const char *family, dw_day through);

/* Empties all of its partitions, and every side part that it owns. */
void kv_empty_family(struct kv_txn *txn, const char *family);

/* ---- Other readers ---- */

struct kv_reader {
    long pid;
    uint64_t commits_behind;
    uint64_t held_bytes; /* of free pages that cannot be used again while it stays */
    uint64_t used_bytes; /* of the store, without any free pages */
};

/* The reader, in any process, that is furthest behind this read transaction. False if none is. */
bool kv_oldest_reader(struct kv_txn *txn, struct kv_reader *reader);

#endif
