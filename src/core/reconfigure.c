/* Putting a configuration in force, under whatever jobs there are. */
#include "base/names.h"
#include "config/source.h"
#include "core/node/node.h"
#include "core/node/overrides.h"
#include "core/placement/placement.h"
#include "core/policy/policy.h"
#include "core/preempt/preempt.h"
#include "core/private.h"
#include "core/reservation/reservation.h"
#include "core/schedule/schedule.h"

/*
 * Groups and shape_parts point into the configuration, so every job queues afresh when it changes.
 */
static void queue_and_shape_parts_reset(struct cluster *cluster)
{
    queue_reset(cluster);
    shapes_parts_drop(cluster);
}

/* A node that a stale file left out for a while must not come back with its drain forgotten. */
static struct node *node_add(struct cluster *cluster, const char *name)
{
    struct node *node = node_new(cluster, name);
    NodeRecord *former = g_hash_table_lookup(cluster->former_nodes, name);
    if (former) {
        g_hash_table_steal(cluster->former_nodes, name);
        message_free(node->record);
        node->record = former;
        effect_node_save(cluster, node);
    }
    return node;
}

/* Moves the nodes that stay into the order of the new configuration, and adds the new ones. */
static GPtrArray *nodes_carry_over(struct cluster *cluster, const struct config *config)
{
    GPtrArray *nodes = g_ptr_array_new_with_free_func(node_free);
    for (guint i = 0; i < config->nodes->len; i++) {
        const char *name = config_node(config, i)->name;
        int old = cluster->config ? config_node_find(cluster->config, name) : -1;
        struct node *node = old < 0 ? node_add(cluster, name)
                                    : g_steal_pointer(&g_ptr_array_index(cluster->nodes, old));
        node->index = i;
        g_ptr_array_add(nodes, node);
    }
    for (guint i = 0; cluster->nodes && i < cluster->nodes->len; i++) {
        const struct node *gone = cluster_node(cluster, i);
        NodeRecord *record = gone ? message_copy(gone->record) : NULL;
        if (record)
            g_hash_table_replace(cluster->former_nodes, record->name, record);
    }
    return nodes;
}

static bool detects_gpus(const struct node_config *config)
{
    return config->node_gres && config->node_gres->detects_gpus;
}

/* A report from before AutoDetect has found no GPUs, and must not drain the node for that. */
static void detection_switch(struct cluster *cluster, struct node *node, bool is_on)
{
    if (!node->agent)
        return;
    if (is_on)
        g_clear_pointer(&node->agent->devices, message_free);
    else if (!node->agent->devices)
        node_launches_resend(cluster, node);
}

/* A state in the file applies when it is new, so as not to undo an administrator's RESUME. */
static void node_configure(struct cluster *cluster, struct node *node, const struct config *before)
{
    const struct node_config *now = node_config(cluster, node);
    int old = before ? config_node_find(before, now->name) : -1;
    NodeUpdate__State state_before =
        old < 0 ? NODE_UPDATE__STATE__UNCHANGED : config_node(before, old)->state;
    if (now->state != NODE_UPDATE__STATE__FUTURE)
        node_future_end(cluster, node);
    if (now->state != state_before && now->state != NODE_UPDATE__STATE__IDLE)
        node_state_set(cluster, node, now->state, now->reason, 0);
    if (old >= 0 && detects_gpus(now) != detects_gpus(config_node(before, old)))
        detection_switch(cluster, node, detects_gpus(now));
    node_hardware_check(cluster, node);
    node_refresh(cluster, node);
}

/* For new nodes or partitions, which it knows by their indexes. The queue must be dissolved. */
static void inventory_rebuild(struct cluster *cluster)
{
    inventory_free(cluster->inventory);
    cluster->inventory = inventory_new(cluster->config);
    backfill_reset(cluster);
    for (guint i = 0; i < cluster->nodes->len; i++) {
        node_refresh(cluster, cluster_node(cluster, i));
        unkillable_allocs_claim(cluster, cluster_node(cluster, i));
    }
    JOB_FOREACH(job, cluster)
        if (job->allocs_held)
            allocs_claim(cluster, job, job->holds_cpus ? CLAIM_ALL : CLAIM_REST);
}

void config_install(struct cluster *cluster, struct config *config)
{
    queue_and_shape_parts_reset(cluster);
    GPtrArray *nodes = nodes_carry_over(cluster, config);
    g_clear_pointer(&cluster->nodes, g_ptr_array_unref);
    g_free(cluster->single_user);

    g_autoptr(Config) before = cluster->config;
    cluster->config = config;
    cluster->nodes = nodes;
    cluster->single_user = bitmap_new(nodes->len);
    node_timers_reset(cluster->node_timers);
    inventory_rebuild(cluster);
    calendar_nodes_resolve(cluster);
    for (guint i = 0; i < nodes->len; i++)
        node_configure(cluster, cluster_node(cluster, i), before);
    reviews_run(cluster);
}

