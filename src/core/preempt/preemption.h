/*
 * Preemption, in three parts: the rules and what happens to a victim (preemption.c), the choice of
 * victims (victims.c), and its place in a scheduling pass (preemptors.c).
 *
 * A victim is *ending* from when it is chosen until its allocations are released. One that is
 * *preempt-suspended* keeps its claim on its CPUs, so that only preemptors can have them.
 */
#pragma once

#include "core/queue/scheduler.h"
#include "sched/opening.h"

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

/* What the preemption rules compare: a job's partition, QOS and priority. */
struct preempt_class {
    const PartitionInfo *partition; /* These two may be NULL. */
    const Entity *qos;
    uint32_t priority;
};

/* preemption.c */
struct preempt_class preempt_class_of_run(const struct cluster *cluster, const struct job *job);
struct preempt_class preempt_class_of_entry(const struct cluster *cluster,
                                            const struct queue_entry *entry);
uint32_t preempt_class_priority(const struct cluster *cluster, struct preempt_class preempt_class);
/* PREEMPT_CANCEL, _REQUEUE or _SUSPEND, or 0 if the one may not preempt the other. */
uint32_t preempt_class_preempts(const struct cluster *cluster, struct preempt_class one,
                                struct preempt_class other);
bool preempt_class_may_preempt(const struct cluster *cluster,
                               struct preempt_class preempt_class); /* Anything. */
/* From when a job that holds nodes may be preempted, or NEVER. */
int64_t job_preemptible_time(const struct cluster *cluster, const struct job *job);
void job_preempt(struct cluster *cluster, struct job *victim, struct job *preemptor);
/* How a job that was chosen to end does so, whatever its script's own outcome. */
struct job_result preemption_result(const struct job *job);
int64_t preemption_review(struct cluster *cluster, struct job *job); /* When it is next due. */

/* victims.c */
struct preemptee {
    struct job *job;
    enum claim_parts parts; /* What it would give up. */
    /* Preempt-suspended jobs cost least, then ending ones, then by priority. */
    uint64_t cost;
};

/* The jobs on these nodes that the queue entry's first job may displace. Caller frees. */
GArray *preemptees_find(struct cluster *cluster, const struct queue_entry *entry,
                        const struct bitmap *nodes);
bool preemptee_is_new_victim(
    const struct preemptee *preemptee); /* Neither suspended nor ending yet. */
/*
 * Where the entry's first job could run if the jobs in `preemptee` were preempted, or NULL. On
 * success the array is cut down to those that must be, perhaps none.
 */
struct placement *victims_choose(struct cluster *cluster, const struct queue_entry *entry,
                                 const struct bitmap *nodes, GArray *preemptee);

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

/* core/queue/backfill.c: the earliest start of an entry's first job, if the jobs in `preemptee`
 * were gone. */
struct opening backfill_opening_without(struct cluster *cluster, const struct queue_entry *entry,
                                        const GArray *preemptee);
