/* A job's wckey: one of its user's, or else the user's default with a * before it. */
#include "base/names.h"
#include "core/request/private.h"

bool wckey_check(const struct cluster *cluster, uint32_t uid, const char *wckey, GError **error)
{
    if (!*wckey || !(cluster->config->accounting_enforce & ENFORCES_WCKEYS))
        return true;
    const Entity *user = registry_user(cluster->registry, uid);
    if (user && (names_contain(user->wckeys, wckey) || names_contain(user->default_wckey, wckey)))
        return true;
    return fault_set(error, FAULT__CODE__INVALID_WCKEY, "uid %u has no wckey \"%.80s\"%s%s", uid,
                     wckey, user && *user->wckeys ? ", only: " : "", user ? user->wckeys : "");
}

char *wckey_default(const struct cluster *cluster, uint32_t uid)
{
    const Entity *user = registry_user(cluster->registry, uid);
    return user && *user->default_wckey ? g_strconcat("*", user->default_wckey, NULL) : NULL;
}
