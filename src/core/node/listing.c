/* Nodes as commands are told of them. There are thousands, so a listing borrows all that it can. */
#include "core/node/overrides.h"
#include "core/node/private.h"
#include "core/reservation/reservation.h"

static bool node_is_completing(const struct node *node)
{
    GHashTableIter jobs;
    void *job;
    g_hash_table_iter_init(&jobs, node->jobs);
    while (g_hash_table_iter_next(&jobs, &job, NULL))
        if (((const struct job *)job)->record.completing)
            return true;
    return false;
}

static void agent_describe(NodeInfo *info, const struct node *node)
{
    const Registration *agent = node->agent;
    info->boot_time = node->registration_time - (int64_t)MIN(agent->uptime_seconds, INT32_MAX);
    info->agent_start_time =
        node->registration_time - (int64_t)MIN(agent->agent_uptime_seconds, INT32_MAX);
    info->version = agent->version;
    info->architecture = agent->architecture;
    info->operating_system = agent->operating_system;
    info->unenforced = agent->unenforced;
    info->n_unenforced = agent->n_unenforced;
    if (agent->load) {
        info->load_hundredths = agent->load->load_hundredths;
        info->free_memory_mib = agent->load->free_memory_mib;
    }
}

static void reserved_cpus_describe(NodeInfo *info, const struct node_config *config,
                                   struct arena *arena)
{
    g_autoptr(Bitmap) cpus = config_reserved_cpus(config, info->size);
    if (!cpus)
        return;
    g_autoptr(GString) list = g_string_new(NULL);
    bitmap_format(list, cpus);
    info->reserved_cpus = arena_strdup(arena, list->str);
    info->reserved_cores = config->reserved_cores;
}

void node_record_censor(NodeRecord *listed)
{
    listed->health_note = listed->hook_note = "";
    listed->n_unkillable_allocs = 0;
}

static NodeRecord *record_show(const struct actor *reader, const struct node *node,
                               struct arena *arena)
{
    if (reader->is_admin && !node->record->reboot)
        return node->record;
    NodeRecord *listed = arena_alloc(arena, sizeof(*listed));
    *listed = *node->record;
    if (listed->reboot)
        node_reboot_show(listed);
    if (!reader->is_admin)
        node_record_censor(listed);
    return listed;
}

static NodeInfo *node_describe(const struct cluster *cluster, const struct actor *reader,
                               struct node *node, size_t partitions, struct arena *arena)
{
    const struct node_config *config = node_config(cluster, node);
    NodeInfo *info = arena_alloc(arena, sizeof(*info));
    node_info__init(info);
    info->record = record_show(reader, node, arena);
    node_notes_fill(cluster, reader, node, info, arena);
    info->clock_offset_seconds = node->clock_offset_seconds;
    info->size = &node->size;
    info->host_name = (char *)config->host_name;
    info->address = (char *)config->address;
    info->features = (char *)node_features(cluster, node);
    info->weight = node_weight(cluster, node);
    info->responding = node->connected && !node->silent;
    info->completing = node->stale->len ? info->responding : node_is_completing(node);
    info->usable_cpus = inventory_cpus_usable(cluster->inventory, node->index);
    reserved_cpus_describe(info, config, arena);
    node_devices_describe(cluster, node, info, arena);
    node_reservation_describe(cluster, node->index, info);
    if (*info->reservation &&
        reservation_is_hidden(cluster, reservation_find(cluster, info->reservation), reader))
        info->reservation = "(private)";
    info->allocated_cpus = inventory_cpus_used(cluster->inventory, node->index);
    info->allocated_memory_mib = inventory_memory_used(cluster->inventory, node->index);
    info->reserved_memory_mib = config->reserved_memory_mib;
    info->last_busy_time = g_hash_table_size(node->jobs) ? cluster->now : node->last_busy_time;
    if (node->agent)
        agent_describe(info, node);

    info->partitions = arena_alloc(arena, partitions * sizeof(uint32_t));
    for (uint32_t i = 0; i < partitions; i++)
        if (bitmap_test(cluster_partition(cluster, (int)i)->nodes, node->index))
            info->partitions[info->n_partitions++] = i;
    return info;
}

bool cluster_nodes_list(const struct cluster *cluster, const struct actor *reader,
                        const ClusterQuery *query, ClusterInfo *info, struct arena *arena,
                        GError **error)
{
    g_autoptr(Bitmap) wanted = NULL;
    if (*query->nodes && !(wanted = config_nodes_select(cluster->config, query->nodes, error)))
        return false;
    info->nodes = arena_alloc(arena, cluster->nodes->len * sizeof(NodeInfo *));
    for (size_t i = 0; i < cluster->nodes->len; i++)
        if ((!wanted || bitmap_test(wanted, i)) &&
            (query->with_future_nodes || !cluster_node(cluster, i)->record->future))
            info->nodes[info->n_nodes++] =
                node_describe(cluster, reader, cluster_node(cluster, i), info->n_partitions, arena);
    return true;
}
