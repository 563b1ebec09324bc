/* The jobs and steps of the queue, as squeue and scontrol give them with --json. */
#pragma once

#include "format/json_record.h"
#include "views/job_row.h"

enum { JOB_JSON_NEEDS = JOB_SHAPE | JOB_DETAILS };

struct job_json;
typedef struct job_json JobJson;

/* Asks how each node's cores are laid out, which cannot be done while a listing arrives. */
struct job_json *job_json_new(void);
void job_json_free(struct job_json *json);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JobJson, job_json_free)

void job_json_append(const struct job_json *json, GString *out, const struct job_row *row);

extern const struct json_member running_step_members[];

/* For sacct too. */
field_getter job_json_array_id, job_json_task, job_json_tasks, job_json_throttle, job_json_hold;
field_getter job_json_memory_per_cpu, job_json_memory_per_node;
field_getter job_json_stdin, job_json_stdout, job_json_stderr; /* With their patterns filled in. */
