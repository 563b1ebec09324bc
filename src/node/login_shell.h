/* The user's login shell, run inside the job's cgroup to see what environment it sets up. */
#pragma once

#include <sys/types.h>

#include "node/cgroup/cgroup.h"
#include "proto/host.pb-c.h"

struct login;
typedef struct login Login;

/* A failure here is the node's fault. The user must outlive the result. */
struct login *login_start(struct cgroup *cgroup, const User *user, uint32_t seconds,
                          GError **error);
pid_t login_pid(const struct login *login);        /* The caller reaps it. */
int64_t login_deadline(const struct login *login); /* As from g_get_monotonic_time(). */

/*
 * Call once the process has been reaped or the deadline has passed. Returns NAME=value strings,
 * each ending in NUL, or NULL with the cause. A shell that is still running is killed.
 */
GBytes *login_finish(struct login *login, GError **error);
void login_free(struct login *login); /* Accepts NULL. */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Login, login_free)
