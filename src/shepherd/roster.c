#include "shepherd/roster.h"

#include "model/bounds.h"
#include "shepherd/step.h"

/* Caller frees the list. */
static GList *steps_list(const struct roster *roster)
{
    return roster->live ? g_hash_table_get_values(roster->live) : NULL;
}

bool roster_is_empty(const struct roster *roster)
{
    return !roster->live || g_hash_table_size(roster->live) == 0;
}

static void cpu_time_add(Usage *sum, const Usage *usage)
{
    sum->user_cpu_us += usage->user_cpu_us;
    sum->system_cpu_us += usage->system_cpu_us;
}

static void step_ended(void *context, uint32_t id, const Ending *ending)
{
    struct roster *roster = context;
    g_hash_table_remove(roster->live, GUINT_TO_POINTER(id));
    cpu_time_add(&roster->ended_usage, ending->usage);
    if (ending->kind == ENDING__KIND__OUT_OF_MEMORY && !roster->oom_cause)
        roster->oom_cause = g_strdup(ending->cause);
    tether_step_ending_deliver(roster->tether, id, ending);
    if (roster_is_empty(roster))
        roster->emptied(roster->context);
}

/* Returns whether this is the first that has been heard of it. */
static bool step_note(struct roster *roster, uint32_t id)
{
    if (!roster->seen) {
        roster->seen = task_set_new();
        roster->live = g_hash_table_new(NULL, NULL);
    }
    bool is_new = !task_set_contains(roster->seen, id);
    task_set_add(roster->seen, id);
    return is_new;
}

/* For one that has ended already, the tether repeats the true Ending while it has that. */
static void step_deny(struct roster *roster, uint32_t id)
{
    Ending ending = ENDING__INIT;
    ending.id = roster->allocation->assignment->id;
    ending.kind = ENDING__KIND__ORDERED;
    tether_step_ending_deliver(roster->tether, id, &ending);
}

static void step_admit(struct roster *roster, uint32_t id, const StepLaunch *launch)
{
    /* A restarted controller orders it again once the step's command has brought the payload. */
    if (!launch->payload || !step_note(roster, id))
        return;
    if (roster->closed) {
        step_deny(roster, id);
        return;
    }
    struct step *step = step_start(roster->allocation, id, launch, step_ended, roster);
    g_hash_table_insert(roster->live, GUINT_TO_POINTER(id), step);
    step_suspension_set(step, roster->suspended);
    if (!roster->awaits_prolog)
        step_proceed(step);
}

void roster_proceed(struct roster *roster)
{
    roster->awaits_prolog = false;
    g_autoptr(GList) steps = steps_list(roster);
    for (const GList *link = steps; link; link = link->next)
        step_proceed(link->data);
}

void roster_order(struct roster *roster, const Order *order)
{
    uint32_t id = order->step;
    if (id == STEP_BATCH)
        return;
    struct step *step =
        roster->live ? g_hash_table_lookup(roster->live, GUINT_TO_POINTER(id)) : NULL;
    if (order->body_case == ORDER__BODY_STEP_LAUNCH) {
        step_admit(roster, id, order->step_launch);
    } else if (order->body_case == ORDER__BODY_FORGET) {
        tether_step_ending_forget(roster->tether, id);
    } else if (order->body_case == ORDER__BODY_SIGNAL && step) {
        step_signal(step, (int)order->signal->number);
    } else if (order->body_case == ORDER__BODY_COUNTDOWN && step) {
        step_limit_change(step, order->countdown);
    } else if (order->body_case == ORDER__BODY_TERMINATE && step) {
        step_terminate(step, order->terminate->why);
    } else if (order->body_case == ORDER__BODY_TERMINATE) {
        step_note(roster, id);
        step_deny(roster, id);
    }
}

void roster_signal(struct roster *roster, int number)
{
    g_autoptr(GList) steps = steps_list(roster);
    for (const GList *link = steps; link; link = link->next)
        if (step_id(link->data) < FIRST_COPY_STEP)
            step_signal(link->data, number);
}

void roster_suspension_set(struct roster *roster, bool suspended)
{
    roster->suspended = suspended;
    g_autoptr(GList) steps = steps_list(roster);
    for (const GList *link = steps; link; link = link->next)
        step_suspension_set(link->data, suspended);
}

void roster_close(struct roster *roster, Terminate__Why why)
{
    roster->closed = true;
    g_autoptr(GList) steps = steps_list(roster);
    for (const GList *link = steps; link; link = link->next)
        step_doom(link->data, why);
}

void roster_usage_deduct(const struct roster *roster, Usage *usage)
{
    if (!roster->seen)
        return;
    Usage theirs = roster->ended_usage;
    g_autoptr(GList) steps = steps_list(roster);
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
