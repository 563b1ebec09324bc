/* Reservations and licences: what their files share, and what the rest of the core calls. */
#pragma once

#include "core/queue/scheduler.h"
#include "sched/opening.h"

#define RESERVATION_RECURS                                                                         \
    (RESERVATION__FLAG__HOURLY | RESERVATION__FLAG__DAILY | RESERVATION__FLAG__WEEKDAY |           \
     RESERVATION__FLAG__WEEKEND | RESERVATION__FLAG__WEEKLY)
#define RESERVATION_HAS(reservation, flag)                                                         \
    (((reservation)->record->flags & RESERVATION__FLAG__##flag) != 0)

struct reservation {
    Reservation *record;
    struct bitmap *nodes;
    int64_t used_time; /* For PURGE_COMP: when it was last known to have a job. */
    struct reservation *next;
};
typedef struct reservation ReservationDraft;

struct calendar {
    struct reservation *first; /* The oldest. */
    uint32_t last_id;
    int64_t due; /* When one next begins or ends. */
    bool unsaved;
};

#define RESERVATION_FOREACH(each, cluster)                                                         \
    for (struct reservation * (each) = (cluster)->calendar->first; each; (each) = (each)->next)

static inline bool reservations_exist(const struct cluster *cluster)
{
    return cluster->calendar->first != NULL;
}

static inline struct interval period_of(int64_t start, uint32_t minutes)
{
    return (struct interval){
        start, start + (minutes == MINUTES_UNLIMITED ? PLAN_HORIZON : 60 * (int64_t)minutes)
    };
}

/* calendar.c: reservations over time. */
struct calendar *calendar_new(void);
void calendar_free(struct calendar *calendar);
int64_t calendar_advance(struct cluster *cluster);    /* When it is next needed. */
void calendar_touch(struct cluster *cluster);         /* Has it saved and looked at again. */
void calendar_nodes_resolve(struct cluster *cluster); /* After nodes or partitions change. */
void calendar_dates_move(struct cluster *cluster, int64_t seconds); /* See core/clock.h. */
void calendar_add(struct cluster *cluster, struct reservation *reservation);
void reservation_end(struct cluster *cluster, struct reservation *reservation); /* Frees it. */
/* Passes over its present or next time. One that does not recur ends, and is freed. */
void reservation_skip(struct cluster *cluster, struct reservation *reservation);
/* A job that runs in it or waits for it alone, or NULL. */
struct job *reservation_job(const struct cluster *cluster, const struct reservation *reservation);
void reservation_free(struct reservation *reservation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ReservationDraft, reservation_free)
struct reservation *reservation_find(const struct cluster *cluster, const char *name);
/* Its first time that ends after this moment. It is from NEVER if there is none. */
struct interval reservation_window(const struct reservation *reservation, int64_t moment);
bool reservation_is_active(const struct cluster *cluster, const struct reservation *reservation);
bool reservations_coincide(const struct reservation *first, const struct reservation *second);
void reservation_nodes_set(const struct cluster *cluster, struct reservation *reservation,
                           const struct bitmap *nodes);
void calendar_describe(const struct cluster *cluster, ClusterInfo *info);
/* Lends its name. */
void node_reservation_describe(const struct cluster *cluster, size_t node, NodeInfo *info);
/* When the job must end because its reservation does, or NEVER. Accepts NULL. */
int64_t entitlements_end(const struct cluster *cluster, const Entitlements *entitlements);
/* As it ends. */
void job_reservation_use_note(const struct cluster *cluster, const struct job *job);
int64_t job_reservation_review(struct cluster *cluster, struct job *job); /* For an active one. */

/* nodes.c */
/* Those of its partition that have its features. Caller frees. */
struct bitmap *reservation_scope(const struct cluster *cluster,
                                 const struct reservation *reservation, GError **error);
/* Makes its nodes `count` of those in `scope`, and keeps what it can of those that it has. */
bool reservation_nodes_choose(const struct cluster *cluster, struct reservation *reservation,
                              const struct bitmap *scope, size_t count, GError **error);
bool reservation_overlap_check(const struct cluster *cluster, const struct reservation *reservation,
                               GError **error);
bool reservation_jobs_check(const struct cluster *cluster, const struct reservation *reservation,
                            GError **error);
void reservation_nodes_replace(struct cluster *cluster, struct reservation *reservation);

/* access.c */
bool reservation_admits(const struct cluster *cluster, const struct reservation *reservation,
                        struct user_id user, const char *account);
bool reservation_is_for(const struct cluster *cluster, const struct reservation *reservation,
                        const struct actor *actor); /* In any of their accounts. */
void reservation_members_seek(const struct cluster *cluster, struct reservation *reservation);
/* The partition that a request has by way of its reservation, or else its own. */
const char *request_partitions(const struct cluster *cluster, const struct actor *actor,
                               const Shape *request, const Terms *terms);
bool reservation_is_hidden(const struct cluster *cluster, const struct reservation *reservation,
                           const struct actor *actor); /* By PrivateData. */
/* Checks a job's licences and reservations, once its account is settled. */
bool entitlements_check(struct cluster *cluster, const struct actor *actor, struct user_id user,
                        struct shape *shape, const Terms *terms, GError **error);

/* licenses.c. A plan counts licences in rows that come after those of the nodes. */
struct draw {
    uint32_t row;
    struct amounts amounts;
};

GHashTable *license_pools_new(void);
bool licenses_known_check(const struct cluster *cluster, const char *list, GError **error);
GArray *license_draws(const struct cluster *cluster,
                      const Entitlements *entitlements); /* Or NULL. */
void licenses_hold(const struct cluster *cluster, const Entitlements *entitlements, int sign);
/*
 * 0 if they can be had throughout the bounds' period. Otherwise when to ask again, which may be
 * NEVER.
 */
int64_t licenses_wait(const struct cluster *cluster, const char *list,
                      const struct reservation *within, const struct plan_bounds *bounds);
/* A job that waits in a pass claims its licences, so that no job behind it takes them. */
void licenses_claim(const struct cluster *cluster, const Shape *shape, uint64_t walk);
bool licenses_are_claimed(const struct cluster *cluster, const Shape *shape, uint64_t walk);
/* Appends those that AccountingStorageTRES names to a heap message's list of TRES. */
void licenses_tres_append(const struct cluster *cluster, char **text, const char *list);
void licenses_describe(const struct cluster *cluster, ClusterInfo *info);

/* choice.c: where and when reservations and licences let a job run. */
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

/* core/queue/backfill.c */
const struct plan *backfill_running(const struct cluster *cluster); /* With no bookings. */
void backfill_licenses_count(struct cluster *cluster, const struct job *job, int sign);
