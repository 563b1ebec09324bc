/*
 * Backfill: a job may start out of turn if it delays no protected job.
 *
 * The first waiting jobs are protected by a schedule, which books each at its earliest start beside
 * the running jobs and the bookings ahead of it. A scan then tries every other job against that.
 * Nothing is planned until some job could use a vacancy, or somebody asks when a job will start.
 *
 * Both run in slices. Where a draft takes many, vacancies are meanwhile filled against the last
 * schedule and the draft so far. An outdated booking can only hold a job up, and not for long.
 */
#include "core/placement/private.h"
#include "core/placement/start_set.h"
#include "core/policy/policy.h"
#include "core/reservation/reservation.h"

enum { MAX_BOOKINGS_PER_ARRAY = 20, EFFORT_PER_ENTRY = 2, EFFORT_PER_SEARCH = 10 };
enum { FILLS_PER_DRAFT_SLICE = 16, DEEP_QUEUE_ENTRIES = 5000 };

struct booking {
    uint64_t job_id;
    struct interval period;
    char *nodes; /* As a host list. */
    size_t count;
    struct draw draws[];
};

/*
 * A lower bound on start times. A draft only gains bookings, so no later job of the same shape and
 * at least this length can start sooner.
 */
struct floor {
    int partition;
    uint32_t minutes;
    int64_t start;
};

/* What is yet to be booked. For a wide job, finding the nodes is a slice's work. */
struct next_booking {
    uint64_t job_id;
    struct interval period;
    struct placement *placement; /* NULL for none. */
    bool excludes_other_users;
};

struct schedule {
    struct plan *plan;
    GHashTable *bookings; /* The first of each record, by its id. */
    GArray *turns;        /* struct turn: the jobs to protect. */
    guint next_turn;
    struct next_booking next_booking;
    GHashTable *floors; /* By packed shape: a GArray of struct floor. */
    guint newcomers;    /* Jobs that it would protect if it were made now. */
};

struct backfill {
    struct plan *running;
    struct schedule *current; /* Either may be NULL. */
    struct schedule *draft;

    bool scanning;
    bool scan_has_begun; /* Then it goes on from scan_rank. */
    struct rank scan_rank;
    uint64_t scan;
    unsigned fills; /* Slices that have gone to scans while there was a draft. */
};

static void booking_free(void *booking)
{
    g_free(((struct booking *)booking)->nodes);
    g_free(booking);
}

static void booking_count(const struct booking *booking, struct plan *plan, int sign)
{
    for (size_t i = 0; booking && i < booking->count; i++)
        plan_add(plan, booking->draws[i].row, booking->period, booking->draws[i].amounts, sign);
}

static struct booking *booking_find(const struct schedule *schedule, uint64_t job_id)
{
    return schedule ? g_hash_table_lookup(schedule->bookings, &job_id) : NULL;
}

static void schedule_free(struct schedule *schedule)
{
    if (!schedule)
        return;
    plan_free(schedule->plan);
    g_hash_table_unref(schedule->bookings);
    g_array_unref(schedule->turns);
    placement_free(schedule->next_booking.placement);
    g_hash_table_unref(schedule->floors);
    g_free(schedule);
}

void backfill_free(struct backfill *backfill)
{
    if (!backfill)
        return;
    schedule_free(backfill->draft);
    schedule_free(backfill->current);
    plan_free(backfill->running);
    g_free(backfill);
}

void backfill_reset(struct cluster *cluster)
{
    backfill_free(cluster->backfill);
    cluster->backfill = g_new0(struct backfill, 1);
    cluster->backfill->running = plan_new(cluster->nodes->len, NULL);
    licenses_reset(cluster->licenses, cluster->backfill->running);
    JOB_FOREACH(job, cluster)
        job->planned_end = 0;
}

static void plans_add(struct backfill *backfill, size_t node, int64_t end, struct amounts amounts,
                      int sign)
{
    struct interval period = { INT64_MIN, end };
    plan_add(backfill->running, node, period, amounts, sign);
    struct schedule *schedules[] = { backfill->current, backfill->draft };
    for (size_t i = 0; i < G_N_ELEMENTS(schedules); i++)
        if (schedules[i] && plan_has_changed(schedules[i]->plan, node))
            plan_add(schedules[i]->plan, node, period, amounts, sign);
}

