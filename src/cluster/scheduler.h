/* The queue, the pass that starts its jobs in order, and backfill. */
#pragma once

#include "cluster/private.h"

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
    int64_t arrival; /* With its handicap. 0 unless the order is adaptive. */
    uint64_t submission;
};

/* What a limit was last found to block a lane by. See lane_is_blocked(). */
struct blockage {
    uint64_t renewal; /* These two are the policy's and the tally's counts then. */
    uint64_t releases;
    const struct tally *tally;
};

/* A group's place in line in one partition. */
struct lane {
    struct rank rank; /* That of the group's first job. */
    struct group *group;
    struct prospect *prospect;
    GSequenceIter *place;
    uint32_t shortfall;          /* Of its jobs' priorities here, from their best partition's. */
    const struct quota *refusal; /* What its last placement broke, until limits next ease. */
    uint64_t refused_at;
    struct blockage blockage;
    uint64_t leads_in_walk; /* Equals cluster->reasons_walk if no lane is ahead on its nodes. */
};

/* Jobs that can start in just the same places, so that only the first need be tried. */
struct group {
    struct shape *shape;
    struct charge *charge;
    uint32_t uid;
    uint32_t time_class; /* The least MaxTime among its partitions that is enough for its jobs. */
    uint32_t minutes;    /* The least that its jobs accept, or 0 for the partition's default. */
    uint64_t heir;       /* The id of its one job, if that awaits its victims. */
    struct heap jobs;
    size_t lane_count;
    struct lane lanes[];
};

static inline struct job *lane_job(const struct lane *lane)
{
    return heap_first(&lane->group->jobs);
}

struct queue *queue_new(void);
void queue_free(struct queue *queue);
struct heap ranked_jobs_new(void);
/* Whether any of the job's partitions allows its time. */
bool job_time_class(struct cluster *cluster, const struct job *job, uint32_t *time_class);
void queue_enter(struct cluster *cluster, struct job *job, uint32_t time_class);
void queue_leave(struct cluster *cluster, struct job *job); /* Also from among the throttled. */
void queue_priority_set(struct cluster *cluster, struct job *job, uint32_t priority);
struct lane *lane_from(const struct queue *queue, const struct rank *rank); /* NULL: the first. */
struct lane *lane_next(const struct lane *lane);
struct lane *group_lane(struct group *group, int partition); /* Or NULL. */
struct rank rank_of(const struct job *job, uint32_t tier);
int ranks_compare(const struct rank *a, const struct rank *b); /* The better comes first. */
size_t queue_lane_count(const struct queue *queue);
void queue_nodes_keep(const struct cluster *cluster, struct bitmap *nodes); /* Those in demand. */

/* A job's turn in one partition. It holds no pointer, so the job may go meanwhile. */
struct turn {
    struct rank rank;
    uint64_t job_id;
    int partition;
};

/* The first turns in open lanes, best first. NULL if the slice ran out: ask again. Caller frees. */
GArray *queue_turns(struct cluster *cluster, uint32_t count, uint32_t most_per_array);

/* adaptive.c */
GHashTable *habits_new(void);
void habit_learn(struct cluster *cluster, const struct job *job);            /* As its run ends. */
uint32_t job_handicap(const struct cluster *cluster, const struct job *job); /* In seconds. */

/* backfill.c */
void backfill_reset(struct cluster *cluster); /* For new nodes. Every job must then be reviewed. */
void backfill_free(struct backfill *backfill);
/* These keep the plan in step with what runs and what waits. */
void backfill_run_note(struct cluster *cluster, struct job *job);
void backfill_share_count(struct cluster *cluster, const struct job *job, size_t share, int sign);
void backfill_remnant_count(struct cluster *cluster, size_t node, const Share *share, int sign);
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
                                    const struct prospect *prospect, int64_t *start);

/* schedule.c */
enum { MAX_WAITING_LANES = 1000 }; /* A pass leaves those behind to backfill, which has slices. */

struct obstacle {
    Job__Reason reason;
    const char *cause;
    const char *unavailable;
};

void schedule_run(struct cluster *cluster);
const struct demand *lane_demand(const struct lane *lane);
/* Takes out the nodes whose agents could not run this user's job. */
void barred_nodes_remove(const struct cluster *cluster, const struct demand *demand, uint32_t uid,
                         struct bitmap *nodes);
/* What keeps the lane's jobs waiting, other than a lack of free nodes. */
struct obstacle lane_obstacle(const struct cluster *cluster, const struct lane *lane);
/* Whether only other jobs' use of the nodes keeps its jobs waiting. No other lane is planned. */
bool lane_is_open(const struct cluster *cluster, const struct lane *lane);
/* Whether a lane that finds no nodes proves the same for other users' lanes of its shape. */
bool lane_speaks_for_shape(const struct cluster *cluster, const struct lane *lane);
/* Where an open lane's first job may start now, or NULL. Every start is decided here. */
struct placement *lane_place(struct cluster *cluster, const struct lane *lane,
                             const struct bitmap *allowed, const struct leeway *leeway);
/* Starts that job, with its limit lowered to `minutes` unless that is 0. May free the lane. */
struct job *lane_start(struct cluster *cluster, const struct lane *lane,
                       struct placement *placement, uint32_t minutes);

/* reasons.c */
void queue_explain(struct cluster *cluster, const struct job *job, struct job_copy *listed);
/* Fills in the parts of a waiting job's Outlook that QueueQuery.explains asks for. */
void job_barrier_explain(struct cluster *cluster, const struct job *job, struct job_copy *listed);

/* For that, limits.c says which limit the job would break even alone, if any, */
const char *job_limit_alone(struct cluster *cluster, const struct job *job,
                            struct prospect *prospect);
/* and how long the limits on time would let it run. berths.c says whether it ever has a gap. */
uint32_t job_minutes_allowed(struct cluster *cluster, const struct job *job,
                             struct prospect *prospect, bool ignores_bookings);
bool job_reservations_check(const struct cluster *cluster, const struct job *job,
                            const struct prospect *prospect, GError **error);
