/* The nodes for the dashboard's map. Each is an array, since there may be tens of thousands. */
#include <unistd.h>

#include "cli/tool.h"
#include "cmd/web/cluster_summary.h"
#include "cmd/web/report.h"
#include "views/cluster_view.h"

static void totals_append(GString *out, const struct totals *totals)
{
    json_open(out, "stock", '{');
    json_open(out, "nodes", '{');
    for (int kind = 0; kind < NODE_KINDS; kind++)
        json_integer_append(out, node_kind_names[kind], (int64_t)totals->nodes[kind]);
    json_close(out, '}');
    for (int resource = 0; resource < RESOURCES; resource++) {
        json_open(out, resource_names[resource], '{');
        json_integer_append(out, "total", (int64_t)totals->total[resource]);
        json_integer_append(out, "allocated", (int64_t)totals->allocated[resource]);
        json_close(out, '}');
    }
    json_close(out, '}');
}

/* In the order that nodeOf() in map.js reads. */
static void node_append(GString *out, const NodeInfo *node)
{
    json_open(out, NULL, '[');
    json_text_append(out, NULL, node->record->name);
    json_text_append(out, NULL, node_kind_names[node_kind_of(node)]);
    json_integer_append(out, NULL, node->usable_cpus);
    json_integer_append(out, NULL, node->allocated_cpus);
    json_integer_append(out, NULL, (int64_t)node->size->memory_mib);
    json_integer_append(out, NULL, (int64_t)node->allocated_memory_mib);
    json_integer_append(out, NULL, (int64_t)gpus_count(node->gres, NULL));
    json_integer_append(out, NULL, (int64_t)gpus_count(node->gres_used, NULL));
    json_open(out, NULL, '[');
    gpus_count(node->gres_used, out);
    json_close(out, ']');
    json_integer_append(out, NULL, node->load_hundredths);
    json_text_append(out, NULL, node->record->reason);
    json_close(out, ']');
}

static void partition_append(GString *out, const struct cluster_summary *summary, size_t index)
{
    const ClusterInfo *info = summary->info;
    json_open(out, NULL, '{');
    json_text_append(out, "name", info->partitions[index]->name);
    json_flag_append(out, "hidden", !partition_is_shown(info->partitions[index], false));
    totals_append(out, &summary->partitions[index]);
    json_open(out, "members", '[');
    for (size_t i = 0; i < info->n_nodes; i++)
        for (size_t j = 0; j < info->nodes[i]->n_partitions; j++)
            if (info->nodes[i]->partitions[j] == index)
                json_integer_append(out, NULL, (int64_t)i);
    json_close(out, ']');
    json_close(out, '}');
}

bool cluster_report(const char *argument, FILE *out, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    struct cluster_summary summary;
    if (!cluster_summary_fetch(&summary, arena, error))
        return false;
    g_autoptr(GString) report = g_string_new("{");
    json_text_append(report, "cluster", summary.cluster);
    json_text_append(report, "viewer", user_name(geteuid()));
    json_flag_append(report, "hides_nodes", summary.hides_nodes);
    totals_append(report, &summary.whole);
    json_open(report, "partitions", '[');
    for (size_t i = 0; i < summary.info->n_partitions; i++)
        partition_append(report, &summary, i);
    json_close(report, ']');
    json_open(report, "nodes", '[');
    for (size_t i = 0; i < summary.info->n_nodes; i++)
        node_append(report, summary.info->nodes[i]);
    json_close(report, ']');
    return report_finish(report, out);
}
