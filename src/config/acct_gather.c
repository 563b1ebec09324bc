/* Which of a node's traffic is counted, with the part of acct_gather.conf that says where. */
#include "base/names.h"
#include "base/text.h"
#include "config/private.h"

/* The names become part of a pattern of paths. */
static bool interfaces_set(const struct config_key *key, void *target, const char *value,
                           GError **error)
{
    g_auto(GStrv) names = g_strsplit(value, ",", -1);
    for (char **name = names; *name; name++)
        if (!config_name_check(*name, error))
            return false;
    return config_set_text(key, target, value, error);
}

const struct config_key config_traffic_keys[] = {
    { "InfinibandOFEDPort", config_set_count, KEY_SETTING(metered_port), .constant = 1,
      .default_value = "1", .remark = "That port of every adapter is counted." },
    { "SysfsInterfaces", interfaces_set, KEY_SETTING(metered_interfaces), .is_text = true },
    { 0 },
};

/* As in Slurm, a plugin counts only what AccountingStorageTRES names. */
static bool is_counted(struct config *config, bool is_gathered, const char *resource,
                       const char *path)
{
    bool is_tracked = names_contain(config->tracked_tres, resource);
    if (is_gathered && !is_tracked)
        g_ptr_array_add(
            config->notes,
            g_strdup_printf("%s: %s is not counted until AccountingStorageTRES names it", path,
                            resource));
    return is_gathered && is_tracked;
}

/* The rows of AcctGatherEnergyType and AcctGatherProfileType say what becomes of these. */
static bool is_for_other_plugin(const char *key)
{
    return text_has_prefix(key, "Energy") || text_has_prefix(key, "Profile");
}

bool config_traffic_read(struct config *config, const GPtrArray *lines, const char *path,
                         struct config_findings *findings, GError **error)
{
    struct config_private *private = config->private;
    config_defaults_apply(config_traffic_keys, private);
    for (guint i = 0; lines && i < lines->len; i++) {
        const GArray *line = lines->pdata[i];
        if (!is_for_other_plugin(config_line_pair(line, 0)->key) &&
            !config_line_apply(config_traffic_keys, line, private, findings, error))
            return false;
    }
    NodeSettings *settings = config->node_settings;
    settings->meters_lustre = is_counted(config, private->gathers_lustre, "fs/lustre", path);
    if (!is_counted(config, private->interconnects & GATHER_OFED, "ic/ofed", path))
        settings->metered_port = 0;
    if (!is_counted(config, private->interconnects & GATHER_SYSFS, "ic/sysfs", path))
        settings->metered_interfaces = "";
    else if (!*settings->metered_interfaces)
        g_ptr_array_add(config->notes, g_strdup_printf("%s: ic/sysfs is not counted until "
                                                       "acct_gather.conf gives SysfsInterfaces",
                                                       path));
    return true;
}
