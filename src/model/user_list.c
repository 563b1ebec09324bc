#include "model/user_list.h"

#include <string.h>

#include "base/names.h"
#include "proto/message.h"

bool user_id_equal(struct user_id a, struct user_id b)
{
    if (!a.name || !*a.name || !b.name || !*b.name)
        return a.uid == b.uid;
    /* The registry's names are in lower case, but "Ada" and "ada" may also be two people. */
    return (a.uid == b.uid ? g_ascii_strcasecmp : strcmp)(a.name, b.name) == 0;
}

GArray *user_list_split(char *list)
{
    GArray *users = g_array_new(false, false, sizeof(struct user_id));
    for (char *item; (item = strsep(&list, ",")) && *item;) {
        struct user_id user = { (uint32_t)g_ascii_strtoull(strsep(&item, ":"), NULL, 10) };
        user.name = item;
        g_array_append_val(users, user);
    }
    return users;
}

bool user_list_holds(const char *list, struct user_id user)
{
    g_autofree char *copy = g_strdup(list);
    g_autoptr(GArray) users = user_list_split(copy);
    for (guint i = 0; i < users->len; i++)
        if (user_id_equal(g_array_index(users, struct user_id, i), user))
            return true;
    return false;
}

char *user_list_name(const char *list, uint32_t uid)
{
    g_autofree char *copy = g_strdup(list);
    g_autoptr(GArray) users = user_list_split(copy);
    for (guint i = 0; i < users->len; i++)
        if (g_array_index(users, struct user_id, i).uid == uid)
            return g_strdup(g_array_index(users, struct user_id, i).name);
    return NULL;
}

static void item_add(char **list, struct user_id user)
{
    g_autofree char *item =
        g_strdup_printf("%u%s%s", user.uid, user.name ? ":" : "", user.name ?: "");
    names_add(list, item);
}

char *user_list_uids(const char *list)
{
    g_autofree char *copy = g_strdup(list);
    g_autoptr(GArray) users = user_list_split(copy);
    GString *uids = g_string_new(NULL);
    for (guint i = 0; i < users->len; i++)
        g_string_append_printf(uids, "%s%u", i ? "," : "",
                               g_array_index(users, struct user_id, i).uid);
    return g_string_free(uids, false);
}

void user_list_add(char **list, struct user_id user)
{
    if (user.name) /* It may be there under a former uid, or without its name. */
        user_list_remove(list, user);
    if (!user_list_holds(*list, user))
        item_add(list, user);
}

void user_list_remove(char **list, struct user_id user)
{
    g_autofree char *copy = g_strdup(*list);
    g_autoptr(GArray) users = user_list_split(copy);
    message_text_set(list, NULL);
    for (guint i = 0; i < users->len; i++)
        if (!user_id_equal(g_array_index(users, struct user_id, i), user))
            item_add(list, g_array_index(users, struct user_id, i));
}
