/*
 * The servers that a step's MPI ranks on this node talk to: helper programs that run as the user in
 * the step's cgroup. Nothing here waits for them, and nothing that they say is trusted.
 *
 * The server of the step's kind starts before its tasks. If that kind is only a guess, the tasks
 * are offered the others too, and such a server starts when a task first turns to it.
 */
#pragma once

#include "shepherd/plan/step_plan.h"

/* Called from the loop, or from mpi_task_unfinished(). Arguments are borrowed. */
struct mpi_events {
    void (*ready)(void *context);                    /* If mpi_is_wanted(): tasks may start. */
    void (*fence)(void *context, const Fence *part); /* For srun. */
    void (*aborted)(void *context, const MpiAbort *report); /* For srun. */
    void (*noticed)(void *context, const char *text);       /* For srun. */
    /* A server did not start in time, or died. Either fails the step. */
    void (*failed)(void *context, const GError *cause);
};

/* All that it points to must outlast mpi_free(). */
struct mpi_plan {
    const struct step_plan *tasks;
    const struct mpi_events *events;
    void *context;
};

struct mpi;

/* For a step that is offered no kind, start none. */
bool mpi_is_offered(const struct step_plan *tasks);
struct mpi *mpi_start(const struct mpi_plan *plan, GError **error);

/* Takes what an outer step's servers left there out of an environment, and returns it. */
char **mpi_environment_clean(char **environment);
/*
 * A task's whole environment: the one given, cleaned, plus the variables of this step's servers.
 * Accepts NULL. The caller g_free()s the array. The strings that it adds last until the next call.
 */
char **mpi_task_environment(struct mpi *mpi, uint32_t rank, char **environment);
/* Once for each rank: its launch_plan.extra_fd, or 0. Caller closes it after launch_start(). */
int mpi_task_fd_take(struct mpi *mpi, uint32_t local_rank);
/* Of a rank that has been reaped: whether it never finalized, though some rank here has joined. */
bool mpi_task_unfinished(struct mpi *mpi, const TaskExit *ended);

/* Takes every Fence that comes from srun, whichever nodes it names, even before `ready`. */
void mpi_fence_deliver(struct mpi *mpi, const Fence *whole);

/*
 * Ends the servers, which would keep the cgroup from emptying. Call it when the last task has been
 * reaped, and before killing the cgroup. No event follows. Safe to repeat, and within an event.
 */
void mpi_stop(struct mpi *mpi);
/* Once the cgroup is empty, and not within an event. Removes the step's directory. Accepts NULL. */
void mpi_free(struct mpi *mpi);
