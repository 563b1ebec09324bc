/* What actions.c, which acts on one job, offers to action_run.c, which goes through many. */
#pragma once

#include "cluster/private.h"

/* What is to be done to each job, and by whom. */
struct errand {
    struct cluster *cluster;
    const struct actor *actor;
    JobAction action;
    const struct action_kind *kind;
    GPtrArray *notes;
    uint32_t step; /* For the kinds of action that are aimed at one. */
};

/* Checks the errand's action, and fills in its kind. */
bool errand_prepare(struct errand *errand, GError **error);
bool errand_step_aim(struct errand *errand, const JobRef *ref, GError **error);
Fault__Code errand_denial(const struct errand *errand); /* For somebody else's job. */

bool errand_may_see(const struct errand *errand, const struct job *job);
/* Without ids, an action is for the jobs that are meant and that it applies to. */
bool errand_applies(const struct errand *errand, const struct job *job);
bool errand_right_check(const struct errand *errand, const struct job *job, GError **error);
/* With `tasks`, to just those of a range. */
bool errand_do(struct errand *errand, struct job *job, const struct task_set *tasks,
               GError **error);
