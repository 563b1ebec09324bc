/* Partitions, switches and the settings of a node, as commands and agents are told of them. */
#include "core/node/node.h"
#include "core/reservation/reservation.h"
#include "model/tres.h"

NodeSettings *cluster_node_settings(const struct cluster *cluster, const char *name)
{
    NodeSettings settings = *cluster->config->node_settings;
    struct node *node = name ? node_find(cluster, name) : NULL;
    settings.cluster = cluster->config->cluster_name;
    if (node) {
        settings.node = node->record->name;
        settings.size = &node->size;
        settings.whole_machine = node_spans_machine(cluster, node);
        settings.reserved_memory_mib = node_config(cluster, node)->reserved_memory_mib;
        settings.private_dirs = (char *)node_config(cluster, node)->private_dirs ?: "";
        settings.private_base = (char *)node_config(cluster, node)->private_base ?: "";
    }
    NodeSettings *copy = message_copy(&settings);
    if (node) {
        node_devices_settings_fill(cluster, node, copy);
        copy->switch_path = config_switch_path(cluster->config, node->index);
    }
    return copy;
}

static PartitionInfo *partition_describe(const struct cluster *cluster,
                                         const struct partition_config *partition)
{
    PartitionInfo *info = message_copy(partition->info);
    info->total_nodes = (uint32_t)bitmap_count(partition->nodes);
    partition_devices_describe(cluster, partition->nodes, info);
    info->preempt_mode = info->preempt_mode ?: cluster->config->preempt.mode;
    info->total_cpus = 0;
    info->total_memory_mib = 0;
    BITMAP_FOREACH(index, partition->nodes) {
        info->total_cpus += cluster_node(cluster, index)->size.cpus;
        info->total_memory_mib += cluster_node(cluster, index)->size.memory_mib;
    }
    AUTO_MESSAGE Tres *capacity =
        *info->billing_weights ? partition_capacity(cluster, partition) : NULL;
    info->total_billing = capacity ? tres_count(capacity, "billing") : info->total_cpus;
    return info;
}

static void switches_describe(const struct config *config, ClusterInfo *info)
{
    info->n_switches = config->switches ? config->switches->len : 0;
    info->switches = g_new(SwitchInfo *, info->n_switches);
    for (size_t i = 0; i < info->n_switches; i++) {
        const struct switch_config *known = config_switch(config, i);
        SwitchInfo *each = info->switches[i] = message_new(&switch_info__descriptor);
        g_autoptr(GString) nodes = g_string_new(NULL);
        config_nodes_format(nodes, config, known->nodes);
        message_text_set(&each->name, known->name);
        message_text_set(&each->nodes, nodes->str);
        message_text_set(&each->switches, known->children);
        each->level = known->level;
        each->link_speed = known->link_speed;
    }
}

ClusterInfo *cluster_describe(const struct cluster *cluster, const ClusterQuery *query)
{
    ClusterInfo *info = message_new(&cluster_info__descriptor);
    info->n_partitions = cluster->config->partitions->len;
    info->partitions = g_new(PartitionInfo *, info->n_partitions);
    for (size_t i = 0; i < info->n_partitions; i++)
        info->partitions[i] = partition_describe(cluster, cluster_partition(cluster, (int)i));
    if (query->with_reservations)
        calendar_describe(cluster, info);
    if (query->with_licenses)
        licenses_describe(cluster, info);
    if (query->with_switches)
        switches_describe(cluster->config, info);
    return info;
}
