/* PartitionName lines, and the same keys from `scontrol update`. */
#include "base/fault.h"
#include "base/names.h"
#include "base/text.h"
#include "base/units.h"
#include "config/private.h"
#include "proto/message.h"

#define INFO(member) KEY_MEMBER(PartitionInfo, member)
#define MEMORY(member, other)                                                                      \
    config_set_memory, INFO(member), .exclusive_offset = offsetof(PartitionInfo, other)

static bool priority_set(const struct config_key *key, void *target, const char *value,
                         GError **error)
{
    PartitionInfo *info = target;
    if (!config_set_count(key, target, value, error))
        return false;
    info->priority_job_factor = info->priority_tier;
    return true;
}

static const struct config_key states[] = {
    { "DOWN", MEANS(PARTITION_INFO__STATE__DOWN) },
    { "DRAIN", MEANS(PARTITION_INFO__STATE__DRAIN) },
    { "INACTIVE", MEANS(PARTITION_INFO__STATE__INACTIVE) },
    { "UP", MEANS(PARTITION_INFO__STATE__UP) },
    { 0 },
};

enum sharing { SHARING_NO, SHARING_EXCLUSIVE, SHARING_YES, SHARING_FORCE };

static bool sharing_set(const struct config_key *key, void *target, const char *value,
                        GError **error)
{
    PartitionInfo *info = target;
    uint64_t sharers = key->constant >= SHARING_YES ? 4 : 0;
    if (*value && !sharers)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "%s takes no count", key->name);
    if (*value && !count_parse(value, 1, MAX_CPU_SHARERS, &sharers, error))
        return false;
    info->exclusive = key->constant == SHARING_EXCLUSIVE;
    info->forces_sharing = key->constant == SHARING_FORCE;
    info->cpu_sharers = (uint32_t)sharers;
    return true;
}

static bool preempt_mode_set(const struct config_key *key, void *target, const char *value,
                             GError **error)
{
    return preempt_mode_parse(value, &((PartitionInfo *)target)->preempt_mode, error);
}

static const struct config_key sharing[] = {
    { "EXCLUSIVE", sharing_set, .constant = SHARING_EXCLUSIVE },
    { "FORCE", sharing_set, .constant = SHARING_FORCE },
    { "NO", sharing_set, .constant = SHARING_NO },
    { "YES", sharing_set, .constant = SHARING_YES },
    { 0 },
};

static bool exclusivity_set(const struct config_key *key, void *target, const char *value,
                            GError **error)
{
    PartitionInfo *info = target;
    info->exclusive = info->exclusive_user = false;
    return config_set_constant(key, target, value, error);
}

static const struct config_key exclusivity[] = {
    { "NO", exclusivity_set, INFO(exclusive), .constant = false },
    { "NODE", exclusivity_set, INFO(exclusive), .constant = true },
    { "TOPO", UNSUPPORTED },
    { "USER", exclusivity_set, INFO(exclusive_user), .constant = true },
    { 0 },
};

