/* Copying a file to the nodes of a job, for sbcast and srun --bcast. */
#pragma once

#include <stdbool.h>

#include "cli/options.h"
#include "proto/call.pb-c.h"

struct broadcast {
    const char *nodes; /* NULL for all that the job, or the step that it names, has. */
    bool force, preserve, verbose;
    bool sends_libraries; /* They go into the directory DESTINATION_libs. */
    const char *excluded; /* As for shared_libraries_find(). */
    uint32_t timeout;     /* In seconds. 0 for the usual. */
};

/* Says what goes wrong, and returns the exit status. `destination` may be a directory. */
int broadcast_run(const struct broadcast *chosen, const JobRef *job, const char *path,
                  const char *destination);

/* For --send-libs: sets a bool from "yes", "no", or no value. */
bool broadcast_set_libraries(void *target, const struct option_def *option, const char *value,
                             GError **error);
