/* Finds and runs a hook's programs, in a process of its own since their paths may hang. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "proto/hook.pb-c.h"

/* The running program, and then any failure. It is in memory shared with the supervisor. */
struct hook_progress {
    char program[1024];
    char failure[1280];
};

/* Runs each program in turn, up to the first that fails. */
bool hook_programs_run(const HookOrder *order, struct hook_progress *progress, GError **error);
