/*
 * The job of an srun or salloc that ended while the controller could not hear of it.
 *
 * Only the command knows when that was, so its word is taken as far back as the outage goes and no
 * further. Its nodes hold the allocation meanwhile, and may report that it reached its time limit.
 * Such Endings are held back until the command has had the chance to call. They are not stored,
 * since a node repeats them to the next controller.
 */
#pragma once

#include "core/state/state.h"

enum { LATE_FINISH_WAIT_SECONDS = 10 };

/* How long ago the job's command ended, or 0 if it could have said so at once. */
uint32_t late_finish_seconds_ago(const struct cluster *cluster, const struct job *job,
                                 const JobFinish *finish);

/* Returns whether it has kept a copy of the Ending, which is then not to be acted on yet. */
bool late_finish_ending_hold(struct cluster *cluster, struct job *job, const char *node,
                             const Ending *ending);
bool late_finish_is_awaited(const struct job *job);
void late_finish_endings_release(struct cluster *cluster, struct job *job); /* Acts on them. */
