/*
 * The scheduling pass. Groups are tried best first. One that must wait keeps those behind it off
 * the nodes that it could use, and the pass ends when no vacant node is left to them. What is still
 * vacant then is offered to backfill.
 */
#include "core/policy/policy.h"
#include "core/preempt/preemption.h"
#include "core/reservation/reservations.h"

enum { EFFORT_PER_PLACEMENT = 20, EFFORT_PER_ALLOC = 20 };

const struct demand *queue_entry_demand(const struct queue_entry *entry)
{
    return shape_part_demand(entry->group->shape, entry->shape_part);
}

static void foreign_nodes_remove(const struct cluster *cluster, struct bitmap *nodes, uint32_t uid)
{
    BITMAP_FOREACH(index, cluster->single_user)
        if (cluster_node(cluster, index)->agent->uid != uid)
            bitmap_clear(nodes, index);
}

void barred_nodes_remove(const struct cluster *cluster, const struct demand *demand, uint32_t uid,
                         struct bitmap *nodes)
{
    foreign_nodes_remove(cluster, nodes, uid);
    mpi_nodes_narrow(cluster, demand, nodes);
}

static bool queue_entry_has_nodes(const struct cluster *cluster, const struct queue_entry *entry)
{
    if (bitmap_next(cluster->single_user, 0) == cluster->single_user->size)
        return true;
    const struct demand *demand = queue_entry_demand(entry);
    g_autoptr(Bitmap) nodes = bitmap_copy(demand->candidates);
    foreign_nodes_remove(cluster, nodes, entry->group->uid);
    return demand_nodes_suffice(demand, nodes);
}

struct obstacle queue_entry_obstacle(const struct cluster *cluster, const struct queue_entry *entry)
{
    PartitionInfo__State state = shape_part_info(cluster, entry->shape_part)->state;
    if (state == PARTITION_INFO__STATE__DOWN)
        return (struct obstacle){ JOB__REASON__PartitionDown };
    if (state == PARTITION_INFO__STATE__INACTIVE)
        return (struct obstacle){ JOB__REASON__PartitionInactive };
    struct obstacle lack = { 0 };
    lack.reason = queue_entry_entitlements_obstacle(cluster, entry, &lack.cause);
    if (lack.reason)
        return lack;
    const struct demand *demand = queue_entry_demand(entry);
    if (demand->verdict != VERDICT_FITS)
        return (struct obstacle){ demand->reason, demand->fault->message, demand->unavailable };
    const struct quota *quota = queue_entry_quota(entry);
    if (quota)
        return (struct obstacle){ quota->reason, quota->cause };
    if (mpi_obstacle(cluster, demand))
        return (struct obstacle){ JOB__REASON__ReqNodeNotAvail,
                                  "its nodes lack the helper for its MPI type" };
    if (!queue_entry_has_nodes(cluster, entry))
        return (struct obstacle){ JOB__REASON__ReqNodeNotAvail,
                                  "the agents of its nodes have no privilege, and run only the "
                                  "jobs of the user who started them" };
    return (struct obstacle){ JOB__REASON__None };
}

bool queue_entry_is_runnable(const struct cluster *cluster, const struct queue_entry *entry)
{
    return !queue_entry_is_blocked(cluster, entry) &&
           !action_runs_delay(cluster, entry->group->uid) &&
           queue_entry_obstacle(cluster, entry).reason == JOB__REASON__None;
}

bool queue_entry_represents_shape(const struct cluster *cluster, const struct queue_entry *entry)
{
    return bitmap_next(cluster->single_user, 0) == cluster->single_user->size &&
           !inventory_has_private_nodes(cluster->inventory) &&
           !magnetic_reservations_exist(cluster) &&
           !queue_entry_demand(entry)->excludes_other_users && !queue_entry_is_confined(entry);
}

struct placement *queue_entry_place(struct cluster *cluster, const struct queue_entry *entry,
                                    const struct bitmap *allowed, const struct plan_bounds *bounds)
{
    const struct demand *demand = queue_entry_demand(entry);
    g_autoptr(Bitmap) pool = bitmap_copy(allowed);
    bitmap_and(pool, demand->candidates);
    bitmap_and(pool, inventory_vacant(cluster->inventory));
    barred_nodes_remove(cluster, demand, entry->group->uid, pool);
    size_t nodes = bitmap_count(pool);
    stats_search_count(cluster);
    cluster->effort += EFFORT_PER_PLACEMENT;
    if (nodes < demand->least_nodes)
        return NULL;
    struct placement *placement = queue_entry_place_within_limits(entry, pool, bounds);
    /* The search for a single node stops early. */
    cluster->effort += placement && placement->count == 1 ? nodes / 16 : nodes;
    return placement;
}

