/* One task of a step, from its start until it has been reaped. */
#pragma once

#include "shepherd/task/input.h"
#include "shepherd/task/output.h"
#include "shepherd/task/step_hooks.h"

struct task;

/* What a step's tasks on this node share. It outlasts them. */
struct task_group {
    const struct step_plan *plan;
    struct stream *stream;
    struct input *input;
    struct output *output;
    struct hook_state *step_hooks;
    /* From the loop, once all that the task wrote has been passed on. The task is then freed. */
    void (*ended)(void *context, struct task *task, TaskExit *report);
    void *context;
};

struct task *task_start(const struct task_group *task_group, uint32_t local_rank, GError **error);
char *task_pending_action(struct task *task, bool *has_own_deadline); /* See launch.h. */
void task_abandon(struct task *task); /* It ends as if killed, though its process lives on. */
