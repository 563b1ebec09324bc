/* The jobs that wait only for their turn, in groups, and the order in which those are tried. */
#include "core/queue/private.h"

enum { RESERVED_TIER = 1 << 16 }; /* A job that names a reservation goes before all that do not. */

struct rank queue_entry_rank(const struct queue_entry *entry, const struct job *job)
{
    struct rank rank = rank_of(job, entry->rank.tier);
    if (!job_terms(job)->fixed_priority)
        rank.priority -= MIN(entry->shortfall, rank.priority - 1);
    return rank;
}

/*
 * Only queue entries of one group can tie. They go in the order that the job named its partitions.
 */
static int queue_entries_compare(const void *first, const void *second, void *context)
{
    const struct queue_entry *a = first, *b = second;
    int order = ranks_compare(&a->rank, &b->rank);
    return order ? order : ORDER_OF((uintptr_t)a->shape_part, (uintptr_t)b->shape_part);
}

static guint group_hash(const void *key)
{
    const struct group *group = key;
    return g_direct_hash(group->shape) + 31 * g_direct_hash(group->assoc_qos) +
           65599 * group->minutes;
}

static gboolean group_equal(const void *first, const void *second)
{
    const struct group *a = first, *b = second;
    return a->shape == b->shape && a->assoc_qos == b->assoc_qos && a->minutes == b->minutes &&
           a->waiting_preemptor == b->waiting_preemptor;
}

struct queue *queue_new(void)
{
    struct queue *queue = g_new(struct queue, 1);
    *queue = (struct queue){ g_hash_table_new(group_hash, group_equal), g_sequence_new(NULL),
                             g_array_new(false, true, sizeof(uint32_t)), run_histories_new() };
    return queue;
}

void queue_free(struct queue *queue)
{
    g_hash_table_unref(queue->groups);
    g_sequence_free(queue->entries);
    g_array_unref(queue->entry_counts);
    g_hash_table_unref(queue->run_histories);
    g_free(queue);
}

bool job_time_class(struct cluster *cluster, const struct job *job, uint32_t *time_class)
{
    bool found = false;
    SHAPE_PART_FOREACH(shape_part, job->shape) {
        uint32_t max_time = shape_part->max_time;
        if (max_time >= terms_least_minutes(job_terms(job)) && (!found || max_time < *time_class)) {
            *time_class = max_time;
            found = true;
        }
    }
    return found;
}

static void entries_count(struct queue *queue, const struct group *group, int sign)
{
    for (size_t i = 0; i < group->entry_count; i++) {
        guint partition = group->entries[i].shape_part->partition;
        g_array_set_size(queue->entry_counts, MAX(queue->entry_counts->len, partition + 1));
        g_array_index(queue->entry_counts, uint32_t, partition) += sign;
    }
}

void queue_nodes_keep(const struct cluster *cluster, struct bitmap *nodes)
{
    const GArray *counts = cluster->queue->entry_counts;
    g_autoptr(Bitmap) wanted = bitmap_new(nodes->size);
    for (guint i = 0; i < counts->len; i++)
        if (g_array_index(counts, uint32_t, i))
            bitmap_or(wanted, cluster_partition(cluster, (int)i)->nodes);
    bitmap_and(nodes, wanted);
}

static struct group *group_new(struct cluster *cluster, const struct group *key,
                               const struct job *job, shortfall_fn *shortfall)
{
    size_t most_entries = shape_parts(key->shape)->len;
    struct group *group = g_malloc(sizeof(*group) + most_entries * sizeof(*group->entries));
    *group = *key;
    group->jobs = ranked_jobs_new();
    SHAPE_PART_FOREACH(shape_part, key->shape) {
        const PartitionInfo *partition = shape_part_info(cluster, shape_part);
        if (shape_part->max_time >= group->time_class &&
            !assoc_qos_obstacle(cluster, group->assoc_qos, partition, NULL))
            group->entries[group->entry_count++] = (struct queue_entry){
                .rank.tier = partition->priority_tier +
                             (*key->shape->request->reservation ? RESERVED_TIER : 0),
                .group = group,
                .shape_part = shape_part,
                .shortfall = shortfall(cluster, job, shape_part),
            };
    }
    entries_count(cluster->queue, group, 1);
    g_hash_table_add(cluster->queue->groups, group);
    return group;
}

/*
 * Gives the group's queue entries the rank of its new first job, and frees a group that has none.
 */
