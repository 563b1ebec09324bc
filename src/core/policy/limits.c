/*
 * Enforces the limits of associations and QOS.
 *
 * A queue entry is checked with the least that its jobs need. One that a limit blocks is not
 * runnable, so it keeps no other waiting. A placement may come to more, as with whole cores, so it
 * is checked again. Whatever relaxes a limit asks for a pass.
 */
#include <math.h>

#include "core/policy/private.h"
#include "core/reservation/reservation.h"
#include "model/tres.h"

/* What a job would take. */
struct claim {
    const Tres *tres;
    const struct placement *placement; /* NULL until it has one. */
    double minutes;
    bool is_alone;         /* Evaluate it as if no other job ran or had run. */
    bool ignores_bookings; /* Evaluate a budget as if the running jobs ended now. */
};

#define QUOTA_FOREACH(each, limits)                                                                \
    for (const struct quota *(each) = (void *)(limits)->quotas->data;                              \
         (each) && (each) < &g_array_index((limits)->quotas, struct quota, (limits)->quotas->len); \
         (each)++)

static bool is_safe(const struct cluster *cluster)
{
    return cluster->config->accounting_enforce & ENFORCES_SAFE;
}

static double amount_of(const struct quota *quota, const Tres *tres)
{
    return quota->resource ? (double)tres_count(tres, quota->resource) : 1;
}

static bool counts_nodes(const struct quota *quota)
{
    return quota->measure == MEASURE_HELD && quota->resource && quota->tally->nodes &&
           g_str_equal(quota->resource, "node");
}

static double new_nodes(const struct tally *tally, const struct placement *placement)
{
    size_t count = 0;
    for (size_t i = 0; i < placement->count; i++)
        count += !bitmap_test(tally->nodes, placement->nodes[i]);
    return (double)count;
}

static double node_amount_of(const struct quota *quota, const struct claim *claim)
{
    double most = ceil(amount_of(quota, claim->tres) / (double)tres_count(claim->tres, "node"));
    int type = tres_type(quota->resource);
    for (size_t i = 0; claim->placement && i < claim->placement->count; i++) {
        const NodeAlloc *alloc = claim->placement->allocs[i];
        if (type == TRES_CPU || type == TRES_MEMORY)
            most = MAX(most, (double)(type == TRES_CPU ? alloc->cpus : alloc->memory_mib));
    }
    return most;
}

/* The longest that a quota lets the job run, which is infinite unless it is about time. */
static double minutes_allowed(const struct cluster *cluster, const struct effective_limits *limits,
                              const struct quota *quota, const struct claim *claim)
{
    bool is_consumed = quota->measure == MEASURE_CONSUMED;
    if (quota->measure != MEASURE_JOB_MINUTES && quota->measure != MEASURE_PROMISED && !is_consumed)
        return INFINITY;
    double rate = amount_of(quota, claim->tres), room = quota->bound;
    if (quota->measure != MEASURE_JOB_MINUTES) {
        rate *= is_consumed ? limits->safe_factor : limits->usage_factor;
        tally_update(cluster->ledger, quota->tally);
        if (!claim->is_alone && is_consumed)
            room -= quota->gauge->consumed / 60;
        if (!claim->is_alone && (!is_consumed || (is_safe(cluster) && !claim->ignores_bookings)))
            room -= MAX(quota->gauge->promised, 0) / 60;
    }
    if (rate <= 0 || (is_consumed && !is_safe(cluster) && room > 0))
        return INFINITY;
    return MAX(floor(room / rate + 1e-9), 0);
}

static uint32_t limits_minutes_allowed(const struct cluster *cluster,
                                       const struct effective_limits *limits,
                                       const struct claim *claim)
{
    double minutes = MINUTES_UNLIMITED;
    QUOTA_FOREACH(quota, limits)
        minutes = fmin(minutes, minutes_allowed(cluster, limits, quota, claim));
    return (uint32_t)minutes;
}

static bool held_allows(const struct quota *quota, const struct claim *claim)
{
    double amount = amount_of(quota, claim->tres), held = quota->gauge->held;
    if (counts_nodes(quota)) {
        held = g_hash_table_size(quota->tally->tenants);
        amount = claim->placement ? new_nodes(quota->tally, claim->placement) : amount;
    }
    return amount <= 0 || (claim->is_alone ? 0 : held) + amount <= quota->bound;
}

