/*
 * What the files about steps share.
 *
 * A job gets a step table with its first step, so one without steps costs nothing. A step runs
 * until each of its nodes has reported it gone, or has itself gone from the job. Only then are
 * those reports stored and forgotten, so a wide step is written twice and not once for each node.
 */
#pragma once

#include "core/private.h"
#include "sched/step_demand.h"

/* The sessions on one job or step, and the timeout that runs while it has no owner session. */
struct session_group {
    struct job *job;
    struct step *step; /* NULL when it is the job's own. */
    GQueue sessions;
    uint32_t owner_count; /* The sessions that own it, and do not only watch. */
    uint32_t timer_slot;
    int64_t due_us;
    bool is_probing; /* The timeout now waits for the command's host to answer. */
    GPtrArray
        *held_endings; /* See core/late_finish.h. Its timer runs for them while there are any. */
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

struct step_table {
    struct step_pool *pool;
    GHashTable *by_id; /* Those that run, and those that have just ended. */
    GHashTable *by_token;
    GQueue running;
    GHashTable *lines; /* The steps that wait, by what they ask for. */
    struct heap turns; /* The same lines, in the order in which their first steps came. */
    uint64_t arrivals;
    bool steps_to_retry;     /* A waiting step may now fit. */
    bool last_out_of_memory; /* How the last step ended. */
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

static inline bool step_is_running(const struct step *step)
{
    return step->record->state == JOB__STATE__RUNNING;
}

static inline uint32_t step_place(const struct step *step, size_t index)
{
    return g_array_index(step->places, uint32_t, index);
}

/* table.c */
struct step_table *step_table_obtain(const struct cluster *cluster,
                                     struct job *job); /* NULL: damaged. */
struct step *step_find(const struct job *job, uint32_t id);
struct step *step_find_running(const struct job *job, uint32_t id, GError **error);
struct step *step_find_by_token(const struct job *job, ProtobufCBinaryData token);
struct step *step_adopt(struct cluster *cluster, struct job *job, Step *record, GArray *places);
void step_forget(struct cluster *cluster, struct step *step);
void step_release(struct step *step); /* Frees it if neither a step table nor a session has it. */
struct job *job_resolve(struct cluster *cluster, const JobRef *ref, GError **error);

/* state.c */
struct step *step_start(struct cluster *cluster, struct job *job, const StepCreate *create,
                        Step *record, GArray *places); /* Takes the record and the places. */
/* After a restart, a launch that may not have arrived waits for its command to bring this. */
void step_payload_restore(struct cluster *cluster, struct step *step, const Payload *payload);
/* Has its nodes end it. `cause` may be NULL. */
void step_stop(struct cluster *cluster, struct step *step, const char *cause);
void step_limit_set(struct cluster *cluster, struct step *step, uint32_t minutes);
void step_cancel(struct cluster *cluster, struct step *step, uint32_t uid);

/* queue.c */
void step_lines_init(struct step_table *step_table);
void line_leave(struct session *session);
void waiting_steps_wake(struct cluster *cluster, struct job *job);
/* Refuses the waiting steps that the job can no longer run. */
void waiting_steps_prune(struct cluster *cluster, struct job *job);

/* session.c */
struct session *session_create(const struct actor *actor, uint64_t job_id, void *holder);
void session_group_join(struct cluster *cluster, struct session *session,
                        struct session_group *session_group);
void session_timeout_set(struct cluster *cluster, struct session_group *session_group,
                         int seconds); /* -1 stops it. */
void session_group_notify(struct cluster *cluster, const struct session_group *session_group);

/* core/job/orders.c. An allocation is one of the step's, or EVERY_ALLOC. */
void order_step_launch(struct cluster *cluster, const struct step *step, size_t alloc_index);
void order_step_terminate(struct cluster *cluster, const struct step *step, size_t alloc_index);
void order_step_countdown(struct cluster *cluster, const struct step *step, size_t alloc_index);
void order_step_signal(struct cluster *cluster, const struct step *step, uint32_t number);
void order_step_forget(struct cluster *cluster, const struct node *node, const AttemptId *id,
                       uint32_t step);

/* core/effects.c */
/* Those of this round. They would reach a new link ahead of a repeated launch of their job. */
void effect_step_orders_drop(struct cluster *cluster, const struct node *node);
void effect_step_save(struct cluster *cluster, struct step *step);
void effect_step_flush(struct cluster *cluster, struct step *step); /* Before it is freed. */
void effect_session_changed(struct cluster *cluster, struct session *session);
void effect_session_drop(struct cluster *cluster, struct session *session);
