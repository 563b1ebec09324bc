/* Runs PrologSlurmctld and EpilogSlurmctld, at most one for each job at a time. */
#pragma once

#include "controller/controller.h"
#include "model/job_environment.h"

bool hooks_start(struct controller *controller, const char *run_dir, GError **error);
/* Starts and cancels hooks to match what the core wants. Call it at the end of each round. */
void hooks_reconcile(struct controller *controller, struct cluster *cluster);
/* A job's environment for the site's programs. It looks up the user, so call it off the loop. */
GString *hooks_environment_make(const struct job_facts *known, const char *context);
