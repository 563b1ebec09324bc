/* Lines from Drover in a job's error file, or for a step's srun. */
#pragma once

#include "shepherd/plan/allocation.h"

/* The line that tools match, or NULL for a reason that has none. Caller frees. */
char *notice_of_stop(const struct allocation *allocation, uint32_t step, Terminate__Why why);
/* The subject is as in "job 7". NULL if the kernel has killed no process of it. Caller frees. */
char *notice_of_oom(const char *subject, uint64_t limit_mib, struct cgroup *cgroup);

/*
 * Starts a process that appends the text as the job's user, since the file may hang or be a link to
 * anything. Returns its id, for the caller to reap, or -1.
 */
pid_t notice_write(const struct allocation *allocation, const char *text, bool create);