static bool quota_allows(const struct cluster *cluster, const struct effective_limits *limits,
                         const struct quota *quota, const struct claim *claim)
{
    switch (quota->measure) {
    case MEASURE_JOB:
        return amount_of(quota, claim->tres) <= quota->bound;
    case MEASURE_JOB_NODE:
        return node_amount_of(quota, claim) <= quota->bound;
    case MEASURE_JOB_LEAST:
        return amount_of(quota, claim->tres) >= quota->bound;
    case MEASURE_HELD:
        return held_allows(quota, claim);
    case MEASURE_FAIR_SHARE:
        return (claim->is_alone && !limits->denies_overuse) ||
               quota->tally->fair_share_factor >= quota->bound;
    default:
        return claim->minutes <= minutes_allowed(cluster, limits, quota, claim);
    }
}

static const struct quota *claim_evaluate(const struct cluster *cluster,
                                          const struct effective_limits *limits,
                                          const struct claim *claim)
{
    QUOTA_FOREACH(quota, limits)
        if (!quota_allows(cluster, limits, quota, claim))
            return quota;
    return NULL;
}

static struct cluster *queue_entry_cluster(const struct queue_entry *entry)
{
    return entry->group->shape->cluster;
}

/* An entry caches the result of its limits, so even a read may write to it. */
static struct queue_entry *queue_entry_mutable(const struct queue_entry *entry)
{
    return (struct queue_entry *)entry;
}

/* NULL if it has no limits. */
static const struct effective_limits *queue_entry_limits(const struct queue_entry *entry)
{
    struct cluster *cluster = queue_entry_cluster(entry);
    if (!limits_are_enforced(cluster) || !policy_refresh(cluster))
        return NULL;
    const struct effective_limits *limits =
        assoc_qos_limits(cluster, entry->group->assoc_qos, entry->shape_part->partition);
    return limits->quotas->len ? limits : NULL;
}

static struct claim least_claim(const struct queue_entry *entry,
                                const struct effective_limits *limits)
{
    struct claim claim = { shape_part_tres(entry->group->shape, entry->shape_part) };
    if (limits->is_timed)
        claim.minutes = minutes_needed(queue_entry_cluster(entry),
                                       job_terms(queue_entry_job(entry)), entry->shape_part);
    return claim;
}

/* If a node limit allows no more nodes, narrows the pool to those that already count toward it. */
static bool pool_confine(const struct queue_entry *entry, const struct effective_limits *limits,
                         struct bitmap *pool)
{
    struct claim claim = { shape_part_tres(entry->group->shape, entry->shape_part) };
    bool is_confined = false;
    QUOTA_FOREACH(quota, limits) {
        if (!counts_nodes(quota) || held_allows(quota, &claim))
            continue;
        is_confined = true;
        if (pool)
            bitmap_and(pool, quota->tally->nodes);
    }
    return is_confined;
}

static bool fits_on_held_nodes(const struct queue_entry *entry, const struct tally *tally)
{
    const struct inventory *inventory = queue_entry_cluster(entry)->inventory;
    if (!bitmap_intersects(tally->nodes, inventory_vacant(inventory)))
        return false;
    g_autoptr(Placement) placement =
        placement_find(inventory, queue_entry_demand(entry), entry->group->uid, tally->nodes);
    return placement != NULL;
}

/* Other nodes may suit a limit better, so it also grows when the nodes change. */
static uint64_t limits_relax_count(const struct cluster *cluster)
{
    return cluster->policy->relax_count + inventory_revision(cluster->inventory);
}

static const struct quota *queue_entry_refusal(const struct queue_entry *entry)
{
    return entry->refused_at == limits_relax_count(queue_entry_cluster(entry)) ? entry->refusal
                                                                               : NULL;
}

void queue_entry_refusal_forget(const struct queue_entry *entry)
{
    queue_entry_mutable(entry)->refusal = NULL;
}

bool queue_entry_is_blocked(const struct cluster *cluster, const struct queue_entry *entry)
{
    const struct blockage *blockage = &entry->blockage;
    return blockage->tally && blockage->renewal == cluster->policy->renewals &&
           blockage->releases == blockage->tally->releases;
}

const struct quota *queue_entry_quota(const struct queue_entry *entry)
{
    const struct effective_limits *limits = queue_entry_limits(entry);
    if (!limits)
        return NULL;
    struct claim claim = least_claim(entry, limits);
    const struct cluster *cluster = queue_entry_cluster(entry);
    QUOTA_FOREACH(quota, limits) {
        if (quota_allows(cluster, limits, quota, &claim) ||
            (counts_nodes(quota) && fits_on_held_nodes(entry, quota->tally)))
            continue;
        if (!counts_nodes(quota)) /* Anybody's job may make room on the nodes that it holds. */
            queue_entry_mutable(entry)->blockage =
                (struct blockage){ cluster->policy->renewals, quota->tally->releases,
                                   quota->tally };
        return quota;
    }
    return queue_entry_refusal(entry);
}

