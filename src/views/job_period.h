/* A job that gave up or lost nodes has had several sizes. Reports take each period as a job. */
#pragma once

#include <stdbool.h>

#include "proto/job.pb-c.h"

/* It borrows from the job, and points into itself. */
struct job_period {
    Job job; /* Its state is RESIZING in all but the last. */
    Run run;
    bool is_last;
    size_t next;
};

/* Start with a zeroed period. A job that kept its size has one. */
bool job_period_next(const Job *job, int64_t now, struct job_period *period);
