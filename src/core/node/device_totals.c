/* The generic resources of nodes and partitions, summed up for listings. */

#include "core/node/private.h"
#include "model/gres.h"

static bool tracks_gres(const struct cluster *cluster)
{
    return strcasestr(cluster->config->tracked_tres, GRES_PREFIX);
}

void node_devices_describe(const struct cluster *cluster, const struct node *node, NodeInfo *info,
                           struct arena *arena)
{
    if (!node_config(cluster, node)->node_gres)
        return;
    AUTO_MESSAGE NodeAlloc *all = message_new(&node_alloc__descriptor);
    AUTO_MESSAGE NodeAlloc *used = message_new(&node_alloc__descriptor);
    inventory_gres_list(cluster->inventory, node->index, false, all);
    inventory_gres_list(cluster->inventory, node->index, true, used);
    info->gres = (char *)node_config(cluster, node)->gres;

    g_autoptr(GString) text = g_string_new(NULL);
    if (tracks_gres(cluster)) {
        info->gres_tres = arena_strdup(arena, gres_tres_format(cluster, text, &all, 1));
        info->gres_tres_used = arena_strdup(arena, gres_tres_format(cluster, text, &used, 1));
        g_string_truncate(text, 0);
    }
    for (size_t i = 0; i < used->n_gres; i++) {
        grants_format(g_string_append(text, i ? "," : ""), &used->gres[i], 1, true);
        if (all->gres[i]->n_devices && !used->gres[i]->n_devices)
            g_string_append(text, "(IDX:N/A)");
    }
    info->gres_used = arena_strdup(arena, text->str);
}

void partition_devices_describe(const struct cluster *cluster, const struct bitmap *nodes,
                                PartitionInfo *info)
{
    if (!tracks_gres(cluster))
        return;
    AUTO_MESSAGE NodeAlloc *all = message_new(&node_alloc__descriptor);
    BITMAP_FOREACH(index, nodes) {
        const struct node_gres *node_gres =
            node_config(cluster, cluster_node(cluster, index))->node_gres;
        for (guint i = 0; node_gres && i < node_gres->devices->len; i++) {
            const Device *device = node_gres->devices->pdata[i];
            alloc_grant_add(all, device->name, device->type, device->count);
        }
    }
    gres_tres_set(cluster, &info->gres_tres, &all, 1);
}