const struct config_key config_partition_keys[] = {
    { "PartitionName", config_set_text, INFO(name) },
    { "AllocNodes", config_set_text, INFO(alloc_nodes) },
    { "AllowAccounts", config_set_text, INFO(allow_accounts) },
    { "AllowGroups", config_set_text, INFO(allow_groups) },
    { "AllowQos", config_set_text, INFO(allow_qos) },
    { "Alternate", config_set_text, INFO(alternate) },
    { "CpuBind", UNSUPPORTED_UNLESS("none") },
    { "Default", config_set_yes_no, INFO(is_default) },
    { "DefaultTime", config_set_minutes, INFO(default_time), .zero = "NONE" },
    { "DefCpuPerGPU", config_set_count, INFO(default_cpus_per_gpu) },
    { "DefMemPerCPU", MEMORY(default_memory_per_cpu, default_memory_per_node) },
    { "DefMemPerGPU", config_set_memory, INFO(default_memory_per_gpu) },
    { "DefMemPerNode", MEMORY(default_memory_per_node, default_memory_per_cpu) },
    { "DenyAccounts", config_set_text, INFO(deny_accounts) },
    { "DenyQos", config_set_text, INFO(deny_qos) },
    { "DisableRootJobs", config_set_yes_no, INFO(refuses_root) },
    { "Exclusive", .words = exclusivity },
    { "ExclusiveTopo", UNSUPPORTED_UNLESS("NO") },
    { "ExclusiveUser", config_set_yes_no, INFO(exclusive_user) },
    { "GraceTime", config_set_count, INFO(grace_seconds) },
    { "Hidden", config_set_yes_no, INFO(hidden) },
    { "LLN", config_set_yes_no, INFO(least_loaded) },
    { "MaxCPUsPerNode", config_set_limit, INFO(max_cpus_per_node), .constant = 1 },
    { "MaxCPUsPerSocket", UNSUPPORTED_UNLESS("UNLIMITED INFINITE") },
    { "MaxMemPerCPU", MEMORY(max_memory_per_cpu, max_memory_per_node) },
    { "MaxMemPerNode", MEMORY(max_memory_per_node, max_memory_per_cpu) },
    { "MaxNodes", config_set_limit, INFO(max_nodes), .constant = 1 },
    { "MaxTime", config_set_minutes, INFO(max_time), .default_value = "UNLIMITED" },
    { "MinNodes", config_set_limit, INFO(min_nodes) },
    { "Nodes", config_set_text, INFO(nodes) },
    { "OverSubscribe", .words = sharing },
    { "OverTimeLimit", config_set_minutes, INFO(over_time_limit), .zero = "NONE" },
    { "PowerDownOnIdle", UNSUPPORTED_UNLESS("NO") },
    { "PreemptMode", preempt_mode_set },
    { "Priority", priority_set, INFO(priority_tier),
      .remark = "Sets PriorityTier and PriorityJobFactor." },
    { "PriorityJobFactor", config_set_count, INFO(priority_job_factor), .default_value = "1" },
    { "PriorityTier", config_set_count, INFO(priority_tier), .default_value = "1" },
    { "QOS", config_set_text, INFO(qos) },
    { "ReqResv", config_set_yes_no, INFO(requires_reservation) },
    { "ResumeTimeout", NOT_NEEDED(FOR_POWER_SAVING) },
    { "RootOnly", config_set_yes_no, INFO(root_only) },
    { "SelectTypeParameters", UNSUPPORTED_UNLESS("NONE"),
      .remark = "A partition may only repeat what the cluster has." },
    { "Shared", .words = sharing, .is_alias = true },
    { "State", .words = states, INFO(state) },
    { "SuspendTime", UNSUPPORTED_UNLESS("-1 INFINITE NONE") },
    { "SuspendTimeout", NOT_NEEDED(FOR_POWER_SAVING) },
    { "Topology", UNSUPPORTED },
    { "TRESBillingWeights", config_set_weights, INFO(billing_weights), .is_text = true },
    { 0 },
};

void config_partition_clear(void *partition)
{
    message_free(((struct partition_config *)partition)->info);
    g_free(((struct partition_config *)partition)->nodes);
}

int config_partition_find(const struct config *config, const char *name)
{
    for (guint i = 0; i < config->partitions->len; i++)
        if (strcmp(config_partition(config, i)->info->name, name) == 0)
            return (int)i;
    return -1;
}

int config_partition_default(const struct config *config)
{
    for (guint i = 0; i < config->partitions->len; i++)
        if (config_partition(config, i)->info->is_default)
            return (int)i;
    return -1;
}

static void cluster_memory_inherit(PartitionInfo *info, const PartitionInfo *cluster)
{
    if (!info->default_memory_per_cpu && !info->default_memory_per_node) {
        info->default_memory_per_cpu = cluster->default_memory_per_cpu;
        info->default_memory_per_node = cluster->default_memory_per_node;
    }
    if (!info->max_memory_per_cpu && !info->max_memory_per_node) {
        info->max_memory_per_cpu = cluster->max_memory_per_cpu;
        info->max_memory_per_node = cluster->max_memory_per_node;
    }
    info->default_cpus_per_gpu = info->default_cpus_per_gpu ?: cluster->default_cpus_per_gpu;
    info->default_memory_per_gpu = info->default_memory_per_gpu ?: cluster->default_memory_per_gpu;
    info->default_memory_is_inherited =
        info->default_memory_per_cpu == cluster->default_memory_per_cpu &&
        info->default_memory_per_node == cluster->default_memory_per_node;
    info->max_memory_is_inherited = info->max_memory_per_cpu == cluster->max_memory_per_cpu &&
                                    info->max_memory_per_node == cluster->max_memory_per_node;
}

