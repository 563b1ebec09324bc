/*
 * Multifactor priority.
 *
 * Ages and fair shares are read once in each PriorityCalcPeriod, and a job that comes meanwhile is
 * evaluated by the same readings as those that it queues with. A sweep then gives every waiting job
 * its new priority, in slices, and moves only those whose priority has changed.
 */
#include "config/tres_weights.h"
#include "core/policy/private.h"
#include "model/job_filter.h"

enum { JOBS_PER_SLICE = 500, ROWS_PER_PAGE = 1000 };

bool priorities_are_weighed(const struct config *config)
{
    const struct priority_config *weights = &config->priority;
    return weights->is_multifactor &&
           (weights->age_weight || weights->association_weight || weights->fair_share_weight ||
            weights->size_weight || weights->partition_weight || weights->qos_weight ||
            weights->tres_weights);
}

static double top_priority(const struct registry *registry, Entity__Kind kind)
{
    g_autoptr(GPtrArray) all = registry_all(registry, kind);
    uint32_t top = 0;
    for (guint i = 0; i < all->len; i++)
        top = MAX(top, entity_priority(all->pdata[i]));
    return top;
}

void priorities_reopen(struct cluster *cluster)
{
    struct policy *policy = cluster->policy;
    double top_account = top_priority(cluster->registry, ENTITY__KIND__ACCOUNT);
    double top_user = top_priority(cluster->registry, ENTITY__KIND__ASSOCIATION);
    policy->top_association = MAX(top_account, top_user);
    policy->top_qos = top_priority(cluster->registry, ENTITY__KIND__QOS);
    policy->top_partition = 0;
    for (guint i = 0; i < cluster->config->partitions->len; i++)
        policy->top_partition = MAX(policy->top_partition,
                                    cluster_partition(cluster, (int)i)->info->priority_job_factor);
    g_clear_pointer(&policy->tres_weights, g_array_unref);
    policy->tres_weights = weights_parse(cluster->config->priority.tres_weights, NULL);
    g_ptr_array_set_size(policy->capacities, 0);
    priorities_renew(cluster);
}

static void fair_shares_adopt(struct tally *tally)
{
    tally->fair_share_factor = tally->fair_share;
    for (guint i = 0; i < tally->children->len; i++)
        fair_shares_adopt(tally->children->pdata[i]);
}

void priorities_renew(struct cluster *cluster)
{
    struct policy *policy = cluster->policy;
    ledger_fair_share_compute(cluster->ledger, &cluster->config->priority);
    fair_shares_adopt(ledger_root(cluster->ledger));
    policy->period_start = cluster->now;
    policy->is_sweeping = priorities_are_weighed(cluster->config);
    policy->swept = 0;
    policy->renewals++;
}

static const Tres *capacity_of(const struct cluster *cluster, int partition)
{
    struct policy *policy = cluster->policy;
    if (policy->capacities_revision != inventory_revision(cluster->inventory))
        g_ptr_array_set_size(policy->capacities, 0);
    policy->capacities_revision = inventory_revision(cluster->inventory);
    g_ptr_array_set_size(policy->capacities, (int)cluster->config->partitions->len);
    void **capacity = &policy->capacities->pdata[partition];
    return *capacity =
               *capacity ?: partition_capacity(cluster, cluster_partition(cluster, partition));
}

static double part_of(double part, double whole)
{
    return whole > 0 ? CLAMP(part / whole, 0, 1) : 0;
}

static double normalised(const struct cluster *cluster, uint32_t raw_flag, double value, double top)
{
    return cluster->config->priority.flags & raw_flag ? value : part_of(value, top);
}

static double age_factor(const struct cluster *cluster, const Job *job)
{
    const struct priority_config *config = &cluster->config->priority;
    int64_t since =
        config->flags & PRIORITY_ACCRUE_ALWAYS ? job->submit_time : job_accrue_time(job);
    if (!since)
        return 0;
    return part_of((double)(cluster->policy->period_start - since),
                   MAX(config->max_age_seconds, 1));
}

