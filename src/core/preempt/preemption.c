/* Who may preempt whom, and what becomes of a victim. */

#include <signal.h>

#include "base/names.h"
#include "core/preempt/private.h"
#include "model/entity.h"

static bool is_by_qos(const struct cluster *cluster)
{
    return cluster->config->preempt.type == PREEMPT_BY_QOS;
}

static struct preempt_class preempt_class_of(const struct cluster *cluster, const struct job *job,
                                             int partition)
{
    return (
        struct preempt_class){ partition < 0 ? NULL : cluster_partition(cluster, partition)->info,
                               assoc_qos_qos_find(cluster, job->assoc_qos), job->record.priority };
}

struct preempt_class preempt_class_of_run(const struct cluster *cluster, const struct job *job)
{
    return preempt_class_of(cluster, job,
                            config_partition_find(cluster->config, job->record.run->partition));
}

struct preempt_class preempt_class_of_entry(const struct cluster *cluster,
                                            const struct queue_entry *entry)
{
    return preempt_class_of(cluster, queue_entry_job(entry), entry->shape_part->partition);
}

uint32_t preempt_class_priority(const struct cluster *cluster, struct preempt_class preempt_class)
{
    if (!is_by_qos(cluster))
        return preempt_class.partition ? preempt_class.partition->priority_tier : 0;
    return entity_priority(preempt_class.qos);
}

/* A partition with PreemptMode=OFF shields its jobs whatever their QOS. */
static uint32_t preempt_class_mode(const struct cluster *cluster,
                                   struct preempt_class preempt_class)
{
    const struct preempt_config *config = &cluster->config->preempt;
    if (!config->type || !preempt_class.partition ||
        preempt_class.partition->preempt_mode & PREEMPT_OFF)
        return PREEMPT_OFF;
    uint32_t own = preempt_class.partition->preempt_mode;
    if (is_by_qos(cluster))
        own = preempt_class.qos ? preempt_mode_of(preempt_class.qos->preempt_mode) : 0;
    return own | (own & PREEMPT_ACTIONS ? config->mode & ~PREEMPT_ACTIONS : config->mode);
}

static uint32_t mode_action(uint32_t mode)
{
    return mode & PREEMPT_ACTIONS & ~PREEMPT_OFF;
}

static bool preempt_class_is_above(const struct cluster *cluster, struct preempt_class one,
                                   struct preempt_class other, uint32_t mode)
{
    if (!is_by_qos(cluster))
        return preempt_class_priority(cluster, one) > preempt_class_priority(cluster, other);
    if (!one.qos || !other.qos)
        return false;
    if (one.qos == other.qos)
        return mode & PREEMPT_WITHIN && one.priority > other.priority;
    return names_contain(one.qos->preempt, other.qos->name);
}

uint32_t preempt_class_preempts(const struct cluster *cluster, struct preempt_class one,
                                struct preempt_class other)
{
    uint32_t mode = preempt_class_mode(cluster, other);
    if (mode & PREEMPT_PRIORITY && one.priority <= other.priority)
        return 0;
    return preempt_class_is_above(cluster, one, other, mode) ? mode_action(mode) : 0;
}

bool preempt_class_may_preempt(const struct cluster *cluster, struct preempt_class preempt_class)
{
    if (is_by_qos(cluster))
        return preempt_class.qos && (*preempt_class.qos->preempt ||
                                     preempt_class_mode(cluster, preempt_class) & PREEMPT_WITHIN);
    for (guint i = 0; i < cluster->config->partitions->len; i++)
        if (preempt_class_preempts(
                cluster, preempt_class,
                (struct preempt_class){ cluster_partition(cluster, (int)i)->info }))
            return true;
    return false;
}

static uint32_t exempt_seconds(const struct cluster *cluster, struct preempt_class preempt_class)
{
    const PartitionInfo *partition = preempt_class.partition;
    const Entity *owners[] = { partition && *partition->qos ? partition_qos(cluster, partition)
                                                            : NULL,
                               preempt_class.qos };
    for (size_t i = 0; i < G_N_ELEMENTS(owners); i++)
        if (owners[i] && owners[i]->preempt_exempt_seconds)
            return owners[i]->preempt_exempt_seconds;
    return cluster->config->preempt.exempt_seconds;
}

int64_t job_preemptible_time(const struct cluster *cluster, const struct job *job)
{
    if (!cluster->config->preempt.type)
        return NEVER;
    struct preempt_class preempt_class = preempt_class_of_run(cluster, job);
    uint32_t action = mode_action(preempt_class_mode(cluster, preempt_class));
    if (!action)
        return NEVER;
    /* Suspension loses no work, so nothing is exempt from it. */
    return job->record.run->start_time +
           (action == PREEMPT_SUSPEND ? 0 : exempt_seconds(cluster, preempt_class));
}

