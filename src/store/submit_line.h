/* The command line of a job holds part of its environment, if that was given with --export. */
#pragma once

#include "proto/job.pb-c.h"

/* The line with "..." in place of the values, or NULL if it has none. Caller frees. */
char *submit_line_redact(const Details *details);
