/*
 * Which limits bind a job. The first of these to set a limit on a resource decides it:
 *
 *     the partition's QOS, the job's QOS (ahead of that with OverPartQOS), the association.
 *
 * An association inherits Max limits, and is bound by the Grp limits of every account above it.
 */
#include "base/names.h"
#include "core/policy/private.h"
#include "model/tres.h"

/* Whose jobs a limit of a QOS counts. */
enum scope { WHOLE, EACH_USER, EACH_ACCOUNT };

#define REASONS(association, qos) JOB__REASON__##association, JOB__REASON__##qos

/* In the order in which they are tried. A reason for a resource is that for CPUs. */
static const struct kind {
    Limit__Kind kind;
    enum measure measure;
    enum scope scope;
    Job__Reason association_reason, qos_reason;
} kinds[] = {
    { LIMIT__KIND__MAX_WALL, MEASURE_JOB_MINUTES, WHOLE,
      REASONS(AssocMaxWallDurationPerJobLimit, QOSMaxWallDurationPerJobLimit) },
    { LIMIT__KIND__GRP_SUBMIT, MEASURE_SUBMITTED, WHOLE,
      REASONS(AssocGrpSubmitJobsLimit, QOSGrpSubmitJobsLimit) },
    { LIMIT__KIND__MAX_SUBMIT_PER_ACCOUNT, MEASURE_SUBMITTED, EACH_ACCOUNT,
      REASONS(None, MaxSubmitJobsPerAccount) },
    { LIMIT__KIND__MAX_SUBMIT, MEASURE_SUBMITTED, EACH_USER,
      REASONS(AssocMaxSubmitJobLimit, QOSMaxSubmitJobPerUserLimit) },
    { LIMIT__KIND__GRP_JOBS, MEASURE_HELD, WHOLE, REASONS(AssocGrpJobsLimit, QOSGrpJobsLimit) },
    { LIMIT__KIND__GRP_WALL, MEASURE_CONSUMED, WHOLE, REASONS(AssocGrpWallLimit, QOSGrpWallLimit) },
    { LIMIT__KIND__MAX_JOBS_PER_ACCOUNT, MEASURE_HELD, EACH_ACCOUNT,
      REASONS(None, MaxJobsPerAccount) },
    { LIMIT__KIND__MAX_JOBS, MEASURE_HELD, EACH_USER,
      REASONS(AssocMaxJobsLimit, QOSMaxJobsPerUserLimit) },
    { LIMIT__KIND__GRP_TRES_MINS, MEASURE_CONSUMED, WHOLE,
      REASONS(AssocGrpCPUMinutesLimit, QOSGrpCPUMinutesLimit) },
    { LIMIT__KIND__GRP_TRES, MEASURE_HELD, WHOLE, REASONS(AssocGrpCpuLimit, QOSGrpCpuLimit) },
    { LIMIT__KIND__GRP_TRES_RUN_MINS, MEASURE_PROMISED, WHOLE,
      REASONS(AssocGrpCPURunMinutesLimit, QOSGrpCPURunMinutesLimit) },
    { LIMIT__KIND__MAX_TRES_MINS, MEASURE_JOB_MINUTES, WHOLE,
      REASONS(AssocMaxCpuMinutesPerJobLimit, QOSMaxCpuMinutesPerJobLimit) },
    { LIMIT__KIND__MAX_TRES, MEASURE_JOB, WHOLE,
      REASONS(AssocMaxCpuPerJobLimit, QOSMaxCpuPerJobLimit) },
    { LIMIT__KIND__MAX_TRES_PER_NODE, MEASURE_JOB_NODE, WHOLE,
      REASONS(AssocMaxCpuPerNode, QOSMaxCpuPerNode) },
    { LIMIT__KIND__MIN_TRES, MEASURE_JOB_LEAST, WHOLE, REASONS(None, QOSMinCpuNotSatisfied) },
    { LIMIT__KIND__MAX_TRES_PER_ACCOUNT, MEASURE_HELD, EACH_ACCOUNT,
      REASONS(None, MaxCpuPerAccount) },
    { LIMIT__KIND__MAX_TRES_PER_USER, MEASURE_HELD, EACH_USER,
      REASONS(None, QOSMaxCpuPerUserLimit) },
    { LIMIT__KIND__MAX_TRES_RUN_MINS_PER_ACCOUNT, MEASURE_PROMISED, EACH_ACCOUNT,
      REASONS(None, MaxCpuRunMinsPerAccount) },
    { LIMIT__KIND__MAX_TRES_RUN_MINS_PER_USER, MEASURE_PROMISED, EACH_USER,
      REASONS(None, MaxCpuRunMinsPerUser) },
    { LIMIT__KIND__GRP_JOBS_ACCRUE, MEASURE_ACCRUING, WHOLE },
    { LIMIT__KIND__MAX_JOBS_ACCRUE_PER_ACCOUNT, MEASURE_ACCRUING, EACH_ACCOUNT },
    { LIMIT__KIND__MAX_JOBS_ACCRUE, MEASURE_ACCRUING, EACH_USER },
};

