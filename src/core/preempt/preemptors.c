/*
 * Preemption's part in a scheduling pass.
 *
 * A job whose victims take time to end is a *waiting preemptor*. It queues in a group of its own,
 * so that the jobs behind it can preempt meanwhile, and its nodes are kept for it. Only
 * Job.awaits_victims and the victims' records are stored: the nodes are worked out again after a
 * restart.
 */
#include "core/placement/start_set.h"
#include "core/preempt/private.h"
#include "core/reservation/reservation.h"

/* A search looks at every job on the queue entry's nodes, so a pass makes only so many. */
enum { MAX_SEARCHES = 32, MAX_EFFORT = 100000, MAX_PROTECTED_JOBS = 8 };

struct waiting_preemptor {
    uint64_t job_id;
    uint64_t awaited;            /* A victim. Nothing need be done while it is ending. */
    struct placement *placement; /* NULL until it has been worked out. */
    struct tenant tenant;
};

struct preemptors {
    GArray *waiting_preemptors; /* struct waiting preemptor, oldest first. */
    GArray *preempt_suspended;  /* Ids, some perhaps outdated. */
};

/* A waiting job that those behind it must not delay by preempting. */
struct protected_job {
    const struct queue_entry *entry;
    struct bitmap *nodes; /* NULL until it is needed. */
    int64_t start;
};

static void waiting_preemptor_clear(void *waiting_preemptor)
{
    g_clear_pointer(&((struct waiting_preemptor *)waiting_preemptor)->placement, placement_free);
}

struct preemptors *preemptors_new(void)
{
    struct preemptors *preemptors = g_new(struct preemptors, 1);
    *preemptors = (struct preemptors){ g_array_new(false, false, sizeof(struct waiting_preemptor)),
                                       g_array_new(false, false, sizeof(uint64_t)) };
    g_array_set_clear_func(preemptors->waiting_preemptors, waiting_preemptor_clear);
    return preemptors;
}

void preemptors_free(struct preemptors *preemptors)
{
    g_array_unref(preemptors->waiting_preemptors);
    g_array_unref(preemptors->preempt_suspended);
    g_free(preemptors);
}

#define WAITING_PREEMPTOR_FOREACH(each, cluster)                                                   \
    for (struct waiting_preemptor * (each) = waiting_preemptor_at(cluster, 0); each;               \
         (each) =                                                                                  \
             waiting_preemptor_at(cluster, (guint)((each)-waiting_preemptor_at(cluster, 0)) + 1))

static struct waiting_preemptor *waiting_preemptor_at(const struct cluster *cluster, guint index)
{
    GArray *waiting_preemptors = cluster->preemptors->waiting_preemptors;
    return index < waiting_preemptors->len
               ? &g_array_index(waiting_preemptors, struct waiting_preemptor, index)
               : NULL;
}

static struct waiting_preemptor *waiting_preemptor_obtain(struct cluster *cluster, uint64_t job_id)
{
    WAITING_PREEMPTOR_FOREACH(waiting_preemptor, cluster)
        if (waiting_preemptor->job_id == job_id)
            return waiting_preemptor;
    GArray *waiting_preemptors = g_array_append_vals(cluster->preemptors->waiting_preemptors,
                                                     &(struct waiting_preemptor){ job_id }, 1);
    return waiting_preemptor_at(cluster, waiting_preemptors->len - 1);
}

void preemptors_note(struct cluster *cluster, const struct job *job)
{
    if (job->record.awaits_victims)
        waiting_preemptor_obtain(cluster, job->record.id);
    if (!job_is_preempt_suspended(job))
        return;
    GArray *preempt_suspended = cluster->preemptors->preempt_suspended;
    for (guint i = 0; i < preempt_suspended->len; i++)
        if (g_array_index(preempt_suspended, uint64_t, i) == job->record.id)
            return;
    g_array_append_val(preempt_suspended, job->record.id);
}

void preemptors_invalidate(struct cluster *cluster)
{
    WAITING_PREEMPTOR_FOREACH(waiting_preemptor, cluster)
        waiting_preemptor_clear(waiting_preemptor);
}

