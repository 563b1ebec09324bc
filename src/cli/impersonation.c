#include "cli/impersonation.h"

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include "base/fault.h"
#include "cli/tool.h"

static bool ids_set(const char *user, const char *group, bool permanently, GError **error)
{
    if (!user && !group)
        return true;
    uint32_t uid = getuid(), gid = getgid();
    if ((user && !user_parse(user, &uid, error)) || (group && !group_parse(group, &gid, error)))
        return false;
    if (uid == getuid() && gid == getgid())
        return true;
    if (geteuid() != 0)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "only root may name another user or group");
    const struct passwd *entry = getpwuid(uid);
    if (!entry)
        return fault_set(error, FAULT__CODE__INVALID_USER, "this host has no user with the id %u",
                         uid);
    /* To the kernel, -1 would mean that root's group stays. */
    if (gid == UINT32_MAX)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "no group can have the id %u", gid);
    gid = group ? gid : entry->pw_gid;
    uid_t real_uid = permanently ? uid : getuid();
    gid_t real_gid = permanently ? gid : getgid();
    return (initgroups(entry->pw_name, gid) == 0 && setresgid(real_gid, gid, real_gid) == 0 &&
            setresuid(real_uid, uid, real_uid) == 0) ||
           fault_set_errno(error, "cannot become user %u with group %u", uid, gid);
}

bool user_become(const char *user, const char *group, GError **error)
{
    return ids_set(user, group, true, error);
}

bool user_switch_begin(const char *user, const char *group, GError **error)
{
    return ids_set(user, group, false, error);
}

void user_switch_end(void)
{
    if (user_is_switched() && (seteuid(getuid()) < 0 || setegid(getgid()) < 0))
        g_error("cannot take back the command's own ids: %s", g_strerror(errno));
}

bool user_is_switched(void)
{
    return geteuid() != getuid() || getegid() != getgid();
}
