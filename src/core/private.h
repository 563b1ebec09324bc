/*
 * What the files of this directory share.
 *
 * Whatever changes a job calls job_touch(). That has the job saved, and has it reviewed: the review
 * works out afresh from the record whether it may queue, why not, and when to look again. So a
 * restored job, an updated job and a job whose parent has ended all take the same path.
 */
#pragma once

#include "base/fault.h"
#include "base/heap.h"
#include "base/input_limits.h"
#include "core/cluster.h"
#include "model/dependency.h"
#include "model/job.h"
#include "model/job_filter.h"
#include "model/tasks/set.h"
#include "proto/message.h"
#include "sched/placement.h"

/* A moment that never comes. */
#define NEVER INT64_MAX

/* Tools know it as the exit code "0:125". */
#define OUT_OF_MEMORY_STATUS 125

/* What a comparison function returns for two numbers. */
#define ORDER_OF(a, b) (((a) > (b)) - ((a) < (b)))

/* A shape in one of its partitions. */
struct shape_part {
    int partition; /* An index into config->partitions. */
    struct demand *demand;
    Tres *needs;       /* See shape_part_tres(). */
    uint32_t max_time; /* The partition's, unless the shape is exempt. */

    /*
     * What one walk of the queue has found out, so that it can skip other queue entries of this
     * shape.
     */
    uint64_t walk;
    uint32_t futile_minutes; /* No job that needs this long can start. */
};

/* One for each distinct Shape. */
struct shape {
    GBytes *packed;
    Shape *request;
    size_t refs;
    GArray *parts; /* struct shape_part. See shape_parts(). */
    struct cluster *cluster;
};
typedef struct shape SharedShape;

/* A user, account and QOS, interned for all the jobs that are charged to them. */
struct assoc_qos {
    uint32_t uid;
    uint32_t refs;
    const char *user_name; /* Interned, in lower case. With NULL, the uid says who it is. */
    char *account_name;
    char *qos_name;
    uint64_t revision; /* Of the registry, when the next two were found. */
    const Entity *user;
    const Entity *qos;
    struct effective_limits **limits; /* By partition. See assoc_qos_limits(). */
    size_t limits_count;
};

/* The outcome so far of a job, a task or a whole array. */
struct outcome {
    bool started; /* Also when it ended without starting. */
    bool over;
    Job__State state; /* These two are for one that is over. */
    uint32_t wait_status;
    int least_exit; /* The lowest exit code among an array's tasks. */
    int64_t start_time;
};

struct array {
    uint64_t id;
    struct job_index *records;
    GHashTable *singles; /* A task's index to its record. */
    GPtrArray *ranges;   /* The records that stand for a set of tasks. */

    /* These count records. */
    uint32_t pending;
    uint32_t unfinished;
    uint32_t admitted; /* Those that hold nodes or are queued, which is what a throttle limits. */

    uint32_t throttle;
    struct heap throttled; /* Records that wait for nothing else. */

    /* These outlast the records of the tasks. */
    struct task_set *succeeded;
    struct task_set *failed;
    int64_t last_start;
    struct outcome forgotten; /* The worst of the tasks that have no record. */
    bool is_whole;            /* False if history was asked only about one task, by its own id. */

    struct outcome overall; /* Valid while overall.over is set. */
};

struct member {
    ArrayPart record; /* In a range, record.task is the lowest of the tasks. */
    struct array *array;
    struct task_set *tasks; /* NULL for a single task. */
    bool text_is_stale;     /* job_view() brings record.tasks up to date. */
};

struct job {
    Job record; /* Its terms are shared, and its array is the record of a struct member. */
    char *name;
    struct shape *shape;
    GBytes *details_base; /* These two belong to core/job/details.c. */
    struct details_patch *details_patch;
    struct singleton_link *singleton_link; /* Set if its user has ever used singleton. */
    struct assoc_qos *assoc_qos;

