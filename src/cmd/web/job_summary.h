/* Job and GPU summaries that `drover web` and `drover events` share. */
#pragma once

#include "base/json.h"
#include "views/job_listing.h"

void job_summary_append(GString *out, const Job *job); /* Members, for an object that is open. */

uint32_t job_task_count(const Job *job); /* How many tasks of an array it stands for, or 1. */
uint64_t job_gpu_count(const Job *job);  /* The GPUs that it holds or held. */
/* Of "gpu:a100:2(IDX:0-1),fpga:1". Appends the GPUs' indexes to an open array, unless NULL. */
uint64_t gpus_count(const char *gres, GString *indexes);

/* Both call `each` for every job that the user may see. */
bool queue_visit(bool unfinished_only, job_row_handler *each, void *context, GError **error);
bool history_visit(HistoryQuery *query, unsigned needs, job_row_handler *each, void *context,
                   GError **error);
