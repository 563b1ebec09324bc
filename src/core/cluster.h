/*
 * The controller's centre: jobs, nodes and the rules between them. It has no clock, socket or file.
 *
 * Its driver works in rounds: set the time, hand in any number of events, call cluster_advance(),
 * then take the effects. The driver stores the changes in one transaction, and only afterwards lets
 * the round's orders, notices and replies out.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "accounts/ledger.h"
#include "config/config.h"
#include "model/user_list.h"
#include "proto/agent.pb-c.h"

struct arena;
struct cluster;
typedef struct cluster Cluster;

struct instant {
    int64_t wall_us;   /* For dates that users see and give. It may be set: see state/clock.c. */
    int64_t steady_us; /* For measuring silence. It stands still while the driver cannot listen. */
    int64_t boot_us;   /* Since the host's boot, pauses and sleep included. */
};

struct actor {
    const Caller *caller;
    bool is_admin;
    bool is_operator;    /* See actor_is_operator(). */
    const char *host;    /* Where its job is submitted from, if it has one. */
    const char *relay;   /* The agent that it calls through, as in Job, or NULL. */
    const char *granted; /* The fields that job_submit.lua set, as in "terms.nice", or NULL. */
    const char *name;    /* The caller's, or NULL if the name service has not given one. */
};

static inline struct user_id actor_id(const struct actor *actor)
{
    return (struct user_id){ actor->caller->uid, actor->name };
}

/* Who has rights over a job. */
struct owner {
    struct user_id user;
    const char *account;
};

struct owner job_owner(const Job *job); /* It borrows the job's strings. */

static inline bool actor_owns(const struct actor *actor, const Job *job)
{
    return user_id_equal(actor_id(actor), job_owner(job).user);
}

/* An operator manages every job and account, but not nodes, partitions or QOS. */
static inline bool actor_is_operator(const struct actor *actor)
{
    return actor->is_admin || actor->is_operator;
}

/* A job as it is stored and listed. Borrowed until the cluster is next called. */
struct job_record {
    const Job *job;
    GBytes *shape;
    GBytes *details;
    bool is_ending;   /* Only in the first save that shows its attempt as over. */
    bool is_new;      /* Likewise for its submission, */
    bool is_starting; /* and for the start of its attempt. */
};

/* A job's record, to list or amend. It points into itself, and borrows the rest from the job. */
struct job_copy {
    Job job;
    Terms terms;
    Outlook outlook;
};

/* How a job or some tasks of an array ended, as history has it. */
struct stored_outcome {
    uint64_t job_id;
    uint64_t array_job_id; /* 0 outside an array. */
    const char *tasks;     /* As in "3" or "5-7". */
    Job__State state;
    uint32_t wait_status;
    int64_t start_time;
    int64_t end_time;
    struct owner owner;
};

struct mail_news {
    Details__Mail occasion;
    bool is_summary; /* Of a whole array. At its end, the record has its worst task's outcome. */
    int least_exit;  /* These two are for the end of a whole array. */
    bool is_mixed;   /* Some tasks completed, and some did not. */
};

/*
 * What a round changed and wants done: the only way by which anything leaves the core unasked. Each
 * argument is borrowed for the call. A driver leaves NULL those that it has no use for.
 */
struct effect_sink {
    void *context;

    /* These come first, and what they make the core do is part of the same round. */
    void (*session_changed)(void *context, void *holder); /* See cluster_session_read(). */
    void (*hook_changed)(void *context, uint64_t job_id); /* See cluster_hook_owed(). */
    /* Its host should be asked whether it is only stopped. See cluster_command_stopped(). */
    void (*command_probe)(void *context, const char *relay, const SilentCommand *command);

    /* To be stored, in one transaction. */
    void (*job_save)(void *context, const struct job_record *record); /* By id and attempt. */
    void (*step_save)(void *context, const Step *step);               /* By job, attempt and id. */
    void (*node_save)(void *context, const NodeRecord *record);
    void (*timeline_add)(void *context, const TimelineEntry *entry);
    void (*transaction_save)(void *context, const Transaction *transaction); /* See audit.h. */
    entity_saver *entity_save;
    usage_saver *usage_save;
    void (*reservations_save)(void *context, const Reservations *all);
    void (*last_job_id_save)(void *context, uint64_t id);
    /* This comes last. Except after a clock step, it only joins a commit that has other changes. */
    void (*clock_save)(void *context, const ClockRecord *record);
    bool (*has_changes)(void *context); /* NULL: it always has. */

