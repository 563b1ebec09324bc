/* scontrol's conversions of host lists, which need no controller. */
#include <stdio.h>
#include <stdlib.h>

#include "base/hostlist.h"
#include "cli/input.h"
#include "cli/tool.h"
#include "cmd/scontrol/scontrol.h"

static GPtrArray *hosts_read(const char *text)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *list = *text == '/' ? host_file_read(text, &error) : g_strdup(text);
    GPtrArray *names = list ? hostlist_parse(list, &error) : NULL;
    if (error)
        tool_error("Invalid hostlist: %s", error->message);
    return names;
}

bool scontrol_hostnames_show(const struct scontrol *scontrol, char **words)
{
    const char *text = words[0] ?: getenv("SLURM_JOB_NODELIST") ?: getenv("SLURM_NODELIST");
    if (!text) {
        tool_error("host list is empty: give one, or set SLURM_JOB_NODELIST");
        return false;
    }
    g_autoptr(GPtrArray) names = hosts_read(text);
    for (guint i = 0; names && i < names->len; i++)
        puts(names->pdata[i]);
    return names;
}

static bool hostlist_show(const char *text, bool sorted)
{
    g_autoptr(GPtrArray) names = hosts_read(text);
    if (!names)
        return false;
    if (sorted)
        hostlist_sort(names);
    g_autofree char *list = hostlist_text(names);
    puts(list);
    return true;
}

bool scontrol_hostlist_show(const struct scontrol *scontrol, char **words)
{
    return hostlist_show(words[0], false);
}

bool scontrol_sorted_hostlist_show(const struct scontrol *scontrol, char **words)
{
    return hostlist_show(words[0], true);
}
