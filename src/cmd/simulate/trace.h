/* A history of jobs, read from the Standard Workload Format or from the output of `sacct -P`. */
#pragma once

#include "cmd/simulate/testbed.h"

struct trace_job {
    struct testbed_job testbed_job; /* Its run time is already cut to its limit. */
    int64_t submit_time;            /* On the testbed's clock. */
    uint32_t cpus;
    uint32_t nodes; /* 0 if the trace does not say. */
    uint32_t minutes;
    const char *partition; /* Interned, or NULL. */
};

struct trace {
    GArray *jobs;      /* struct trace_job, in order of submission. Never empty. */
    uint32_t cpus;     /* The machine's, from the header, or else the largest job's. */
    size_t incomplete; /* Left out for want of a submit time, run time, limit or size. */
    size_t cut_to_limit;
};
typedef struct trace Trace;

struct trace *trace_read(const char *path, GError **error);
void trace_free(struct trace *trace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Trace, trace_free)
