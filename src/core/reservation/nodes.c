/* The nodes of a reservation: choosing them, and keeping them clear of others' claims. */
#include "core/reservation/private.h"

struct bitmap *reservation_scope(const struct cluster *cluster,
                                 const struct reservation *reservation, GError **error)
{
    const Reservation *record = reservation->record;
    int partition = config_partition_find(cluster->config, record->partition);
    if (*record->partition && partition < 0) {
        config_partition_refuse(cluster->config, record->partition, error);
        return NULL;
    }
    g_autoptr(Bitmap) scope = partition < 0
                                  ? config_nodes_select(cluster->config, "ALL", error)
                                  : bitmap_copy(cluster_partition(cluster, partition)->nodes);
    if (!scope || !*record->features)
        return g_steal_pointer(&scope);
    g_autoptr(Constraint) constraint =
        inventory_constraint_parse(cluster->inventory, record->features, error);
    if (!constraint)
        return NULL;
    if (constraint->alternatives->len || constraint->quotas->len) {
        fault_set(
            error, FAULT__CODE__INVALID_FEATURE,
            "a reservation's features may have &, | and parentheses, but no brackets or counts");
        return NULL;
    }
    bitmap_and(scope, constraint->nodes);
    return g_steal_pointer(&scope);
}

static bool reservations_conflict(const struct reservation *reservation,
                                  const struct reservation *other)
{
    const uint32_t overlap_flags = RESERVATION__FLAG__MAINT | RESERVATION__FLAG__OVERLAP;
    return other->record->id != reservation->record->id &&
           !((reservation->record->flags | other->record->flags) & overlap_flags) &&
           reservations_coincide(reservation, other);
}

bool reservation_overlap_check(const struct cluster *cluster, const struct reservation *reservation,
                               GError **error)
{
    RESERVATION_FOREACH(other, cluster)
        if (bitmap_intersects(reservation->nodes, other->nodes) &&
            reservations_conflict(reservation, other))
            return fault_set(error, FAULT__CODE__RESERVATION_OVERLAP,
                             "reservation %s has some of these nodes at the same time: add "
                             "Flags=OVERLAP to share them",
                             other->record->name);
    return true;
}

/* A job from outside the reservation that may still be on the node when it begins, or NULL. */
static struct job *node_conflicting_job(const struct cluster *cluster, size_t node,
                                        const struct reservation *reservation)
{
    GHashTableIter jobs;
    g_hash_table_iter_init(&jobs, cluster_node(cluster, node)->jobs);
    for (void *key; g_hash_table_iter_next(&jobs, &key, NULL);) {
        struct job *job = key;
        const Entitlements *entitlements = job->record.run->entitlements;
        if (job_is_active(job) && job->planned_end > reservation->record->start_time &&
            !(entitlements && entitlements->reservation_id == reservation->record->id))
            return job;
    }
    return NULL;
}

bool reservation_jobs_check(const struct cluster *cluster, const struct reservation *reservation,
                            GError **error)
{
    if (RESERVATION_HAS(reservation, IGNORE_JOBS))
        return true;
    BITMAP_FOREACH(node, reservation->nodes) {
        struct job *job = node_conflicting_job(cluster, node, reservation);
        if (!job)
            continue;
        g_autofree char *label = job_label(job);
        return fault_set(error, FAULT__CODE__NODES_BUSY,
                         "job %s may still be running on %s by then: start later, or add "
                         "Flags=IGNORE_JOBS",
                         label, cluster_node(cluster, node)->record->name);
    }
    return true;
}

/* From best to worst. */
enum fitness { FIT_ALREADY, FIT_IDLE, FIT_BY_THEN, FIT_IF_JOBS_IGNORED, FIT_NOT };

static enum fitness node_fitness(const struct cluster *cluster, size_t index,
                                 const struct reservation *reservation)
{
    const struct node *node = cluster_node(cluster, index);
    if (!node_is_in_service(node->record))
        return FIT_NOT;
    if (bitmap_test(reservation->nodes, index))
        return FIT_ALREADY;
    if (g_hash_table_size(node->jobs) == 0)
        return FIT_IDLE;
    if (!node_conflicting_job(cluster, index, reservation))
        return FIT_BY_THEN;
    return RESERVATION_HAS(reservation, IGNORE_JOBS) ? FIT_IF_JOBS_IGNORED : FIT_NOT;
}

/* Up to `count` of the fittest. Caller frees. */
static struct bitmap *nodes_pick(const struct cluster *cluster,
                                 const struct reservation *reservation, const struct bitmap *scope,
                                 size_t count)
{
    g_autoptr(Bitmap) pool = bitmap_copy(scope);
    RESERVATION_FOREACH(other, cluster)
        if (reservations_conflict(reservation, other))
            bitmap_and_not(pool, other->nodes);
    struct bitmap *picked = bitmap_new(pool->size);
    for (enum fitness fitness = FIT_ALREADY; fitness < FIT_NOT; fitness++)
        BITMAP_FOREACH(node, pool)
            if (count && node_fitness(cluster, node, reservation) == fitness) {
                bitmap_set(picked, node);
                count--;
            }
    return picked;
}

bool reservation_nodes_choose(const struct cluster *cluster, struct reservation *reservation,
                              const struct bitmap *scope, size_t count, GError **error)
{
    g_autoptr(Bitmap) picked = nodes_pick(cluster, reservation, scope, count);
    if (bitmap_count(picked) < count)
        return fault_set(error, FAULT__CODE__NODES_BUSY,
                         "it needs %zu nodes; of the %zu that would suit it, %zu are in service "
                         "and free of jobs and reservations at that time",
                         count, bitmap_count(scope), bitmap_count(picked));
    reservation_nodes_set(cluster, reservation, picked);
    return true;
}

void reservation_nodes_replace(struct cluster *cluster, struct reservation *reservation)
{
    if (reservation->record->flags &
        (RESERVATION__FLAG__SPEC_NODES | RESERVATION__FLAG__STATIC | RESERVATION__FLAG__MAINT))
        return;
    g_autoptr(Bitmap) lost = bitmap_new(reservation->nodes->size);
    BITMAP_FOREACH(node, reservation->nodes)
        if (!node_is_in_service(cluster_node(cluster, node)->record))
            bitmap_set(lost, node);
    g_autoptr(Bitmap) scope =
        bitmap_count(lost) ? reservation_scope(cluster, reservation, NULL) : NULL;
    if (!scope)
        return;
    bitmap_and_not(scope, reservation->nodes);
    g_autoptr(Bitmap) spares = nodes_pick(cluster, reservation, scope, bitmap_count(lost));
    BITMAP_FOREACH(spare, spares) {
        size_t node = bitmap_next(lost, 0);
        bitmap_clear(lost, node);
        bitmap_clear(reservation->nodes, node);
        bitmap_set(reservation->nodes, spare);
        cluster->calendar->unsaved = true;
    }
    reservation_nodes_set(cluster, reservation, reservation->nodes);
}
