/*
 * Holds jobs to their rulebooks.
 *
 * A lane is judged by the least that its jobs need, and one that a limit blocks is not open, so it
 * keeps no other waiting. A placement may come to more, as with whole cores, so it is judged again.
 * Whatever eases a limit asks for a pass.
 */
#include <math.h>

#include "cluster/policy.h"
#include "cluster/reservations.h"
#include "model/tres.h"

/* What a job would take. */
struct claim {
    const Tres *tres;
    const struct placement *placement; /* NULL until it has one. */
    double minutes;
    bool is_alone;         /* Judge it as if no other job ran or had run. */
    bool ignores_bookings; /* Judge a budget as if the running jobs ended now. */
};

#define QUOTA_FOREACH(each, book)                                                                  \
    for (const struct quota *(each) = (void *)(book)->quotas->data;                                \
         (each) && (each) < &g_array_index((book)->quotas, struct quota, (book)->quotas->len);     \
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
        const Share *share = claim->placement->shares[i];
        if (type == TRES_CPU || type == TRES_MEMORY)
            most = MAX(most, (double)(type == TRES_CPU ? share->cpus : share->memory_mib));
    }
    return most;
}

/* The longest that a quota lets the job run, which is infinite unless it is about time. */
static double minutes_allowed(const struct cluster *cluster, const struct rulebook *book,
                              const struct quota *quota, const struct claim *claim)
{
    bool is_consumed = quota->measure == MEASURE_CONSUMED;
    if (quota->measure != MEASURE_JOB_MINUTES && quota->measure != MEASURE_PROMISED && !is_consumed)
        return INFINITY;
    double rate = amount_of(quota, claim->tres), room = quota->bound;
    if (quota->measure != MEASURE_JOB_MINUTES) {
        rate *= is_consumed ? book->safe_factor : book->usage_factor;
        tally_update(cluster->policy->ledger, quota->tally);
        if (!claim->is_alone && is_consumed)
            room -= quota->gauge->consumed / 60;
        if (!claim->is_alone && (!is_consumed || (is_safe(cluster) && !claim->ignores_bookings)))
            room -= MAX(quota->gauge->promised, 0) / 60;
    }
    if (rate <= 0 || (is_consumed && !is_safe(cluster) && room > 0))
        return INFINITY;
    return MAX(floor(room / rate + 1e-9), 0);
}

static uint32_t book_minutes_allowed(const struct cluster *cluster, const struct rulebook *book,
                                     const struct claim *claim)
{
    double minutes = MINUTES_UNLIMITED;
    QUOTA_FOREACH(quota, book)
        minutes = fmin(minutes, minutes_allowed(cluster, book, quota, claim));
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

static bool quota_allows(const struct cluster *cluster, const struct rulebook *book,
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
        return (claim->is_alone && !book->denies_overuse) ||
               quota->tally->fair_share_factor >= quota->bound;
    default:
        return claim->minutes <= minutes_allowed(cluster, book, quota, claim);
    }
}

static const struct quota *claim_judge(const struct cluster *cluster, const struct rulebook *book,
                                       const struct claim *claim)
{
    QUOTA_FOREACH(quota, book)
        if (!quota_allows(cluster, book, quota, claim))
            return quota;
    return NULL;
}

static struct cluster *lane_cluster(const struct lane *lane)
{
    return lane->group->shape->cluster;
}

/* What a lane remembers of its limits is a cache, which even a look at it may fill. */
static struct lane *lane_memory(const struct lane *lane)
{
    return (struct lane *)lane;
}

/* NULL if it has no limits. */
static const struct rulebook *lane_rulebook(const struct lane *lane)
{
    struct cluster *cluster = lane_cluster(lane);
    if (!limits_are_enforced(cluster) || !policy_refresh(cluster))
        return NULL;
    const struct rulebook *book =
        charge_rulebook(cluster, lane->group->charge, lane->prospect->partition);
    return book->quotas->len ? book : NULL;
}

static struct claim least_claim(const struct lane *lane, const struct rulebook *book)
{
    struct claim claim = { prospect_needs(lane->group->shape, lane->prospect) };
    if (book->is_timed)
        claim.minutes =
            minutes_needed(lane_cluster(lane), job_terms(lane_job(lane)), lane->prospect);
    return claim;
}

