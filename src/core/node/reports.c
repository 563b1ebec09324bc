/* What a node reports of an attempt: its end, the end of a step, or a launch that is slow. */
#include "core/node/private.h"
#include "core/step/late_finish.h"
#include "core/step/step.h"

static void batch_step_end(Step *batch, const Ending *ending, const struct job_result *result)
{
    bool cut_short = result->state == JOB__STATE__TIMEOUT ||
                     result->state == JOB__STATE__NODE_FAIL ||
                     result->reason == JOB__REASON__RaisedSignal;
    batch->state = cut_short ? JOB__STATE__CANCELLED : result->state;
    batch->wait_status = cut_short ? ending->wait_status : result->wait_status;
    message_free(batch->usage);
    batch->usage = ending->usage ? message_copy(ending->usage) : NULL;
}

/*
 * Leaves the allocation claimed as an unkillable allocation, so the job can end. Returns `cause`
 * with that added.
 */
static char *unkillable_note(struct cluster *cluster, const struct job *job, struct node *node,
                             size_t alloc_index, const Ending *ending, const char *cause)
{
    unkillable_alloc_add(cluster, node, job, alloc_index, ending->unkillable);
    g_autofree char *text = g_strdup_printf("%s: SIGKILL did not end %s, so the job's share of the "
                                            "node stays out of use until that exits",
                                            node->record->name, ending->unkillable);
    timeline_add(cluster, job, "%s", text);
    return cause && *cause ? g_strjoin("; ", cause, text, NULL) : g_steal_pointer(&text);
}

/* The job's script or command ended first, perhaps without noticing. */
static void late_oom_take(struct cluster *cluster, struct job *job, struct job_result result,
                          const char *cause)
{
    Job__State state = job->record.state;
    result.cause = cause;
    if (state == JOB__STATE__COMPLETED || state == JOB__STATE__FAILED ||
        (state == JOB__STATE__OUT_OF_MEMORY && !*job->record.cause))
        job_end(cluster, job, result);
}

static void run_usage_add(Run *run, const Usage *usage)
{
    if (!usage)
        return;
    run->energy_joules += usage->energy_joules;
    run->peak_memory_bytes += usage->job_peak_memory_bytes;
    run->measured_nodes += usage->job_peak_memory_bytes > 0;
}

static void alloc_end(struct cluster *cluster, struct job *job, struct node *node,
                      size_t alloc_index, const Ending *ending)
{
    struct job_result result = job_result_of(ending);
    /* Only the script's own exit ends a job: elsewhere, nothing should end unasked. */
    bool has_script = alloc_index == 0 && job->record.run->batch;
    bool lost = result.state == JOB__STATE__NODE_FAIL ||
                (!has_script && ending->kind == ENDING__KIND__EXITED);
    g_autofree char *blame = memory_error_cause(node, job, ending);
    g_autofree char *cause = blame ? g_strdup(blame) : ending_cause(node, ending);
    if (!cause && lost)
        cause = g_strdup_printf("%s: the node stopped the job", node->record->name);
    job_limits_note(cluster, job, ending);
    hooks_ending_take(cluster, job, node, ending);
    job_gpu_samples_note(cluster, job, node, ending->usage);
    run_usage_add(job->record.run, ending->usage);
    if (*ending->unkillable) {
        g_autofree char *own = cause;
        cause = unkillable_note(cluster, job, node, alloc_index, ending,
                                job_is_active(job) ? own : job->record.cause);
        job_reason_set(cluster, job, job->record.reason, cause);
    }
    if (has_script)
        batch_step_end(job->record.run->batch, ending, &result);
    if (ending->kind == ENDING__KIND__NODE_FAULT)
        node_drain(cluster, node, *ending->cause ? ending->cause : "It failed to start a job");
    if (ending->kind == ENDING__KIND__SHEPHERD_LOST && !job_is_active(job))
        timeline_add(cluster, job, "%s", cause);
    if (ending->kind == ENDING__KIND__OUT_OF_MEMORY && !job_is_active(job))
        late_oom_take(cluster, job, result, cause);
    /* Its script has not run, so even a job that may not be requeued can be placed again. */
    if ((ending->kind == ENDING__KIND__CPUS_LOST || ending->kind == ENDING__KIND__NODE_FAULT) &&
        has_script && job_is_active(job))
        job_retry(cluster, job, node, true, true, cause);
    if (lost || blame || job->record.run->allocs[alloc_index]->given_up) {
        alloc_lose(cluster, job, node, true, cause);
        return;
    }
    if (job_is_active(job))
        job_exit(cluster, job, node, ending, cause);
    alloc_release(cluster, job, alloc_index);
}

