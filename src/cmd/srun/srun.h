/* What the parts of srun share before the tasks run. loop.h has the rest. */
#pragma once

#include "client/step_session.h"
#include "proto/tasks.pb-c.h"
#include "submit/job_request.h"
#include "submit/x11.h"

enum { STANDARD_STREAMS = 3 }; /* Indexed by enum job_stream. */

/* One of the tasks' three streams, as srun sees it. */
struct stdio_stream {
    TaskStream route;
    const char *pattern; /* A file that srun opens itself. */
    int fd;
};

struct srun {
    struct job_request *request;
    char **command;
    JobRef *job;            /* The job to join, or NULL to make one. */
    GPtrArray *programs;    /* Of TaskProgram. */
    const char *rank_nodes; /* With --distribution=arbitrary, each rank's node. */
    bool inherits_export;
    bool is_named; /* By the command line. */
    struct stdio_stream stdio[STANDARD_STREAMS];
    GString *environment;
    struct client_session *own_job;
    struct x11_display *display; /* NULL without --x11. */
    SessionUpdate *created;
    struct client_session *client_session; /* The step's. */
};

/*
 * options.c: applies the variables and the options, and checks what can be checked here.
 * Returns 0 or the exit status. Prints the list and exits for --mpi=list and its like.
 */
int srun_options_gather(struct srun *srun, const GArray *given, GError **error);

/* files.c: chooses each stream's route, for a step of this many tasks. 0 means unknown. */
void srun_stdio_plan(struct srun *srun, uint32_t task_count);
/* Tries the files whose names need no step, so that no task starts only to be killed. */
bool srun_stdio_check(const struct srun *srun, GError **error);
/* Opens them all, once the step is created. */
struct step_run;
bool srun_stdio_open(struct step_run *run, GError **error);

/* step.c: fills `environment`, and finds the kind of MPI that the nodes will have to serve. */
bool srun_step_prepare(struct srun *srun, GError **error);
/* Fills `created` and `client_session`, or says why it cannot. Returns 0 or the exit status. */
int srun_step_create(struct srun *srun);

/* broadcast.c: with --bcast, has the tasks run a copy of the program. Says why it failed. */
bool srun_program_broadcast(struct srun *srun, const JobRef *job);

/* hooks.c: each prints its own error. `known` may be NULL, or have only the site's hooks. */
bool srun_prolog_run(const struct srun *srun, const SessionUpdate *known);
void srun_epilog_run(const struct srun *srun);

/* loop.c: stays with the step until it is over, and ends its own job. The exit status. */
int srun_step_run(struct srun *srun);
