/* Users, their groups and their limits, looked up off the loop and kept for a few seconds. */
#pragma once

#include <event2/event.h>
#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

#include "proto/host.pb-c.h"

struct user_cache;
struct user_wait;

/* Has either a user or an error, borrowed for the call. PAM's refusal is ACCESS_DENIED. */
typedef void user_found(void *context, const User *user, const GError *error);

struct user_cache *user_cache_new(struct event_base *loop);

/* Borrowed until the loop next turns. NULL if there is no recent answer. */
const User *user_cache_find(struct user_cache *cache, uid_t uid, gid_t gid, bool uses_pam);

/* Calls `found` later, in order of asking, and that ends the wait. It has no deadline. */
struct user_wait *user_cache_await(struct user_cache *cache, uid_t uid, gid_t gid, bool uses_pam,
                                   user_found *found, void *context, GError **error);
int64_t user_wait_lookup_us(const struct user_wait *wait); /* How long its look-up has taken. */
void user_wait_cancel(struct user_wait *wait);
