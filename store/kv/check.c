/* Checks of LMDB's own structure, which has no checksums. The data file is an array of pages:
 *
 *   meta page       pages 0 and 1. Commit n writes page n % 2; the newer one is the store's state.
 *   tree page       a branch or a leaf of the free list, of a sub-database, or of the *unnamed
 *                   database*, whose entries are the sub-databases
 *   overflow page   holds a value that is too long for a leaf
 *   free page       is named in the free list
 *
 * In a sound file:
 *
 * 1. The meta pages are of neighbouring commits.
 * 2. Each page up to the commit's last is of exactly one of those kinds.
 * 3. Each of them is within the file, unless it is free.
 * 4. Each sub-database has as many entries as the directory says, unless it is discarded.
 *
 * LMDB has no calls that show a page, so this file spells out their layout. */
#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kv/internal.h"

#if MDB_VERSION_FULL < MDB_VERINT(0, 9, 24) || MDB_VERSION_FULL >= MDB_VERINT(0, 9, 70)
#error "only the page layout of LMDB 0.9.24 to 0.9.69 is known here"
#endif

enum {
    META_PAGES = 2,
    /* In a meta page: the page header, magic, version, address, map size, the records of the free
     * list and the unnamed database; then the last page's number and the commit's. */
    META_LAST_PAGE_OFFSET = 16 + 8 + 2 * sizeof(size_t) + 2 * (8 + 5 * sizeof(size_t)),
    HEAD_TRIES = 100,
    FREE_LIST_DBI = 0
};

struct meta {
    size_t last_page;
    size_t commit;
};

static bool damaged(const struct kv *kv, const char *what, dw_error *err)
{
    return err_damage(err, "%s: the data file is damaged: %s", kv->folder, what);
}

/* The library that is loaded need not be the one whose header was compiled in. LMDB numbers its
 * development branches, which have other layouts, from 0.9.70. */
bool kv_check_library(dw_error *err)
{
    int major = 0, minor = 0, patch = 0;
    mdb_version(&major, &minor, &patch);
    return (major == 0 && minor == 9 && patch >= 24 && patch < 70) ||
           err_store(err, DW_CAUSE_NONE,
                     "dwctl needs LMDB 0.9.24 to 0.9.69, and has found %d.%d.%d", major, minor,
                     patch);
}

/* A read that the system refuses says nothing about the file, and is not called damage. */
static bool read_at(const struct kv *kv, size_t offset, void *bytes, size_t size, dw_error *err)
{
    ssize_t got = pread(kv->presence_fd, bytes, size, (off_t)offset);
    if (got < 0)
        return err_system(err, errno, "cannot read the data file in %s", kv->folder);
    return (size_t)got == size || damaged(kv, "it has been cut short", err);
}

static bool read_meta(const struct kv *kv, size_t page, struct meta *meta, dw_error *err)
{
    return read_at(kv, page * kv->page_bytes + META_LAST_PAGE_OFFSET, meta, sizeof *meta, err);
}

/* LMDB opens the commit with the higher number, so one wrong byte there could silently undo the
 * last commit. Writers may commit between the two reads: hence the tries. */
bool kv_check_head(struct kv *kv, dw_error *err)
{
    for (int try = 0; try < HEAD_TRIES; try++) {
        struct meta even;
        struct meta odd;
        if (!read_meta(kv, 0, &even, err) || !read_meta(kv, 1, &odd, err))
            return false;
        if (even.commit % 2 == 0 &&
            (even.commit + 1 == odd.commit || odd.commit + 1 == even.commit))
            return true;
        if (even.commit == 0 && odd.commit == 0 && kv->mode == KV_CREATE)
            return true;
    }
    return damaged(kv, "its first two pages do not agree", err);
}

/* ---- Every page is a meta page, in a tree, or on the free list ---- */

struct census {
    struct meta meta;
    size_t pages;
    size_t overflow_pages;
    size_t file_pages;
    size_t free_beyond_file;
    uint8_t *is_free;
};

static void count_tree(struct kv_txn *txn, MDB_dbi dbi, struct census *census)
{
    MDB_stat stat;
    if (failed(txn->err) || !kv_ok(txn->kv, mdb_stat(txn->view->mdb, dbi, &stat), "read", txn->err))
        return;
    census->pages += stat.ms_branch_pages + stat.ms_leaf_pages + stat.ms_overflow_pages;
    census->overflow_pages += stat.ms_overflow_pages;
}

static void count_named(struct kv_txn *txn, struct bytes name, struct bytes record,
                        struct census *census)
{
    char text[KV_NAME_BYTES_MAX] = "";
    (void)record;
    if (name.size >= sizeof text || memchr(name.data, 0, name.size)) {
        damaged(txn->kv, "a partition has an impossible name", txn->err);
        return;
    }
    struct kv_part *part = kv_part(txn, memcpy(text, name.data, name.size)); /* checks its count */
    if (!part->exists && !part->discarded)
        damaged(txn->kv, "the names of the partitions are out of order", txn->err);
    else if (part_attach(part))
        count_tree(txn, part->handle->dbi, census);
    if (txn->parts.count > KV_NEWCOMERS)
        kv_release_parts(txn);
}

