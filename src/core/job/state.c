/*
 * The states of a job.
 *
 * PENDING -> RUNNING <-> SUSPENDED
 *
 * Any of these concludes in a final state, or in PENDING if it is requeued. From then until its
 * last allocation is released the job is also `completing`. A requeued job then begins a new
 * attempt.
 */
#include "core/job/private.h"

void job_counters_update(struct cluster *cluster, struct job *job, int sign)
{
    if (job_is_over(job))
        return;
    cluster->events->job_count(cluster, job, sign);
    bool holds_nodes = !job_is_waiting(job);
    cluster->unfinished_tasks += (int64_t)sign * job_task_count(job);
    struct array *array = job_array(job);
    if (array) {
        array->unfinished += sign;
        array->admitted += holds_nodes * sign;
        array->pending += (job->record.state == JOB__STATE__PENDING) * sign;
    }
}

static bool job_owes_epilog(const struct job *job)
{
    return job->record.run && job->record.run->owes_epilog;
}

/* The only place where the state of a job changes. */
static void job_state_set(struct cluster *cluster, struct job *job, Job__State state)
{
    bool was_over = job_is_over(job), was_pending = job->record.state == JOB__STATE__PENDING;
    stats_state_count(cluster, job, state);
    cluster->events->job_dequeue(cluster, job);
    if (job->record.state == JOB__STATE__SUSPENDED) {
        g_ptr_array_remove(cluster->resuming, job);
        job->record.run->suspended_seconds += MAX(cluster->now - job->record.run->suspend_time, 0);
    }

    singleton_queue_count_out(job);
    job_counters_update(cluster, job, -1);
    job->record.state = state;
    job->record.completing = (job->allocs_held || job_owes_epilog(job)) && !job_is_active(job);
    job_counters_update(cluster, job, 1);
    singleton_queue_count_in(cluster, job);
    job_touch(cluster, job);
    cluster->events->job_state_changed(cluster, job);
    hooks_schedule(cluster, job);

    job->start_is_unsaved |= was_pending && state == JOB__STATE__RUNNING;
    bool is_over = job_is_over(job);
    if (job->record.array && is_over != was_over)
        array_outcome_note(job, is_over);
    if (is_over && !was_over) {
        job->end_is_unsaved = true;
        mail_end(cluster, job);
    }
    if (is_over || (was_pending && state != JOB__STATE__PENDING)) {
        dependents_wake(cluster, job);
        effect_progress(cluster, job->record.id);
        if (job_submission_id(&job->record) != job->record.id)
            effect_progress(cluster, job_submission_id(&job->record));
    }
}

uint32_t minutes_granted(const struct cluster *cluster, const Terms *terms,
                         const struct shape_part *shape_part)
{
    const PartitionInfo *partition = shape_part_info(cluster, shape_part);
    uint32_t minutes = terms->time_limit ? terms->time_limit : partition_default_minutes(partition);
    minutes = MIN(MAX(minutes, terms->time_min), shape_part->max_time);
    if (terms->deadline)
        minutes = (uint32_t)CLAMP((terms->deadline - cluster->now) / 60, 1, (int64_t)minutes);
    return minutes;
}

uint32_t minutes_needed(const struct cluster *cluster, const Terms *terms,
                        const struct shape_part *shape_part)
{
    uint32_t granted = minutes_granted(cluster, terms, shape_part);
    return terms->time_min ? MIN(terms->time_min, granted) : granted;
}

static Run *run_new(struct cluster *cluster, const char *partition, struct placement *placement)
{
    Run *run = message_new(&run__descriptor);
    run->n_allocs = placement->count;
    run->allocs = g_steal_pointer(&placement->allocs);
    run->memory_mib = placement->memory_mib;
    run->start_time = cluster->now;
    message_text_set(&run->partition, partition);
    run->nodes = placement_hostlist(cluster, placement);
    gres_tres_set(cluster, &run->gres, run->allocs, run->n_allocs);
    run->entitlements = g_steal_pointer(&placement->entitlements);
    if (run->entitlements)
        licenses_tres_append(cluster, &run->gres, run->entitlements->licenses);
    for (size_t i = 0; i < run->n_allocs; i++)
        run->allocs[i]->node_incarnation =
            cluster_node(cluster, placement->nodes[i])->agent->incarnation;
    return run;
}

static Step *batch_step_new(const struct cluster *cluster, const Run *run)
{
    Step *batch = message_new(&step__descriptor);
    batch->id = STEP_BATCH;
    batch->state = JOB__STATE__RUNNING;
    gres_tres_set(cluster, &batch->gres, run->allocs, 1);
    return batch;
}

void job_start(struct cluster *cluster, struct job *job, const struct shape_part *shape_part,
               struct placement *placement)
{
    const PartitionInfo *partition = shape_part_info(cluster, shape_part);
    struct node **nodes = g_new(struct node *, placement->count);
    for (size_t i = 0; i < placement->count; i++)
        nodes[i] = cluster_node(cluster, placement->nodes[i]);

