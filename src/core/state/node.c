/* Finding a node, and what its record and its configuration say of it. */
#include "core/state/state.h"
#include "model/gres.h"

struct node *node_find(const struct cluster *cluster, const char *name)
{
    int index = config_node_find(cluster->config, name);
    return index < 0 ? NULL : cluster_node(cluster, (size_t)index);
}

struct node *node_of_agent(const struct cluster *cluster, const char *name_or_host)
{
    int index = config_node_find(cluster->config, name_or_host);
    if (index < 0)
        index = config_node_find_by_host(cluster->config, name_or_host);
    return index < 0 ? NULL : cluster_node(cluster, (size_t)index);
}

struct node_config *node_config(const struct cluster *cluster, const struct node *node)
{
    return config_node(cluster->config, node->index);
}

bool node_is_in_service(const NodeRecord *record)
{
    return !record->down && !record->drain && !record->fail && !record->future;
}

GPtrArray *node_jobs(const struct node *node)
{
    GPtrArray *jobs = g_ptr_array_new();
    GHashTableIter each;
    void *job;
    g_hash_table_iter_init(&each, node->jobs);
    while (g_hash_table_iter_next(&each, &job, NULL))
        g_ptr_array_add(jobs, job);
    jobs_sort(jobs);
    return jobs;
}

static bool node_gres_lists(const struct node_gres *node_gres, const char *file_stem)
{
    const GPtrArray *devices = node_gres->devices;
    return gpus_have_file((Device **)devices->pdata, devices->len, file_stem);
}

bool node_gres_needs_report(const struct node_gres *node_gres)
{
    return node_gres && (node_gres->detects_gpus || node_gres_lists(node_gres, NVIDIA_FILE_STEM) ||
                         node_gres_lists(node_gres, RENDER_FILE_STEM));
}

bool node_awaits_detection(const struct cluster *cluster, const struct node *node)
{
    bool has_report = node->agent && node->agent->devices;
    return !has_report && node_gres_needs_report(node_config(cluster, node)->node_gres);
}
