/* Followed files. discover.c finds them, file_set.c keeps them and their positions, follow.c
 * chooses which to read, and tail.c reads one.
 *
 * A root is the path of one --follow: a file or a folder. A scan compares the known files with what
 * is on disk. A file's serial is the number that it gets when it is found; its position is stored
 * under the name file:SERIAL. A file has moved out if it was renamed to outside its root, as
 * rotation does; it is still read.
 *
 * 1. A file is known by its inode and the fingerprint of what was read, never by its name.
 * 2. A root's files are read in the order of their serials, each to its end before the next, so a
 *    rotated file comes before its successor. Roots take turns.
 * 3. A file has a stored position from the commit after it was found until it is gone.
 * 4. A file has a descriptor if and only if it is in `open`.
 * 5. Until a line of a file is fed, no fingerprint shows that it was filled, copied and emptied. So
 *    its first line is fed only if, after that was read, no copy of it is found.
 */
#ifndef SCHED_INPUT_FILES_FOLLOW_H
#define SCHED_INPUT_FILES_FOLLOW_H

#include "tail.h"

#include <sys/stat.h>

enum { OPEN_FILES_MAX = 128 };

/* One --follow. */
struct root {
    char *path;  /* absolute */
    uint64_t id; /* a hash of the path, by which positions name it */
    bool is_folder;
    bool absent;
    uint64_t absent_ms; /* since when */
    bool troubled;      /* the last scan could not see all of it */
    /* Files rotated away from the path that changed after this moment hold something unread.
     * In nanoseconds; 0 until the path's folder has been seen, and 1 if that had no such file. */
    int64_t read_until;
    bool check_rotated; /* the next scan looks for such files */
    size_t next;        /* none of its files before this index has anything to read */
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
    bool moved_out;  /* renamed out of its root */
    bool deleted;    /* reached only through the open descriptor */
    unsigned misses; /* scans in a row that did not find it */
    uint64_t size;
    int64_t modified, changed; /* mtime and ctime, in nanoseconds */
    uint64_t changed_ms;       /* when either was seen to move */

    bool pending;         /* may have something to read */
    bool half_line;       /* it ends in a line with no line end, which was not fed */
    enum last_line tried; /* how the last line was last treated */
    bool troubled;
    uint64_t read_ms;
    bool before_goal; /* it has not been read up to `goal` */
    uint64_t goal;    /* its size when the goal was set */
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
    bool goal_wanted; /* the next scan sets the goal */
    char *buffer;
};

/* discover.c */

/* Raises `read_until` to a file's mtime, unless that lies in the future: it would then hide every
 * file that is rotated meanwhile. */
void root_note_read(struct root *root, int64_t modified);

/* One scan: brings `files` up to date with the disk. */
bool discover_files(struct follow *follow, struct feed *feed);

/* Whether the file is at its root's path, and has a rotated file beside it that is still unknown or
 * has a later serial. Reading on would then skip that file's lines, or take them out of order. */
bool discover_is_overtaken(struct follow *follow, const struct file *file);

/* For a file that has lost its content: goes on in the copy that rotation has made of it, plain or
 * compressed, or else forgets it. */
bool discover_copy_or_forget(struct follow *follow, struct file *file, struct feed *feed);

/* file_set.c */

struct file *file_find(const struct follow *follow, const struct stat *status);

/* Appends a file that has no serial yet. NULL without memory. */
struct file *file_add(struct follow *follow, const char *path, dev_t device, ino_t inode);
void file_number(struct file *file, uint64_t serial);

/* False with errno set; ESTALE if the path names another file by now. */
bool file_open(struct follow *follow, struct file *file);
void file_close(struct follow *follow, struct file *file);

/* Another file takes over this one's position and its serial. */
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
