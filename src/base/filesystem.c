#include "base/filesystem.h"

#include <glib.h>
#include <mntent.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statfs.h>

const char *filesystem_network_name(const char *path)
{
    /* GlusterFS, sshfs and many more are FUSE, and the kernel does not say which are local. */
    static const struct {
        uint32_t magic;
        const char *name;
    } kinds[] = {
        { 0x00006969, "NFS" },    { 0x0BD00BD0, "Lustre" }, { 0x47504653, "GPFS" },
        { 0x00C36400, "CephFS" }, { 0x19830326, "BeeGFS" }, { 0xFF534D42, "SMB" },
        { 0xFE534D42, "SMB" },    { 0x5346414F, "AFS" },    { 0x6B414653, "AFS" },
        { 0x01021997, "9P" },     { 0x01161970, "GFS2" },   { 0x7461636F, "OCFS2" },
        { 0xAAD7AAEA, "PanFS" },  { 0x18031977, "WekaFS" }, { 0x65735546, "FUSE" },
    };
    struct statfs disk;
    if (statfs(path, &disk) < 0)
        return NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if ((uint32_t)disk.f_type == kinds[i].magic)
            return kinds[i].name;
    return NULL;
}

static const char *mount_lock_problem(const struct mntent *mount)
{
    static const char *const problems[] = {
        "nolock", "local_lock=all", "local_lock=posix", "localflock",  "localflocks",
        "nobrl",  "fuse.sshfs",     "fuse.s3fs",        "fuse.rclone",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(problems); i++)
        if (hasmntopt(mount, problems[i]) || g_str_equal(mount->mnt_type, problems[i]))
            return problems[i];
    return NULL;
}

static bool path_is_within(const char *path, const char *directory)
{
    size_t length = g_str_equal(directory, "/") ? 0 : strlen(directory);
    return strncmp(path, directory, length) == 0 && (!path[length] || path[length] == '/');
}

const char *filesystem_lock_problem(const char *path)
{
    g_autofree char *real = realpath(path, NULL);
    FILE *mounts = real ? setmntent("/proc/self/mounts", "re") : NULL;
    if (!mounts)
        return NULL;
    const char *problem = NULL;
    size_t longest = 0;
    struct mntent mount;
    char line[4096];
    /* Of two mounts at one place, the later hides the earlier. */
    while (getmntent_r(mounts, &mount, line, sizeof(line))) {
        if (strlen(mount.mnt_dir) < longest || !path_is_within(real, mount.mnt_dir))
            continue;
        longest = strlen(mount.mnt_dir);
        problem = mount_lock_problem(&mount);
    }
    endmntent(mounts);
    return problem;
}