    /*
     * To be let out once that is stored.
     *
     * The driver fills in an order's generation and epoch. With a payload_id, it also gives the
     * Launch the payload of that submission. An order for a node that is not connected is dropped,
     * and made again when the node registers.
     */
    void (*order_send)(void *context, const char *node, const Order *order, uint64_t payload_id);
    /* The answer of cluster_job_await() for this id may have changed. */
    void (*job_progress)(void *context, uint64_t job_id);
    void (*mail_send)(void *context, const struct job_record *record, struct mail_news news);
    /* A job, or the last task of an array, has left the queue. */
    void (*submission_leave)(void *context, uint64_t id);
};

/* Sets the state and reason that a pending reboot implies, in a shallow copy. Allocates nothing. */
void node_reboot_show(NodeRecord *listed);
/* Takes out of a shallow copy of a record what only administrators may see. */
void node_record_censor(NodeRecord *listed);

/* Start-up: restore what is stored, cache the wanted outcomes, then finish. Takes the config. */
struct cluster *cluster_new(struct config *config, uint64_t last_job_id, struct instant now);
/* Names the store, so that attempts that another store launched are not taken for this one's. */
void cluster_generation_set(struct cluster *cluster, uint64_t generation);
void cluster_era_set(struct cluster *cluster, uint64_t era); /* See StoreMark. */
/* Before all else that is restored. `boot_id` names the boot that instant.boot_us counts from. */
void cluster_clock_restore(struct cluster *cluster, const ClockRecord *stored, const char *boot_id);
void cluster_node_restore(struct cluster *cluster, const NodeRecord *record);
/* The latest attempt of each job that is unfinished, completing or younger than MinJobAge. */
void cluster_job_restore(struct cluster *cluster, const struct job_record *record);
/* After the jobs: each step that runs, or that ended less than SESSION_TIMEOUT_SECONDS ago. */
void cluster_step_restore(struct cluster *cluster, const Step *stored);
GArray *cluster_restore_outcomes_wanted(struct cluster *cluster); /* uint64_t ids. Caller frees. */
/* Fails if finishing would end a job whose node the configuration lacks. */
bool cluster_restore_check(struct cluster *cluster, GError **error);
void cluster_restore_finish(struct cluster *cluster);
void cluster_free(struct cluster *cluster);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Cluster, cluster_free)

/* What sdiag shows of the core. It is the driver's, and no decision depends on it. */
struct sched_stats {
    int64_t (*stopwatch_us)(void);
    Diagnostics figures;
    Diagnostics__Cycles passes;
    Diagnostics__Cycles backfill;

    int64_t began_us; /* These three are of the present cycle. */
    uint64_t searches;
    uint64_t started_before;
};
void cluster_stats_attach(struct cluster *cluster, struct sched_stats *stats);
void cluster_job_counts_fill(const struct cluster *cluster, Diagnostics *figures);

/* Rounds. */
void cluster_time_set(struct cluster *cluster, struct instant now);
/* Fires due timers and starts jobs. Returns microseconds until it is next needed, or -1. */
int64_t cluster_advance(struct cluster *cluster);
void cluster_effects_take(struct cluster *cluster, const struct effect_sink *sink);
uint64_t cluster_last_job_id(const struct cluster *cluster);
int64_t cluster_date(const struct cluster *cluster);
/* Whatever is dated earlier is at least that old, however the clock was set meanwhile. */
int64_t cluster_date_before(const struct cluster *cluster, int64_t seconds);
bool cluster_is_isolated(const struct cluster *cluster); /* It hears none of its nodes. */

/*
 * History. Before a submission or an update with a dependency, the driver asks which of the named
 * jobs are no longer in memory, and caches each stored outcome with that id or array id.
 */
GArray *cluster_outcomes_wanted(const struct cluster *cluster, const char *dependency);
void cluster_outcome_cache(struct cluster *cluster, const struct stored_outcome *stored);

/* Events from commands. Each checks the actor's right to the job, and may add to `notes`. */
Submitted *cluster_submit(struct cluster *cluster, const struct actor *actor, const Submit *submit,
                          GPtrArray *notes, GError **error);
bool cluster_nodes_update(struct cluster *cluster, const struct actor *actor,
                          const NodeUpdate *update, GError **error);
bool cluster_partition_update(struct cluster *cluster, const PartitionUpdate *update,
                              GError **error);