/* `node` is the allocation's, or NULL if that is not held. */
static void alloc_count(struct cluster *cluster, const struct job *job, size_t alloc,
                        const struct node *node, int sign)
{
    if (!job->planned_end || !node)
        return;
    struct amounts amounts = amounts_of(cluster->inventory, node->index,
                                        job->record.run->allocs[alloc], job->excludes_other_users);
    if (!job->planned_cpus)
        amounts.of[RESOURCE_CPUS] = 0;
    plans_add(cluster->backfill, node->index, job->planned_end, amounts, sign);
}

static void entitlements_count(struct cluster *cluster, const Entitlements *entitlements,
                               int64_t end, int sign)
{
    g_autoptr(GArray) draws = license_draws(cluster, entitlements);
    if (!draws)
        return;
    licenses_hold(cluster, entitlements, sign);
    for (guint i = 0; i < draws->len; i++) {
        const struct draw *draw = &g_array_index(draws, struct draw, i);
        plans_add(cluster->backfill, draw->row, end, draw->amounts, sign);
    }
}

static void job_licenses_count(struct cluster *cluster, const struct job *job, int sign)
{
    if (job->planned_end)
        entitlements_count(cluster, job->record.run->entitlements, job->planned_end, sign);
}

void backfill_placement_count(struct cluster *cluster, const struct queue_entry *entry,
                              const struct placement *placement, uint32_t minutes, int sign)
{
    int64_t end = MIN(period_of(cluster->now, minutes).until,
                      entitlements_end(cluster, placement->entitlements));
    bool excludes_other_users = queue_entry_demand(entry)->excludes_other_users;
    for (size_t i = 0; i < placement->count; i++) {
        struct amounts amounts = amounts_of(cluster->inventory, placement->nodes[i],
                                            placement->allocs[i], excludes_other_users);
        plans_add(cluster->backfill, placement->nodes[i], end, amounts, sign);
    }
    entitlements_count(cluster, placement->entitlements, end, sign);
}

void backfill_alloc_release(struct cluster *cluster, const struct job *job, size_t alloc,
                            const struct node *node)
{
    alloc_count(cluster, job, alloc, node, -1);
    if (!job->allocs_held)
        job_licenses_count(cluster, job, -1);
}

void backfill_unkillable_count(struct cluster *cluster, size_t node, const NodeAlloc *alloc,
                               int sign)
{
    plans_add(cluster->backfill, node, PLAN_HORIZON,
              amounts_of(cluster->inventory, node, alloc, false), sign);
}

static int64_t job_latest_end(const struct job *job)
{
    const Run *run = job->record.run;
    if (job->record.completing)
        return MAX(job->record.end_time, 1);
    if (run->preempt_time)
        return run->grace_end;
    if (job->record.state == JOB__STATE__SUSPENDED ||
        job_terms(job)->time_limit == MINUTES_UNLIMITED)
        return PLAN_HORIZON;
    return run->start_time + run->suspended_seconds + 60 * (int64_t)job_terms(job)->time_limit;
}

void backfill_run_note(struct cluster *cluster, struct job *job)
{
    int64_t end = job->allocs_held ? MIN(job_latest_end(job),
                                         entitlements_end(cluster, job->record.run->entitlements))
                                   : 0;
    if (end == job->planned_end && job->holds_cpus == job->planned_cpus)
        return;
    size_t allocs = job->allocs_held ? job->record.run->n_allocs : 0;
    for (size_t i = 0; i < allocs; i++)
        alloc_count(cluster, job, i, job->nodes[i], -1);
    if (allocs)
        job_licenses_count(cluster, job, -1);
    job->planned_end = end;
    job->planned_cpus = job->holds_cpus;
    for (size_t i = 0; i < allocs; i++)
        alloc_count(cluster, job, i, job->nodes[i], 1);
    job_licenses_count(cluster, job, 1);
    if (allocs)
        schedule_want(cluster);
}

/* Whether a job of this rank is no worse than the last that the schedule protects. */
static bool schedule_reaches(const struct schedule *schedule, const struct rank *rank)
{
    const GArray *turns = schedule->turns;
    return turns->len &&
           ranks_compare(rank, &g_array_index(turns, struct turn, turns->len - 1).rank) <= 0;
}

