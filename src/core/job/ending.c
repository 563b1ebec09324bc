/* What it means for a job when one of its nodes reports it gone, or is lost. */
#include <sys/wait.h>

#include "core/job/private.h"
#include "core/step/late_finish.h"
#include "model/rlimits.h"

void job_retry(struct cluster *cluster, struct job *job, const struct node *node, bool gone,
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
    cluster->events->alloc_lost(cluster, job, alloc_index, cause);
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

struct job_result preemption_result(const struct job *job)
{
    bool requeues = job->record.run->preemption_requeues;
    return (struct job_result){ .state = requeues ? JOB__STATE__PENDING : JOB__STATE__PREEMPTED,
                                .cause = job->record.cause };
}

static bool exit_is_listed(const char *list, const Ending *ending)
{
    if (!list || ending->kind != ENDING__KIND__EXITED || !WIFEXITED(ending->wait_status))
        return false;
    g_autoptr(TaskSet) codes = task_set_parse(list, NULL, NULL);
    return codes && task_set_contains(codes, WEXITSTATUS(ending->wait_status));
}

static bool shape_can_run(struct shape *shape, const Terms *terms)
{
    SHAPE_PART_FOREACH(shape_part, shape)
        if (shape_part_evaluate(shape, shape_part, terms, NULL) < VERDICT_OVER_LIMIT)
            return true;
    return false;
}

/* Adds the node to the job's excluded nodes, unless the job could then never run. */
static bool job_node_exclude(struct cluster *cluster, struct job *job, const struct node *node)
{
    Shape request = *job->shape->request;
    g_autofree char *excluded = g_strconcat(
        request.excluded_nodes, *request.excluded_nodes ? "," : "", node->record->name, NULL);
    request.excluded_nodes = excluded;
    g_autoptr(GBytes) packed = message_pack(&request);
    g_autoptr(SharedShape) shape = shape_intern(cluster, packed);
    if (!shape || !shape_can_run(shape, job_terms(job)))
        return false;
    job_shape_set(job, shape);
    return true;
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
