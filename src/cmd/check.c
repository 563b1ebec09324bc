/* drover check: what Drover would make of a site's files. It reads them, and does nothing else. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "base/units.h"
#include "cli/options.h"
#include "cli/tool.h"
#include "cmd/commands.h"
#include "config/config.h"
#include "ipc/paths.h"
#include "model/gres.h"

enum { EXIT_UNSUPPORTED = 1, EXIT_UNREADABLE = 2, LINE_WIDTH = 100 };

#define SLURM_CONFIG_PATH "/etc/slurm/slurm.conf"

static const struct option_def options[] = {
    { "config", .argument = "FILE", .set = option_set_text, .help = "The same as the operand." },
};

static const struct option_table table = {
    .command = "drover check",
    .synopsis =
        "[FILE|DIR]\n\n"
        "Reads slurm.conf and the files beside it, and says what works, what is no longer\n"
        "needed, what is unsupported and what will behave differently. It contacts no host.\n"
        "Exits 0 if Drover can run it, 1 if something is unsupported, and 2 if it is unreadable.",
    .options = options,
    .count = G_N_ELEMENTS(options),
    .usage_status = EXIT_UNREADABLE,
    .has_short_help = true,
};

/*
 * The keys that a site uses. The first group works. The others are grouped by why they are not
 * needed.
 */
struct usage {
    GHashTable *seen;
    GPtrArray *groups;
};

struct group {
    const char *reason;
    GPtrArray *names; /* Borrowed from `seen`. */
};

static void group_free(void *group)
{
    g_ptr_array_unref(((struct group *)group)->names);
    g_free(group);
}

static struct group *group_obtain(GPtrArray *groups, const char *reason)
{
    for (guint i = 0; i < groups->len; i++)
        if (g_strcmp0(((struct group *)groups->pdata[i])->reason, reason) == 0)
            return groups->pdata[i];
    struct group *group = g_new(struct group, 1);
    *group = (struct group){ reason, g_ptr_array_new() };
    g_ptr_array_add(groups, group);
    return group;
}

static void use_add(const struct support_row *row, void *context)
{
    struct usage *usage = context;
    if (g_hash_table_contains(usage->seen, row->name))
        return;
    char *name = g_strdup(row->name);
    g_hash_table_add(usage->seen, name);
    const char *reason = row->support == SUPPORT_WORKS ? NULL : row->remark;
    g_ptr_array_add(group_obtain(usage->groups, reason)->names, name);
}

static void line_print(int indent, const char *text)
{
    g_autoptr(GString) safe = g_string_new(NULL);
    text_append_safe(safe, text);
    printf("%*s%s\n", indent, "", safe->str);
}

static void names_print(int indent, const GPtrArray *names)
{
    g_autoptr(GString) line = g_string_new(NULL);
    for (guint i = 0; i < names->len; i++) {
        g_string_append_printf(line, "%s%s", line->len ? " " : "", (char *)names->pdata[i]);
        if (i + 1 < names->len && indent + line->len + strlen(names->pdata[i + 1]) < LINE_WIDTH)
            continue;
        line_print(indent, line->str);
        g_string_truncate(line, 0);
    }
}

static void usage_print(const struct usage *usage)
{
    puts("\nWorks:");
    names_print(2, group_obtain(usage->groups, NULL)->names);
    if (usage->groups->len > 1)
        puts("\nNo longer needed:");
    for (guint i = 1; i < usage->groups->len; i++) {
        const struct group *group = usage->groups->pdata[i];
        line_print(2, group->reason);
        names_print(4, group->names);
    }
}

static char *hosts_of(const struct config *config, const struct bitmap *nodes)
{
    GString *hosts = g_string_new(NULL);
    config_nodes_format(hosts, config, nodes);
    return g_string_free(hosts, false);
}

/* What is said of a node, or NULL. Caller frees. */
typedef char *node_describer(const struct node_config *node);

/* Appends "HOSTS: TEXT" for each text that some nodes have. */
static void nodes_group(const struct config *config, node_describer *describe, GPtrArray *lines)
{
    g_autoptr(GHashTable) members = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GPtrArray) texts = g_ptr_array_new();
    for (guint i = 0; i < config->nodes->len; i++) {
        g_autofree char *text = describe(config_node(config, i));
        struct bitmap *nodes = text ? g_hash_table_lookup(members, text) : NULL;
        if (text && !nodes) {
            nodes = bitmap_new(config->nodes->len);
            g_ptr_array_add(texts, text);
            g_hash_table_insert(members, g_steal_pointer(&text), nodes);
        }
        if (nodes)
            bitmap_set(nodes, i);
    }
    for (guint i = 0; i < texts->len; i++) {
        g_autofree char *hosts = hosts_of(config, g_hash_table_lookup(members, texts->pdata[i]));
        g_ptr_array_add(lines, g_strconcat(hosts, ": ", texts->pdata[i], NULL));
    }
}

static char *size_describe(const struct node_config *node)
{
    const Hardware *size = &node->size;
    GString *text = g_string_new(size->cpus ? NULL : "CPUs as found");
    if (size->cpus)
        g_string_printf(text, "%u CPUs (%u:%u:%u)", size->cpus, size->sockets,
                        size->cores_per_socket, size->threads_per_core);
    if (size->memory_mib)
        g_string_append_printf(text, ", %" PRIu64 " MiB", size->memory_mib);
    else
        g_string_append(text, ", memory as found");
    if (*node->gres)
        g_string_append_printf(text, ", %s", node->gres);
    return g_string_free(text, false);
}

