/* The limits of associations and QOS, the usage that counts toward them, and priority. */
#pragma once

#include "core/queue/queue.h"

/* What a quota compares with its bound. */
enum measure {
    MEASURE_JOB,         /* What one job has. */
    MEASURE_JOB_NODE,    /* What it has on one node. */
    MEASURE_JOB_MINUTES, /* What it has, times its time limit. */
    MEASURE_JOB_LEAST,
    MEASURE_HELD, /* These are of all of a tally's jobs. */
    MEASURE_PROMISED,
    MEASURE_CONSUMED,
    MEASURE_SUBMITTED,
    MEASURE_ACCRUING,
    MEASURE_FAIR_SHARE,
};

/* One limit on one resource. */
struct quota {
    enum measure measure;
    Job__Reason reason;
    const char *resource; /* NULL where each job counts as one. */
    double bound;
    struct tally *tally;
    struct gauge *gauge;
    char *cause;
};

/* limits.c */
/* The limit that the job would break even if no other ran, or NULL. */
const char *job_limit_alone(struct cluster *cluster, const struct job *job,
                            struct shape_part *shape_part);
/* How long the limits on time would let it run. */
uint32_t job_minutes_allowed(struct cluster *cluster, const struct job *job,
                             struct shape_part *shape_part, bool ignores_bookings);
/* A cached result, so that a walk of the queue need not evaluate each blocked entry again. */
bool queue_entry_is_blocked(const struct cluster *cluster, const struct queue_entry *entry);
/* The limit that keeps the queue entry's first job from starting, or NULL. */
const struct quota *queue_entry_quota(const struct queue_entry *entry);
const struct quota *
queue_entry_quota_alone(const struct queue_entry *entry); /* If no other job ran. Or NULL. */
/*
 * As placement_find_with_reservations(), and within the limits. It may take nodes out of the pool.
 */
struct placement *queue_entry_place_within_limits(const struct queue_entry *entry,
                                                  struct bitmap *pool,
                                                  const struct plan_bounds *bounds);
/* Forgets the limit that its last placement broke. */
void queue_entry_refusal_forget(const struct queue_entry *entry);
bool queue_entry_is_confined(
    const struct queue_entry *entry); /* Its limits keep it off some free nodes. */
bool queue_entry_may_book(const struct queue_entry *entry, const struct job *job);
/* The longest that the limits let the queue entry's first job run there. */
uint32_t queue_entry_minutes_allowed(const struct queue_entry *entry,
                                     const struct placement *placement);
/* Checks `tasks` more jobs. With `lowers_time`, it fits the time limit to the limits first. */
bool terms_limits_check(struct cluster *cluster, uint32_t uid, struct shape *shape, Terms *terms,
                        uint32_t tasks, bool lowers_time, GPtrArray *notes, GError **error);

/* usage.c */
struct policy *policy_new(void);
void policy_free(struct policy *policy);
void policy_begin(struct cluster *cluster);
int64_t policy_advance(struct cluster *cluster); /* When it is next needed. */
void job_usage_count(struct cluster *cluster, struct job *job, int sign);
/* Counts the entry's first job in or out of its limits, as if it ran there. Saves nothing. */
void placement_usage_count(struct cluster *cluster, const struct queue_entry *entry,
                           const struct placement *placement, uint32_t minutes, int sign);
void policy_dates_move(struct cluster *cluster, int64_t seconds); /* At a clock step. */
void policy_invalidate(struct policy *policy); /* The configuration or the registry has changed. */
void policy_relax(struct policy *policy);      /* A limit may have come to allow more. */
void policy_end(struct policy *policy);        /* Jobs are no longer counted, as they are freed. */

/* priority.c */
/* Of a waiting job that is not in the queue. */
void job_priority_review(struct cluster *cluster, struct job *job);
/* How much lower its priority is in this partition than in its best. */
uint32_t job_priority_shortfall(struct cluster *cluster, const struct job *job,
                                struct shape_part *shape_part);

static inline bool limits_are_enforced(const struct cluster *cluster)
{
    return cluster->config->accounting_enforce & ENFORCES_LIMITS;
}
