/* A trace's jobs, submitted to the real core at their own times. */
#pragma once

#include "cmd/simulate/trace.h"

/* A machine on which any CPU is as good as another. Caller frees. */
struct config *replay_config_new(uint32_t cpus, GError **error);

/* Takes the config, fills in each job's testbed_job, and returns the machine's number of CPUs. */
uint64_t replay_run(struct trace *trace, struct config *config, bool has_real_nodes);
