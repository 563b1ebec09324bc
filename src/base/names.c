#include "base/names.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "proto/message.h"

enum { MAX_NAME_BYTES = 128 };

bool name_is_plain(const char *name, const char *others)
{
    for (const char *next = name; *next; next++)
        if (!g_ascii_isalnum(*next) && !strchr("_-.@$", *next) && !strchr(others, *next))
            return false;
    return *name && *name != '-' && strlen(name) <= MAX_NAME_BYTES;
}

bool names_contain(const char *list, const char *name)
{
    size_t length = strlen(name);
    while (*list) {
        size_t item = strcspn(list, ",");
        if (item == length && g_ascii_strncasecmp(list, name, length) == 0)
            return true;
        list += item + (list[item] == ',');
    }
    return false;
}

static void names_rewrite(char **list, const char *wanted, const char *unwanted)
{
    g_auto(GStrv) names = g_strsplit(wanted, ",", -1);
    qsort(names, g_strv_length(names), sizeof(*names), text_pointer_compare);
    g_autoptr(GString) kept = g_string_new(NULL);
    for (char **name = names; *name; name++)
        if (**name && (name == names || !g_str_equal(*name, name[-1])) &&
            !names_contain(unwanted, *name))
            g_string_append(g_string_append(kept, kept->len ? "," : ""), *name);
    message_text_set(list, kept->str);
}

void names_add(char **list, const char *names)
{
    g_autofree char *both = g_strconcat(*list, ",", names, NULL);
    names_rewrite(list, both, "");
}

void names_remove(char **list, const char *names)
{
    names_rewrite(list, *list, names);
}
