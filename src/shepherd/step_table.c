#include "shepherd/step_table.h"

#include "base/input_limits.h"
#include "shepherd/step.h"

/* Caller frees the list. */
static GList *steps_list(const struct step_table *step_table)
{
    return step_table->live ? g_hash_table_get_values(step_table->live) : NULL;
}

bool step_table_is_empty(const struct step_table *step_table)
{
    return !step_table->live || g_hash_table_size(step_table->live) == 0;
}

static void cpu_time_add(Usage *sum, const Usage *usage)
{
    sum->user_cpu_us += usage->user_cpu_us;
    sum->system_cpu_us += usage->system_cpu_us;
}

static void step_ended(void *context, uint32_t id, const Ending *ending)
{
    struct step_table *step_table = context;
    g_hash_table_remove(step_table->live, GUINT_TO_POINTER(id));
    cpu_time_add(&step_table->ended_usage, ending->usage);
    if (ending->kind == ENDING__KIND__OUT_OF_MEMORY && !step_table->oom_cause)
        step_table->oom_cause = g_strdup(ending->cause);
    agent_link_step_ending_deliver(step_table->agent_link, id, ending);
    if (step_table_is_empty(step_table))
        step_table->emptied(step_table->context);
}

/* Records the step id, and returns whether it is new. */
static bool step_note(struct step_table *step_table, uint32_t id)
{
    if (!step_table->seen) {
        step_table->seen = task_set_new();
        step_table->live = g_hash_table_new(NULL, NULL);
    }
    bool is_new = !task_set_contains(step_table->seen, id);
    task_set_add(step_table->seen, id);
    return is_new;
}

/* If the step has already ended, the agent link repeats its real Ending while it holds that. */
static void step_deny(struct step_table *step_table, uint32_t id)
{
    Ending ending = ENDING__INIT;
    ending.id = step_table->allocation->assignment->id;
    ending.kind = ENDING__KIND__ORDERED;
    agent_link_step_ending_deliver(step_table->agent_link, id, &ending);
}

static void step_admit(struct step_table *step_table, uint32_t id, const StepLaunch *launch)
{
    /* A restarted controller orders it again once the step's command has brought the payload. */
    if (!launch->payload || !step_note(step_table, id))
        return;
    if (step_table->closed) {
        step_deny(step_table, id);
        return;
    }
    struct step *step = step_start(step_table->allocation, id, launch, step_ended, step_table);
    g_hash_table_insert(step_table->live, GUINT_TO_POINTER(id), step);
    step_suspension_set(step, step_table->suspended);
    if (!step_table->awaits_prolog)
        step_proceed(step);
}

void step_table_proceed(struct step_table *step_table)
{
    step_table->awaits_prolog = false;
    g_autoptr(GList) steps = steps_list(step_table);
    for (const GList *link = steps; link; link = link->next)
        step_proceed(link->data);
}

void step_table_order(struct step_table *step_table, const Order *order)
{
    uint32_t id = order->step;
    if (id == STEP_BATCH)
        return;
    struct step *step =
        step_table->live ? g_hash_table_lookup(step_table->live, GUINT_TO_POINTER(id)) : NULL;
    if (order->body_case == ORDER__BODY_STEP_LAUNCH) {
        step_admit(step_table, id, order->step_launch);
    } else if (order->body_case == ORDER__BODY_FORGET) {
        agent_link_step_ending_forget(step_table->agent_link, id);
    } else if (order->body_case == ORDER__BODY_SIGNAL && step) {
        step_signal(step, (int)order->signal->number);
    } else if (order->body_case == ORDER__BODY_COUNTDOWN && step) {
        step_limit_change(step, order->countdown);
    } else if (order->body_case == ORDER__BODY_TERMINATE && step) {
        step_terminate(step, order->terminate->why);
    } else if (order->body_case == ORDER__BODY_TERMINATE) {
        step_note(step_table, id);
        step_deny(step_table, id);
    }
}

void step_table_signal(struct step_table *step_table, int number)
{
    g_autoptr(GList) steps = steps_list(step_table);
    for (const GList *link = steps; link; link = link->next)
        if (step_id(link->data) < FIRST_COPY_STEP)
            step_signal(link->data, number);
}

void step_table_suspension_set(struct step_table *step_table, bool suspended)
{
    step_table->suspended = suspended;
    g_autoptr(GList) steps = steps_list(step_table);
    for (const GList *link = steps; link; link = link->next)
        step_suspension_set(link->data, suspended);
}

void step_table_close(struct step_table *step_table, Terminate__Why why)
{
    step_table->closed = true;
    g_autoptr(GList) steps = steps_list(step_table);
    for (const GList *link = steps; link; link = link->next)
        step_termination_begin(link->data, why);
}

void step_table_usage_deduct(const struct step_table *step_table, Usage *usage)
{
    if (!step_table->seen)
        return;
    Usage theirs = step_table->ended_usage;
    g_autoptr(GList) steps = steps_list(step_table);
    for (const GList *link = steps; link; link = link->next) {
        Usage so_far = step_usage(link->data);
        cpu_time_add(&theirs, &so_far);
    }
    /* Only the total is exact: each cgroup's split is estimated on its own. */
    uint64_t total = usage->user_cpu_us + usage->system_cpu_us;
    total -= MIN(total, theirs.user_cpu_us + theirs.system_cpu_us);
    usage->user_cpu_us =
        MIN(total, usage->user_cpu_us - MIN(usage->user_cpu_us, theirs.user_cpu_us));
    usage->system_cpu_us = total - usage->user_cpu_us;
}
