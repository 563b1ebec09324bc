/*
 * Preemption has rules (preemption.c), a choice of victims (victims.c) and a place in each
 * scheduling pass (preemptors.c). Jobs that share CPUs take turns on them (gang.c).
 *
 * A victim is *ending* from when it is chosen until its allocations are released. One that is
 * *preempt-suspended* keeps its claim on its CPUs, so that only preemptors can have them.
 */
#pragma once

#include "core/queue/queue.h"

/* preemption.c */
bool allocs_cpus_are_free(const struct cluster *cluster, const struct job *job);
/* From when a job that holds nodes may be preempted, or NEVER. */
int64_t job_preemptible_time(const struct cluster *cluster, const struct job *job);
int64_t preemption_review(struct cluster *cluster, struct job *job); /* When it is next due. */

/* preemptors.c */
struct preemptors *preemptors_new(void);
void preemptors_free(struct preemptors *preemptors);
void preemptors_note(struct cluster *cluster, const struct job *job); /* At each review. */
void preemptors_invalidate(struct cluster *cluster);  /* When nodes or partitions change. */
void waiting_preemptors_run(struct cluster *cluster); /* Starts the jobs whose victims have gone. */
void waiting_preemptors_nodes_remove(const struct cluster *cluster, struct bitmap *nodes);
/*
 * Lets one waiting job preempt on the allowed nodes, or else resumes the preempt-suspended jobs
 * that can.
 */
void preemptors_run(struct cluster *cluster, const struct bitmap *allowed);

/* gang.c */
struct gang *gang_new(void);
void gang_free(struct gang *gang);
void gang_note(struct cluster *cluster, const struct job *job); /* At each review. */
int64_t gang_advance(struct cluster *cluster);                  /* When it is next due. */

static inline bool job_is_ending(const struct job *job)
{
    return job->allocs_held && (job->record.completing || job->record.run->preempt_time);
}

static inline bool job_awaits_turn(const struct job *job)
{
    return job->record.state == JOB__STATE__SUSPENDED && job->record.run->awaits_turn;
}

static inline bool job_is_preempt_suspended(const struct job *job)
{
    return job->record.state == JOB__STATE__SUSPENDED && job->holds_cpus && !job_awaits_turn(job);
}
