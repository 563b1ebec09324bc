/* Why a queued job waits. It is worked out when asked for, since it changes with every start. */
#include "cluster/policy.h"
#include "cluster/reservations.h"
#include "model/causes.h"

/* Of a group's lanes, the one that is nearest to starting gives the reason. */
static int reason_nearness(Job__Reason reason, const char *cause)
{
    if (reason == JOB__REASON__None)
        return 0;
    if (reason == JOB__REASON__Priority)
        return 2;
    return reason == JOB__REASON__Resources && !cause ? 3 : 1;
}

/* Marks the lanes that are first in line for some node. */
static void leaders_find(struct cluster *cluster)
{
    cluster->reasons_walk = ++cluster->walks;
    g_autoptr(Bitmap) unclaimed = bitmap_new(cluster->nodes->len);
    for (size_t node = 0; node < unclaimed->size; node++)
        bitmap_set(unclaimed, node);
    queue_nodes_keep(cluster, unclaimed);
    reserved_nodes_remove(cluster, unclaimed);
    size_t patience = MAX_WAITING_LANES;
    for (struct lane *lane = lane_from(cluster->queue, NULL); lane; lane = lane_next(lane)) {
        if (lane->prospect->walk == cluster->reasons_walk || !lane_is_open(cluster, lane))
            continue;
        bool is_hindered = lane_hindrance(cluster, lane);
        if (is_hindered && --patience == 0)
            break;
        if (is_hindered)
            continue;
        lane->prospect->walk = cluster->reasons_walk;
        g_autoptr(Bitmap) claim = lane_claim(cluster, lane);
        if (bitmap_intersects(unclaimed, claim))
            lane->leads_in_walk = cluster->reasons_walk;
        bitmap_remove(unclaimed, claim);
        if (bitmap_next(unclaimed, 0) == unclaimed->size)
            break;
    }
}

/* NULL unless a limit bars the group from every partition, whatever other jobs do. */
static const char *lasting_limit_cause(const struct group *group)
{
    const struct quota *quota = NULL;
    for (size_t i = 0; i < group->lane_count && (i == 0 || quota); i++)
        quota = lane_quota_alone(&group->lanes[i]);
    g_autofree char *cause = quota ? g_strconcat(quota->cause, CAUSE_EVEN_ALONE, NULL) : NULL;
    return g_intern_string(cause);
}

void queue_explain(struct cluster *cluster, const struct job *job, struct job_copy *listed)
{
    if (!cluster->reasons_walk)
        leaders_find(cluster);
    const struct group *group = job->group;
    struct obstacle nearest = { JOB__REASON__None };
    for (const struct lane *lane = group->lanes; lane < group->lanes + group->lane_count; lane++) {
        struct obstacle obstacle = lane_obstacle(cluster, lane);
        bool leads =
            lane->leads_in_walk == cluster->reasons_walk && heap_first(&group->jobs) == job;
        obstacle.reason = obstacle.reason ?: lane_hindrance(cluster, lane);
        if (obstacle.reason == JOB__REASON__None)
            obstacle.reason = leads ? JOB__REASON__Resources : JOB__REASON__Priority;
        if (reason_nearness(obstacle.reason, obstacle.cause) >
            reason_nearness(nearest.reason, nearest.cause))
            nearest = obstacle;
    }
    if (nearest.reason > JOB__REASON__QOSUsageThreshold)
        nearest.cause = lasting_limit_cause(group) ?: nearest.cause;
    if (group->heir && !nearest.cause)
        nearest =
            (struct obstacle){ JOB__REASON__Resources, "the jobs that it preempts are ending" };
    listed->job.reason = nearest.reason;
    if (nearest.unavailable)
        copy_outlook(listed)->unavailable_nodes = (char *)nearest.unavailable;
    if (nearest.cause)
        listed->job.cause = (char *)nearest.cause;
    else
        backfill_explain(cluster, job, listed);
}

/* Fails if no wait for other jobs would start the job in this partition. */
static bool prospect_check(struct cluster *cluster, const struct job *job,
                           struct prospect *prospect, GError **error)
{
    const PartitionInfo *partition = prospect_partition(cluster, prospect);
    if (partition->state == PARTITION_INFO__STATE__DOWN ||
        partition->state == PARTITION_INFO__STATE__INACTIVE)
        return fault_set(error, FAULT__CODE__PARTITION_CONFIG, "partition %s starts no jobs",
                         partition->name);
    g_autoptr(GError) misfit = NULL;
    if (prospect_judge(job->shape, prospect, job_terms(job), &misfit) >= VERDICT_OVER_LIMIT)
        return fault_set(error, fault_code(misfit), "%s", misfit->message);
    if (charge_obstacle(cluster, job->charge, partition, error))
        return false;
    const char *limit = job_limit_alone(cluster, job, prospect);
    if (limit)
        return fault_set(error, FAULT__CODE__OVER_QUOTA, "%s" CAUSE_EVEN_ALONE, limit);
    return licenses_known_check(cluster, job->shape->request->licenses, error) &&
           job_reservations_check(cluster, job, prospect, error);
}

static void time_room_note(struct cluster *cluster, const struct job *job,
                           struct prospect *prospect, Outlook *outlook)
{
    uint32_t needed = minutes_needed(cluster, job_terms(job), prospect);
    uint32_t allowed = job_minutes_allowed(cluster, job, prospect, false);
    if (allowed >= needed)
        return;
    outlook->minutes_allowed = MAX(outlook->minutes_allowed, allowed);
    outlook->awaits_bookings |= job_minutes_allowed(cluster, job, prospect, true) >= needed;
}

void job_barrier_explain(struct cluster *cluster, const struct job *job, struct job_copy *listed)
{
    g_autoptr(GError) barrier = NULL;
    bool may_start = false;
    PROSPECT_FOREACH(prospect, job->shape) {
        may_start |= prospect_check(cluster, job, prospect, barrier ? NULL : &barrier);
        time_room_note(cluster, job, prospect, copy_outlook(listed));
    }
    if (barrier && !may_start)
        copy_outlook(listed)->barrier = arena_strdup(effects_arena(cluster), barrier->message);
}
