/* What drives the scheduler: the review that queues a job, and the pass that starts jobs. */
#pragma once

#include "core/job/job.h"

/* review.c */
void queue_reset(struct cluster *cluster); /* The next reviews build it afresh. */
int64_t job_review(struct cluster *cluster, struct job *job); /* When it is next due, or NEVER. */

/* pass.c */
void schedule_run(struct cluster *cluster);