/* Takes the config if it succeeds. Refuses one that drops a node or partition that jobs need. */
bool cluster_reconfigure(struct cluster *cluster, struct config *config, GError **error);
/* The same, but what commands have changed stays, unless this config changes the same key. */
bool cluster_config_merge(struct cluster *cluster, struct config *config, GError **error);

bool cluster_job_finish(struct cluster *cluster, const struct actor *actor, const JobFinish *finish,
                        GError **error);

/*
 * An action on jobs, a record at a time. It borrows its arguments, stays valid from one round to
 * the next, and must be freed before the cluster is.
 */
struct action_run;
struct action_run *action_run_new(struct cluster *cluster, const struct actor *actor,
                                  const JobAction *action, GPtrArray *notes, GError **error);
bool action_run_step(struct action_run *run); /* False once it is done. */
/*
 * Call this before a round ends with the action unfinished. Until it is freed, no job starts for
 * the users whose jobs it has touched, or a half-cancelled queue would start what is about to be
 * cancelled.
 */
void action_run_pause(struct action_run *run);
/* Moves its new faults, each a JobFault, and returns how many records it has acted on in all. */
uint64_t action_run_collect(struct action_run *run, GPtrArray *faults);
void action_run_free(struct action_run *run);

/*
 * A session ties a command such as srun to a job or a step: see SessionOpen. Its `holder` is the
 * driver's handle for the command. End every session before the cluster is freed.
 */
struct session;
struct session *cluster_session_open(struct cluster *cluster, const struct actor *actor,
                                     const SessionOpen *request, void *holder, GError **error);
/*
 * Opens a session on a new step, or on the one that this token made before. If the step must wait,
 * `wait` says why, for the caller to free, and the session is notified once it starts. Borrows the
 * request.
 */
struct session *cluster_step_request(struct cluster *cluster, const struct actor *actor,
                                     const StepCreate *create, void *holder, char **wait,
                                     GError **error);
/* `hung_up` means that the command is known to have gone, and has not merely been cut off. */
void cluster_session_end(struct cluster *cluster, struct session *session, bool hung_up);
/* The answer to a probe: the command lives, and its timeout starts again. */
void cluster_command_stopped(struct cluster *cluster, const SilentCommand *command);
/* An agent, named as in Job.relay, has linked or gone. */
void cluster_relay_set(struct cluster *cluster, const char *name, bool is_linked);

/* Borrowed until the cluster is next called. */
struct session_report {
    struct job_copy copy;
    const Shape *shape; /* NULL until it has started. */
    const Step *step;
    bool is_over;
};
/* Fails with the reason why a waiting step will never start. */
bool cluster_session_read(struct cluster *cluster, const struct session *session,
                          struct session_report *report, GError **error);
/* Those of a job that has just been read. Caller frees. */
Details *cluster_session_details(const struct cluster *cluster, const struct session *session);

/* Accounts. The driver restores the registry, and looks up its names. */
struct registry *cluster_registry(struct cluster *cluster);
struct ledger *cluster_ledger(struct cluster *cluster); /* Restored likewise. */
void cluster_actor_rank(const struct cluster *cluster, struct actor *actor);
void cluster_groups_list(const struct cluster *cluster, GPtrArray *names); /* Appends copies. */
void cluster_group_set(struct cluster *cluster, const char *name, uint32_t gid);
AccountRows *cluster_accounts_change(struct cluster *cluster, const struct actor *actor,
                                     const AccountChange *change, GError **error);
struct requester cluster_requester(const struct cluster *cluster, const struct actor *actor);
PriorityPage *cluster_priorities_list(struct cluster *cluster, const struct actor *actor,
                                      const PriorityQuery *query, GError **error);

/* For sshare. It borrows the actor, and stays valid from one round to the next. */
struct assoc_usages_cursor;
struct assoc_usages_cursor *assoc_usages_cursor_new(struct cluster *cluster,
                                                    const struct actor *actor,
                                                    const AssocUsageQuery *query);
AssocUsages *
assoc_usages_cursor_step(struct assoc_usages_cursor *cursor); /* NULL until the last step. */
void assoc_usages_cursor_free(struct assoc_usages_cursor *cursor);

/* Reservations. An update returns the reservation's name, for the caller to free. */
char *cluster_reservation_update(struct cluster *cluster, const struct actor *actor,
                                 const ReservationUpdate *update, GError **error);
void cluster_reservations_restore(struct cluster *cluster, const Reservations *stored);
/* Takes those that the actor may not use out of a fresh description. */
void cluster_reservations_confine(const struct cluster *cluster, const struct actor *actor,
                                  ClusterInfo *info);

