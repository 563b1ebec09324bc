/*
 * What each task of a step, or a job's script, has read, written, mapped and held. The figures of
 * one that has ended come with its exit status and cost nothing. Apart from memory_meter.h, /proc
 * is read only for an observer, or at a site that asks for samples.
 */
#pragma once

#include "model/job.h"
#include "node/cgroup/cgroup.h"
#include "process/loop.h"
#include "shepherd/meters/memory_meter.h"

struct readings {
    Meter all[METER_KINDS];
    Meter *listed[METER_KINDS];
};

/* Each starts zeroed. */
struct task_meters {
    const struct cgroup *cgroup;
    uint32_t sample_seconds;
    GQueue running;
    struct resident_set *resident;
    struct readings past; /* Of the tasks that have ended, and the highest sample. */
    struct watch sampling;
    uint64_t traffic_before[METER_KINDS];
    uint32_t first_rank; /* Plus one, once a task has begun. */
};

struct metered_task {
    GList link;
    pid_t session; /* Its processes are those in the session that it leads. */
    uint32_t rank;
};

/* How a step stands now. */
struct observation {
    Usage usage;
    struct readings readings;
    GArray *pids; /* Of uint32_t, or NULL. */
};

void task_meters_open(struct task_meters *meters, const struct cgroup *cgroup, bool is_script,
                      const NodeSettings *settings);
/* Afterwards the usage borrows their figures. */
void task_meters_close(struct task_meters *meters, Usage *usage);

void task_meters_begin(struct task_meters *meters, struct metered_task *task, pid_t pid,
                       uint32_t rank);
/* Accepts a task that never began. */
void task_meters_end(struct task_meters *meters, struct metered_task *task,
                     const struct rusage *usage);

/* Adds to an observation whose usage has been filled in. */
void task_meters_observe(struct task_meters *meters, struct observation *observation);
