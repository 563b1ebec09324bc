/* Whether a queue entry's first job may start, and where. */
#include "core/placement/private.h"
#include "core/policy/policy.h"
#include "core/reservation/reservation.h"

enum { EFFORT_PER_PLACEMENT = 20 };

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
        return (struct obstacle){ quota->reason, quota->cause, .quota = quota };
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
           !queue_user_is_paused(cluster->queue, entry->group->uid) &&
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