static bool any_partition_exists(const struct config *config, const char *list)
{
    g_auto(GStrv) names = g_strsplit(list, ",", -1);
    for (char **name = names; *name; name++)
        if (config_partition_find(config, *name) >= 0)
            return true;
    return false;
}

static bool needs_check(struct cluster *cluster, const struct config *config, GError **error)
{
    for (guint i = 0; i < cluster->nodes->len; i++) {
        const struct node *node = cluster_node(cluster, i);
        if (g_hash_table_size(node->jobs) && config_node_find(config, node->record->name) < 0)
            return fault_set(error, FAULT__CODE__INVALID_CONFIG,
                             "it drops node %s, which still has jobs: drain the node first",
                             node->record->name);
    }
    JOB_FOREACH(job, cluster) {
        const char *partitions = job_partition(&job->record);
        if (job_is_over(job) || any_partition_exists(config, partitions) ||
            !any_partition_exists(cluster->config, partitions))
            continue;
        g_autofree char *label = job_label(job);
        return fault_set(error, FAULT__CODE__INVALID_CONFIG,
                         "it drops partition %s, which job %s needs: move or cancel its jobs first",
                         partitions, label);
    }
    return true;
}

static void partition_states_keep(const struct cluster *cluster, struct config *config)
{
    for (guint i = 0; i < config->partitions->len; i++) {
        PartitionInfo *info = g_array_index(config->partitions, struct partition_config, i).info;
        int old = config_partition_find(cluster->config, info->name);
        if (old >= 0)
            info->state = cluster_partition(cluster, old)->info->state;
    }
}

static bool config_replace(struct cluster *cluster, struct config *config, bool undoes_commands,
                           GError **error)
{
    bool merges = !undoes_commands || config->keeps_partition_changes;
    if ((merges && !config_partitions_merge(config, cluster->config, error)) ||
        !needs_check(cluster, config, error))
        return false;
    if (!merges && config->keeps_partition_states)
        partition_states_keep(cluster, config);
    node_overrides_drop(cluster, config, undoes_commands);
    config_install(cluster, config);
    return true;
}

bool cluster_reconfigure(struct cluster *cluster, struct config *config, GError **error)
{
    return config_replace(cluster, config, true, error);
}

bool cluster_config_merge(struct cluster *cluster, struct config *config, GError **error)
{
    return config_replace(cluster, config, false, error);
}

static bool partition_idleness_check(struct cluster *cluster, const char *name, GError **error)
{
    JOB_FOREACH(job, cluster) {
        if (job_is_over(job) || !names_contain(job_partition(&job->record), name))
            continue;
        g_autofree char *label = job_label(job);
        return fault_set(error, FAULT__CODE__INVALID_PARTITION,
                         "partition %s still has jobs, such as %s", name, label);
    }
    return true;
}

/* The everyday changes. They bear on no demand, tally or rank, so the queue can stay as it is. */
static bool update_is_slight(const struct cluster *cluster, const PartitionUpdate *update)
{
    for (size_t i = 0; i < update->n_settings; i++)
        if (!names_contain("State,MaxTime,DefaultTime", update->settings[i]->key))
            return false;
    return update->action == PARTITION_UPDATE__ACTION__UPDATE &&
           !(cluster->config->priority.flags & PRIORITY_SIZE_BY_TIME);
}

/* Only the jobs that are on the other side of the partition's MaxTime now are queued afresh. */
static void queue_adjust(struct cluster *cluster, uint32_t old_max_time, uint32_t max_time)
{
    if (max_time != old_max_time) {
        JOB_FOREACH(job, cluster) {
            uint32_t minutes = terms_least_minutes(job_terms(job));
            if ((minutes <= old_max_time) != (minutes <= max_time)) {
                queue_leave(cluster, job);
                job_review_want(cluster, job);
            }
        }
        shapes_max_times_renew(cluster);
    }
    preemptors_invalidate(cluster);
    policy_relax(cluster->policy);
    schedule_want(cluster);
}

static bool partition_adjust(struct cluster *cluster, const PartitionUpdate *update, int index,
                             GError **error)
{
    uint32_t old_max_time = cluster_partition(cluster, index)->info->max_time;
    if (!config_partition_update(cluster->config, update, error))
        return false;
    queue_adjust(cluster, old_max_time, cluster_partition(cluster, index)->info->max_time);
    reviews_run(cluster);
    return true;
}

bool cluster_partition_update(struct cluster *cluster, const PartitionUpdate *update,
                              GError **error)
{
    int index = config_partition_find(cluster->config, update->name);
    if (index >= 0 && update_is_slight(cluster, update))
        return partition_adjust(cluster, update, index, error);
    if (update->action == PARTITION_UPDATE__ACTION__DELETE &&
        !partition_idleness_check(cluster, update->name, error))
        return false;
    guint count = cluster->config->partitions->len;
    if (!config_partition_update(cluster->config, update, error))
        return false;
    queue_and_shape_parts_reset(cluster);
    if (cluster->config->partitions->len != count)
        inventory_rebuild(cluster);
    calendar_nodes_resolve(cluster);
    reviews_run(cluster);
    return true;
}
