/* Finds the files of a table in Hive's layout. Nothing that may hold rows is passed over. */
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/day.h"
#include "transfer/export.h"
#include "transfer/import.h"

/* Below a partition's folder. Hive writes the parts of a UNION one level down. */
enum { DEPTH_MAX = 4 };

struct found {
    const char *path;
    int depth; /* 0 for the table's folder */
    struct import_file partition;
};

dw_day import_end_day(struct bytes text)
{
    dw_day day = day_of_text(text);
    return day == DAY_LAST ? DW_DAY_OPEN : day;
}

/* As for Hadoop: _SUCCESS, .part-00000.crc, and the markers of folders on S3. */
static bool is_hidden(const char *name)
{
    return *name == '.' || *name == '_' || strstr(name, "_$folder$");
}

static struct import_file partition_of(struct import *import, const char *path, const char *name)
{
    struct import_file partition = {0};
    if (strcmp(name, "dt=__HIVE_DEFAULT_PARTITION__") == 0)
        partition = (struct import_file){.dt = DW_DAY_OPEN, .null_dt = true};
    else if (strncmp(name, "dt=", 3) == 0)
        partition.dt = import_end_day(bytes_text(name + 3));
    if (!partition.dt)
        err_set(import->err, DW_DATA,
                "%s is no partition: a table's folder holds only folders such as dt=2020-06-14",
                path);
    return partition;
}

static void add_entry(struct import *import, const struct found *parent, const char *name,
                      struct buf *folders)
{
    if (strcmp(name, HIVE_UNFINISHED) == 0)
        err_set(import->err, DW_DATA, "%s holds %s: whatever wrote it has not finished",
                parent->path, name);
    if (is_hidden(name))
        return;
    struct buf text = {.err = import->err};
    buf_printf(&text, "%s/%s", parent->path, name);
    struct found found = {arena_string(&import->arena, buf_view(&text)), parent->depth + 1,
                          parent->partition};
    buf_free(&text);
    if (failed(import->err))
        return;
    if (parent->depth == 0)
        found.partition = partition_of(import, found.path, name);
    found.partition.path = found.path;

    struct stat status;
    if (stat(found.path, &status) != 0) {
        err_system(import->err, errno, "cannot read %s", found.path);
    } else if (S_ISDIR(status.st_mode) && found.depth <= DEPTH_MAX) {
        buf_add(folders, &found, sizeof found);
    } else if (S_ISREG(status.st_mode) && parent->depth > 0) {
        if (status.st_size)
            buf_add(&import->files, &found.partition, sizeof found.partition);
        import->bytes += (uint64_t)status.st_size;
    } else {
        err_set(import->err, DW_DATA, "%s is neither a folder of dt nor a file in one", found.path);
    }
}

/* A transactional table keeps the folders that `base_N` has superseded until Hive's cleaner has
 * run: older bases, deltas up to write N, and the files from before it was transactional. Names
 * come in order: those files, which start with a digit, then bases, then deltas. */
static void check_not_superseded(struct import *import, const char *folder, const char *name,
                                 long long *base)
{
    bool is_base = strncmp(name, "base_", 5) == 0;
    bool is_delta = strncmp(name, "delta_", 6) == 0;
    const char *digits = name + (is_base ? 5 : is_delta ? 6 : 0);
    if (*digits < '0' || *digits > '9')
        return;
    long long write = is_base || is_delta ? strtoll(digits, NULL, 10) : 0;
    if (*base >= 0 && (is_base || (is_delta && write <= *base)))
        err_set(import->err, DW_DATA,
                "%s has files of a transactional table that its newest base_N has superseded: "
                "copy the table to one that is not transactional, and import that",
                folder);
    if (!is_delta) /* a plain file counts as base 0 */
        *base = write;
}

static void add_folder(struct import *import, struct found folder, struct buf *folders)
{
    struct dirent **entries;
    int count = scandir(folder.path, &entries, NULL, alphasort);
    if (count < 0 && folder.depth == 0 && (errno == ENOENT || errno == ENOTDIR))
        err_set(import->err, DW_USAGE, "there is no folder %s", folder.path);
    if (count < 0) {
        err_system(import->err, errno, "cannot read %s", folder.path);
        return;
    }
    long long base = -1;
    for (int i = 0; i < count; i++) {
        check_not_superseded(import, folder.path, entries[i]->d_name, &base);
        if (!failed(import->err))
            add_entry(import, &folder, entries[i]->d_name, folders);
        free(entries[i]);
    }
    free((void *)entries);
}

void import_list(struct import *import, const char *folder)
{
    struct buf folders = {.err = import->err};
    add_folder(import, (struct found){.path = folder}, &folders);
    for (size_t i = 0; i < BUF_COUNT(&folders, struct found) && !failed(import->err); i++)
        add_folder(import, BUF_ITEMS(&folders, struct found)[i], &folders);
    buf_free(&folders);
}
