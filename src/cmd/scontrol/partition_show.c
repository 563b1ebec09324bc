/* scontrol show partition */
#include "cli/json_document.h"
#include "cli/tool.h"
#include "client/cluster_info.h"
#include "cmd/scontrol/scontrol.h"
#include "format/record.h"
#include "format/table.h"
#include "model/preemption.h"
#include "views/cluster_view.h"

/* Defines a getter whose cell is an expression in `partition`. */
#define GETTER(name, cell_of_partition)                                                            \
    static struct cell name(const void *row)                                                       \
    {                                                                                              \
        const PartitionInfo *partition = row;                                                      \
        return cell_of_partition;                                                                  \
    }

static struct cell flag_cell(bool flag)
{
    return cell_text(flag ? "YES" : "NO");
}

static struct cell optional_time_cell(uint32_t minutes)
{
    return minutes ? cell_minutes(minutes, "UNLIMITED") : cell_text("NONE");
}

static struct cell over_time_cell(uint32_t minutes)
{
    return minutes && minutes != MINUTES_UNLIMITED ? cell_count(minutes)
                                                   : optional_time_cell(minutes);
}

/* Of a pair of memory keys, the one for CPUs is shown if it is set, and otherwise the other. */
static struct cell per_cpu_cell(uint64_t per_cpu)
{
    return per_cpu ? cell_limit(per_cpu) : cell_absent();
}

static struct cell per_node_cell(uint64_t per_node, uint64_t per_cpu)
{
    return per_cpu ? cell_absent() : cell_limit(per_node);
}

static struct cell resources_cell(const PartitionInfo *partition)
{
    if (partition->total_nodes == 0)
        return cell_text_or(NULL, "(null)");
    GString *text = cell_buffer();
    g_string_printf(text, "cpu=%u,mem=", partition->total_cpus);
    memory_format(text, partition->total_memory_mib);
    g_string_append_printf(text, ",node=%u,billing=%" PRIu64, partition->total_nodes,
                           partition->total_billing);
    if (*partition->gres_tres)
        g_string_append(g_string_append_c(text, ','), partition->gres_tres);
    return cell_text(text->str);
}

static struct cell job_defaults_cell(const PartitionInfo *partition)
{
    GString *text = cell_buffer();
    if (partition->default_cpus_per_gpu)
        count_format(g_string_append(text, "DefCpuPerGPU="), partition->default_cpus_per_gpu);
    if (partition->default_memory_per_gpu)
        count_format(g_string_append(text, text->len ? ",DefMemPerGPU=" : "DefMemPerGPU="),
                     partition->default_memory_per_gpu);
    return cell_text_or(text->str, "(null)");
}

GETTER(get_name, cell_text(partition->name))
GETTER(get_alternate, cell_text_or(partition->alternate, NULL))
GETTER(get_default, flag_cell(partition->is_default))
GETTER(get_default_time, optional_time_cell(partition->default_time))
GETTER(get_exclusive_user, flag_cell(partition->exclusive_user))
GETTER(get_allow_groups, cell_text_or(partition->allow_groups, "ALL"))
GETTER(get_allow_accounts,
       cell_text_or(partition->allow_accounts, *partition->deny_accounts ? NULL : "ALL"))