static void group_rerank(struct cluster *cluster, struct group *group)
{
    const struct job *first = heap_first(&group->jobs);
    for (struct queue_entry *entry = group->entries; entry < group->entries + group->entry_count;
         entry++) {
        g_clear_pointer(&entry->place, g_sequence_remove);
        if (!first)
            continue;
        entry->rank = queue_entry_rank(entry, first);
        entry->place =
            g_sequence_insert_sorted(cluster->queue->entries, entry, queue_entries_compare, NULL);
    }
    if (!first) {
        g_hash_table_remove(cluster->queue->groups, group);
        entries_count(cluster->queue, group, -1);
        heap_clear(&group->jobs);
        g_free(group);
    }
    schedule_want(cluster);
}

void queue_enter(struct cluster *cluster, struct job *job, uint32_t time_class,
                 shortfall_fn *shortfall)
{
    struct group key = { .shape = job->shape,
                         .assoc_qos = job->assoc_qos,
                         .uid = job->record.uid,
                         .time_class = time_class,
                         .waiting_preemptor = job->record.awaits_victims ? job->record.id : 0,
                         .minutes = terms_least_minutes(job_terms(job)) };
    job->group = g_hash_table_lookup(cluster->queue->groups, &key);
    if (!job->group)
        job->group = group_new(cluster, &key, job, shortfall);
    job->queue_delay = job_queue_delay(cluster, job);
    heap_add(&job->group->jobs, job);
    if (job->record.array)
        job_array(job)->admitted++;
    if (heap_first(&job->group->jobs) == job)
        group_rerank(cluster, job->group);
}

void queue_leave(struct cluster *cluster, struct job *job)
{
    struct group *group = g_steal_pointer(&job->group);
    if (!group) {
        if (job->queue_slot)
            heap_remove(&job_array(job)->throttled, job);
        return;
    }
    bool was_first = heap_first(&group->jobs) == job;
    heap_remove(&group->jobs, job);
    cluster->plan_is_stale = true;
    if (job->record.array)
        job_array(job)->admitted--;
    if (was_first)
        group_rerank(cluster, group);
}

size_t queue_entry_count(const struct queue *queue)
{
    return (size_t)g_sequence_get_length(queue->entries);
}

void queue_priority_set(struct cluster *cluster, struct job *job, uint32_t priority)
{
    struct group *group = job->group;
    if (priority == job->record.priority)
        return;
    bool was_first = group && heap_first(&group->jobs) == job;
    struct heap *heap = group ? &group->jobs : job->queue_slot ? &job_array(job)->throttled : NULL;
    if (heap)
        heap_remove(heap, job);
    job->record.priority = priority;
    if (heap)
        heap_add(heap, job);
    cluster->plan_is_stale |= group != NULL;
    if (group && (was_first || heap_first(heap) == job))
        group_rerank(cluster, group);
}

static struct queue_entry *queue_entry_at(GSequenceIter *place)
{
    return g_sequence_iter_is_end(place) ? NULL : g_sequence_get(place);
}

struct queue_entry *queue_entry_from(const struct queue *queue, const struct rank *rank)
{
    if (!rank)
        return queue_entry_at(g_sequence_get_begin_iter(queue->entries));
    struct queue_entry probe = { .rank = *rank };
    return queue_entry_at(g_sequence_search(queue->entries, &probe, queue_entries_compare, NULL));
}

struct queue_entry *queue_entry_next(const struct queue_entry *entry)
{
    return queue_entry_at(g_sequence_iter_next(entry->place));
}

struct queue_entry *group_entry(struct group *group, int partition)
{
    for (size_t i = 0; i < group->entry_count; i++)
        if (group->entries[i].shape_part->partition == partition)
            return &group->entries[i];
    return NULL;
}

const struct demand *queue_entry_demand(const struct queue_entry *entry)
{
    return shape_part_demand(entry->group->shape, entry->shape_part);
}

struct tenant queue_entry_tenant(const struct queue_entry *entry)
{
    const struct demand *demand = queue_entry_demand(entry);
    return (struct tenant){ entry->group->uid, demand->excludes_other_users, demand->partition,
                            demand->cpu_sharers };
}

void queue_pause_add(struct queue *queue, GHashTable *uids)
{
    queue->pauses = g_slist_prepend(queue->pauses, uids);
}

void queue_pause_remove(struct queue *queue, GHashTable *uids)
{
    queue->pauses = g_slist_remove(queue->pauses, uids);
}

bool queue_user_is_paused(const struct queue *queue, uint32_t uid)
{
    for (const GSList *link = queue->pauses; link; link = link->next)
        if (g_hash_table_contains(link->data, GUINT_TO_POINTER(uid)))
            return true;
    return false;
}
