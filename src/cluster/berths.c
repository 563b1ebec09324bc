/*
 * Where and when reservations and licences let a job run. A berth is one way to: within some
 * reservation, or outside of them all. A job tries each of its berths in turn.
 */
#include "cluster/reservations.h"
#include "model/license.h"

enum {
    /* These bound the hunt for a gap, which a recurring reservation may never leave. */
    MAX_SEARCHES = 32,
    MAX_HOPS = 2000,
    MAX_GAP_HOPS = 400, /* Over two weeks of an hourly one, by when the pattern has repeated. */
    EFFORT_PER_HOP = 4,
};

enum tie {
    NAMED,
    MAGNETIC, /* The job did not ask for it, so it goes there only if it would end in time. */
    ROAMING,  /* FLEX: any node at any time. */
};

struct berth {
    const struct reservation *reservation; /* Or NULL. */
    enum tie tie;
};

struct clearance {
    Job__Reason refusal; /* None if the job may start, on the nodes that are left. */
    bool meets_maintenance;
    int64_t eases_at;       /* The first later start that may fare better, or NEVER. */
    int64_t end;            /* For Privileges.reservation_end. */
    struct interval period; /* Cut short where the job would be ended. */
};

bool magnets_exist(const struct cluster *cluster)
{
    RESERVATION_FOREACH(each, cluster)
        if (RESERVATION_HAS(each, MAGNETIC))
            return true;
    return false;
}

static bool shape_is_plain(const struct cluster *cluster, const Shape *shape)
{
    return !reservations_exist(cluster) && !*shape->reservation && !*shape->licenses;
}

static void berth_add(GArray *berths, const struct reservation *reservation, enum tie tie)
{
    struct berth berth = { reservation, tie };
    g_array_append_val(berths, berth);
}

/* Best first. Caller frees. */
static GArray *berths_of(const struct cluster *cluster, const Job *job, const Shape *shape)
{
    GArray *berths = g_array_new(false, false, sizeof(struct berth));
    const char *account = job->terms->account;
    if (!*shape->reservation) {
        RESERVATION_FOREACH(each, cluster)
            if (RESERVATION_HAS(each, MAGNETIC) &&
                reservation_admits(cluster, each, job_owner(job).user, account))
                berth_add(berths, each, MAGNETIC);
        berth_add(berths, NULL, NAMED);
        return berths;
    }
    g_auto(GStrv) names = g_strsplit(shape->reservation, ",", -1);
    for (char **name = names; *name; name++) {
        const struct reservation *named = reservation_find(cluster, *name);
        if (!named ||
            (job->uid != 0 && !reservation_admits(cluster, named, job_owner(job).user, account)))
            continue;
        berth_add(berths, named, NAMED);
        if (RESERVATION_HAS(named, FLEX))
            berth_add(berths, named, ROAMING);
    }
    return berths;
}

#define BERTH_FOREACH(each, berths)                                                                \
    for (guint i_ = 0; i_ < (berths)->len; i_++)                                                   \
        for (const struct berth *(each) = &g_array_index(berths, struct berth, i_); each;          \
             (each) = NULL)

/* The reservation whose time and licences the berth is bound to, or NULL. */
static const struct reservation *berth_host(const struct berth *berth)
{
    return berth->tie == ROAMING ? NULL : berth->reservation;
}

static void berth_nodes_keep(const struct berth *berth, struct bitmap *nodes)
{
    const struct reservation *host = berth_host(berth);
    if (host && host->record->node_count && !RESERVATION_HAS(host, ANY_NODES))
        bitmap_keep(nodes, host->nodes);
}

/* Whether jobs in `own` may use the nodes that it has in common with `other`. */
static bool prevails(const struct reservation *own, const struct reservation *other)
{
    return RESERVATION_HAS(own, MAINT) ||
           (!RESERVATION_HAS(other, MAINT) &&
            (RESERVATION_HAS(own, OVERLAP) || RESERVATION_HAS(other, OVERLAP)));
}

static void others_avoid(const struct cluster *cluster, const struct reservation *own,
                         struct clearance *clearance, struct bitmap *nodes)
{
    RESERVATION_FOREACH(other, cluster) {
        if (other == own || !bitmap_intersects(nodes, other->nodes))
            continue;
        struct interval window = reservation_window(other, clearance->period.from);
        if (window.from >= clearance->period.until)
            continue;
        g_autoptr(Bitmap) barred = bitmap_copy(other->nodes);
        if (own && prevails(own, other))
            bitmap_remove(barred, own->nodes);
        bitmap_remove(nodes, barred);
        clearance->eases_at = MIN(clearance->eases_at, window.until);
        clearance->meets_maintenance |= RESERVATION_HAS(other, MAINT);
    }
}

