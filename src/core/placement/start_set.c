/* Places a set of jobs, then starts them all. Every start comes through here. */
#include "core/placement/start_set.h"

#include "core/placement/private.h"
#include "core/policy/policy.h"

enum { EFFORT_PER_ALLOC = 20 };

static struct start *start_at(struct start_set *set, size_t index)
{
    return index ? &set->rest[index - 1] : &set->first;
}

/* Counts a job in or out of all that a placement consults, as if it ran. */
static void start_count(struct cluster *cluster, const struct start *start, int sign)
{
    const struct placement *placement = start->placement;
    struct tenant tenant = queue_entry_tenant(start->entry);
    for (size_t i = 0; i < placement->count; i++)
        (sign > 0 ? inventory_claim : inventory_release)(cluster->inventory, placement->nodes[i],
                                                         placement->allocs[i], tenant, CLAIM_ALL);
    uint32_t minutes =
        start->minutes ?: minutes_granted(cluster, job_terms(start->job), start->shape_part);
    placement_usage_count(cluster, start->entry, placement, minutes, sign);
    backfill_placement_count(cluster, start->entry, placement, minutes, sign);
    cluster->effort += placement->count;
}

static void starts_count(struct start_set *set, size_t count, int sign)
{
    for (size_t i = 0; i < count; i++)
        start_count(set->cluster, start_at(set, i), sign);
}

/* The earlier jobs must be counted in, since they shorten the time that limits allow this one. */
static void start_append(struct start_set *set, const struct queue_entry *entry,
                         struct placement *placement, uint32_t minutes)
{
    struct job *job = queue_entry_job(entry);
    uint32_t allowed = queue_entry_minutes_allowed(entry, placement);
    if (allowed < (minutes ?: minutes_granted(set->cluster, job_terms(job), entry->shape_part)))
        minutes = allowed;
    if (set->count)
        set->rest = g_renew(struct start, set->rest, set->count);
    *start_at(set, set->count++) =
        (struct start){ entry, job, entry->shape_part, placement, minutes };
}

bool start_set_add(struct start_set *set, const struct queue_entry *entry,
                   const struct bitmap *allowed, const struct plan_bounds *bounds, uint32_t minutes)
{
    size_t earlier = set->count;
    for (size_t i = 0; i < earlier; i++)
        g_assert(start_at(set, i)->entry->group != entry->group);
    starts_count(set, earlier, 1);
    struct placement *placement = queue_entry_place(set->cluster, entry, allowed, bounds);
    if (placement)
        start_append(set, entry, placement, minutes);
    starts_count(set, earlier, -1);
    if (!placement && earlier) /* It may break no limit without them. */
        queue_entry_refusal_forget(entry);
    return placement != NULL;
}

/* The queue entry may not outlast the split. */
static void start_commit(struct cluster *cluster, struct start *start)
{
    start->job = array_split_first(cluster, start->job);
    if (start->minutes)
        job_time_limit_settle(cluster, start->job, start->minutes);
    cluster->effort += EFFORT_PER_ALLOC * start->placement->count;
    job_start(cluster, start->job, start->shape_part, start->placement);
}

struct job *start_set_commit(struct start_set *set)
{
    for (size_t i = 0; i < set->count; i++)
        start_commit(set->cluster, start_at(set, i));
    struct job *first = set->first.job;
    start_set_abandon(set);
    reviews_run(set->cluster); /* Only now, or it could take a later job out of the queue. */
    return first;
}

void start_set_abandon(struct start_set *set)
{
    for (size_t i = 0; i < set->count; i++)
        placement_free(start_at(set, i)->placement);
    g_free(set->rest);
    *set = (struct start_set){ set->cluster };
}

struct job *queue_entry_start(struct cluster *cluster, const struct queue_entry *entry,
                              struct placement *placement, uint32_t minutes)
{
    struct start_set set = { cluster };
    start_append(&set, entry, placement, minutes);
    return start_set_commit(&set);
}