GETTER(get_deny_accounts, cell_text_or(partition->deny_accounts, NULL))
GETTER(get_allow_qos, cell_text_or(partition->allow_qos, *partition->deny_qos ? NULL : "ALL"))
GETTER(get_deny_qos, cell_text_or(partition->deny_qos, NULL))
GETTER(get_alloc_nodes, cell_text_or(partition->alloc_nodes, "ALL"))
GETTER(get_qos, cell_text_or(partition->qos, "N/A"))
GETTER(get_hidden, flag_cell(partition->hidden))
GETTER(get_max_nodes, cell_limit(partition->max_nodes))
GETTER(get_max_time, cell_minutes(partition->max_time, "UNLIMITED"))
GETTER(get_min_nodes, cell_count(partition->min_nodes))
GETTER(get_least_loaded, flag_cell(partition->least_loaded))
GETTER(get_max_cpus, cell_limit(partition->max_cpus_per_node))
GETTER(get_nodes, cell_text_or(partition->nodes, "(null)"))
GETTER(get_job_factor, cell_count(partition->priority_job_factor))
GETTER(get_tier, cell_count(partition->priority_tier))
GETTER(get_refuses_root, flag_cell(partition->refuses_root))
GETTER(get_root_only, flag_cell(partition->root_only))
GETTER(get_requires_reservation, flag_cell(partition->requires_reservation))
GETTER(get_oversubscribe, cell_text(oversubscribe_format(cell_buffer(), partition)->str))
GETTER(get_grace_time, cell_count(partition->grace_seconds))
GETTER(get_preempt_mode,
       cell_text(preempt_mode_format(cell_buffer(), partition->preempt_mode)->str))
GETTER(get_over_time, over_time_cell(partition->over_time_limit))
GETTER(get_state,
       cell_text(message_enum_name(&partition_info__state__descriptor, partition->state)))
GETTER(get_cpus, cell_count(partition->total_cpus))
GETTER(get_node_count, cell_count(partition->total_nodes))
GETTER(get_default_per_cpu, per_cpu_cell(partition->default_memory_per_cpu))
GETTER(get_default_per_node,
       per_node_cell(partition->default_memory_per_node, partition->default_memory_per_cpu))
GETTER(get_max_per_cpu, per_cpu_cell(partition->max_memory_per_cpu))
GETTER(get_max_per_node,
       per_node_cell(partition->max_memory_per_node, partition->max_memory_per_cpu))
GETTER(get_job_defaults, job_defaults_cell(partition))
GETTER(get_billing_weights, cell_text_or(partition->billing_weights, NULL))
GETTER(get_resources, resources_cell(partition))

static const struct record_key keys[] = {
    { "PartitionName", get_name, .ends_line = true },
    { "AllowGroups", get_allow_groups },
    { "AllowAccounts", get_allow_accounts },
    { "DenyAccounts", get_deny_accounts },
    { "AllowQos", get_allow_qos },
    { "DenyQos", get_deny_qos, .ends_line = true },
    { "AllocNodes", get_alloc_nodes },
    { "Alternate", get_alternate },
    { "Default", get_default },
    { "QoS", get_qos, .ends_line = true },
    { "DefaultTime", get_default_time },
    { "DisableRootJobs", get_refuses_root },
    { "ExclusiveUser", get_exclusive_user },
    { "ExclusiveTopo", .fixed = "NO" },
    { "GraceTime", get_grace_time },
    { "Hidden", get_hidden, .ends_line = true },
    { "MaxNodes", get_max_nodes },
    { "MaxTime", get_max_time },
    { "MinNodes", get_min_nodes },
    { "LLN", get_least_loaded },
    { "MaxCPUsPerNode", get_max_cpus },
    { "MaxCPUsPerSocket", .fixed = "UNLIMITED", .ends_line = true },
    { "Nodes", get_nodes, .ends_line = true },
    { "PriorityJobFactor", get_job_factor },
    { "PriorityTier", get_tier },
    { "RootOnly", get_root_only },
    { "ReqResv", get_requires_reservation },
    { "OverSubscribe", get_oversubscribe, .ends_line = true },
    { "OverTimeLimit", get_over_time },
    { "PreemptMode", get_preempt_mode, .ends_line = true },
    { "State", get_state },
    { "TotalCPUs", get_cpus },
    { "TotalNodes", get_node_count },
    { "SelectTypeParameters", .fixed = "NONE", .ends_line = true },
    { "JobDefaults", get_job_defaults, .ends_line = true },
    { "DefMemPerCPU", get_default_per_cpu },
    { "DefMemPerNode", get_default_per_node },
    { "MaxMemPerCPU", get_max_per_cpu },
    { "MaxMemPerNode", get_max_per_node, .ends_line = true },
    { "TRES", get_resources, .ends_line = true },
    { "TRESBillingWeights", get_billing_weights, .ends_line = true },
};