/* A record of the free list is a count, then that many page numbers. */
static void count_free(struct kv_txn *txn, struct bytes commit, struct bytes record,
                       struct census *census)
{
    size_t count = 0;
    (void)commit;
    if (record.size >= sizeof count)
        memcpy(&count, record.data, sizeof count);
    if (count >= record.size / sizeof count)
        damaged(txn->kv, "a record of the free list is cut short", txn->err);
    for (size_t i = 1; i <= count && !failed(txn->err); i++) {
        size_t page = 0;
        memcpy(&page, record.data + i * sizeof page, sizeof page);
        if (page < META_PAGES || page > census->meta.last_page ||
            (census->is_free[page / 8] >> page % 8 & 1)) {
            damaged(txn->kv, "the free list names an impossible page", txn->err);
            return;
        }
        census->is_free[page / 8] |= (uint8_t)(1U << page % 8);
        census->free_beyond_file += page >= census->file_pages;
        census->pages++;
    }
}

static void count_each(struct kv_txn *txn, MDB_dbi dbi, struct census *census,
                       void (*count)(struct kv_txn *, struct bytes, struct bytes, struct census *))
{
    MDB_cursor *cursor = NULL;
    MDB_val key;
    MDB_val value;
    count_tree(txn, dbi, census);
    int result = mdb_cursor_open(txn->view->mdb, dbi, &cursor);
    while (!result && !failed(txn->err) &&
           !(result = mdb_cursor_get(cursor, &key, &value, MDB_NEXT)))
        count(txn, bytes_of_val(key), bytes_of_val(value), census);
    if (result != MDB_NOTFOUND)
        kv_ok(txn->kv, result, "read", txn->err);
    if (cursor)
        mdb_cursor_close(cursor);
}

/* Called with writers held off, which keeps the newest meta page and the file's size still. */
static void measure_file(struct kv_txn *txn, void *context)
{
    struct census *census = context;
    struct kv *kv = txn->kv;
    struct stat file;
    if (read_meta(kv, txn->commit % 2, &census->meta, txn->err) &&
        fstat(kv->presence_fd, &file) == 0)
        census->file_pages = (size_t)file.st_size / kv->page_bytes;
    else
        err_system(txn->err, errno, "cannot read the data file in %s", kv->folder);
}

static void take_census(struct kv_txn *txn, struct census *census)
{
    census->is_free = alloc(txn->err, census->meta.last_page / 8 + 1, 1);
    if (!census->is_free)
        return;
    kv_release_parts(txn); /* so that each is compared with the directory afresh */
    count_each(txn, FREE_LIST_DBI, census, count_free);
    /* A page that was freed in the commit that made it is never written. */
    if (census->file_pages + census->free_beyond_file <= census->meta.last_page)
        damaged(txn->kv, "it has been cut short", txn->err);
    count_each(txn, txn->view->names, census, count_named);
    if (census->pages != census->meta.last_page + 1)
        damaged(txn->kv, "its pages do not add up", txn->err);
}

/* ---- Page headers: reads need little of them, but a write trusts them with other pages ---- */

enum { PAGE_BRANCH = 1, PAGE_LEAF = 2, PAGE_OVERFLOW = 4, PAGE_BYTES_MAX = 32768 };

struct page {
    size_t number;
    uint16_t unused, flags;
    union {
        struct {
            uint16_t lower, upper; /* the bounds of the room between the offsets and their nodes */
        };
        uint32_t span; /* of an overflow page */
    };
    uint16_t offsets[(PAGE_BYTES_MAX - 16) / 2];
};

static_assert(offsetof(struct page, offsets) == sizeof(size_t) + 8, "LMDB's header has no padding");

/* How many pages this one starts; 0 if its header is wrong. */
static size_t page_span(const struct page *page, size_t number, size_t size)
{
    size_t head = offsetof(struct page, offsets);
    if (page->number != number)
        return 0;
    if (page->flags == PAGE_OVERFLOW)
        return page->span;
    if ((page->flags != PAGE_BRANCH && page->flags != PAGE_LEAF) || page->lower > page->upper ||
        page->lower <= head || page->lower % 2 || page->upper > size)
        return 0;
    size_t lowest = size;
    for (size_t i = 0; i < (page->lower - head) / 2; i++)
        lowest = page->offsets[i] < lowest ? page->offsets[i] : lowest;
    return lowest == page->upper;
}

/* The transaction keeps the pages that it uses as they are. */
static void check_pages(struct kv_txn *txn, const struct census *census)
{
    size_t size = txn->kv->page_bytes;
    size_t overflow_pages = 0;
    struct page page;
    for (size_t number = META_PAGES, span = 1; number <= census->meta.last_page; number += span) {
        span = 1;
        if (census->is_free[number / 8] >> number % 8 & 1)
            continue;
        if (size > sizeof page || !read_at(txn->kv, number * size, &page, size, txn->err) ||
            !(span = page_span(&page, number, size))) {
            damaged(txn->kv, "a page has a wrong header", txn->err);
            return;
        }
        overflow_pages += page.flags == PAGE_OVERFLOW ? span : 0;
    }
    if (overflow_pages != census->overflow_pages)
        damaged(txn->kv, "its overflow pages do not add up", txn->err);
}

bool kv_check(struct kv *kv, void (*waiting)(void *context), void *context, dw_error *err)
{
    struct census census = {.pages = META_PAGES};
    /* A reader that is not listed in the lock file holds writers off by being there. */
    if (failed(err) || (!kv->unlisted && !write_lock_take(kv, waiting, context, err)))
        return false;
    struct kv_txn *txn = kv_check_head(kv, err) ? kv_read(kv, measure_file, &census, err) : NULL;
    if (!kv->unlisted)
        write_lock_release(kv);
    if (txn) {
        take_census(txn, &census);
        directory_check(txn);
    }
    if (txn && !failed(err))
        check_pages(txn, &census);
    kv_abort(txn);
    free(census.is_free);
    return !failed(err);
}
