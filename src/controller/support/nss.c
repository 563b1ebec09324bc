#include "controller/support/nss.h"

#include <glib.h>
#include <grp.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>

enum { USER_BYTES = 64 << 10, GROUP_BYTES = 1 << 20 }; /* A group's entry lists its members. */

char *user_name_find(uid_t uid)
{
    struct passwd entry, *found = NULL;
    g_autofree char *strings = g_malloc(USER_BYTES);
    getpwuid_r(uid, &entry, strings, USER_BYTES, &found);
    return found ? g_strdup(found->pw_name) : NULL;
}

char *group_name_find(gid_t gid)
{
    struct group entry, *found = NULL;
    g_autofree char *strings = g_malloc(GROUP_BYTES);
    getgrgid_r(gid, &entry, strings, GROUP_BYTES, &found);
    return found ? g_strdup(found->gr_name) : NULL;
}

char *user_find(const char *name, uid_t *uid)
{
    struct passwd entry, *found = NULL;
    g_autofree char *strings = g_malloc(USER_BYTES);
    getpwnam_r(name, &entry, strings, USER_BYTES, &found);
    if (!found)
        return NULL;
    *uid = found->pw_uid;
    return g_strdup(found->pw_name);
}

char *group_find(const char *name, gid_t *gid)
{
    struct group entry, *found = NULL;
    g_autofree char *strings = g_malloc(GROUP_BYTES);
    getgrnam_r(name, &entry, strings, GROUP_BYTES, &found);
    if (!found)
        return NULL;
    *gid = found->gr_gid;
    return g_strdup(name);
}

bool name_is_of(const char *name, uid_t uid, bool if_unknown)
{
    uid_t found;
    g_autofree char *spelling = user_find(name, &found);
    return spelling ? found == uid : if_unknown;
}

struct passwd_version passwd_version_read(void)
{
    struct stat file;
    if (stat("/etc/passwd", &file) < 0)
        return (struct passwd_version){ 0 };
    return (struct passwd_version){ (int64_t)file.st_ino, file.st_size, file.st_ctim.tv_sec,
                                    file.st_ctim.tv_nsec };
}

bool passwd_version_is_current(struct passwd_version version)
{
    struct passwd_version current = passwd_version_read();
    return memcmp(&current, &version, sizeof(version)) == 0;
}
