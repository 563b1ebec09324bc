#include "node/scratch.h"

#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/fsuid.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/fault.h"
#include "base/fd.h"

/* A directory gets this name once it is locked. Shepherds of 0.1.0 never lock theirs. */
#define LOCKED_PREFIX SCRATCH_PREFIX "locked."

enum { MAX_DEPTH = 32 };

/* Returns a descriptor that holds the lock, or -1. */
static int directory_lock(const char *path, struct stat *status)
{
    AUTO_FD int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0 && fstat(fd, status) == 0 ? fd_take(&fd)
                                                                                  : -1;
}

char *scratch_create(uid_t owner, gid_t group, int *lock, GError **error)
{
    char first_name[] = SCRATCH_PREFIX "XXXXXX";
    if (!mkdtemp(first_name)) {
        fault_set_errno(error, "cannot make a directory " SCRATCH_PREFIX "*");
        return NULL;
    }
    /* Nobody can guess this name, and so take it first. */
    uint64_t unique = 0;
    g_autofree char *path = getrandom(&unique, sizeof(unique), 0) > 0
                                ? g_strdup_printf(LOCKED_PREFIX "%016" PRIx64, unique)
                                : NULL;
    AUTO_FD int fd = directory_lock(first_name, &(struct stat){ 0 });
    if (!path || fd < 0 || rename(first_name, path) < 0) {
        fault_set_errno(error, "cannot lock %s", first_name);
        rmdir(first_name);
        return NULL;
    }
    if (geteuid() == 0 && fchown(fd, owner, group) < 0) {
        fault_set_errno(error, "cannot give %s to uid %u", path, owner);
        rmdir(path);
        return NULL;
    }
    *lock = fd_take(&fd);
    return g_steal_pointer(&path);
}

/* Directories that lie too deep to descend into are moved to the top, for another pass. */
struct removal {
    int top;
    unsigned moved_to_top;
};

static bool tree_remove(struct removal *removal, int parent, const char *name, unsigned depth)
{
    /* A mount point says EBUSY. What is mounted there is not the job's, and may hang. */
    if (unlinkat(parent, name, AT_REMOVEDIR) == 0 || errno == ENOENT)
        return true;
    if (errno == EBUSY)
        return false;
    if (depth == MAX_DEPTH) {
        g_autofree char *unique = g_uuid_string_random();
        removal->moved_to_top += renameat(parent, name, removal->top, unique) == 0;
        return false;
    }
    AUTO_FD int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *dir = fd >= 0 ? fdopendir(fd) : NULL;
    if (dir) {
        removal->top = depth == 0 ? fd : removal->top;
        for (const struct dirent *entry; (entry = readdir(dir));)
            if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
                unlinkat(fd, entry->d_name, 0) < 0 && errno == EISDIR)
                tree_remove(removal, fd, entry->d_name, depth + 1);
        fd_take(&fd);
        closedir(dir);
    }
    return unlinkat(parent, name, AT_REMOVEDIR) == 0 || errno == ENOENT;
}

bool scratch_tree_remove(int parent, const char *name)
{
    struct removal removal;
    do {
        removal.moved_to_top = 0;
        if (tree_remove(&removal, parent, name, 0))
            return true;
    } while (removal.moved_to_top);
    return false;
}

bool scratch_remove(const char *path, uid_t owner)
{
    uid_t before = (uid_t)setfsuid(owner);
    bool removed = scratch_tree_remove(AT_FDCWD, path);
    setfsuid(before);
    return removed;
}

void scratch_sweep(void)
{
    glob_t paths;
    if (glob(LOCKED_PREFIX "*", GLOB_NOSORT, NULL, &paths) != 0)
        return;
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        struct stat status;
        AUTO_FD int lock = directory_lock(paths.gl_pathv[i], &status);
        if (lock >= 0)
            scratch_remove(paths.gl_pathv[i], status.st_uid);
    }
    globfree(&paths);
}
