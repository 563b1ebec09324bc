/*
 * The resident memory of each task with the processes that it started, and of the whole job.
 *
 * The kernel's peak for a cgroup includes page cache, so it is not used. The peak of each single
 * process is exact, and costs nothing. What several hold together is sampled twice a second, so a
 * job that is over before the first sample pays for none.
 */
#pragma once

#include "node/cgroup/cgroup.h"

/* The tasks of one step on this node, or the job's script. A shepherd has one job. */
struct resident_set;

struct resident_set *resident_set_new(const struct cgroup *cgroup, bool is_script);
void resident_set_free(struct resident_set *set); /* Accepts NULL. */

void resident_task_begin(struct resident_set *set, pid_t pid, uint32_t rank);
void resident_task_end(struct resident_set *set, pid_t pid, const struct rusage *usage);

void resident_sample(void); /* Of every set, unless one has only just been taken. */
/* Fills in the peaks so far. Accepts a NULL set. */
void resident_set_read(const struct resident_set *set, Usage *usage);
uint64_t resident_job_peak(void); /* The most that all sets have held at once, in bytes. */
