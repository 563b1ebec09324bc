/* What Slurm's `sacct -P` prints, read as jobs. The header says which columns there are. */
#pragma once

#include <stdio.h>

#include "model/tres.h"

/* Borrowed for a call. */
struct past_job {
    Job *job; /* With a Run if it started. Its uid and gid are the columns', or 0. */
    const Details *details;
    const char *user; /* Empty without that column. */
    bool has_uid;
    bool has_gid;
    const Tres *tres; /* All that it held. */
};

typedef bool past_job_taker(void *context, const struct past_job *past, GError **error);

/* Passes over the lines of steps. An error names the line and the column. */
bool sacct_file_read(FILE *file, const char *name, past_job_taker *take, void *context,
                     GError **error);
