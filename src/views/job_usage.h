/* What a job's ended steps used between them. */
#pragma once

#include "views/job_row.h"

struct job_usage {
    size_t measured_steps;
    uint64_t cpu_us;
    uint64_t peak_bytes;  /* The most resident memory that it held at once. */
    uint32_t gpu_percent; /* 100 for each GPU that was fully used. */
    uint64_t gpu_samples;
};

struct job_usage job_usage_sum(const struct job_row *row); /* Needs JOB_STEPS. */
