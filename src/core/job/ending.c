/* What it means for a job when one of its nodes reports it gone, or is lost. */
#include <sys/wait.h>

#include "core/clock.h"
#include "core/job/launches.h"
#include "core/late_finish.h"
#include "core/node/life.h"
#include "core/preempt/preemption.h"
#include "model/rlimits.h"

/* The job is not to blame for the end of this attempt, so it gets another if it may. */
static void job_retry(struct cluster *cluster, struct job *job, const struct node *node, bool gone,
                      bool may_repeat, const char *cause)
{
    bool again = may_repeat && job->record.automatic_requeues < cluster->config->max_batch_requeue;
    job->record.automatic_requeues += again;
    message_text_set(&job->record.run->failed_node, node->record->name);
    timeline_add(cluster, job, "%s: %s", again ? "requeued" : "failed", cause);
    job_end(cluster, job,
            (struct job_result){ .state = again ? JOB__STATE__PENDING : JOB__STATE__NODE_FAIL,
                                 .reason = JOB__REASON__NodeDown,
                                 .cause = cause,
                                 .gone_from = gone ? node : NULL });
}

static bool job_outlives_node(const struct job *job, size_t alloc_index)
{
    if (job->record.run->batch ? alloc_index == 0 : job_allocs_kept(job) == 1)
        return false;
    AUTO_MESSAGE Details *details = job_details_unpack(job);
    return details && details->no_kill;
}

void alloc_lose(struct cluster *cluster, struct job *job, struct node *node, bool gone,
                const char *cause)
{
    size_t alloc_index;
    if (!alloc_find(node, job, &alloc_index))
        return;
    steps_node_fail(cluster, job, alloc_index, cause);
    bool is_missed = job_is_active(job) && !job->record.run->allocs[alloc_index]->given_up;
    if (is_missed && job_outlives_node(job, alloc_index)) {
        timeline_add(cluster, job, "goes on without one of its nodes: %s", cause);
        alloc_give_up(cluster, job, alloc_index);
        if (!gone)
            order_terminate(cluster, job, alloc_index);
    } else if (is_missed) {
        job_retry(cluster, job, node, gone, job_may_requeue(cluster, job), cause);
    }
    if (gone)
        alloc_release(cluster, job, alloc_index);
}

/* What the ending says of the script, or of the job on another node. */
struct job_result job_result_of(const Ending *ending)
{
    uint32_t status = ending->wait_status;
    switch (ending->kind) {
    case ENDING__KIND__EXITED:
        if (status == 0)
            return (struct job_result){ .state = JOB__STATE__COMPLETED };
        return (struct job_result){
            .state = JOB__STATE__FAILED,
            .reason =
                WIFSIGNALED(status) ? JOB__REASON__RaisedSignal : JOB__REASON__NonZeroExitCode,
            .wait_status = status,
        };
    case ENDING__KIND__TIME_LIMIT:
        return (struct job_result){ .state = JOB__STATE__TIMEOUT,
                                    .reason = JOB__REASON__TimeLimit };
    case ENDING__KIND__OUT_OF_MEMORY:
        return (struct job_result){ .state = JOB__STATE__OUT_OF_MEMORY,
                                    .reason = JOB__REASON__OutOfMemory,
                                    .wait_status = OUT_OF_MEMORY_STATUS };
    case ENDING__KIND__LAUNCH_FAILED:
        return (struct job_result){ .state = JOB__STATE__FAILED,
                                    .reason = JOB__REASON__JobLaunchFailure,
                                    .wait_status = status ? status : W_EXITCODE(1, 0) };
    default:
        return (struct job_result){ .state = JOB__STATE__NODE_FAIL };
    }
}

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

char *ending_cause(const struct node *node, const Ending *ending)
{
    return *ending->cause ? g_strdup_printf("%s: %s", node->record->name, ending->cause) : NULL;
}

void job_limits_note(struct cluster *cluster, struct job *job, const Ending *ending)
{
    const AppliedLimits *limits = ending->limits;
    if (!limits)
        return;
    ProtobufCBinaryData *kept = &job->record.run->limits;
    if (kept->len == 0) {
        g_free(kept->data);
        kept->data = g_malloc(applied_limits__get_packed_size(limits));
        kept->len = applied_limits__pack(limits, kept->data);
        effect_job_save(cluster, job);
    }
    /* Every node has a limit on processes, so only a submitter's is remarkable. */
    uint32_t ordinary = 1U << RLIMIT_NPROC & ~limits->inherited;
    uint32_t suspects = limits_in_force(limits, LOGIN_HOST_LIMITS & ~ordinary);
    if (!suspects || !ending->wait_status || ending->kind != ENDING__KIND__EXITED)
        return;
    g_autoptr(GString) text = g_string_new(NULL);
    limits_format(text, limits, suspects);
    timeline_add(cluster, job, "a process failed under limits that can cause that: %s", text->str);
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

static bool exit_is_listed(const char *list, const Ending *ending)
{
    if (!list || ending->kind != ENDING__KIND__EXITED || !WIFEXITED(ending->wait_status))
        return false;
    g_autoptr(TaskSet) codes = task_set_parse(list, NULL, NULL);
    return codes && task_set_contains(codes, WEXITSTATUS(ending->wait_status));
}

/*
 * For a failed launch that a user could stage too, as with a path that hangs. That must drain no
 * node, so this job alone avoids it. Returns whether the job has been requeued.
 */
static bool launch_retry_elsewhere(struct cluster *cluster, struct job *job,
                                   const struct node *node, const char *cause)
{
    bool never_ran = job->record.run->batch && node == job->nodes[0];
    if ((!never_ran && !job_may_requeue(cluster, job)) ||
        job->record.automatic_requeues >= cluster->config->max_batch_requeue ||
        !job_node_exclude(cluster, job, node))
        return false;
    job_retry(cluster, job, node, true, true, cause);
    return true;
}

void job_exit(struct cluster *cluster, struct job *job, const struct node *node,
              const Ending *ending, const char *cause)
{
    if (ending->may_start_elsewhere && launch_retry_elsewhere(cluster, job, node, cause))
        return;
    struct job_result result = job_result_of(ending);
    result.cause = cause;
    if (job->record.run->preempt_time)
        result = preemption_result(job);
    size_t alloc_index = 0;
    alloc_find(node, job, &alloc_index);
    result.seconds_ago =
        ending_seconds_ago(cluster, node, job->record.run->allocs[alloc_index], ending);
    result.gone_from = node;
    bool holds = exit_is_listed(cluster->config->requeue_hold_exits, ending);
    if (!job->record.run->preempt_time &&
        (holds || exit_is_listed(cluster->config->requeue_exits, ending))) {
        result.state = JOB__STATE__PENDING;
        timeline_add(cluster, job, "requeued%s, as its exit code %u is in RequeueExit%s",
                     holds ? " and held" : "", WEXITSTATUS(ending->wait_status),
                     holds ? "Hold" : "");
        if (holds)
            job_hold_set(cluster, job, TERMS__HOLD__BY_USER);
        job->record.special_exit = holds;
    }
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
