/* The step that runs a job's script. */
#pragma once

#include "shepherd/meters/tasks.h"
#include "shepherd/plan/allocation.h"

struct batch;

struct batch_outcome {
    uint32_t wait_status;
    struct rusage usage; /* Of the script, and all that it waited for. */
    GError *failure;     /* Why it could not start. */
    bool node_failed;    /* That would fail other jobs too. */
    bool may_start_elsewhere;
};

/* Called once, from the loop, when the script has been reaped or has failed to start. */
typedef void batch_ended(void *context, const struct batch_outcome *outcome);

/* Never freed. */
struct batch *batch_start(const struct allocation *allocation, struct task_meters *meters,
                          batch_ended *ended, void *context);
void batch_signal(const struct batch *batch, int number); /* To the script, and not its children. */
char *batch_pending_action(struct batch *batch, bool *has_own_deadline); /* See stall.h. */
void batch_launch_cancel(
    struct batch *batch); /* Its job is ending, so it must start nothing more. */
