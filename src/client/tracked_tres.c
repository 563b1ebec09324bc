#include "client/tracked_tres.h"

#include "client/cluster_info.h"
#include "model/tres.h"

GPtrArray *tracked_tres_fetch(GError **error)
{
    const char *configured = cluster_setting_fetch("AccountingStorageTRES", error);
    if (!configured)
        return NULL;
    g_autofree char *lower = g_ascii_strdown(configured, -1);
    g_autofree char *list = g_strconcat("cpu,mem,node,billing,", lower, NULL);
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (char *rest = list, *name; (name = strsep(&rest, ","));)
        if (tres_type(name) >= 0 &&
            !g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
            g_ptr_array_add(names, g_strdup(name));
    return names;
}
