/* The resources of a request, a placement or a partition, as limits and billing count them. */
#include "model/tres.h"
#include "base/names.h"
#include "config/tres_weights.h"
#include "core/job/private.h"
#include "model/gres.h"
#include "model/license.h"
#include <inttypes.h>

/* Adds the rest to the generic resources and licences that it may have. */
static Tres *tres_complete(Tres *tres, const struct cluster *cluster,
                           const PartitionInfo *partition, uint64_t cpus, uint64_t memory_mib,
                           uint64_t nodes)
{
    tres_set(tres, "cpu", cpus);
    tres_set(tres, "mem", memory_mib);
    tres_set(tres, "node", nodes);
    double billing = billing_of(tres, partition->billing_weights, cluster->config->priority.flags);
    tres_set(tres, "billing", (uint64_t)billing);
    return tres;
}

static void licenses_add(Tres *tres, const char *list)
{
    LICENSE_FOREACH(license, list) {
        g_autofree char *written = g_strconcat("license/", license.name, NULL);
        g_autofree char *name = g_ascii_strdown(written, -1);
        tres_set(tres, name, tres_count(tres, name) + license.count);
    }
}

/* A job that takes whole nodes gets at least the smallest. */
static uint64_t least_cpus(const struct cluster *cluster, const struct demand *demand)
{
    if (demand->shape->sharing != SHAPE__SHARING__EXCLUSIVE || demand->verdict != VERDICT_FITS)
        return demand->least_cpus;
    uint64_t smallest = demand->most_node_cpus ?: UINT32_MAX;
    BITMAP_FOREACH(node, demand->candidates)
        smallest = MIN(smallest, inventory_cpus_usable(cluster->inventory, node));
    return MAX(demand->least_cpus, smallest * demand->least_nodes);
}

const Tres *shape_part_tres(struct shape *shape, struct shape_part *shape_part)
{
    const struct demand *demand = shape_part_demand(shape, shape_part);
    if (shape_part->needs)
        return shape_part->needs;
    const struct cluster *cluster = shape->cluster;
    Tres *tres = message_new(&tres__descriptor);
    AUTO_MESSAGE NodeAlloc *gres = message_new(&node_alloc__descriptor);
    demand_gres_list(demand, gres);
    tres_gres_add(tres, gres);
    licenses_add(tres, shape->request->licenses);
    return shape_part->needs = tres_complete(tres, cluster, shape_part_info(cluster, shape_part),
                                             least_cpus(cluster, demand), demand->least_memory_mib,
                                             demand->least_nodes);
}

Tres *allocs_tres(const struct shape *shape, const PartitionInfo *partition,
                  NodeAlloc *const *allocs, size_t count)
{
    Tres *tres = message_new(&tres__descriptor);
    uint64_t cpus = 0, memory_mib = 0;
    for (size_t i = 0; i < count; i++) {
        cpus += allocs[i]->cpus;
        memory_mib += allocs[i]->memory_mib;
        tres_gres_add(tres, allocs[i]);
    }
    licenses_add(tres, shape->request->licenses);
    return tres_complete(tres, shape->cluster, partition, cpus, memory_mib, count);
}

Tres *partition_capacity(const struct cluster *cluster, const struct partition_config *partition)
{
    AUTO_MESSAGE NodeAlloc *gres = message_new(&node_alloc__descriptor);
    uint64_t cpus = 0, memory_mib = 0;
    BITMAP_FOREACH(index, partition->nodes) {
        const struct node *node = cluster_node(cluster, index);
        cpus += node->size.cpus;
        memory_mib += node->size.memory_mib;
        if (node_config(cluster, node)->node_gres)
            inventory_gres_list(cluster->inventory, index, false, gres);
    }
    Tres *tres = message_new(&tres__descriptor);
    tres_gres_add(tres, gres);
    licenses_add(tres, cluster->config->licenses ?: "");
    return tres_complete(tres, cluster, partition->info, cpus, memory_mib,
                         bitmap_count(partition->nodes));
}

uint32_t shape_part_billing(struct shape *shape, struct shape_part *shape_part)
{
    if (!*shape_part_info(shape->cluster, shape_part)->billing_weights)
        return 0;
    return (uint32_t)tres_count(shape_part_tres(shape, shape_part), "billing") + 1;
}

uint32_t allocs_billing(const struct shape *shape, const PartitionInfo *partition,
                        NodeAlloc *const *allocs, size_t count)
{
    if (!*partition->billing_weights)
        return 0;
    AUTO_MESSAGE Tres *tres = allocs_tres(shape, partition, allocs, count);
    return (uint32_t)tres_count(tres, "billing") + 1;
}

char *gres_tres_format(const struct cluster *cluster, GString *out, NodeAlloc *const *allocs,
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

void licenses_tres_append(const struct cluster *cluster, char **text, const char *list)
{
    LICENSE_FOREACH(license, list) {
        g_autofree char *name = g_strconcat("license/", license.name, NULL);
        if (!names_contain(cluster->config->tracked_tres, name))
            continue;
        g_autofree char *longer =
            g_strdup_printf("%s%s%s=%" PRIu64, *text, **text ? "," : "", name, license.count);
        message_text_set(text, longer);
    }
}
