/* The cgroups that this process was started in, and how one of them comes to have children. */
#pragma once

#include <sys/types.h>

#include "node/cgroup_dir.h"

/*
 * From now on, the place is a cgroup that was delegated to this process, such as
 * "/system.slice/a.service", in each hierarchy that has it.
 */
void cgroup_place_borrow(const char *cgroup);
/* Moves a child there in each of those hierarchies. Does nothing unless the place is borrowed. */
bool cgroup_place_admit(pid_t child, GError **error);

/*
 * The folder for a v1 controller, or with NULL for the unified hierarchy. Its fd is -1 if that is
 * not mounted. A process that cgroup_place_delegate() moved counts as where it was before.
 */
struct cgroup_dir cgroup_place_find(const char *controller);

/*
 * Enables the memory, cpuset and pids controllers for the children of a unified place, as far as
 * is allowed. In a container, this first moves the place's processes into a leaf beneath it.
 */
void cgroup_place_delegate(const struct cgroup_dir *place);

/* Moves those processes back, once the leaf is the only child left. */
void cgroup_place_restore(const struct cgroup_dir *place);

/* Whether a file such as cgroup.controllers names this controller. */
bool cgroup_lists_controller(const struct cgroup_dir *dir, const char *file,
                             const char *controller);
