/*
 * --cpu-freq, which reaches a step as a variable of its tasks. What the site forbids fails the
 * step, and what the node cannot do is a notice to srun.
 */
#pragma once

#include "shepherd/task/step_hooks.h"

extern const struct step_hooks frequency_step_hooks;
