/* scontrol show node */
#include "base/hostlist.h"
#include "base/text.h"
#include "cli/json_document.h"
#include "cli/tool.h"
#include "client/cluster_info.h"
#include "cmd/scontrol/scontrol.h"
#include "format/record.h"
#include "format/table.h"
#include "views/cluster_view.h"
#include "views/node_state.h"

struct node_row {
    const NodeInfo *node;
    const ClusterInfo *cluster;
    bool is_detailed;
};

/* Defines a getter whose cell is an expression in `node`. */
#define GETTER(name, cell_of_node)                                                                 \
    static struct cell name(const void *row)                                                       \
    {                                                                                              \
        const NodeInfo *node = ((const struct node_row *)row)->node;                               \
        return cell_of_node;                                                                       \
    }

static struct cell state_cell(const NodeInfo *node)
{
    GString *text = node_state_format(cell_buffer(), node_state_of(node), NODE_STATE_COMPLETE);
    return cell_text(g_string_ascii_up(text)->str);
}

static GString *resources_format(uint32_t cpus, uint64_t memory_mib)
{
    GString *text = cell_buffer();
    if (cpus)
        count_format(text_append(text, "cpu="), cpus);
    if (memory_mib)
        memory_format(text_append(text, cpus ? ",mem=" : "mem="), memory_mib);
    return text;
}

static struct cell resources_cell(GString *text, const char *gres)
{
    return cell_text(text_append(text_append(text, text->len && *gres ? "," : ""), gres)->str);
}

static struct cell configured_cell(const NodeInfo *node)
{
    GString *text = resources_format(node->usable_cpus, node->size->memory_mib);
    if (node->usable_cpus)
        count_format(text_append(text, ",billing="), node->usable_cpus);
    return resources_cell(text, node->gres_tres);
}

static struct cell reason_cell(const NodeRecord *record)
{
    if (!*record->reason)
        return cell_absent();
    GString *text = cell_buffer();
    text_append(text_append(text, record->reason), " [");
    text_append(text_append(text, user_name(record->reason_uid)), "@");
    struct cell date = cell_date(record->reason_time, "Unknown");
    cell_format(text, &date, &(struct cell_style){ 0 });
    return cell_free_text(g_string_append_c(text, ']')->str, NULL);
}

GETTER(get_name, cell_text(node->record->name))
GETTER(get_architecture, cell_text_or(node->architecture, NULL))
GETTER(get_cores, cell_count(node->size->cores_per_socket))
GETTER(get_allocated_cpus, cell_count(node->allocated_cpus))
GETTER(get_usable_cpus, cell_count(node->usable_cpus))
GETTER(get_cpus, cell_count(node->size->cpus))
GETTER(get_load, cell_text(load_format(cell_buffer(), node->load_hundredths)->str))
GETTER(get_features, cell_text_or(node->features, "(null)"))
GETTER(get_gres, cell_text_or(node->gres, "(null)"))
GETTER(get_address, cell_text(node->address))
GETTER(get_host_name, cell_text(node->host_name))
GETTER(get_version, cell_text_or(node->version, NULL))
GETTER(get_system, cell_free_text(node->operating_system, NULL))
GETTER(get_memory, cell_count(node->size->memory_mib))
GETTER(get_allocated_memory, cell_count(node->allocated_memory_mib))
GETTER(get_free_memory, node->responding ? cell_count(node->free_memory_mib) : cell_text("N/A"))
GETTER(get_sockets, cell_count(node->size->sockets))
GETTER(get_reserve,
       node->reserved_memory_mib ? cell_count(node->reserved_memory_mib) : cell_absent())
GETTER(get_reserved_cpus, cell_text_or(node->reserved_cpus, NULL))
GETTER(get_reserved_cores, node->reserved_cores ? cell_count(node->reserved_cores) : cell_absent())
GETTER(get_state, state_cell(node))
GETTER(get_threads, cell_count(node->size->threads_per_core))
GETTER(get_disk, cell_count(node->size->tmp_disk_mib))
GETTER(get_weight, cell_count(node->weight))
GETTER(get_boot_time, cell_date(node->boot_time, "None"))
GETTER(get_agent_start_time, cell_date(node->agent_start_time, "None"))
GETTER(get_last_busy_time, cell_date(node->last_busy_time, "Unknown"))
GETTER(get_configured, configured_cell(node))
GETTER(get_allocated,
       resources_cell(resources_format(node->allocated_cpus, node->allocated_memory_mib),
                      node->gres_tres_used))