/* Narrows `nodes` to those that a job could have in this berth, throughout the leeway. */
static struct clearance berth_clear(const struct cluster *cluster, const struct berth *berth,
                                    const struct demand *demand, struct leeway leeway,
                                    struct bitmap *nodes)
{
    const struct reservation *host = berth_host(berth);
    struct clearance clearance = { .eases_at = NEVER, .period = leeway.period };
    if (host) {
        struct interval window = reservation_window(host, leeway.period.from);
        bool is_early = window.from > leeway.period.from;
        clearance.eases_at = is_early ? window.from : window.until;
        berth_nodes_keep(berth, nodes);
        if (!demand_nodes_suffice(demand, nodes))
            return (struct clearance){ JOB__REASON__Reservation, .eases_at = NEVER };
        if (is_early || (berth->tie == MAGNETIC && leeway.period.until > window.until))
            return (struct clearance){ JOB__REASON__Reservation, .eases_at = clearance.eases_at };
        clearance.end = RESERVATION_HAS(host, FLEX) ? 0 : window.until;
        int64_t cut = privileges_end(cluster, &(Privileges){ .reservation_end = clearance.end });
        leeway.period.until = clearance.period.until = MIN(leeway.period.until, cut);
    }
    int64_t wait = licenses_wait(cluster, demand->shape->licenses, host, &leeway);
    if (wait)
        return (struct clearance){ JOB__REASON__Licenses,
                                   .eases_at = MIN(wait, clearance.eases_at) };
    others_avoid(cluster, berth->reservation, &clearance, nodes);
    if (!demand_nodes_suffice(demand, nodes))
        clearance.refusal = clearance.meets_maintenance ? JOB__REASON__ReservedForMaintenance
                                                        : JOB__REASON__ReservedForOthers;
    return clearance;
}

static void privileges_grant(struct placement *placement, const struct berth *berth,
                             const struct demand *demand, const struct clearance *clearance)
{
    if (!berth->reservation && !*demand->shape->licenses)
        return;
    Privileges *privileges = placement->privileges = message_new(&privileges__descriptor);
    message_text_set(&privileges->licenses, demand->shape->licenses);
    if (!berth->reservation)
        return;
    const Reservation *record = berth->reservation->record;
    message_text_set(&privileges->reservation, record->name);
    message_text_set(&privileges->reserved_licenses, berth_host(berth) ? record->licenses : NULL);
    privileges->reservation_id = record->id;
    privileges->reservation_end = clearance->end;
}

int64_t job_switch_wait_end(const struct cluster *cluster, const Job *job, const Shape *shape)
{
    uint32_t longest = cluster->config->max_switch_wait_seconds;
    if (!shape->switches || !cluster->config->switches)
        return 0;
    return (job->eligible_time ?: cluster->now) +
           MIN(shape->switch_wait_seconds ?: longest, longest);
}

/* NULL also while the job would rather wait for nodes that are closer together. */
static struct placement *nodes_find(const struct cluster *cluster, const Job *job,
                                    const struct demand *demand, const struct bitmap *pool,
                                    const struct leeway *leeway)
{
    g_autoptr(Placement) placement =
        placement_find_within(cluster->inventory, demand, job->uid, pool, leeway);
    if (placement && cluster->now < job_switch_wait_end(cluster, job, demand->shape) &&
        placement_leaves(cluster->inventory, placement) > demand->shape->switches)
        return NULL;
    return g_steal_pointer(&placement);
}

struct placement *berth_place(struct cluster *cluster, const Job *job,
                              const struct prospect *prospect, const struct bitmap *pool,
                              const struct leeway *leeway)
{
    const struct demand *demand = prospect->demand;
    if (shape_is_plain(cluster, demand->shape))
        return nodes_find(cluster, job, demand, pool, leeway);
    struct leeway whole = { .period = period_of(cluster->now,
                                                minutes_granted(cluster, job->terms, prospect)) };
    g_autoptr(GArray) berths = berths_of(cluster, job, demand->shape);
    BERTH_FOREACH(berth, berths) {
        struct leeway within = leeway ? *leeway : whole;
        g_autoptr(Bitmap) nodes = bitmap_copy(pool);
        struct clearance clearance = berth_clear(cluster, berth, demand, within, nodes);
        within.period = clearance.period;
        struct placement *placement =
            clearance.refusal ? NULL : nodes_find(cluster, job, demand, nodes, &within);
        if (placement) {
            privileges_grant(placement, berth, demand, &clearance);
            return placement;
        }
    }
    return NULL;
}

static bool placement_is_within(const struct placement *placement, const struct bitmap *nodes)
{
    for (size_t i = 0; i < placement->count; i++)
        if (!bitmap_test(nodes, placement->nodes[i]))
            return false;
    return true;
}

