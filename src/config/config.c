/*
 * The order of reading: the cluster's own keys first, wherever they stand, then nodes, then what
 * names nodes. So only DEFAULT lines and repeated keys depend on their place in the files.
 */
#include "config/config.h"

#include <errno.h>
#include <unistd.h>

#include "base/fault.h"
#include "base/hostlist.h"
#include "base/names.h"
#include "base/text.h"
#include "config/private.h"
#include "model/binding.h"
#include "proto/message.h"

enum { LONGEST_HEARTBEAT_SECONDS = 30, HEARTBEATS_PER_TIMEOUT = 4 };
enum { DEFAULT_SWITCH_WAIT_SECONDS = 300 };
/* Firmware and the kernel take a little memory, which is not worth draining a node for. */
enum { DEFAULT_LEAST_MEMORY_PERCENT = 90 };

#define NO_FRONT_ENDS "There are no front ends."

static config_lines_reader front_ends_read;

static const struct config_key front_end_keys[] = {
    { "FrontendName",
      DROPPED("Each node runs its own agent. drover up emulates them on one host.") },
    { "AllowGroups", UNSUPPORTED },
    { "AllowUsers", UNSUPPORTED },
    { "DenyGroups", UNSUPPORTED },
    { "DenyUsers", UNSUPPORTED },
    { "FrontendAddr", NOT_NEEDED(NO_FRONT_ENDS) },
    { "Port", NOT_NEEDED(NO_FRONT_ENDS) },
    { "Reason", NOT_NEEDED(NO_FRONT_ENDS) },
    { "State", NOT_NEEDED(NO_FRONT_ENDS) },
    { 0 },
};

/* A line is of the kind whose table starts with the line's first key. */
static const struct {
    const struct config_key *keys;
    config_lines_reader *read;
    const char *section;
} line_kinds[] = {
    { config_node_keys, config_nodes_read, "slurm.conf: NodeName lines" },
    { config_node_set_keys, config_node_sets_read, "slurm.conf: NodeSet lines" },
    { config_down_node_keys, config_down_nodes_read, "slurm.conf: DownNodes lines" },
    { front_end_keys, front_ends_read, "slurm.conf: FrontendName lines" },
    { config_partition_keys, config_partitions_read, "slurm.conf: PartitionName lines" },
};

static bool front_ends_read(struct config *config, const GPtrArray *lines,
                            struct config_findings *findings, GError **error)
{
    for (guint i = 0; i < lines->len; i++)
        if (!config_line_apply(front_end_keys, lines->pdata[i], NULL, findings, error))
            return false;
    return true;
}

/* The lines that start with the first of `keys`, or with NULL those of no kind. */
static GPtrArray *lines_of_kind(const GPtrArray *lines, const struct config_key *keys)
{
    GPtrArray *chosen = g_ptr_array_new();
    for (guint i = 0; i < lines->len; i++) {
        const char *first = config_line_pair(lines->pdata[i], 0)->key;
        const struct config_key *kind = NULL;
        for (size_t k = 0; k < G_N_ELEMENTS(line_kinds) && !kind; k++)
            if (g_ascii_strcasecmp(first, line_kinds[k].keys->name) == 0)
                kind = line_kinds[k].keys;
        if (kind == keys)
            g_ptr_array_add(chosen, lines->pdata[i]);
    }
    return chosen;
}

/* Refuses a key that belongs at the start of a line, or a typo for such a key. */
static bool line_start_check(const struct config_pair *pair, GError **error)
{
    const char *names[G_N_ELEMENTS(line_kinds)];
    for (size_t i = 0; i < G_N_ELEMENTS(line_kinds); i++)
        names[i] = line_kinds[i].keys->name;
    const char *nearest = text_nearest(pair->key, names, G_N_ELEMENTS(names));
    if (!nearest)
        return true;
    fault_set(error, FAULT__CODE__BAD_INPUT, "did you mean a line that starts with %s?", nearest);
    return config_pair_fail(pair, error);
}

