/* Reports of stalled launches, and excluding a node on which a job cannot start. */
#include "core/job/launches.h"

#include "core/node/life.h"
#include "core/step/steps.h"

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

bool launch_report_take(struct cluster *cluster, const char *name, const StepEnding *report)
{
    if (report->step != STEP_STALL && report->step != STEP_REMARK)
        return false;
    const struct node *node = node_find(cluster, name);
    const Ending *news = report->ending;
    if (!node || !news || !news->id)
        return true;
    size_t alloc_index;
    struct job *job = attempt_find(cluster, node, news->id, &alloc_index);
    /* The node is never told to forget a stall, since that order could cross a newer one. */
    if (report->step == STEP_REMARK)
        order_step_forget(cluster, node, news->id, report->step);
    if (job && report->step == STEP_REMARK)
        timeline_add(cluster, job, "%s: %s", name, news->cause);
    else if (job)
        stall_take(cluster, job, node, news);
    return true;
}

static bool shape_can_run(struct shape *shape, const Terms *terms)
{
    SHAPE_PART_FOREACH(shape_part, shape)
        if (shape_part_evaluate(shape, shape_part, terms, NULL) < VERDICT_OVER_LIMIT)
            return true;
    return false;
}

bool job_node_exclude(struct cluster *cluster, struct job *job, const struct node *node)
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
