/*
 * Keeps the ledger in step with the jobs. Any change to the registry or the configuration has them
 * all counted afresh, so nothing here follows an account that moves or a limit that changes.
 */
#include "config/tres_weights.h"
#include "core/policy/private.h"

enum { UNLIMITED_SECONDS = 365 * 24 * 3600 }; /* What a job with no time limit is promised. */
enum { CATCH_UP_SECONDS = 10 }; /* For nodes to report what ended while the controller was away. */

/* What a running or suspended job added, so that just the same can be taken away. */
struct usage_entry {
    const struct effective_limits *limits;
    Tres *tres;
    double billing;
    int64_t time;
    int64_t seconds_left; /* At that time. */
    bool is_running;
    size_t node_count;
    uint32_t nodes[];
};

static void usage_entry_free(void *usage_entry)
{
    message_free(((struct usage_entry *)usage_entry)->tres);
    g_free(usage_entry);
}

struct policy *policy_new(void)
{
    struct policy *policy = g_new(struct policy, 1);
    *policy = (struct policy){
        .overdraft_due = NEVER,
        .usage_entries = g_hash_table_new_full(NULL, NULL, NULL, usage_entry_free),
        .capacities = g_ptr_array_new_with_free_func(message_free),
    };
    return policy;
}

void policy_free(struct policy *policy)
{
    g_clear_pointer(&policy->tres_weights, g_array_unref);
    g_ptr_array_unref(policy->capacities);
    g_hash_table_unref(policy->usage_entries);
    g_free(policy);
}

void policy_invalidate(struct policy *policy)
{
    policy->is_stale = true;
}

void policy_relax(struct policy *policy)
{
    policy->relax_count++;
}

void policy_end(struct policy *policy)
{
    policy->has_begun = policy->is_kept = false;
}

/* NULL if its partition has left the configuration. */
static struct usage_entry *usage_entry_new(struct cluster *cluster, const struct job *job)
{
    const Run *run = job->record.run;
    int index = config_partition_find(cluster->config, run->partition);
    if (index < 0)
        return NULL;
    const PartitionInfo *partition = cluster_partition(cluster, index)->info;
    struct usage_entry *usage_entry =
        g_malloc(sizeof(*usage_entry) + run->n_allocs * sizeof(uint32_t));
    g_autofree NodeAlloc **kept = g_new(NodeAlloc *, run->n_allocs);
    size_t kept_count = 0;
    for (size_t i = 0; i < run->n_allocs; i++)
        if (!run->allocs[i]->given_up)
            kept[kept_count++] = run->allocs[i];
    Tres *tres = allocs_tres(job->shape, partition, kept, kept_count);
    bool is_running = job->record.state == JOB__STATE__RUNNING;
    *usage_entry = (struct usage_entry){
        .limits = assoc_qos_limits(cluster, job->assoc_qos, index),
        .tres = tres,
        .billing = billing_of(tres, partition->billing_weights, cluster->config->priority.flags),
        .time = cluster->now,
        .seconds_left = MIN(job_seconds_left(cluster, job), UNLIMITED_SECONDS),
        .is_running = is_running,
    };
    for (size_t i = 0; job->nodes && i < run->n_allocs; i++)
        if (job->nodes[i] && !run->allocs[i]->given_up)
            usage_entry->nodes[usage_entry->node_count++] = (uint32_t)job->nodes[i]->index;
    return usage_entry;
}

/* A change to each gauge of a tally, for one unit of its resource. */
static void gauge_move(struct gauge *gauge, double amount, struct gauge unit)
{
    gauge->held += amount * unit.held;
    gauge->rate += amount * unit.rate;
    gauge->promised += amount * unit.promised;
    gauge->consumed = MAX(gauge->consumed + amount * unit.consumed, 0);
    if (gauge->held < 1e-6) /* Rounding must not leave it consuming for ever. */
        *gauge = (struct gauge){ .consumed = gauge->consumed };
}

static void gauges_move(struct tally *tally, const struct usage_entry *usage_entry,
                        struct gauge unit)
{
    gauge_move(tally_gauge(tally, GAUGE_JOBS), 1, unit);
    gauge_move(tally_gauge(tally, GAUGE_USAGE), usage_entry->billing, unit);
    for (size_t i = 0; i < usage_entry->tres->n_items; i++) {
        const Tres__Item *item = usage_entry->tres->items[i];
        gauge_move(tally_gauge(tally, item->name), (double)item->count, unit);
    }
}

static void usage_entry_count(struct cluster *cluster, const struct usage_entry *usage_entry,
                              int sign)
{
    struct ledger *ledger = cluster->ledger;
    double factor = sign * usage_entry->limits->usage_factor;
    int64_t left = usage_entry->seconds_left -
                   (usage_entry->is_running ? cluster->now - usage_entry->time : 0);
    struct gauge unit = { sign, factor * usage_entry->is_running, factor * (double)left };
    for (guint i = 0; i < usage_entry->limits->tallies->len; i++) {
        struct tally *tally = usage_entry->limits->tallies->pdata[i];
        tally_update(ledger, tally);
        gauges_move(tally, usage_entry, unit);
        tally->submitted += sign;
        tally->releases += sign < 0;
        for (size_t n = 0; tally->nodes && n < usage_entry->node_count; n++)
            tally_node_count(tally, usage_entry->nodes[n], sign);
        if (sign < 0)
            ledger_save_want(ledger, tally);
    }
}