static double size_factor(const struct cluster *cluster, const struct job *job,
                          const struct shape_part *shape_part)
{
    const struct priority_config *config = &cluster->config->priority;
    double size = part_of(job->record.requested_cpus, (double)inventory_cpus(cluster->inventory));
    double breadth = part_of(job->record.requested_nodes, cluster->nodes->len);
    if (config->flags & PRIORITY_SIZE_BY_TIME)
        size = MAX(size, breadth) / minutes_granted(cluster, job_terms(job), shape_part);
    else
        size = (size + breadth) / 2;
    return config->favors_small ? 1 - size : size;
}

static Factors weights_of(const struct priority_config *config)
{
    Factors weights = FACTORS__INIT;
    weights.age = config->age_weight;
    weights.association = config->association_weight;
    weights.fair_share = config->fair_share_weight;
    weights.size = config->size_weight;
    weights.partition = config->partition_weight;
    weights.qos = config->qos_weight;
    return weights;
}

/* The weighted sum of the factors, which it fills in. factors->tres may be NULL. */
static double factors_weigh(struct cluster *cluster, const struct job *job,
                            struct shape_part *shape_part, Factors *factors)
{
    const struct policy *policy = cluster->policy;
    const struct effective_limits *limits =
        assoc_qos_limits(cluster, job->assoc_qos, shape_part->partition);
    const PartitionInfo *partition = shape_part_info(cluster, shape_part);
    factors->age = age_factor(cluster, &job->record);
    factors->association = normalised(cluster, PRIORITY_RAW_ASSOCIATION,
                                      limits->association_priority, policy->top_association);
    factors->fair_share = limits->association ? limits->association->fair_share_factor : 0;
    factors->size = size_factor(cluster, job, shape_part);
    factors->partition = normalised(cluster, PRIORITY_RAW_PARTITION, partition->priority_job_factor,
                                    policy->top_partition);
    factors->qos = normalised(cluster, PRIORITY_RAW_QOS, limits->qos_priority, policy->top_qos);

    Factors weights = weights_of(&cluster->config->priority);
    double sum = weights.age * factors->age + weights.association * factors->association +
                 weights.fair_share * factors->fair_share + weights.size * factors->size +
                 weights.partition * factors->partition + weights.qos * factors->qos;
    for (guint i = 0; i < policy->tres_weights->len; i++) {
        const struct weight *weight = &g_array_index(policy->tres_weights, struct weight, i);
        double factor = normalised(
            cluster, PRIORITY_RAW_TRES,
            (double)tres_count(shape_part_tres(job->shape, shape_part), weight->resource),
            (double)tres_count(capacity_of(cluster, shape_part->partition), weight->resource));
        sum += weight->value * factor;
        if (factors->tres)
            factors->tres[i] = factor;
    }
    return sum;
}

static uint32_t priority_from(const Terms *terms, double points)
{
    return terms->fixed_priority
               ?: (uint32_t)CLAMP(points + terms->site_factor - terms->nice, 1, UINT32_MAX - 2);
}

static double best_points(struct cluster *cluster, const struct job *job)
{
    Factors factors = FACTORS__INIT;
    double best = 0;
    SHAPE_PART_FOREACH(shape_part, job->shape) {
        double points = factors_weigh(cluster, job, shape_part, &factors);
        best = MAX(best, points);
    }
    return best;
}

static uint32_t priority_now(struct cluster *cluster, struct job *job)
{
    job_accrual_review(cluster, job);
    return job_terms(job)->hold ? 0 : priority_from(job_terms(job), best_points(cluster, job));
}

void job_priority_review(struct cluster *cluster, struct job *job)
{
    if (priorities_are_weighed(cluster->config) && policy_refresh(cluster))
        job->record.priority = priority_now(cluster, job);
    else
        job->record.priority = job_terms(job)->hold ? 0 : priority_from(job_terms(job), 1);
}

