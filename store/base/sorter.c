/* An entry is its key's size (2 bytes), its value's (4 bytes), the key and the value, in memory and
 * in the file alike. Memory is sorted through an index that holds each key's first 8 bytes. */
#include "base/sorter.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/pipeline.h"

enum {
    MEMORY_BYTES = 48 << 20,
    HEADER_BYTES = 6,
    WRITE_BYTES = 256 << 10,
    READ_BYTES_MAX = 256 << 10,
    READ_BYTES_MIN = 4 << 10,
    BLOCKS = 8,
    PREFETCH_ENTRIES = 8
};

struct handle {
    uint64_t prefix;
    size_t offset;
};

/* A sorted stretch of the file, while it is merged. */
struct stretch {
    uint64_t offset, end; /* what is still to be read */
    struct buf window;
    size_t at; /* of the current entry in the window */
    struct bytes key, value;
};

/* A stretch in the heap, with the prefix of its current key. */
struct head {
    uint64_t prefix;
    struct stretch *stretch;
};

struct sorter {
    const char *folder;
    dw_error *err;
    struct buf entries;
    struct buf handles;
    struct buf spare; /* for the radix sort, and for writing */
    int file;
    uint64_t file_bytes;
    size_t descents; /* entries with a lower key than the one before */
    bool draining;
    size_t drained;
    struct pipeline *merging;
    struct unpack merged; /* what is left of the block at hand */

    /* The other thread's, while it merges. */
    struct thread_gap gap;
    struct buf stretches;
    struct buf heap;           /* of struct head, least first */
    struct buf blocks[BLOCKS]; /* of merged entries */
    dw_error merge_err;
};

struct sorter *sorter_new(const char *folder, dw_error *err)
{
    struct sorter *self = alloc(err, 1, sizeof *self);
    if (self) {
        *self = (struct sorter){.folder = folder, .err = err, .file = -1};
        self->entries.err = self->handles.err = self->spare.err = err;
        self->stretches.err = self->heap.err = err;
    }
    return self;
}

static void reset(struct sorter *self)
{
    pipeline_stop(self->merging);
    self->merging = NULL;
    self->merged.left = 0;
    for (size_t i = 0; i < BLOCKS; i++)
        buf_free(&self->blocks[i]);
    for (size_t i = 0; i < BUF_COUNT(&self->stretches, struct stretch); i++)
        buf_free(&BUF_ITEMS(&self->stretches, struct stretch)[i].window);
    if (self->file >= 0)
        close(self->file);
    self->file = -1;
    self->file_bytes = 0;
    self->entries.size = self->handles.size = self->stretches.size = self->heap.size = 0;
    self->draining = false;
    self->drained = self->descents = 0;
}

void sorter_free(struct sorter *self)
{
    if (!self)
        return;
    reset(self);
    buf_free(&self->entries);
    buf_free(&self->handles);
    buf_free(&self->spare);
    buf_free(&self->stretches);
    buf_free(&self->heap);
    free(self);
}

/* Returns the entry's whole size. */
static size_t entry_at(const uint8_t *entry, struct bytes *key, struct bytes *value)
{
    *key = bytes_of(entry + HEADER_BYTES, get_fixed(entry, 2));
    *value = bytes_of(key->data + key->size, get_fixed(entry + 2, 4));
    return HEADER_BYTES + key->size + value->size;
}

static uint64_t prefix_of(struct bytes key)
{
    uint64_t prefix = 0;
    for (size_t i = 0; i < 8; i++)
        prefix = prefix << 8 | (i < key.size ? key.data[i] : 0);
    return prefix;
}

void *sorter_add(struct sorter *self, struct bytes key, size_t size)
{
    struct handle handle = {prefix_of(key), self->entries.size};
    uint8_t *entry = buf_push(&self->entries, HEADER_BYTES + key.size + size);
    if (!entry)
        return NULL;
    size_t count = BUF_COUNT(&self->handles, struct handle);
    const struct handle *last = count ? &BUF_ITEMS(&self->handles, struct handle)[count - 1] : NULL;
    if (last && last->prefix == handle.prefix) {
        struct bytes last_key;
        struct bytes last_value;
        entry_at(self->entries.data + last->offset, &last_key, &last_value);
        self->descents += bytes_compare(last_key, key) > 0;
    } else if (last) {
        self->descents += last->prefix > handle.prefix;
    }
    buf_add(&self->handles, &handle, sizeof handle);
    return put_bytes(put_fixed(put_fixed(entry, key.size, 2), size, 4), key);
}

bool sorter_full(const struct sorter *self)
{
    return self->entries.size + self->handles.size >= MEMORY_BYTES;
}

bool sorter_spilled(const struct sorter *self)
{
    return self->file >= 0;
}