struct builder {
    struct cluster *cluster;
    struct assoc_qos *assoc_qos;
    struct effective_limits *limits;
    const Entity *qos_list[2]; /* In order of precedence. Either may be NULL. */
    size_t overriding;         /* How many of those come before the entity in hand. */
    double limit_factor;
};

static bool is_overridden(const struct builder *builder, Limit__Kind kind, const char *resource)
{
    for (size_t i = 0; i < builder->overriding; i++) {
        const Limit *limit = builder->qos_list[i] ? entity_limit(builder->qos_list[i], kind) : NULL;
        if (limit && (!resource || tres_find(limit->tres, resource)))
            return true;
    }
    return false;
}

static void limits_tally_add(struct effective_limits *limits, struct tally *tally)
{
    if (!g_ptr_array_find(limits->tallies, tally, NULL))
        g_ptr_array_add(limits->tallies, tally);
}

static struct tally *qos_tally(const struct builder *builder, const Entity *qos, enum scope scope)
{
    struct ledger *ledger = builder->cluster->ledger;
    if (scope == WHOLE)
        return ledger_tally(ledger, qos);
    const struct assoc_qos *assoc_qos = builder->assoc_qos;
    g_autofree char *holder = scope == EACH_USER
                                  ? g_strdup_printf("uid %u", assoc_qos->uid)
                                  : g_strdup_printf("account %s", assoc_qos->account_name);
    return ledger_part(ledger, qos, holder);
}

static char *cause_of(const Entity *entity, Limit__Kind kind)
{
    const struct entity_key *key = entity_limit_key(entity->kind, kind);
    g_autofree char *label = entity_label(entity);
    GString *cause = g_string_new(NULL);
    g_string_printf(cause, "%s has %s=", label, key->name);
    entity_key_format(cause, key, entity, false);
    return g_string_free(cause, false);
}

static void quota_add(const struct builder *builder, const struct kind *kind, const Entity *entity,
                      struct tally *tally, const char *resource, double bound)
{
    if (is_overridden(builder, kind->kind, resource))
        return;
    bool is_qos = entity->kind == ENTITY__KIND__QOS;
    int offset = resource ? tres_type(resource) : 0;
    if (kind->measure == MEASURE_JOB_NODE) { /* It has no reasons for nodes and licenses. */
        if (offset == TRES_NODE || offset == TRES_LICENSE)
            return;
        offset -= offset > TRES_NODE;
    }
    if (!is_qos && (kind->kind == LIMIT__KIND__GRP_TRES || kind->kind == LIMIT__KIND__MAX_TRES))
        bound *= builder->limit_factor;
    tally = is_qos ? qos_tally(builder, entity, kind->scope) : tally;
    struct quota quota = {
        .measure = kind->measure,
        .reason = (is_qos ? kind->qos_reason : kind->association_reason) + offset,
        .resource = resource,
        .bound = bound,
        .tally = tally,
        .gauge = tally_gauge(tally, resource ?: GAUGE_JOBS),
        .cause = cause_of(entity, kind->kind),
    };
    struct effective_limits *limits = builder->limits;
    g_array_append_val(limits->quotas, quota);
    limits_tally_add(limits, tally);
    limits->is_timed |= kind->measure == MEASURE_JOB_MINUTES || kind->measure == MEASURE_PROMISED ||
                        kind->measure == MEASURE_CONSUMED;
    limits->bounds_accrual |= kind->measure == MEASURE_ACCRUING;
}

static void limits_add(const struct builder *builder, const Entity *entity, struct tally *tally)
{
    for (const struct kind *kind = kinds; kind < kinds + G_N_ELEMENTS(kinds); kind++) {
        const Limit *limit = entity_limit(entity, kind->kind);
        if (!limit || (entity->kind == ENTITY__KIND__ACCOUNT && limit_is_inherited(kind->kind)))
            continue;
        if (!limit->tres)
            quota_add(builder, kind, entity, tally, NULL, (double)limit->count);
        for (size_t i = 0; limit->tres && i < limit->tres->n_items; i++)
            quota_add(builder, kind, entity, tally, limit->tres->items[i]->name,
                      (double)limit->tres->items[i]->count);
    }
    const Limit *threshold = entity_limit(entity, LIMIT__KIND__MIN_PRIORITY_THRESHOLD);
    if (threshold && !builder->limits->booking_priority)
        builder->limits->booking_priority = threshold->count;
}