const struct quota *queue_entry_quota_alone(const struct queue_entry *entry)
{
    const struct effective_limits *limits = queue_entry_limits(entry);
    if (!limits)
        return NULL;
    struct claim claim = least_claim(entry, limits);
    claim.is_alone = true;
    const struct quota *quota = claim_evaluate(queue_entry_cluster(entry), limits, &claim);
    return quota && quota->measure != MEASURE_FAIR_SHARE ? quota : NULL;
}

/* NULL if it has no limits. */
static const struct effective_limits *job_effective_limits(struct cluster *cluster,
                                                           const struct job *job,
                                                           const struct shape_part *shape_part)
{
    return limits_are_enforced(cluster) && policy_refresh(cluster)
               ? assoc_qos_limits(cluster, job->assoc_qos, shape_part->partition)
               : NULL;
}

static bool nodes_are_vacant(const struct cluster *cluster, const struct demand *demand)
{
    BITMAP_FOREACH(node, demand->candidates)
        if (inventory_cpus_used(cluster->inventory, node))
            return false;
    return true;
}

const char *job_limit_alone(struct cluster *cluster, const struct job *job,
                            struct shape_part *shape_part)
{
    const struct effective_limits *limits = job_effective_limits(cluster, job, shape_part);
    if (!limits)
        return NULL;
    struct claim claim = { shape_part_tres(job->shape, shape_part),
                           .minutes = minutes_needed(cluster, job_terms(job), shape_part),
                           .is_alone = true };
    const struct quota *quota = claim_evaluate(cluster, limits, &claim);
    const struct queue_entry *entry =
        job->group ? group_entry(job->group, shape_part->partition) : NULL;
    /* What it would be given, such as whole cores, may break a limit that its request meets. */
    const struct quota *broken = entry ? queue_entry_refusal(entry) : NULL;
    if (!quota && broken && broken->measure == MEASURE_HELD && !broken->gauge->held &&
        !counts_nodes(broken) &&
        nodes_are_vacant(cluster, shape_part_demand(job->shape, shape_part)))
        quota = broken;
    return quota && quota->measure != MEASURE_FAIR_SHARE ? quota->cause : NULL;
}

uint32_t job_minutes_allowed(struct cluster *cluster, const struct job *job,
                             struct shape_part *shape_part, bool ignores_bookings)
{
    const struct effective_limits *limits = job_effective_limits(cluster, job, shape_part);
    struct claim claim = { shape_part_tres(job->shape, shape_part),
                           .ignores_bookings = ignores_bookings };
    return limits ? limits_minutes_allowed(cluster, limits, &claim) : MINUTES_UNLIMITED;
}

bool queue_entry_is_confined(const struct queue_entry *entry)
{
    const struct effective_limits *limits = queue_entry_limits(entry);
    return limits && (queue_entry_refusal(entry) || pool_confine(entry, limits, NULL));
}

static Tres *queue_entry_allocs_tres(const struct queue_entry *entry, NodeAlloc *const *allocs,
                                     size_t count)
{
    return allocs_tres(entry->group->shape,
                       shape_part_info(queue_entry_cluster(entry), entry->shape_part), allocs,
                       count);
}

static bool nodes_are_alike(const struct cluster *cluster, const struct node *a,
                            const struct node *b)
{
    return a->size.cpus == b->size.cpus && a->size.memory_mib == b->size.memory_mib &&
           a->size.sockets == b->size.sockets &&
           a->size.threads_per_core == b->size.threads_per_core &&
           node_config(cluster, a)->node_gres == node_config(cluster, b)->node_gres;
}

/* Takes out the node that gave the placement most of the resource, and all that are like it. */
static void costliest_nodes_remove(const struct queue_entry *entry,
                                   const struct placement *placement, const char *resource,
                                   struct bitmap *pool)
{
    struct cluster *cluster = queue_entry_cluster(entry);
    const struct node *costliest = cluster_node(cluster, placement->nodes[0]), *judged = NULL;
    uint64_t most = 0;
    for (size_t i = 0; i < placement->count; i++) {
        const struct node *node = cluster_node(cluster, placement->nodes[i]);
        if (judged && nodes_are_alike(cluster, judged, node))
            continue;
        judged = node;
        AUTO_MESSAGE Tres *tres = queue_entry_allocs_tres(entry, &placement->allocs[i], 1);
        if (tres_count(tres, resource) > most) {
            costliest = node;
            most = tres_count(tres, resource);
        }
    }
    BITMAP_FOREACH(node, pool)
        if (nodes_are_alike(cluster, costliest, cluster_node(cluster, node)))
            bitmap_clear(pool, node);
    cluster->effort += bitmap_count(pool);
}

