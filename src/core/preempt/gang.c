/*
 * PreemptMode=GANG: jobs that share a CPU take turns on it. One that awaits its turn is suspended,
 * but keeps its claims, so placement and preemption treat it as if it ran.
 *
 * CPUs are dealt to the sharers in order, and a job runs if it gets all of its own. Within a slice
 * those that run come first. At its end those that wait do, the longest first, so none starves.
 */
#include "core/preempt/private.h"

struct gang {
    GHashTable *sharers; /* A set of ids. */
    bool is_unsettled;
    int64_t slice_end; /* NEVER while no job waits. */
};

struct gang *gang_new(void)
{
    struct gang *gang = g_new(struct gang, 1);
    *gang = (struct gang){ g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
                           .slice_end = NEVER };
    return gang;
}

void gang_free(struct gang *gang)
{
    g_hash_table_unref(gang->sharers);
    g_free(gang);
}

static bool takes_turns(const struct cluster *cluster, const struct job *job)
{
    return cluster->config->preempt.mode & PREEMPT_GANG && job->record.run->cpu_sharers > 1;
}

void gang_note(struct cluster *cluster, const struct job *job)
{
    struct gang *gang = cluster->gang;
    if (job_awaits_turn(job) ||
        (job->record.state == JOB__STATE__RUNNING && takes_turns(cluster, job))) {
        uint64_t *id = g_new(uint64_t, 1);
        *id = job->record.id;
        g_hash_table_add(gang->sharers, id);
        gang->is_unsettled = true;
    } else if (g_hash_table_size(gang->sharers)) {
        gang->is_unsettled |= g_hash_table_remove(gang->sharers, &job->record.id);
    }
}

static int64_t state_since(const struct job *job)
{
    return job->record.run->suspend_time ?: job->record.run->start_time;
}

static int by_turn(const void *first, const void *second, void *slice_is_over)
{
    const struct job *a = *(struct job *const *)first, *b = *(struct job *const *)second;
    int waiting = ORDER_OF(job_awaits_turn(a), job_awaits_turn(b));
    return (*(bool *)slice_is_over ? -waiting : waiting)
               ?: ORDER_OF(state_since(a), state_since(b)) ?: ORDER_OF(a->record.id, b->record.id);
}

static GPtrArray *sharers_list(const struct cluster *cluster, bool slice_is_over)
{
    GPtrArray *jobs = g_ptr_array_new();
    GHashTableIter ids;
    g_hash_table_iter_init(&ids, cluster->gang->sharers);
    for (void *id; g_hash_table_iter_next(&ids, &id, NULL);) {
        struct job *job = job_find(cluster, *(uint64_t *)id);
        if (job && (job->record.state == JOB__STATE__RUNNING || job_awaits_turn(job)))
            g_ptr_array_add(jobs, job);
        else
            g_hash_table_iter_remove(&ids);
    }
    g_ptr_array_sort_with_data(jobs, by_turn, &slice_is_over);
    return jobs;
}

/* The CPUs of a node that have been dealt, with room for those of the allocation. */
static uint8_t *dealt_on(GHashTable *dealt, struct node *node, const NodeAlloc *alloc)
{
    GArray *cpus = g_hash_table_lookup(dealt, node);
    if (!cpus)
        g_hash_table_insert(dealt, node, cpus = g_array_new(false, true, 1));
    return (uint8_t *)g_array_set_size(cpus, MAX(cpus->len, (guint)alloc->cpu_ids.len))->data;
}

/* Gives the job all of its CPUs, or none. */
static bool cpus_deal(GHashTable *dealt, const struct job *job)
{
    const Run *run = job->record.run;
    for (int takes = 0; takes <= 1; takes++)
        for (size_t i = 0; i < run->n_allocs; i++) {
            const NodeAlloc *alloc = run->allocs[i];
            uint8_t *cpus = job->nodes[i] ? dealt_on(dealt, job->nodes[i], alloc) : NULL;
            for (size_t byte = 0; cpus && byte < alloc->cpu_ids.len; byte++)
                if (takes)
                    cpus[byte] |= alloc->cpu_ids.data[byte];
                else if (cpus[byte] & alloc->cpu_ids.data[byte])
                    return false;
        }
    return true;
}

static void turn_await(struct cluster *cluster, struct job *job)
{
    job_suspend(cluster, job);
    allocs_cpus_hold(cluster, job, true);
    job->record.run->awaits_turn = true;
    job_reason_set(cluster, job, JOB__REASON__None, "it awaits its turn on CPUs that it shares");
}

/* Returns whether any job is left waiting. */
static bool turns_deal(struct cluster *cluster, bool slice_is_over)
{
    g_autoptr(GPtrArray) jobs = sharers_list(cluster, slice_is_over);
    g_autoptr(GPtrArray) chosen = g_ptr_array_new();
    g_autoptr(GHashTable) dealt =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    for (guint i = 0; i < jobs->len; i++) {
        struct job *job = jobs->pdata[i];
        if (!takes_turns(cluster, job) || cpus_deal(dealt, job))
            g_ptr_array_add(chosen, job);
        else if (!job_awaits_turn(job))
            turn_await(cluster, job);
    }
    for (guint i = 0; i < chosen->len; i++) /* After the others have been told to stop. */
        if (job_awaits_turn(chosen->pdata[i]))
            job_resume(cluster, chosen->pdata[i]);
    return chosen->len < jobs->len;
}

int64_t gang_advance(struct cluster *cluster)
{
    struct gang *gang = cluster->gang;
    bool slice_is_over = gang->slice_end <= cluster->now;
    if (!gang->is_unsettled && !slice_is_over)
        return gang->slice_end;
    int64_t latest = cluster->now + cluster->config->preempt.slice_seconds;
    if (!turns_deal(cluster, slice_is_over))
        gang->slice_end = NEVER;
    else if (slice_is_over || gang->slice_end > latest)
        gang->slice_end = latest;
    reviews_run(cluster);
    gang->is_unsettled = false;
    return gang->slice_end;
}
