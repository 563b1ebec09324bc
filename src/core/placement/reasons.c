/* Why a queued job waits. It is worked out when asked for, since it changes with every start. */
#include "core/placement/private.h"
#include "core/policy/policy.h"
#include "core/reservation/reservation.h"
#include "model/causes.h"

/* Of a group's queue entries, the one that is nearest to starting gives the reason. */
static int reason_nearness(Job__Reason reason, const char *cause)
{
    if (reason == JOB__REASON__None)
        return 0;
    if (reason == JOB__REASON__Priority)
        return 2;
    return reason == JOB__REASON__Resources && !cause ? 3 : 1;
}

/* Marks the queue entries that are first in line for some node. */
static void leaders_find(struct cluster *cluster)
{
    cluster->reasons_walk = ++cluster->walks;
    g_autoptr(Bitmap) unclaimed = bitmap_new(cluster->nodes->len);
    for (size_t node = 0; node < unclaimed->size; node++)
        bitmap_set(unclaimed, node);
    queue_nodes_keep(cluster, unclaimed);
    reserved_nodes_remove(cluster, unclaimed);
    size_t entries_left = MAX_WAITING_ENTRIES;
    for (struct queue_entry *entry = queue_entry_from(cluster->queue, NULL); entry;
         entry = queue_entry_next(entry)) {
        if (entry->shape_part->walk == cluster->reasons_walk ||
            !queue_entry_is_runnable(cluster, entry))
            continue;
        bool is_held_back = queue_entry_reservation_reason(cluster, entry);
        if (is_held_back && --entries_left == 0)
            break;
        if (is_held_back)
            continue;
        entry->shape_part->walk = cluster->reasons_walk;
        g_autoptr(Bitmap) claim = queue_entry_claimed_nodes(cluster, entry);
        if (bitmap_intersects(unclaimed, claim))
            entry->leads_in_walk = cluster->reasons_walk;
        bitmap_and_not(unclaimed, claim);
        if (bitmap_next(unclaimed, 0) == unclaimed->size)
            break;
    }
}

/* NULL unless a limit bars the group from every partition, whatever other jobs do. */
static const char *lasting_limit_cause(const struct group *group)
{
    const struct quota *quota = NULL;
    for (size_t i = 0; i < group->entry_count && (i == 0 || quota); i++)
        quota = queue_entry_quota_alone(&group->entries[i]);
    g_autofree char *cause = quota ? g_strconcat(quota->cause, CAUSE_EVEN_ALONE, NULL) : NULL;
    return g_intern_string(cause);
}

bool queue_explain(struct cluster *cluster, const struct job *job, struct job_copy *listed)
{
    if (!cluster->reasons_walk)
        leaders_find(cluster);
    const struct group *group = job->group;
    struct obstacle nearest = { JOB__REASON__None };
    for (const struct queue_entry *entry = group->entries;
         entry < group->entries + group->entry_count; entry++) {
        struct obstacle obstacle = queue_entry_obstacle(cluster, entry);
        bool leads =
            entry->leads_in_walk == cluster->reasons_walk && heap_first(&group->jobs) == job;
        obstacle.reason = obstacle.reason ?: queue_entry_reservation_reason(cluster, entry);
        if (obstacle.reason == JOB__REASON__None)
            obstacle.reason = leads ? JOB__REASON__Resources : JOB__REASON__Priority;
        if (reason_nearness(obstacle.reason, obstacle.cause) >
            reason_nearness(nearest.reason, nearest.cause))
            nearest = obstacle;
    }
    if (nearest.quota && nearest.quota->measure != MEASURE_FAIR_SHARE)
        nearest.cause = lasting_limit_cause(group) ?: nearest.cause;
    if (group->waiting_preemptor && !nearest.cause)
        nearest =
            (struct obstacle){ JOB__REASON__Resources, "the jobs that it preempts are ending" };
    listed->job.reason = nearest.reason;
    if (nearest.unavailable)
        copy_outlook(listed)->unavailable_nodes = (char *)nearest.unavailable;
    if (nearest.cause)
        listed->job.cause = (char *)nearest.cause;
    else
        backfill_explain(cluster, job, listed);
    return nearest.quota != NULL;
}

/* Fails if no wait for other jobs would start the job in this partition. */
static bool shape_part_check(struct cluster *cluster, const struct job *job,
                             struct shape_part *shape_part, GError **error)
{
    const PartitionInfo *partition = shape_part_info(cluster, shape_part);
    if (partition->state == PARTITION_INFO__STATE__DOWN ||
        partition->state == PARTITION_INFO__STATE__INACTIVE)
        return fault_set(error, FAULT__CODE__PARTITION_CONFIG, "partition %s starts no jobs",
                         partition->name);
    g_autoptr(GError) misfit = NULL;
    if (shape_part_evaluate(job->shape, shape_part, job_terms(job), &misfit) >= VERDICT_OVER_LIMIT)
        return fault_set(error, fault_code(misfit), "%s", misfit->message);
    if (assoc_qos_obstacle(cluster, job->assoc_qos, partition, error))
        return false;
    const char *limit = job_limit_alone(cluster, job, shape_part);
    if (limit)
        return fault_set(error, FAULT__CODE__OVER_QUOTA, "%s" CAUSE_EVEN_ALONE, limit);
    return licenses_known_check(cluster, job->shape->request->licenses, error) &&
           job_reservations_check(cluster, job, shape_part, error);
}

static void time_room_note(struct cluster *cluster, const struct job *job,
                           struct shape_part *shape_part, Outlook *outlook)
{
    uint32_t needed = minutes_needed(cluster, job_terms(job), shape_part);
    uint32_t allowed = job_minutes_allowed(cluster, job, shape_part, false);
    if (allowed >= needed)
        return;
    outlook->minutes_allowed = MAX(outlook->minutes_allowed, allowed);
    outlook->awaits_bookings |= job_minutes_allowed(cluster, job, shape_part, true) >= needed;
}

void job_barrier_explain(struct cluster *cluster, const struct job *job, struct job_copy *listed)
{
    g_autoptr(GError) barrier = NULL;
    bool may_start = false;
    SHAPE_PART_FOREACH(shape_part, job->shape) {
        may_start |= shape_part_check(cluster, job, shape_part, barrier ? NULL : &barrier);
        time_room_note(cluster, job, shape_part, copy_outlook(listed));
    }
    if (barrier && !may_start)
        copy_outlook(listed)->barrier = arena_strdup(effects_arena(cluster), barrier->message);
}
