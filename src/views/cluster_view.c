#include "views/cluster_view.h"

#include <unistd.h>

#include "base/text.h"
#include "base/units.h"
#include "cli/tool.h"

bool partition_is_shown(const PartitionInfo *partition, bool all)
{
    return !partition->hidden || all || geteuid() == 0;
}

GString *load_format(GString *out, uint32_t hundredths)
{
    count_format(out, hundredths / 100);
    count_format(text_append(out, hundredths % 100 < 10 ? ".0" : "."), hundredths % 100);
    return out;
}

void not_found_append(GString *out, const char *kind, const char *name)
{
    text_append_safe(g_string_append_c(g_string_append(out, kind), ' '), name);
    g_string_append(out, " not found\n");
}

void partition_suggest(const ClusterInfo *info, const char *typed)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (size_t i = 0; i < info->n_partitions; i++) {
        if (g_str_equal(info->partitions[i]->name, typed))
            return;
        if (partition_is_shown(info->partitions[i], false))
            g_ptr_array_add(names, info->partitions[i]->name);
    }
    tool_suggest(typed, names);
}

/* Only a person at a terminal would see the note, so no script pays for the call. */
void partitions_suggest(const JobFilter *filter)
{
    if (filter->n_partitions == 0 || !isatty(STDERR_FILENO))
        return;
    g_autoptr(Arena) arena = arena_new();
    const Reply *reply = cluster_info_fetch_partitions(tool_client(), arena, NULL);
    for (size_t i = 0; reply && i < filter->n_partitions; i++)
        partition_suggest(reply->cluster_info, filter->partitions[i]);
}
