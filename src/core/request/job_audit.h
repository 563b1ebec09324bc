/* Records what somebody does to a job that is not their own. */
#pragma once

#include "core/state/state.h"

struct job_audit;

/* Just before the action. NULL if the job is the actor's own. */
struct job_audit *job_audit_begin(const struct actor *actor, const JobAction *action,
                                  struct job *job);
/* Just after it. Frees the audit, and accepts NULL. `step` is NULL if the whole job was meant. */
void job_audit_end(struct cluster *cluster, struct job_audit *audit, const uint32_t *step);
