/* scontrol show reservation */
#include "views/reservation_show.h"

#include "cli/json_document.h"
#include "cli/tool.h"
#include "client/cluster_info.h"
#include "cmd/scontrol/scontrol.h"
#include "format/table.h"
#include "views/cluster_view.h"

bool scontrol_reservation_show(const struct scontrol *scontrol, char **words)
{
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GError) error = NULL;
    const Reply *reply =
        cluster_info_fetch_part(tool_client(), CLUSTER_RESERVATIONS, arena, &error);
    if (!reply) {
        tool_fault("slurm_load_reservations error: ", error);
        return false;
    }
    g_autoptr(GString) out = g_string_new(NULL);
    for (size_t i = 0; i < reply->cluster_info->n_reservations; i++) {
        const Reservation *each = reply->cluster_info->reservations[i];
        if (*words && !g_str_equal(*words, each->name))
            continue;
        if (scontrol->json)
            json_record_append(out, reservation_members, each);
        else
            reservation_record_append(out, each, scontrol->oneliner);
    }
    bool found = out->len > 0;
    if (!found && !scontrol->quiet && *words)
        not_found_append(out, "Reservation", *words);
    else if (!found && !scontrol->quiet)
        g_string_append(out, "No reservations in the system\n");
    output_flush(out);
    return found || !*words;
}
