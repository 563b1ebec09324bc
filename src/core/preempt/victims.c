/*
 * The choice of victims. Preemptees are released from the inventory, cheapest first, until the job
 * fits. Then each one that the job can do without is put back. The inventory ends as it began.
 */
#include "core/preempt/private.h"
#include "core/reservation/reservation.h"

enum { COST_SUSPENDED, COST_ENDING, COST_NEW_VICTIM, EFFORT_PER_RELEASE = 2 };

struct victim_search {
    struct cluster *cluster;
    const struct queue_entry *entry;
    const struct bitmap *nodes;
    GArray *preemptee;
    guint released; /* The first so many are out of the inventory. */
};

static struct preemptee *preemptee_at(const GArray *preemptee, guint index)
{
    return &g_array_index(preemptee, struct preemptee, index);
}

bool preemptee_is_new_victim(const struct preemptee *preemptee)
{
    return preemptee->cost >= COST_NEW_VICTIM;
}

/*
 * Whether suspending it until then keeps it, and the jobs suspended for it, clear of reservations.
 */
static bool job_may_pause(const struct cluster *cluster, const struct job *job, int64_t until)
{
    int64_t left = MIN(job_seconds_left(cluster, job), PLAN_HORIZON);
    if (run_meets_reservation(cluster, job, (struct interval){ cluster->now + left, until + left }))
        return false;
    struct preempt_class preempt_class = preempt_class_of_run(cluster, job);
    for (size_t i = 0; i < job->record.run->n_allocs; i++) {
        g_autoptr(GPtrArray) others = job->nodes[i] ? node_jobs(job->nodes[i]) : NULL;
        for (guint k = 0; others && k < others->len; k++) {
            const struct job *other = others->pdata[k];
            if (job_is_preempt_suspended(other) &&
                preempt_class_preempts(cluster, preempt_class,
                                       preempt_class_of_run(cluster, other)) &&
                !job_may_pause(cluster, other, until + left))
                return false;
        }
    }
    return true;
}

/* Its `parts` are 0 if the job cannot be preempted. */
static struct preemptee preemptee_of(const struct cluster *cluster, struct preempt_class preemptor,
                                     int64_t preemptor_end, struct job *job)
{
    enum claim_parts held = job->holds_cpus ? CLAIM_ALL : CLAIM_REST;
    if (job_is_ending(job))
        return (struct preemptee){ job, held, COST_ENDING };
    struct preempt_class preempt_class = preempt_class_of_run(cluster, job);
    uint32_t action = preempt_class_preempts(cluster, preemptor, preempt_class);
    if (!action || job_preemptible_time(cluster, job) > cluster->now)
        return (struct preemptee){ job };
    if (action == PREEMPT_SUSPEND && reservations_exist(cluster) &&
        !job_may_pause(cluster, job, preemptor_end))
        return (struct preemptee){ job };
    if (action == PREEMPT_SUSPEND)
        held &= CLAIM_CPUS;
    if (action == PREEMPT_SUSPEND && job_is_preempt_suspended(job))
        return (struct preemptee){ job, held, COST_SUSPENDED };
    return (struct preemptee){
        job, held, COST_NEW_VICTIM + (uint64_t)preempt_class_priority(cluster, preempt_class)
    };
}

GArray *preemptees_find(struct cluster *cluster, const struct queue_entry *entry,
                        const struct bitmap *nodes)
{
    GArray *all = g_array_new(false, false, sizeof(struct preemptee));
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    struct preempt_class preemptor = preempt_class_of_entry(cluster, entry);
    uint32_t minutes =
        minutes_granted(cluster, job_terms(queue_entry_job(entry)), entry->shape_part);
    int64_t preemptor_end = period_of(cluster->now, minutes).until;
    BITMAP_FOREACH(node, nodes) {
        GHashTableIter jobs;
        g_hash_table_iter_init(&jobs, cluster_node(cluster, node)->jobs);
        for (void *each; g_hash_table_iter_next(&jobs, &each, NULL); cluster->effort++) {
            struct job *job = each;
            if (job->allocs_held > 1 && !g_hash_table_add(seen, job))
                continue;
            struct preemptee preemptee = preemptee_of(cluster, preemptor, preemptor_end, job);
            if (preemptee.parts)
                g_array_append_val(all, preemptee);
        }
    }
    return all;
}

static int by_youth(const void *first, const void *second)
{
    const struct preemptee *a = first, *b = second;
    return ORDER_OF(a->cost, b->cost)
               ?: ORDER_OF(b->job->record.run->start_time, a->job->record.run->start_time)
               ?: ORDER_OF(b->job->record.id, a->job->record.id);
}

static int by_smallness(const void *first, const void *second)
{
    const struct preemptee *a = first, *b = second;
    return ORDER_OF(a->cost, b->cost)
               ?: ORDER_OF(a->job->record.cpu_count, b->job->record.cpu_count) ?: by_youth(a, b);
}

