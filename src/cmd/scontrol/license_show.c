/* scontrol show licenses */
#include "cli/json_document.h"
#include "cli/tool.h"
#include "client/cluster_info.h"
#include "cmd/scontrol/scontrol.h"
#include "format/table.h"

/* Defines a getter whose cell is an expression in `license`. */
#define GETTER(name, value)                                                                        \
    static struct cell name(const void *row)                                                       \
    {                                                                                              \
        const LicenseInfo *license = row;                                                          \
        return value;                                                                              \
    }

GETTER(get_name, cell_text(license->name))
GETTER(get_total, cell_count(license->total))
GETTER(get_used, cell_count(license->used))
GETTER(get_free, cell_count(license->total - MIN(license->used, license->total)))
GETTER(get_reserved, cell_count(license->reserved))

static const struct json_member members[] = {
    { "LicenseName", json_as_text, get_name }, { "Total", json_count, get_total },
    { "Used", json_count, get_used },          { "Free", json_count, get_free },
    { "Reserved", json_count, get_reserved },  { 0 },
};

bool scontrol_license_show(const struct scontrol *scontrol, char **words)
{
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GError) error = NULL;
    const Reply *reply = cluster_info_fetch_part(tool_client(), CLUSTER_LICENSES, arena, &error);
    if (!reply) {
        tool_fault("slurm_load_licenses error: ", error);
        return false;
    }
    g_autoptr(GString) out = g_string_new(NULL);
    for (size_t i = 0; i < reply->cluster_info->n_licenses; i++) {
        const LicenseInfo *each = reply->cluster_info->licenses[i];
        if (*words && !g_str_equal(*words, each->name))
            continue;
        if (scontrol->json)
            json_record_append(out, members, each);
        else
            g_string_append_printf(
                out, "LicenseName=%s%sTotal=%u Used=%u Free=%u Reserved=%u Remote=no\n", each->name,
                scontrol->oneliner ? " " : "\n    ", each->total, each->used,
                (unsigned)get_free(each).number, each->reserved);
    }
    if (reply->cluster_info->n_licenses == 0 && !scontrol->quiet)
        g_string_append(out, "No licenses configured in Slurm.\n");
    output_flush(out);
    return true;
}
