/* What a run holds on each of its nodes, kept in step with the inventory. */
#include "base/hostlist.h"
#include "core/job/job.h"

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

void alloc_release(struct cluster *cluster, struct job *job, size_t index)
{
    struct node *node = g_steal_pointer(&job->nodes[index]);
    NodeAlloc *alloc = job->record.run->allocs[index];
    inventory_release(cluster->inventory, node->index, alloc, tenant_of(cluster, job),
                      job->holds_cpus ? CLAIM_ALL : CLAIM_REST);
    alloc->released = true;
    g_hash_table_remove(node->jobs, job);
    node->last_busy_time = cluster->now;
    if (--job->allocs_held == 0)
        g_free(g_steal_pointer(&job->nodes));
    effect_job_save(cluster, job);
    schedule_want(cluster);
    cluster->events->alloc_released(cluster, job, index, node);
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
