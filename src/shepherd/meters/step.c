#include "shepherd/meters/step.h"

#include "shepherd/meters/energy.h"
#include "shepherd/meters/gpu.h"
#include "shepherd/meters/tasks.h"

struct step_meters {
    const struct step_plan *plan;
    uint64_t joules_before;
    struct task_meters task_meters;
    struct metered_task tasks[]; /* By local rank. */
};

static void *meters_open(const struct step_host *host, GError **error)
{
    const struct step_plan *plan = host->plan;
    struct step_meters *meters =
        arena_alloc(plan->arena, sizeof(*meters) + plan->task_count * sizeof(*meters->tasks));
    *meters = (struct step_meters){ plan, energy_meter_joules() };
    return meters;
}

static bool meters_start(void *state, GError **error)
{
    struct step_meters *meters = state;
    const struct step_plan *plan = meters->plan;
    if (plan->devices.gpus)
        gpu_meter_step_add(plan->cgroup);
    task_meters_open(&meters->task_meters, plan->cgroup, false,
                     plan->allocation->assignment->settings);
    return true;
}

static void task_started(void *state, uint32_t local_rank, pid_t pid)
{
    struct step_meters *meters = state;
    task_meters_begin(&meters->task_meters, &meters->tasks[local_rank], pid,
                      meters->plan->ranks[local_rank]);
}

static void task_ended(void *state, uint32_t local_rank, const struct rusage *usage,
                       TaskExit *report)
{
    struct step_meters *meters = state;
    task_meters_end(&meters->task_meters, &meters->tasks[local_rank], usage);
}

static void meters_read(void *state, Usage *usage)
{
    const struct step_meters *meters = state;
    gpu_meter_read(meters->plan->cgroup, usage);
    usage->energy_joules = energy_meter_joules() - meters->joules_before;
}

static void meters_observe(void *state, struct observation *observation)
{
    struct step_meters *meters = state;
    task_meters_observe(&meters->task_meters, observation);
}

static void meters_stop(void *state, Usage *usage)
{
    struct step_meters *meters = state;
    task_meters_close(&meters->task_meters, usage);
    gpu_meter_step_remove(meters->plan->cgroup);
}

const struct step_hooks meter_step_hooks = {
    .open = meters_open,
    .tasks_begin = meters_start,
    .task_started = task_started,
    .task_ended = task_ended,
    .usage_add = meters_read,
    .observe = meters_observe,
    .tasks_end = meters_stop,
};
