/*
 * The bottom of the core: the records of jobs, steps and nodes, the clock, and the round's effects.
 *
 * Each directory of the core calls only those before it in this order:
 *
 *     state job queue reservation policy placement preempt schedule step node request
 *
 * The files at the top of core come last. To reach any that is later, there is struct core_events.
 */
#pragma once

#include "base/fault.h"
#include "base/heap.h"
#include "base/input_limits.h"
#include "base/order.h"
#include "core/cluster.h"
#include "model/job.h"
#include "model/tasks/set.h"
#include "proto/message.h"
#include "sched/placement.h"

/* A moment that never comes. */
#define NEVER INT64_MAX

/* Tools know it as the exit code "0:125". */
#define OUT_OF_MEMORY_STATUS 125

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
    GPtrArray *limits; /* By partition, or NULL. See assoc_qos_limits(). */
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
    GBytes *details_base; /* These two belong to details.c. */
    struct details_patch *details_patch;
    struct singleton_link *singleton_link; /* Set if its user has ever used singleton. */
    struct assoc_qos *assoc_qos;

    /* One for each allocation of its run, NULL once that allocation is released. */
    struct node **nodes;
    struct group *group;                 /* While it is queued. */
    struct step_table *step_table;       /* Its steps, once it has had any. */
    struct session_group *session_group; /* Once it has a session, or should have one. */
    int64_t due;                         /* Its next review, while it has a timer_slot. */
    int64_t planned_end;  /* As the plan has it, or 0 if the plan does not hold its allocations. */
    uint32_t queue_delay; /* See core/queue/adaptive.c. Fixed while the job is queued. */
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

/* See isolation.c. */
struct isolation {
    int64_t contact_us; /* When a node was last heard. */
    int64_t lost_us;
    bool lasts;
};

/* The sessions on one job or step, and the timeout that runs while it has no owner session. */
struct session_group {
    struct job *job;
    struct step *step; /* NULL when it is the job's own. */
    GQueue sessions;
    uint32_t owner_count; /* The sessions that own it, and do not only watch. */
    uint32_t timer_slot;
    int64_t due_us;
    bool is_probing;         /* The timeout now waits for the command's host to answer. */
    GPtrArray *held_endings; /* See core/step/late_finish.h. Its timer runs while there are any. */
    bool has_released_endings;
};

struct step {
    Step *record;
    GArray *places;   /* uint32_t: each allocation's index in Run.allocs, in rising order. */
    Payload *payload; /* For ordering its launch again. A restart loses it. */
    GBytes *token;    /* Its key in the step table. */
    /* Its job is NULL once it has left the step table, and only sessions keep it. */
    struct session_group session_group;
    GList link; /* Among those that run. */
    uint32_t nodes_left;
    bool unsaved;
};

struct session {
    void *holder;
    uint64_t job_id;
    struct session_group
        *session_group; /* Its subject's. NULL while it waits for a step, and once it is refused. */
    GList link;         /* In its session group or its line. */
    GList changed_link; /* Its data is set while it is among the effects. */
    bool is_owner;
    const char *relay; /* These two are as in Job. */
    uint32_t pid;
    GError *refusal;

    /* These are for one that waits for a step. */
    const StepCreate *create;
    struct step_line *line;
    uint64_t arrival;
};

/*
 * How the lower subsystems tell the higher ones what has happened. Each is called at once, and
 * core/events.c says who hears it.
 */
struct core_events {
    void (*job_created)(struct cluster *cluster, struct job *job);
    /* Its rank or its state is about to change. Its next review queues it again. */
    void (*job_dequeue)(struct cluster *cluster, struct job *job);
    /* With -1 before a change to what it uses or asks for, and with 1 after it. */
    void (*job_count)(struct cluster *cluster, struct job *job, int sign);
    void (*job_state_changed)(struct cluster *cluster, struct job *job);
    /* The job or its attempt. `run_seconds` is 0 only if it was neither running nor suspended. */
    void (*job_ended)(struct cluster *cluster, struct job *job, uint64_t run_seconds);
    /* It has changed, or its timer is due. Returns when to review it again, or NEVER. */
    int64_t (*job_review)(struct cluster *cluster, struct job *job);
    void (*job_destroyed)(struct cluster *cluster,
                          struct job *job); /* Before any of it is freed. */