/* Hops from one moment at which the berth or the plan may ease to the next, until both agree. */
static struct opening berth_hunt(struct cluster *cluster, const struct berth *berth,
                                 const struct demand *demand, const struct bitmap *pool,
                                 const struct plan *plan, struct interval wanted)
{
    int64_t length = wanted.until - wanted.from, found_length = length;
    struct opening found = { wanted.from };
    if (!berth_host(berth)) { /* It is usually the answer, and none can be earlier. */
        found = opening_find(cluster->inventory, demand, pool, plan, wanted);
        cluster->effort += found.effort;
        if (!found.placement)
            return (struct opening){ 0 };
    }
    int64_t start = found.start;
    for (size_t hops = 0, searches = 0;
         start != NEVER && hops < MAX_HOPS && searches < MAX_SEARCHES; hops++) {
        g_autoptr(Bitmap) nodes = bitmap_copy(pool);
        struct leeway leeway = { { plan }, { start, start + length } };
        struct clearance clearance = berth_clear(cluster, berth, demand, leeway, nodes);
        cluster->effort += EFFORT_PER_HOP;
        if (clearance.refusal) {
            start = clearance.eases_at;
            continue;
        }
        if (!found.placement || found.start != start ||
            clearance.period.until - start > found_length ||
            !placement_is_within(found.placement, nodes)) {
            placement_free(found.placement);
            found = opening_find(cluster->inventory, demand, nodes, plan, clearance.period);
            found_length = clearance.period.until - start;
            cluster->effort += found.effort;
            searches++;
        }
        if (found.placement && found.start == start) {
            privileges_grant(found.placement, berth, demand, &clearance);
            return (struct opening){ start, found.placement };
        }
        start = MIN(clearance.eases_at, found.placement ? found.start : NEVER);
    }
    placement_free(found.placement);
    return (struct opening){ 0 };
}

struct opening berth_opening(struct cluster *cluster, const Job *job, const struct demand *demand,
                             const struct bitmap *pool, const struct plan *plan,
                             struct interval wanted)
{
    if (shape_is_plain(cluster, demand->shape))
        return opening_find(cluster->inventory, demand, pool, plan, wanted);
    struct opening best = { 0 };
    g_autoptr(GArray) berths = berths_of(cluster, job, demand->shape);
    BERTH_FOREACH(berth, berths) {
        struct opening opening = berth_hunt(cluster, berth, demand, pool, plan, wanted);
        bool is_better = opening.placement && (!best.placement || opening.start < best.start);
        placement_free(is_better ? best.placement : opening.placement);
        best = is_better ? opening : best;
    }
    return best;
}

Job__Reason lane_privileges_obstacle(const struct cluster *cluster, const struct lane *lane,
                                     const char **cause)
{
    const Shape *shape = lane->group->shape->request;
    if (*shape->licenses && !licenses_known_check(cluster, shape->licenses, NULL)) {
        *cause = "the configuration no longer has the licences that it asks for";
        return JOB__REASON__Licenses;
    }
    if (!*shape->reservation)
        return JOB__REASON__None;
    g_autoptr(GArray) berths = berths_of(cluster, &lane_job(lane)->record, shape);
    if (berths->len)
        return JOB__REASON__None;
    if (reservation_find(cluster, shape->reservation)) {
        *cause = "its reservation is no longer for its user or account";
        return JOB__REASON__Reservation;
    }
    *cause = "its reservation is gone: give it another, or none, with scontrol update Reservation=";
    return JOB__REASON__ReservationDeleted;
}

uint32_t minutes_planned(const struct cluster *cluster, const Terms *terms,
                         const struct prospect *prospect)
{
    return (cluster->config->strict_order ? minutes_granted : minutes_needed)(cluster, terms,
                                                                              prospect);
}

Job__Reason lane_hindrance(const struct cluster *cluster, const struct lane *lane)
{
    if (shape_is_plain(cluster, lane->group->shape->request))
        return JOB__REASON__None;
    const struct demand *demand = lane_demand(lane);
    const Job *job = &lane_job(lane)->record;
    uint32_t minutes = minutes_planned(cluster, job->terms, lane->prospect);
    struct leeway leeway = { .period = period_of(cluster->now, minutes) };
    Job__Reason reason = JOB__REASON__None;
    g_autoptr(GArray) berths = berths_of(cluster, job, demand->shape);
    BERTH_FOREACH(berth, berths) {
        g_autoptr(Bitmap) nodes = bitmap_copy(demand->candidates);
        reason = berth_clear(cluster, berth, demand, leeway, nodes).refusal;
        if (!reason)
            return reason;
    }
    return reason;
}