uint32_t job_priority_shortfall(struct cluster *cluster, const struct job *job,
                                struct shape_part *shape_part)
{
    if (shape_parts(job->shape)->len < 2 || !priorities_are_weighed(cluster->config) ||
        !policy_refresh(cluster))
        return 0;
    double here = factors_weigh(cluster, job, shape_part, &(Factors)FACTORS__INIT);
    double shortfall = best_points(cluster, job) - here;
    return (uint32_t)MIN(shortfall, UINT32_MAX);
}

void priorities_sweep(struct cluster *cluster)
{
    struct policy *policy = cluster->policy;
    bool renews_running = cluster->config->priority.flags & PRIORITY_CALCULATE_RUNNING;
    for (int i = 0; policy->is_sweeping && i < JOBS_PER_SLICE; i++) {
        struct job *job = job_after(cluster, policy->swept);
        policy->is_sweeping = job != NULL;
        if (!job)
            return;
        policy->swept = job->record.id;
        if (job_is_waiting(job))
            queue_priority_set(cluster, job, priority_now(cluster, job));
        else if (renews_running && job_is_active(job) && !job_terms(job)->hold)
            job->record.priority = priority_from(job_terms(job), best_points(cluster, job));
    }
}

static PriorityRow *row_new(struct cluster *cluster, const struct job *job,
                            struct shape_part *shape_part)
{
    PriorityRow *row = message_new(&priority_row__descriptor);
    row->job_id = job->record.id;
    row->uid = job->record.uid;
    row->nice = job_terms(job)->nice;
    row->site_factor = job_terms(job)->site_factor;
    message_text_set(&row->partition, shape_part_info(cluster, shape_part)->name);
    message_text_set(&row->account, job_terms(job)->account);
    message_text_set(&row->qos, qos_name_shown(job_terms(job)->qos));
    row->factors = message_new(&factors__descriptor);
    row->factors->n_tres = cluster->policy->tres_weights->len;
    row->factors->tres = g_new(double, row->factors->n_tres);
    row->priority =
        priority_from(job_terms(job), factors_weigh(cluster, job, shape_part, row->factors));
    return row;
}

static bool job_is_listed(struct cluster *cluster, const struct actor *actor, struct job *job,
                          struct job_matcher *matcher)
{
    return job_is_waiting(job) && !job_terms(job)->hold && job->record.eligible_time &&
           job->record.eligible_time <= cluster->now &&
           cluster_job_is_visible(cluster, actor, job_owner(&job->record)) &&
           job_is_matched(matcher, job);
}

PriorityPage *cluster_priorities_list(struct cluster *cluster, const struct actor *actor,
                                      const PriorityQuery *query, GError **error)
{
    const struct priority_config *config = &cluster->config->priority;
    if (!config->is_multifactor) {
        fault_set(error, FAULT__CODE__UNSUPPORTED,
                  "priorities have no factors under PriorityType=priority/basic");
        return NULL;
    }
    g_autoptr(JobMatcher) matcher = job_matcher_new(query->filter, error);
    if (!matcher)
        return NULL;
    policy_refresh(cluster);
    PriorityPage *page = message_new(&priority_page__descriptor);
    Factors weights = weights_of(config);
    page->weights = message_copy(&weights);
    message_text_set(&page->tres_weights, config->tres_weights);
    GPtrArray *rows = g_ptr_array_new();
    struct job *job = job_after(cluster, query->after);
    for (guint seen = 0; job && MAX(seen, rows->len) < ROWS_PER_PAGE; seen++) {
        if (job_is_listed(cluster, actor, job, matcher))
            SHAPE_PART_FOREACH(shape_part, job->shape)
                g_ptr_array_add(rows, row_new(cluster, job, shape_part));
        uint64_t id = job->record.id;
        job = job_after(cluster, id);
        page->resume_after = job ? id : 0;
    }
    page->n_rows = rows->len;
    page->rows = (PriorityRow **)g_ptr_array_free(rows, false);
    return page;
}