bool config_partition_store(struct config *config, guint index, PartitionInfo draft, GError **error)
{
    if (draft.max_nodes && draft.min_nodes > draft.max_nodes)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "MinNodes=%u is above MaxNodes=%u",
                         draft.min_nodes, draft.max_nodes);
    struct bitmap *nodes = config_nodes_select(config, draft.nodes, error);
    if (!nodes)
        return false;
    g_autoptr(GString) node_list = g_string_new(NULL);
    config_nodes_format(node_list, config, nodes);
    draft.nodes = node_list->str;
    cluster_memory_inherit(&draft, &config->private->partition_defaults);
    /* Usually it comes from a DEFAULT line. With none, a job gets MaxTime. */
    if (draft.default_time > draft.max_time)
        draft.default_time = 0;

    struct partition_config partition = { message_copy(&draft), nodes };
    int old_default = config_partition_default(config);
    if (draft.is_default && old_default >= 0)
        config_partition(config, (size_t)old_default)->info->is_default = false;
    if (index < config->partitions->len)
        g_array_remove_index(config->partitions, index);
    g_array_insert_val(config->partitions, index, partition);
    return true;
}

static bool partition_add(struct config *config, const PartitionInfo *draft,
                          const struct config_pair *first, GError **error)
{
    if (!config_name_check(draft->name, error))
        return false;
    if (config_partition_find(config, draft->name) >= 0)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "%s is defined twice", draft->name);
    int old_default = config_partition_default(config);
    if (draft->is_default && old_default >= 0)
        g_ptr_array_add(
            config->notes,
            config_pair_remark(first, "%s replaces %s as the default partition", draft->name,
                               config_partition(config, (size_t)old_default)->info->name));
    if (!config_partition_store(config, config->partitions->len, *draft, error))
        return false;
    PartitionInfo *written = message_copy(draft);
    g_hash_table_insert(config->private->written_partitions, written->name, written);
    return true;
}

PartitionInfo config_partition_blank(const struct config *config, const char *name)
{
    PartitionInfo blank = config->private->partition_defaults;
    config_defaults_apply(config_partition_keys, &blank);
    blank.name = (char *)name;
    return blank;
}

/* Whether it is a SelectTypeParameters that says no more than the cluster's. */
static bool repeats_cluster(const struct config *config, const struct config_pair *pair)
{
    const struct config_key *key = config_key_find(config_cluster_keys, "SelectTypeParameters");
    if (g_ascii_strcasecmp(pair->key, key->name) != 0)
        return false;
    const char *general = g_hash_table_lookup(config->private->written, key) ?: key->default_value;
    g_autofree char *words = g_ascii_strdown(general, -1);
    g_autofree char *own = g_ascii_strdown(pair->value, -1);
    return g_str_equal(words, own) || names_contain(words, own);
}

static bool line_apply(const struct config *config, const GArray *line, PartitionInfo *draft,
                       struct config_findings *findings, GError **error)
{
    for (guint i = 0; i < line->len; i++) {
        const struct config_pair *pair = config_line_pair(line, i);
        if (!repeats_cluster(config, pair) &&
            !config_pair_apply(config_partition_keys, pair, draft, findings, error))
            return false;
    }
    return true;
}

bool config_partitions_read(struct config *config, const GPtrArray *lines,
                            struct config_findings *findings, GError **error)
{
    PartitionInfo defaults = config_partition_blank(config, "");
    for (guint i = 0; i < lines->len; i++) {
        const struct config_pair *first = config_line_pair(lines->pdata[i], 0);
        PartitionInfo draft = defaults;
        if (!line_apply(config, lines->pdata[i], &draft, findings, error))
            return false;
        if (g_ascii_strcasecmp(draft.name, "DEFAULT") == 0)
            defaults = draft;
        else if (!partition_add(config, &draft, first, error))
            return config_pair_fail(first, error);
    }
    return true;
}

