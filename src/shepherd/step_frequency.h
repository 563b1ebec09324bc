/* --cpu-freq, which reaches a step as a variable of its tasks. */
#pragma once

#include "node/cpufreq.h"
#include "shepherd/plan/step_plan.h"
#include "shepherd/task/stream.h"

/*
 * NULL if there is nothing to release. What the site forbids is an error, and what the node cannot
 * do is a notice to srun.
 */
struct frequency_hold *step_frequency_set(const struct step_plan *plan, struct stream *stream,
                                          GError **error);
