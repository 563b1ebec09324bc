/* Who above is told of each event from below: see struct core_events. */
#include "core/node/node.h"
#include "core/placement/placement.h"
#include "core/policy/policy.h"
#include "core/private.h"
#include "core/reservation/reservation.h"
#include "core/schedule/schedule.h"
#include "core/step/step.h"

static void job_created(struct cluster *cluster, struct job *job)
{
    if (job->record.kind == JOB__KIND__ATTENDED)
        job_session_group_begin(cluster, job);
}

static void job_state_changed(struct cluster *cluster, struct job *job)
{
    if (!job->record.run) /* A new attempt has none of the last one's steps. */
        step_table_drop(cluster, job);
    job_sessions_notify(cluster, job);
}

static void job_ended(struct cluster *cluster, struct job *job, uint64_t run_seconds)
{
    if (run_seconds)
        run_history_add(cluster, job, run_seconds);
    steps_job_end(cluster, job);
}

static void job_destroyed(struct cluster *cluster, struct job *job)
{
    step_table_drop(cluster, job);
    job_session_group_end(cluster, job);
}

static void alloc_released(struct cluster *cluster, struct job *job, size_t alloc_index,
                           struct node *node)
{
    backfill_alloc_release(cluster, job, alloc_index, node);
    steps_node_leave(cluster, job, alloc_index);
    hooks_alloc_prolog_clear(cluster, job, alloc_index);
    policy_relax(cluster->policy);
    if (!job->allocs_held)
        job_reservation_use_note(cluster, job);
    node_reboot_consider(cluster, node);
}

const struct core_events core_events = {
    .job_created = job_created,
    .job_dequeue = queue_leave,
    .job_count = job_usage_count,
    .job_state_changed = job_state_changed,
    .job_ended = job_ended,
    .job_review = job_review,
    .job_destroyed = job_destroyed,
    .alloc_lost = steps_node_fail,
    .alloc_released = alloc_released,
    .ending_released = cluster_attempt_end,
    .clock_stepped = dates_move,
    .clock_gap_found = new_jobs_dates_move,
};
