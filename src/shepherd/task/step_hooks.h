/*
 * How meters, MPI and the like take part in a step. Each fills in a struct step_hooks, and has a
 * row of the table in step.c. Rows are called in order, and no hook may block.
 */
#pragma once

#include "node/launch.h"
#include "shepherd/plan/step_plan.h"
#include "shepherd/task/stream.h"

/* The step, as its hooks see it. It outlasts their states. */
struct step_host {
    struct step_plan *plan;
    struct stream *stream;
    void (*wake)(void *step); /* `is_ready` may have changed. */
    void (*fail)(void *step, const char *cause);
    void (*status_fix)(void *step, uint32_t wait_status); /* Whatever its tasks end with. Once. */
    void *step;
};

/* In the order of a step's life. All but `open` may be NULL. An error fails the step. */
struct step_hooks {
    /*
     * The plan and cgroup are made, and it may add to the plan's variables. Returns the state that
     * the other hooks are given, or NULL to take no part.
     */
    void *(*open)(const struct step_host *host, GError **error);
    /* The job's Prolog is over, so processes may start. */
    bool (*prepare)(void *state, GError **error);
    bool (*is_ready)(const void *state); /* Tasks wait for this. */
    bool (*tasks_begin)(void *state, GError **error);

    /*
     * It may replace the environment, an array that is g_free()d and borrows its strings. Any
     * extra_fd that it sets is closed after the launch.
     */
    void (*task_prepare)(void *state, uint32_t local_rank, char ***environment,
                         struct launch_plan *launch);
    void (*task_started)(void *state, uint32_t local_rank, pid_t pid);
    /* Before srun is sent the report. */
    void (*task_ended)(void *state, uint32_t local_rank, const struct rusage *usage,
                       TaskExit *report);

    /* These three may come at any time. */
    void (*received)(void *state, const Downward *message); /* From srun. */
    void (*usage_add)(void *state, Usage *usage);           /* Never after `tasks_end`. */
    void (*observe)(void *state, struct observation *observation);

    /* End whatever runs in the cgroup, and fail the step no more. It may be repeated. */
    void (*stop)(void *state);
    /* The cgroup is empty, and about to be removed. It comes even if no task began. */
    void (*tasks_end)(void *state, Usage *usage);
    /* The last call. A state without this hook lives in the plan's arena, to the step's end. */
    void (*close)(void *state);
};

/* A row that takes part in one step. An array of these ends in a zeroed one. */
struct hook_state {
    const struct step_hooks *hooks;
    void *state; /* NULL once it is closed. */
};

/* Sets `row` to each that is open and has the hook. */
#define STEP_HOOKS_FOREACH(states, hook)                                                           \
    for (struct hook_state *row = (states); row->hooks; row++)                                     \
        if (row->state && row->hooks->hook)

#define STEP_HOOKS_CALL(states, hook, ...)                                                         \
    do {                                                                                           \
        STEP_HOOKS_FOREACH(states, hook)                                                           \
            row->hooks->hook(row->state, ##__VA_ARGS__);                                           \
    } while (0)

/* `table` ends in NULL, and `states` is zeroed and as long. Close them even after a failure. */
bool step_hooks_open(struct hook_state *states, const struct step_hooks *const *table,
                     const struct step_host *host, GError **error);
bool step_hooks_prepare(struct hook_state *states, GError **error);
bool step_hooks_are_ready(struct hook_state *states);
bool step_hooks_tasks_begin(struct hook_state *states, GError **error);
void step_hooks_close(struct hook_state *states);

void step_host_notice_send(const struct step_host *host, const char *text); /* Names the node. */
