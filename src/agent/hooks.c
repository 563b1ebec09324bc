#include "agent/hooks.h"

#include <inttypes.h>

#include "ipc/local.h"
#include "model/job_environment.h"
#include "process/hook.h"

#define HEALTH_CHECK "HealthCheckProgram"

struct node_hooks {
    const struct runtime *runtime;
    struct uplink *uplink;
    bool has_checked;
    bool is_checking;
};

struct background_task {
    struct node_hooks *hooks;
    const char *name;
    struct hook hook;
};

struct node_hooks *node_hooks_new(const struct runtime *runtime, struct uplink *uplink)
{
    struct node_hooks *hooks = g_new(struct node_hooks, 1);
    *hooks = (struct node_hooks){ runtime, uplink };
    return hooks;
}

static void report_send(struct node_hooks *hooks, HookReport *report)
{
    if (strcmp(report->name, HEALTH_CHECK) == 0)
        hooks->is_checking = false;
    if (*report->failure)
        g_warning("%s failed: %s", report->name, report->failure);
    uplink_send(hooks->uplink, FROM_AGENT_OF(HOOK, .hook = report));
    message_free(report);
}

static void background_task_finish(evutil_socket_t unused, short what, void *context)
{
    g_autofree struct background_task *background_task = context;
    report_send(background_task->hooks, hook_finish(&background_task->hook, background_task->name));
}

static void background_task_start(struct node_hooks *hooks, const char *name, const char *program,
                                  GString *environment, uint32_t seconds)
{
    const struct runtime *runtime = hooks->runtime;
    environment_add(environment, "SLURMD_NODENAME", runtime->settings->node);
    environment_add(environment, "SLURM_CLUSTER_NAME", runtime->settings->cluster);
    environment_add(environment, RUN_DIR_VARIABLE, runtime->run_dir);
    HookOrder order = hook_order(name, program, environment, seconds);
    order.is_list = true;
    struct background_task *background_task = g_new(struct background_task, 1);
    *background_task = (struct background_task){ hooks, name };
    HookReport *start_failure = hook_start(&background_task->hook, &order);
    if (!start_failure) {
        event_base_once(runtime->loop, background_task->hook.socket, EV_READ,
                        background_task_finish, background_task, NULL);
        return;
    }
    g_free(background_task);
    report_send(hooks, start_failure);
}

static const HookSettings *settings_of(const struct node_hooks *hooks)
{
    return hooks->runtime->settings ? hooks->runtime->settings->hooks : NULL;
}

void health_check_run(struct node_hooks *hooks)
{
    const HookSettings *settings = settings_of(hooks);
    if (!settings || !*settings->health_check || hooks->is_checking)
        return;
    hooks->has_checked = hooks->is_checking = true;
    g_autoptr(GString) environment = g_string_new(NULL);
    background_task_start(hooks, HEALTH_CHECK, settings->health_check, environment,
                          settings->health_check_seconds);
}

void health_check_first(struct node_hooks *hooks)
{
    if (!hooks->has_checked)
        health_check_run(hooks);
}

void unkillable_program_run(struct node_hooks *hooks, const AttemptId *id)
{
    const HookSettings *settings = settings_of(hooks);
    if (!settings || !*settings->unkillable)
        return;
    g_autoptr(GString) environment = g_string_new(NULL);
    g_string_append_printf(environment, "SLURM_JOB_ID=%" PRIu64 "%c", id->job_id, '\0');
    g_string_append_printf(environment, "SLURM_JOBID=%" PRIu64 "%c", id->job_id, '\0');
    background_task_start(hooks, "UnkillableStepProgram", settings->unkillable, environment,
                          settings->epilog_seconds);
}