/* Whether the berth is ever clear for so long, whatever other jobs hold. */
static bool berth_ever_clears(const struct cluster *cluster, const struct berth *berth,
                              const struct demand *demand, int64_t start, uint32_t minutes)
{
    g_autoptr(Bitmap) pool = bitmap_copy(demand->candidates);
    RESERVATION_FOREACH(each, cluster) /* One that floats stays as near, however long it waits. */
        if (!berth->reservation && RESERVATION_HAS(each, TIME_FLOAT) &&
            each->record->lead_seconds < 60 * (int64_t)minutes)
            bitmap_remove(pool, each->nodes);
    if (!demand_nodes_suffice(demand, pool))
        return false;
    for (size_t hops = 0; start != NEVER && hops < MAX_GAP_HOPS; hops++) {
        g_autoptr(Bitmap) nodes = bitmap_copy(pool);
        struct leeway leeway = { .period = period_of(start, minutes) };
        struct clearance clearance = berth_clear(cluster, berth, demand, leeway, nodes);
        if (!clearance.refusal || clearance.refusal == JOB__REASON__Licenses)
            return true;
        start = clearance.eases_at;
    }
    return false;
}

bool job_reservations_check(const struct cluster *cluster, const struct job *job,
                            const struct prospect *prospect, GError **error)
{
    const struct demand *demand = prospect->demand;
    if (shape_is_plain(cluster, demand->shape) || demand->verdict != VERDICT_FITS)
        return true;
    int64_t start = MAX(cluster->now, job_terms(job)->begin_time);
    uint32_t minutes = minutes_planned(cluster, job_terms(job), prospect);
    g_autoptr(GArray) berths = berths_of(cluster, &job->record, demand->shape);
    BERTH_FOREACH(berth, berths)
        if (berth_ever_clears(cluster, berth, demand, start, minutes))
            return true;
    return fault_set(error, FAULT__CODE__INVALID_RESERVATION, "%s",
                     *demand->shape->reservation
                         ? "its reservation cannot take it at any time from now on"
                         : "reservations leave no gap that is as long as its time limit");
}

bool lane_stake(const struct cluster *cluster, const struct lane *lane, uint64_t walk)
{
    /* Without backfill, nothing else could use what it waits for meanwhile. */
    Job__Reason hindrance = cluster->config->strict_order ? lane_hindrance(cluster, lane) : 0;
    if (!hindrance || hindrance == JOB__REASON__Licenses)
        licenses_claim(cluster, lane->group->shape->request, walk);
    return !hindrance;
}

static bool run_needs_reserved(const struct job *job, const struct reservation *reservation)
{
    const Privileges *privileges = job->record.run->privileges;
    if (privileges && g_str_equal(privileges->reservation, reservation->record->name))
        return false;
    LICENSE_FOREACH(license, privileges ? privileges->licenses : "")
        if (licenses_count(reservation->record->licenses, license.name))
            return true;
    return job_touches(job, reservation->nodes);
}

bool run_meets_reservation(const struct cluster *cluster, const struct job *job,
                           struct interval overtime)
{
    RESERVATION_FOREACH(each, cluster) {
        struct interval window = reservation_window(each, cluster->now);
        if (window.from <= cluster->now)
            window = reservation_window(each, window.until);
        if (!RESERVATION_HAS(each, TIME_FLOAT) && window.from >= overtime.from &&
            window.from < overtime.until && run_needs_reserved(job, each))
            return true;
    }
    return false;
}

static void active_nodes_remove(const struct cluster *cluster, const struct reservation *own,
                                struct bitmap *nodes)
{
    others_avoid(cluster, own, &(struct clearance){ .period = { cluster->now, cluster->now + 1 } },
                 nodes);
}

void reserved_nodes_remove(const struct cluster *cluster, struct bitmap *nodes)
{
    const struct lane *first = reservations_exist(cluster) ? lane_from(cluster->queue, NULL) : NULL;
    if (first && !*first->group->shape->request->reservation && !magnets_exist(cluster))
        active_nodes_remove(cluster, NULL, nodes);
}

struct bitmap *lane_claim(const struct cluster *cluster, const struct lane *lane)
{
    const struct demand *demand = lane_demand(lane);
    if (shape_is_plain(cluster, demand->shape))
        return bitmap_copy(demand_claim(demand));
    struct bitmap *claim = bitmap_new(cluster->nodes->len);
    g_autoptr(GArray) berths = berths_of(cluster, &lane_job(lane)->record, demand->shape);
    BERTH_FOREACH(berth, berths) {
        g_autoptr(Bitmap) nodes = bitmap_copy(demand_claim(demand));
        berth_nodes_keep(berth, nodes);
        active_nodes_remove(cluster, berth->reservation, nodes);
        bitmap_add(claim, nodes);
    }
    return claim;
}
