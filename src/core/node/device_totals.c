/* The generic resources of allocations, nodes and partitions, summed up for listings. */
#include <inttypes.h>

#include "core/private.h"
#include "model/gres.h"
#include "model/tres.h"

static bool tracks_gres(const struct cluster *cluster)
{
    return strcasestr(cluster->config->tracked_tres, GRES_PREFIX);
}

/* Replaces what `out` holds. */
static char *gres_tres_format(const struct cluster *cluster, GString *out, NodeAlloc *const *allocs,
                              size_t count)
{
    AUTO_MESSAGE Tres *tres = message_new(&tres__descriptor);
    for (size_t i = 0; i < count; i++)
        tres_gres_add(tres, allocs[i]);
    g_autofree char *list = g_ascii_strdown(cluster->config->tracked_tres, -1);
    g_string_truncate(out, 0);
    for (char *rest = list, *name; (name = strsep(&rest, ","));) {
        const Tres__Item *item = tres_find(tres, name);
        if (item)
            g_string_append_printf(out, "%s%s=%" PRIu64, out->len ? "," : "", name, item->count);
    }
    return out->str;
}

void gres_tres_set(const struct cluster *cluster, char **text, NodeAlloc *const *allocs,
                   size_t count)
{
    size_t first = 0;
    while (first < count && !allocs[first]->n_gres)
        first++;
    g_autoptr(GString) out = first < count ? g_string_new(NULL) : NULL;
    message_text_set(text,
                     out ? gres_tres_format(cluster, out, allocs + first, count - first) : NULL);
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
