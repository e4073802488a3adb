/* From the paths that a user names to the files that are read. */
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "read/input.h"

static int is_shown(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && entry->d_name[0] != '_';
}

static int by_name(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

static bool is_folder(const char *path, dw_error *err)
{
    struct stat status;
    if (stat(path, &status) == 0)
        return S_ISDIR(status.st_mode);
    return errno == ENOENT || errno == ENOTDIR
               ? err_set(err, DW_USAGE, "%s: no such file or folder", path)
               : err_system(err, errno, "%s", path);
}

static void add_file(const char *path, struct arena *arena, struct buf *files)
{
    const char *kept = arena_string(arena, bytes_text(path));
    if (kept)
        buf_add(files, &kept, sizeof kept);
}

static void add_folder(const char *folder, struct arena *arena, struct buf *files, dw_error *err)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_shown, by_name);
    if (count < 0) {
        err_system(err, errno, "%s", folder);
        return;
    }
    struct buf path = {.err = err};
    size_t before = files->size;
    for (int i = 0; i < count; i++) {
        path.size = 0;
        buf_printf(&path, "%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/",
                   entries[i]->d_name);
        if (!is_folder(buf_string(&path), err) && !failed(err))
            add_file(buf_string(&path), arena, files);
        free(entries[i]);
    }
    free(entries);
    if (count && files->size == before)
        err_set(err, DW_USAGE, "%s holds only folders, such as %s: name those to be read", folder,
                buf_string(&path));
    buf_free(&path);
}

bool input_list(const char *const *paths, size_t count, struct arena *arena, struct buf *files,
                dw_error *err)
{
    for (size_t i = 0; i < count && !failed(err); i++) {
        if (strcmp(paths[i], "-") != 0 && is_folder(paths[i], err))
            add_folder(paths[i], arena, files, err);
        else if (!failed(err))
            add_file(paths[i], arena, files);
    }
    return !failed(err);
}
