/* The order of waiting jobs, in the queue and among an array's throttled tasks. */
#include "core/job/job.h"

int ranks_compare(const struct rank *a, const struct rank *b)
{
    if (a->tier != b->tier)
        return ORDER_OF(b->tier, a->tier);
    if (a->priority != b->priority)
        return ORDER_OF(b->priority, a->priority);
    if (a->nice != b->nice)
        return ORDER_OF(a->nice, b->nice);
    if (a->arrival != b->arrival)
        return ORDER_OF(a->arrival, b->arrival);
    if (a->submission != b->submission)
        return ORDER_OF(a->submission, b->submission);
    return ORDER_OF(a->task, b->task);
}

struct rank rank_of(const struct job *job, uint32_t tier)
{
    return (struct rank){
        .tier = tier,
        .priority = job->record.priority,
        .nice = job_terms(job)->nice,
        .arrival = job->queue_delay ? job->record.eligible_time + job->queue_delay : 0,
        .submission = job_submission_id(&job->record),
        .task = job->record.array ? job->record.array->task : 0,
    };
}

static bool job_precedes(const void *first, const void *second)
{
    struct rank a = rank_of(first, 0), b = rank_of(second, 0);
    return ranks_compare(&a, &b) < 0;
}

struct heap ranked_jobs_new(void)
{
    return (struct heap){ job_precedes, offsetof(struct job, queue_slot) };
}
