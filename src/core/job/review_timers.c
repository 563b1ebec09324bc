/* When jobs are reviewed: after each change, and when their timers fall due. */
#include "core/job/private.h"

enum { TIMERS_PER_ROUND = 2000 }; /* Jobs that one action has changed fall due together. */

static bool timer_precedes(const void *first, const void *second)
{
    return ((const struct job *)first)->due < ((const struct job *)second)->due;
}

struct heap timers_new(void)
{
    return (struct heap){ timer_precedes, offsetof(struct job, timer_slot) };
}

static void timer_set(struct cluster *cluster, struct job *job, int64_t due)
{
    if (job->timer_slot)
        heap_remove(&cluster->job_table->timers, job);
    job->due = due;
    if (due != NEVER)
        heap_add(&cluster->job_table->timers, job);
}

void job_timer_move(struct cluster *cluster, struct job *job, int64_t seconds)
{
    if (job->timer_slot)
        timer_set(cluster, job, job->due + seconds);
}

/* Until when others need a job that is over. */
static int64_t needed_until(const struct cluster *cluster, const struct job *job)
{
    int64_t due = MAX(dependents_need_until(cluster, job->record.id),
                      dependents_need_until(cluster, job_submission_id(&job->record)));
    /* Whoever waits for its end is told with the save, and must still find it then. */
    return job->unsaved ? MAX(due, cluster->now + 1) : due;
}

/* Its end is in the future if the clock was set back. */
int64_t job_forget_time(const struct cluster *cluster, const struct job *job)
{
    uint32_t age = cluster->config->min_job_age_seconds;
    int64_t needed = needed_until(cluster, job);
    return age ? MAX(MIN(job->record.end_time, cluster->now) + age, needed) : NEVER;
}

void job_review_want(struct cluster *cluster, struct job *job)
{
    if (!job->unreviewed)
        g_ptr_array_add(cluster->job_table->unreviewed, job);
    job->unreviewed = true;
}

void reviews_run(struct cluster *cluster)
{
    for (guint i = 0; i < cluster->job_table->unreviewed->len;
         i++) { /* It grows as one job wakes another. */
        struct job *job = g_ptr_array_index(cluster->job_table->unreviewed, i);
        job->unreviewed = false;
        timer_set(cluster, job, cluster->events->job_review(cluster, job));
    }
    g_ptr_array_set_size(cluster->job_table->unreviewed, 0);
}

void timers_fire(struct cluster *cluster)
{
    reviews_run(cluster);
    struct job *job;
    for (int left = TIMERS_PER_ROUND;
         left > 0 && (job = heap_first(&cluster->job_table->timers)) && job->due <= cluster->now;
         left--) {
        if (job_is_over(job) && needed_until(cluster, job) <= cluster->now) {
            if (!backlog_is_empty(cluster))
                return;
            job_forget(cluster, job);
        } else {
            job_review_want(cluster, job);
            reviews_run(cluster);
        }
    }
}

int64_t timers_next_due(const struct cluster *cluster)
{
    const struct job *first = heap_first(&cluster->job_table->timers);
    return first ? first->due : NEVER;
}
