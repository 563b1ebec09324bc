#include "core/user_change.h"
#include "core/job/job.h"

static void job_hold(struct cluster *cluster, struct job *job)
{
    job->record.user_has_changed = true;
    job_hold_set(cluster, job, TERMS__HOLD__BY_ADMIN);
    timeline_add(cluster, job, "held, as uid %u no longer belongs to %s", job->record.uid,
                 job->record.user);
}

void cluster_user_jobs_hold(struct cluster *cluster, struct user_id user)
{
    /* The release of an administrator's earlier hold should not count as consent to this. */
    for (struct job *job = job_of_user_after(cluster, user.uid, 0); job;
         job = job_of_user_after(cluster, user.uid, job->record.id))
        if (job_is_waiting(job) && g_str_equal(job->record.user, user.name) &&
            !job->record.user_has_changed && job_terms(job)->hold != TERMS__HOLD__BY_ADMIN)
            job_hold(cluster, job);
    reviews_run(cluster);
}

bool cluster_launch_withdraw(struct cluster *cluster, const char *node_name, const AttemptId *id)
{
    struct node *node = node_find(cluster, node_name);
    size_t alloc;
    struct job *job = node ? attempt_find(cluster, node, id, &alloc) : NULL;
    /* Any other launch starts nothing but what a live command of that uid then asks for. */
    bool starts_script = job && alloc == 0 && job->record.run->batch && !job->launch_is_repeated;
    if (!starts_script || job->record.user_has_changed)
        return false;
    if (job_is_active(job)) {
        job_hold(cluster, job);
        job_end(cluster, job, (struct job_result){ JOB__STATE__PENDING, .gone_from = node });
    }
    alloc_release(cluster, job, alloc);
    reviews_run(cluster);
    return true;
}