const struct json_member partition_members[] = {
    { "name", json_as_text, get_name },
    JSON_OBJECT("accounts", { "allowed", json_as_text, get_allow_accounts },
                { "deny", json_as_text, get_deny_accounts }),
    { "alternate", json_as_text, get_alternate },
    JSON_OBJECT("cpus", { "total", json_count, get_cpus }),
    JSON_OBJECT("defaults", { "partition_memory_per_cpu", json_as_amount, get_default_per_cpu },
                { "partition_memory_per_node", json_as_amount, get_default_per_node },
                { "time", json_as_minutes, get_default_time },
                { "job", json_as_text, get_job_defaults }),
    { "grace_time", json_count, get_grace_time },
    JSON_OBJECT("groups", { "allowed", json_as_text, get_allow_groups }),
    JSON_OBJECT("maximums", { "cpus_per_node", json_as_limit, get_max_cpus },
                { "partition_memory_per_cpu", json_as_amount, get_max_per_cpu },
                { "partition_memory_per_node", json_as_amount, get_max_per_node },
                { "nodes", json_as_limit, get_max_nodes },
                { "time", json_as_minutes, get_max_time },
                { "over_time_limit", json_as_limit, get_over_time }),
    JSON_OBJECT("minimums", { "nodes", json_count, get_min_nodes }),
    JSON_OBJECT("nodes", { "allowed_allocation", json_as_text, get_alloc_nodes },
                { "configured", json_as_text, get_nodes }, { "total", json_count, get_node_count }),
    JSON_OBJECT("partition", { "state", json_as_words, get_state }),
    JSON_OBJECT("priority", { "job_factor", json_count, get_job_factor },
                { "tier", json_count, get_tier }),
    JSON_OBJECT("qos", { "allowed", json_as_text, get_allow_qos },
                { "deny", json_as_text, get_deny_qos }, { "assigned", json_as_text, get_qos }),
    JSON_OBJECT("tres", { "billing_weights", json_as_text, get_billing_weights },
                { "configured", json_as_text, get_resources }),
    { 0 },
};

/* As in Slurm, what holds for the whole cluster is seen in `show config` alone. */
static void inherited_memory_hide(PartitionInfo *partition)
{
    if (partition->default_memory_is_inherited)
        partition->default_memory_per_cpu = partition->default_memory_per_node = 0;
    if (partition->max_memory_is_inherited)
        partition->max_memory_per_cpu = partition->max_memory_per_node = 0;
}

bool scontrol_partition_show(const struct scontrol *scontrol, char **words)
{
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GError) error = NULL;
    const Reply *reply = cluster_info_fetch_partitions(tool_client(), arena, &error);
    if (!reply) {
        tool_fault("slurm_load_partitions error: ", error);
        return false;
    }
    const char *name = *words;
    g_autoptr(GString) out = g_string_new(NULL);
    for (size_t i = 0; i < reply->cluster_info->n_partitions; i++) {
        PartitionInfo *partition = reply->cluster_info->partitions[i];
        inherited_memory_hide(partition);
        if (!(name ? g_str_equal(name, partition->name)
                   : partition_is_shown(partition, scontrol->all)))
            continue;
        if (scontrol->json)
            json_record_append(out, partition_members, partition);
        else
            record_append(out, keys, G_N_ELEMENTS(keys), partition, scontrol->oneliner);
    }
    bool found = out->len > 0;
    if (!found && name)
        partition_suggest(reply->cluster_info, name);
    if (!found && !scontrol->quiet && name)
        not_found_append(out, "Partition", name);
    else if (!found && !scontrol->quiet)
        g_string_append(out, "No partitions in the system\n");
    output_flush(out);
    return found || !name;
}
