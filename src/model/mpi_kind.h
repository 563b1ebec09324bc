/* The ways in which a step's MPI ranks can be started, as --mpi and MpiDefault name them. */
#pragma once

#include <stdbool.h>

#include "proto/job.pb-c.h"

#define MPI_SERVERS_SUFFIX ".servers" /* After the step's name, it names its PMIx servers. */
/* Starts the name of a Fence that asks for one rank's PMIx data. That rank's node must answer. */
#define MPI_QUESTION_PREFIX "question "
/* With no --mpi, tasks may be meant to be separate. One that keeps ranks waiting is then named. */
#define MPI_JOIN_SECONDS 15
#define MPI_SEPARATE_HINT "tasks that are separate programs need --mpi=none"

struct mpi_kind {
    const char *name;
    const char *server; /* The helper program that serves it, or NULL for "none". */
    bool uses_fd;       /* Each rank inherits a socket to the server. */
};

extern const struct mpi_kind mpi_kinds[]; /* Ends in a row with no name. */

/* Also takes Slurm's other spellings, such as "mpi/pmix_v4". NULL for an unknown name. */
const struct mpi_kind *mpi_kind_find(const char *name);

bool mpi_is_wanted(const char *name); /* False for a step's that is empty or "none". */
int mpi_abort_exit_code(int code);    /* For MPI_Abort's code. It is 0 only if that is. */

char *mpi_step_name(const Step *step); /* Unique in the cluster. Caller frees. */
