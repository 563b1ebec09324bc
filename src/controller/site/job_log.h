/*
 * The log's line for each job's submission, start and end. Lines wait for their commit, and are
 * then written many at once on a thread, so a slow log holds up no job.
 */
#pragma once

#include "controller/controller.h"

struct job_log *job_log_new(struct controller *controller, GError **error);
void job_log_add(struct job_log *log, const struct job_record *record); /* As it is saved. */
bool job_log_is_busy(const struct job_log *log); /* Some stored lines are yet to be written. */