struct job *queue_entry_start(struct cluster *cluster, const struct queue_entry *entry,
                              struct placement *placement, uint32_t minutes)
{
    /* The queue entry may not outlast the split. */
    const struct shape_part *shape_part = entry->shape_part;
    uint32_t allowed = queue_entry_minutes_allowed(entry, placement);
    if (allowed <
        (minutes ?: minutes_granted(cluster, job_terms(queue_entry_job(entry)), shape_part)))
        minutes = allowed;
    struct job *job = array_split_first(cluster, queue_entry_job(entry));
    if (minutes)
        job_time_limit_settle(cluster, job, minutes);
    cluster->effort += EFFORT_PER_ALLOC * placement->count;
    job_start(cluster, job, shape_part, placement);
    reviews_run(cluster);
    return job;
}

/* A job that waits to resume goes before every pending job on its nodes. */
static void resumptions_run(struct cluster *cluster, struct bitmap *unclaimed)
{
    for (guint i = 0; i < cluster->resuming->len;) {
        struct job *job = g_ptr_array_index(cluster->resuming, i);
        if (allocs_cpus_are_free(cluster, job)) {
            job_resume(cluster, job);
            continue;
        }
        for (size_t alloc_index = 0; alloc_index < job->record.run->n_allocs; alloc_index++)
            if (job->nodes[alloc_index])
                bitmap_clear(unclaimed, job->nodes[alloc_index]->index);
        i++;
    }
    reviews_run(cluster);
}

/* Keeps the queue entries behind this one from what it waits for. */
static void queue_entry_wait(const struct cluster *cluster, const struct queue_entry *entry,
                             uint64_t walk, struct bitmap *unclaimed)
{
    if (!queue_entry_licenses_claim(cluster, entry, walk))
        return;
    g_autoptr(Bitmap) claim = queue_entry_claimed_nodes(cluster, entry);
    bitmap_and_not(unclaimed, claim);
    entry->shape_part->walk = walk;
}

/* Starts jobs in strict order. */
static void pass_run(struct cluster *cluster, const struct bitmap *allowed)
{
    g_autoptr(Bitmap) unclaimed = bitmap_copy(allowed);
    uint64_t walk = ++cluster->walks;
    bool has_started = false;
    size_t entries_left = cluster->config->strict_order ? SIZE_MAX : MAX_WAITING_ENTRIES;
    struct queue_entry *entry = queue_entry_from(cluster->queue, NULL);
    while (entry && entries_left &&
           bitmap_intersects(unclaimed, inventory_vacant(cluster->inventory))) {
        size_t effort = cluster->effort;
        bool contends = entry->shape_part->walk != walk && queue_entry_is_runnable(cluster, entry);
        /* It stops only after work that lasts, a start or a demand, so the next gets further. */
        if (slice_is_spent(cluster) && (has_started || cluster->effort > effort)) {
            cluster->pass_wanted = true;
            return;
        }
        bool may_start =
            contends && !licenses_are_claimed(cluster, entry->group->shape->request, walk);
        g_autoptr(Placement) placement =
            may_start ? queue_entry_place(cluster, entry, unclaimed, NULL) : NULL;
        if (placement) {
            struct rank rank = entry->rank;
            queue_entry_start(cluster, entry, placement, 0);
            has_started = true;
            entry = queue_entry_from(cluster->queue, &rank);
            continue;
        }
        if (contends && !queue_entry_is_confined(entry))
            queue_entry_wait(cluster, entry, walk, unclaimed);
        entry = queue_entry_next(entry);
        entries_left--;
    }
}

/* The vacant nodes that a queued job could be given. */
static struct bitmap *vacancies_find(struct cluster *cluster)
{
    struct bitmap *nodes = bitmap_copy(inventory_vacant(cluster->inventory));
    resumptions_run(cluster, nodes);
    waiting_preemptors_nodes_remove(cluster, nodes);
    queue_nodes_keep(cluster, nodes);
    reserved_nodes_remove(cluster, nodes);
    return nodes;
}

/* Once no job can start in the ordinary way. */
static void preemption_run(struct cluster *cluster)
{
    g_autoptr(Bitmap) allowed = bitmap_new(cluster->nodes->len);
    for (size_t node = 0; cluster->config->preempt.type && node < allowed->size; node++)
        bitmap_set(allowed, node);
    resumptions_run(cluster, allowed);
    preemptors_run(cluster, allowed);
}

void schedule_run(struct cluster *cluster)
{
    cluster->effort = 0;
    /* A start may wake a better job, or lift a claim in another partition, so passes repeat. */
    while (cluster->pass_wanted && !slice_is_spent(cluster)) {
        stats_cycle_begin(cluster);
        waiting_preemptors_run(cluster);
        cluster->pass_wanted = false;
        g_autoptr(Bitmap) allowed = vacancies_find(cluster);
        pass_run(cluster, allowed);
        if (!cluster->pass_wanted)
            preemption_run(cluster);
        backfill_want(cluster);
        stats_cycle_end(cluster, CYCLE_PASS);
    }
    if (cluster->pass_wanted || !backfill_is_busy(cluster))
        return;
    g_autoptr(Bitmap) allowed = vacancies_find(cluster);
    if (cluster->config->strict_order) /* It still plans, to say when jobs will start. */
        bitmap_and_not(allowed, allowed);
    cluster->effort = 0;
    stats_cycle_begin(cluster);
    backfill_run(cluster, allowed);
    stats_cycle_end(cluster, CYCLE_BACKFILL);
}