/* Applies the cluster-wide keys, of which the last use counts, and the defaults of the others. */
static bool settings_read(struct config *config, const struct config_key *keys,
                          const GPtrArray *lines, struct config_findings *findings, GError **error)
{
    GHashTable *written = config->private->written;
    g_autoptr(GArray) pairs = g_array_new(false, false, sizeof(struct config_pair));
    for (guint i = 0; i < lines->len; i++) {
        const GArray *line = lines->pdata[i];
        g_array_append_vals(pairs, line->data, line->len);
    }
    for (guint i = 0; i < pairs->len; i++) {
        const struct config_pair *pair = config_line_pair(pairs, i);
        g_hash_table_insert(written, (void *)config_key_find(keys, pair->key), (char *)pair->value);
    }
    for (const struct config_key *key = keys; key->name; key++) {
        if (g_hash_table_contains(written, key))
            continue;
        config_default_apply(key, config->private);
        if (findings->lint && key->if_absent)
            g_ptr_array_add(config->notes, g_strdup_printf("no %s: %s", key->name, key->if_absent));
    }

    for (guint i = 0; i < pairs->len; i++) {
        const struct config_pair *pair = config_line_pair(pairs, i);
        const struct config_key *key = config_key_find(keys, pair->key);
        const char *last = g_hash_table_lookup(written, key);
        if (key && !key->repeats && last != pair->value && !g_str_equal(last, pair->value))
            g_ptr_array_add(config->notes,
                            config_pair_remark(pair, "a later %s replaces this one", key->name));
        else if ((!key && !line_start_check(pair, error)) ||
                 !config_pair_apply(keys, pair, config->private, findings, error))
            return false;
    }
    return true;
}

/* `text` stands for the file's content, or is NULL to read it. */
static GPtrArray *file_read(struct config *config, const char *path, const char *text,
                            GError **error)
{
    struct config_private *private = config->private;
    GPtrArray *lines = config_file_read(path, text, config->cluster_name, private->strings, error);
    if (lines)
        config_source_add(private->source, path, lines);
    return lines;
}

/* The lines of a file beside slurm.conf, which need not exist. */
static GPtrArray *sibling_file_read(struct config *config, const char *slurm_conf, const char *name,
                                    GError **error)
{
    g_autofree char *dir = g_path_get_dirname(slurm_conf);
    g_autofree char *path = g_build_filename(dir, name, NULL);
    if (config->private->is_restored)
        return config_source_lines(config->private->source, path);
    bool absent = access(path, F_OK) < 0 && errno == ENOENT;
    return file_read(config, path, absent ? "" : NULL, error);
}

static bool cgroup_conf_read(struct config *config, const char *slurm_conf,
                             struct config_findings *findings, GError **error)
{
    g_autoptr(GPtrArray) lines = sibling_file_read(config, slurm_conf, "cgroup.conf", error);
    return lines && settings_read(config, config_cgroup_keys, lines, findings, error);
}

static bool container_conf_read(struct config *config, const char *slurm_conf,
                                struct config_findings *findings, GError **error)
{
    if (!config->private->has_private_dirs)
        return true;
    g_autoptr(GPtrArray) lines = sibling_file_read(config, slurm_conf, "job_container.conf", error);
    return lines && config_containers_read(config, lines, findings, error);
}

static bool topology_conf_read(struct config *config, const char *slurm_conf,
                               struct config_findings *findings, GError **error)
{
    if (!config->has_tree)
        return true;
    g_autoptr(GPtrArray) lines = sibling_file_read(config, slurm_conf, "topology.conf", error);
    return lines && config_topology_read(config, lines, findings, error);
}

static bool gather_conf_read(struct config *config, const char *slurm_conf,
                             struct config_findings *findings, GError **error)
{
    if (!config->private->interconnects)
        return config_traffic_read(config, NULL, slurm_conf, findings, error);
    g_autoptr(GPtrArray) lines = sibling_file_read(config, slurm_conf, "acct_gather.conf", error);
    return lines && config_traffic_read(config, lines, slurm_conf, findings, error);
}

