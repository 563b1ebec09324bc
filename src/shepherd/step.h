/* A step on this node: tasks that start, are signalled and end together, in their own cgroup. */
#pragma once

#include "shepherd/plan/allocation.h"

struct step;

/*
 * Called once, from the loop, when the step has no process left and its output has been delivered
 * or given up. The step is then freed. Even a failure to start comes this way.
 */
typedef void step_ended_callback(void *context, uint32_t id, const Ending *ending);

struct step *step_start(const struct allocation *allocation, uint32_t id, const StepLaunch *launch,
                        step_ended_callback *ended, void *context);
uint32_t step_id(const struct step *step);
Usage step_usage(const struct step *step); /* So far. */

void step_proceed(struct step *step); /* Until then it opens no file and starts no process. */
void step_signal(struct step *step, int number);                   /* To all of its processes. */
void step_limit_change(struct step *step, const Countdown *whole); /* Counted from its start. */
void step_suspension_set(struct step *step, bool suspended); /* Stops or starts only its clock. */

/* After either, output that srun does not soon take is dropped. */
void step_terminate(struct step *step, Terminate__Why why); /* SIGTERM, then SIGKILL. */
void step_termination_begin(struct step *step,
                            Terminate__Why why); /* The caller sends those itself. */