static bool settings_apply(const PartitionUpdate *update, PartitionInfo *draft, GError **error)
{
    g_autoptr(GString) unsupported = g_string_new(NULL);
    struct config_findings findings = { .unsupported = unsupported };
    for (size_t i = 0; i < update->n_settings; i++) {
        struct config_pair pair = { update->settings[i]->key, update->settings[i]->value };
        if (!config_pair_apply(config_partition_keys, &pair, draft, &findings, error))
            return false;
    }
    if (strcmp(draft->name, update->name) != 0)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "a partition cannot be renamed");
    return config_findings_check(&findings, error);
}

static bool partition_create(struct config *config, const PartitionUpdate *update, GError **error)
{
    if (config_partition_find(config, update->name) >= 0)
        return fault_set(error, FAULT__CODE__INVALID_PARTITION, "partition %s exists already",
                         update->name);
    PartitionInfo draft = config_partition_blank(config, update->name);
    return config_name_check(draft.name, error) && settings_apply(update, &draft, error) &&
           config_partition_store(config, config->partitions->len, draft, error);
}

bool config_partition_refuse(const struct config *config, const char *name, GError **error)
{
    if (config->private_data & PRIVATE_PARTITIONS)
        return *name ? fault_set(error, FAULT__CODE__INVALID_PARTITION,
                                 "there is no partition \"%.80s\"", name)
                     : fault_set(error, FAULT__CODE__NO_DEFAULT_PARTITION,
                                 "no partition is the default, so name one");
    g_autoptr(GString) known = g_string_new(NULL);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (guint i = 0; i < config->partitions->len; i++) {
        const PartitionInfo *partition = config_partition(config, i)->info;
        if (partition->hidden)
            continue;
        g_string_append_printf(known, "%s%s", known->len ? ", " : "", partition->name);
        g_ptr_array_add(names, partition->name);
    }
    if (!*name)
        return fault_set(error, FAULT__CODE__NO_DEFAULT_PARTITION,
                         "no partition is the default, so name one of: %s", known->str);
    fault_set(error, FAULT__CODE__INVALID_PARTITION, "there is no partition \"%.80s\", only: %s",
              name, known->str);
    return fault_suggest(error, name, names);
}

bool config_partition_update(struct config *config, const PartitionUpdate *update, GError **error)
{
    if (update->action == PARTITION_UPDATE__ACTION__CREATE)
        return partition_create(config, update, error);
    int index = config_partition_find(config, update->name);
    if (index < 0)
        return config_partition_refuse(config, update->name, error);
    if (update->action == PARTITION_UPDATE__ACTION__DELETE) {
        g_array_remove_index(config->partitions, (guint)index);
        return true;
    }
    const PartitionInfo *info = config_partition(config, (size_t)index)->info;
    PartitionInfo draft = *info;
    if (!settings_apply(update, &draft, error))
        return false;
    if (draft.default_time != info->default_time && draft.default_time > draft.max_time)
        return fault_set(error, FAULT__CODE__INVALID_TIME_LIMIT,
                         "DefaultTime is above the MaxTime of %u minutes", draft.max_time);
    return config_partition_store(config, (guint)index, draft, error);
}

/* False for a key that has no value of its own. */
static bool value_format(GString *out, const struct config_key *key, const PartitionInfo *info)
{
    const void *member = config_key_member(key, (void *)info);
    if (key->words == states)
        g_string_append(out, message_enum_name(&partition_info__state__descriptor, info->state));
    else if (key->words == sharing && !key->is_alias)
        oversubscribe_format(out, info);
    else if (key->set == preempt_mode_set)
        preempt_mode_format(out, info->preempt_mode);
    else if (key->set == config_set_yes_no)
        g_string_append(out, *(const protobuf_c_boolean *)member ? "YES" : "NO");
    else if (key->set == config_set_minutes && *(const uint32_t *)member)
        minutes_format(out, *(const uint32_t *)member, DURATION_FULL);
    else if (key->set == config_set_text || key->is_text)
        g_string_append(out, *(char *const *)member);
    else
        return key->set != priority_set && config_key_format(out, key, info, NULL);
    return true;
}

Settings *config_partition_describe(const PartitionInfo *info)
{
    Settings *settings = message_new(&settings__descriptor);
    g_autoptr(GString) value = g_string_new(NULL);
    for (const struct config_key *key = config_partition_keys + 1; key->name; key++)
        if (value_format(g_string_truncate(value, 0), key, info))
            config_setting_add(settings, key->name, value->str);
    return settings;
}