/* Keeps only the nodes that its limits on nodes have paid for, if it may have no more. */
static bool pool_confine(const struct lane *lane, const struct rulebook *book, struct bitmap *pool)
{
    struct claim claim = { prospect_needs(lane->group->shape, lane->prospect) };
    bool is_confined = false;
    QUOTA_FOREACH(quota, book) {
        if (!counts_nodes(quota) || held_allows(quota, &claim))
            continue;
        is_confined = true;
        if (pool)
            bitmap_keep(pool, quota->tally->nodes);
    }
    return is_confined;
}

static bool fits_on_held_nodes(const struct lane *lane, const struct tally *tally)
{
    const struct inventory *inventory = lane_cluster(lane)->inventory;
    if (!bitmap_intersects(tally->nodes, inventory_vacant(inventory)))
        return false;
    g_autoptr(Placement) placement =
        placement_find(inventory, lane_demand(lane), lane->group->uid, tally->nodes);
    return placement != NULL;
}

/* Other nodes may suit a limit better, so it also grows when the nodes change. */
static uint64_t easings_count(const struct cluster *cluster)
{
    return cluster->policy->easings + inventory_revision(cluster->inventory);
}

static const struct quota *lane_refusal(const struct lane *lane)
{
    return lane->refused_at == easings_count(lane_cluster(lane)) ? lane->refusal : NULL;
}

const struct quota *lane_quota(const struct lane *lane)
{
    const struct rulebook *book = lane_rulebook(lane);
    if (!book)
        return NULL;
    struct claim claim = least_claim(lane, book);
    const struct cluster *cluster = lane_cluster(lane);
    QUOTA_FOREACH(quota, book) {
        if (quota_allows(cluster, book, quota, &claim) ||
            (counts_nodes(quota) && fits_on_held_nodes(lane, quota->tally)))
            continue;
        if (!counts_nodes(quota)) /* Anybody's job may make room on the nodes that it holds. */
            lane_memory(lane)->blockage = (struct blockage){ cluster->policy->renewals,
                                                             quota->tally->releases, quota->tally };
        return quota;
    }
    return lane_refusal(lane);
}

const struct quota *lane_quota_alone(const struct lane *lane)
{
    const struct rulebook *book = lane_rulebook(lane);
    if (!book)
        return NULL;
    struct claim claim = least_claim(lane, book);
    claim.is_alone = true;
    const struct quota *quota = claim_judge(lane_cluster(lane), book, &claim);
    return quota && quota->measure != MEASURE_FAIR_SHARE ? quota : NULL;
}

/* NULL if it has no limits. */
static const struct rulebook *job_rulebook(struct cluster *cluster, const struct job *job,
                                           const struct prospect *prospect)
{
    return limits_are_enforced(cluster) && policy_refresh(cluster)
               ? charge_rulebook(cluster, job->charge, prospect->partition)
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
                            struct prospect *prospect)
{
    const struct rulebook *book = job_rulebook(cluster, job, prospect);
    if (!book)
        return NULL;
    struct claim claim = { prospect_needs(job->shape, prospect),
                           .minutes = minutes_needed(cluster, job_terms(job), prospect),
                           .is_alone = true };
    const struct quota *quota = claim_judge(cluster, book, &claim);
    const struct lane *lane = job->group ? group_lane(job->group, prospect->partition) : NULL;
    /* What it would be given, such as whole cores, may break a limit that its request meets. */
    const struct quota *broken = lane ? lane_refusal(lane) : NULL;
    if (!quota && broken && broken->measure == MEASURE_HELD && !broken->gauge->held &&
        !counts_nodes(broken) && nodes_are_vacant(cluster, prospect_demand(job->shape, prospect)))
        quota = broken;
    return quota && quota->measure != MEASURE_FAIR_SHARE ? quota->cause : NULL;
}

uint32_t job_minutes_allowed(struct cluster *cluster, const struct job *job,
                             struct prospect *prospect, bool ignores_bookings)
{
    const struct rulebook *book = job_rulebook(cluster, job, prospect);
    struct claim claim = { prospect_needs(job->shape, prospect),
                           .ignores_bookings = ignores_bookings };
    return book ? book_minutes_allowed(cluster, book, &claim) : MINUTES_UNLIMITED;
}

