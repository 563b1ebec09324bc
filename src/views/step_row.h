/* A step as squeue, sacct, sstat and scontrol list it: a job_row whose `step` is set. */
#pragma once

#include "views/job_row.h"

Job__State step_state(const struct job_row *row);
uint64_t step_run_seconds(const struct job_row *row);
NodeAlloc step_total(const Step *step);    /* Its CPUs, tasks and memory on all nodes together. */
Usage usage_of(const struct job_row *row); /* That of the step, or of all of the job's steps. */

field_getter step_cell_id_order, step_cell_time_limit, step_cell_layout;

/* What it used. On the row of a job, the first three are the sums over its steps. */
field_getter usage_cell_total_cpu, usage_cell_user_cpu, usage_cell_system_cpu;
field_getter usage_cell_mean_cpu, usage_cell_mean_memory;
field_getter usage_cell_peak_memory, usage_cell_peak_node, usage_cell_peak_task;
field_getter usage_cell_tres_mean, usage_cell_tres_total;
field_getter usage_cell_tres_peak, usage_cell_tres_peak_node, usage_cell_tres_peak_task;

/* For a field whose key points to a Meter__Kind. */
typedef struct cell meter_getter(const struct field *field, const void *row);
meter_getter meter_cell_mean, meter_cell_most, meter_cell_node, meter_cell_task;
/* What it wrote, as a list of resources. */
field_getter usage_cell_out_mean, usage_cell_out_total;
field_getter usage_cell_out_peak, usage_cell_out_peak_node, usage_cell_out_peak_task;

/* Usage is measured by node, so the least of any task is known only where there is one task. */
field_getter usage_cell_least_cpu, usage_cell_least_node, usage_cell_least_task;
field_getter usage_cell_tres_least, usage_cell_tres_least_node, usage_cell_tres_least_task;