void waiting_preemptors_nodes_remove(const struct cluster *cluster, struct bitmap *nodes)
{
    WAITING_PREEMPTOR_FOREACH(waiting_preemptor, cluster)
        for (size_t i = 0; waiting_preemptor->placement && i < waiting_preemptor->placement->count;
             i++)
            bitmap_clear(nodes, waiting_preemptor->placement->nodes[i]);
}

/*
 * Waiting preemptors claim their places only while victims are sought, so listings never count them
 * as used.
 */
static void waiting_preemptors_claim(struct cluster *cluster, bool claim)
{
    WAITING_PREEMPTOR_FOREACH(waiting_preemptor, cluster)
        for (size_t i = 0; waiting_preemptor->placement && i < waiting_preemptor->placement->count;
             i++, cluster->effort++)
            (claim ? inventory_claim : inventory_release)(
                cluster->inventory, waiting_preemptor->placement->nodes[i],
                waiting_preemptor->placement->allocs[i], waiting_preemptor->tenant, CLAIM_ALL);
}

static void awaits_victims_set(struct cluster *cluster, struct job *job, bool awaits)
{
    if (job->record.awaits_victims == awaits)
        return;
    job->record.awaits_victims = awaits;
    job_touch(cluster, job);
}

/* One that must end and not merely stop, or 0 if there is none. */
static uint64_t victim_to_await(const GArray *victims)
{
    for (guint i = victims->len; i-- > 0;)
        if (g_array_index(victims, struct preemptee, i).parts & CLAIM_REST)
            return g_array_index(victims, struct preemptee, i).job->record.id;
    return 0;
}

/* Takes the placement. May free the queue entry. */
static struct job *waiting_preemptor_make(struct cluster *cluster, const struct queue_entry *entry,
                                          struct placement *placement, uint64_t awaited)
{
    struct tenant tenant = queue_entry_tenant(entry);
    struct job *job = array_split_first(cluster, queue_entry_job(entry));
    *waiting_preemptor_obtain(cluster, job->record.id) =
        (struct waiting_preemptor){ job->record.id, awaited, placement, tenant };
    awaits_victims_set(cluster, job, true);
    return job;
}

/*
 * Preempts whom it must, and starts the queue entry's first job or makes it a waiting preemptor.
 * May free the queue entry.
 */
static bool queue_entry_preempt(struct cluster *cluster, const struct queue_entry *entry,
                                const struct bitmap *nodes, GArray *victims)
{
    waiting_preemptors_claim(cluster, true);
    g_autoptr(Placement) placement = victims_choose(cluster, entry, nodes, victims);
    waiting_preemptors_claim(cluster, false);
    if (!placement)
        return false;

    uint64_t awaited = victim_to_await(victims);
    struct job *job =
        awaited ? waiting_preemptor_make(cluster, entry, g_steal_pointer(&placement), awaited)
                : queue_entry_start(cluster, entry, g_steal_pointer(&placement), 0);
    for (guint i = 0; i < victims->len; i++) {
        const struct preemptee *victim = &g_array_index(victims, struct preemptee, i);
        if (!preemptee_is_new_victim(victim))
            continue;
        g_autofree char *label = job_label(victim->job);
        timeline_add(cluster, job, "preempted job %s", label);
        job_preempt(cluster, victim->job, job);
    }
    schedule_want(cluster);
    reviews_run(cluster);
    return true;
}

/* Tries to place a waiting preemptor without any new victim. */
static bool waiting_preemptor_place(struct cluster *cluster, const struct job *job)
{
    for (size_t i = 0; i < job->group->entry_count; i++) {
        const struct queue_entry *entry = &job->group->entries[i];
        if (!queue_entry_is_runnable(cluster, entry))
            continue;
        const struct bitmap *nodes = queue_entry_demand(entry)->candidates;
        g_autoptr(GArray) preemptee = preemptees_find(cluster, entry, nodes);
        for (guint k = preemptee->len; k-- > 0;)
            if (preemptee_is_new_victim(&g_array_index(preemptee, struct preemptee, k)))
                g_array_remove_index_fast(preemptee, k);
        if (queue_entry_preempt(cluster, entry, nodes, preemptee))
            return true;
    }
    return false;
}

