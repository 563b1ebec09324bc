/* What a run holds on each of its nodes, kept in step with the inventory. */
#include "base/hostlist.h"
#include "core/node/life.h"
#include "core/policy/policy.h"
#include "core/preempt/preemption.h"
#include "core/reservation/reservations.h"

static struct tenant tenant_of(const struct cluster *cluster, const struct job *job)
{
    int partition = config_partition_find(cluster->config, job->record.run->partition);
    return (struct tenant){ job->record.uid, job->excludes_other_users, (uint32_t)partition,
                            job->record.run->cpu_sharers };
}

void allocs_take(struct cluster *cluster, struct job *job, struct node **nodes)
{
    job->nodes = nodes;
    for (size_t i = 0; i < job->record.run->n_allocs; i++) {
        if (!nodes[i])
            continue;
        g_hash_table_insert(nodes[i]->jobs, job, GSIZE_TO_POINTER(i));
        job->allocs_held++;
    }
    allocs_claim(cluster, job, job->holds_cpus ? CLAIM_ALL : CLAIM_REST);
}

void allocs_claim(struct cluster *cluster, const struct job *job, enum claim_parts parts)
{
    const Run *run = job->record.run;
    for (size_t i = 0; i < run->n_allocs; i++)
        if (job->nodes[i])
            inventory_claim(cluster->inventory, job->nodes[i]->index, run->allocs[i],
                            tenant_of(cluster, job), parts);
}

void allocs_unclaim(struct cluster *cluster, const struct job *job, enum claim_parts parts)
{
    const Run *run = job->record.run;
    for (size_t i = 0; i < run->n_allocs; i++)
        if (job->nodes[i])
            inventory_release(cluster->inventory, job->nodes[i]->index, run->allocs[i],
                              tenant_of(cluster, job), parts);
}

void allocs_cpus_hold(struct cluster *cluster, struct job *job, bool hold)
{
    if (job->holds_cpus != hold)
        (hold ? allocs_claim : allocs_unclaim)(cluster, job, CLAIM_CPUS);
    job->holds_cpus = hold;
    schedule_want(cluster);
}

static bool alloc_holds_cpu(const NodeAlloc *alloc, size_t cpu)
{
    return cpu / 8 < alloc->cpu_ids.len && alloc->cpu_ids.data[cpu / 8] >> (cpu % 8) & 1;
}

/* Of two preempt-suspended jobs on one CPU, the one that could preempt the other resumes first. */
static bool job_obstructs(const struct cluster *cluster, const struct job *other,
                          const struct job *job)
{
    if (other == job || !other->holds_cpus)
        return false;
    return !job_is_preempt_suspended(other) ||
           preempt_class_preempts(cluster, preempt_class_of_run(cluster, other),
                                  preempt_class_of_run(cluster, job));
}

static bool alloc_cpus_are_free(const struct cluster *cluster, const struct job *job, size_t place)
{
    const NodeAlloc *alloc = job->record.run->allocs[place];
    uint32_t sharers = job->record.run->cpu_sharers;
    size_t cpus = 8 * alloc->cpu_ids.len;
    g_autofree uint32_t *holders = g_new0(uint32_t, cpus);
    GHashTableIter others;
    void *key, *index;
    g_hash_table_iter_init(&others, job->nodes[place]->jobs);
    while (g_hash_table_iter_next(&others, &key, &index)) {
        if (!job_obstructs(cluster, key, job))
            continue;
        const Run *run = ((const struct job *)key)->record.run;
        for (size_t cpu = 0; cpu < cpus; cpu++)
            if (alloc_holds_cpu(alloc, cpu) &&
                alloc_holds_cpu(run->allocs[GPOINTER_TO_SIZE(index)], cpu) &&
                (run->cpu_sharers != sharers || ++holders[cpu] >= sharers))
                return false;
    }
    return true;
}

bool allocs_cpus_are_free(const struct cluster *cluster, const struct job *job)
{
    for (size_t i = 0; i < job->record.run->n_allocs; i++)
        if (job->nodes[i] && !alloc_cpus_are_free(cluster, job, i))
            return false;
    return true;
}

void alloc_release(struct cluster *cluster, struct job *job, size_t index)
{
    backfill_alloc_count(cluster, job, index, -1);
    struct node *node = g_steal_pointer(&job->nodes[index]);
    NodeAlloc *alloc = job->record.run->allocs[index];
    steps_node_leave(cluster, job, index);
    inventory_release(cluster->inventory, node->index, alloc, tenant_of(cluster, job),
                      job->holds_cpus ? CLAIM_ALL : CLAIM_REST);
    alloc->released = true;
    hooks_alloc_prolog_clear(cluster, job, index);
    g_hash_table_remove(node->jobs, job);
    node->last_busy_time = cluster->now;
    cluster->policy->relax_count++;
    if (--job->allocs_held == 0) {
        g_free(g_steal_pointer(&job->nodes));
        backfill_licenses_count(cluster, job, -1);
        job_reservation_use_note(cluster, job);
    }
    effect_job_save(cluster, job);
    schedule_want(cluster);
    node_reboot_consider(cluster, node);
    job_completion_check(cluster, job);
}

bool job_touches(const struct job *job, const struct bitmap *nodes)
{
    for (size_t i = 0; i < job->record.run->n_allocs; i++)
        if (job->nodes[i] && bitmap_test(nodes, job->nodes[i]->index))
            return true;
    return false;
}

bool alloc_find(const struct node *node, const struct job *job, size_t *index)
{
    void *value = NULL;
    bool found = g_hash_table_lookup_extended(node->jobs, job, NULL, &value);
    *index = GPOINTER_TO_SIZE(value);
    return found;
}

struct job *attempt_find(const struct cluster *cluster, const struct node *node,
                         const AttemptId *id, size_t *alloc)
{
    struct job *job = job_find(cluster, id->job_id);
    return job && job->record.attempt == id->attempt && alloc_find(node, job, alloc) ? job : NULL;
}

char *placement_hostlist(const struct cluster *cluster, const struct placement *placement)
{
    g_autofree const char **names = g_new(const char *, placement->count);
    for (size_t i = 0; i < placement->count; i++)
        names[i] = cluster_node(cluster, placement->nodes[i])->record->name;
    GString *list = g_string_new(NULL);
    hostlist_format(list, names, placement->count);
    return g_string_free(list, false);
}

GPtrArray *node_jobs(const struct node *node)
{
    GPtrArray *jobs = g_ptr_array_new();
    GHashTableIter each;
    void *job;
    g_hash_table_iter_init(&each, node->jobs);
    while (g_hash_table_iter_next(&each, &job, NULL))
        g_ptr_array_add(jobs, job);
    jobs_sort(jobs);
    return jobs;
}
