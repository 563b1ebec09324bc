/* Facts about this host: its load, name, disk, memory errors and MPI support. */
#pragma once

#include "proto/agent.pb-c.h"
#include "proto/message.h"

NodeLoad host_load(void);
/* Fills in the host's uptime, architecture and operating system, and the agent's user. */
void host_describe(Registration *registration, struct arena *arena);
char *host_short_name(void); /* Caller frees. */
/* The names of the kinds of MPI whose servers can start here, each within that time. */
GPtrArray *host_mpi_kinds(uint32_t seconds);
uint64_t host_disk_mib(const char *path); /* 0 if there is no such directory. */
/* The sum of one of EDAC's counters, such as "ue_count", over every memory controller. */
uint64_t host_memory_errors(const char *counter);
/* NULL if a job can start here, or else the cause. Caller frees. */
char *host_trial_launch(const char *shepherd, const char *spool_dir, uint32_t seconds);
