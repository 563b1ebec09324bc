/* A self-test: launches an empty script, to find a node that would fail every job. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Runs a script from the spool in a cgroup with limits, as the caller's own user, and waits. */
bool trial_run(const char *spool_dir, GError **error);