/* Its end was learnt late, and it has been charged until now. */
static void usage_entry_refund(struct cluster *cluster, const struct usage_entry *usage_entry,
                               const Job *record)
{
    if (!usage_entry->is_running || !record->end_time || record->end_time >= cluster->now)
        return;
    int64_t since = MAX(record->end_time, record->run->suspend_time);
    for (guint i = 0; i < usage_entry->limits->tallies->len; i++) {
        struct tally *tally = usage_entry->limits->tallies->pdata[i];
        double seconds = tally_past_seconds(cluster->ledger, tally, since, cluster->now);
        gauges_move(tally, usage_entry,
                    (struct gauge){ .consumed = -seconds * usage_entry->limits->usage_factor });
    }
}

static void waiting_count(struct cluster *cluster, const struct job *job, int sign)
{
    int64_t tasks = job_task_count(job);
    uint64_t mark = ++cluster->policy->last_mark;
    SHAPE_PART_FOREACH(shape_part, job->shape) {
        const GPtrArray *tallies =
            assoc_qos_limits(cluster, job->assoc_qos, shape_part->partition)->tallies;
        for (guint i = 0; i < tallies->len; i++) {
            struct tally *tally = tallies->pdata[i];
            if (tally->mark == mark)
                continue;
            tally->mark = mark;
            tally->submitted += sign * tasks;
            tally->accruing += sign * (int64_t)job->accrues;
        }
    }
}

static void overdraft_foresee(struct cluster *cluster, const struct usage_entry *usage_entry)
{
    int64_t date = effective_limits_overdraft_date(cluster, usage_entry->limits);
    cluster->policy->overdraft_due = MIN(cluster->policy->overdraft_due, date);
}

static void job_count(struct cluster *cluster, struct job *job, int sign)
{
    struct policy *policy = cluster->policy;
    struct usage_entry *usage_entry =
        sign < 0 ? g_hash_table_lookup(policy->usage_entries, job) : NULL;
    if (usage_entry) {
        usage_entry_count(cluster, usage_entry, -1);
        usage_entry_refund(cluster, usage_entry, &job->record);
        g_hash_table_remove(policy->usage_entries, job);
        policy->relax_count++;
        if (limits_are_enforced(cluster))
            schedule_want(cluster);
    } else if (job->record.state == JOB__STATE__PENDING) {
        waiting_count(cluster, job, sign);
    } else if (sign > 0 && job_is_active(job) && (usage_entry = usage_entry_new(cluster, job))) {
        usage_entry_count(cluster, usage_entry, 1);
        g_hash_table_insert(policy->usage_entries, job, usage_entry);
        overdraft_foresee(cluster, usage_entry);
    }
}

void job_usage_count(struct cluster *cluster, struct job *job, int sign)
{
    if (policy_refresh(cluster) && job->is_counted != (sign > 0))
        job_count(cluster, job, sign);
    job->is_counted = sign > 0;
    job->accrues &= job->record.state == JOB__STATE__PENDING;
}

void placement_usage_count(struct cluster *cluster, const struct queue_entry *entry,
                           const struct placement *placement, uint32_t minutes, int sign)
{
    if (!limits_are_enforced(cluster) || !policy_refresh(cluster))
        return;
    const struct effective_limits *limits =
        assoc_qos_limits(cluster, entry->group->assoc_qos, entry->shape_part->partition);
    AUTO_MESSAGE Tres *tres =
        allocs_tres(entry->group->shape, shape_part_info(cluster, entry->shape_part),
                    placement->allocs, placement->count);
    double seconds = MIN(60.0 * minutes, UNLIMITED_SECONDS);
    struct gauge unit = { .held = sign, .promised = sign * limits->usage_factor * seconds };
    for (guint i = 0; i < limits->tallies->len; i++) {
        struct tally *tally = limits->tallies->pdata[i];
        tally_update(cluster->ledger, tally);
        gauges_move(tally, &(struct usage_entry){ .tres = tres }, unit);
        for (size_t n = 0; tally->nodes && n < placement->count; n++)
            tally_node_count(tally, placement->nodes[n], sign);
    }
}

static void jobs_recount(struct cluster *cluster)
{
    struct policy *policy = cluster->policy;
    g_hash_table_remove_all(policy->usage_entries);
    assoc_qos_limits_drop_all(cluster);
    ledger_reopen(cluster->ledger, cluster->registry, cluster->config);
    policy->is_stale = false;
    policy->revision = registry_revision(cluster->registry);
    policy->is_kept = limits_are_enforced(cluster) || priorities_are_weighed(cluster->config) ||
                      !registry_is_default(cluster->registry);
    policy->relax_count++;
    priorities_reopen(cluster);
    JOB_FOREACH(job, cluster)
        if (policy->is_kept && job->is_counted)
            job_count(cluster, job, 1);
}

