/* Waiting in the loop for a cgroup to change. */
#pragma once

#include "node/cgroup/cgroup.h"
#include "process/loop.h"

#define CGROUP_WATCH_DELAY_US 100000 /* Shorter jobs skip the cost of a watch. */

/* Sets the watch, and returns whether it is empty. Each look also samples memory if need be. */
bool watch_cgroup(struct watch *watch, struct cgroup *cgroup);
