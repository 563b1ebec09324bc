/*
 * A job's life: its states, what it holds on its nodes, its array and its dependencies.
 *
 * Whatever changes a job calls job_touch(). That has the job saved, and has it reviewed: the review
 * works out afresh from the record whether it may queue, why not, and when to look again. So a
 * restored job, an updated job and a job whose parent has ended all take the same path.
 */
#pragma once

#include "core/state/state.h"
#include "model/dependency.h"
#include "model/job_filter.h"

struct job_result {
    Job__State state; /* PENDING to requeue it. */
    Job__Reason reason;
    const char *cause;
    uint32_t wait_status;
    uint32_t seconds_ago;
    const struct node *gone_from; /* A node that need not be told to end it. */
};

/* EVERY_ALLOC stands for each allocation that is still held. */
#define EVERY_ALLOC SIZE_MAX

struct dependency_review {
    enum dependency_state state;
    int64_t due;
    char *cause; /* Of a failure that is new. Caller frees. */
};

/* A waiting job's place in line. */
struct rank {
    uint32_t tier;
    uint32_t priority;
    int32_t nice;
    uint32_t task;
    int64_t arrival; /* With its queue delay. 0 unless the order is adaptive. */
    uint64_t submission;
};

/* shape.c */
struct shape *shape_intern(struct cluster *cluster, GBytes *packed); /* NULL if malformed. */
void shape_unref(struct shape *shape);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SharedShape, shape_unref)
/* One for each of its partitions that exists. They last until the configuration changes. */
GArray *shape_parts(struct shape *shape);
const struct demand *shape_part_demand(struct shape *shape, struct shape_part *shape_part);
void shapes_parts_drop(struct cluster *cluster);
void shapes_max_times_renew(struct cluster *cluster);
/* How a job would fare in one partition. Sets the error unless it fits. */
enum verdict shape_part_evaluate(struct shape *shape, struct shape_part *shape_part,
                                 const Terms *terms, GError **error);

/* terms.c */
/* Unlike job_terms_set(), these two do nothing about the consequences of a change. */
void job_terms_intern(struct cluster *cluster, struct job *job,
                      const Terms *terms); /* NULL: none. */
void job_time_limit_settle(struct cluster *cluster, struct job *job, uint32_t minutes);
int64_t terms_too_late_time(const Terms *terms); /* From when a start would miss the deadline. */
uint32_t partition_default_minutes(const PartitionInfo *partition);

/* assoc_qos.c */
/* An entity is NULL if there is none, and has only what is set on it. */
const Entity *assoc_qos_assoc_find(const struct cluster *cluster, struct assoc_qos *assoc_qos,
                                   const char *partition);
const Entity *assoc_qos_qos_find(const struct cluster *cluster, struct assoc_qos *assoc_qos);
const Entity *partition_qos(const struct cluster *cluster, const PartitionInfo *partition);
/* What keeps its jobs out of the partition, or None. */
Job__Reason assoc_qos_obstacle(const struct cluster *cluster, struct assoc_qos *assoc_qos,
                               const PartitionInfo *partition, GError **error);
bool job_assoc_qos_review(struct cluster *cluster, struct job *job); /* Or sets its reason. */
/* Frees the shape from those limits of its partitions that the job's QOS lets it pass. */
void shape_exemptions_set(struct cluster *cluster, uint32_t uid, const Terms *terms,
                          const char *partition, Shape *shape);
/* Checks the account and QOS, and fills in their defaults with strings that it lends. */
bool terms_assoc_qos_resolve(struct cluster *cluster, uint32_t uid, struct shape *shape,
                             Terms *terms, GPtrArray *notes, GError **error);
void assoc_qos_limits_drop(struct assoc_qos *assoc_qos);
struct assoc_qos *assoc_qos_find(const struct cluster *cluster,
                                 const struct assoc_qos *key); /* Or NULL. */
void assoc_qos_limits_drop_all(struct cluster *cluster);

/* privacy.c */
bool hidden_job_refuse(Fault__Code code, GError **error);

/* job.c */
/* Copies the record, and takes `tasks` if it is a range. The caller goes on to set its details. */
struct job *job_create(struct cluster *cluster, const Job *record, struct task_set *tasks,
                       struct shape *shape);
void job_terms_set(struct cluster *cluster, struct job *job, const Terms *terms);
void job_hold_set(struct cluster *cluster, struct job *job, Terms__Hold hold);
void job_shape_set(struct job *job, struct shape *shape);
void job_needs_set(struct job *job); /* The counts of nodes, CPUs and memory that it asks for. */
bool job_view_is_matched(struct job_matcher *matcher, const struct job *job, const Job *view);
bool job_is_matched(struct job_matcher *matcher, struct job *job);
/* With the defaults of the partition that it runs in. */
const Shape *job_shape_as_run(const struct cluster *cluster, const struct job *job);
void job_touch(struct cluster *cluster, struct job *job);
void job_reason_set(struct cluster *cluster, struct job *job, Job__Reason reason,
                    const char *cause);