bool sorter_in_order(const struct sorter *self)
{
    return !sorter_spilled(self) && self->descents <= BUF_COUNT(&self->handles, struct handle) / 64;
}

/* ---- Sorting what is in memory ---- */

static int compare_handles(const void *left, const void *right, void *entries)
{
    const struct handle *a = left;
    const struct handle *b = right;
    struct bytes a_key;
    struct bytes b_key;
    struct bytes value;
    entry_at((uint8_t *)entries + a->offset, &a_key, &value);
    entry_at((uint8_t *)entries + b->offset, &b_key, &value);
    int order = bytes_compare(a_key, b_key);
    return order ? order : (a->offset > b->offset) - (a->offset < b->offset);
}

/* A stable pass over one byte of the prefixes. */
static void sort_by_byte(struct sorter *self, unsigned shift)
{
    size_t count = BUF_COUNT(&self->handles, struct handle);
    const struct handle *from = BUF_ITEMS(&self->handles, struct handle);
    self->spare.size = 0;
    struct handle *to = buf_push(&self->spare, self->handles.size);
    if (!to)
        return;
    size_t starts[257] = {0};
    for (size_t i = 0; i < count; i++)
        starts[(from[i].prefix >> shift & 0xff) + 1]++;
    for (size_t byte = 1; byte < 256; byte++)
        starts[byte] += starts[byte - 1];
    for (size_t i = 0; i < count; i++)
        to[starts[from[i].prefix >> shift & 0xff]++] = from[i];
    struct buf sorted = self->spare;
    self->spare = self->handles;
    self->handles = sorted;
}

static void sort(struct sorter *self)
{
    size_t count = BUF_COUNT(&self->handles, struct handle);
    struct handle *handles = BUF_ITEMS(&self->handles, struct handle);
    uint64_t differing = 0;
    bool ascending = true;
    for (size_t i = 1; i < count; i++) {
        differing |= handles[i].prefix ^ handles[0].prefix;
        ascending &= handles[i].prefix >= handles[i - 1].prefix;
    }
    for (unsigned shift = 0; shift < 64 && !ascending; shift += 8)
        if (differing >> shift & 0xff)
            sort_by_byte(self, shift);

    handles = BUF_ITEMS(&self->handles, struct handle);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && handles[end].prefix == handles[start].prefix)
            end++;
        if (end - start > 1)
            qsort_r(handles + start, end - start, sizeof *handles, compare_handles,
                    self->entries.data);
    }
}

static void prefetch_entry(const uint8_t *entry)
{
    for (size_t line = 0; line < 3; line++)
        __builtin_prefetch(entry + CACHE_LINE_BYTES * line);
}

/* The entry at a place of the sorted order. */
static const uint8_t *sorted_entry(const struct sorter *self, size_t index)
{
    const struct handle *handles = BUF_ITEMS(&self->handles, struct handle);
    if (index + PREFETCH_ENTRIES < BUF_COUNT(&self->handles, struct handle))
        prefetch_entry(self->entries.data + handles[index + PREFETCH_ENTRIES].offset);
    return self->entries.data + handles[index].offset;
}

/* ---- The file ---- */

static void write_spare(struct sorter *self)
{
    int failure = failed(self->err) ? 0 : write_all(self->file, buf_view(&self->spare));
    if (failure)
        err_system(self->err, failure, "cannot write a temporary file in %s", self->folder);
    self->file_bytes += self->spare.size;
    self->spare.size = 0;
}

