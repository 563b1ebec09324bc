/* The file of srun --multi-prog, whose lines are "RANKS PROGRAM [ARGUMENT...]". */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "proto/tasks.pb-c.h"

/* A heap TaskProgram for each line, with the `extra` arguments after its own. Caller frees. */
GPtrArray *multi_prog_read(const char *path, char **extra, GError **error);

/* One more than the highest rank that is named, or 0 if a line is for all the other ranks. */
uint32_t multi_prog_task_count(const GPtrArray *programs);
/* Checks that each of a step's ranks has a program, and that no other rank is named. */
bool multi_prog_check(const GPtrArray *programs, uint32_t task_count, GError **error);