static int by_largeness(const void *first, const void *second)
{
    const struct preemptee *a = first, *b = second;
    return ORDER_OF(a->cost, b->cost)
               ?: ORDER_OF(b->job->record.cpu_count, a->job->record.cpu_count) ?: by_youth(a, b);
}

static void preemptee_release(struct cluster *cluster, const struct preemptee *preemptee,
                              bool release)
{
    (release ? allocs_unclaim : allocs_claim)(cluster, preemptee->job, preemptee->parts);
    cluster->effort += (size_t)EFFORT_PER_RELEASE * preemptee->job->allocs_held;
}

static void victim_search_release(struct victim_search *search, guint count)
{
    while (search->released < count)
        preemptee_release(search->cluster, preemptee_at(search->preemptee, search->released++),
                          true);
    while (search->released > count)
        preemptee_release(search->cluster, preemptee_at(search->preemptee, --search->released),
                          false);
}

static struct placement *victim_search_place(const struct victim_search *search)
{
    return queue_entry_place(search->cluster, search->entry, search->nodes, NULL);
}

/* Replaces *best if the job fits as things are. */
static bool victim_search_try(const struct victim_search *search, struct placement **best)
{
    struct placement *placement = victim_search_place(search);
    if (placement) {
        placement_free(*best);
        *best = placement;
    }
    return placement;
}

/* Releases the fewest leading preemptees that let the job fit. */
static struct placement *victim_search_narrow(struct victim_search *search)
{
    guint least = 0, enough = search->preemptee->len;
    victim_search_release(search, enough);
    struct placement *placement = victim_search_place(search);
    while (placement && least < enough) {
        victim_search_release(search, least + (enough - least) / 2);
        if (victim_search_try(search, &placement))
            enough = search->released;
        else
            least = search->released + 1;
    }
    victim_search_release(search, enough);
    return placement;
}

/* Puts back and drops the preemptees that are on none of the placement's nodes. */
static void unrelated_victims_drop(struct victim_search *search, const struct placement *placement)
{
    g_autoptr(Bitmap) nodes = bitmap_new(search->nodes->size);
    for (size_t i = 0; i < placement->count; i++)
        bitmap_set(nodes, placement->nodes[i]);
    guint kept = 0;
    for (guint i = 0; i < search->released; i++)
        if (job_touches(preemptee_at(search->preemptee, i)->job, nodes))
            *preemptee_at(search->preemptee, kept++) = *preemptee_at(search->preemptee, i);
        else
            preemptee_release(search->cluster, preemptee_at(search->preemptee, i), false);
    g_array_set_size(search->preemptee, search->released = kept);
}

/* Tries to spare each victim, the costliest first. */
static void unneeded_victims_drop(struct victim_search *search, struct placement **placement)
{
    for (guint i = search->released; i-- > 0;) {
        preemptee_release(search->cluster, preemptee_at(search->preemptee, i), false);
        if (victim_search_try(search, placement)) {
            g_array_remove_index(search->preemptee, i);
            search->released--;
        } else {
            preemptee_release(search->cluster, preemptee_at(search->preemptee, i), true);
        }
    }
}

static struct placement *victim_search_run(struct victim_search search, GCompareFunc order)
{
    g_array_sort(search.preemptee, order);
    struct placement *placement = victim_search_narrow(&search);
    if (placement) {
        unrelated_victims_drop(&search, placement);
        unneeded_victims_drop(&search, &placement);
    }
    victim_search_release(&search, 0);
    return placement;
}

static guint new_victim_count(const GArray *preemptee)
{
    guint count = 0;
    for (guint i = 0; i < preemptee->len; i++)
        count += preemptee_is_new_victim(preemptee_at(preemptee, i));
    return count;
}

static void preemptees_assign(GArray *to, const GArray *from)
{
    g_array_append_vals(g_array_set_size(to, 0), from->data, from->len);
}

struct placement *victims_choose(struct cluster *cluster, const struct queue_entry *entry,
                                 const struct bitmap *nodes, GArray *preemptee)
{
    struct victim_search search = { cluster, entry, nodes, preemptee };
    if (cluster->config->preempt.youngest_first)
        return victim_search_run(search, by_youth);

    /* Small victims lose the least work, but large ones may be fewer. */
    g_autoptr(GArray) large = g_array_new(false, false, sizeof(struct preemptee));
    preemptees_assign(large, preemptee);
    g_autoptr(Placement) placement = victim_search_run(search, by_smallness);
    if (!placement || new_victim_count(preemptee) <= 1)
        return g_steal_pointer(&placement);
    search.preemptee = large;
    g_autoptr(Placement) other = victim_search_run(search, by_largeness);
    if (!other || new_victim_count(large) >= new_victim_count(preemptee))
        return g_steal_pointer(&placement);
    preemptees_assign(preemptee, large);
    return g_steal_pointer(&other);
}