GETTER(get_reason, reason_cell(node->record))
GETTER(get_reservation, cell_text_or(node->reservation, NULL))
GETTER(get_comment, cell_free_text(node->record->comment, NULL))

static struct cell get_gres_used(const void *pointer)
{
    const struct node_row *row = pointer;
    return cell_text_or(row->is_detailed ? row->node->gres_used : NULL, NULL);
}

static struct cell get_notes(const void *pointer)
{
    const NodeInfo *node = ((const struct node_row *)pointer)->node;
    GString *text = cell_buffer();
    for (size_t i = 0; i < node->n_notes; i++)
        text_append(text_append(text, i ? "; " : ""), node->notes[i]);
    return cell_free_text(text->str, NULL);
}

static struct cell get_next_state(const void *pointer)
{
    const Reboot *reboot = ((const struct node_row *)pointer)->node->record->reboot;
    if (!reboot || reboot->next_state == REBOOT__NEXT_STATE__AS_BEFORE)
        return cell_absent();
    return cell_text(message_enum_name(&reboot__next_state__descriptor, (int)reboot->next_state));
}

static struct cell get_partitions(const void *pointer)
{
    const struct node_row *row = pointer;
    GString *text = cell_buffer();
    for (size_t i = 0; i < row->node->n_partitions; i++)
        text_append(text_append(text, i ? "," : ""),
                    row->cluster->partitions[row->node->partitions[i]]->name);
    return cell_text_or(text->str, NULL);
}

static const struct record_key keys[] = {
    { "NodeName", get_name },
    { "Arch", get_architecture },
    { "CoresPerSocket", get_cores, .ends_line = true },
    { "CPUAlloc", get_allocated_cpus },
    { "CPUEfctv", get_usable_cpus },
    { "CPUTot", get_cpus },
    { "CPULoad", get_load, .ends_line = true },
    { "AvailableFeatures", get_features, .ends_line = true },
    { "ActiveFeatures", get_features, .ends_line = true },
    { "Gres", get_gres, .ends_line = true },
    { "GresUsed", get_gres_used, .ends_line = true },
    { "NodeAddr", get_address },
    { "NodeHostName", get_host_name },
    { "Version", get_version, .ends_line = true },
    { "OS", get_system, .ends_line = true },
    { "RealMemory", get_memory },
    { "AllocMem", get_allocated_memory },
    { "FreeMem", get_free_memory },
    { "Sockets", get_sockets },
    { "Boards", .fixed = "1", .ends_line = true },
    { "CoreSpecCount", get_reserved_cores },
    { "CPUSpecList", get_reserved_cpus },
    { "MemSpecLimit", get_reserve, .ends_line = true },
    { "State", get_state },
    { "ThreadsPerCore", get_threads },
    { "TmpDisk", get_disk },
    { "Weight", get_weight },
    { "Owner", .fixed = "N/A" },
    { "MCS_label", .fixed = "N/A", .ends_line = true },
    { "NextState", get_next_state, .ends_line = true },
    { "Partitions", get_partitions, .ends_line = true },
    { "BootTime", get_boot_time },
    { "SlurmdStartTime", get_agent_start_time, .ends_line = true },
    { "LastBusyTime", get_last_busy_time },
    { "ResumeAfterTime", .fixed = "None", .ends_line = true },
    { "CfgTRES", get_configured, .ends_line = true },
    { "AllocTRES", get_allocated, .ends_line = true },
    { "CurrentWatts", .fixed = "0" },
    { "AveWatts", .fixed = "0", .ends_line = true },
    { "Reason", get_reason, .ends_line = true },
    { "Note", get_notes, .ends_line = true },
    { "ReservationName", get_reservation, .ends_line = true },
    { "Comment", get_comment, .ends_line = true },
};

GETTER(get_state_words, cell_text(node_state_words(cell_buffer(), node_state_of(node))->str))
GETTER(get_idle_cpus, cell_count(node->usable_cpus - MIN(node->allocated_cpus, node->usable_cpus)))
GETTER(get_load_hundredths, cell_count(node->load_hundredths))
GETTER(get_bare_reason, cell_text(node->record->reason))
GETTER(get_reason_time, cell_count(*node->record->reason ? node->record->reason_time : 0))
GETTER(get_reason_user, cell_text(*node->record->reason ? user_name(node->record->reason_uid) : ""))