    /* One for each allocation of its run, NULL once that allocation is released. */
    struct node **nodes;
    struct group *group;                 /* While it is queued. */
    struct step_table *step_table;       /* Its steps, once it has had any. */
    struct session_group *session_group; /* Once it has a session, or should have one. */
    int64_t due;                         /* Its next review, while it has a timer_slot. */
    int64_t planned_end; /* As the plan has it, or 0 if the plan does not hold its allocations. */
    uint32_t
        queue_delay; /* See core/queue/adaptive.c. It does not change while the job is queued. */
    uint32_t timer_slot;
    uint32_t queue_slot; /* In its group, or else among its array's throttled records. */
    uint32_t allocs_held;

    uint16_t mail_types; /* As in its details. */
    uint16_t mail_sent;  /* The warnings that this attempt has had. */
    bool unsaved : 1;
    bool end_is_unsaved : 1;
    bool start_is_unsaved : 1;
    bool is_new : 1; /* It has been submitted, and never saved. */
    bool unreviewed : 1;
    bool is_in_backlog : 1;
    bool owes_save : 1;          /* When it leaves the backlog. */
    bool watching : 1;           /* The jobs that it depends on know to wake it. */
    bool is_counted : 1;         /* In the ledger, if one is kept. */
    bool accrues : 1;            /* It has one of the places that a limit on ageing allows. */
    bool launch_is_repeated : 1; /* To a node that may be running it already. */
    bool holds_cpus : 1;
    bool planned_cpus : 1;
    bool excludes_other_users : 1;
};

struct node {
    NodeRecord *record;
    size_t index;
    Hardware size;       /* As it is scheduled. */
    Registration *agent; /* Its last one, without the attempts. NULL before the first. */
    GHashTable *jobs;    /* A job that holds an allocation here, to the index of that allocation. */
    GArray *stale;       /* AttemptId: what must die here before the node gets more work. */
    int64_t heard_us;
    int64_t reboot_issue_us; /* Or when this controller began, if that is later. */
    int64_t registration_time;
    int64_t last_busy_time;
    int64_t clock_offset_seconds;
    char *duplicate_agent_note; /* These three are for core/node/duplicate_agent.c. */
    int64_t duplicate_agent_us;
    int64_t contested_us; /* When a duplicate last found the real agent alive. */
    bool connected;
    bool silent; /* It has been given up for lost. */
    bool unsaved;
};

/* See core/node/isolation.c. */
struct isolation {
    int64_t contact_us; /* When a node was last heard. */
    int64_t lost_us;
    bool lasts;
};

struct cluster {
    struct config *config;
    struct inventory *inventory;
    struct clock_state *clock_state;
    struct isolation isolation;
    struct instant clock;
    int64_t now;         /* The wall clock, in seconds. */
    uint64_t generation; /* These two are as in StoreMark. */
    uint64_t era;
    uint64_t last_job_id;
    uint64_t unfinished_tasks;

    GPtrArray *nodes;         /* In the order of config->nodes. */
    GHashTable *former_nodes; /* By name: the NodeRecord of each that has left the configuration. */
    struct bitmap *single_user; /* The nodes whose agents have no privilege. */
    int64_t silence_check_us;
    int64_t outage_check_us; /* When a reboot or a damped return may next be due. */

    struct job_index *jobs;
    GHashTable *arrays; /* By id. */
    GHashTable *shapes; /* By packed bytes. */
    GHashTable *terms;
    GHashTable *singleton_queues;
    GHashTable *singleton_users; /* A set of uids. */
    GHashTable *assoc_qos_table;
    struct registry *registry;
    struct calendar *calendar; /* For these two, see core/reservation/reservations.h. */
    GHashTable *license_pools;
    struct policy *policy;
    GHashTable *group_ids; /* By name, for AllowGroups. */
    GBytes *details_bases[256];

    GQueue hooked;           /* The ids of jobs whose hooks on the controller may have changed. */
    int64_t health_round_us; /* When the present round of health checks began. */
    size_t health_next;      /* The node whose turn it is. */

