/* The jobs that are next in line, across all queue entries, for backfill to protect. */
#include "core/placement/private.h"
#include "core/policy/policy.h"

/*
 * A job that may be the next in line: the first of a queue entry, or a child in its heap of one
 * taken.
 */
struct contender {
    struct rank rank;
    const struct queue_entry *entry;
    const struct job *job;
    uint32_t slot;
};

static bool contender_precedes(const void *first, const void *second)
{
    const struct contender *a = first, *b = second;
    return ranks_compare(&a->rank, &b->rank) < 0;
}

static void contender_add(struct heap *contenders, const struct queue_entry *entry,
                          uint32_t queue_slot)
{
    if (!entry || queue_slot > entry->group->jobs.count)
        return;
    const struct job *job = entry->group->jobs.items[queue_slot - 1];
    struct contender *contender = g_new(struct contender, 1);
    *contender = (struct contender){ queue_entry_rank(entry, job), entry, job };
    heap_add(contenders, contender);
}

/* A throttled array has one turn, since its other tasks may not be free to take theirs. */
static uint32_t job_turn_count(const struct job *job, uint32_t most)
{
    const struct task_set *range = job_range(job);
    return range && !job_array(job)->throttle ? MIN(task_set_count(range), most) : 1;
}

static const struct queue_entry *unblocked_after(const struct cluster *cluster,
                                                 const struct queue_entry *entry)
{
    do
        entry = queue_entry_next(entry);
    while (entry && queue_entry_is_blocked(cluster, entry));
    return entry;
}

GArray *queue_turns(struct cluster *cluster, uint32_t count, uint32_t most_per_array)
{
    g_autoptr(GArray) turns = g_array_new(false, false, sizeof(struct turn));
    struct heap contenders = { contender_precedes, offsetof(struct contender, slot) };
    contender_add(&contenders, queue_entry_from(cluster->queue, NULL), 1);
    while (contenders.count && turns->len < count && !slice_is_spent(cluster)) {
        g_autofree struct contender *best = heap_first(&contenders);
        heap_remove(&contenders, best);
        uint32_t slot = best->job->queue_slot;
        if (slot == 1)
            contender_add(&contenders, unblocked_after(cluster, best->entry), 1);
        if (slot == 1 && !queue_entry_is_runnable(cluster, best->entry))
            continue;
        contender_add(&contenders, best->entry, 2 * slot);
        contender_add(&contenders, best->entry, 2 * slot + 1);
        struct turn turn = { best->rank, best->job->record.id, best->entry->shape_part->partition };
        for (uint32_t n = job_turn_count(best->job, most_per_array); n && turns->len < count; n--)
            g_array_append_val(turns, turn);
    }
    bool is_whole = !contenders.count || turns->len == count;
    for (uint32_t i = 0; i < contenders.count; i++)
        g_free(contenders.items[i]);
    heap_clear(&contenders);
    return is_whole ? g_steal_pointer(&turns) : NULL;
}
