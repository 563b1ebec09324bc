/*
 * The scheduling pass. Groups are tried best first. One that must wait keeps those behind it off
 * the nodes that it could use, and the pass ends when no vacant node is left to them. What is still
 * vacant then is offered to backfill.
 */
#include "cluster/policy.h"
#include "cluster/preemption.h"
#include "cluster/reservations.h"

enum { EFFORT_PER_PLACEMENT = 20, EFFORT_PER_SHARE = 20 };

const struct demand *lane_demand(const struct lane *lane)
{
    return prospect_demand(lane->group->shape, lane->prospect);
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

static bool lane_has_nodes(const struct cluster *cluster, const struct lane *lane)
{
    if (bitmap_next(cluster->single_user, 0) == cluster->single_user->size)
        return true;
    const struct demand *demand = lane_demand(lane);
    g_autoptr(Bitmap) nodes = bitmap_copy(demand->candidates);
    foreign_nodes_remove(cluster, nodes, lane->group->uid);
    return demand_nodes_suffice(demand, nodes);
}

struct obstacle lane_obstacle(const struct cluster *cluster, const struct lane *lane)
{
    PartitionInfo__State state = prospect_partition(cluster, lane->prospect)->state;
    if (state == PARTITION_INFO__STATE__DOWN)
        return (struct obstacle){ JOB__REASON__PartitionDown };
    if (state == PARTITION_INFO__STATE__INACTIVE)
        return (struct obstacle){ JOB__REASON__PartitionInactive };
    struct obstacle lack = { 0 };
    lack.reason = lane_privileges_obstacle(cluster, lane, &lack.cause);
    if (lack.reason)
        return lack;
    const struct demand *demand = lane_demand(lane);
    if (demand->verdict != VERDICT_FITS)
        return (struct obstacle){ demand->reason, demand->fault->message, demand->unavailable };
    const struct quota *quota = lane_quota(lane);
    if (quota)
        return (struct obstacle){ quota->reason, quota->cause };
    if (mpi_obstacle(cluster, demand))
        return (struct obstacle){ JOB__REASON__ReqNodeNotAvail,
                                  "its nodes lack the helper for its MPI type" };
    if (!lane_has_nodes(cluster, lane))
        return (struct obstacle){ JOB__REASON__ReqNodeNotAvail,
                                  "the agents of its nodes have no privilege, and run only the "
                                  "jobs of the user who started them" };
    return (struct obstacle){ JOB__REASON__None };
}

bool lane_is_open(const struct cluster *cluster, const struct lane *lane)
{
    return !lane_is_blocked(cluster, lane) && !action_runs_delay(cluster, lane->group->uid) &&
           lane_obstacle(cluster, lane).reason == JOB__REASON__None;
}

bool lane_speaks_for_shape(const struct cluster *cluster, const struct lane *lane)
{
    return bitmap_next(cluster->single_user, 0) == cluster->single_user->size &&
           !inventory_has_private_nodes(cluster->inventory) && !magnets_exist(cluster) &&
           !lane_demand(lane)->excludes_other_users && !lane_is_confined(lane);
}

struct placement *lane_place(struct cluster *cluster, const struct lane *lane,
                             const struct bitmap *allowed, const struct leeway *leeway)
{
    const struct demand *demand = lane_demand(lane);
    g_autoptr(Bitmap) pool = bitmap_copy(allowed);
    bitmap_keep(pool, demand->candidates);
    bitmap_keep(pool, inventory_vacant(cluster->inventory));
    barred_nodes_remove(cluster, demand, lane->group->uid, pool);
    size_t nodes = bitmap_count(pool);
    meter_search_count(cluster);
    cluster->effort += EFFORT_PER_PLACEMENT;
    if (nodes < demand->least_nodes)
        return NULL;
    struct placement *placement = lane_place_within_limits(lane, pool, leeway);
    /* The search for a single node stops early. */
    cluster->effort += placement && placement->count == 1 ? nodes / 16 : nodes;
    return placement;
}

struct job *lane_start(struct cluster *cluster, const struct lane *lane,
                       struct placement *placement, uint32_t minutes)
{
    const struct prospect *prospect = lane->prospect; /* The lane may not outlast the split. */
    uint32_t allowed = lane_minutes_allowed(lane, placement);
    if (allowed < (minutes ?: minutes_granted(cluster, job_terms(lane_job(lane)), prospect)))
        minutes = allowed;
    struct job *job = array_split_first(cluster, lane_job(lane));
    if (minutes)
        job_time_limit_settle(cluster, job, minutes);
    cluster->effort += EFFORT_PER_SHARE * placement->count;
    job_start(cluster, job, prospect, placement);
    reviews_run(cluster);
    return job;
}

/* A job that waits to resume goes before every pending job on its nodes. */
static void resumptions_run(struct cluster *cluster, struct bitmap *unclaimed)
{
    for (guint i = 0; i < cluster->resuming->len;) {
        struct job *job = g_ptr_array_index(cluster->resuming, i);
        if (shares_cpus_are_free(cluster, job)) {
            job_resume(cluster, job);
            continue;
        }
        for (size_t share = 0; share < job->record.run->n_shares; share++)
            if (job->nodes[share])
                bitmap_clear(unclaimed, job->nodes[share]->index);
        i++;
    }
    reviews_run(cluster);
}

/* Keeps the lanes behind this one from what it waits for. */
static void lane_wait(const struct cluster *cluster, const struct lane *lane, uint64_t walk,
                      struct bitmap *unclaimed)
{
    if (!lane_stake(cluster, lane, walk))
        return;
    g_autoptr(Bitmap) claim = lane_claim(cluster, lane);
    bitmap_remove(unclaimed, claim);
    lane->prospect->walk = walk;
}

/* Starts jobs in strict order. */
static void pass_run(struct cluster *cluster, const struct bitmap *allowed)
{
    g_autoptr(Bitmap) unclaimed = bitmap_copy(allowed);
    uint64_t walk = ++cluster->walks;
    bool has_started = false;
    size_t patience = cluster->config->strict_order ? SIZE_MAX : MAX_WAITING_LANES;
    struct lane *lane = lane_from(cluster->queue, NULL);
    while (lane && patience && bitmap_intersects(unclaimed, inventory_vacant(cluster->inventory))) {
        size_t effort = cluster->effort;
        bool contends = lane->prospect->walk != walk && lane_is_open(cluster, lane);
        /* It stops only after work that lasts, a start or a demand, so the next gets further. */
        if (slice_is_spent(cluster) && (has_started || cluster->effort > effort)) {
            cluster->pass_wanted = true;
            return;
        }
        bool may_start =
            contends && !licenses_are_claimed(cluster, lane->group->shape->request, walk);
        g_autoptr(Placement) placement =
            may_start ? lane_place(cluster, lane, unclaimed, NULL) : NULL;
        if (placement) {
            struct rank rank = lane->rank;
            lane_start(cluster, lane, placement, 0);
            has_started = true;
            lane = lane_from(cluster->queue, &rank);
            continue;
        }
        if (contends && !lane_is_confined(lane))
            lane_wait(cluster, lane, walk, unclaimed);
        lane = lane_next(lane);
        patience--;
    }
}

/* The vacant nodes that a queued job could be given. */
static struct bitmap *vacancies_find(struct cluster *cluster)
{
    struct bitmap *nodes = bitmap_copy(inventory_vacant(cluster->inventory));
    resumptions_run(cluster, nodes);
    heirs_nodes_remove(cluster, nodes);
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
        meter_cycle_begin(cluster);
        heirs_run(cluster);
        cluster->pass_wanted = false;
        g_autoptr(Bitmap) allowed = vacancies_find(cluster);
        pass_run(cluster, allowed);
        if (!cluster->pass_wanted)
            preemption_run(cluster);
        backfill_want(cluster);
        meter_cycle_end(cluster, CYCLE_PASS);
    }
    if (cluster->pass_wanted || !backfill_is_busy(cluster))
        return;
    g_autoptr(Bitmap) allowed = vacancies_find(cluster);
    if (cluster->config->strict_order) /* It still plans, to say when jobs will start. */
        bitmap_remove(allowed, allowed);
    cluster->effort = 0;
    meter_cycle_begin(cluster);
    backfill_run(cluster, allowed);
    meter_cycle_end(cluster, CYCLE_BACKFILL);
}
