/* What a user asks of a job, gathered from the options of the commands that make or change one. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "cli/options.h"
#include "model/job_field.h"
#include "proto/message.h"

/* The `tools` of a row. */
enum { TOOL_SBATCH = 1 << 0, TOOL_SRUN = 1 << 1, TOOL_SALLOC = 1 << 2 };

/* Where an option was given. Each overrides those before it. */
enum option_source { SOURCE_SCRIPT, SOURCE_ENVIRONMENT, SOURCE_COMMAND_LINE };

/* What only srun is asked. A text that was not given is NULL. */
struct step_options {
    const char *job;
    const char *mpi;
    const char *detected_mpi; /* What the programs need, or "none". */
    const char *broadcast;    /* Where --bcast puts the program. Empty for the working directory. */
    const char *excluded_libraries;
    bool sends_libraries;
    const char *cpu_bind;
    const char *mem_bind;
    const char *x11; /* The nodes that get the display. */
    const char *prolog;
    const char *epilog;
    const char *task_prolog;
    const char *task_epilog;
    const char *input;
    const char *output;
    const char *error;
    uint32_t relative;
    uint32_t wait_seconds;
    Terms__Choice kill_on_bad_exit;
    Step__Kind kind;
    bool has_relative;
    bool has_wait;
    bool exact;
    bool whole;
    bool inherits_nodes; /* -N is not on the command line. */
    bool fills_nodes;    /* -c is on the command line, and so stands in for a count of tasks. */
    bool overlap;
    bool multi_prog;
    bool label;
    bool unbuffered;
    bool pty;
    bool preserve_environment;
    bool quit_on_interrupt;
    bool disable_status;
};

/* Its strings are borrowed from the options, or are in its arena. */
struct job_request {
    JobSpec spec; /* Points to the three that follow. */
    Terms terms;
    Shape shape;
    Details details;
    Warning warning;

    char *gpus_per_node; /* Until it joins the shape. */
    const char *array;
    const char *wrap;
    const char *cluster;
    const char *export;
    const char *export_file;
    const char *hint;
    const char *cpu_frequency;
    const char *user;
    const char *group;
    uint32_t propagated; /* A mask of 1 << RLIMIT_*, if `propagate`. */
    bool propagate;
    bool login_environment;
    bool ignore_pbs;
    bool test_only;
    bool wait;
    bool parsable;
    bool quiet;
    bool verbose;

    struct step_options step;
    uint32_t immediate_seconds; /* 0 means that it waits for as long as it takes. */
    uint32_t kill_signal;       /* salloc's, for its command when the allocation is revoked. */
    Terms__Choice bell;
    bool no_shell;

    unsigned tool;
    enum option_source source;        /* Of the option that is being applied. */
    enum option_source memory_source; /* Of the last option that asked for memory. */
    unsigned memory_scopes;           /* A mask of the scopes that that source asked for. */
    struct arena *arena;
};
typedef struct job_request JobRequest;

#define REQUEST_MEMBER(member) offsetof(struct job_request, member)

struct job_request *job_request_new(void);
void job_request_free(struct job_request *request);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JobRequest, job_request_free)

/* Applies an array of struct option_use. Returns 0, or the exit status for the option at fault. */
int job_request_apply(struct job_request *request, const struct option_table *table,
                      enum option_source source, const GArray *uses, GError **error);

/* Applies the options from the environment and then those of the command line, likewise. */
int job_request_apply_outer(struct job_request *request, const struct option_table *table,
                            const GArray *inherited, const GArray *given, GError **error);

/* Once every option is applied: checks them against one another, and adds what they imply. */
bool job_request_finalize(struct job_request *request, GError **error);

const struct option_table *sbatch_options(void), *srun_options(void), *salloc_options(void);
const struct option_def *job_option_find(const char *name);
bool job_option_is_job_only(const char *name); /* Whether it does nothing for a step. */

/* Makes the struct option_def that reads a field by its type. It has a setter even if no name. */
job_field_adapter job_option_for_field;
