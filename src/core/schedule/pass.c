/*
 * The scheduling pass. Groups are tried best first. One that must wait keeps those behind it off
 * the nodes that it could use, and the pass ends when no vacant node is left to them. What is still
 * vacant then is offered to backfill.
 */
#include "core/placement/start_set.h"
#include "core/policy/policy.h"
#include "core/preempt/preempt.h"
#include "core/reservation/reservation.h"
#include "core/schedule/schedule.h"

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
        struct start_set set = { cluster };
        if (may_start && start_set_add(&set, entry, unclaimed, NULL, 0)) {
            struct rank rank = entry->rank;
            start_set_commit(&set);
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
    if (cluster->roll_call_end_us)
        return;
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
        stats_cycle_end(cluster, CYCLE_PASS, queue_entry_count(cluster->queue));
    }
    if (cluster->pass_wanted || !backfill_is_busy(cluster))
        return;
    g_autoptr(Bitmap) allowed = vacancies_find(cluster);
    if (cluster->config->strict_order) /* It still plans, to say when jobs will start. */
        bitmap_and_not(allowed, allowed);
    cluster->effort = 0;
    stats_cycle_begin(cluster);
    backfill_run(cluster, allowed);
    stats_cycle_end(cluster, CYCLE_BACKFILL, queue_entry_count(cluster->queue));
}
