#include "views/job_period.h"

#include <glib.h>

/* A report's window may have cut the job short at either end. */
static void period_begin(struct job_period *period, const Resize *resize)
{
    Run *run = &period->run;
    if (resize->time > run->start_time)
        run->suspended_seconds -= MIN(resize->suspended_seconds, run->suspended_seconds);
    run->start_time = MAX(run->start_time, resize->time);
    run->nodes = resize->nodes;
    run->memory_mib = resize->memory_mib;
    run->gres = resize->gres;
    run->billing = resize->billing;
    period->job.node_count = resize->node_count;
    period->job.cpu_count = resize->cpu_count;
}

static void period_end(struct job_period *period, const Resize *resize)
{
    period->job.state = JOB__STATE__RESIZING;
    period->job.completing = false;
    period->job.wait_status = period->job.cancelled_by = 0;
    period->job.end_time = resize->time;
    period->run.suspended_seconds = resize->suspended_seconds;
    period->run.energy_joules = 0;
}

bool job_period_next(const Job *job, int64_t now, struct job_period *period)
{
    if (period->is_last)
        return false;
    const Run *run = job->run;
    period->job = *job;
    period->is_last = true;
    if (!run || !run->n_resizes)
        return true;
    period->run = *run;
    period->job.run = &period->run;
    size_t next = period->next;
    while (next < run->n_resizes && run->resizes[next]->time <= run->start_time)
        next++;
    period->is_last = next == run->n_resizes || run->resizes[next]->time > (job->end_time ?: now);
    if (!period->is_last)
        period_end(period, run->resizes[next]);
    if (next)
        period_begin(period, run->resizes[next - 1]);
    period->next = next + 1;
    return true;
}
