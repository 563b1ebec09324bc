/*
 * A job gets a step table with its first step, so one without steps costs nothing. A step runs
 * until each of its nodes has reported it gone, or has itself gone from the job. Only then are
 * those reports stored and forgotten, so a wide step is written twice and not once for each node.
 */
#pragma once

#include "core/step/step.h"
#include "sched/step_demand.h"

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

struct steps {
    struct relays *relays;
    struct heap session_timeouts; /* Session groups with a running timeout, on the steady clock. */
    GPtrArray *steps_to_retry;    /* Jobs whose waiting steps may now fit. */
    Step *batch_view;             /* What cluster_step_find() last lent. */
};

/* session.c */
struct heap session_timeouts_new(void);
bool job_other_user_refuse(const struct actor *actor, const struct job *job, GError **error);
struct session *session_create(const struct actor *actor, uint64_t job_id, void *holder);
void session_group_join(struct cluster *cluster, struct session *session,
                        struct session_group *session_group);
void session_timeout_set(struct cluster *cluster, struct session_group *session_group,
                         int seconds); /* -1 stops it. */
void session_group_notify(struct cluster *cluster, const struct session_group *session_group);

/* table.c */
struct step_table *step_table_obtain(const struct cluster *cluster,
                                     struct job *job); /* NULL: damaged. */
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

/* queue.c */
void step_lines_init(struct step_table *step_table);
void line_leave(struct session *session);
/* Refuses the waiting steps that the job can no longer run. */
void waiting_steps_prune(struct cluster *cluster, struct job *job);
