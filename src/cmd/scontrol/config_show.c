/* scontrol show config */
#include <time.h>

#include "base/text.h"
#include "cli/tool.h"
#include "client/cluster_info.h"
#include "cmd/scontrol/scontrol.h"
#include "format/table.h"

bool scontrol_config_show(const struct scontrol *scontrol, char **words)
{
    g_autoptr(GError) error = NULL;
    const Settings *config = cluster_settings_fetch(tool_client(), tool_arena(), &error);
    if (!config) {
        tool_fault("slurm_load_ctl_conf error: ", error);
        return false;
    }

    g_autoptr(GString) out = g_string_new("Configuration data as of ");
    date_format(out, time(NULL));
    g_string_append_c(out, '\n');
    for (size_t i = 0; i < config->n_settings; i++) {
        const Setting *setting = config->settings[i];
        g_string_append_printf(out, "%-23s = ", setting->key);
        text_append_safe(out, setting->value);
        g_string_append_c(out, '\n');
    }
    output_flush(out);
    return true;
}