bool lane_is_confined(const struct lane *lane)
{
    const struct rulebook *book = lane_rulebook(lane);
    return book && (lane_refusal(lane) || pool_confine(lane, book, NULL));
}

static Tres *lane_shares_tres(const struct lane *lane, Share *const *shares, size_t count)
{
    return shares_tres(lane->group->shape, prospect_partition(lane_cluster(lane), lane->prospect),
                       shares, count);
}

static bool nodes_are_alike(const struct cluster *cluster, const struct node *a,
                            const struct node *b)
{
    return a->size.cpus == b->size.cpus && a->size.memory_mib == b->size.memory_mib &&
           a->size.sockets == b->size.sockets &&
           a->size.threads_per_core == b->size.threads_per_core &&
           node_config(cluster, a)->equipment == node_config(cluster, b)->equipment;
}

/* Takes out the node that gave the placement most of the resource, and all that are like it. */
static void dearest_nodes_remove(const struct lane *lane, const struct placement *placement,
                                 const char *resource, struct bitmap *pool)
{
    struct cluster *cluster = lane_cluster(lane);
    const struct node *dearest = cluster_node(cluster, placement->nodes[0]), *judged = NULL;
    uint64_t most = 0;
    for (size_t i = 0; i < placement->count; i++) {
        const struct node *node = cluster_node(cluster, placement->nodes[i]);
        if (judged && nodes_are_alike(cluster, judged, node))
            continue;
        judged = node;
        AUTO_MESSAGE Tres *tres = lane_shares_tres(lane, &placement->shares[i], 1);
        if (tres_count(tres, resource) > most) {
            dearest = node;
            most = tres_count(tres, resource);
        }
    }
    BITMAP_FOREACH(node, pool)
        if (nodes_are_alike(cluster, dearest, cluster_node(cluster, node)))
            bitmap_clear(pool, node);
    cluster->effort += bitmap_count(pool);
}

/* Narrows the next search after a placement that broke the quota. False if nothing could help. */
static bool search_narrow(const struct lane *lane, const struct placement *placement,
                          const struct quota *quota, struct demand *demand, struct bitmap *pool)
{
    uint32_t count = (uint32_t)placement->count, taken = MIN(demand->wanted_nodes, count);
    lane_cluster(lane)->effort += count;
    if (taken > demand->least_nodes) /* It would like more nodes than it needs. */
        demand->wanted_nodes = MAX(taken - 1 - taken / 32, demand->least_nodes);
    else if (quota->resource && tres_type(quota->resource) != TRES_NODE)
        dearest_nodes_remove(lane, placement, quota->resource, pool);
    else if (quota->resource && count > demand->least_nodes) /* Larger nodes would be fewer. */
        demand->most_nodes = count - 1;
    else
        return false;
    return true;
}

struct placement *lane_place_within_limits(const struct lane *lane, struct bitmap *pool,
                                           const struct leeway *leeway)
{
    struct cluster *cluster = lane_cluster(lane);
    const struct rulebook *book = lane_rulebook(lane);
    struct demand demand = *lane_demand(lane);
    struct prospect prospect = *lane->prospect;
    prospect.demand = &demand;
    if (book)
        pool_confine(lane, book, pool);
    const struct quota *broken = NULL;
    for (bool may_fit = true; may_fit;) {
        g_autoptr(Placement) placement =
            berth_place(cluster, &lane_job(lane)->record, &prospect, pool, leeway);
        if (!placement)
            break;
        if (!book)
            return g_steal_pointer(&placement);
        AUTO_MESSAGE Tres *tres = lane_shares_tres(lane, placement->shares, placement->count);
        struct claim claim = { tres, placement, least_claim(lane, book).minutes };
        broken = claim_judge(cluster, book, &claim);
        if (!broken)
            return g_steal_pointer(&placement);
        may_fit = search_narrow(lane, placement, broken, &demand, pool);
    }
    if (broken) {
        lane_memory(lane)->refusal = broken;
        lane_memory(lane)->refused_at = easings_count(cluster);
        cluster->plan_is_stale = true;
    }
    return NULL;
}

uint32_t lane_minutes_allowed(const struct lane *lane, const struct placement *placement)
{
    const struct rulebook *book = lane_rulebook(lane);
    if (!book || !book->is_timed)
        return MINUTES_UNLIMITED;
    AUTO_MESSAGE Tres *tres = lane_shares_tres(lane, placement->shares, placement->count);
    return book_minutes_allowed(lane_cluster(lane), book, &(struct claim){ tres });
}