/* Narrows the next search after a placement that broke the quota. False if nothing could help. */
static bool search_narrow(const struct queue_entry *entry, const struct placement *placement,
                          const struct quota *quota, struct demand *demand, struct bitmap *pool)
{
    uint32_t count = (uint32_t)placement->count, taken = MIN(demand->wanted_nodes, count);
    queue_entry_cluster(entry)->effort += count;
    if (taken > demand->least_nodes) /* It would like more nodes than it needs. */
        demand->wanted_nodes = MAX(taken - 1 - taken / 32, demand->least_nodes);
    else if (quota->resource && tres_type(quota->resource) != TRES_NODE)
        costliest_nodes_remove(entry, placement, quota->resource, pool);
    else if (quota->resource && count > demand->least_nodes) /* Larger nodes would be fewer. */
        demand->most_nodes = count - 1;
    else
        return false;
    return true;
}

struct placement *queue_entry_place_within_limits(const struct queue_entry *entry,
                                                  struct bitmap *pool,
                                                  const struct plan_bounds *bounds)
{
    struct cluster *cluster = queue_entry_cluster(entry);
    const struct effective_limits *limits = queue_entry_limits(entry);
    struct demand demand = *queue_entry_demand(entry);
    struct shape_part shape_part = *entry->shape_part;
    shape_part.demand = &demand;
    if (limits)
        pool_confine(entry, limits, pool);
    const struct quota *broken = NULL;
    for (bool may_fit = true; may_fit;) {
        g_autoptr(Placement) placement = placement_find_with_reservations(
            cluster, &queue_entry_job(entry)->record, &shape_part, pool, bounds);
        if (!placement)
            break;
        if (!limits)
            return g_steal_pointer(&placement);
        AUTO_MESSAGE Tres *tres =
            queue_entry_allocs_tres(entry, placement->allocs, placement->count);
        struct claim claim = { tres, placement, least_claim(entry, limits).minutes };
        broken = claim_evaluate(cluster, limits, &claim);
        if (!broken)
            return g_steal_pointer(&placement);
        may_fit = search_narrow(entry, placement, broken, &demand, pool);
    }
    if (broken) {
        queue_entry_mutable(entry)->refusal = broken;
        queue_entry_mutable(entry)->refused_at = limits_relax_count(cluster);
        cluster->plan_is_stale = true;
    }
    return NULL;
}

uint32_t queue_entry_minutes_allowed(const struct queue_entry *entry,
                                     const struct placement *placement)
{
    const struct effective_limits *limits = queue_entry_limits(entry);
    if (!limits || !limits->is_timed)
        return MINUTES_UNLIMITED;
    AUTO_MESSAGE Tres *tres = queue_entry_allocs_tres(entry, placement->allocs, placement->count);
    return limits_minutes_allowed(queue_entry_cluster(entry), limits, &(struct claim){ tres });
}

bool queue_entry_may_book(const struct queue_entry *entry, const struct job *job)
{
    struct cluster *cluster = queue_entry_cluster(entry);
    if (queue_entry_is_confined(entry))
        return false;
    return !policy_refresh(cluster) ||
           job->record.priority >=
               assoc_qos_limits(cluster, job->assoc_qos, entry->shape_part->partition)
                   ->booking_priority;
}

/* Decay is left out, since it can only put the date off. */
int64_t effective_limits_overdraft_date(const struct cluster *cluster,
                                        const struct effective_limits *limits)
{
    double seconds = INFINITY;
    QUOTA_FOREACH(quota, limits) {
        if (quota->measure != MEASURE_CONSUMED || is_safe(cluster) || quota->gauge->rate <= 0)
            continue;
        tally_update(cluster->ledger, quota->tally);
        seconds = fmin(seconds, (60 * quota->bound - quota->gauge->consumed) / quota->gauge->rate);
    }
    return seconds > INT32_MAX ? NEVER : cluster->now + (int64_t)fmax(ceil(seconds), 1);
}

