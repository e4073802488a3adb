#include "base/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

void folder_remove(int parent_fd, const char *name)
{
    int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (folder) {
        for (struct dirent *entry; (entry = readdir(folder));)
            unlinkat(fd, entry->d_name, 0);
        closedir(folder);
    } else if (fd >= 0) {
        close(fd);
    }
    unlinkat(parent_fd, name, AT_REMOVEDIR);
}

void draft_keep_access(int draft_fd, int folder_fd, const char *replaced)
{
    struct stat old;
    if (fstatat(folder_fd, replaced, &old, 0) != 0)
        return;
    if (fchown(draft_fd, old.st_uid, old.st_gid) != 0)
        (void)!fchown(draft_fd, (uid_t)-1, old.st_gid);
    fchmod(draft_fd, old.st_mode & ACCESSPERMS);
}

bool folder_sync_parent(int folder_fd)
{
    int fd = openat(folder_fd, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool synced = fd >= 0 && fsync(fd) == 0;
    if (fd >= 0)
        close(fd);
    return synced;
}
