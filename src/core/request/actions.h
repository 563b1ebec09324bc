/* What actions.c, which acts on one job, offers to action_run.c, which goes through many. */
#pragma once

#include "core/job/job.h"

/* What is to be done to each job, and by whom. */
struct action_request {
    struct cluster *cluster;
    const struct actor *actor;
    JobAction action;
    const struct action_kind *kind;
    GPtrArray *notes;
    uint32_t step; /* For the kinds of action that are aimed at one. */
};

/* Validates the request's action, and fills in its kind. */
bool action_request_prepare(struct action_request *request, GError **error);
bool action_request_step_set(struct action_request *request, const JobRef *ref, GError **error);
Fault__Code
action_request_denial(const struct action_request *request); /* For somebody else's job. */

bool action_request_may_see(const struct action_request *request, const struct job *job);
/* For an action that names no ids: whether it selects this job and applies in its state. */
bool action_request_applies(const struct action_request *request, const struct job *job);
bool action_request_right_check(const struct action_request *request, const struct job *job,
                                GError **error);
/* Applies the action to the job, or with `tasks` to just those tasks of an array range. */
bool action_request_apply(struct action_request *request, struct job *job,
                          const struct task_set *tasks, GError **error);
