#include "node/user.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>

#include "base/fault.h"
#include "proto/message.h"

static void groups_find(User *user, gid_t primary)
{
    int count = 32;
    do /* A list that does not fit raises the count. */
        user->groups = g_renew(uint32_t, user->groups, count);
    while (getgrouplist(user->name, primary, user->groups, &count) < 0);
    user->n_groups = MIN((size_t)count, NGROUPS_MAX);
}

User *user_lookup(uid_t uid, gid_t gid, GError **error)
{
    struct passwd entry;
    struct passwd *found = NULL;
    g_autofree char *strings = NULL;
    int number = ERANGE;
    for (size_t size = 1024; number == ERANGE; size *= 2) {
        strings = g_realloc(strings, size);
        number = getpwuid_r(uid, &entry, strings, size, &found);
    }
    if (!found) {
        errno = number;
        if (number == 0 || number == ENOENT || number == ESRCH)
            fault_set(error, FAULT__CODE__INVALID_USER, "this node has no user with uid %u", uid);
        else
            fault_set_errno(error, "cannot look up the user with uid %u", uid);
        return NULL;
    }
    User *user = message_new(&user__descriptor);
    user->uid = uid;
    user->gid = gid;
    message_text_set(&user->name, entry.pw_name);
    message_text_set(&user->home, entry.pw_dir);
    message_text_set(&user->shell, *entry.pw_shell ? entry.pw_shell : "/bin/sh");
    groups_find(user, entry.pw_gid);
    return user;
}

User *user_merge(const User *own, const User *sent, gid_t gid)
{
    User *user = message_copy(own ?: sent);
    user->gid = gid;
    if (!own || !sent || strcmp(own->name, sent->name) != 0)
        return user;
    g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < own->n_groups; i++)
        g_hash_table_add(known, GUINT_TO_POINTER(own->groups[i]));
    user->groups = g_renew(uint32_t, user->groups, own->n_groups + sent->n_groups);
    for (size_t i = 0; i < sent->n_groups && user->n_groups < NGROUPS_MAX; i++)
        if (g_hash_table_add(known, GUINT_TO_POINTER(sent->groups[i])))
            user->groups[user->n_groups++] = sent->groups[i];
    return user;
}