/*
 * Whether a victim's node has not registered since a restart. The preemptor then waits for it, and
 * takes no new victims elsewhere.
 */
static bool victim_node_is_unregistered(const struct cluster *cluster, uint64_t preemptor)
{
    for (guint i = 0; i < cluster->nodes->len; i++) {
        const struct node *node = cluster_node(cluster, i);
        g_autoptr(GPtrArray) jobs = node->agent ? NULL : node_jobs(node);
        for (guint k = 0; jobs && k < jobs->len; k++)
            if (((const struct job *)jobs->pdata[k])->record.run->preemptor == preemptor)
                return true;
    }
    return false;
}

/* Returns whether the job is still a waiting preemptor. */
static bool waiting_preemptor_run(struct cluster *cluster,
                                  struct waiting_preemptor *waiting_preemptor)
{
    struct job *job = job_find(cluster, waiting_preemptor->job_id);
    if (!job)
        return false;
    if (job->group && job->record.awaits_victims) {
        const struct job *awaited = job_find(cluster, waiting_preemptor->awaited);
        if (waiting_preemptor->placement && awaited && job_is_ending(awaited))
            return true;
        waiting_preemptor_clear(waiting_preemptor);
        if (waiting_preemptor_place(cluster, job) ||
            victim_node_is_unregistered(cluster, job->record.id))
            return job->record.awaits_victims;
    }
    awaits_victims_set(cluster, job, false);
    reviews_run(cluster);
    return false;
}

void waiting_preemptors_run(struct cluster *cluster)
{
    for (guint i = 0; waiting_preemptor_at(cluster, i);)
        if (waiting_preemptor_run(cluster, waiting_preemptor_at(cluster, i)))
            i++;
        else
            g_array_remove_index(cluster->preemptors->waiting_preemptors, i);
}

static void protected_job_plan(struct cluster *cluster, struct protected_job *protected_job)
{
    const struct bitmap *claim = demand_claim(queue_entry_demand(protected_job->entry));
    if (cluster->config->strict_order) {
        protected_job->nodes = bitmap_copy(claim);
        return;
    }
    g_autoptr(GArray) preemptee = preemptees_find(cluster, protected_job->entry, claim);
    struct opening opening = backfill_opening_without(cluster, protected_job->entry, preemptee);
    protected_job->nodes = bitmap_new(claim->size);
    protected_job->start = opening.start;
    for (size_t i = 0; opening.placement && i < opening.placement->count; i++)
        bitmap_set(protected_job->nodes, opening.placement->nodes[i]);
    placement_free(opening.placement);
}

/* Each is planned alone, so one that wants the nodes of an earlier one must be put after it. */
static void protected_job_defer(struct protected_job *protected_job,
                                const struct protected_job *earlier)
{
    if (earlier->nodes && bitmap_intersects(earlier->nodes, protected_job->nodes))
        protected_job->start = MAX(protected_job->start, earlier->start);
}

static void protected_job_respect(struct cluster *cluster, struct protected_job *protected_jobs,
                                  size_t index, const struct queue_entry *entry,
                                  struct bitmap *nodes)
{
    struct protected_job *protected_job = &protected_jobs[index];
    if (!bitmap_intersects(nodes, demand_claim(queue_entry_demand(protected_job->entry))) ||
        preempt_class_preempts(cluster, preempt_class_of_entry(cluster, entry),
                               preempt_class_of_entry(cluster, protected_job->entry)))
        return;
    if (!protected_job->nodes)
        protected_job_plan(cluster, protected_job);
    for (size_t i = 0; i < index; i++)
        protected_job_defer(protected_job, &protected_jobs[i]);
    uint32_t minutes =
        minutes_granted(cluster, job_terms(queue_entry_job(entry)), entry->shape_part);
    if (minutes == MINUTES_UNLIMITED || cluster->now + 60 * (int64_t)minutes > protected_job->start)
        bitmap_and_not(nodes, protected_job->nodes);
}

