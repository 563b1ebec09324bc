/* The base: the cgroups that this process was started in, beneath which the jobs' root is made. */
#pragma once

#include <sys/types.h>

#include "node/cgroup/dir.h"

/*
 * From now on, the base is a cgroup that was delegated to this process, such as
 * "/system.slice/a.service", in each hierarchy that has it.
 */
void cgroup_base_set(const char *cgroup);
/* Moves a child there in each of those hierarchies. Does nothing before cgroup_base_set(). */
bool cgroup_base_attach(pid_t child, GError **error);

/*
 * The directory for a v1 controller, or with NULL for the unified hierarchy. Its fd is -1 if that
 * is not mounted. A process that cgroup_base_delegate() moved counts as where it was before.
 */
struct cgroup_dir cgroup_base_find(const char *controller);

/*
 * Enables the memory, cpuset and pids controllers for the children of a unified base, as far as
 * is allowed. In a container, this first moves the base's processes into a leaf beneath it.
 */
void cgroup_base_delegate(const struct cgroup_dir *base);

/* Moves those processes back, once the leaf is the only child left. */
void cgroup_base_restore(const struct cgroup_dir *base);

/* Whether a file such as cgroup.controllers names this controller. */
bool cgroup_lists_controller(const struct cgroup_dir *dir, const char *file,
                             const char *controller);
