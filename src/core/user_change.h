/*
 * Jobs whose user's name and uid no longer belong together. The uid may be someone else's now, so
 * no script starts under it until an administrator releases the job.
 */
#pragma once

#include "core/cluster.h"

/* Holds the pending jobs that were submitted with this name and uid. */
void cluster_user_jobs_hold(struct cluster *cluster, struct user_id user);

/*
 * For such a user's launch that has not been sent. Returns false if it should be sent all the same.
 * Otherwise its job is back in the queue, and held.
 */
bool cluster_launch_withdraw(struct cluster *cluster, const char *node_name, const AttemptId *id);
