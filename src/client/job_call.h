/* The calls of the commands that act on jobs. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "model/job_filter.h"
#include "proto/call.pb-c.h"
#include "proto/message.h"

/* Each result lives until the command ends. */
const JobActionResult *job_action_call(JobAction *action, GError **error);
const JobWaited *job_wait_send(JobWait *wait, GError **error);
const JobWaited *job_wait_call(uint64_t id, bool until_started, GError **error);

/* The jobs in the queue that match and have not ended, each a heap Job. Caller frees. */
GPtrArray *jobs_find(JobFilter *filter, GError **error);

/* An empty array that owns heap messages, such as the references of job_refs_parse(). */
GPtrArray *messages_new(void);
/* Lends the references to the filter. */
void filter_jobs_set(JobFilter *filter, const GPtrArray *refs);
