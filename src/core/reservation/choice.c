/*
 * Where and when reservations and licences let a job run. A job has one or more choices, each
 * either inside one reservation or outside of them all, and tries them in turn.
 */
#include "core/reservation/private.h"
#include "model/license.h"

enum {
    /* These bound the search for a gap, which a recurring reservation may never leave. */
    MAX_SEARCHES = 32,
    MAX_HOPS = 2000,
    MAX_GAP_HOPS = 400, /* Over two weeks of an hourly one, by when the pattern has repeated. */
    EFFORT_PER_HOP = 4,
};

enum choice_kind {
    NAMED,
    MAGNETIC, /* The job did not ask for it, so it goes there only if it would end in time. */
    FLEXIBLE, /* FLEX: any node at any time. */
};

struct reservation_choice {
    const struct reservation *reservation; /* Or NULL. */
    enum choice_kind choice_kind;
};

struct availability {
    Job__Reason refusal; /* None if the job may start, on the nodes that are left. */
    bool meets_maintenance;
    int64_t eases_at;       /* The first later start that may fare better, or NEVER. */
    int64_t end;            /* For Entitlements.reservation_end. */
    struct interval period; /* Cut short where the job would be ended. */
};

bool magnetic_reservations_exist(const struct cluster *cluster)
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

static void choice_add(GArray *choices, const struct reservation *reservation,
                       enum choice_kind choice_kind)
{
    struct reservation_choice choice = { reservation, choice_kind };
    g_array_append_val(choices, choice);
}

/* Best first. Caller frees. */
static GArray *reservation_choices_of(const struct cluster *cluster, const Job *job,
                                      const Shape *shape)
{
    GArray *choices = g_array_new(false, false, sizeof(struct reservation_choice));
    const char *account = job->terms->account;
    if (!*shape->reservation) {
        RESERVATION_FOREACH(each, cluster)
            if (RESERVATION_HAS(each, MAGNETIC) &&
                reservation_admits(cluster, each, job_owner(job).user, account))
                choice_add(choices, each, MAGNETIC);
        choice_add(choices, NULL, NAMED);
        return choices;
    }
    g_auto(GStrv) names = g_strsplit(shape->reservation, ",", -1);
    for (char **name = names; *name; name++) {
        const struct reservation *named = reservation_find(cluster, *name);
        if (!named ||
            (job->uid != 0 && !reservation_admits(cluster, named, job_owner(job).user, account)))
            continue;
        choice_add(choices, named, NAMED);
        if (RESERVATION_HAS(named, FLEX))
            choice_add(choices, named, FLEXIBLE);
    }
    return choices;
}

#define CHOICE_FOREACH(each, choices)                                                              \
    for (guint i_ = 0; i_ < (choices)->len; i_++)                                                  \
        for (const struct reservation_choice *(each) =                                             \
                 &g_array_index(choices, struct reservation_choice, i_);                           \
             each; (each) = NULL)

/* The reservation whose time and licences bind this choice, or NULL. */
static const struct reservation *choice_reservation(const struct reservation_choice *choice)
{
    return choice->choice_kind == FLEXIBLE ? NULL : choice->reservation;
}

static void choice_nodes_keep(const struct reservation_choice *choice, struct bitmap *nodes)
{
    const struct reservation *bound_to = choice_reservation(choice);
    if (bound_to && bound_to->record->node_count && !RESERVATION_HAS(bound_to, ANY_NODES))
        bitmap_and(nodes, bound_to->nodes);
}

/* Whether jobs in `own` may use the nodes that it has in common with `other`. */
static bool prevails(const struct reservation *own, const struct reservation *other)
{
    return RESERVATION_HAS(own, MAINT) ||
           (!RESERVATION_HAS(other, MAINT) &&
            (RESERVATION_HAS(own, OVERLAP) || RESERVATION_HAS(other, OVERLAP)));
}

static void others_avoid(const struct cluster *cluster, const struct reservation *own,
                         struct availability *availability, struct bitmap *nodes)
{
    RESERVATION_FOREACH(other, cluster) {
        if (other == own || !bitmap_intersects(nodes, other->nodes))
            continue;
        struct interval window = reservation_window(other, availability->period.from);
        if (window.from >= availability->period.until)
            continue;
        g_autoptr(Bitmap) barred = bitmap_copy(other->nodes);
        if (own && prevails(own, other))
            bitmap_and_not(barred, own->nodes);
        bitmap_and_not(nodes, barred);
        availability->eases_at = MIN(availability->eases_at, window.until);
        availability->meets_maintenance |= RESERVATION_HAS(other, MAINT);
    }
}

