/* The calls that submit jobs, act on them and wait for them. Each result is in `arena`. */
#pragma once

#include "client/client.h"
#include "model/job_filter.h"

/* Adds the token that makes it safe to retry. The reply has `submitted`. */
const Reply *job_submit_call(struct client *client, Submit submit, struct arena *arena,
                             GError **error);
const JobActionResult *job_action_call(struct client *client, JobAction *action,
                                       struct arena *arena, GError **error);
const JobWaited *job_wait_send(struct client *client, JobWait *wait, struct arena *arena,
                               GError **error);
const JobWaited *job_wait_call(struct client *client, uint64_t id, bool until_started,
                               struct arena *arena, GError **error);

/* The jobs in the queue that match and have not ended, each a heap Job. Caller frees. */
GPtrArray *jobs_find(struct client *client, JobFilter *filter, GError **error);

/* An empty array that owns heap messages, such as the references of job_refs_parse(). */
GPtrArray *messages_new(void);
/* Lends the references to the filter. */
void filter_jobs_set(JobFilter *filter, const GPtrArray *refs);
