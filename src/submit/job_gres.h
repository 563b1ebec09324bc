/* The options that ask for GPUs and other generic resources. */
#pragma once

#include "submit/job_request.h"

option_setter job_set_gres;
option_setter job_set_gpus; /* "[TYPE:]COUNT,...", into the list at the row's offset. */
option_setter job_set_gres_flags;
option_setter job_set_gpu_bind;
option_setter job_set_tres_bind;
option_setter job_set_tres_per_task;

/* Joins the options into the shape, checks them, and adds the nodes and tasks that they imply. */
bool job_gres_finalize(struct job_request *request, GError **error);

/* For TaskSetup.gpu_bind. It lives as long as the request. */
char *job_gpu_binding(const struct job_request *request);

/* Appends the variables that tell a job's steps what was asked, where a default must not show. */
void job_gres_variables_add(GString *packed, const struct job_request *request);