const struct quota *effective_limits_exhausted(const struct cluster *cluster,
                                               const struct effective_limits *limits,
                                               const Tres *tres)
{
    QUOTA_FOREACH(quota, limits)
        if (quota->measure == MEASURE_CONSUMED && !is_safe(cluster) &&
            minutes_allowed(cluster, limits, quota, &(struct claim){ tres }) <= 0)
            return quota;
    return NULL;
}

static bool quota_refuse(const struct quota *quota, GError **error)
{
    return fault_set(error, FAULT__CODE__OVER_QUOTA, "%s: %s",
                     message_enum_name(&job__reason__descriptor, (int)quota->reason), quota->cause);
}

static void time_limit_lower(const struct cluster *cluster, const struct effective_limits *limits,
                             const struct shape_part *shape_part, const struct claim *claim,
                             Terms *terms)
{
    QUOTA_FOREACH(quota, limits) {
        double most = minutes_allowed(cluster, limits, quota, claim);
        if (quota->measure == MEASURE_JOB_MINUTES && most >= MAX(terms->time_min, 1) &&
            most < minutes_granted(cluster, terms, shape_part))
            terms->time_limit = (uint32_t)most;
    }
}

static bool assoc_qos_limits_check(struct assoc_qos *assoc_qos, struct shape *shape, Terms *terms,
                                   uint32_t tasks, bool lowers_time, GPtrArray *notes,
                                   GError **error)
{
    struct cluster *cluster = shape->cluster;
    const struct quota *obstacle = NULL;
    bool may_run = false, may_wait = false;
    SHAPE_PART_FOREACH(shape_part, shape) {
        const struct effective_limits *limits =
            assoc_qos_limits(cluster, assoc_qos, shape_part->partition);
        QUOTA_FOREACH(quota, limits)
            if (quota->measure == MEASURE_SUBMITTED &&
                (double)(quota->tally->submitted + tasks) > quota->bound)
                return quota_refuse(quota, error);
        struct claim claim = { shape_part_tres(shape, shape_part), .is_alone = true };
        if (lowers_time)
            time_limit_lower(cluster, limits, shape_part, &claim, terms);
        claim.minutes = minutes_needed(cluster, terms, shape_part);
        const struct quota *quota = claim_evaluate(cluster, limits, &claim);
        obstacle = obstacle ?: quota;
        may_run |= !quota;
        may_wait |= quota && !limits->denies && quota->measure != MEASURE_FAIR_SHARE;
    }
    if (may_run || !obstacle)
        return true;
    if (may_wait)
        note_add(notes, "%s, so the job cannot start until that limit changes", obstacle->cause);
    return may_wait || quota_refuse(obstacle, error);
}

bool terms_limits_check(struct cluster *cluster, uint32_t uid, struct shape *shape, Terms *terms,
                        uint32_t tasks, bool lowers_time, GPtrArray *notes, GError **error)
{
    if (!limits_are_enforced(cluster) || !policy_refresh(cluster))
        return true;
    struct assoc_qos passing = { uid, .account_name = terms->account, .qos_name = terms->qos };
    struct assoc_qos *assoc_qos = assoc_qos_find(cluster, &passing) ?: &passing;
    bool is_allowed =
        assoc_qos_limits_check(assoc_qos, shape, terms, tasks, lowers_time, notes, error);
    assoc_qos_limits_drop(&passing);
    return is_allowed;
}

void job_accrual_review(struct cluster *cluster, struct job *job)
{
    Job *record = &job->record;
    bool is_eligible = record->eligible_time && record->eligible_time <= cluster->now;
    bool is_bounded = false, has_room = true;
    SHAPE_PART_FOREACH(shape_part, job->shape) {
        const struct effective_limits *limits =
            assoc_qos_limits(cluster, job->assoc_qos, shape_part->partition);
        is_bounded |= limits->bounds_accrual;
        QUOTA_FOREACH(quota, limits)
            if (quota->measure == MEASURE_ACCRUING)
                has_room &= (double)quota->tally->accruing < quota->bound;
    }
    bool accrues = is_bounded && is_eligible && (job->accrues || has_room);
    if (accrues != job->accrues) {
        job_usage_count(cluster, job, -1);
        job->accrues = accrues;
        job_usage_count(cluster, job, 1);
    }
    uint32_t delay = record->accrue_delay;
    if (is_bounded && !accrues)
        delay = NOT_ACCRUING;
    else if (!is_eligible)
        delay = 0;
    else if (delay == NOT_ACCRUING)
        delay = (uint32_t)MIN(cluster->now - record->eligible_time, INT32_MAX);
    if (delay != record->accrue_delay)
        effect_job_save(cluster, job);
    record->accrue_delay = delay;
}
