/*
 * Keeps the ledger in step with the jobs. Any change to the registry or the configuration has them
 * all counted afresh, so nothing here follows an account that moves or a limit that changes.
 */
#include "cluster/clock.h"
#include "cluster/policy.h"
#include "model/weights.h"

enum { UNLIMITED_SECONDS = 365 * 24 * 3600 }; /* What a job with no time limit is promised. */
enum { CATCH_UP_SECONDS = 10 }; /* For nodes to report what ended while the controller was away. */

/* What a running or suspended job added, so that just the same can be taken away. */
struct posting {
    const struct rulebook *book;
    Tres *tres;
    double billing;
    int64_t time;
    int64_t seconds_left; /* At that time. */
    bool is_running;
    size_t node_count;
    uint32_t nodes[];
};

static void posting_free(void *posting)
{
    message_free(((struct posting *)posting)->tres);
    g_free(posting);
}

struct policy *policy_new(void)
{
    struct policy *policy = g_new(struct policy, 1);
    *policy = (struct policy){
        .ledger = ledger_new(),
        .overdraft_due = NEVER,
        .postings = g_hash_table_new_full(NULL, NULL, NULL, posting_free),
        .capacities = g_ptr_array_new_with_free_func(message_free),
    };
    return policy;
}

void policy_free(struct policy *policy)
{
    g_clear_pointer(&policy->tres_weights, g_array_unref);
    g_ptr_array_unref(policy->capacities);
    g_hash_table_unref(policy->postings);
    ledger_free(policy->ledger);
    g_free(policy);
}

struct ledger *cluster_ledger(struct cluster *cluster)
{
    return cluster->policy->ledger;
}

