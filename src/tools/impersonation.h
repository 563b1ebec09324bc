/* --uid and --gid. The kernel vouches for every request, so the command becomes that user. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* For good, and before the first request. Either may be NULL. Only root can become another. */
bool user_become(const char *user, const char *group, GError **error);

/* The same until user_resume(), so that what the user has written opens only the user's files. */
bool user_assume(const char *user, const char *group, GError **error);
void user_resume(void);
bool user_is_assumed(void);
