#include "shepherd/process_limit.h"

#include "base/input_limits.h"

enum { CHECK_SECONDS = 2 };

/* Returns whether there was anything to report. */
static bool refusals_report(const struct process_limit *limit)
{
    const struct allocation *allocation = limit->allocation;
    if (!cgroup_forks_were_refused(allocation->cgroup))
        return false;
    g_autofree char *text =
        g_strdup_printf("it was refused a new process or thread: it may have %u at once here "
                        "(MaxJobProcesses), or fewer if the node has run out",
                        allocation->max_processes);
    agent_link_status_deliver(limit->agent_link, STEP_REMARK, text);
    return true;
}

static void check_due(void *context)
{
    if (!refusals_report(context))
        process_limit_watch(context);
}

void process_limit_watch(struct process_limit *limit)
{
    limit->watch = (struct watch){ check_due, limit };
    if (limit->allocation->max_processes)
        watch_until(&limit->watch, seconds_from_now(CHECK_SECONDS));
}

void process_limit_close(struct process_limit *limit)
{
    if (watch_is_set(&limit->watch))
        refusals_report(limit);
    watch_cancel(&limit->watch);
}
