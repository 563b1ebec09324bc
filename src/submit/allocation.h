/* The job that srun or salloc makes for itself, from the queue to its end. */
#pragma once

#include "client/step_session.h"
#include "submit/job_request.h"

/*
 * Submits the job, and returns its client session once it has started, with its run, shape and
 * details. It says why on standard error when it returns NULL, with the command's exit status in
 * `status`.
 */
struct client_session *allocation_obtain(struct job_request *request, int *status);

/* The work is done as of now, however long it takes to release the job. */
void allocation_end_note(void);
/* Ends the job with this status, as from wait(2). It says so if it cannot. */
void allocation_release(uint64_t id, uint32_t wait_status);
void allocation_cancel(uint64_t id);

/* The exit status for a failure of the command's own, which SLURM_EXIT_ERROR may choose. */
int failure_status(void);
/* The same for a refusal, where SLURM_EXIT_IMMEDIATE may choose that of --immediate. */
int refusal_status(const GError *error);

/* As in "was cancelled by ada", for a job or step that has ended. Caller frees. */
char *ending_describe(Job__State state, uint32_t cancelled_by, const char *cause);
