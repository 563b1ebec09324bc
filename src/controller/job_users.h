/*
 * The names, groups, homes and shells that launches carry, for nodes whose own name service is
 * down. A launch waits for this host's name service only briefly, and then has its last answer or
 * none.
 */
#pragma once

#include "controller/workers.h"
#include "proto/host.pb-c.h"

struct job_users;

struct job_users *job_users_new(struct event_base *loop, struct workers *name_finders);

/* Begins a look-up unless the last is recent. Returns whether a launch should wait for it. */
bool job_user_refresh(struct job_users *users, uint32_t uid);
/* After that has returned true. Calls back from the loop, when the wait is over. */
void job_user_await(struct job_users *users, uint32_t uid, void (*ready)(void *context),
                    void *context);
const User *job_user_find(struct job_users *users, uint32_t uid); /* Borrowed, or NULL. */
