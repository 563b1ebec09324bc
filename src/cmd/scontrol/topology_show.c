/* scontrol show topology */
#include "base/hostlist.h"
#include "cli/tool.h"
#include "client/cluster_info.h"
#include "cmd/scontrol/scontrol.h"
#include "format/table.h"

static bool switch_answers_to(const SwitchInfo *info, const char *name)
{
    if (g_str_equal(info->name, name))
        return true;
    g_autoptr(GPtrArray) nodes = hostlist_parse(info->nodes, NULL);
    return nodes && g_ptr_array_find_with_equal_func(nodes, name, g_str_equal, NULL);
}

bool scontrol_topology_show(const struct scontrol *scontrol, char **words)
{
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GError) error = NULL;
    const Reply *reply = cluster_info_fetch_part(tool_client(), CLUSTER_SWITCHES, arena, &error);
    if (!reply) {
        tool_fault("slurm_load_topo error: ", error);
        return false;
    }
    const char *equals = *words ? strchr(*words, '=') : NULL; /* "switch=s1" or "node=n1" */
    const char *name = equals ? equals + 1 : *words;
    g_autoptr(GString) out = g_string_new(NULL);
    for (size_t i = 0; i < reply->cluster_info->n_switches; i++) {
        const SwitchInfo *each = reply->cluster_info->switches[i];
        if (!name || switch_answers_to(each, name))
            g_string_append_printf(out, "SwitchName=%s Level=%u LinkSpeed=%u Nodes=%s%s%s\n",
                                   each->name, each->level, each->link_speed, each->nodes,
                                   *each->switches ? " Switches=" : "", each->switches);
    }
    if (name && out->len == 0)
        return scontrol_error("Topology information contains no switch or node named %s", name);
    output_flush(out);
    return true;
}