bool policy_refresh(struct cluster *cluster)
{
    struct policy *policy = cluster->policy;
    if (policy->has_begun &&
        (policy->is_stale || policy->revision != registry_revision(cluster->registry)))
        jobs_recount(cluster);
    return policy->is_kept;
}

/* Adds what a restored job has consumed since each of its tallies was saved. */
static void usage_entry_catch_up(void *key, void *value, void *context)
{
    const struct usage_entry *usage_entry = value;
    const Run *run = ((const struct job *)key)->record.run;
    for (guint i = 0; usage_entry->is_running && i < usage_entry->limits->tallies->len; i++) {
        struct tally *tally = usage_entry->limits->tallies->pdata[i];
        int64_t since = MAX(tally->restored_time, MAX(run->start_time, run->suspend_time));
        double seconds = (double)MAX(usage_entry->time - since, 0);
        gauges_move(tally, usage_entry,
                    (struct gauge){ .consumed = seconds * usage_entry->limits->usage_factor });
    }
}

void policy_begin(struct cluster *cluster)
{
    cluster->policy->has_begun = true;
    jobs_recount(cluster);
    g_hash_table_foreach(cluster->policy->usage_entries, usage_entry_catch_up, NULL);
    cluster->policy->overdraft_due = cluster->now;
}

void policy_dates_move(struct cluster *cluster, int64_t seconds)
{
    struct policy *policy = cluster->policy;
    GHashTableIter each;
    g_hash_table_iter_init(&each, policy->usage_entries);
    for (void *usage_entry; g_hash_table_iter_next(&each, NULL, &usage_entry);)
        ((struct usage_entry *)usage_entry)->time += seconds;
    policy->period_start += seconds;
    if (policy->overdraft_due != NEVER)
        policy->overdraft_due += seconds;
    ledger_dates_move(cluster->ledger, seconds);
}

/*
 * Without AccountingStorageEnforce=safe, jobs run until their account or QOS has used up its limit.
 */
static void over_budget_jobs_end(struct cluster *cluster)
{
    g_autoptr(GPtrArray) to_end = g_ptr_array_new();
    GHashTableIter each;
    g_hash_table_iter_init(&each, cluster->policy->usage_entries);
    for (void *job, *usage_entry; g_hash_table_iter_next(&each, &job, &usage_entry);)
        if (effective_limits_exhausted(cluster, ((struct usage_entry *)usage_entry)->limits,
                                       ((struct usage_entry *)usage_entry)->tres))
            g_ptr_array_add(to_end, job);
    jobs_sort(to_end);
    for (guint i = 0; i < to_end->len; i++) {
        struct job *job = to_end->pdata[i];
        const struct usage_entry *usage_entry =
            g_hash_table_lookup(cluster->policy->usage_entries, job);
        const struct quota *quota =
            effective_limits_exhausted(cluster, usage_entry->limits, usage_entry->tres);
        job_end(cluster, job,
                (struct job_result){ JOB__STATE__TIMEOUT, quota->reason, quota->cause });
    }
    reviews_run(cluster);
}

static void overdrafts_check(struct cluster *cluster)
{
    struct policy *policy = cluster->policy;
    /* Jobs that ended meanwhile are still being charged, and others must not be ended for that. */
    int64_t back_for = clock_last_absence(cluster).seconds_since_end;
    if (back_for < CATCH_UP_SECONDS) {
        policy->overdraft_due = cluster->now + CATCH_UP_SECONDS - back_for;
        return;
    }
    policy->overdraft_due = NEVER;
    if (!limits_are_enforced(cluster))
        return;
    over_budget_jobs_end(cluster);
    GHashTableIter each;
    g_hash_table_iter_init(&each, policy->usage_entries);
    for (void *usage_entry; g_hash_table_iter_next(&each, NULL, &usage_entry);)
        overdraft_foresee(cluster, usage_entry);
}

int64_t policy_advance(struct cluster *cluster)
{
    struct policy *policy = cluster->policy;
    if (!policy_refresh(cluster) || !cluster->unfinished_tasks)
        return NEVER;
    uint32_t period = cluster->config->priority.period_seconds;
    if (!policy->is_sweeping &&
        (cluster->now >= policy->period_start + period || cluster->now < policy->period_start)) {
        if (limits_are_enforced(cluster)) {
            overdrafts_check(cluster);
            policy->relax_count++; /* Usage has decayed, and running jobs have less time left. */
            schedule_want(cluster);
        }
        ledger_save_want(cluster->ledger, NULL);
        priorities_renew(cluster);
    }
    if (cluster->now >= policy->overdraft_due)
        overdrafts_check(cluster);
    priorities_sweep(cluster);
    return policy->is_sweeping ? cluster->now
                               : MIN(policy->period_start + period, policy->overdraft_due);
}