static void threshold_add(struct effective_limits *limits, const Entity *qos)
{
    struct quota quota = {
        .measure = MEASURE_FAIR_SHARE,
        .reason = JOB__REASON__QOSUsageThreshold,
        .bound = qos->usage_threshold,
        .tally = limits->association,
        .cause = g_strdup_printf("QOS %s needs a fair share of at least %g", qos->name,
                                 qos->usage_threshold),
    };
    g_array_append_val(limits->quotas, quota);
    limits->denies_overuse = qos_has_flag(qos, "EnforceUsageThreshold");
}

static void quotas_add(struct builder *builder, const Entity *association)
{
    struct effective_limits *limits = builder->limits;
    for (; builder->overriding < G_N_ELEMENTS(builder->qos_list); builder->overriding++) {
        const Entity *qos = builder->qos_list[builder->overriding];
        if (qos)
            limits_add(builder, qos, NULL);
        if (qos && qos->usage_threshold > 0 && association)
            threshold_add(limits, qos);
        limits->denies |= qos_has_flag(qos, "DenyOnLimit");
    }
    for (struct tally *tally = limits->association; association && tally; tally = tally->parent)
        limits_add(builder, tally == limits->association ? association : tally->entity, tally);
}

static void quota_clear(void *quota)
{
    g_free(((struct quota *)quota)->cause);
}

static struct effective_limits *effective_limits_new(struct cluster *cluster,
                                                     struct assoc_qos *assoc_qos,
                                                     const PartitionInfo *partition)
{
    struct ledger *ledger = cluster->ledger;
    const Entity *association = assoc_qos_assoc_find(cluster, assoc_qos, partition->name);
    const Entity *settled = association ? registry_effective(cluster->registry, association) : NULL;
    const Entity *own = assoc_qos_qos_find(cluster, assoc_qos),
                 *local = partition_qos(cluster, partition);
    struct effective_limits *limits = g_new(struct effective_limits, 1);
    *limits = (struct effective_limits){
        .quotas = g_array_new(false, false, sizeof(struct quota)),
        .tallies = g_ptr_array_new(),
        .association = ledger_tally(ledger, association),
        .usage_factor = own ? own->usage_factor : 1,
        .safe_factor = qos_has_flag(own, "UsageFactorSafe") ? own->usage_factor : 1,
        .association_priority = entity_priority(settled),
        .qos_priority = entity_priority(own),
        .booking_priority = qos_has_flag(own, "NoReserve") ? UINT64_MAX : 0,
    };
    g_array_set_clear_func(limits->quotas, quota_clear);
    for (struct tally *tally = limits->association; tally; tally = tally->parent)
        limits_tally_add(limits, tally);
    if (own)
        limits_tally_add(limits, ledger_tally(ledger, own));
    if (local)
        limits_tally_add(limits, ledger_tally(ledger, local));
    bool own_first = qos_has_flag(own, "OverPartQOS");
    struct builder builder = {
        cluster,
        assoc_qos,
        limits,
        { own_first ? own : local, own_first ? local : own },
        .limit_factor = own && own->limit_factor > 0 ? own->limit_factor : 1,
    };
    if (limits_are_enforced(cluster))
        quotas_add(&builder, settled);
    return limits;
}

static void effective_limits_free(void *data)
{
    struct effective_limits *limits = data;
    if (!limits)
        return;
    g_array_unref(limits->quotas);
    g_ptr_array_unref(limits->tallies);
    g_free(limits);
}

struct effective_limits *assoc_qos_limits(struct cluster *cluster, struct assoc_qos *assoc_qos,
                                          int partition)
{
    if (!assoc_qos->limits) {
        assoc_qos->limits = g_ptr_array_new_with_free_func(effective_limits_free);
        g_ptr_array_set_size(assoc_qos->limits, (int)cluster->config->partitions->len);
    }
    void **limits = &assoc_qos->limits->pdata[partition];
    if (!*limits)
        *limits =
            effective_limits_new(cluster, assoc_qos, cluster_partition(cluster, partition)->info);
    return *limits;
}
