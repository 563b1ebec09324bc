/* The jobs that wait for nothing but their turn, in the order in which they are tried. */
#pragma once

#include "core/job/job.h"

/* What a limit was last found to block a queue entry by. See queue_entry_is_blocked(). */
struct blockage {
    uint64_t renewal; /* These two are the policy's and the tally's counts then. */
    uint64_t releases;
    const struct tally *tally;
};

/* A group's place in the queue for one partition. */
struct queue_entry {
    struct rank rank; /* That of the group's first job. */
    struct group *group;
    struct shape_part *shape_part;
    GSequenceIter *place;
    uint32_t shortfall;          /* Of its jobs' priorities here, from their best partition's. */
    const struct quota *refusal; /* What its last placement broke, until limits next ease. */
    uint64_t refused_at;
    struct blockage blockage;
    /* Equals cluster->reasons_walk if no queue entry is ahead on its nodes. */
    uint64_t leads_in_walk;
};

/* Jobs that can start in just the same places, so that only the first need be tried. */
struct group {
    struct shape *shape;
    struct assoc_qos *assoc_qos;
    uint32_t uid;
    uint32_t time_class; /* The least MaxTime among its partitions that is enough for its jobs. */
    uint32_t minutes;    /* The least that its jobs accept, or 0 for the partition's default. */
    uint64_t waiting_preemptor; /* The id of its one job, if that awaits its victims. */
    struct heap jobs;
    size_t entry_count;
    struct queue_entry entries[];
};

/* How much lower the job's priority is in this partition than in its best. */
typedef uint32_t shortfall_fn(struct cluster *cluster, const struct job *job,
                              struct shape_part *shape_part);

/* queue.c */
struct queue *queue_new(void);
void queue_free(struct queue *queue);
/* Whether any of the job's partitions allows its time. */
bool job_time_class(struct cluster *cluster, const struct job *job, uint32_t *time_class);
void queue_enter(struct cluster *cluster, struct job *job, uint32_t time_class,
                 shortfall_fn *shortfall);
void queue_leave(struct cluster *cluster, struct job *job); /* Also from among the throttled. */
void queue_priority_set(struct cluster *cluster, struct job *job, uint32_t priority);
struct queue_entry *queue_entry_from(const struct queue *queue,
                                     const struct rank *rank); /* NULL: the first. */
struct queue_entry *queue_entry_next(const struct queue_entry *entry);
struct queue_entry *group_entry(struct group *group, int partition); /* Or NULL. */
size_t queue_entry_count(const struct queue *queue);
void queue_nodes_keep(const struct cluster *cluster, struct bitmap *nodes); /* Those in demand. */
const struct demand *queue_entry_demand(const struct queue_entry *entry);
struct tenant queue_entry_tenant(const struct queue_entry *entry);
struct rank queue_entry_rank(const struct queue_entry *entry, const struct job *job);
/* No job of the users in that set starts until it is removed. It is borrowed, and may grow. */
void queue_pause_add(struct queue *queue, GHashTable *uids);
void queue_pause_remove(struct queue *queue, GHashTable *uids);
bool queue_user_is_paused(const struct queue *queue, uint32_t uid);

/* adaptive.c */
void run_history_add(struct cluster *cluster, const struct job *job,
                     uint64_t seconds); /* As it ends. */

static inline struct job *queue_entry_job(const struct queue_entry *entry)
{
    return heap_first(&entry->group->jobs);
}
