/*
 * The cgroup that holds all of one agent's jobs. It lies beneath the cgroup that the agent was
 * started in, in each hierarchy that Drover needs, and its path is recorded in the spool.
 */
#pragma once

#include "node/cgroup/cgroup.h"

/*
 * For the agent, before it starts any process. A recorded root that still has jobs is kept,
 * wherever the agent has been started this time. Having no writable cgroup is not a failure.
 */
struct cgroup *cgroup_root_prepare(const char *spool_dir, GError **error);

/* Opens what cgroup_root_prepare() recorded, and changes nothing. The result survives fork(). */
struct cgroup *cgroup_root_open(const char *spool_dir, GError **error);

/* Caps the processes of all jobs together, and their memory where that is not scheduled. */
bool cgroup_root_configure(struct cgroup *root, const NodeSettings *settings, GError **error);

/* In plain words, what this node cannot confine. An array that owns its strings. */
GPtrArray *cgroup_root_unenforced(const struct cgroup *root);

/* Undoes cgroup_root_prepare() once no job has a process. The caller still frees the root. */
bool cgroup_root_remove(struct cgroup *root, GError **error);
