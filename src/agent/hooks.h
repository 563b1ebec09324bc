/* HealthCheckProgram and UnkillableStepProgram. The result of each is sent to the controller. */
#pragma once

#include "agent/attempt.h"
#include "agent/net/uplink.h"

struct node_hooks *node_hooks_new(const struct runtime *runtime, struct uplink *uplink);

/* Each does nothing if the site has no such program. */
void health_check_run(struct node_hooks *hooks);   /* Unless the last is still running. */
void health_check_first(struct node_hooks *hooks); /* Only if this agent has yet to run one. */
void unkillable_program_run(struct node_hooks *hooks, const AttemptId *id);
