/* A job as squeue, sacct and scontrol list it, and the cells that they have in common. */
#pragma once

#include "format/field.h"
#include "proto/job.pb-c.h"

/* For field.needs. The controller is asked for a Shape or for Details only if a field needs it. */
enum job_need {
    JOB_SHAPE = 1 << 0,
    JOB_DETAILS = 1 << 1,
    JOB_WHOLE = 1 << 2,     /* Has no meaning for a step. */
    JOB_STEP = 1 << 3,      /* Has a meaning only for a step. */
    JOB_USAGE = 1 << 4,     /* Is known only for a step that has been measured. */
    JOB_STEPS = 1 << 5,     /* Not for a field: fills in job_row.steps. */
    JOB_STEP_SUM = 1 << 11, /* For a job, is worked out from all of its steps. */
    JOB_TIMELINE = 1 << 12, /* Not for a field: fills in job_row.timeline. */
};

/* What all rows of one listing share. */
struct job_view {
    struct cell_style style;
    const char *no_text; /* What stands for text that was not given, such as "(null)". */
    const char *no_date;
    const char *no_tres; /* With NULL, a field of generic resources that is empty is left out. */
    const char *cluster;
    int64_t now;
    bool expand_patterns; /* Shows "slurm-7.out" for "slurm-%j.out". */
    bool billing_first;   /* sacct lists resources by name. */
};

/* Only `step` may be NULL, and job->terms is not. A part that no field needs is empty. */
struct job_row {
    const struct job_view *view;
    const Job *job;
    const Shape *shape;
    const Details *details;
    const Step *step;
    Step *const *steps; /* The batch or the interactive step, and then the numbered ones. */
    size_t step_count;
    bool
        has_more_steps; /* These two are for a job that comes in parts: see job_listing.takes_parts.
                         */
    bool is_continued;
    TimelineEntry *const *timeline; /* Of all its attempts. */
    size_t timeline_count;
};

/* Defines a getter that is one expression of `row` and `job`. Its last line takes the ";". */
#define JOB_GETTER(name, value)                                                                    \
    struct cell name(const void *any)                                                              \
    {                                                                                              \
        const struct job_row *row = any;                                                           \
        G_GNUC_UNUSED const Job *job = row->job;                                                   \
        return value;                                                                              \
    }                                                                                              \
    struct job_row

/* Who and what. On the row of a step, the id, name, times, nodes and counts are the step's. */
field_getter job_cell_id, job_cell_id_order, job_cell_raw_id, job_cell_array_id, job_cell_task;
field_getter job_cell_name, job_cell_uid, job_cell_user, job_cell_gid, job_cell_group;
field_getter job_cell_qos;
field_getter job_cell_cluster, job_cell_partition, job_cell_batch_flag;

/* State and priority. */
field_getter job_cell_state, job_cell_reason, job_cell_priority;
field_getter job_cell_wait_reason; /* Why it is pending, other than Priority or Resources. */
field_getter job_cell_requeue, job_cell_restarts, job_cell_derived_exit_code, job_cell_failed_node;

/* When. A start or an end that has not come is the one expected. */
field_getter job_cell_submit_time, job_cell_eligible_time, job_cell_accrue_time;
field_getter job_cell_start_time, job_cell_end_time;
field_getter job_cell_expected_nodes;
field_getter job_cell_time_used, job_cell_time_limit, job_cell_last_considered;

/* What it holds, or else what it asks for. The last two need JOB_SHAPE. */
field_getter job_cell_nodes, job_cell_node_count, job_cell_cpu_count;
field_getter job_cell_tres_requested, job_cell_tres_allocated;
field_getter job_cell_task_count, job_cell_memory;

/* These need JOB_SHAPE. */
field_getter job_cell_constraint, job_cell_oversubscribe;
field_getter job_cell_reservation;
field_getter job_cell_required_nodes, job_cell_excluded_nodes;
field_getter job_cell_cpus_per_task, job_cell_cpus_per_node;
field_getter job_cell_tres_per_job, job_cell_tres_per_node, job_cell_tres_per_socket;
field_getter job_cell_tres_per_task, job_cell_cpus_per_tres, job_cell_memory_per_tres;

/* These need JOB_DETAILS. */
field_getter job_cell_stdin, job_cell_stdout, job_cell_stderr;
field_getter job_cell_mail_types;
field_getter job_cell_tres_bind;

void job_reason_append(GString *out, const Job *job); /* In full, as the queue shows it. */
uint32_t job_wait_status(const Job *job); /* If cancelled or timed out, its script's status. */
bool job_memory_is_per_cpu(const struct job_row *row);
struct cell job_first_node(const Job *job, const char *none); /* The one that runs the script. */

/* "0:9", with the wait status as its number. */
struct cell cell_exit_code(uint32_t wait_status, Job__State state);
struct cell cell_count_or(uint32_t count, const char *none); /* `none` stands in for 0. */
