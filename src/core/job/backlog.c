/*
 * Reviews that are put off to later rounds, since one event can call for any number of them: the
 * end of a job that all of a long queue waits for, or a new throttle on an array.
 */
#include "core/job/private.h"

enum { REVIEWS_PER_ROUND = 2000 };

void job_review_soon(struct cluster *cluster, struct job *job)
{
    if (cluster->job_table->unreviewed->len < REVIEWS_PER_ROUND) {
        job_review_want(cluster, job);
    } else if (!job->is_in_backlog) {
        job->is_in_backlog = true;
        g_queue_push_tail(&cluster->job_table->backlog, GSIZE_TO_POINTER(job->record.id));
    }
}

void job_touch_soon(struct cluster *cluster, struct job *job)
{
    job_review_soon(cluster, job);
    if (job->is_in_backlog)
        job->owes_save = true;
    else
        effect_job_save(cluster, job);
}

bool backlog_step(struct cluster *cluster)
{
    if (g_queue_is_empty(&cluster->job_table->backlog))
        return false;
    struct job *job =
        job_find(cluster, GPOINTER_TO_SIZE(g_queue_pop_head(&cluster->job_table->backlog)));
    if (!job)
        return true;
    if (job->owes_save)
        effect_job_save(cluster, job);
    job->is_in_backlog = job->owes_save = false;
    job_review_want(cluster, job);
    return true;
}

void backlog_advance(struct cluster *cluster)
{
    for (int left = REVIEWS_PER_ROUND / 2; left > 0 && backlog_step(cluster);)
        left--;
    reviews_run(cluster);
}

bool backlog_is_empty(const struct cluster *cluster)
{
    return cluster->job_table->backlog.length == 0;
}
