/* The queue, the pass that starts its jobs in order, and backfill. */
#pragma once

#include "core/private.h"

/* Long work stops after a millisecond or two, so that commands are answered meanwhile. */
static inline bool slice_is_spent(const struct cluster *cluster)
{
    return cluster->effort >= 10000;
}

/* queue.c: the jobs that wait for nothing but their turn. */
struct rank {
    uint32_t tier;
    uint32_t priority;
    int32_t nice;
    uint32_t task;
    int64_t arrival; /* With its queue delay. 0 unless the order is adaptive. */
    uint64_t submission;
};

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

static inline struct job *queue_entry_job(const struct queue_entry *entry)
{
    return heap_first(&entry->group->jobs);
}

struct queue *queue_new(void);
void queue_free(struct queue *queue);
struct heap ranked_jobs_new(void);
/* Whether any of the job's partitions allows its time. */
bool job_time_class(struct cluster *cluster, const struct job *job, uint32_t *time_class);
void queue_enter(struct cluster *cluster, struct job *job, uint32_t time_class);
void queue_leave(struct cluster *cluster, struct job *job); /* Also from among the throttled. */
void queue_priority_set(struct cluster *cluster, struct job *job, uint32_t priority);
struct queue_entry *queue_entry_from(const struct queue *queue,
                                     const struct rank *rank); /* NULL: the first. */
struct queue_entry *queue_entry_next(const struct queue_entry *entry);
struct queue_entry *group_entry(struct group *group, int partition); /* Or NULL. */
struct rank rank_of(const struct job *job, uint32_t tier);
int ranks_compare(const struct rank *a, const struct rank *b); /* The better comes first. */
size_t queue_entry_count(const struct queue *queue);
void queue_nodes_keep(const struct cluster *cluster, struct bitmap *nodes); /* Those in demand. */

/* A job's turn in one partition. It holds no pointer, so the job may go meanwhile. */
struct turn {
    struct rank rank;
    uint64_t job_id;
    int partition;
};

/*
 * The first turns in runnable entries, best first. NULL if the slice ran out: ask again. Caller
 * frees.
 */
GArray *queue_turns(struct cluster *cluster, uint32_t count, uint32_t most_per_array);

/* adaptive.c */
GHashTable *run_histories_new(void);
void run_history_add(struct cluster *cluster, const struct job *job); /* As its run ends. */
uint32_t job_queue_delay(const struct cluster *cluster, const struct job *job); /* In seconds. */

/* backfill.c */
void backfill_reset(struct cluster *cluster); /* For new nodes. Every job must then be reviewed. */
void backfill_free(struct backfill *backfill);
/* These keep the plan in step with what runs and what waits. */
void backfill_run_note(struct cluster *cluster, struct job *job);
void backfill_alloc_count(struct cluster *cluster, const struct job *job, size_t alloc, int sign);
void backfill_unkillable_count(struct cluster *cluster, size_t node, const NodeAlloc *alloc,
                               int sign);
void backfill_arrival_note(struct cluster *cluster, const struct job *job, uint32_t tier);
void backfill_want(struct cluster *cluster);
bool backfill_is_busy(const struct cluster *cluster);
void backfill_run(struct cluster *cluster, const struct bitmap *allowed); /* One slice. */
/* Before backfill_explain(). Starts no job. */
void backfill_forecast_want(struct cluster *cluster);
void backfill_explain(const struct cluster *cluster, const struct job *job,
                      struct job_copy *listed);
/* Where and when a job would start if it joined the end of the queue. NULL for never. */
struct placement *backfill_forecast(struct cluster *cluster, const Job *job,
                                    const struct shape_part *shape_part, int64_t *start);

/* schedule.c */
enum { MAX_WAITING_ENTRIES = 1000 }; /* A pass leaves those behind to backfill, which has slices. */

struct obstacle {
    Job__Reason reason;
    const char *cause;
    const char *unavailable;
};

void schedule_run(struct cluster *cluster);
const struct demand *queue_entry_demand(const struct queue_entry *entry);
/* Takes out the nodes whose agents could not run this user's job. */
void barred_nodes_remove(const struct cluster *cluster, const struct demand *demand, uint32_t uid,
                         struct bitmap *nodes);
/* What keeps the queue entry's jobs waiting, other than a lack of free nodes. */
struct obstacle queue_entry_obstacle(const struct cluster *cluster,
                                     const struct queue_entry *entry);
/*
 * Whether only other jobs' use of the nodes keeps its jobs waiting. No other queue entry is
 * planned.
 */
bool queue_entry_is_runnable(const struct cluster *cluster, const struct queue_entry *entry);
/*
 * Whether a queue entry that finds no nodes proves the same for other users' queue entries of its
 * shape.
 */
bool queue_entry_represents_shape(const struct cluster *cluster, const struct queue_entry *entry);
/* Where a runnable queue entry's first job may start now, or NULL. Every start is decided here. */
struct placement *queue_entry_place(struct cluster *cluster, const struct queue_entry *entry,
                                    const struct bitmap *allowed, const struct plan_bounds *bounds);
/*
 * Starts that job, with its limit lowered to `minutes` unless that is 0. May free the queue entry.
 */
struct job *queue_entry_start(struct cluster *cluster, const struct queue_entry *entry,
                              struct placement *placement, uint32_t minutes);

/* reasons.c */
void queue_explain(struct cluster *cluster, const struct job *job, struct job_copy *listed);
/* Fills in the parts of a waiting job's Outlook that QueueQuery.explains asks for. */
void job_barrier_explain(struct cluster *cluster, const struct job *job, struct job_copy *listed);

/* For that, core/policy/limits.c says which limit the job would break even alone, if any, */
const char *job_limit_alone(struct cluster *cluster, const struct job *job,
                            struct shape_part *shape_part);
/* and how long the limits on time would let it run. core/reservation/choice.c says whether it ever
 * has a gap. */
uint32_t job_minutes_allowed(struct cluster *cluster, const struct job *job,
                             struct shape_part *shape_part, bool ignores_bookings);
bool job_reservations_check(const struct cluster *cluster, const struct job *job,
                            const struct shape_part *shape_part, GError **error);
