/*
 * Preloaded, it stands in for disks that a test cannot have. Syncing waits for as long as the file
 * FROZEN_WHILE exists, and gives it a byte to say so. UNREADABLE_WHILE does the same for
 * reading. Paths that begin with NFS_PATH are said to be on NFS, and the file MOUNT_TABLE replaces
 * the kernel's list of mounts.
 */
#include <linux/magic.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

static void thaw_await(const char *variable)
{
    const char *path = getenv(variable);
    if (!path || truncate(path, 1) < 0)
        return;
    while (access(path, F_OK) == 0)
        usleep(10000);
}

int fsync(int fd)
{
    thaw_await("FROZEN_WHILE");
    return (int)syscall(SYS_fsync, fd);
}

int fdatasync(int fildes)
{
    return fsync(fildes);
}

ssize_t pread64(int fd, void *buf, size_t nbytes, off64_t offset)
{
    thaw_await("UNREADABLE_WHILE");
    return syscall(SYS_pread64, fd, buf, nbytes, offset);
}

int statfs(const char *file, struct statfs *buf)
{
    int result = (int)syscall(SYS_statfs, file, buf);
    const char *nfs = getenv("NFS_PATH");
    if (result == 0 && nfs && strncmp(file, nfs, strlen(nfs)) == 0)
        buf->f_type = NFS_SUPER_MAGIC;
    return result;
}

FILE *setmntent(const char *file, const char *mode)
{
    return fopen(getenv("MOUNT_TABLE") ?: file, mode);
}
