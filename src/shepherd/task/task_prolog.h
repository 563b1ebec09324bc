/* TaskProlog, TaskEpilog and srun's options of those names. They run as the user, in the job. */
#pragma once

#include "node/launch.h"
#include "process/loop.h"
#include "shepherd/plan/allocation.h"

/* Zeroed when a task has no hooks. */
struct task_hooks {
    const HookSettings *site;
    const char *user_prolog;
    const char *user_epilog;
    uint32_t epilog_seconds;
    struct hook_output *printed; /* What they have printed. */

    /* What the epilogs' launch needs once the task's own plan is gone. */
    struct launch_plan plan;
    struct launch *launch;
    struct watch process;
    void (*ended)(void *context);
    void *context;
};

/* Adds the prologs to a task's plan, and keeps it if there are epilogs. Borrows the programs. */
void task_hooks_plan(struct task_hooks *hooks, const struct allocation *allocation,
                     const char *user_prolog, const char *user_epilog, struct launch_plan *plan);

/* Call this once the task has been reaped. It calls `ended`, at once if there is no epilog. */
void task_epilogs_run(struct task_hooks *hooks, pid_t task, int wait_status,
                      void (*ended)(void *context), void *context);
void task_hooks_clear(struct task_hooks *hooks);
