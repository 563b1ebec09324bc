/* Sends a finalized request to the controller, the same for sbatch, srun and salloc. */
#pragma once

#include "proto/call.pb-c.h"
#include "submit/job_request.h"

/* Adds where the request comes from, and makes its paths absolute. */
bool job_origin_record(struct job_request *request, char **argv, GError **error);

/* Only a batch job has a payload. The reply has `submitted`, and lives until the command ends. */
const Reply *job_submit(struct job_request *request, Job__Kind kind, Payload *payload,
                        GError **error);

void job_test_only_print(const Submitted *result); /* The answer to --test-only. */
