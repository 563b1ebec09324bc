/* The parts of drover-pmix. Its names start with "px", since OpenPMIx exports many with "pmix". */
#pragma once

#include <pmix.h>
#include <pmix_server.h>

#include "helpers/mpi_host.h"

/* Ends the process, naming the action, unless it succeeded. */
void px_check(pmix_status_t status, const char *action);

/* A growing list of pmix_info_t. It copies each value. */
GArray *px_info_new(void);
void px_info_add(GArray *list, const char *key, const void *value, pmix_data_type_t type);

/* Tells the library of the step and of this node's ranks. */
void px_job_register(const struct mpi_host *host, const GPtrArray *node_names);

/* Fills in the calls by which ranks exchange data between nodes. */
void px_exchange_open(const struct mpi_host *host, pmix_server_module_t *module);
void px_exchange_fence_take(const Fence *whole);

/* Before the library starts: it is to listen on no port, and take the shepherd's connections. */
void px_listener_replace(void);
void px_listener_check(void); /* After it has started. Ends the process if that did not work. */