    GQueue paused_runs; /* Actions that are between two of their slices. */
    GPtrArray *unreviewed;
    GQueue backlog; /* Ids. No job is forgotten while there are any, since they may ask after it. */
    struct heap timers;
    struct queue *queue;
    GPtrArray *resuming; /* Suspended jobs that wait to have their CPUs back. */
    struct preemptors *preemptors;
    struct gang *gang;
    struct sched_stats *stats; /* Or NULL. */
    bool pass_wanted;
    uint64_t reasons_walk; /* 0 when they are not known. See queue_explain(). */
    uint64_t walks;        /* Numbers each walk of the queue. */
    size_t effort;         /* Of the present slice, in looks at a node. The core has no clock. */
    struct backfill *backfill;
    bool plan_is_stale;
    GHashTable *run_histories; /* By uid. See core/queue/adaptive.c. */

    struct relays *relays;
    struct heap session_timeouts; /* Session groups with a running timeout, on the steady clock. */
    GPtrArray *steps_to_retry;    /* Jobs whose waiting steps may now fit. */
    Step *batch_view;             /* What cluster_step_find() last lent. */

    GHashTable *watches;        /* Who depends on each job, by its id. */
    GHashTable *outcome_cache;  /* Outcomes of ended jobs, cached from the store, by job id. */
    GQueue outcome_cache_order; /* The same, in order of expiry. */
    struct effects *effects;
    GPtrArray *transactions; /* See audit.h. */
};

/* With NULL for a name. Valid until the job's terms change. */
static inline const Terms *job_terms(const struct job *job)
{
    return job->record.terms;
}

static inline struct member *job_member(const struct job *job)
{
    return (struct member *)job->record.array;
}

static inline struct array *job_array(const struct job *job)
{
    return job->record.array ? job_member(job)->array : NULL;
}

/* The tasks of a record that stands for a set of them, or else NULL. */
static inline struct task_set *job_range(const struct job *job)
{
    return job->record.array ? job_member(job)->tasks : NULL;
}

static inline uint32_t job_task_count(const struct job *job)
{
    return job_range(job) ? task_set_count(job_range(job)) : 1;
}

static inline bool job_is_waiting(const struct job *job)
{
    return job->record.state == JOB__STATE__PENDING && !job->record.completing;
}

static inline bool job_is_active(const struct job *job)
{
    return job->record.state == JOB__STATE__RUNNING || job->record.state == JOB__STATE__SUSPENDED;
}

static inline bool job_is_over(const struct job *job)
{
    return job_state_is_final(job->record.state) && !job->record.completing;
}

static inline AttemptId attempt_id_of(const struct job *job)
{
    AttemptId id = ATTEMPT_ID__INIT;
    id.job_id = job->record.id;
    id.attempt = job->record.attempt;
    return id;
}

static inline uint32_t terms_least_minutes(const Terms *terms)
{
    return terms->time_min ? terms->time_min : terms->time_limit;
}

static inline struct node *cluster_node(const struct cluster *cluster, size_t index)
{
    return g_ptr_array_index(cluster->nodes, index);
}

static inline struct partition_config *cluster_partition(const struct cluster *cluster, int index)
{
    return &g_array_index(cluster->config->partitions, struct partition_config, index);
}

static inline const PartitionInfo *shape_part_info(const struct cluster *cluster,
                                                   const struct shape_part *shape_part)
{
    return cluster_partition(cluster, shape_part->partition)->info;
}

