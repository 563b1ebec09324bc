/* The core's figures for sdiag. */
#include "core/state/state.h"

void cluster_stats_attach(struct cluster *cluster, struct sched_stats *stats)
{
    cluster->stats = stats;
}

void stats_cycle_begin(struct cluster *cluster)
{
    struct sched_stats *stats = cluster->stats;
    if (!stats)
        return;
    stats->began_us = stats->stopwatch_us();
    stats->searches = 0;
    stats->started_before = stats->figures.started;
}

void stats_cycle_end(struct cluster *cluster, enum cycle cycle, size_t queue_entries)
{
    struct sched_stats *stats = cluster->stats;
    if (!stats)
        return;
    Diagnostics__Cycles *cycles = cycle == CYCLE_PASS ? &stats->passes : &stats->backfill;
    cycles->count++;
    cycles->last_time = cluster->now;
    cycles->total_us += cycles->last_us = (uint64_t)(stats->stopwatch_us() - stats->began_us);
    cycles->longest_us = MAX(cycles->longest_us, cycles->last_us);
    cycles->total_depth += cycles->last_depth = stats->searches;
    cycles->total_queue += cycles->last_queue = queue_entries;
    if (cycle == CYCLE_BACKFILL) {
        stats->figures.backfilled += stats->figures.started - stats->started_before;
        stats->figures.backfilled_ever += stats->figures.started - stats->started_before;
    }
}

void stats_search_count(struct cluster *cluster)
{
    if (cluster->stats)
        cluster->stats->searches++;
}

void stats_submission_count(struct cluster *cluster, const struct job *job)
{
    if (cluster->stats)
        cluster->stats->figures.submitted += job_task_count(job);
}

/* As in Slurm, a job has completed when its script exits, with whatever code. */
void stats_state_count(struct cluster *cluster, const struct job *job, Job__State next)
{
    if (!cluster->stats || next == job->record.state)
        return;
    Diagnostics *figures = &cluster->stats->figures;
    bool has_exited =
        next == JOB__STATE__COMPLETED ||
        (next == JOB__STATE__FAILED && job->record.reason != JOB__REASON__JobLaunchFailure);
    if (next == JOB__STATE__RUNNING)
        figures->started += job->record.state == JOB__STATE__PENDING;
    else if (has_exited)
        figures->completed++;
    else if (next == JOB__STATE__CANCELLED || next == JOB__STATE__PREEMPTED)
        figures->cancelled += job_task_count(job);
    else if (job_state_is_final(next))
        figures->failed += job_task_count(job);
}

void cluster_job_counts_fill(const struct cluster *cluster, Diagnostics *figures)
{
    figures->pending = figures->running = 0;
    JOB_FOREACH(job, cluster) {
        figures->pending += job->record.state == JOB__STATE__PENDING ? job_task_count(job) : 0;
        figures->running += job->record.state == JOB__STATE__RUNNING;
    }
}
