/* Adds every meter of this directory to a step's usage. */
#pragma once

#include "shepherd/task/step_hooks.h"

extern const struct step_hooks meter_step_hooks;