static bool plugstack_conf_read(const struct config *config, const char *slurm_conf,
                                struct config_findings *findings, GError **error)
{
    g_autofree char *dir = g_path_get_dirname(slurm_conf);
    g_autofree char *beside = g_build_filename(dir, "plugstack.conf", NULL);
    return config->private->is_restored ||
           config_plugstack_read(config->private->plugstack_path ?: beside, findings, error);
}

/* Slurm obeys these merely because they are there. */
static void unread_files_find(const char *slurm_conf, struct config_findings *findings)
{
    static const char *const files[][2] = {
        { "resources.yaml", "Count such resources as Licenses." },
        { "topology.yaml", "Describe the tree in topology.conf." },
    };
    g_autofree char *dir = g_path_get_dirname(slurm_conf);
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        g_autofree char *path = g_build_filename(dir, files[i][0], NULL);
        if (access(path, F_OK) == 0)
            config_unsupported_add(findings, &(struct config_pair){ .path = path, .line = 1 },
                                   files[i][0], files[i][1]);
    }
}

static char *default_cpu_bind(const struct config_private *private)
{
    static const char *const levels[] = {
        [BIND_THREADS] = "threads", [BIND_CORES] = "cores", [BIND_SOCKETS] = "sockets"
    };
    const char *level = levels[private->default_binding];
    g_autofree char *text = g_strconcat(private->binds_verbosely ? "verbose" : "",
                                        private->binds_verbosely && level ? "," : "", level, NULL);
    return g_string_chunk_insert(private->strings, text);
}

static void selection_resolve(struct config *config, const char *path)
{
    const struct config_private *private = config->private;
    config->select_unit = private->whole_nodes ? SELECT_NODE : private->consumed & CONSUME_UNIT;
    /* With whole nodes, memory is scheduled only when that is asked for. */
    config->node_settings->memory_is_scheduled =
        private->consumed & CONSUME_MEMORY &&
        (!private->whole_nodes || private->consumed & CONSUME_ONLY_MEMORY);
    if (private->consumed & CONSUME_ONLY_MEMORY && !private->whole_nodes)
        g_ptr_array_add(
            config->notes,
            g_strdup_printf("%s: CR_Memory acts as CR_CPU_Memory, so only OverSubscribe "
                            "lets jobs share a CPU",
                            path));
}

static void node_settings_resolve(struct config *config)
{
    const struct config_private *private = config->private;
    NodeSettings *settings = config->node_settings;
    settings->cluster = config->cluster_name;
    settings->default_cpu_bind = default_cpu_bind(private);
    uint32_t heartbeat = (config->node_timeout_seconds ?: UINT32_MAX) / HEARTBEATS_PER_TIMEOUT;
    settings->heartbeat_seconds = CLAMP(heartbeat, 1, LONGEST_HEARTBEAT_SECONDS);
    settings->propagated_limits = private->limits_named & ~private->limits_excepted;
    if (settings->max_swap_percent == 0) /* A node would take that for no bound. */
        settings->allowed_swap_percent = 0;
    settings->task_sample_seconds = private->samples_tasks ? settings->gpu_sample_seconds : 0;
    if (private->gpus_unsampled)
        settings->gpu_sample_seconds = 0;
    if (private->cgroups_disabled)
        settings->constrain_cpus = settings->constrain_memory = settings->constrain_swap =
            settings->constrain_devices = false;
}

