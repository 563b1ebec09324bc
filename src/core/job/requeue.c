/* How long a requeued job waits before its next attempt. */
#include "core/job/private.h"

enum {
    QUICK_ATTEMPT_SECONDS = 30,
    FIRST_BACKOFF_SECONDS = 2,
    LONGEST_BACKOFF_SECONDS = 120,
    MAX_BACKOFF_DOUBLINGS = 6,
};

/* Nothing but this stops a job that asks for its own requeue as soon as it starts. */
static uint32_t backoff_seconds(uint32_t quick_requeues)
{
    if (quick_requeues < 2)
        return 0;
    uint32_t doublings = MIN(quick_requeues - 2, MAX_BACKOFF_DOUBLINGS);
    return MIN(FIRST_BACKOFF_SECONDS << doublings, LONGEST_BACKOFF_SECONDS);
}

static uint32_t quick_requeues_count(const Job *record, Job__State outcome, int64_t now)
{
    const Run *run = record->run;
    if (outcome == JOB__STATE__NODE_FAIL || outcome == JOB__STATE__PREEMPTED || !run)
        return record->quick_requeues;
    bool was_quick = now - run->start_time < QUICK_ATTEMPT_SECONDS;
    return was_quick ? record->quick_requeues + 1 : 0;
}

void job_requeue_delay_set(struct cluster *cluster, struct job *job, Job__State outcome)
{
    Job *record = &job->record;
    uint32_t before = record->quick_requeues;
    record->quick_requeues = quick_requeues_count(record, outcome, cluster->now);
    /* A job that is held waits for somebody's release, which is brake enough. */
    bool backs_off = record->quick_requeues > before && !job_terms(job)->hold;
    record->requeue_delay = MAX(cluster->config->requeue_delay_seconds,
                                backs_off ? backoff_seconds(record->quick_requeues) : 0);
    Terms terms = *job_terms(job);
    if (!record->requeue_delay || terms.begin_time >= cluster->now + record->requeue_delay)
        return;
    terms.begin_time = cluster->now + record->requeue_delay;
    job_terms_intern(cluster, job, &terms);
}

bool job_awaits_requeue_delay(const struct job *job)
{
    const Job *record = &job->record;
    return record->requeue_delay && job_is_waiting(job) &&
           job_terms(job)->begin_time == record->submit_time + record->requeue_delay;
}

char *job_requeue_delay_cause(const struct cluster *cluster, const struct job *job)
{
    const Job *record = &job->record;
    if (!job_awaits_requeue_delay(job))
        return NULL;
    if (record->requeue_delay == cluster->config->requeue_delay_seconds)
        return g_strdup_printf("it was requeued, and waits for the site's requeue_delay, %u s",
                               record->requeue_delay);
    return g_strdup_printf("it was requeued %u times in a row, each within %d s of its start, so "
                           "it waits for %u s",
                           record->quick_requeues, QUICK_ATTEMPT_SECONDS, record->requeue_delay);
}
