/*
 * What the job's processes use of its NVIDIA GPUs. Each sample is one run of drover-gpu, which
 * nothing waits for. For a job without such GPUs, none of these does anything.
 */
#pragma once

#include "shepherd/plan/allocation.h"

void gpu_meter_start(const struct allocation *allocation); /* Meters the job's cgroup. */
void gpu_meter_stop(void);

/* A step's processes count for its cgroup, and no longer for the job's, between these two. */
void gpu_meter_step_add(const struct cgroup *cgroup);
void gpu_meter_step_remove(const struct cgroup *cgroup);

/* Sets the GPU figures of `usage`, if the cgroup is metered. */
void gpu_meter_read(const struct cgroup *cgroup, Usage *usage);