/* Narrows `nodes` to those that a job could have in this choice, throughout the bounds' period. */
static struct availability choice_check(const struct cluster *cluster,
                                        const struct reservation_choice *choice,
                                        const struct demand *demand, struct plan_bounds bounds,
                                        struct bitmap *nodes)
{
    const struct reservation *bound_to = choice_reservation(choice);
    struct availability availability = { .eases_at = NEVER, .period = bounds.period };
    if (bound_to) {
        struct interval window = reservation_window(bound_to, bounds.period.from);
        bool is_early = window.from > bounds.period.from;
        availability.eases_at = is_early ? window.from : window.until;
        choice_nodes_keep(choice, nodes);
        if (!demand_nodes_suffice(demand, nodes))
            return (struct availability){ JOB__REASON__Reservation, .eases_at = NEVER };
        if (is_early || (choice->choice_kind == MAGNETIC && bounds.period.until > window.until))
            return (struct availability){ JOB__REASON__Reservation,
                                          .eases_at = availability.eases_at };
        availability.end = RESERVATION_HAS(bound_to, FLEX) ? 0 : window.until;
        int64_t cut =
            entitlements_end(cluster, &(Entitlements){ .reservation_end = availability.end });
        bounds.period.until = availability.period.until = MIN(bounds.period.until, cut);
    }
    int64_t wait = licenses_wait(cluster, demand->shape->licenses, bound_to, &bounds);
    if (wait)
        return (struct availability){ JOB__REASON__Licenses,
                                      .eases_at = MIN(wait, availability.eases_at) };
    others_avoid(cluster, choice->reservation, &availability, nodes);
    if (!demand_nodes_suffice(demand, nodes))
        availability.refusal = availability.meets_maintenance ? JOB__REASON__ReservedForMaintenance
                                                              : JOB__REASON__ReservedForOthers;
    return availability;
}

static void entitlements_grant(struct placement *placement, const struct reservation_choice *choice,
                               const struct demand *demand, const struct availability *availability)
{
    if (!choice->reservation && !*demand->shape->licenses)
        return;
    Entitlements *entitlements = placement->entitlements = message_new(&entitlements__descriptor);
    message_text_set(&entitlements->licenses, demand->shape->licenses);
    if (!choice->reservation)
        return;
    const Reservation *record = choice->reservation->record;
    message_text_set(&entitlements->reservation, record->name);
    message_text_set(&entitlements->reserved_licenses,
                     choice_reservation(choice) ? record->licenses : NULL);
    entitlements->reservation_id = record->id;
    entitlements->reservation_end = availability->end;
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
                                    const struct plan_bounds *bounds)
{
    g_autoptr(Placement) placement =
        placement_find_within(cluster->inventory, demand, job->uid, pool, bounds);
    if (placement && cluster->now < job_switch_wait_end(cluster, job, demand->shape) &&
        placement_leaves(cluster->inventory, placement) > demand->shape->switches)
        return NULL;
    return g_steal_pointer(&placement);
}