void backfill_arrival_note(struct cluster *cluster, const struct job *job)
{
    struct schedule *current = cluster->backfill->current;
    struct rank rank = rank_of(job, job->group->entries[0].rank.tier);
    bool is_newcomer = !current || current->turns->len < cluster->config->protected_jobs ||
                       schedule_reaches(current, &rank);
    /* A job that joins behind all the protected ones changes no booking. */
    cluster->plan_is_stale |= is_newcomer || cluster->backfill->draft;
    if (current)
        current->newcomers += is_newcomer;
}

/* The job's earliest start in the plan, after this very second. */
static struct opening opening_seek(struct cluster *cluster, const struct plan *plan,
                                   const struct demand *demand, const Job *job,
                                   struct interval wanted)
{
    g_autoptr(Bitmap) pool = bitmap_copy(demand_claim(demand));
    barred_nodes_remove(cluster, demand, job->uid, pool);
    struct opening opening =
        opening_find_with_reservations(cluster, job, demand, pool, plan, wanted);
    if (!opening.placement && demand_claim(demand) != demand->candidates) {
        bitmap_or(pool, demand->candidates);
        barred_nodes_remove(cluster, demand, job->uid, pool);
        opening = opening_find_with_reservations(cluster, job, demand, pool, plan, wanted);
    }
    cluster->effort += EFFORT_PER_SEARCH + opening.effort;
    return opening;
}

static void preemptees_count(struct cluster *cluster, const GArray *preemptee, int sign)
{
    for (guint i = 0; i < preemptee->len; i++) {
        const struct job *job = g_array_index(preemptee, struct preemptee, i).job;
        for (size_t alloc = 0; alloc < job->record.run->n_allocs; alloc++, cluster->effort++)
            alloc_count(cluster, job, alloc, job->nodes[alloc], sign);
    }
}

struct opening backfill_opening_without(struct cluster *cluster, const struct queue_entry *entry,
                                        const GArray *preemptee)
{
    const struct job *job = queue_entry_job(entry);
    uint32_t minutes = minutes_needed(cluster, job_terms(job), entry->shape_part);
    preemptees_count(cluster, preemptee, -1);
    struct opening opening =
        opening_seek(cluster, cluster->backfill->running, queue_entry_demand(entry), &job->record,
                     period_of(cluster->now + 1, minutes));
    preemptees_count(cluster, preemptee, 1);
    return opening;
}

static GArray *floors_of(struct schedule *draft, const struct shape *shape)
{
    GArray *floors = g_hash_table_lookup(draft->floors, shape->packed);
    if (!floors)
        g_hash_table_insert(draft->floors, g_bytes_ref(shape->packed),
                            floors = g_array_new(false, false, sizeof(struct floor)));
    return floors;
}

/* The queue entry's floor for jobs of this length, raised to those of shorter ones. */
static struct floor *floor_obtain(struct schedule *draft, const struct queue_entry *entry,
                                  uint32_t minutes)
{
    GArray *floors = floors_of(draft, entry->group->shape);
    struct floor raised = { entry->shape_part->partition, minutes };
    guint own = floors->len;
    for (guint i = 0; i < floors->len; i++) {
        const struct floor *floor = &g_array_index(floors, struct floor, i);
        if (floor->partition != raised.partition || floor->minutes > minutes)
            continue;
        raised.start = MAX(raised.start, floor->start);
        own = floor->minutes == minutes ? i : own;
    }
    g_array_set_size(floors, MAX(floors->len, own + 1));
    g_array_index(floors, struct floor, own) = raised;
    return &g_array_index(floors, struct floor, own);
}

static void next_booking_find(struct cluster *cluster, struct schedule *draft,
                              const struct job *job, const struct queue_entry *entry)
{
    const struct demand *demand = queue_entry_demand(entry);
    uint32_t minutes = minutes_planned(cluster, job_terms(job), entry->shape_part);
    bool is_like_others =
        queue_entry_represents_shape(cluster, entry) && !*demand->shape->reservation;
    struct floor *floor =
        is_like_others ? floor_obtain(draft, entry, minutes) : &(struct floor){ 0 };
    struct opening opening = opening_seek(cluster, draft->plan, demand, &job->record,
                                          period_of(MAX(cluster->now + 1, floor->start), minutes));
    if (opening.placement)
        floor->start = opening.start;
    draft->next_booking = (struct next_booking){ job->record.id, period_of(opening.start, minutes),
                                                 opening.placement, demand->excludes_other_users };
}