/* Jobs that are merely completing are no reason to leave the ordinary order. */
static bool preemption_is_involved(const GArray *preemptee)
{
    for (guint i = 0; i < preemptee->len; i++) {
        const Job *record = &g_array_index(preemptee, struct preemptee, i).job->record;
        if (!record->completing || record->run->preempt_time)
            return true;
    }
    return false;
}

static bool queue_entry_preempt_try(struct cluster *cluster, const struct queue_entry *entry,
                                    const struct bitmap *allowed,
                                    struct protected_job *protected_jobs, size_t count)
{
    g_autoptr(Bitmap) nodes = bitmap_copy(queue_entry_demand(entry)->candidates);
    bitmap_and(nodes, allowed);
    g_autoptr(GArray) preemptee = preemptees_find(cluster, entry, nodes);
    if (!preemption_is_involved(preemptee))
        return false;
    for (size_t i = 0; i < count; i++)
        protected_job_respect(cluster, protected_jobs, i, entry, nodes);
    return queue_entry_preempt(cluster, entry, nodes, preemptee);
}

static bool queue_preempt_try(struct cluster *cluster, const struct bitmap *allowed)
{
    struct protected_job protected_jobs[MAX_PROTECTED_JOBS];
    size_t count = 0, searches = 0;
    uint64_t walk = ++cluster->walks;
    for (struct queue_entry *entry = queue_entry_from(cluster->queue, NULL); entry;
         entry = queue_entry_next(entry)) {
        bool may_preempt =
            preempt_class_may_preempt(cluster, preempt_class_of_entry(cluster, entry));
        bool is_protected = count < MIN(MAX_PROTECTED_JOBS, cluster->config->protected_jobs);
        const Shape *request = entry->group->shape->request;
        if (entry->group->waiting_preemptor)
            licenses_claim(cluster, request, walk);
        if (!(may_preempt || is_protected) || entry->group->waiting_preemptor ||
            !queue_entry_is_runnable(cluster, entry))
            continue;
        if (may_preempt && !licenses_are_claimed(cluster, request, walk) &&
            queue_entry_preempt_try(cluster, entry, allowed, protected_jobs, count))
            break;
        if (may_preempt && (++searches == MAX_SEARCHES || cluster->effort > MAX_EFFORT))
            break;
        if (is_protected && queue_entry_licenses_claim(cluster, entry, walk))
            protected_jobs[count++] = (struct protected_job){ entry };
    }
    while (count)
        g_free(protected_jobs[--count].nodes);
    return cluster->pass_wanted;
}

static bool preemptor_is_waiting(const struct cluster *cluster, const struct job *victim)
{
    const struct job *preemptor = job_find(cluster, victim->record.run->preemptor);
    return preemptor && preemptor->record.awaits_victims;
}

static void preempt_suspended_resume(struct cluster *cluster)
{
    GArray *preempt_suspended = cluster->preemptors->preempt_suspended;
    for (guint i = 0; i < preempt_suspended->len;) {
        struct job *job = job_find(cluster, g_array_index(preempt_suspended, uint64_t, i));
        if (job && job_is_preempt_suspended(job) && !job_is_ending(job) &&
            !preemptor_is_waiting(cluster, job) && allocs_cpus_are_free(cluster, job)) {
            timeline_add(cluster, job, "resumed after preemption");
            job_resume(cluster, job);
        }
        if (job && job_is_preempt_suspended(job))
            i++;
        else
            g_array_remove_index(preempt_suspended, i);
    }
    reviews_run(cluster);
}

void preemptors_run(struct cluster *cluster, const struct bitmap *allowed)
{
    if (!cluster->config->preempt.type || !queue_preempt_try(cluster, allowed))
        preempt_suspended_resume(cluster);
}
