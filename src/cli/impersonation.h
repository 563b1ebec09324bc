/*
 * --uid and --gid. Requests are authenticated by the socket's peer, so the command changes its ids.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Permanent. Call it before the first request. Either may be NULL. Only root can change user. */
bool user_become(const char *user, const char *group, GError **error);

/* The same until user_switch_end(), so that a user's script can open only that user's files. */
bool user_switch_begin(const char *user, const char *group, GError **error);
void user_switch_end(void);
bool user_is_switched(void);
