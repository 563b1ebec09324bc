/*
 * Where a step's ranks on this node reach one kind of MPI server. The shepherd holds it, so the
 * tasks can start first, and the server only if one of them turns out to need it.
 */
#pragma once

#include "proto/mpi.pb-c.h"
#include "shepherd/mpi.h"

struct mpi_endpoint_type {
    /* Calls `used` from the loop when a rank wants the server, perhaps more than once. */
    void *(*open)(const struct mpi_plan *plan, void (*used)(void *context), void *context,
                  GError **error);
    /* Appends what leads a rank there to a packed environment. */
    void (*variables_add)(const void *endpoint, uint32_t rank, GString *packed);
    /* As mpi_task_fd_take(). NULL where ranks inherit nothing. */
    int (*rank_fd_take)(void *endpoint, uint32_t local_rank);
    /* Once: completes the server's setup, and returns its extra_fd or -1. Caller closes it. */
    int (*server_prepare)(void *endpoint, MpiSetup *setup, GError **error);
    void (*server_ready)(void *endpoint); /* NULL where it makes no difference. */
    void (*stop)(void *endpoint);         /* No call follows. Safe to repeat, and within `used`. */
    void (*close)(void *endpoint);
};

extern const struct mpi_endpoint_type mpi_sockets_type; /* PMI: each rank inherits a socket. */
extern const struct mpi_endpoint_type mpi_port_type;    /* PMIx: ranks connect over loopback. */