/* Events from agents. Registering reconciles, and returns the node's name, borrowed. */
const char *cluster_node_register(struct cluster *cluster, const Registration *registration,
                                  GError **error);
void cluster_node_heard(struct cluster *cluster, const char *name, const NodeLoad *load);
/* Returns true if the node must be sent its settings again. */
bool cluster_node_devices_report(struct cluster *cluster, const char *name,
                                 const DeviceReport *report);
void cluster_node_condition_take(struct cluster *cluster, const char *name,
                                 const NodeCondition *condition);
void cluster_node_disconnect(struct cluster *cluster, const char *name);
void cluster_attempt_end(struct cluster *cluster, const char *name, const Ending *ending);
void cluster_step_end(struct cluster *cluster, const char *name, const StepEnding *report);

/* PrologSlurmctld and EpilogSlurmctld, which the driver runs. */
enum owed_hook { OWES_NOTHING, OWES_PROLOG, OWES_EPILOG };
/*
 * Fills in the record if the job owes a hook now, and the caller releases its details. Any other
 * hook of that job should be stopped.
 */
enum owed_hook cluster_hook_owed(struct cluster *cluster, uint64_t job_id,
                                 struct job_record *record);
void cluster_hook_end(struct cluster *cluster, const AttemptId *id, enum owed_hook hook,
                      const HookReport *report);
void cluster_node_hook_report(struct cluster *cluster, const char *name, const HookReport *report);

/* Questions. Messages are on the heap, and the caller frees them. */
const struct config *cluster_config(const struct cluster *cluster);
NodeSettings *cluster_node_settings(const struct cluster *cluster, const char *name);
ClusterInfo *cluster_describe(const struct cluster *cluster,
                              const ClusterQuery *query); /* No nodes. */
/*
 * Lends the nodes that a query asks for to a shallow copy of that description. They last
 * until the arena is freed or the cluster changes.
 */
bool cluster_nodes_list(const struct cluster *cluster, const struct actor *reader,
                        const ClusterQuery *query, ClusterInfo *info, struct arena *arena,
                        GError **error);

/* A running step. Borrowed until the cluster is next called. */
struct step_view {
    const Step *step; /* With its job_id, attempt and nodes, also for the batch step. */
    struct user_id owner;
};

/* Fails with INVALID_JOB or INVALID_STEP. A reference without a step means the lowest that runs. */
bool cluster_step_find(struct cluster *cluster, const JobRef *ref, struct step_view *view,
                       GError **error);

enum awaited { AWAITED_UNKNOWN, AWAITED_NOT_YET, AWAITED_DONE };
/*
 * After UNKNOWN, cache the stored outcomes for that id and ask again. A hidden job stays UNKNOWN.
 */
enum awaited cluster_job_await(struct cluster *cluster, const struct actor *actor,
                               const JobWait *wait, JobWaited *answer);
/* Counts the tasks of an unfinished array. False if it is none. */
bool cluster_array_count(struct cluster *cluster, uint64_t id, JobWaited *answer);
bool cluster_job_is_queued(const struct cluster *cluster, uint64_t id); /* Or any of its tasks. */
/* Whether PrivateData keeps any of these kinds from the actor. */
bool cluster_hides(const struct cluster *cluster, const struct actor *actor, uint32_t kinds);
/* Fails with `code`, and tells nothing more, if the id is that of a queued job that is hidden. */
bool cluster_job_id_check(const struct cluster *cluster, const struct actor *actor, uint64_t id,
                          Fault__Code code, GError **error);
/* Whether PrivateData lets the actor see a job of this owner. */
bool cluster_job_is_visible(const struct cluster *cluster, const struct actor *actor,
                            struct owner owner);

/* A listing of the queue in order of id, which stays valid from one round to the next. */
struct queue_cursor;
/* Fails with INVALID_JOB when the filter names one job, and that one is not known. */
struct queue_cursor *queue_cursor_new(struct cluster *cluster, const struct actor *actor,
                                      const QueueQuery *query, GError **error);
enum cursor_step { CURSOR_RECORD, CURSOR_PAUSE, CURSOR_END }; /* It pauses after many misses. */
enum cursor_step queue_cursor_next(struct queue_cursor *cursor, struct job_record *record);
/* The running steps of the last record, each a Step, if the query asks for them. Borrowed. */
const GPtrArray *queue_cursor_steps(const struct queue_cursor *cursor);
void queue_cursor_free(struct queue_cursor *cursor);
