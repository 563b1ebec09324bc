/* Steps, and the sessions of commands such as srun. A place is an index in Run.allocs. */
#pragma once

#include "core/job/job.h"

/* table.c */
void step_table_list(const struct job *job, GPtrArray *steps); /* Those that users see, by id. */
void step_table_drop(struct cluster *cluster, struct job *job);
struct step *step_find(const struct job *job, uint32_t id);
struct step *step_find_running(const struct job *job, uint32_t id, GError **error);
struct steps *steps_new(int64_t now_us);
void steps_free(struct steps *steps);

/* state.c */
void steps_job_end(struct cluster *cluster, struct job *job);
void steps_node_fail(struct cluster *cluster, struct job *job, size_t place, const char *cause);
void steps_node_leave(struct cluster *cluster, struct job *job, size_t place);
void steps_resend(struct cluster *cluster, const struct job *job, size_t place);
void step_limit_set(struct cluster *cluster, struct step *step, uint32_t minutes);
void step_cancel(struct cluster *cluster, struct step *step, uint32_t uid);
GList *running_steps(const struct job *job); /* Each a struct step. Borrowed. */
/* The node at this place says that the step has ended there. */
void step_ending_take(struct cluster *cluster, struct step *step, size_t place,
                      const Ending *ending);

/* queue.c */
void waiting_steps_run(struct cluster *cluster);
void waiting_steps_wake(struct cluster *cluster, struct job *job);

/* session.c */
void session_timeouts_expire(struct cluster *cluster);
int64_t session_timeouts_next_due(const struct cluster *cluster);
void job_session_group_begin(struct cluster *cluster, struct job *job);
void job_session_group_end(struct cluster *cluster, struct job *job);
void job_sessions_notify(struct cluster *cluster, struct job *job);