void sorter_spill(struct sorter *self)
{
    if (self->file < 0)
        self->file = open(self->folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (self->file < 0)
        err_system(self->err, errno, "cannot make a temporary file in %s", self->folder);
    sort(self);
    struct stretch stretch = {.offset = self->file_bytes, .window.err = &self->merge_err};
    self->spare.size = 0;
    for (size_t i = 0; i < BUF_COUNT(&self->handles, struct handle) && !failed(self->err); i++) {
        const uint8_t *entry = sorted_entry(self, i);
        buf_add(&self->spare, entry, entry_at(entry, &stretch.key, &stretch.value));
        if (self->spare.size >= WRITE_BYTES)
            write_spare(self);
    }
    write_spare(self);
    stretch.end = self->file_bytes;
    buf_add(&self->stretches, &stretch, sizeof stretch);
    self->entries.size = self->handles.size = 0;
}

/* Makes the window hold `size` bytes from the current entry on. */
static bool stretch_hold(struct sorter *self, struct stretch *stretch, size_t size)
{
    struct buf *window = &stretch->window;
    if (window->size - stretch->at >= size)
        return true;
    window->size -= stretch->at;
    if (window->size)
        memmove(window->data, window->data + stretch->at, window->size);
    stretch->at = 0;
    size_t share = MEMORY_BYTES / BUF_COUNT(&self->stretches, struct stretch) + READ_BYTES_MIN;
    while (window->size < size && stretch->offset < stretch->end) {
        size_t wanted = size - window->size + (share < READ_BYTES_MAX ? share : READ_BYTES_MAX);
        if (wanted > stretch->end - stretch->offset)
            wanted = stretch->end - stretch->offset;
        uint8_t *room = buf_room(window, wanted);
        if (!room)
            return false;
        ssize_t got = pread(self->file, room, wanted, (off_t)stretch->offset);
        if (got <= 0)
            return err_system(&self->merge_err, got ? errno : EIO,
                              "cannot read a temporary file in %s", self->folder);
        window->size += (size_t)got;
        stretch->offset += (size_t)got;
    }
    return window->size >= size;
}

static bool stretch_read(struct sorter *self, struct stretch *stretch)
{
    if (!stretch_hold(self, stretch, HEADER_BYTES))
        return false;
    size_t size = entry_at(stretch->window.data + stretch->at, &stretch->key, &stretch->value);
    if (!stretch_hold(self, stretch, size))
        return false;
    stretch->at += entry_at(stretch->window.data + stretch->at, &stretch->key, &stretch->value);
    prefetch_entry(stretch->window.data + stretch->at); /* the windows do not fit the cache */
    return true;
}

/* ---- Merging ---- */

static bool comes_first(struct head a, struct head b)
{
    if (a.prefix != b.prefix)
        return a.prefix < b.prefix;
    int order = bytes_compare(a.stretch->key, b.stretch->key);
    return order ? order < 0 : a.stretch < b.stretch;
}

static void sift_down(struct sorter *self, size_t at, struct head head)
{
    struct head *heap = BUF_ITEMS(&self->heap, struct head);
    size_t count = BUF_COUNT(&self->heap, struct head);
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && comes_first(heap[child + 1], heap[child]);
        if (!comes_first(heap[child], head))
            break;
        heap[at] = heap[child];
    }
    heap[at] = head;
}

static void merge_advance(struct sorter *self)
{
    const struct head *heap = BUF_ITEMS(&self->heap, struct head);
    struct stretch *least = heap->stretch;
    if (stretch_read(self, least)) {
        sift_down(self, 0, (struct head){prefix_of(least->key), least});
    } else {
        self->heap.size -= sizeof *heap;
        sift_down(self, 0, heap[BUF_COUNT(&self->heap, struct head)]);
    }
}

/* Runs on another thread, while the caller uses the blocks before this one. */
static bool merge_block(void *context, void *job)
{
    struct sorter *self = context;
    struct buf *block = job;
    block->size = 0;
    block->err = &self->merge_err;
    while (self->heap.size && block->size < WRITE_BYTES && !failed(&self->merge_err)) {
        const struct stretch *least = BUF_ITEMS(&self->heap, struct head)->stretch;
        buf_add(block, least->key.data - HEADER_BYTES,
                HEADER_BYTES + least->key.size + least->value.size);
        merge_advance(self);
    }
    return block->size && !failed(&self->merge_err);
}

static void merge_start(struct sorter *self)
{
    sorter_spill(self);
    for (size_t i = 0; i < BUF_COUNT(&self->stretches, struct stretch); i++) {
        struct stretch *stretch = &BUF_ITEMS(&self->stretches, struct stretch)[i];
        if (!failed(self->err) && stretch_read(self, stretch))
            buf_add(&self->heap, &(struct head){prefix_of(stretch->key), stretch},
                    sizeof(struct head));
    }
    for (size_t i = BUF_COUNT(&self->heap, struct head); i-- > 0;)
        sift_down(self, i, BUF_ITEMS(&self->heap, struct head)[i]);
    struct pipeline_plan plan = {self,        self->blocks, BLOCKS, sizeof *self->blocks,
                                 merge_block, NULL};
    if (!failed(self->err))
        self->merging = pipeline_start(&plan, self->err);
}

static const uint8_t *next_merged(struct sorter *self)
{
    if (self->merged.left == 0) {
        const struct buf *block = pipeline_next(self->merging);
        if (!block) {
            err_copy(self->err, &self->merge_err);
            return NULL;
        }
        self->merged = unpack_of(buf_view(block));
    }
    struct bytes key;
    struct bytes value;
    return take_bytes(&self->merged, entry_at(self->merged.at, &key, &value)).data;
}

bool sorter_next(struct sorter *self, struct bytes *key, struct bytes *value)
{
    if (!self->draining)
        (sorter_spilled(self) ? merge_start : sort)(self);
    self->draining = true;
    const uint8_t *entry = NULL;
    if (!failed(self->err) && self->merging)
        entry = next_merged(self);
    else if (!failed(self->err) && self->drained < BUF_COUNT(&self->handles, struct handle))
        entry = sorted_entry(self, self->drained++);
    if (entry)
        entry_at(entry, key, value);
    else
        reset(self);
    return entry != NULL;
}