/* NULL if its partition has left the configuration. */
static struct posting *posting_new(struct cluster *cluster, const struct job *job)
{
    const Run *run = job->record.run;
    int index = config_partition_find(cluster->config, run->partition);
    if (index < 0)
        return NULL;
    const PartitionInfo *partition = cluster_partition(cluster, index)->info;
    struct posting *posting = g_malloc(sizeof(*posting) + run->n_shares * sizeof(uint32_t));
    g_autofree Share **kept = g_new(Share *, run->n_shares);
    size_t kept_count = 0;
    for (size_t i = 0; i < run->n_shares; i++)
        if (!run->shares[i]->surrendered)
            kept[kept_count++] = run->shares[i];
    Tres *tres = shares_tres(job->shape, partition, kept, kept_count);
    bool is_running = job->record.state == JOB__STATE__RUNNING;
    *posting = (struct posting){
        .book = charge_rulebook(cluster, job->charge, index),
        .tres = tres,
        .billing = billing_of(tres, partition->billing_weights, cluster->config->priority.flags),
        .time = cluster->now,
        .seconds_left = MIN(job_seconds_left(cluster, job), UNLIMITED_SECONDS),
        .is_running = is_running,
    };
    for (size_t i = 0; job->nodes && i < run->n_shares; i++)
        if (job->nodes[i] && !run->shares[i]->surrendered)
            posting->nodes[posting->node_count++] = (uint32_t)job->nodes[i]->index;
    return posting;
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

static void gauges_move(struct tally *tally, const struct posting *posting, struct gauge unit)
{
    gauge_move(tally_gauge(tally, GAUGE_JOBS), 1, unit);
    gauge_move(tally_gauge(tally, GAUGE_USAGE), posting->billing, unit);
    for (size_t i = 0; i < posting->tres->n_items; i++) {
        const Tres__Item *item = posting->tres->items[i];
        gauge_move(tally_gauge(tally, item->name), (double)item->count, unit);
    }
}

static void posting_count(struct cluster *cluster, const struct posting *posting, int sign)
{
    struct ledger *ledger = cluster->policy->ledger;
    double factor = sign * posting->book->usage_factor;
    int64_t left = posting->seconds_left - (posting->is_running ? cluster->now - posting->time : 0);
    struct gauge unit = { sign, factor * posting->is_running, factor * (double)left };
    for (guint i = 0; i < posting->book->tallies->len; i++) {
        struct tally *tally = posting->book->tallies->pdata[i];
        tally_update(ledger, tally);
        gauges_move(tally, posting, unit);
        tally->submitted += sign;
        tally->releases += sign < 0;
        for (size_t n = 0; tally->nodes && n < posting->node_count; n++)
            tally_node_count(tally, posting->nodes[n], sign);
        if (sign < 0)
            ledger_save_want(ledger, tally);
    }
}

/* Its end was learnt late, and it has been charged until now. */
static void posting_refund(struct cluster *cluster, const struct posting *posting,
                           const Job *record)
{
    if (!posting->is_running || !record->end_time || record->end_time >= cluster->now)
        return;
    int64_t since = MAX(record->end_time, record->run->suspend_time);
    for (guint i = 0; i < posting->book->tallies->len; i++) {
        struct tally *tally = posting->book->tallies->pdata[i];
        double seconds = tally_past_seconds(cluster->policy->ledger, tally, since, cluster->now);
        gauges_move(tally, posting,
                    (struct gauge){ .consumed = -seconds * posting->book->usage_factor });
    }
}

static void waiting_count(struct cluster *cluster, const struct job *job, int sign)
{
    int64_t tasks = job_task_count(job);
    uint64_t visit = ++cluster->policy->visits;
    PROSPECT_FOREACH(prospect, job->shape) {
        const GPtrArray *tallies =
            charge_rulebook(cluster, job->charge, prospect->partition)->tallies;
        for (guint i = 0; i < tallies->len; i++) {
            struct tally *tally = tallies->pdata[i];
            if (tally->visit == visit)
                continue;
            tally->visit = visit;
            tally->submitted += sign * tasks;
            tally->accruing += sign * (int64_t)job->accrues;
        }
    }
}

static void overdraft_foresee(struct cluster *cluster, const struct posting *posting)
{
    int64_t date = rulebook_overdraft_date(cluster, posting->book);
    cluster->policy->overdraft_due = MIN(cluster->policy->overdraft_due, date);
}

static void job_count(struct cluster *cluster, struct job *job, int sign)
{
    struct policy *policy = cluster->policy;
    struct posting *posting = sign < 0 ? g_hash_table_lookup(policy->postings, job) : NULL;
    if (posting) {
        posting_count(cluster, posting, -1);
        posting_refund(cluster, posting, &job->record);
        g_hash_table_remove(policy->postings, job);
        policy->easings++;
        if (limits_are_enforced(cluster))
            schedule_want(cluster);
    } else if (job->record.state == JOB__STATE__PENDING) {
        waiting_count(cluster, job, sign);
    } else if (sign > 0 && job_is_active(job) && (posting = posting_new(cluster, job))) {
        posting_count(cluster, posting, 1);
        g_hash_table_insert(policy->postings, job, posting);
        overdraft_foresee(cluster, posting);
    }
}

void job_usage_count(struct cluster *cluster, struct job *job, int sign)
{
    if (policy_refresh(cluster) && job->is_counted != (sign > 0))
        job_count(cluster, job, sign);
    job->is_counted = sign > 0;
    job->accrues &= job->record.state == JOB__STATE__PENDING;
}

static void jobs_recount(struct cluster *cluster)
{
    struct policy *policy = cluster->policy;
    g_hash_table_remove_all(policy->postings);
    GHashTableIter each;
    g_hash_table_iter_init(&each, cluster->charges);
    for (void *charge; g_hash_table_iter_next(&each, &charge, NULL);)
        charge_rulebooks_drop(charge);
    ledger_reopen(policy->ledger, cluster->registry, cluster->config);
    policy->is_stale = false;
    policy->revision = registry_revision(cluster->registry);
    policy->is_kept = limits_are_enforced(cluster) || priorities_are_weighed(cluster->config) ||
                      !registry_is_pristine(cluster->registry);
    policy->easings++;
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
static void posting_catch_up(void *key, void *value, void *context)
{
    const struct posting *posting = value;
    const Run *run = ((const struct job *)key)->record.run;
    for (guint i = 0; posting->is_running && i < posting->book->tallies->len; i++) {
        struct tally *tally = posting->book->tallies->pdata[i];
        int64_t since = MAX(tally->restored_time, MAX(run->start_time, run->suspend_time));
        double seconds = (double)MAX(posting->time - since, 0);
        gauges_move(tally, posting,
                    (struct gauge){ .consumed = seconds * posting->book->usage_factor });
    }
}

void policy_begin(struct cluster *cluster)
{
    cluster->policy->has_begun = true;
    jobs_recount(cluster);
    g_hash_table_foreach(cluster->policy->postings, posting_catch_up, NULL);
    cluster->policy->overdraft_due = cluster->now;
}

void policy_dates_move(struct cluster *cluster, int64_t seconds)
{
    struct policy *policy = cluster->policy;
    GHashTableIter each;
    g_hash_table_iter_init(&each, policy->postings);
    for (void *posting; g_hash_table_iter_next(&each, NULL, &posting);)
        ((struct posting *)posting)->time += seconds;
    policy->period_start += seconds;
    if (policy->overdraft_due != NEVER)
        policy->overdraft_due += seconds;
    ledger_dates_move(policy->ledger, seconds);
}

/* Without the safe rule, jobs run until their account or QOS has consumed all that it may. */
static void overdrawn_jobs_end(struct cluster *cluster)
{
    g_autoptr(GPtrArray) doomed = g_ptr_array_new();
    GHashTableIter each;
    g_hash_table_iter_init(&each, cluster->policy->postings);
    for (void *job, *posting; g_hash_table_iter_next(&each, &job, &posting);)
        if (rulebook_overdrawn(cluster, ((struct posting *)posting)->book,
                               ((struct posting *)posting)->tres))
            g_ptr_array_add(doomed, job);
    jobs_sort(doomed);
    for (guint i = 0; i < doomed->len; i++) {
        struct job *job = doomed->pdata[i];
        const struct posting *posting = g_hash_table_lookup(cluster->policy->postings, job);
        const struct quota *quota = rulebook_overdrawn(cluster, posting->book, posting->tres);
        job_conclude(cluster, job,
                     (struct conclusion){ JOB__STATE__TIMEOUT, quota->reason, quota->cause });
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
    overdrawn_jobs_end(cluster);
    GHashTableIter each;
    g_hash_table_iter_init(&each, policy->postings);
    for (void *posting; g_hash_table_iter_next(&each, NULL, &posting);)
        overdraft_foresee(cluster, posting);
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
            policy->easings++; /* Usage has decayed, and running jobs have less time left. */
            schedule_want(cluster);
        }
        ledger_save_want(policy->ledger, NULL);
        priorities_renew(cluster);
    }
    if (cluster->now >= policy->overdraft_due)
        overdrafts_check(cluster);
    priorities_sweep(cluster);
    return policy->is_sweeping ? cluster->now
                               : MIN(policy->period_start + period, policy->overdraft_due);
}
