/* Runs PrologSlurmctld and EpilogSlurmctld, at most one for each job at a time. */
#pragma once

#include "controller/controller.h"
#include "model/job_environment.h"

bool hooks_start(struct controller *controller, const char *run_dir, GError **error);
/* Starts or cancels the job's hook to match what the core wants. */
void job_hook_reconcile(struct controller *controller, struct cluster *cluster, uint64_t job_id);
/* A job's environment for the site's programs. It looks up the user, so call it off the loop. */
GString *hooks_environment_make(const struct job_facts *known, const char *context);