static bool lines_read(struct config *config, const GPtrArray *lines, const char *path,
                       const struct config_lint *lint, GError **error)
{
    g_autoptr(GString) unsupported = g_string_new(NULL);
    struct config_findings findings = { config->notes, lint ? lint->unsupported : unsupported,
                                        lint };
    g_autoptr(GPtrArray) settings = lines_of_kind(lines, NULL);
    if (!settings_read(config, config_cluster_keys, settings, &findings, error) ||
        !cgroup_conf_read(config, path, &findings, error) ||
        !config_controllers_resolve(config->private, error))
        return false;
    selection_resolve(config, path);
    node_settings_resolve(config);
    config_hooks_resolve(config->private);

    for (size_t i = 0; i < G_N_ELEMENTS(line_kinds); i++) {
        g_autoptr(GPtrArray) chosen = lines_of_kind(lines, line_kinds[i].keys);
        if (!line_kinds[i].read(config, chosen, &findings, error))
            return false;
    }
    if (!config->private->is_restored)
        unread_files_find(path, &findings);
    g_autoptr(GPtrArray) devices = sibling_file_read(config, path, "gres.conf", error);
    return devices && config_gres_read(config, devices, &findings, error) &&
           topology_conf_read(config, path, &findings, error) &&
           container_conf_read(config, path, &findings, error) &&
           gather_conf_read(config, path, &findings, error) &&
           plugstack_conf_read(config, path, &findings, error) &&
           (lint || config_findings_check(&findings, error));
}

static struct config *config_new(void)
{
    struct config_private *private = g_new(struct config_private, 1);
    *private = (struct config_private){
        .config = {
            .protected_jobs = DEFAULT_PROTECTED_JOBS,
            .max_switch_wait_seconds = DEFAULT_SWITCH_WAIT_SECONDS,
            .least_memory_percent = DEFAULT_LEAST_MEMORY_PERCENT,
            .gres_types = "",
            .tracked_tres = "",
            .node_settings = &private->node_settings,
            .nodes = g_array_new(false, false, sizeof(struct node_config)),
            .partitions = g_array_new(false, false, sizeof(struct partition_config)),
            .notes = g_ptr_array_new_with_free_func(g_free),
            .private = private,
        },
        .node_settings = NODE_SETTINGS__INIT,
        .hooks = HOOK_SETTINGS__INIT,
        .partition_defaults = PARTITION_INFO__INIT,
        .consumed = SELECT_CORE | CONSUME_MEMORY,
        .source = message_new(&config_source__descriptor),
        .written_partitions = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, message_free),
        .strings = g_string_chunk_new(4096),
        .written = g_hash_table_new(NULL, NULL),
        .node_names = g_hash_table_new(g_str_hash, g_str_equal),
        .host_names = g_hash_table_new(g_str_hash, g_str_equal),
        .node_gres_by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, config_node_gres_free),
        .node_sets = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free),
    };
    g_array_set_clear_func(private->config.partitions, config_partition_clear);
    return &private->config;
}

static struct config *config_read(const char *text, const char *path,
                                  const struct config_lint *lint, GError **error)
{
    g_autoptr(Config) config = config_new();
    g_autoptr(GPtrArray) lines = file_read(config, path, text, error);
    return lines && lines_read(config, lines, path, lint, error) ? g_steal_pointer(&config) : NULL;
}

struct config *config_parse(const char *text, const char *path, GError **error)
{
    return config_read(text, path, NULL, error);
}

struct config *config_lint(const char *path, const struct config_lint *lint, GError **error)
{
    return config_read(NULL, path, lint, error);
}

struct config *config_load(const char *path, GError **error)
{
    return config_parse(NULL, path, error);
}

struct config *config_from_source(const ConfigSource *source, GError **error)
{
    g_autoptr(Config) config = config_new();
    struct config_private *private = config->private;
    message_free(private->source);
    private->source = message_copy(source);
    private->is_restored = true;
    const char *path = source->n_files ? private->source->files[0]->path : "";
    g_autoptr(GPtrArray) lines = config_source_lines(private->source, path);
    return lines_read(config, lines, path, NULL, error) ? g_steal_pointer(&config) : NULL;
}

