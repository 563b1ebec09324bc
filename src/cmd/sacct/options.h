/* What sacct's options choose. Texts last until the command ends. */
#pragma once

#include "cli/options.h"
#include "format/table.h"
#include "views/job_listing.h"

/* With a `max` of 0 it holds every number. */
struct range {
    uint32_t min, max;
};

struct sacct_options {
    struct job_selection selection;
    bool all_users;
    int64_t since, until;
    struct range node_counts, cpu_counts;
    uint32_t shortest, longest; /* Time limits, in minutes. */
    const char *constraints, *reasons;

    bool allocations_only, every_attempt, each_task, truncate, scripts, no_header, verbose;
    bool json;
    const char *fields;
    const char *presets; /* Those of --brief and --long, which come after the others. */
    struct table_layout layout;
    struct job_view view;
};

extern const struct option_table sacct_option_table;
