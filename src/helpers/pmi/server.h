/* Serves PMI-1 and PMI-2 to one node's ranks. Bytes go in and come out, and it does no I/O. */
#pragma once

#include "helpers/mpi_host.h"
#include "helpers/pmi/wire.h"

struct pmi_handler {
    void (*reply)(void *context, uint32_t local_rank, const GString *message);
    void (*report)(void *context, const MpiReport *report);
    void *context;
};

struct pmi_server;
typedef struct pmi_server PmiServer;

struct pmi_server *pmi_server_new(const struct mpi_host *host, struct pmi_handler handler);

/* For a rank that has connected anew, and agreed on that version. */
void pmi_server_session_begin(struct pmi_server *server, uint32_t local_rank,
                              enum pmi_version version);
bool pmi_server_has_finalized(const struct pmi_server *server, uint32_t local_rank);

/* A rank that breaks the protocol is reported as having aborted, and is not heard again. */
void pmi_server_receive(struct pmi_server *server, uint32_t local_rank, const char *bytes,
                        size_t size);
void pmi_server_fence_take(struct pmi_server *server, const Fence *whole);

void pmi_server_free(struct pmi_server *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PmiServer, pmi_server_free)
