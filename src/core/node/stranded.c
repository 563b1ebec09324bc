/*
 * With SlurmdTimeout=0 a silent node is never down, and its jobs are left to run. Those that should
 * be over are still let go, or they would wait for ever for word of their end.
 */
#include "core/node/private.h"

enum { STRANDED_SECONDS = 300, RECHECK_SECONDS = 30 };

static bool job_is_long_overdue(const struct cluster *cluster, const struct job *job)
{
    uint32_t grace = job_grace_minutes(cluster, job);
    return job_terms(job)->time_limit != MINUTES_UNLIMITED && grace != MINUTES_UNLIMITED &&
           job_seconds_left(cluster, job) + 60 * (int64_t)grace <= -STRANDED_SECONDS;
}

static void stranded_job_release(struct cluster *cluster, struct job *job, struct node *node)
{
    if (job_is_active(job) && job_is_long_overdue(cluster, job))
        job_end(cluster, job, (struct job_result){ JOB__STATE__TIMEOUT, JOB__REASON__TimeLimit });
    if (job_is_active(job))
        return;
    g_autofree char *cause = g_strdup_printf("node %s has been silent for over %d s",
                                             node->record->name, STRANDED_SECONDS);
    timeline_add(cluster, job, "%s, so its processes there may live on", cause);
    alloc_lose(cluster, job, node, true, cause);
}

int64_t stranded_jobs_check(struct cluster *cluster, struct node *node)
{
    if (node->connected || g_hash_table_size(node->jobs) == 0)
        return NEVER;
    int64_t now = cluster->clock.steady_us;
    int64_t due = node->heard_us + (int64_t)STRANDED_SECONDS * G_USEC_PER_SEC;
    if (now < due)
        return due;
    g_autoptr(GPtrArray) jobs = node_jobs(node);
    for (guint i = 0; i < jobs->len; i++)
        stranded_job_release(cluster, jobs->pdata[i], node);
    return now + (int64_t)RECHECK_SECONDS * G_USEC_PER_SEC;
}
