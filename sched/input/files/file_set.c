/* The set of followed files: their descriptors, and their positions in the store. */
#include "follow.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int compare_inodes(const void *left, const void *right)
{
    const struct file *a = left, *b = right;
    if (a->inode != b->inode)
        return a->inode < b->inode ? -1 : 1;
    return (a->device > b->device) - (a->device < b->device);
}

struct file *file_find(const struct follow *follow, const struct stat *status)
{
    struct file key = {.device = status->st_dev, .inode = status->st_ino};
    struct file **found = tfind(&key, &follow->by_inode, compare_inodes);
    return found ? *found : NULL;
}

static bool make_room(struct follow *follow)
{
    if (follow->count < follow->capacity)
        return true;
    size_t capacity = 2 * follow->capacity + 16;
    struct file **files = reallocarray(follow->files, capacity, sizeof(struct file *));
    if (files) {
        follow->files = files;
        follow->capacity = capacity;
    }
    return files != NULL;
}

struct file *file_add(struct follow *follow, const char *path, dev_t device, ino_t inode)
{
    struct file *file = make_room(follow) ? malloc(sizeof *file) : NULL;
    if (!file)
        return NULL;
    *file = (struct file){.device = device, .inode = inode, .path = strdup(path), .tail.fd = -1};
    if (!file->path || !tsearch(file, &follow->by_inode, compare_inodes)) {
        free(file->path);
        free(file);
        return NULL;
    }
    return follow->files[follow->count++] = file;
}

void file_number(struct file *file, uint64_t serial)
{
    file->serial = serial;
    snprintf(file->input, sizeof file->input, "file:%" PRIu64, serial);
}

void file_close(struct follow *follow, struct file *file)
{
    for (size_t i = 0; i < OPEN_FILES_MAX && file->tail.fd >= 0; i++) {
        if (follow->open[i] == file) {
            follow->open[i] = NULL;
            tail_close(&file->tail);
        }
    }
    assert(file->tail.fd < 0); /* invariant 4 of follow.h */
}

/* An empty slot, or else that of the file which has been quiet the longest. */
static struct file **free_slot(struct follow *follow)
{
    struct file **slot = follow->open;
    for (size_t i = 1; i < OPEN_FILES_MAX && *slot; i++) {
        if (!follow->open[i] || follow->open[i]->read_ms < (*slot)->read_ms)
            slot = &follow->open[i];
    }
    if (*slot)
        file_close(follow, *slot);
    return slot;
}

bool file_open(struct follow *follow, struct file *file)
{
    if (file->tail.fd >= 0)
        return true;
    struct stat status;
    int fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return false;
    if (fstat(fd, &status) != 0 || status.st_ino != file->inode || status.st_dev != file->device) {
        close(fd);
        errno = ESTALE;
        return false;
    }
    *free_slot(follow) = file;
    file->tail.fd = fd;
    file->read_ms = steady_ms();
    return true;
}

static void file_drop(struct follow *follow, struct file *file)
{
    if (file->gone)
        return;
    if (file->troubled)
        monitor_well(follow->monitor, file->input);
    file_close(follow, file);
    tdelete(file, &follow->by_inode, compare_inodes);
    file->gone = true;
    file->pending = file->before_goal = file->unsaved = false;
}

bool file_forget(struct follow *follow, struct file *file, struct feed *feed)
{
    file_drop(follow, file);
    return file->serial == 0 || feed_position(feed, file->input, NULL);
}

bool file_move(struct follow *follow, struct file *file, const char *path,
               const struct stat *status, dw_error *err)
{
    file_close(follow, file);
    tdelete(file, &follow->by_inode, compare_inodes);
    free(file->path);
    file->path = strdup(path);
    file->device = status->st_dev;
    file->inode = status->st_ino;
    file->unsaved = true;
    return (file->path && tsearch(file, &follow->by_inode, compare_inodes)) || fail_memory(err);
}

