#include "cmd/web/cluster_summary.h"

#include "base/fault.h"
#include "cli/tool.h"
#include "cmd/web/job_summary.h"
#include "views/node_state.h"

const char *const node_kind_names[] = { "idle", "mixed", "allocated", "drain", "down" };
const char *const resource_names[] = { "cpus", "gpus", "memory_bytes" };

enum node_kind node_kind_of(const NodeInfo *node)
{
    enum node_state state = node_state_of(node), base = state & NODE_BASE_MASK;
    if (base == NODE_DOWN || base == NODE_UNKNOWN || state & NODE_NOT_RESPONDING)
        return KIND_DOWN;
    if (node_state_is_unavailable(state))
        return KIND_DRAIN;
    return base == NODE_ALLOCATED ? KIND_ALLOCATED : base == NODE_MIXED ? KIND_MIXED : KIND_IDLE;
}

static struct totals node_totals(const NodeInfo *node)
{
    struct totals totals = {
        .total = { node->usable_cpus, gpus_count(node->gres, NULL), node->size->memory_mib << 20 },
        .allocated = { node->allocated_cpus, gpus_count(node->gres_used, NULL),
                       node->allocated_memory_mib << 20 },
    };
    totals.nodes[node_kind_of(node)] = 1;
    return totals;
}

static void totals_add(struct totals *sum, const struct totals *part)
{
    for (int kind = 0; kind < NODE_KINDS; kind++)
        sum->nodes[kind] += part->nodes[kind];
    for (int resource = 0; resource < RESOURCES; resource++) {
        sum->total[resource] += part->total[resource];
        sum->allocated[resource] += part->allocated[resource];
    }
}

bool cluster_summary_fetch(struct cluster_summary *summary, struct arena *arena, GError **error)
{
    g_autoptr(GError) failure = NULL;
    const Reply *reply = cluster_info_fetch(tool_client(), NULL, arena, &failure);
    bool hides_nodes = !reply && fault_code(failure) == FAULT__CODE__ACCESS_DENIED;
    if (hides_nodes)
        reply = cluster_info_fetch_partitions(tool_client(), arena, error);
    else if (!reply)
        g_propagate_error(error, g_steal_pointer(&failure));
    if (!reply)
        return false;

    const ClusterInfo *info = reply->cluster_info;
    size_t size = (info->n_partitions + 1) * sizeof(struct totals);
    *summary = (struct cluster_summary){ reply->cluster, info, hides_nodes,
                                         .partitions = memset(arena_alloc(arena, size), 0, size) };
    for (size_t i = 0; i < info->n_nodes; i++) {
        const NodeInfo *node = info->nodes[i];
        struct totals totals = node_totals(node);
        totals_add(&summary->whole, &totals);
        for (size_t j = 0; j < node->n_partitions; j++)
            totals_add(&summary->partitions[node->partitions[j]], &totals);
    }
    return true;
}
