/* The process of a step's MPI server, and the messages to and from it. See proto/mpi.proto. */
#pragma once

#include "proto/mpi.pb-c.h"
#include "shepherd/task/step_hooks.h"

struct mpi_server;

struct mpi_server_events {
    /* Returns false for a report that makes no sense, which ends the server as lost. */
    bool (*reported)(void *context, const MpiReport *report);
    void (*lost)(void *context, const GError *cause); /* It has already been stopped. */
};

/* The program gets `extra_fd` as in a launch_plan. It is lost unless it soon reports `ready`. */
struct mpi_server *mpi_server_start(const struct step_host *host, const char *program, int extra_fd,
                                    const struct mpi_server_events *events, void *context,
                                    GError **error);
void mpi_server_send(struct mpi_server *server, const void *message);
void mpi_server_poll(struct mpi_server *server); /* Delivers what it has reported so far. */
void mpi_server_stop(struct mpi_server *server); /* No event follows. Safe to repeat. */
void mpi_server_free(struct mpi_server *server); /* Not within an event. */
