/*
 * The variables that tell a job about itself. An environment is packed as in Payload: NAME=value
 * strings, each ending in NUL.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "model/task_layout.h"
#include "proto/job.pb-c.h"

struct job_facts {
    const Job *job; /* With its Run, unless this is for mail about one that never ran. */
    const Shape *shape;
    const Details *details;
    const char *cluster;
    const char *user;
    /* For a process on one of the job's nodes. */
    const char *node;
    uint32_t node_index;
    const char *switch_path; /* As in NodeSettings. */
};

/* Appends what describes the allocation, the same for sbatch, salloc and srun. */
void job_environment_add(GString *packed, const struct job_facts *facts);

/*
 * Appends that, and what a batch script gets besides. The node adds DROVER_RUN_DIR, and the launch
 * SLURM_TASK_PID.
 */
void batch_environment_add(GString *packed, const struct job_facts *facts);

/* A step, as one of its nodes sees it. */
struct step_facts {
    const Step *step;
    const struct task_layout *layout;
    uint32_t node_index; /* In the step's nodes. */
    uint32_t umask;
    bool keeps_job_shape; /* --preserve-env */
};

/* Appends what all of a step's tasks on a node get, and then what one gets besides. */
void step_environment_add(GString *packed, const struct job_facts *facts,
                          const struct step_facts *local);
void task_environment_add(GString *packed, uint32_t rank, uint32_t local_rank);

/* Whether Drover sets this variable in a job or a step. Takes "NAME" or "NAME=value". */
bool job_variable_is_generated(const char *variable);
bool job_variable_selects_gpus(const char *variable); /* Drover sets those only with GPUs. */

void environment_add(GString *packed, const char *name, const char *value);
/* Appends the GPUs of a list of generic resources, as in "a100:2". Accepts a NULL list. */
void environment_gpus_add(GString *packed, const char *name, const char *list);

/*
 * One vector for execve() from packed environments, where a later value replaces an earlier one.
 * It borrows the strings, so the caller releases it with g_free().
 */
char **environment_merge(const ProtobufCBinaryData *layers, size_t count);
