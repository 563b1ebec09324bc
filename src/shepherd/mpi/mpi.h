/*
 * The servers that a step's MPI ranks on this node talk to: helper programs that run as the user in
 * the step's cgroup. Nothing here waits for them, and nothing that they say is trusted.
 *
 * The server of the step's kind starts before its tasks. If that kind is only a guess, the tasks
 * are offered the others too, and such a server starts when a task first turns to it.
 */
#pragma once

#include "shepherd/task/step_hooks.h"

extern const struct step_hooks mpi_step_hooks;

/* Takes what an outer step's servers left there out of an environment, and returns it. */
char **mpi_environment_clean(char **environment);
