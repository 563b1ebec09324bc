#include "shepherd/job_hooks.h"

#include "ipc/local.h"
#include "model/hook_environment.h"
#include "node/private_dirs.h"

static void hook_ended(void *context)
{
    struct job_hooks *hooks = context;
    HookReport *report =
        g_steal_pointer(&hooks->start_failure) ?: hook_finish(&hooks->hook, hooks->name);
    hooks->name = NULL;
    hooks->ended(hooks->context, report);
}

struct start {
    struct job_hooks *hooks;
    const HookOrder *order;
};

static void supervisor_start(void *context)
{
    const struct start *start = context;
    start->hooks->start_failure = hook_start(&start->hooks->hook, start->order);
}

static void job_hook_start(struct job_hooks *hooks, HookOrder order)
{
    const struct allocation *allocation = hooks->allocation;
    /* Only the agent's own user can open this directory, so nobody else can hold up hooks. */
    g_autofree char *lock = g_build_filename(allocation->spool->path, "sockets", NULL);
    if (allocation_hooks(allocation)->flags & HOOK_SETTINGS__FLAG__SERIAL)
        order.lock = lock;
    order.is_list = true;
    hooks->name = order.name;
    hooks->watch = (struct watch){ hook_ended, hooks };
    private_dirs_call_outside(allocation->private_dirs, supervisor_start,
                              &(struct start){ hooks, &order });
    if (hooks->start_failure)
        watch_soon(&hooks->watch);
    else
        watch_input(&hooks->watch, hooks->hook.socket, NEVER);
}

static GString *environment_make(const struct allocation *allocation, const char *context)
{
    GString *packed = g_string_new(NULL);
    hook_environment_add(packed, &allocation->facts, context);
    /* A hook runs outside the job's cgroup, where GPUs have the node's numbers. */
    struct device_access devices =
        device_access_for(allocation->assignment->settings, allocation->alloc, false);
    gpu_alloc_variables_add(packed, &devices, "SLURM_JOB_GPUS");
    gpu_visible_variables_add(packed, &devices, NULL);
    device_access_clear(&devices);
    environment_add(packed, RUN_DIR_VARIABLE, allocation->assignment->run_dir);
    return packed;
}

bool prolog_start(struct job_hooks *hooks, void (*ended)(void *context, HookReport *report))
{
    const HookSettings *site = allocation_hooks(hooks->allocation);
    if (!*site->prolog)
        return false;
    g_autoptr(GString) environment = environment_make(hooks->allocation, "prolog_slurmd");
    hooks->ended = ended;
    job_hook_start(hooks, hook_order("Prolog", site->prolog, environment, site->prolog_seconds));
    return true;
}

bool epilog_start(struct job_hooks *hooks, uint32_t wait_status,
                  void (*ended)(void *context, HookReport *report))
{
    const HookSettings *site = allocation_hooks(hooks->allocation);
    if (!*site->epilog)
        return false;
    g_autoptr(GString) environment = environment_make(hooks->allocation, "epilog_slurmd");
    hook_outcome_add(environment, wait_status, wait_status);
    hooks->ended = ended;
    job_hook_start(hooks, hook_order("Epilog", site->epilog, environment, site->epilog_seconds));
    return true;
}

void job_hook_cancel(struct job_hooks *hooks)
{
    if (job_hook_runs(hooks) && !hooks->start_failure)
        hook_cancel(&hooks->hook);
}