/* state.c */
/* The longest that the job may run from now, given its partition and its deadline. */
uint32_t minutes_granted(const struct cluster *cluster, const Terms *terms,
                         const struct shape_part *shape_part);
/* The shortest that it accepts. */
uint32_t minutes_needed(const struct cluster *cluster, const Terms *terms,
                        const struct shape_part *shape_part);
void job_start(struct cluster *cluster, struct job *job, const struct shape_part *shape_part,
               struct placement *placement);
void job_suspend(struct cluster *cluster, struct job *job);
void job_resume(struct cluster *cluster, struct job *job);
/* Ends the job or its attempt. It is completing until it has no allocation left. */
void job_end(struct cluster *cluster, struct job *job, struct job_result result);
void job_cancel(struct cluster *cluster, struct job *job, uint32_t uid);
void job_completion_check(struct cluster *cluster, struct job *job);
int64_t job_seconds_left(const struct cluster *cluster, const struct job *job);
uint32_t job_grace_minutes(const struct cluster *cluster,
                           const struct job *job); /* OverTimeLimit */
bool job_may_requeue(const struct cluster *cluster, const struct job *job);

/* alloc.c */
void allocs_take(struct cluster *cluster, struct job *job, struct node **nodes); /* Takes nodes. */
void allocs_claim(struct cluster *cluster, const struct job *job, enum claim_parts parts);
void allocs_unclaim(struct cluster *cluster, const struct job *job, enum claim_parts parts);
void allocs_cpus_hold(struct cluster *cluster, struct job *job, bool hold);
void alloc_release(struct cluster *cluster, struct job *job, size_t index);
bool job_touches(const struct job *job, const struct bitmap *nodes);
bool alloc_find(const struct node *node, const struct job *job, size_t *index);
/* The job, if that is its present attempt and it still has an allocation of the node. */
struct job *attempt_find(const struct cluster *cluster, const struct node *node,
                         const AttemptId *id, size_t *alloc_index);
char *placement_hostlist(const struct cluster *cluster, const struct placement *placement);

/* mpi.c. A node that has not yet registered may serve any kind. */
/* Its name as nodes give it. `detected` is empty where no program is about to be started. */
const char *mpi_kind_choose(const struct cluster *cluster, const char *typed, const char *detected,
                            GError **error);
bool node_serves_mpi(const struct node *node, const char *kind);
bool node_mpi_refuse(const struct node *node, const char *kind, GError **error);
/* Takes out the nodes that lack the demand's kind, and returns one of them or NULL. */
const struct node *mpi_nodes_narrow(const struct cluster *cluster, const struct demand *demand,
                                    struct bitmap *nodes);
/* One such node, if the demand cannot do without them. */
const struct node *mpi_obstacle(const struct cluster *cluster, const struct demand *demand);

/* ending.c */
struct job_result job_result_of(const Ending *ending);
char *ending_cause(const struct node *node, const Ending *ending); /* Or NULL. Caller frees. */
/* Ends an active job as the ending says, or requeues it for RequeueExit or RequeueExitHold. */
void job_exit(struct cluster *cluster, struct job *job, const struct node *node,
              const Ending *ending, const char *cause);
/*
 * The job loses its allocation on the node. Unless `gone`, the node will still report its release.
 */
void alloc_lose(struct cluster *cluster, struct job *job, struct node *node, bool gone,
                const char *cause);
/* Keeps the limits that the job's processes had, and tells of those that may explain a failure. */
void job_limits_note(struct cluster *cluster, struct job *job, const Ending *ending);
/* How a job that was chosen to end does so, whatever its script's own outcome. */
struct job_result preemption_result(const struct job *job);
/* The job is not to blame for the end of this attempt, so it gets another if it may. */
void job_retry(struct cluster *cluster, struct job *job, const struct node *node, bool gone,
               bool may_repeat, const char *cause);

/* orders.c */
void order_launch(struct cluster *cluster, struct job *job, size_t alloc_index);
void order_terminate(struct cluster *cluster, const struct job *job, size_t alloc_index);
void order_countdown(struct cluster *cluster, const struct job *job, size_t alloc_index);
void order_suspension(struct cluster *cluster, const struct job *job, size_t alloc_index);
void order_signal(struct cluster *cluster, const struct job *job, uint32_t number,
                  JobAction__Scope scope);
void order_notice(struct cluster *cluster, const struct job *job, const char *text);
void order_stale_terminate(struct cluster *cluster, const struct node *node, const AttemptId *id);
void order_forget(struct cluster *cluster, const struct node *node, const AttemptId *id);
void order_reboot(struct cluster *cluster, const struct node *node);
void order_health_check(struct cluster *cluster, const struct node *node);
/* An allocation is one of the step's, or EVERY_ALLOC. */
void order_step_launch(struct cluster *cluster, const struct step *step, size_t alloc_index);
void order_step_terminate(struct cluster *cluster, const struct step *step, size_t alloc_index);
void order_step_countdown(struct cluster *cluster, const struct step *step, size_t alloc_index);
void order_step_signal(struct cluster *cluster, const struct step *step, uint32_t number);
void order_step_forget(struct cluster *cluster, const struct node *node, const AttemptId *id,
                       uint32_t step);