static void next_booking_add(struct cluster *cluster, struct schedule *draft)
{
    const struct next_booking *next_booking = &draft->next_booking;
    g_autoptr(Placement) placement = g_steal_pointer(&draft->next_booking.placement);
    g_autoptr(GArray) licenses = license_draws(cluster, placement->entitlements);
    size_t count = placement->count + (licenses ? licenses->len : 0);
    struct booking *booking = g_malloc(sizeof(*booking) + count * sizeof(*booking->draws));
    *booking = (struct booking){ next_booking->job_id, next_booking->period,
                                 placement_hostlist(cluster, placement), count };
    booking->period.until =
        MIN(booking->period.until, entitlements_end(cluster, placement->entitlements));
    for (size_t i = placement->count; i < count; i++)
        booking->draws[i] = g_array_index(licenses, struct draw, i - placement->count);
    for (size_t i = 0; i < placement->count; i++)
        booking->draws[i] =
            (struct draw){ placement->nodes[i],
                           amounts_of(cluster->inventory, placement->nodes[i], placement->allocs[i],
                                      next_booking->excludes_other_users) };
    booking_count(booking, draft->plan, 1);
    cluster->effort += 8 * placement->count;
    if (booking_find(draft, next_booking->job_id))
        booking_free(booking);
    else
        g_hash_table_add(draft->bookings, booking);
}

/* Starts the queue entry's first job if these plans leave it room, for as long as they do. */
static bool queue_entry_backfill(struct cluster *cluster, const struct queue_entry *entry,
                                 const struct bitmap *allowed, struct plan_bounds bounds)
{
    const struct job *job = queue_entry_job(entry);
    uint32_t fits = minutes_needed(cluster, job_terms(job), entry->shape_part);
    bounds.period = period_of(cluster->now, fits);
    g_autoptr(Placement) placement = queue_entry_place(cluster, entry, allowed, &bounds);
    if (!placement)
        return false;
    uint32_t most = minutes_granted(cluster, job_terms(job), entry->shape_part);
    while (fits < most) {
        uint32_t minutes = most - (most - fits) / 2;
        bounds.period = period_of(cluster->now, minutes);
        struct placement *longer = queue_entry_place(cluster, entry, allowed, &bounds);
        if (longer) {
            placement_free(placement);
            placement = longer;
            fits = minutes;
        } else {
            most = minutes - 1;
        }
    }
    queue_entry_start(cluster, entry, g_steal_pointer(&placement), fits);
    return true;
}

/* Starts the job if it can on the `allowed` nodes, which may be NULL, or finds it a time. */
static void turn_take(struct cluster *cluster, struct schedule *draft, const struct turn *turn,
                      const struct bitmap *allowed)
{
    const struct job *job = job_find(cluster, turn->job_id);
    const struct queue_entry *entry =
        job && job->group ? group_entry(job->group, turn->partition) : NULL;
    if (!entry || !queue_entry_is_runnable(cluster, entry))
        return;
    if (allowed && queue_entry_job(entry) == job &&
        queue_entry_backfill(cluster, entry, allowed,
                             (struct plan_bounds){ .plans = { draft->plan } }))
        return;
    if ((job_range(job) || !booking_find(draft, turn->job_id)) && queue_entry_may_book(entry, job))
        next_booking_find(cluster, draft, job, entry);
}

static void draft_begin(struct cluster *cluster)
{
    cluster->effort = 0;
    GArray *turns = queue_turns(cluster, cluster->config->protected_jobs, MAX_BOOKINGS_PER_ARRAY);
    if (!turns)
        return;
    struct schedule *draft = cluster->backfill->draft = g_new(struct schedule, 1);
    *draft = (struct schedule){
        .plan = plan_new(cluster->nodes->len, cluster->backfill->running),
        .bookings = g_hash_table_new_full(g_int64_hash, g_int64_equal, booking_free, NULL),
        .turns = turns,
        .floors = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)g_bytes_unref,
                                        (GDestroyNotify)g_array_unref),
    };
    cluster->plan_is_stale = false;
}

static void scan_restart(struct cluster *cluster)
{
    cluster->backfill->scanning = true;
    cluster->backfill->scan_has_begun = false;
    cluster->backfill->scan = ++cluster->walks;
}