void files_free_gone(struct follow *follow)
{
    size_t kept = 0;
    for (size_t i = 0; i < follow->count; i++) {
        struct file *file = follow->files[i];
        if (file->gone) {
            free(file->path);
            free(file);
        } else {
            follow->files[kept++] = file;
        }
    }
    follow->count = kept;
}

/* ---- Positions: these numbers, then the path. The order is part of the store's format. ---- */

enum { OFFSET, LINES, EXTENT, FINGERPRINT, SKIPPING, DEVICE, INODE, ROOT, READ_UNTIL, NUMBERS };

static bool save_position(const struct file *file, struct feed *feed)
{
    const struct tail_position *at = &file->tail.position;
    const uint64_t numbers[NUMBERS] = {
        [OFFSET] = at->offset,
        [LINES] = at->lines,
        [EXTENT] = at->extent,
        [FINGERPRINT] = at->fingerprint,
        [SKIPPING] = at->skipping,
        [DEVICE] = file->device,
        [INODE] = file->inode,
        [ROOT] = file->root_id,
        [READ_UNTIL] = (uint64_t)file->root->read_until,
    };
    char text[NUMBERS * 21 + 1], *end = text, *position;
    for (size_t i = 0; i < NUMBERS; i++)
        end += snprintf(end, 22, "%" PRIu64 " ", numbers[i]);
    if (asprintf(&position, "%s%s", text, file->path) < 0)
        return fail_memory(&feed->err);
    bool ok = feed_position(feed, file->input, position);
    free(position);
    return ok;
}

/* Returns the path, or NULL. */
static const char *parse_position(const char *text, uint64_t numbers[NUMBERS])
{
    for (size_t i = 0; i < NUMBERS; i++) {
        char *end;
        numbers[i] = strtoull(text, &end, 10);
        if (end == text || *end != ' ')
            return NULL;
        text = end + 1;
    }
    return *text == '/' ? text : NULL;
}

bool follow_resume(struct input *input, const char *name, const char *position, dw_error *err)
{
    struct follow *follow = (struct follow *)input;
    if (strncmp(name, "file:", 5) != 0)
        return true;
    uint64_t numbers[NUMBERS], serial = strtoull(name + 5, NULL, 10);
    const char *path = parse_position(position, numbers);
    if (!path)
        return fail(err, DW_STORE, "the stored position of %s is damaged", name);
    if (serial > follow->last_serial)
        follow->last_serial = serial;

    /* Device numbers can change when the machine starts. */
    struct stat status;
    if (stat(path, &status) != 0 || status.st_ino != numbers[INODE])
        status = (struct stat){.st_dev = numbers[DEVICE], .st_ino = numbers[INODE]};
    if (file_find(follow, &status))
        return true;
    struct file *file = file_add(follow, path, status.st_dev, status.st_ino);
    if (!file)
        return fail_memory(err);
    file_number(file, serial);
    file->tail.position = (struct tail_position){numbers[OFFSET], numbers[LINES], numbers[EXTENT],
                                                 numbers[FINGERPRINT], numbers[SKIPPING] != 0};
    file->root_id = numbers[ROOT];
    for (struct root *root = follow->roots; root < follow->roots + follow->root_count; root++) {
        if (root->id != file->root_id)
            continue;
        file->root = root;
        if ((int64_t)numbers[READ_UNTIL] > root->read_until)
            root->read_until = (int64_t)numbers[READ_UNTIL];
    }
    return true;
}

bool follow_save(struct input *input, struct feed *feed)
{
    struct follow *follow = (struct follow *)input;
    for (size_t i = 0; i < follow->count; i++) {
        struct file *file = follow->files[i];
        if (file->unsaved && !save_position(file, feed))
            return false;
        file->unsaved = false;
    }
    return true;
}

void follow_rewind(struct input *input)
{
    struct follow *follow = (struct follow *)input;
    for (size_t i = 0; i < follow->count; i++)
        file_drop(follow, follow->files[i]);
    files_free_gone(follow);
    for (size_t i = 0; i < follow->root_count; i++) {
        follow->roots[i].read_until = 0;
        follow->roots[i].check_rotated = true;
    }
    follow->next_scan_ms = 0;
}
