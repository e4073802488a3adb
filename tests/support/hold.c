/* A preloaded library that stops the process before its $DW_HOLD_READ-th pread of $DW_HOLD_FILE. */
#define _GNU_SOURCE
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t pread64(int fd, void *bytes, size_t size, off64_t offset)
{
    static int reads;
    struct stat held, status;
    if (stat(getenv("DW_HOLD_FILE"), &held) == 0 && fstat(fd, &status) == 0 &&
        held.st_dev == status.st_dev && held.st_ino == status.st_ino &&
        ++reads == atoi(getenv("DW_HOLD_READ")))
        raise(SIGSTOP);
    return syscall(SYS_pread64, fd, bytes, size, offset);
}
