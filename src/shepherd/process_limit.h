/* Reports to the job's timeline, once, that a fork failed at the job's pids limit. */
#pragma once

#include "shepherd/agent_link.h"
#include "shepherd/plan/allocation.h"

/* The owner sets the first two fields, and zeroes the rest. */
struct process_limit {
    const struct allocation *allocation;
    struct agent_link *agent_link;

    struct watch watch; /* Set until that has been reported. */
};

void process_limit_watch(struct process_limit *limit);
void process_limit_close(
    struct process_limit *limit); /* Looks once more, so the cgroup must exist. */