static void draft_advance(struct cluster *cluster, const struct bitmap *allowed)
{
    struct backfill *backfill = cluster->backfill;
    struct schedule *draft = backfill->draft;
    for (cluster->effort = 0;
         draft->next_booking.placement || draft->next_turn < draft->turns->len;) {
        if (slice_is_spent(cluster))
            return;
        if (draft->next_booking.placement)
            next_booking_add(cluster, draft);
        else
            turn_take(cluster, draft, &g_array_index(draft->turns, struct turn, draft->next_turn++),
                      allowed);
    }
    schedule_free(backfill->current);
    backfill->current = g_steal_pointer(&backfill->draft);
    scan_restart(cluster);
}

/* Whether the schedule still protects most of the jobs that it should. */
static bool current_is_usable(const struct backfill *backfill)
{
    const struct schedule *current = backfill->current;
    return current && 2 * current->newcomers <= current->turns->len;
}

/* As queue_entry_backfill(), for a job that may be booked: its own bookings are not in its way. */
static bool queue_entry_advance(struct cluster *cluster, const struct queue_entry *entry,
                                const struct bitmap *allowed, const struct plan_bounds *bounds)
{
    struct schedule *schedules[] = { cluster->backfill->current, cluster->backfill->draft };
    uint64_t id = queue_entry_job(entry)->record.id;
    for (size_t i = 0; i < G_N_ELEMENTS(schedules) && schedules[i]; i++)
        booking_count(booking_find(schedules[i], id), schedules[i]->plan, -1);
    bool started = queue_entry_backfill(cluster, entry, allowed, *bounds);
    for (size_t i = 0; i < G_N_ELEMENTS(schedules) && schedules[i]; i++)
        if (started)
            g_hash_table_remove(schedules[i]->bookings, &id);
        else
            booking_count(booking_find(schedules[i], id), schedules[i]->plan, 1);
    return started;
}

/*
 * With `bounds` NULL, only says whether the queue entry's first job would fit if nothing were
 * booked.
 */
static bool queue_entry_scan(struct cluster *cluster, const struct queue_entry *entry,
                             const struct bitmap *allowed, const struct plan_bounds *bounds)
{
    struct shape_part *shape_part = entry->shape_part;
    bool has_deadlines = reservations_exist(cluster); /* Then time matters even with no plan. */
    uint32_t minutes = bounds || has_deadlines ? entry->group->minutes : 1;
    cluster->effort += EFFORT_PER_ENTRY;
    bool is_futile =
        shape_part->walk == cluster->backfill->scan && minutes >= shape_part->futile_minutes;
    if (is_futile && !(bounds && shape_part->futile_minutes &&
                       schedule_reaches(cluster->backfill->current, &entry->rank)))
        return false;
    if (!queue_entry_is_runnable(cluster, entry))
        return false;
    struct plan_bounds unplanned = {
        .period = period_of(cluster->now,
                            minutes_needed(cluster, job_terms(queue_entry_job(entry)), shape_part))
    };
    g_autoptr(Placement) placement = queue_entry_place(cluster, entry, allowed, &unplanned);
    if (placement && (!bounds || queue_entry_advance(cluster, entry, allowed, bounds)))
        return true;
    bool lacks_time = placement || has_deadlines;
    if (!is_futile && (!lacks_time || minutes) && queue_entry_represents_shape(cluster, entry)) {
        shape_part->walk = cluster->backfill->scan;
        shape_part->futile_minutes = lacks_time ? minutes : 0;
    }
    return false;
}

/*
 * The next queue entry for which queue_entry_scan() holds, in this slice. False if there is none.
 */
static bool scan_advance(struct cluster *cluster, const struct bitmap *allowed,
                         const struct plan_bounds *bounds)
{
    struct backfill *backfill = cluster->backfill;
    if (!bitmap_intersects(allowed, inventory_vacant(cluster->inventory)))
        return backfill->scanning = false;
    struct queue_entry *entry =
        queue_entry_from(cluster->queue, backfill->scan_has_begun ? &backfill->scan_rank : NULL);
    for (; entry; entry = queue_entry_next(entry)) {
        backfill->scan_rank = entry->rank;
        backfill->scan_has_begun = true;
        if (slice_is_spent(cluster))
            return false;
        if (queue_entry_scan(cluster, entry, allowed, bounds))
            return true;
    }
    return backfill->scanning = false;
}

