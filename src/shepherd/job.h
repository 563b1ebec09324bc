/* One attempt of a job on this node: its steps, its time limit and its end. */
#pragma once

#include "node/cgroup/cgroup.h"
#include "node/spool.h"

/* A shepherd's whole life. Takes the socket, on which an Assignment comes first. */
void job_shepherd(int agent, const struct spool *spool, struct cgroup *root);