bool lane_may_book(const struct lane *lane, const struct job *job)
{
    struct cluster *cluster = lane_cluster(lane);
    if (lane_is_confined(lane))
        return false;
    return !policy_refresh(cluster) ||
           job->record.priority >=
               charge_rulebook(cluster, job->charge, lane->prospect->partition)->booking_priority;
}

/* Decay is left out, since it can only put the date off. */
int64_t rulebook_overdraft_date(const struct cluster *cluster, const struct rulebook *book)
{
    double seconds = INFINITY;
    QUOTA_FOREACH(quota, book) {
        if (quota->measure != MEASURE_CONSUMED || is_safe(cluster) || quota->gauge->rate <= 0)
            continue;
        tally_update(cluster->policy->ledger, quota->tally);
        seconds = fmin(seconds, (60 * quota->bound - quota->gauge->consumed) / quota->gauge->rate);
    }
    return seconds > INT32_MAX ? NEVER : cluster->now + (int64_t)fmax(ceil(seconds), 1);
}

const struct quota *rulebook_overdrawn(const struct cluster *cluster, const struct rulebook *book,
                                       const Tres *tres)
{
    QUOTA_FOREACH(quota, book)
        if (quota->measure == MEASURE_CONSUMED && !is_safe(cluster) &&
            minutes_allowed(cluster, book, quota, &(struct claim){ tres }) <= 0)
            return quota;
    return NULL;
}

static bool quota_refuse(const struct quota *quota, GError **error)
{
    return fault_set(error, FAULT__CODE__OVER_QUOTA, "%s: %s",
                     message_enum_name(&job__reason__descriptor, (int)quota->reason), quota->cause);
}

static void time_limit_lower(const struct cluster *cluster, const struct rulebook *book,
                             const struct prospect *prospect, const struct claim *claim,
                             Terms *terms)
{
    QUOTA_FOREACH(quota, book) {
        double most = minutes_allowed(cluster, book, quota, claim);
        if (quota->measure == MEASURE_JOB_MINUTES && most >= MAX(terms->time_min, 1) &&
            most < minutes_granted(cluster, terms, prospect))
            terms->time_limit = (uint32_t)most;
    }
}

static bool charge_limits_check(struct charge *charge, struct shape *shape, Terms *terms,
                                uint32_t tasks, bool lowers_time, GPtrArray *notes, GError **error)
{
    struct cluster *cluster = shape->cluster;
    const struct quota *obstacle = NULL;
    bool may_run = false, may_wait = false;
    PROSPECT_FOREACH(prospect, shape) {
        const struct rulebook *book = charge_rulebook(cluster, charge, prospect->partition);
        QUOTA_FOREACH(quota, book)
            if (quota->measure == MEASURE_SUBMITTED &&
                (double)(quota->tally->submitted + tasks) > quota->bound)
                return quota_refuse(quota, error);
        struct claim claim = { prospect_needs(shape, prospect), .is_alone = true };
        if (lowers_time)
            time_limit_lower(cluster, book, prospect, &claim, terms);
        claim.minutes = minutes_needed(cluster, terms, prospect);
        const struct quota *quota = claim_judge(cluster, book, &claim);
        obstacle = obstacle ?: quota;
        may_run |= !quota;
        may_wait |= quota && !book->denies && quota->measure != MEASURE_FAIR_SHARE;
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
    struct charge passing = { uid, .account_name = terms->account, .qos_name = terms->qos };
    struct charge *charge = g_hash_table_lookup(cluster->charges, &passing) ?: &passing;
    bool is_allowed = charge_limits_check(charge, shape, terms, tasks, lowers_time, notes, error);
    charge_rulebooks_drop(&passing);
    return is_allowed;
}

void job_accrual_review(struct cluster *cluster, struct job *job)
{
    Job *record = &job->record;
    bool is_eligible = record->eligible_time && record->eligible_time <= cluster->now;
    bool is_bounded = false, has_room = true;
    PROSPECT_FOREACH(prospect, job->shape) {
        const struct rulebook *book = charge_rulebook(cluster, job->charge, prospect->partition);
        is_bounded |= book->bounds_accrual;
        QUOTA_FOREACH(quota, book)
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