    /* The job can no longer use that allocation, though its node may have yet to release it. */
    void (*alloc_lost)(struct cluster *cluster, struct job *job, size_t alloc_index,
                       const char *cause);
    void (*alloc_released)(struct cluster *cluster, struct job *job, size_t alloc_index,
                           struct node *node);
    /* An Ending that was held back may now be acted on: see core/step/late_finish.h. */
    void (*ending_released)(struct cluster *cluster, const char *node, const Ending *ending);

    /* These two come while cluster->now is still as it was: see clock.c. */
    void (*clock_stepped)(struct cluster *cluster, int64_t seconds);
    /*
     * The jobs after `last_restored` were dated before the gap since the last controller was known.
     */
    void (*clock_gap_found)(struct cluster *cluster, uint64_t last_restored, int64_t seconds);
};

struct cluster {
    const struct core_events *events;
    struct config *config;
    struct instant clock;
    int64_t now;         /* The wall clock, in seconds. */
    uint64_t generation; /* These two are as in StoreMark. */
    uint64_t era;

    GPtrArray *nodes;         /* In the order of config->nodes. */
    GHashTable *former_nodes; /* By name: the NodeRecord of each that has left the configuration. */
    struct bitmap *single_user; /* The nodes whose agents have no privilege. */
    struct inventory *inventory;

    uint64_t last_job_id;
    uint64_t saved_job_id; /* As the driver was last told. */
    uint64_t unfinished_tasks;
    GPtrArray *resuming; /* Suspended jobs that wait to have their CPUs back. */

    struct registry *registry;
    struct ledger *ledger;
    GHashTable *group_ids; /* By name, for AllowGroups. */

    bool pass_wanted;
    int64_t roll_call_end_us; /* No job starts unless this is 0: see cluster_roll_call_begin(). */
    bool plan_is_stale;
    uint64_t walks;        /* Numbers each walk of the queue. */
    uint64_t reasons_walk; /* 0 when they are not known. See queue_explain(). */
    size_t effort;         /* Of the present slice, in looks at a node. The core has no clock. */

    /* The rest each belong to one subsystem, and are in the order of those. */
    struct job_index *jobs;
    GBytes *details_bases[256];
    struct clock_state *clock_state;
    struct isolation isolation;
    struct effects *effects;
    struct sched_stats *stats; /* Or NULL. */
    struct job_table *job_table;
    struct queue *queue;
    struct calendar *calendar;
    struct licenses *licenses;
    struct policy *policy;
    struct backfill *backfill;
    struct preemptors *preemptors;
    struct gang *gang;
    struct steps *steps;
    struct node_timers *node_timers;
};

enum cycle { CYCLE_PASS, CYCLE_BACKFILL };

/* The latest pause, or the gap since the last controller. Those close together count as one. */
struct absence {
    int64_t seconds_since_start;
    int64_t seconds_since_end; /* INT64_MAX if there has been none. */
};

/* index.c: every record, in order of id. */
struct job_index *job_index_new(void);
void job_index_free(struct job_index *index);
void job_index_add(struct job_index *index, struct job *job);
void job_index_remove(struct job_index *index, const struct job *job);
struct job *job_index_after(struct job_index *index, uint64_t id); /* The next one, or NULL. */
struct job *job_find(const struct cluster *cluster, uint64_t id);
struct job *job_after(const struct cluster *cluster, uint64_t id); /* The next one, or NULL. */
struct job *job_of_user_after(const struct cluster *cluster, uint32_t uid, uint64_t id);
void jobs_sort(GPtrArray *jobs);

/* details.c */
void job_details_set(struct cluster *cluster, struct job *job, GBytes *packed, uint32_t mail_types);
void job_details_inherit(struct job *job, const struct job *from);
void job_details_drop(struct job *job);
GBytes *job_details_pack(const struct job *job);    /* Caller unrefs. */
Details *job_details_unpack(const struct job *job); /* Caller frees. */

/* job.c */
Job *job_view(struct job *job, struct job_copy *copy); /* Its record, as it is stored and listed. */
Outlook *copy_outlook(struct job_copy *copy);
char *job_label(struct job *job);        /* "7" or "7_3". Caller frees. */
char *user_change_cause(const Job *job); /* NULL unless it is held for one. Caller frees. */