/* arrays.c */
struct array *array_find(const struct cluster *cluster, uint64_t id);
GPtrArray *array_records(const struct array *array); /* In order of id. Caller frees. */
struct job *array_task_find(const struct array *array, uint32_t task);
bool array_split_check(const struct job *job, const struct task_set *tasks, GError **error);
/* The record that stands for just these tasks of a range, made if need be. */
struct job *array_split(struct cluster *cluster, struct job *job, const struct task_set *tasks);
struct job *array_split_first(struct cluster *cluster, struct job *job); /* One task's record. */
void arrays_starts_recount(struct cluster *cluster, int64_t now); /* After the jobs' dates moved. */

/* outcomes.c */
struct owner owner_find(const struct cluster *cluster, uint64_t id); /* If its outcome is known. */
/* Appends the ids that the dependency names and only history knows. */
void outcomes_want(const struct cluster *cluster, const char *dependency, GArray *ids);
int64_t outcome_cache_expire(struct cluster *cluster); /* When it is next needed. */

/* dependencies.c */
bool dependency_outcome_find(const struct cluster *cluster, const struct dependency *item,
                             struct outcome *outcome);
bool dependency_needs_outcome(const struct dependency *item);
struct dependency_review dependencies_review(struct cluster *cluster, struct job *job);

/* review_timers.c */
void job_review_want(struct cluster *cluster, struct job *job);
void reviews_run(struct cluster *cluster);
void timers_fire(struct cluster *cluster);
void job_timer_move(struct cluster *cluster, struct job *job, int64_t seconds);
int64_t job_forget_time(const struct cluster *cluster,
                        const struct job *job);         /* Once it is over. */
int64_t timers_next_due(const struct cluster *cluster); /* Or NEVER. */

/* requeue.c */
bool job_awaits_requeue_delay(const struct job *job);
char *job_requeue_delay_cause(const struct cluster *cluster, const struct job *job); /* Or NULL. */

/* backlog.c */
/* As job_touch(), but put off if the round has enough to review. */
void job_touch_soon(struct cluster *cluster, struct job *job);
bool backlog_step(struct cluster *cluster); /* Takes up one job. False if there is none. */
void backlog_advance(struct cluster *cluster);
bool backlog_is_empty(const struct cluster *cluster);

/* shrink.c */
/* The nodes of the host list, if the job may keep just those. Caller frees. */
struct bitmap *shrinking_check(const struct cluster *cluster, const struct job *job,
                               const char *nodes, GError **error);
void job_shrink(struct cluster *cluster, struct job *job, const struct bitmap *kept);
/* `listed` borrows the nodes. */
void shrinking_show(const struct job *job, struct job_copy *listed, GString *nodes);

/* tres.c */
/* The allocations' sum of what AccountingStorageTRES names, as in Job.requested_gres. */
void gres_tres_set(const struct cluster *cluster, char **text, NodeAlloc *const *allocs,
                   size_t count);
/* The caller frees what is not const. */
const Tres *shape_part_tres(struct shape *shape, struct shape_part *shape_part);
Tres *allocs_tres(const struct shape *shape, const PartitionInfo *partition,
                  NodeAlloc *const *allocs, size_t count);
Tres *partition_capacity(const struct cluster *cluster, const struct partition_config *partition);
/* As gres_tres_set(), in place of what `out` holds. Returns its text. */
char *gres_tres_format(const struct cluster *cluster, GString *out, NodeAlloc *const *allocs,
                       size_t count);

/* hooks.c */
void hooks_schedule(struct cluster *cluster, struct job *job); /* After a change of state. */
bool job_awaits_prologs(const struct job *job);                /* Its launch is held back. */
enum owed_hook hook_owed(const struct job *job);               /* Accepts NULL. */

/* mail.c */
void mail_address_review(const Details *details, GPtrArray *notes);
void mail_if_wanted(struct cluster *cluster, struct job *job, Details__Mail occasion);
/* Sends the warnings of the time limit that are due, and returns when the next one is. */
int64_t mail_warnings(struct cluster *cluster, struct job *job);

/* rank.c */
struct heap ranked_jobs_new(void);
struct rank rank_of(const struct job *job, uint32_t tier);
int ranks_compare(const struct rank *a, const struct rank *b); /* The better comes first. */

/* table.c */
struct job_table *job_table_new(void);
void job_table_free(struct cluster *cluster); /* With every job. */

#define SHAPE_PART_FOREACH(each, shape)                                                            \
    for (struct shape_part * (each) = shape_part_at(shape, 0); each;                               \
         (each) = shape_part_at(shape, (size_t)((each)-shape_part_at(shape, 0)) + 1))

static inline struct shape_part *shape_part_at(struct shape *shape, size_t index) /* Or NULL. */
{
    GArray *parts = shape->parts ?: shape_parts(shape);
    return index < parts->len ? &g_array_index(parts, struct shape_part, index) : NULL;
}