static const struct json_member members[] = {
    { "active_features", json_as_words, get_features },
    { "address", json_as_text, get_address },
    { "alloc_cpus", json_count, get_allocated_cpus },
    { "alloc_idle_cpus", json_count, get_idle_cpus },
    { "alloc_memory", json_count, get_allocated_memory },
    { "architecture", json_as_text, get_architecture },
    { "boot_time", json_as_amount, get_boot_time },
    { "comment", json_as_text, get_comment },
    { "cores", json_count, get_cores },
    { "cpu_load", json_count, get_load_hundredths },
    { "cpus", json_count, get_cpus },
    { "effective_cpus", json_count, get_usable_cpus },
    { "features", json_as_words, get_features },
    { "free_mem", json_as_limit, get_free_memory },
    { "gres", json_as_text, get_gres },
    { "gres_used", json_as_text, get_gres_used },
    { "hostname", json_as_text, get_host_name },
    { "last_busy", json_as_amount, get_last_busy_time },
    { "name", json_as_text, get_name },
    { "next_state_after_reboot", json_as_words, get_next_state },
    { "operating_system", json_as_text, get_system },
    { "partitions", json_as_words, get_partitions },
    { "real_memory", json_count, get_memory },
    { "reason", json_as_text, get_bare_reason },
    { "reason_changed_at", json_as_amount, get_reason_time },
    { "reason_set_by_user", json_as_text, get_reason_user },
    { "reservation", json_as_text, get_reservation },
    { "slurmd_start_time", json_as_amount, get_agent_start_time },
    { "sockets", json_count, get_sockets },
    { "specialized_cores", json_count, get_reserved_cores },
    { "specialized_cpus", json_as_text, get_reserved_cpus },
    { "specialized_memory", json_count, get_reserve },
    { "state", json_as_words, get_state_words },
    { "temporary_disk", json_count, get_disk },
    { "threads", json_count, get_threads },
    { "tres", json_as_text, get_configured },
    { "tres_used", json_as_text, get_allocated },
    { "version", json_as_text, get_version },
    { "weight", json_count, get_weight },
    { 0 },
};

static void node_append(const struct scontrol *scontrol, GString *out, const ClusterInfo *cluster,
                        const NodeInfo *node)
{
    struct node_row row = { node, cluster, scontrol->details || scontrol->json };
    if (scontrol->json)
        json_record_append(out, members, &row);
    else
        record_append(out, keys, G_N_ELEMENTS(keys), &row, scontrol->oneliner);
    output_flush_if_full(out);
}

static bool node_is_shown(const ClusterInfo *cluster, const NodeInfo *node, bool all)
{
    for (size_t i = 0; i < node->n_partitions; i++)
        if (partition_is_shown(cluster->partitions[node->partitions[i]], all))
            return true;
    return node->n_partitions == 0;
}

/* In the order in which they were named. */
static bool named_append(const struct scontrol *scontrol, GString *out, const ClusterInfo *cluster,
                         const GPtrArray *names)
{
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < cluster->n_nodes; i++)
        g_hash_table_insert(by_name, cluster->nodes[i]->record->name, cluster->nodes[i]);
    bool all_found = true;
    for (size_t i = 0; i < names->len; i++) {
        const NodeInfo *node = g_hash_table_lookup(by_name, names->pdata[i]);
        if (node)
            node_append(scontrol, out, cluster, node);
        else if (!scontrol->quiet)
            not_found_append(out, "Node", names->pdata[i]);
        all_found &= node != NULL;
    }
    return all_found;
}

bool scontrol_node_show(const struct scontrol *scontrol, char **words)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) names = *words ? hostlist_parse(*words, &error) : NULL;
    if (error) {
        tool_error("%s", error->message);
        return false;
    }
    g_autoptr(Arena) arena = arena_new();
    const Reply *reply =
        cluster_info_fetch_nodes(tool_client(), *words, scontrol->future, arena, &error);
    if (!reply) {
        tool_fault("slurm_load_node error: ", error);
        return false;
    }
    const ClusterInfo *cluster = reply->cluster_info;
    g_autoptr(GString) out = g_string_new(NULL);
    bool all_found = !names || named_append(scontrol, out, cluster, names);
    for (size_t i = 0; !names && i < cluster->n_nodes; i++)
        if (node_is_shown(cluster, cluster->nodes[i], scontrol->all))
            node_append(scontrol, out, cluster, cluster->nodes[i]);
    output_flush(out);
    return all_found;
}