static uint32_t preempt_class_grace_seconds(const struct cluster *cluster,
                                            struct preempt_class preempt_class)
{
    if (is_by_qos(cluster))
        return preempt_class.qos ? preempt_class.qos->grace_seconds : 0;
    return preempt_class.partition ? preempt_class.partition->grace_seconds : 0;
}

static void victim_warn(struct cluster *cluster, struct job *victim, uint32_t grace_seconds)
{
    AUTO_MESSAGE Details *details = job_details_unpack(victim);
    const Warning *warning = details->warning;
    if (cluster->config->preempt.sends_user_signal && warning && warning->signal) {
        order_signal(cluster, victim, warning->signal,
                     warning->batch_only ? JOB_ACTION__SCOPE__BATCH : JOB_ACTION__SCOPE__STEPS);
    } else if (grace_seconds) {
        order_signal(cluster, victim, SIGCONT, JOB_ACTION__SCOPE__STEPS);
        order_signal(cluster, victim, SIGTERM, JOB_ACTION__SCOPE__STEPS);
    }
}

void job_preempt(struct cluster *cluster, struct job *victim, struct job *preemptor)
{
    struct preempt_class preempt_class = preempt_class_of_run(cluster, victim);
    uint32_t action = mode_action(preempt_class_mode(cluster, preempt_class));
    g_autofree char *label = job_label(preemptor);
    g_autofree char *cause = g_strdup_printf("preempted by job %s", label);
    Run *run = victim->record.run;
    run->preemptor = preemptor->record.id;
    if (action == PREEMPT_SUSPEND) {
        timeline_add(cluster, victim, "%s, and suspended until its CPUs are free", cause);
        job_suspend(cluster, victim);
        allocs_cpus_hold(cluster, victim, true);
        job_reason_set(cluster, victim, JOB__REASON__None, cause);
        return;
    }
    uint32_t grace = preempt_class_grace_seconds(cluster, preempt_class);
    run->preempt_time = cluster->now;
    run->grace_end = cluster->now + grace;
    run->preemption_requeues = action == PREEMPT_REQUEUE && job_may_requeue(cluster, victim);
    const char *verb = run->preemption_requeues ? "requeued" : "cancelled";
    if (grace)
        timeline_add(cluster, victim, "%s, and to be %s in %u s", cause, verb, grace);
    else
        timeline_add(cluster, victim, "%s, and %s", cause, verb);
    job_reason_set(cluster, victim, JOB__REASON__None, cause);
    victim_warn(cluster, victim, grace);
    job_touch(cluster, victim);
}

int64_t preemption_review(struct cluster *cluster, struct job *job)
{
    const Run *run = job->record.run;
    if (run->preempt_time && run->grace_end > cluster->now)
        return run->grace_end;
    if (run->preempt_time) {
        job_end(cluster, job, preemption_result(job));
        return NEVER;
    }
    int64_t preemptible = job_preemptible_time(cluster, job);
    if (preemptible > cluster->now)
        return preemptible;
    if (preemptible > run->start_time)
        schedule_want(cluster);
    return NEVER;
}

static bool alloc_holds_cpu(const NodeAlloc *alloc, size_t cpu)
{
    return cpu / 8 < alloc->cpu_ids.len && alloc->cpu_ids.data[cpu / 8] >> (cpu % 8) & 1;
}

/* Of two preempt-suspended jobs on one CPU, the one that could preempt the other resumes first. */
static bool job_obstructs(const struct cluster *cluster, const struct job *other,
                          const struct job *job)
{
    if (other == job || !other->holds_cpus)
        return false;
    return !job_is_preempt_suspended(other) ||
           preempt_class_preempts(cluster, preempt_class_of_run(cluster, other),
                                  preempt_class_of_run(cluster, job));
}

static bool alloc_cpus_are_free(const struct cluster *cluster, const struct job *job, size_t place)
{
    const NodeAlloc *alloc = job->record.run->allocs[place];
    uint32_t sharers = job->record.run->cpu_sharers;
    size_t cpus = 8 * alloc->cpu_ids.len;
    g_autofree uint32_t *holders = g_new0(uint32_t, cpus);
    GHashTableIter others;
    void *key, *index;
    g_hash_table_iter_init(&others, job->nodes[place]->jobs);
    while (g_hash_table_iter_next(&others, &key, &index)) {
        if (!job_obstructs(cluster, key, job))
            continue;
        const Run *run = ((const struct job *)key)->record.run;
        for (size_t cpu = 0; cpu < cpus; cpu++)
            if (alloc_holds_cpu(alloc, cpu) &&
                alloc_holds_cpu(run->allocs[GPOINTER_TO_SIZE(index)], cpu) &&
                (run->cpu_sharers != sharers || ++holders[cpu] >= sharers))
                return false;
    }
    return true;
}

bool allocs_cpus_are_free(const struct cluster *cluster, const struct job *job)
{
    for (size_t i = 0; i < job->record.run->n_allocs; i++)
        if (job->nodes[i] && !alloc_cpus_are_free(cluster, job, i))
            return false;
    return true;
}
