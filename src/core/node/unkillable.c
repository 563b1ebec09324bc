/* A job with unkillable processes ends, and its allocation there stays claimed until they exit. */
#include "core/node/private.h"
#include "core/placement/placement.h"

static void unkillable_alloc_count(struct cluster *cluster, const struct node *node,
                                   const UnkillableAlloc *unkillable_alloc, int sign)
{
    if (!unkillable_alloc->alloc)
        return;
    int partition = config_partition_find(cluster->config, unkillable_alloc->partition);
    struct tenant tenant = { .uid = unkillable_alloc->uid, .partition = (uint32_t)partition };
    if (sign > 0)
        inventory_claim(cluster->inventory, node->index, unkillable_alloc->alloc, tenant,
                        CLAIM_ALL);
    else
        inventory_release(cluster->inventory, node->index, unkillable_alloc->alloc, tenant,
                          CLAIM_ALL);
    backfill_unkillable_count(cluster, node->index, unkillable_alloc->alloc, sign);
}

void unkillable_allocs_claim(struct cluster *cluster, const struct node *node)
{
    for (size_t i = 0; i < node->record->n_unkillable_allocs; i++)
        unkillable_alloc_count(cluster, node, node->record->unkillable_allocs[i], 1);
}

void unkillable_alloc_add(struct cluster *cluster, struct node *node, const struct job *job,
                          size_t alloc, const char *processes)
{
    UnkillableAlloc unkillable_alloc = UNKILLABLE_ALLOC__INIT;
    unkillable_alloc.job_id = job->record.id;
    unkillable_alloc.attempt = job->record.attempt;
    unkillable_alloc.uid = job->record.uid;
    unkillable_alloc.partition = job->record.run->partition;
    unkillable_alloc.alloc = job->record.run->allocs[alloc];
    unkillable_alloc.processes = (char *)processes;
    NodeRecord *record = node->record;
    record->unkillable_allocs =
        g_renew(UnkillableAlloc *, record->unkillable_allocs, record->n_unkillable_allocs + 1);
    record->unkillable_allocs[record->n_unkillable_allocs++] = message_copy(&unkillable_alloc);
    unkillable_alloc_count(cluster, node, &unkillable_alloc, 1);
    node_touch(cluster, node);
}

static bool unkillable_alloc_is_of(const UnkillableAlloc *unkillable_alloc, const AttemptId *id)
{
    return id && unkillable_alloc->job_id == id->job_id && unkillable_alloc->attempt == id->attempt;
}

bool unkillable_alloc_exists(const struct node *node, const AttemptId *id)
{
    for (size_t i = 0; i < node->record->n_unkillable_allocs; i++)
        if (unkillable_alloc_is_of(node->record->unkillable_allocs[i], id))
            return true;
    return false;
}

static void unkillable_alloc_drop(struct cluster *cluster, struct node *node, size_t index)
{
    NodeRecord *record = node->record;
    AUTO_MESSAGE UnkillableAlloc *unkillable_alloc = record->unkillable_allocs[index];
    record->unkillable_allocs[index] = record->unkillable_allocs[--record->n_unkillable_allocs];
    unkillable_alloc_count(cluster, node, unkillable_alloc, -1);
    const struct job *job = job_find(cluster, unkillable_alloc->job_id);
    if (job)
        timeline_add(cluster, job, "its last processes on %s are gone, and what they held is free",
                     record->name);
    node_touch(cluster, node);
}

void unkillable_alloc_remove(struct cluster *cluster, struct node *node, const AttemptId *id)
{
    for (size_t i = node->record->n_unkillable_allocs; i-- > 0;)
        if (unkillable_alloc_is_of(node->record->unkillable_allocs[i], id))
            unkillable_alloc_drop(cluster, node, i);
}

static bool unkillable_alloc_is_listed(const UnkillableAlloc *unkillable_alloc,
                                       const Registration *registration)
{
    for (size_t i = 0; i < registration->n_running; i++)
        if (unkillable_alloc_is_of(unkillable_alloc, registration->running[i]))
            return true;
    for (size_t i = 0; i < registration->n_ended; i++)
        if (unkillable_alloc_is_of(unkillable_alloc, registration->ended[i]->id))
            return true;
    return false;
}

void unkillable_allocs_reconcile(struct cluster *cluster, struct node *node,
                                 const Registration *registration)
{
    for (size_t i = node->record->n_unkillable_allocs; i-- > 0;)
        if (!unkillable_alloc_is_listed(node->record->unkillable_allocs[i], registration))
            unkillable_alloc_drop(cluster, node, i);
}
