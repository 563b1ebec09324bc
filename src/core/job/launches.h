/* Launches that are slow, or that one node cannot carry out. */
#pragma once

#include "core/private.h"

/* Takes a STEP_STALL or a STEP_REMARK. Returns false for any other report. */
bool launch_report_take(struct cluster *cluster, const char *name, const StepEnding *report);

/* Adds the node to the job's excluded nodes, unless the job could then never run. */
bool job_node_exclude(struct cluster *cluster, struct job *job, const struct node *node);