/* node.c */
GPtrArray *node_jobs(const struct node *node); /* A copy, in order of id. Caller frees. */
/* Until its GPUs' files are known, nothing that it launched could be confined. */
bool node_awaits_detection(const struct cluster *cluster, const struct node *node);
struct node *node_find(const struct cluster *cluster, const char *name);
struct node *node_of_agent(const struct cluster *cluster, const char *name_or_host);
struct node_config *node_config(const struct cluster *cluster, const struct node *node);
bool node_is_in_service(const NodeRecord *record);
/* Whether its agent asks a driver about its GPUs, without which they cannot be numbered. */
bool node_gres_needs_report(const struct node_gres *node_gres);

/* notes.c */
void note_add(GPtrArray *notes, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* effects.c */
struct effects *effects_new(void);
void effects_free(struct effects *effects);
void effects_take(struct cluster *cluster, const struct effect_sink *sink);
struct arena *effects_arena(struct cluster *cluster); /* Lasts until the effects are taken. */
void effect_job_save(struct cluster *cluster, struct job *job);
/* Saves the attempt as it is now but for its state, ahead of the attempt that follows it. */
void effect_attempt_save(struct cluster *cluster, struct job *job, Job__State state);
void effect_node_save(struct cluster *cluster, struct node *node);
void effect_order(struct cluster *cluster, const struct node *node, const Order *order,
                  uint64_t payload_id);
void effect_transaction(struct cluster *cluster, const Transaction *transaction);
void effect_hook_changed(struct cluster *cluster, uint64_t job_id);
void effect_command_probe(struct cluster *cluster, const char *relay, const SilentCommand *command);
void effect_progress(struct cluster *cluster, uint64_t job_id);
void effect_submission_leave(struct cluster *cluster, uint64_t id);
/* The record that is sent, which the caller may amend. */
Job *effect_mail(struct cluster *cluster, struct job *job, struct mail_news news);
void timeline_add(struct cluster *cluster, const struct job *job, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
/* Those of this round. They would reach a new link ahead of a repeated launch of their job. */
void effect_step_orders_drop(struct cluster *cluster, const struct node *node);
void effect_step_save(struct cluster *cluster, struct step *step);
void effect_step_flush(struct cluster *cluster, struct step *step); /* Before it is freed. */
void effect_session_changed(struct cluster *cluster, struct session *session);
void effect_session_drop(struct cluster *cluster, struct session *session);

/* stats.c. Each does nothing unless stats are attached. */
void stats_cycle_begin(struct cluster *cluster);
void stats_cycle_end(struct cluster *cluster, enum cycle cycle, size_t queue_entries);
void stats_search_count(struct cluster *cluster);
void stats_submission_count(struct cluster *cluster, const struct job *job);
void stats_state_count(struct cluster *cluster, const struct job *job, Job__State next);

/* clock.c */
struct clock_state *clock_state_new(struct instant now);
void clock_state_free(struct clock_state *clock_state);
void clock_take(struct cluster *cluster, const struct effect_sink *sink);
/* The date without recent forward steps, which may be mistakes and be undone. */
int64_t clock_safe_date(const struct cluster *cluster);
struct absence clock_last_absence(const struct cluster *cluster);
/* For each Registration, before the node's record follows it, and for each heartbeat. */
void clock_node_register(struct cluster *cluster, struct node *node);
void clock_node_follow(struct cluster *cluster, struct node *node, const NodeLoad *load);
/* How long ago it happened. A report may have waited, unread, for a controller that was paused. */
uint32_t ending_seconds_ago(const struct cluster *cluster, const struct node *node,
                            const NodeAlloc *alloc, const Ending *ending);

/* isolation.c */
void isolation_end(struct cluster *cluster); /* A node has been heard. */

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

/* Long work stops after a millisecond or two, so that commands are answered meanwhile. */
static inline bool slice_is_spent(const struct cluster *cluster)
{
    return cluster->effort >= 10000;
}

#define JOB_FOREACH(each, cluster)                                                                 \
    for (struct job * (each) = job_after(cluster, 0); each;                                        \
         (each) = job_after(cluster, (each)->record.id))

static inline bool step_is_running(const struct step *step)
{
    return step->record->state == JOB__STATE__RUNNING;
}

static inline uint32_t step_place(const struct step *step, size_t index)
{
    return g_array_index(step->places, uint32_t, index);
}

/* For a step of the clock. 0 stands for no date, and stays. */
static inline void date_move(int64_t *date, int64_t seconds)
{
    if (*date)
        *date += seconds;
}
