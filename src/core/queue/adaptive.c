/*
 * The adaptive order. Each job queues as if it had come later than it did, by a delay that grows
 * with the work that it is expected to be. So short jobs go first, and since the delay has a
 * ceiling, no job is passed by one that came much later.
 *
 * Predictions only order the queue. The plan goes by time limits, so a wrong one breaks no promise.
 */
#include "core/queue/private.h"
#include <math.h>

enum {
    MAX_QUEUE_DELAY_SECONDS = 2 * 24 * 3600,
    QUEUE_DELAY_PER_SECOND = 30, /* Of predicted run time, for a job that fills the machine. */
    REMEMBERED_RUNS = 16,
    CONSULTED_RUNS = 2,
};

/* A user's latest runs, newest first. */
struct run_history {
    struct {
        uint32_t seconds; /* 0 for none. */
        uint32_t time_limit;
    } runs[REMEMBERED_RUNS];
};

GHashTable *run_histories_new(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

void run_history_add(struct cluster *cluster, const struct job *job, uint64_t seconds)
{
    if (!cluster->config->adaptive_order)
        return;
    void *user = GUINT_TO_POINTER(job->record.uid);
    struct run_history *run_history = g_hash_table_lookup(cluster->queue->run_histories, user);
    if (!run_history)
        g_hash_table_insert(cluster->queue->run_histories, user,
                            run_history = g_new0(struct run_history, 1));
    memmove(run_history->runs + 1, run_history->runs,
            sizeof(run_history->runs) - sizeof(*run_history->runs));
    run_history->runs[0].seconds = MIN(seconds, UINT32_MAX);
    run_history->runs[0].time_limit = job_terms(job)->time_limit;
}

/* The geometric mean of the job's limit and its user's latest runs under the same limit. */
static double seconds_predicted(const struct cluster *cluster, const struct job *job)
{
    uint32_t minutes = job_terms(job)->time_limit;
    double product = MIN(60.0 * (minutes ?: MINUTES_UNLIMITED), MAX_QUEUE_DELAY_SECONDS);
    const struct run_history *run_history =
        g_hash_table_lookup(cluster->queue->run_histories, GUINT_TO_POINTER(job->record.uid));
    int known = 0;
    for (int i = 0; run_history && i < REMEMBERED_RUNS && known < CONSULTED_RUNS; i++)
        if (run_history->runs[i].seconds && run_history->runs[i].time_limit == minutes) {
            product *= run_history->runs[i].seconds;
            known++;
        }
    return pow(product, 1.0 / (known + 1));
}

uint32_t job_queue_delay(const struct cluster *cluster, const struct job *job)
{
    if (!cluster->config->adaptive_order)
        return 0;
    double part =
        (double)job->record.cpu_count / (double)MAX(inventory_cpus(cluster->inventory), 1);
    double queue_delay = QUEUE_DELAY_PER_SECOND * seconds_predicted(cluster, job) * sqrt(part);
    return (uint32_t)CLAMP(queue_delay, 1, MAX_QUEUE_DELAY_SECONDS);
}
