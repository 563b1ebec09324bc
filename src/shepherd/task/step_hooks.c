#include "shepherd/task/step_hooks.h"

#include "shepherd/task/output.h"

bool step_hooks_open(struct hook_state *states, const struct step_hooks *const *table,
                     const struct step_host *host, GError **error)
{
    for (; *table; table++) {
        GError *failure = NULL;
        void *state = (*table)->open(host, &failure);
        if (failure) {
            g_propagate_error(error, failure);
            return false;
        }
        if (state)
            *states++ = (struct hook_state){ *table, state };
    }
    return true;
}

bool step_hooks_prepare(struct hook_state *states, GError **error)
{
    STEP_HOOKS_FOREACH(states, prepare) {
        if (!row->hooks->prepare(row->state, error))
            return false;
    }
    return true;
}

bool step_hooks_are_ready(struct hook_state *states)
{
    STEP_HOOKS_FOREACH(states, is_ready) {
        if (!row->hooks->is_ready(row->state))
            return false;
    }
    return true;
}

bool step_hooks_tasks_begin(struct hook_state *states, GError **error)
{
    STEP_HOOKS_FOREACH(states, tasks_begin) {
        if (!row->hooks->tasks_begin(row->state, error))
            return false;
    }
    return true;
}

void step_hooks_close(struct hook_state *states)
{
    STEP_HOOKS_FOREACH(states, close) {
        row->hooks->close(g_steal_pointer(&row->state));
    }
}

void step_host_notice_send(const struct step_host *host, const char *text)
{
    g_autofree char *notice = g_strdup_printf("%s: %s", host->plan->allocation->facts.node, text);
    output_notice_send(host->stream, notice);
}