/* The steps ended before their job, and an Epilog began then. Other news is out of date. */
static void enclosed_steps_end(struct cluster *cluster, const char *name, const Ending *ending)
{
    for (size_t i = 0; i < ending->n_steps; i++) {
        StepEnding report = *ending->steps[i];
        if (!report.ending || report.step == STEP_PROLOG_END || report.step == STEP_STALL ||
            report.step == STEP_REMARK)
            continue;
        Ending aged = *report.ending;
        if (aged.uptime_seconds && aged.uptime_seconds <= ending->uptime_seconds)
            aged.seconds_ago =
                ending->seconds_ago + (uint32_t)(ending->uptime_seconds - aged.uptime_seconds);
        report.ending = &aged;
        cluster_step_end(cluster, name, &report);
    }
}

void cluster_attempt_end(struct cluster *cluster, const char *name, const Ending *ending)
{
    struct node *node = node_find(cluster, name);
    if (!node || !ending->id)
        return;
    size_t alloc_index;
    if (attempt_find(cluster, node, ending->id, &alloc_index))
        enclosed_steps_end(cluster, name, ending);
    struct job *job = attempt_find(cluster, node, ending->id, &alloc_index);
    if (job && late_finish_ending_hold(cluster, job, name, ending))
        return;
    if (job)
        alloc_end(cluster, job, node, alloc_index, ending);
    stale_attempt_remove(cluster, node, ending->id);
    if (!*ending->unkillable) {
        unkillable_alloc_remove(cluster, node, ending->id);
        order_forget(cluster, node, ending->id);
    } else if (!unkillable_alloc_exists(node, ending->id)) {
        /* Nobody knows any longer what it holds, so the whole node waits. */
        stale_attempt_add(cluster, node, ending->id);
        node_refresh(cluster, node);
    }
}

/* The job shows the latest stall on any node, until that node says that it is over. */
static void stall_take(struct cluster *cluster, struct job *job, const struct node *node,
                       const Ending *news)
{
    g_autofree char *cause = ending_cause(node, news);
    g_autofree char *prefix = g_strconcat(node->record->name, ": ", NULL);
    if (!job_is_active(job) || g_strcmp0(cause, job->record.cause) == 0)
        return;
    if (cause) {
        timeline_add(cluster, job, "%s", cause);
        /* A suspended job keeps the reason for that. */
        if (job->record.state == JOB__STATE__RUNNING)
            job_reason_set(cluster, job, JOB__REASON__LaunchStalled, cause);
    } else if (job->record.reason == JOB__REASON__LaunchStalled &&
               g_str_has_prefix(job->record.cause, prefix)) {
        job_reason_set(cluster, job, JOB__REASON__None, NULL);
    }
}

void cluster_step_end(struct cluster *cluster, const char *name, const StepEnding *report)
{
    struct node *node = node_find(cluster, name);
    const Ending *ending = report->ending;
    if (!node || !ending || !ending->id)
        return;
    size_t alloc_index;
    struct job *job = attempt_find(cluster, node, ending->id, &alloc_index);
    struct step *step = job ? step_find_running(job, report->step, NULL) : NULL;
    if (step) {
        step_ending_take(cluster, step, alloc_index, ending);
        return;
    }
    /* The node is never told to forget a stall, since that order could cross a newer one. */
    if (report->step != STEP_STALL)
        order_step_forget(cluster, node, ending->id, report->step);
    if (!job)
        return;
    if (report->step == STEP_PROLOG_END || report->step == STEP_EPILOG_START)
        hooks_progress_take(cluster, job, alloc_index, report);
    else if (report->step == STEP_REMARK)
        timeline_add(cluster, job, "%s: %s", name, ending->cause);
    else if (report->step == STEP_STALL)
        stall_take(cluster, job, node, ending);
}
