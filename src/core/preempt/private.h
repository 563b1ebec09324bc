/* What the files of this directory share. */
#pragma once

#include "core/placement/placement.h"
#include "core/preempt/preempt.h"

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
void job_preempt(struct cluster *cluster, struct job *victim, struct job *preemptor);

/* victims.c */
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
