/*
 * The names, groups, homes and shells that launches carry, for nodes whose own name service is
 * down. A launch waits for this host's name service only briefly, and then has its last answer or
 * none. The same look-up finds out if a job's name and uid have parted, and then holds the pending
 * jobs that have both.
 */
#pragma once

#include "controller/controller.h"
#include "proto/host.pb-c.h"

struct job_users;

struct job_users *job_users_new(struct controller *controller);

/* Each `id` is the uid and the name that a job was submitted with. */

/* Begins a look-up unless the last is recent. Returns whether a launch should wait for it. */
bool job_user_refresh(struct job_users *users, const User *id);
/* After that has returned true. Calls back from the loop, when the wait is over. */
void job_user_await(struct job_users *users, const User *id, void (*ready)(void *context),
                    void *context);
const User *job_user_find(struct job_users *users, const User *id); /* Borrowed, or NULL. */
bool job_user_has_changed(struct job_users *users, const User *id);