    job->record.node_count = (uint32_t)placement->count;
    job->record.cpu_count = placement->cpus;
    job->record.run = run_new(cluster, partition->name, placement);
    job->record.run->billing =
        allocs_billing(job->shape, partition, job->record.run->allocs, job->record.run->n_allocs);
    if (job->record.kind == JOB__KIND__BATCH)
        job->record.run->batch = batch_step_new(cluster, job->record.run);
    job_time_limit_settle(cluster, job, minutes_granted(cluster, job_terms(job), shape_part));
    job->excludes_other_users = shape_part->demand->excludes_other_users;
    job->record.run->cpu_sharers = shape_part->demand->cpu_sharers;
    job->record.awaits_victims = false;
    job->launch_is_repeated = false;
    job->holds_cpus = true;
    allocs_take(cluster, job, nodes);
    job_reason_set(cluster, job, JOB__REASON__None, NULL);
    hooks_job_start(cluster, job);
    job_state_set(cluster, job, JOB__STATE__RUNNING);
    mail_start(cluster, job);
    if (job->record.array)
        job_array(job)->last_start = cluster->now;
    order_launch(cluster, job, EVERY_ALLOC);
}

static void job_suspension_set(struct cluster *cluster, struct job *job, bool suspended)
{
    job_state_set(cluster, job, suspended ? JOB__STATE__SUSPENDED : JOB__STATE__RUNNING);
    job->record.run->suspend_time = cluster->now;
    job->record.run->awaits_turn = false;
    if (!suspended && !job->record.run->preempt_time)
        job->record.run->preemptor = 0;
    job_reason_set(cluster, job, JOB__REASON__None, NULL);
    allocs_cpus_hold(cluster, job, !suspended);
    order_suspension(cluster, job, EVERY_ALLOC);
}

void job_suspend(struct cluster *cluster, struct job *job)
{
    job_suspension_set(cluster, job, true);
}

void job_resume(struct cluster *cluster, struct job *job)
{
    job_suspension_set(cluster, job, false);
    order_countdown(cluster, job, EVERY_ALLOC);
}

/* Files the attempt that is over under `outcome`, and makes the job as if newly submitted. */
static void attempt_begin(struct cluster *cluster, struct job *job, Job__State outcome)
{
    Job *record = &job->record;
    effect_attempt_save(cluster, job, outcome);
    job_requeue_delay_set(cluster, job, outcome);
    g_clear_pointer(&record->run, message_free);
    record->attempt++;
    record->submit_time = cluster->now;
    record->eligible_time = record->end_time = 0;
    record->wait_status = record->cancelled_by = 0;
    job->mail_sent = 0;
    job->watching = false;
    job_needs_set(job);
    job_reason_set(cluster, job, JOB__REASON__None, NULL);
    job_state_set(cluster, job, JOB__STATE__PENDING);
    mail_if_wanted(cluster, job, DETAILS__MAIL__REQUEUE);
}

void job_completion_check(struct cluster *cluster, struct job *job)
{
    if (job->allocs_held || !job->record.completing)
        return;
    Run *run = job->record.run;
    if (run->batch && run->batch->state == JOB__STATE__RUNNING)
        run->batch->state = JOB__STATE__CANCELLED; /* Its node never said how it ended. */
    if (job_owes_epilog(job))
        hooks_schedule(cluster, job);
    else if (job->record.state != JOB__STATE__PENDING)
        job_state_set(cluster, job, job->record.state);
    else if (run->preemption_requeues && !*run->failed_node)
        attempt_begin(cluster, job, JOB__STATE__PREEMPTED);
    else
        attempt_begin(cluster, job,
                      *run->failed_node ? JOB__STATE__NODE_FAIL : JOB__STATE__REQUEUED);
}

void job_end(struct cluster *cluster, struct job *job, struct job_result result)
{
    Job *record = &job->record;
    if (job_is_over(job)) {
        attempt_begin(cluster, job, record->state); /* Nothing else revives it. */
        return;
    }
    bool was_active = job_is_active(job);
    if (!record->completing)
        record->end_time = MAX(cluster->now - result.seconds_ago,
                               record->run ? record->run->start_time : record->submit_time);
    uint64_t run_seconds = was_active ? MAX(job_run_seconds(record, cluster->now), 1) : 0;
    record->wait_status = result.wait_status;
    job_reason_set(cluster, job, result.reason, result.cause);
    job_state_set(cluster, job, result.state);
    cluster->events->job_ended(cluster, job, run_seconds);
    for (size_t i = 0; was_active && i < record->run->n_allocs; i++)
        if (job->nodes[i] != result.gone_from)
            order_terminate(cluster, job, i);
}

void job_cancel(struct cluster *cluster, struct job *job, uint32_t uid)
{
    job->record.cancelled_by = uid + 1;
    Job__Reason reason = job_is_waiting(job) ? job->record.reason : JOB__REASON__None;
    job_end(cluster, job, (struct job_result){ JOB__STATE__CANCELLED, reason });
}

int64_t job_seconds_left(const struct cluster *cluster, const struct job *job)
{
    return 60 * (int64_t)job_terms(job)->time_limit -
           (int64_t)job_run_seconds(&job->record, cluster->now);
}

uint32_t job_grace_minutes(const struct cluster *cluster, const struct job *job)
{
    int partition = config_partition_find(cluster->config, job->record.run->partition);
    return partition < 0 ? 0 : cluster_partition(cluster, partition)->info->over_time_limit;
}

bool job_may_requeue(const struct cluster *cluster, const struct job *job)
{
    if (job->record.kind != JOB__KIND__BATCH)
        return false;
    if (job_terms(job)->requeue == TERMS__CHOICE__SITE_DEFAULT)
        return cluster->config->requeue_by_default;
    return job_terms(job)->requeue == TERMS__CHOICE__YES;
}
