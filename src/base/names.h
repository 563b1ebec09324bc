/* Comma-separated lists of names. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Whether it is 1 to 128 letters, digits or "_-.@$" or `others`, and does not begin with "-". */
bool name_is_plain(const char *name, const char *others);

bool names_contain(const char *list, const char *name); /* In any letter case. */

/* For a filter, which lets every name through if it is NULL. */
static inline bool names_admit(const char *list, const char *name)
{
    return !list || names_contain(list, name);
}

/* For a list of what is allowed. */
static inline bool names_mean_all(const char *list)
{
    return !*list || g_ascii_strcasecmp(list, "ALL") == 0;
}

/* Each changes a string of a heap message, and leaves it sorted and without repeats. */
void names_add(char **list, const char *names);
void names_remove(char **list, const char *names);
