/* A job's Prolog and Epilog on this node, one at a time. */
#pragma once

#include "process/hook.h"
#include "process/loop.h"
#include "shepherd/plan/allocation.h"

/* The owner sets the first two fields, and zeroes the rest. */
struct job_hooks {
    const struct allocation *allocation;
    void *context;

    void (*ended)(void *context, HookReport *report);
    const char *name; /* NULL unless one runs. */
    struct hook hook;
    struct watch watch;
    HookReport *start_failure;
};

/* Each returns false if the site has none. Otherwise `ended` is given the report, from the loop. */
bool prolog_start(struct job_hooks *hooks, void (*ended)(void *context, HookReport *report));
bool epilog_start(struct job_hooks *hooks, uint32_t wait_status,
                  void (*ended)(void *context, HookReport *report));
void job_hook_cancel(struct job_hooks *hooks); /* It still ends from the loop. */

static inline bool job_hook_runs(const struct job_hooks *hooks)
{
    return hooks->name != NULL;
}
