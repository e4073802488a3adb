/* Followed files. scan.c finds them, files.c keeps them and their positions, follow.c reads them.
 */
#ifndef SCHED_FOLLOW_H
#define SCHED_FOLLOW_H

#include "tail.h"

#include <sys/stat.h>

enum { OPEN_FILES_MAX = 128 };

/* One --follow. */
struct root {
    char *path;  /* absolute */
    uint64_t id; /* a hash of the path, by which positions name it */
    bool is_folder;
    bool absent;
    bool troubled; /* the last scan could not see all of it */
    /* Files rotated away from the path that changed after this moment hold something unread.
     * In nanoseconds; 0 until a file has been seen there. */
    int64_t read_until;
    bool check_rotated;
    size_t next; /* none of its files before this index has anything to read */
};

struct file {
    dev_t device; /* with `inode`, the key of `by_inode` */
    ino_t inode;
    uint64_t serial;
    char input[32];
    char *path;
    uint64_t root_id;
    struct root *root; /* NULL if no --follow names it now: its position is only kept */
    struct tail tail;
    bool unsaved;
    bool gone; /* forgotten; freed by the next scan */

    /* As of the last scan. */
    bool seen;
    bool stray;   /* renamed out of its root */
    bool deleted; /* reached only through the open descriptor */
    unsigned misses;
    uint64_t size;
    int64_t modified, changed; /* mtime and ctime, in nanoseconds */
    uint64_t changed_ms;       /* when either was seen to move */

    bool pending; /* may have something to read */
    bool half_line;
    enum last_line tried; /* how the last line was last treated */
    bool troubled;
    uint64_t read_ms;
    bool owed; /* the goal is not reached here */
    uint64_t goal;
};

struct follow {
    struct input input;
    const struct options *options;
    struct monitor *monitor;
    struct root *roots;
    size_t root_count;

    struct file **files; /* in the order of their serials, which is the order of reading */
    size_t count, capacity;
    void *by_inode; /* a tsearch tree of those not gone */
    uint64_t last_serial;
    struct file *open[OPEN_FILES_MAX];

    uint64_t next_scan_ms;
    bool goal_wanted;
    char *buffer;
};

/* scan.c */

/* Brings `files` up to date with the disk. */
bool scan_roots(struct follow *follow, struct feed *feed);

/* For a file that has lost its content: goes on in the copy that rotation has made of it, plain or
 * compressed, or else forgets it. */
bool scan_let_go(struct follow *follow, struct file *file, struct feed *feed);

/* files.c */

struct file *file_find(const struct follow *follow, const struct stat *status);

/* Appends a file that has no serial yet. NULL without memory. */
struct file *file_add(struct follow *follow, const char *path, dev_t device, ino_t inode);
void file_number(struct file *file, uint64_t serial);

/* False with errno set; ESTALE if the path names another file by now. */
bool file_open(struct follow *follow, struct file *file);
void file_close(struct follow *follow, struct file *file);

/* Another file takes over this one's position and its place in the order. */
bool file_move(struct follow *follow, struct file *file, const char *path,
               const struct stat *status, dw_error *err);

/* A forgotten file stays in `files`, as `gone`, until files_free_gone. */
bool file_forget(struct follow *follow, struct file *file, struct feed *feed);
void files_free_gone(struct follow *follow);

/* As in `struct input_calls`. */
void follow_rewind(struct input *input);
bool follow_resume(struct input *input, const char *name, const char *position, dw_error *err);
bool follow_save(struct input *input, struct feed *feed);

#endif