static void vacancies_fill(struct cluster *cluster, const struct bitmap *allowed)
{
    struct backfill *backfill = cluster->backfill;
    struct plan_bounds bounds = { .plans = { backfill->current->plan,
                                             backfill->draft ? backfill->draft->plan : NULL } };
    bool was_stale = cluster->plan_is_stale;
    guint newcomers = backfill->current->newcomers;
    cluster->effort = 0;
    /* A start leaves the schedule true, unless it wakes a better job or a limit blocks one. */
    while (backfill->current->newcomers == newcomers && scan_advance(cluster, allowed, &bounds))
        if (backfill->current->newcomers == newcomers)
            cluster->plan_is_stale = was_stale || limits_are_enforced(cluster);
}

void backfill_want(struct cluster *cluster)
{
    scan_restart(cluster);
}

bool backfill_is_busy(const struct cluster *cluster)
{
    return cluster->backfill->scanning || cluster->backfill->draft;
}

void backfill_run(struct cluster *cluster, const struct bitmap *allowed)
{
    struct backfill *backfill = cluster->backfill;
    bool was_drafting = backfill->draft;
    /* A vacancy is more urgent than the draft, which must only not starve. */
    if (was_drafting && backfill->scanning && current_is_usable(backfill) &&
        ++backfill->fills % FILLS_PER_DRAFT_SLICE) {
        vacancies_fill(cluster, allowed);
        return;
    }
    if (!was_drafting && (cluster->plan_is_stale || !backfill->current)) {
        if (scan_advance(cluster, allowed, NULL))
            draft_begin(cluster);
        /* In a deep queue, finding the turns is a slice's work. */
        if (!backfill->draft || queue_entry_count(cluster->queue) > DEEP_QUEUE_ENTRIES)
            return;
    }
    if (backfill->draft)
        draft_advance(cluster, allowed);
    if (backfill->draft && backfill->scanning && current_is_usable(backfill))
        return; /* The next slice is the scan's. */
    /* A draft that took one slice and started a job is simply made again, for the next in line. */
    if (!was_drafting && !backfill->draft && cluster->plan_is_stale)
        return;
    if (backfill->scanning && current_is_usable(backfill))
        vacancies_fill(cluster, allowed);
    else if (backfill->draft)
        backfill->scanning = false; /* The finished draft restarts it. */
    else if (backfill->scanning)
        cluster->plan_is_stale = true;
}

void backfill_forecast_want(struct cluster *cluster)
{
    struct backfill *backfill = cluster->backfill;
    if (backfill->draft || !cluster->plan_is_stale)
        return;
    /* No job starts here, so one that could must get another turn. */
    bool is_unsettled = cluster->pass_wanted || backfill->scanning;
    draft_begin(cluster);
    if (backfill->draft)
        draft_advance(cluster, NULL);
    cluster->plan_is_stale |= is_unsettled;
}

void backfill_explain(const struct cluster *cluster, const struct job *job, struct job_copy *listed)
{
    const struct booking *booking = booking_find(cluster->backfill->draft, job->record.id)
                                        ?: booking_find(cluster->backfill->current, job->record.id);
    if (booking && booking->period.from < PLAN_HORIZON) {
        copy_outlook(listed)->expected_start = MAX(booking->period.from, cluster->now);
        copy_outlook(listed)->expected_nodes = booking->nodes;
    }
}

struct placement *backfill_forecast(struct cluster *cluster, const Job *job,
                                    const struct shape_part *shape_part, int64_t *start)
{
    const int64_t year = 365 * 24 * 3600; /* Stands for the end of a job without a limit. */
    backfill_forecast_want(cluster);
    const struct backfill *backfill = cluster->backfill;
    const struct schedule *schedule = backfill->current ?: backfill->draft;
    const struct plan *plan = schedule ? schedule->plan : backfill->running;
    *start = MAX(cluster->now, job->terms->begin_time);
    struct plan_bounds bounds = {
        { plan }, period_of(*start, minutes_planned(cluster, job->terms, shape_part))
    };
    struct placement *placement = NULL;
    if (*start == cluster->now)
        placement = placement_find_with_reservations(cluster, job, shape_part,
                                                     shape_part->demand->candidates, &bounds);
    if (placement)
        return placement;
    struct opening opening = opening_seek(cluster, plan, shape_part->demand, job, bounds.period);
    *start = opening.start < PLAN_HORIZON ? opening.start : MAX(*start, cluster->now + year);
    return opening.placement;
}