static char *size_warning(const struct node_config *node)
{
    if (node->size.cpus && node->size.memory_mib)
        return NULL;
    return g_strdup_printf("With no %s, a node has what is found on it, where Slurm takes 1.",
                           node->size.cpus         ? "RealMemory"
                           : node->size.memory_mib ? "CPUs"
                                                   : "CPUs or RealMemory");
}

static char *devices_warning(const struct node_config *node)
{
    const struct node_gres *node_gres = node->node_gres;
    if (!node_gres || node_gres->shortfall || node_gres->detects_gpus)
        return node_gres ? g_strdup(node_gres->shortfall) : NULL;
    for (guint i = 0; i < node_gres->devices->len; i++) {
        const Device *device = node_gres->devices->pdata[i];
        if (!*device->file && device_is_gpu(device))
            return g_strdup("gres.conf names no files for the GPUs, so they are not confined. Only "
                            "the controller reads it: join the nodes' files with NodeName=, or "
                            "write AutoDetect=nvml.");
    }
    return NULL;
}

static void lines_print(const char *title, const GPtrArray *lines)
{
    if (lines->len)
        printf("\n%s:\n", title);
    for (guint i = 0; i < lines->len; i++)
        line_print(2, lines->pdata[i]);
}

static void cluster_print(const struct config *config)
{
    printf("Cluster %s has %u node%s and %u partition%s.\n", config->cluster_name,
           config->nodes->len, config->nodes->len == 1 ? "" : "s", config->partitions->len,
           config->partitions->len == 1 ? "" : "s");
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    nodes_group(config, size_describe, lines);
    lines_print("Nodes", lines);

    g_ptr_array_set_size(lines, 0);
    for (guint i = 0; i < config->partitions->len; i++) {
        const struct partition_config *partition =
            &g_array_index(config->partitions, struct partition_config, i);
        const PartitionInfo *info = partition->info;
        size_t count = bitmap_count(partition->nodes);
        GString *line = g_string_new(info->name);
        g_string_append_printf(line, "%s: %zu node%s (%s), MaxTime ", info->is_default ? "*" : "",
                               count, count == 1 ? "" : "s", info->nodes);
        minutes_format(line, info->max_time, DURATION_FULL);
        g_ptr_array_add(lines, g_string_free(line, false));
    }
    lines_print("Partitions", lines);
}

static void differences_print(struct config *config)
{
    if (strchr(config->controller_host ?: "", ',') && !config->store_url)
        g_ptr_array_add(config->notes,
                        g_strdup_printf("Of %s, only the first can be the controller, until "
                                        "StoreURL names a store in PostgreSQL for standbys.",
                                        config->controller_host));
    nodes_group(config, size_warning, config->notes);
    nodes_group(config, devices_warning, config->notes);
    lines_print("Behaves differently", config->notes);
}

static int verdict_print(const GPtrArray *ignored, const GString *unsupported)
{
    lines_print("Accepted, but not carried out", ignored);
    if (!unsupported->len) {
        printf("\nDrover can run this configuration%s.\n",
               ignored->len ? ", without what is not carried out" : "");
        return EXIT_SUCCESS;
    }
    puts("\nUnsupported:");
    g_auto(GStrv) lines = g_strsplit(unsupported->str, "\n", -1);
    for (char **line = lines; *line && **line; line++)
        line_print(2, *line);
    puts("\nDrover can run this configuration once what is unsupported is taken out.");
    return EXIT_UNSUPPORTED;
}

static char *path_choose(const char *given)
{
    bool has_own = g_file_test(SYSTEM_CONFIG_PATH, G_FILE_TEST_EXISTS);
    const char *path =
        given ?: getenv("SLURM_CONF") ?: has_own ? SYSTEM_CONFIG_PATH : SLURM_CONFIG_PATH;
    return g_build_filename(path, g_file_test(path, G_FILE_TEST_IS_DIR) ? "slurm.conf" : NULL,
                            NULL);
}

int check_main(int argc, char **argv)
{
    const char *given = NULL;
    int first = options_parse(&table, argc, argv, &given);
    if (argc - first > !given) {
        tool_error("name one file; see --help");
        return table.usage_status;
    }
    g_autofree char *path = path_choose(given ?: argv[first]);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func(group_free);
    g_autoptr(GString) unsupported = g_string_new(NULL);
    g_autoptr(GPtrArray) ignored = g_ptr_array_new_with_free_func(g_free);
    struct usage usage = { seen, groups };
    group_obtain(groups, NULL);

    GError *error = NULL;
    g_autoptr(Config) config =
        config_lint(path, &(struct config_lint){ use_add, &usage, unsupported, ignored }, &error);
    if (!config) {
        tool_failure(error);
        return EXIT_UNREADABLE;
    }
    if (g_hash_table_size(seen) == 0 && !unsupported->len) {
        tool_error("%s has no settings", path);
        return EXIT_UNREADABLE;
    }
    cluster_print(config);
    usage_print(&usage);
    differences_print(config);
    return verdict_print(ignored, unsupported);
}
