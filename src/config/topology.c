/* topology.conf: a tree of switches, each above either nodes or other switches. */
#include "base/fault.h"
#include "base/hostlist.h"
#include "config/private.h"

struct switch_line {
    struct switch_config made;
    char *nodes;
    const struct config_pair *start;
    bool is_open; /* What is below it is being gathered. */
};

#define LINE(member) KEY_MEMBER(struct switch_line, member)

const struct config_key config_topology_keys[] = {
    { "SwitchName", config_set_text, LINE(made.name) },
    { "BlockName", UNSUPPORTED },
    { "BlockSizes", UNSUPPORTED },
    { "LinkSpeed", config_set_count, LINE(made.link_speed), .default_value = "1",
      .remark = "It is shown, and does not sway placement." },
    { "Nodes", config_set_text, LINE(nodes) },
    { "Switches", config_set_text, LINE(made.children) },
    { 0 },
};

struct reading {
    struct config *config;
    struct switch_line *lines;
    size_t count;
    GHashTable *by_name;
};

static void switch_clear(void *data)
{
    struct switch_config *each = data;
    g_free(each->nodes);
    g_free(each->leaves);
}

static bool line_check(const struct reading *reading, struct switch_line *line, GError **error)
{
    const char *name = line->made.name;
    if (!name)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "the line has no SwitchName");
    if (!line->nodes == !*line->made.children)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "give either Nodes or Switches");
    return config_name_check(name, error) &&
           (g_hash_table_insert(reading->by_name, line->made.name, line) ||
            fault_set(error, FAULT__CODE__BAD_INPUT, "switch %s is described twice", name));
}

/* The file often describes the wiring of nodes that have left the cluster. */
static struct bitmap *leaf_nodes_select(struct config *config, const struct switch_line *line,
                                        GError **error)
{
    g_autoptr(GPtrArray) names = hostlist_parse(line->nodes, error);
    if (!names)
        return NULL;
    struct bitmap *nodes = bitmap_new(config->nodes->len);
    g_autoptr(GPtrArray) unknown = g_ptr_array_new();
    for (guint i = 0; i < names->len; i++)
        if (!config_name_select(config, names->pdata[i], nodes))
            g_ptr_array_add(unknown, names->pdata[i]);
    g_autofree char *list = hostlist_text(unknown);
    if (unknown->len)
        g_ptr_array_add(
            config->notes,
            config_pair_remark(line->start, "%s: no such nodes, so they are left out", list));
    return nodes;
}

/* Fills in a switch's level, nodes and leaves, after those of the switches below it. */
static bool line_gather(const struct reading *reading, struct switch_line *line, GError **error)
{
    const struct config *config = reading->config;
    struct switch_config *self =
        &g_array_index(config->switches, struct switch_config, line - reading->lines);
    if (line->is_open)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "switch %s is below itself", self->name);
    if (self->leaves)
        return true;
    self->leaves = bitmap_new(reading->count);
    if (line->nodes) {
        bitmap_set(self->leaves, line - reading->lines);
        self->nodes = leaf_nodes_select(reading->config, line, error);
        return self->nodes != NULL;
    }
    self->nodes = bitmap_new(config->nodes->len);
    g_autoptr(GPtrArray) names = hostlist_parse(self->children, error);
    line->is_open = true;
    for (guint i = 0; names && i < names->len; i++) {
        struct switch_line *below = g_hash_table_lookup(reading->by_name, names->pdata[i]);
        if (!below)
            return fault_set(error, FAULT__CODE__BAD_INPUT, "there is no switch \"%.80s\"",
                             (char *)names->pdata[i]);
        if (!line_gather(reading, below, error))
            return false;
        struct switch_config *child = config_switch(config, below - reading->lines);
        child->parent = child->parent < 0 ? (int)(line - reading->lines) : child->parent;
        self->level = MAX(self->level, child->level + 1);
        bitmap_or(self->nodes, child->nodes);
        bitmap_or(self->leaves, child->leaves);
    }
    line->is_open = false;
    return names != NULL;
}

static bool tree_drop(struct config *config)
{
    config->has_tree = false;
    g_clear_pointer(&config->switches, g_array_unref);
    return true;
}

bool config_topology_read(struct config *config, const GPtrArray *lines,
                          struct config_findings *findings, GError **error)
{
    if (lines->len == 0) {
        config->has_tree = false;
        g_ptr_array_add(config->notes,
                        g_strdup("TopologyPlugin=topology/tree has no topology.conf with switches "
                                 "beside slurm.conf, so the network is taken as flat"));
        return true;
    }
    g_autofree struct switch_line *read = g_new(struct switch_line, lines->len);
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    struct reading reading = { config, read, lines->len, by_name };
    config->switches = g_array_new(false, false, sizeof(struct switch_config));
    g_array_set_clear_func(config->switches, switch_clear);
    for (guint i = 0; i < lines->len; i++) {
        read[i] = (struct switch_line){ .made = { .children = "", .parent = -1 },
                                        .start = config_line_pair(lines->pdata[i], 0) };
        config_defaults_apply(config_topology_keys, &read[i]);
        if (!config_line_apply(config_topology_keys, lines->pdata[i], &read[i], findings, error))
            return false;
        if (!read[i].made.name && findings->unsupported->len)
            return tree_drop(config);
        if (!line_check(&reading, &read[i], error))
            return config_pair_fail(read[i].start, error);
        if (strchr(read[i].made.name ?: "", '.'))
            config_unsupported_add(findings, read[i].start, "A dot in a SwitchName",
                                   "It would make SLURM_TOPOLOGY_ADDR ambiguous.");
        g_array_append_val(config->switches, read[i].made);
    }
    for (guint i = 0; i < lines->len; i++)
        if (!line_gather(&reading, &read[i], error))
            return config_pair_fail(read[i].start, error);
    return true;
}

char *config_switch_path(const struct config *config, size_t node)
{
    int index = -1;
    for (guint i = 0; config->switches && i < config->switches->len && index < 0; i++)
        if (config_switch(config, i)->level == 0 &&
            bitmap_test(config_switch(config, i)->nodes, node))
            index = (int)i;
    GString *path = g_string_new(NULL);
    for (; index >= 0; index = config_switch(config, index)->parent)
        g_string_prepend(g_string_prepend(path, path->len ? "." : ""),
                         config_switch(config, index)->name);
    return g_string_free(path, false);
}
