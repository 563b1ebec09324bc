/* What became of the jobs of a trace that has been replayed. */
#pragma once

#include "cmd/simulate/trace.h"

struct report {
    const char *policy;
    uint64_t cpus;
    int64_t seconds; /* From the first submission to the last end. */
    size_t jobs;     /* Those that ran. The figures below are of these. */
    size_t never_started;
    size_t incomplete;
    size_t cut_to_limit;
    double utilisation; /* From 0 to 1. */
    double mean_bounded_slowdown;
    double mean_wait;
    int64_t median_wait, wait_90, wait_99, longest_wait;
};

struct report report_make(const struct trace *trace, const char *policy, uint64_t cpus);
void report_text_print(const struct report *report);
void report_json_print(const struct report *report);

/* In plot.c: the CPUs in use and the jobs waiting, over time, as SVG. */
bool plot_write(const struct trace *trace, const struct report *report, const char *path,
                GError **error);