struct placement *placement_find_with_reservations(struct cluster *cluster, const Job *job,
                                                   const struct shape_part *shape_part,
                                                   const struct bitmap *pool,
                                                   const struct plan_bounds *bounds)
{
    const struct demand *demand = shape_part->demand;
    if (shape_is_plain(cluster, demand->shape))
        return nodes_find(cluster, job, demand, pool, bounds);
    struct plan_bounds whole = {
        .period = period_of(cluster->now, minutes_granted(cluster, job->terms, shape_part))
    };
    g_autoptr(GArray) choices = reservation_choices_of(cluster, job, demand->shape);
    CHOICE_FOREACH(choice, choices) {
        struct plan_bounds within = bounds ? *bounds : whole;
        g_autoptr(Bitmap) nodes = bitmap_copy(pool);
        struct availability availability = choice_check(cluster, choice, demand, within, nodes);
        within.period = availability.period;
        struct placement *placement =
            availability.refusal ? NULL : nodes_find(cluster, job, demand, nodes, &within);
        if (placement) {
            entitlements_grant(placement, choice, demand, &availability);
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

/*
 * Steps through the times at which the reservation or the plan may free up, until both have room.
 */
static struct opening choice_opening_find(struct cluster *cluster,
                                          const struct reservation_choice *choice,
                                          const struct demand *demand, const struct bitmap *pool,
                                          const struct plan *plan, struct interval wanted)
{
    int64_t length = wanted.until - wanted.from, found_length = length;
    struct opening found = { wanted.from };
    if (!choice_reservation(choice)) { /* It is usually the answer, and none can be earlier. */
        found = opening_find(cluster->inventory, demand, pool, plan, wanted);
        cluster->effort += found.effort;
        if (!found.placement)
            return (struct opening){ 0 };
    }
    int64_t start = found.start;
    for (size_t hops = 0, searches = 0;
         start != NEVER && hops < MAX_HOPS && searches < MAX_SEARCHES; hops++) {
        g_autoptr(Bitmap) nodes = bitmap_copy(pool);
        struct plan_bounds bounds = { { plan }, { start, start + length } };
        struct availability availability = choice_check(cluster, choice, demand, bounds, nodes);
        cluster->effort += EFFORT_PER_HOP;
        if (availability.refusal) {
            start = availability.eases_at;
            continue;
        }
        if (!found.placement || found.start != start ||
            availability.period.until - start > found_length ||
            !placement_is_within(found.placement, nodes)) {
            placement_free(found.placement);
            found = opening_find(cluster->inventory, demand, nodes, plan, availability.period);
            found_length = availability.period.until - start;
            cluster->effort += found.effort;
            searches++;
        }
        if (found.placement && found.start == start) {
            entitlements_grant(found.placement, choice, demand, &availability);
            return (struct opening){ start, found.placement };
        }
        start = MIN(availability.eases_at, found.placement ? found.start : NEVER);
    }
    placement_free(found.placement);
    return (struct opening){ 0 };
}

struct opening opening_find_with_reservations(struct cluster *cluster, const Job *job,
                                              const struct demand *demand,
                                              const struct bitmap *pool, const struct plan *plan,
                                              struct interval wanted)
{
    if (shape_is_plain(cluster, demand->shape))
        return opening_find(cluster->inventory, demand, pool, plan, wanted);
    struct opening best = { 0 };
    g_autoptr(GArray) choices = reservation_choices_of(cluster, job, demand->shape);
    CHOICE_FOREACH(choice, choices) {
        struct opening opening = choice_opening_find(cluster, choice, demand, pool, plan, wanted);
        bool is_better = opening.placement && (!best.placement || opening.start < best.start);
        placement_free(is_better ? best.placement : opening.placement);
        best = is_better ? opening : best;
    }
    return best;
}

Job__Reason queue_entry_entitlements_obstacle(const struct cluster *cluster,
                                              const struct queue_entry *entry, const char **cause)
{
    const Shape *shape = entry->group->shape->request;
    if (*shape->licenses && !licenses_known_check(cluster, shape->licenses, NULL)) {
        *cause = "the configuration no longer has the licences that it asks for";
        return JOB__REASON__Licenses;
    }
    if (!*shape->reservation)
        return JOB__REASON__None;
    g_autoptr(GArray) choices =
        reservation_choices_of(cluster, &queue_entry_job(entry)->record, shape);
    if (choices->len)
        return JOB__REASON__None;
    if (reservation_find(cluster, shape->reservation)) {
        *cause = "its reservation is no longer for its user or account";
        return JOB__REASON__Reservation;
    }
    *cause = "its reservation is gone: give it another, or none, with scontrol update Reservation=";
    return JOB__REASON__ReservationDeleted;
}

uint32_t minutes_planned(const struct cluster *cluster, const Terms *terms,
                         const struct shape_part *shape_part)
{
    return (cluster->config->strict_order ? minutes_granted : minutes_needed)(cluster, terms,
                                                                              shape_part);
}

Job__Reason queue_entry_reservation_reason(const struct cluster *cluster,
                                           const struct queue_entry *entry)
{
    if (shape_is_plain(cluster, entry->group->shape->request))
        return JOB__REASON__None;
    const struct demand *demand = queue_entry_demand(entry);
    const Job *job = &queue_entry_job(entry)->record;
    uint32_t minutes = minutes_planned(cluster, job->terms, entry->shape_part);
    struct plan_bounds bounds = { .period = period_of(cluster->now, minutes) };
    Job__Reason reason = JOB__REASON__None;
    g_autoptr(GArray) choices = reservation_choices_of(cluster, job, demand->shape);
    CHOICE_FOREACH(choice, choices) {
        g_autoptr(Bitmap) nodes = bitmap_copy(demand->candidates);
        reason = choice_check(cluster, choice, demand, bounds, nodes).refusal;
        if (!reason)
            return reason;
    }
    return reason;
}

/* Whether the choice is ever clear for so long, whatever other jobs hold. */
static bool choice_is_ever_available(const struct cluster *cluster,
                                     const struct reservation_choice *choice,
                                     const struct demand *demand, int64_t start, uint32_t minutes)
{
    g_autoptr(Bitmap) pool = bitmap_copy(demand->candidates);
    RESERVATION_FOREACH(each, cluster) /* One that floats stays as near, however long it waits. */
        if (!choice->reservation && RESERVATION_HAS(each, TIME_FLOAT) &&
            each->record->lead_seconds < 60 * (int64_t)minutes)
            bitmap_and_not(pool, each->nodes);
    if (!demand_nodes_suffice(demand, pool))
        return false;
    for (size_t hops = 0; start != NEVER && hops < MAX_GAP_HOPS; hops++) {
        g_autoptr(Bitmap) nodes = bitmap_copy(pool);
        struct plan_bounds bounds = { .period = period_of(start, minutes) };
        struct availability availability = choice_check(cluster, choice, demand, bounds, nodes);
        if (!availability.refusal || availability.refusal == JOB__REASON__Licenses)
            return true;
        start = availability.eases_at;
    }
    return false;
}

bool job_reservations_check(const struct cluster *cluster, const struct job *job,
                            const struct shape_part *shape_part, GError **error)
{
    const struct demand *demand = shape_part->demand;
    if (shape_is_plain(cluster, demand->shape) || demand->verdict != VERDICT_FITS)
        return true;
    int64_t start = MAX(cluster->now, job_terms(job)->begin_time);
    uint32_t minutes = minutes_planned(cluster, job_terms(job), shape_part);
    g_autoptr(GArray) choices = reservation_choices_of(cluster, &job->record, demand->shape);
    CHOICE_FOREACH(choice, choices)
        if (choice_is_ever_available(cluster, choice, demand, start, minutes))
            return true;
    return fault_set(error, FAULT__CODE__INVALID_RESERVATION, "%s",
                     *demand->shape->reservation
                         ? "its reservation cannot take it at any time from now on"
                         : "reservations leave no gap that is as long as its time limit");
}

bool queue_entry_licenses_claim(const struct cluster *cluster, const struct queue_entry *entry,
                                uint64_t walk)
{
    /* Without backfill, nothing else could use what it waits for meanwhile. */
    Job__Reason reason =
        cluster->config->strict_order ? queue_entry_reservation_reason(cluster, entry) : 0;
    if (!reason || reason == JOB__REASON__Licenses)
        licenses_claim(cluster, entry->group->shape->request, walk);
    return !reason;
}

static bool run_needs_reserved(const struct job *job, const struct reservation *reservation)
{
    const Entitlements *entitlements = job->record.run->entitlements;
    if (entitlements && g_str_equal(entitlements->reservation, reservation->record->name))
        return false;
    LICENSE_FOREACH(license, entitlements ? entitlements->licenses : "")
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
    others_avoid(cluster, own,
                 &(struct availability){ .period = { cluster->now, cluster->now + 1 } }, nodes);
}

void reserved_nodes_remove(const struct cluster *cluster, struct bitmap *nodes)
{
    const struct queue_entry *first =
        reservations_exist(cluster) ? queue_entry_from(cluster->queue, NULL) : NULL;
    if (first && !*first->group->shape->request->reservation &&
        !magnetic_reservations_exist(cluster))
        active_nodes_remove(cluster, NULL, nodes);
}

struct bitmap *queue_entry_claimed_nodes(const struct cluster *cluster,
                                         const struct queue_entry *entry)
{
    const struct demand *demand = queue_entry_demand(entry);
    if (shape_is_plain(cluster, demand->shape))
        return bitmap_copy(demand_claim(demand));
    struct bitmap *claim = bitmap_new(cluster->nodes->len);
    g_autoptr(GArray) choices =
        reservation_choices_of(cluster, &queue_entry_job(entry)->record, demand->shape);
    CHOICE_FOREACH(choice, choices) {
        g_autoptr(Bitmap) nodes = bitmap_copy(demand_claim(demand));
        choice_nodes_keep(choice, nodes);
        active_nodes_remove(cluster, choice->reservation, nodes);
        bitmap_or(claim, nodes);
    }
    return claim;
}
