/*
 * Where a step's ranks on this node reach one kind of MPI server. The shepherd holds it, so with a
 * port the tasks can start first, and the server only if one of them turns out to need it.
 */
#pragma once

#include "proto/mpi.pb-c.h"
#include "shepherd/task/step_hooks.h"

struct mpi_endpoint_type {
    /* Calls `used` from the loop when a rank wants the server, perhaps more than once. */
    void *(*open)(const struct step_host *host, void (*used)(void *context), void *context,
                  GError **error);
    /* Once: completes the server's setup, and returns its extra_fd or -1. Caller closes it. */
    int (*server_prepare)(void *endpoint, MpiSetup *setup, GError **error);
    void (*close)(void *endpoint);

    /* The rest may be NULL. */
    void (*variables_add)(const void *endpoint, uint32_t rank, GString *packed);
    int (*rank_fd_take)(void *endpoint, uint32_t local_rank); /* Once for each, or 0. */
    void (*server_ready)(void *endpoint);
    void (*stop)(void *endpoint); /* No call follows. Safe to repeat, and within `used`. */
};

/* Every PMI client can use an inherited socket, but it serves one program and wrappers close it. */
extern const struct mpi_endpoint_type mpi_pmi_sockets;
extern const struct mpi_endpoint_type mpi_pmi_port;
extern const struct mpi_endpoint_type mpi_pmix_port;
