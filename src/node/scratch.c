#include "node/scratch.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>

#include "model/fault.h"
#include "model/fd.h"

enum { MAX_DEPTH = 32 };

char *scratch_create(uid_t owner, gid_t group, GError **error)
{
    char path[] = SCRATCH_PREFIX "XXXXXX";
    if (!mkdtemp(path)) {
        fault_set_errno(error, "cannot make a folder " SCRATCH_PREFIX "*");
        return NULL;
    }
    if (geteuid() == 0 && lchown(path, owner, group) < 0) {
        fault_set_errno(error, "cannot give %s to uid %u", path, owner);
        rmdir(path);
        return NULL;
    }
    return g_strdup(path);
}

/* Folders that lie too deep to descend into are moved to the top, for another pass. */
struct removal {
    int top;
    unsigned hoisted;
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
        removal->hoisted += renameat(parent, name, removal->top, unique) == 0;
        return false;
    }
    AUTO_FD int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = fd >= 0 ? fdopendir(fd) : NULL;
    if (folder) {
        removal->top = depth == 0 ? fd : removal->top;
        for (const struct dirent *entry; (entry = readdir(folder));)
            if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
                unlinkat(fd, entry->d_name, 0) < 0 && errno == EISDIR)
                tree_remove(removal, fd, entry->d_name, depth + 1);
        fd_take(&fd);
        closedir(folder);
    }
    return unlinkat(parent, name, AT_REMOVEDIR) == 0 || errno == ENOENT;
}

bool scratch_tree_remove(int parent, const char *name)
{
    struct removal removal;
    do {
        removal.hoisted = 0;
        if (tree_remove(&removal, parent, name, 0))
            return true;
    } while (removal.hoisted);
    return false;
}

bool scratch_remove(const char *path, uid_t owner)
{
    uid_t before = (uid_t)setfsuid(owner);
    bool removed = scratch_tree_remove(AT_FDCWD, path);
    setfsuid(before);
    return removed;
}