struct config *config_load_partial(const char *path)
{
    static const char *const wanted =
        "BackupAddr,BackupController,ControlAddr,ControlMachine,SlurmctldHost,SlurmctldPort,"
        "StateSaveLocation,StoreURL";
    struct config *config = config_new();
    g_autoptr(GString) unsupported = g_string_new(NULL);
    struct config_findings findings = { config->notes, unsupported };
    config_defaults_apply(config_cluster_keys, config->private);
    g_autoptr(GPtrArray) lines = config_file_read_partial(path, config->private->strings);
    for (guint i = 0; i < lines->len; i++) {
        const GArray *line = lines->pdata[i];
        for (guint k = 0; k < line->len; k++) {
            const struct config_pair *pair = config_line_pair(line, k);
            const struct config_key *key = config_key_find(config_cluster_keys, pair->key);
            if (key && names_contain(wanted, key->name))
                config_pair_apply(config_cluster_keys, pair, config->private, &findings, NULL);
        }
    }
    config_controllers_resolve(config->private, NULL);
    return config;
}

void config_free(struct config *config)
{
    if (!config)
        return;
    struct config_private *private = config->private;
    g_array_unref(config->nodes);
    g_array_unref(config->partitions);
    g_clear_pointer(&config->switches, g_array_unref);
    g_ptr_array_unref(config->notes);
    g_hash_table_unref(private->written);
    g_hash_table_unref(private->node_names);
    g_hash_table_unref(private->host_names);
    g_hash_table_unref(private->node_sets);
    g_hash_table_unref(private->node_gres_by_key);
    g_hash_table_unref(private->written_partitions);
    g_string_chunk_free(private->strings);
    message_free(private->source);
    g_free(private);
}

void config_nodes_format(GString *out, const struct config *config, const struct bitmap *nodes)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    BITMAP_FOREACH(node, nodes)
        g_ptr_array_add(names, config_node(config, node)->name);
    hostlist_format(out, (const char *const *)names->pdata, names->len);
}

bool config_name_check(const char *name, GError **error)
{
    static const char plain[] = G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_-.+@";
    if (name[strspn(name, plain)] || (!g_ascii_isalnum(*name) && *name != '_'))
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "\"%.80s\" is not a name: start with a letter or digit, and go on with "
                         "those or any of _-.+@",
                         name);
    return true;
}

void config_setting_add(Settings *settings, const char *key, const char *value)
{
    Setting *setting = message_new(&setting__descriptor);
    message_text_set(&setting->key, key);
    message_text_set(&setting->value, value);
    settings->settings = g_renew(Setting *, settings->settings, settings->n_settings + 1);
    settings->settings[settings->n_settings++] = setting;
}

static void keys_describe(const struct config *config, const struct config_key *keys,
                          Settings *settings)
{
    for (const struct config_key *key = keys; key->name; key++) {
        g_autoptr(GString) value = g_string_new(NULL);
        const char *written = g_hash_table_lookup(config->private->written, key);
        if (!key->is_alias && config_key_format(value, key, config->private, written))
            config_setting_add(settings, key->name, value->str);
    }
}

Settings *config_describe(const struct config *config)
{
    Settings *settings = message_new(&settings__descriptor);
    keys_describe(config, config_cluster_keys, settings);
    keys_describe(config, config_cgroup_keys, settings);
    return settings;
}

void config_keys_visit(support_visitor *visit, void *context)
{
    config_key_table_visit(config_cluster_keys, "slurm.conf", visit, context);
    for (size_t i = 0; i < G_N_ELEMENTS(line_kinds); i++)
        config_key_table_visit(line_kinds[i].keys, line_kinds[i].section, visit, context);
    config_key_table_visit(config_cgroup_keys, "cgroup.conf", visit, context);
    config_key_table_visit(config_gres_keys, "gres.conf", visit, context);
    config_key_table_visit(config_topology_keys, "topology.conf", visit, context);
    config_key_table_visit(config_container_keys, "job_container.conf", visit, context);
    config_key_table_visit(config_traffic_keys, "acct_gather.conf", visit, context);
}
