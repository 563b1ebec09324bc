/* scontrol top: puts a job ahead of its user's others in the same partitions, account and QOS. */
#include "core/queue/queue.h"
#include "core/request/private.h"

static bool job_is_peer(const struct job *other, const struct job *job)
{
    return other != job && other->record.state == JOB__STATE__PENDING && !job_terms(other)->hold &&
           other->assoc_qos == job->assoc_qos &&
           g_str_equal(other->record.partitions, job->record.partitions);
}

/* How much nice must lie between the two for them to change places, if the other leads. */
static int64_t lead_of(const struct job *other, const struct job *job)
{
    struct rank own = rank_of(job, 0), others = rank_of(other, 0);
    if (ranks_compare(&own, &others) < 0)
        return 0;
    int64_t by_priority = (int64_t)other->record.priority - job->record.priority;
    return MAX(by_priority, (int64_t)job_terms(job)->nice - job_terms(other)->nice) + 1;
}

static void nice_add(struct cluster *cluster, struct job *job, int64_t change)
{
    Terms terms = *job_terms(job);
    terms.nice = (int32_t)CLAMP(terms.nice + change, -INT32_MAX, INT32_MAX);
    queue_leave(cluster, job);
    job_terms_intern(cluster, job, &terms);
    job_touch_soon(cluster, job);
}

void job_top(struct cluster *cluster, struct job *job, bool may_rise)
{
    int64_t lead = 0;
    g_autoptr(GPtrArray) peers = g_ptr_array_new();
    JOB_FOREACH(other, cluster)
        if (job_is_peer(other, job)) {
            g_ptr_array_add(peers, other);
            lead = MAX(lead, lead_of(other, job));
        }
    if (may_rise)
        nice_add(cluster, job, -lead);
    for (guint i = 0; !may_rise && i < peers->len; i++)
        nice_add(cluster, peers->pdata[i], lead);
}
