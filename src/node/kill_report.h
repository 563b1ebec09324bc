/* Describes processes that the OOM killer killed, or that SIGKILL did not. Callers free results. */
#pragma once

#include "node/cgroup/cgroup.h"

/* The last that the OOM killer took from it, as in "dd (pid 7)". NULL if the log does not say. */
char *oom_victim_describe(const struct cgroup *cgroup);

/* Its processes, as in "cat (pid 7, state D, in fuse_do_getattr)". NULL if it has none. */
char *unkillable_describe(const struct cgroup *cgroup);

/* UnkillableStepTimeout. An agent may find a dead shepherd before it has any settings. */
static inline uint32_t unkillable_seconds(const NodeSettings *settings)
{
    return (settings ? settings->unkillable_seconds : 0) ?: 60;
}