/* For bytes that are only borrowed, and so may not own their data. */
static inline GBytes *bytes_copy(GBytes *bytes)
{
    return g_bytes_new(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

static inline void schedule_want(struct cluster *cluster)
{
    cluster->pass_wanted = true;
    cluster->plan_is_stale = true;
    cluster->reasons_walk = 0;
}

/* core/job/index.c: every record, in order of id. */
struct job_index *job_index_new(void);
void job_index_free(struct job_index *index);
void job_index_add(struct job_index *index, struct job *job);
void job_index_remove(struct job_index *index, const struct job *job);
struct job *job_index_after(struct job_index *index, uint64_t id); /* The next one, or NULL. */
struct job *job_find(const struct cluster *cluster, uint64_t id);
struct job *job_after(const struct cluster *cluster, uint64_t id); /* The next one, or NULL. */
struct job *job_of_user_after(const struct cluster *cluster, uint32_t uid, uint64_t id);
void jobs_sort(GPtrArray *jobs);

#define JOB_FOREACH(each, cluster)                                                                 \
    for (struct job * (each) = job_after(cluster, 0); each;                                        \
         (each) = job_after(cluster, (each)->record.id))

/* core/job/shape.c */
struct shape *shape_intern(struct cluster *cluster, GBytes *packed); /* NULL if malformed. */
struct shape *shape_ref(struct shape *shape);
void shape_unref(struct shape *shape);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SharedShape, shape_unref)
/* One for each of its partitions that exists. They last until the configuration changes. */
GArray *shape_parts(struct shape *shape);
const struct demand *shape_part_demand(struct shape *shape, struct shape_part *shape_part);
void shapes_parts_drop(struct cluster *cluster);
void shapes_max_times_renew(struct cluster *cluster);

static inline struct shape_part *shape_part_at(struct shape *shape, size_t index) /* Or NULL. */
{
    GArray *parts = shape->parts ?: shape_parts(shape);
    return index < parts->len ? &g_array_index(parts, struct shape_part, index) : NULL;
}

#define SHAPE_PART_FOREACH(each, shape)                                                            \
    for (struct shape_part * (each) = shape_part_at(shape, 0); each;                               \
         (each) = shape_part_at(shape, (size_t)((each)-shape_part_at(shape, 0)) + 1))

/* core/job/singleton.c */
GHashTable *singleton_queues_new(void);
void singleton_queue_join(struct cluster *cluster, struct job *job);
void singleton_queue_leave(struct cluster *cluster, struct job *job);
void singleton_queue_count_out(struct job *job); /* These two go around a change of state. */
void singleton_queue_count_in(struct cluster *cluster, struct job *job);
void singleton_queue_expect_beside(struct job *job); /* Hints where the next to join belongs. */
/* If it may not, it is reviewed again when it may. */
bool singleton_may_start(struct cluster *cluster, const struct job *job);

/* core/job/terms.c. Unlike job_terms_set(), these do nothing about the consequences of a change. */
GHashTable *terms_table_new(void);
void job_terms_intern(struct cluster *cluster, struct job *job,
                      const Terms *terms); /* NULL: none. */
void job_time_limit_settle(struct cluster *cluster, struct job *job, uint32_t minutes);

/* core/job/details.c */
void job_details_set(struct cluster *cluster, struct job *job, GBytes *packed, uint32_t mail_types);
void job_details_inherit(struct job *job, const struct job *from);
void job_details_drop(struct job *job);
GBytes *job_details_pack(const struct job *job);    /* Caller unrefs. */
Details *job_details_unpack(const struct job *job); /* Caller frees. */

/* core/policy/assoc_qos.c. An entity is NULL if there is none, and has only what is set on it. */
GHashTable *assoc_qos_table_new(void);
void job_assoc_qos_set(struct cluster *cluster, struct job *job,
                       const Terms *terms); /* NULL: none. */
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

/* core/request/access.c */
bool hidden_job_refuse(Fault__Code code, GError **error);
bool uid_coordinates(const struct cluster *cluster, uint32_t uid, const struct job *job);
/* AllowGroups and AllocNodes. */
bool partition_entry_check(const struct cluster *cluster, const struct actor *actor,
                           const PartitionInfo *partition, GError **error);

/* core/job/job.c: records. */
/* Copies the record, and takes `tasks` if it is a range. The caller goes on to set its details. */
struct job *job_create(struct cluster *cluster, const Job *record, struct task_set *tasks,
                       struct shape *shape);
void job_destroy(struct cluster *cluster, struct job *job);
void job_terms_set(struct cluster *cluster, struct job *job, const Terms *terms);
void job_hold_set(struct cluster *cluster, struct job *job, Terms__Hold hold);
void job_shape_set(struct job *job, struct shape *shape);
void job_needs_set(struct job *job); /* The counts of nodes, CPUs and memory that it asks for. */
bool job_view_is_matched(struct job_matcher *matcher, const struct job *job, const Job *view);
bool job_is_matched(struct job_matcher *matcher, struct job *job);
Job *job_view(struct job *job, struct job_copy *copy); /* Its record, as it is stored and listed. */
Outlook *copy_outlook(struct job_copy *copy);
/* With the defaults of the partition that it runs in. */
const Shape *job_shape_as_run(const struct cluster *cluster, const struct job *job);
char *job_label(struct job *job); /* "7" or "7_3". Caller frees. */
void job_touch(struct cluster *cluster, struct job *job);
void job_reason_set(struct cluster *cluster, struct job *job, Job__Reason reason,
                    const char *cause);

/* core/job/state.c: the states of a job. */
struct job_result {
    Job__State state; /* PENDING to requeue it. */
    Job__Reason reason;
    const char *cause;
    uint32_t wait_status;
    uint32_t seconds_ago;
    const struct node *gone_from; /* A node that need not be told to end it. */
};

/* Adds the job to, or with -1 takes it from, every count that depends on its state or tasks. */
void job_counters_update(struct cluster *cluster, struct job *job, int sign);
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

/* core/job/alloc.c: what a run holds on its nodes. */
void allocs_take(struct cluster *cluster, struct job *job, struct node **nodes); /* Takes nodes. */
void allocs_claim(struct cluster *cluster, const struct job *job, enum claim_parts parts);
void allocs_unclaim(struct cluster *cluster, const struct job *job, enum claim_parts parts);
void allocs_cpus_hold(struct cluster *cluster, struct job *job, bool hold);
bool allocs_cpus_are_free(const struct cluster *cluster, const struct job *job);
void alloc_release(struct cluster *cluster, struct job *job, size_t index);
bool job_touches(const struct job *job, const struct bitmap *nodes);
bool alloc_find(const struct node *node, const struct job *job, size_t *index);
/* The job, if that is its present attempt and it still has an allocation of the node. */
struct job *attempt_find(const struct cluster *cluster, const struct node *node,
                         const AttemptId *id, size_t *alloc_index);
char *placement_hostlist(const struct cluster *cluster, const struct placement *placement);
GPtrArray *node_jobs(const struct node *node); /* A copy, in order of id. Caller frees. */

/* core/step/table.c and core/step/state.c: see also core/step/steps.h. A place is an index in
 * Run.allocs. */
void step_table_list(const struct job *job, GPtrArray *steps); /* Those that users see, by id. */
void step_table_drop(struct cluster *cluster, struct job *job);
void steps_job_end(struct cluster *cluster, struct job *job);
void steps_node_fail(struct cluster *cluster, struct job *job, size_t place, const char *cause);
void steps_node_leave(struct cluster *cluster, struct job *job, size_t place);
void steps_resend(struct cluster *cluster, const struct job *job, size_t place);

/* core/step/queue.c */
void waiting_steps_run(struct cluster *cluster);

/* core/step/session.c */
struct heap session_timeouts_new(void);
void session_timeouts_expire(struct cluster *cluster);
int64_t session_timeouts_next_due(const struct cluster *cluster);
void job_session_group_begin(struct cluster *cluster, struct job *job);
void job_session_group_end(struct cluster *cluster, struct job *job);
void job_sessions_notify(struct cluster *cluster, struct job *job);
bool job_other_user_refuse(const struct actor *actor, const struct job *job, GError **error);

/* core/step/mpi.c. A node that has not yet registered may serve any kind. */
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

/* core/job/ending.c */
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

/* core/job/orders.c. EVERY_ALLOC stands for each allocation that is still held. */
#define EVERY_ALLOC SIZE_MAX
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

/* core/job/arrays.c */
struct array *array_find(const struct cluster *cluster, uint64_t id);
struct array *array_obtain(struct cluster *cluster, uint64_t id);
void array_free(void *data);
const struct job *array_any_record(const struct array *array); /* NULL if it has none. */
bool array_has_records(const struct array *array);
GPtrArray *array_records(const struct array *array); /* In order of id. Caller frees. */
struct job *array_task_find(const struct array *array, uint32_t task);
void array_start_note(struct array *array, int64_t start_time, bool has_ended, int64_t now);
void array_starts_recount(struct array *array, int64_t now); /* After its tasks' dates moved. */
void array_join(struct cluster *cluster, struct job *job, const ArrayPart *part,
                struct task_set *tasks);
void array_leave(struct job *job);
bool array_split_check(const struct job *job, const struct task_set *tasks, GError **error);
/* The record that stands for just these tasks of a range, made if need be. */
struct job *array_split(struct cluster *cluster, struct job *job, const struct task_set *tasks);
struct job *array_split_first(struct cluster *cluster, struct job *job); /* One task's record. */
void array_outcome_note(struct job *job, bool over);

/* core/request/action_run.c. Whether the user's jobs must not start yet, since an action is partway
 * through. */
bool action_runs_delay(const struct cluster *cluster, uint32_t uid);

/* core/job/history.c: what became of jobs, whether or not they still have a record. */
bool outcome_find(const struct cluster *cluster, uint64_t id, struct outcome *outcome);
struct owner owner_find(const struct cluster *cluster, uint64_t id); /* If its outcome is known. */
bool outcome_find_task(const struct cluster *cluster, uint64_t id, uint32_t task,
                       struct outcome *outcome);
void job_forget(struct cluster *cluster, struct job *job);
/* Appends the ids that the dependency names and only history knows. */
void outcomes_want(const struct cluster *cluster, const char *dependency, GArray *ids);
int64_t outcome_cache_expire(struct cluster *cluster); /* When it is next needed. */

/* core/job/dependencies.c */
GHashTable *watches_new(void);
bool dependency_outcome_find(const struct cluster *cluster, const struct dependency *item,
                             struct outcome *outcome);
bool dependency_needs_outcome(const struct dependency *item);

struct dependency_review {
    enum dependency_state state;
    int64_t due;
    char *cause; /* Of a failure that is new. Caller frees. */
};

struct dependency_review dependencies_review(struct cluster *cluster, struct job *job);
void dependents_wake(struct cluster *cluster, const struct job *job);
int64_t dependents_need_until(const struct cluster *cluster, uint64_t id);

/* core/request/dependency_check.c */
/* What a new list leaves to wait for. `job` and `tasks` are NULL at submission. Caller frees. */
char *dependencies_check(struct cluster *cluster, const char *text, const struct job *job,
                         const struct task_set *tasks, GPtrArray *notes, GError **error);

/* core/job/review.c */
struct heap timers_new(void);
void job_review_want(struct cluster *cluster, struct job *job);
void reviews_run(struct cluster *cluster);
void timers_fire(struct cluster *cluster);
void job_timer_move(struct cluster *cluster, struct job *job, int64_t seconds);

/* core/job/requeue.c. The delay is set while the job still has the run that ended with `outcome`.
 */
void job_requeue_delay_set(struct cluster *cluster, struct job *job, Job__State outcome);
bool job_awaits_requeue_delay(const struct job *job);
char *job_requeue_delay_cause(const struct cluster *cluster, const struct job *job); /* Or NULL. */

/* core/job/backlog.c. The first two are job_review_want() and job_touch(), unless the round has
 * enough. */
void job_review_soon(struct cluster *cluster, struct job *job);
void job_touch_soon(struct cluster *cluster, struct job *job);
bool backlog_step(struct cluster *cluster); /* Takes up one job. False if there is none. */
void backlog_advance(struct cluster *cluster);

/* core/request/request.c: the checks that submissions and updates share. */
bool actor_is_granted(const struct actor *actor, const char *field);
bool terms_check(const struct actor *actor, const Terms *terms, const Terms *before,
                 GError **error);
bool details_check(const struct actor *actor, const Details *details, const Details *before,
                   GError **error);
bool spec_size_check(const JobSpec *spec, GError **error);
/* The shape with the site's defaults, if its partitions take it for these terms. */
struct shape *shape_admit(struct cluster *cluster, const struct actor *actor, const Shape *request,
                          const Terms *terms, GPtrArray *notes, GError **error);
/* How a job would fare in one partition. Sets the error unless it fits. */
enum verdict shape_part_evaluate(struct shape *shape, struct shape_part *shape_part,
                                 const Terms *terms, GError **error);
int64_t terms_too_late_time(const Terms *terms); /* From when a start would miss the deadline. */
uint32_t partition_default_minutes(const PartitionInfo *partition);
void note_add(GPtrArray *notes, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* core/request/update.c */
struct revision;
typedef struct revision Revision;
/* Checks an update of the job, or of these tasks of it, and changes nothing. */
JobSpec *job_spec_copy(const struct job *job); /* Caller frees. */
struct revision *revision_new(struct cluster *cluster, const struct actor *actor, struct job *job,
                              const struct task_set *tasks, const JobUpdate *update,
                              GPtrArray *notes, GError **error);
void revision_apply(struct cluster *cluster, struct job *job, const struct revision *revision);
void revision_free(struct revision *revision);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Revision, revision_free)
bool time_limit_shift(uint32_t *limit, int32_t change, GError **error); /* A job's or a step's. */

/* core/job/shrink.c */
/* The nodes of the host list, if the job may keep just those. Caller frees. */
struct bitmap *shrinking_check(const struct cluster *cluster, const struct job *job,
                               const char *nodes, GError **error);
void job_shrink(struct cluster *cluster, struct job *job, const struct bitmap *kept);
size_t job_allocs_kept(const struct job *job);
/* The job runs on without that allocation, which its node may still have to release. */
void alloc_give_up(struct cluster *cluster, struct job *job, size_t alloc_index);
/* `listed` borrows the nodes. */
void shrinking_show(const struct job *job, struct job_copy *listed, GString *nodes);

/* core/request/top.c. Only a job that `may_rise` can pass other users' jobs too. */
void job_top(struct cluster *cluster, struct job *job, bool may_rise);

/* core/node/devices.c */
void node_devices_refresh(struct cluster *cluster, const struct node *node); /* In the inventory. */
/* Until its GPUs' files are known, nothing that it launched could be confined. */
bool node_awaits_detection(const struct cluster *cluster, const struct node *node);
char *node_devices_fault(const struct cluster *cluster, const struct node *node); /* Or NULL. */
char *node_mig_fault(const struct cluster *cluster,
                     const struct node *node); /* If MIG may be why. */
/* Sets members of a heap message. */
void node_devices_settings_fill(const struct cluster *cluster, const struct node *node,
                                NodeSettings *settings);
void node_devices_notes_add(const struct cluster *cluster, const struct node *node,
                            GPtrArray *notes);
void job_gpu_samples_note(struct cluster *cluster, const struct job *job, const struct node *node,
                          const Usage *usage);

/* core/node/device_totals.c. Those with no arena set members of a heap message. */
void node_devices_describe(const struct cluster *cluster, const struct node *node, NodeInfo *info,
                           struct arena *arena);
void partition_devices_describe(const struct cluster *cluster, const struct bitmap *nodes,
                                PartitionInfo *info);
/* The allocations' sum of what AccountingStorageTRES names, as in Job.requested_gres. */
void gres_tres_set(const struct cluster *cluster, char **text, NodeAlloc *const *allocs,
                   size_t count);

/* core/node/nodes.c */
struct node *node_new(struct cluster *cluster, const char *name);
void node_free(void *data);
struct node *node_find(const struct cluster *cluster, const char *name);
struct node *node_of_agent(const struct cluster *cluster, const char *name_or_host);
struct node_config *node_config(const struct cluster *cluster, const struct node *node);
void node_refresh(struct cluster *cluster, struct node *node); /* Tells the inventory of it. */
void node_touch(struct cluster *cluster, struct node *node);   /* Also has it saved. */
void node_hardware_check(struct cluster *cluster, struct node *node);
void node_drain(struct cluster *cluster, struct node *node, const char *reason);
void node_state_set(struct cluster *cluster, struct node *node, NodeUpdate__State state,
                    const char *reason, uint32_t uid);
void node_mark_responding(struct cluster *cluster, struct node *node, bool first_time);
void node_reason_set(struct cluster *cluster, struct node *node, const char *reason, uint32_t uid);
void node_reason_clear(struct cluster *cluster, struct node *node); /* If it is in service. */
void node_down_mark(NodeRecord *record); /* For an outage, which no administrator asked for. */
bool node_is_in_service(const NodeRecord *record);
void node_future_end(struct cluster *cluster, struct node *node); /* If it is in that state. */
bool node_spans_machine(const struct cluster *cluster, const struct node *node);
int64_t nodes_silence_check(struct cluster *cluster); /* When it is next needed, or NEVER. */

/* core/node/reconcile.c */
void node_launches_resend(struct cluster *cluster, struct node *node);
void stale_attempt_add(struct cluster *cluster, struct node *node, const AttemptId *id);
void stale_attempt_remove(struct cluster *cluster, struct node *node, const AttemptId *id);

/* reconfigure.c */
void config_install(struct cluster *cluster, struct config *config);
void queue_reset(struct cluster *cluster); /* The next reviews build it afresh. */

/* effects.c */
struct effects *effects_new(void);
void effects_free(struct effects *effects);
struct arena *effects_arena(struct cluster *cluster); /* Lasts until the effects are taken. */
void effect_job_save(struct cluster *cluster, struct job *job);
/* Saves the attempt as it is now but for its state, ahead of the attempt that follows it. */
void effect_attempt_save(struct cluster *cluster, struct job *job, Job__State state);
void effect_node_save(struct cluster *cluster, struct node *node);
void effect_order(struct cluster *cluster, const struct node *node, const Order *order,
                  uint64_t payload_id);
void effect_progress(struct cluster *cluster, uint64_t job_id);
void effect_submission_leave(struct cluster *cluster, uint64_t id);
/* The record that is sent, which the caller may amend. */
Job *effect_mail(struct cluster *cluster, struct job *job, struct mail_news news);
void timeline_add(struct cluster *cluster, const struct job *job, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* stats.c. Each does nothing unless stats are attached. */
enum cycle { CYCLE_PASS, CYCLE_BACKFILL };
void stats_cycle_begin(struct cluster *cluster);
void stats_cycle_end(struct cluster *cluster, enum cycle cycle);
void stats_search_count(struct cluster *cluster);
void stats_submission_count(struct cluster *cluster, const struct job *job);
void stats_state_count(struct cluster *cluster, const struct job *job, Job__State next);
/* core/job/hooks.c: what PrologSlurmctld and EpilogSlurmctld hold up, and what hooks' outcomes
 * mean. */
void hooks_job_start(struct cluster *cluster, struct job *job);
void hooks_schedule(struct cluster *cluster, struct job *job); /* After a change of state. */
bool job_awaits_prologs(const struct job *job);                /* Its launch is held back. */
void hooks_alloc_prolog_clear(struct cluster *cluster, struct job *job,
                              size_t alloc_index); /* No Prolog runs. */
void hooks_ending_take(struct cluster *cluster, struct job *job, struct node *node,
                       const Ending *ending);
/* Returns false for a report that is about a real step. */
bool hooks_progress_take(struct cluster *cluster, const char *name, const StepEnding *report);

/* core/node/health.c */
int64_t health_checks_order(struct cluster *cluster); /* When it is next needed, or NEVER. */

/* core/job/mail.c */
void mail_address_review(const Details *details, GPtrArray *notes);
void mail_if_wanted(struct cluster *cluster, struct job *job, Details__Mail occasion);
void mail_start(struct cluster *cluster, struct job *job);
void mail_end(struct cluster *cluster, struct job *job);
/* Sends the warnings of the time limit that are due, and returns when the next one is. */
int64_t mail_warnings(struct cluster *cluster, struct job *job);
