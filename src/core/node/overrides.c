/* The weights and features that scontrol sets on nodes. */
#include "core/node/overrides.h"

uint32_t node_weight(const struct cluster *cluster, const struct node *node)
{
    const NodeOverrides *overrides = node->record->overrides;
    return overrides && overrides->has_weight ? overrides->weight
                                              : node_config(cluster, node)->weight;
}

const char *node_features(const struct cluster *cluster, const struct node *node)
{
    const NodeOverrides *overrides = node->record->overrides;
    return overrides && overrides->has_features ? overrides->features
                                                : node_config(cluster, node)->features;
}

void node_overrides_set(struct node *node, const NodeUpdate *update)
{
    NodeRecord *record = node->record;
    if ((update->set_weight || update->set_features) && !record->overrides)
        record->overrides = message_new(&node_overrides__descriptor);
    if (update->set_weight) {
        record->overrides->has_weight = true;
        record->overrides->weight = update->weight;
    }
    if (update->set_features) {
        record->overrides->has_features = true;
        message_text_set(&record->overrides->features, update->features);
    }
}

void node_overrides_drop(struct cluster *cluster, const struct config *config, bool drops_all)
{
    for (guint i = 0; i < cluster->nodes->len; i++) {
        struct node *node = cluster_node(cluster, i);
        NodeOverrides *overrides = node->record->overrides;
        int index = overrides ? config_node_find(config, node->record->name) : -1;
        if (index < 0)
            continue;
        const struct node_config *before = node_config(cluster, node);
        const struct node_config *after = config_node(config, index);
        overrides->has_weight &= !drops_all && before->weight == after->weight;
        overrides->has_features &= !drops_all && !g_strcmp0(before->features, after->features);
        if (!overrides->has_weight && !overrides->has_features)
            g_clear_pointer(&node->record->overrides, message_free);
        effect_node_save(cluster, node);
    }
}
