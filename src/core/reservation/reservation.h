/* Reservations and licences, and where and when they let a job run. */
#pragma once

#include "core/queue/queue.h"
#include "sched/opening.h"

/* An amount in one row of a plan. Licences have rows that come after those of the nodes. */
struct draw {
    uint32_t row;
    struct amounts amounts;
};

/* choice.c */
/* Fails if reservations never leave the job a gap. */
bool job_reservations_check(const struct cluster *cluster, const struct job *job,
                            const struct shape_part *shape_part, GError **error);
/* As placement_find_within(). Without bounds, the job gets its whole time limit. */
struct placement *placement_find_with_reservations(struct cluster *cluster, const Job *job,
                                                   const struct shape_part *shape_part,
                                                   const struct bitmap *pool,
                                                   const struct plan_bounds *bounds);
/* As opening_find(). */
struct opening opening_find_with_reservations(struct cluster *cluster, const Job *job,
                                              const struct demand *demand,
                                              const struct bitmap *pool, const struct plan *plan,
                                              struct interval wanted);
/* What keeps the queue entry's jobs waiting until somebody changes it, or None. */
Job__Reason queue_entry_entitlements_obstacle(const struct cluster *cluster,
                                              const struct queue_entry *entry, const char **cause);
/* What keeps its first job from starting now besides busy nodes, or None. */
Job__Reason queue_entry_reservation_reason(const struct cluster *cluster,
                                           const struct queue_entry *entry);
/* The time that a job must find room for. Only backfill lowers a limit to do so. */
uint32_t minutes_planned(const struct cluster *cluster, const Terms *terms,
                         const struct shape_part *shape_part);
/*
 * For a queue entry that waits: claims its licences in this walk, and says if it may claim nodes
 * too.
 */
bool queue_entry_licenses_claim(const struct cluster *cluster, const struct queue_entry *entry,
                                uint64_t walk);
/* Whether another's reservation of what the job holds would begin in that extra time. */
bool run_meets_reservation(const struct cluster *cluster, const struct job *job,
                           struct interval overtime);
struct bitmap *queue_entry_claimed_nodes(const struct cluster *cluster,
                                         const struct queue_entry *entry); /* Caller frees. */
/* Takes out the reserved nodes, if no job in the queue could have any. */
void reserved_nodes_remove(const struct cluster *cluster, struct bitmap *nodes);
bool magnetic_reservations_exist(const struct cluster *cluster);
int64_t job_switch_wait_end(const struct cluster *cluster, const Job *job, const Shape *shape);

/* calendar.c */
bool reservations_exist(const struct cluster *cluster);
struct calendar *calendar_new(void);
void calendar_free(struct calendar *calendar);
int64_t calendar_advance(struct cluster *cluster); /* When it is next needed. */
void calendar_take(struct cluster *cluster,
                   const struct effect_sink *sink);   /* If it has changed. */
void calendar_nodes_resolve(struct cluster *cluster); /* After nodes or partitions change. */
void calendar_dates_move(struct cluster *cluster, int64_t seconds); /* At a clock step. */
struct reservation *reservation_find(const struct cluster *cluster, const char *name);
void calendar_describe(const struct cluster *cluster, ClusterInfo *info);
/* Lends its name. */
void node_reservation_describe(const struct cluster *cluster, size_t node, NodeInfo *info);
/* When the job must end because its reservation does, or NEVER. Accepts NULL. */
int64_t entitlements_end(const struct cluster *cluster, const Entitlements *entitlements);
/* As it ends. */
void job_reservation_use_note(const struct cluster *cluster, const struct job *job);
int64_t job_reservation_review(struct cluster *cluster, struct job *job); /* For an active one. */
void calendar_review_want(struct calendar *calendar);

/* access.c */
/* The partition that a request has by way of its reservation, or else its own. */
const char *request_partitions(const struct cluster *cluster, const struct actor *actor,
                               const Shape *request, const Terms *terms);
bool reservation_is_hidden(const struct cluster *cluster, const struct reservation *reservation,
                           const struct actor *actor); /* By PrivateData. */
/* Checks a job's licences and reservations, once its account is settled. */
bool entitlements_check(struct cluster *cluster, const struct actor *actor, struct user_id user,
                        struct shape *shape, const Terms *terms, GError **error);

/* licenses.c */
bool licenses_known_check(const struct cluster *cluster, const char *list, GError **error);
GArray *license_draws(const struct cluster *cluster,
                      const Entitlements *entitlements); /* Or NULL. */
void licenses_hold(const struct cluster *cluster, const Entitlements *entitlements, int sign);
/* A job that waits in a pass claims its licences, so that no job behind it takes them. */
void licenses_claim(const struct cluster *cluster, const Shape *shape, uint64_t walk);
bool licenses_are_claimed(const struct cluster *cluster, const Shape *shape, uint64_t walk);
void licenses_describe(const struct cluster *cluster, ClusterInfo *info);
struct licenses *licenses_new(void);
void licenses_free(struct licenses *licenses);
/* Forgets every count. It borrows the plan of the running jobs until the next reset. */
void licenses_reset(struct licenses *licenses, const struct plan *running);

static inline struct interval period_of(int64_t start, uint32_t minutes)
{
    return (struct interval){
        start, start + (minutes == MINUTES_UNLIMITED ? PLAN_HORIZON : 60 * (int64_t)minutes)
    };
}
