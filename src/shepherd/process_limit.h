/* Tells the job's timeline, once, that the kernel has refused the job a process. */
#pragma once

#include "shepherd/allocation.h"
#include "shepherd/tether.h"

/* The owner sets the first two fields, and zeroes the rest. */
struct process_limit {
    const struct allocation *allocation;
    struct tether *tether;

    struct watch watch; /* Set until it has told. */
};

void process_limit_watch(struct process_limit *limit);
void process_limit_close(
    struct process_limit *limit); /* Looks once more, so the cgroup must exist. */
